SELECT json_extract(data, '$.a[0]'), data ->> '$.b', x'00ff' FROM notes, json_each(notes.tags)

SELECT strftime('%Y-%m', created_at), group_concat(title, '; ') FROM notes GROUP BY 1

SELECT * FROM notes WHERE title LIKE ?1 ESCAPE '\' OR title GLOB '[a-z]*' COLLATE NOCASE

SELECT snippet(search, 0, '[', ']', '…', 8) FROM search WHERE search MATCH $query ORDER BY rank

SELECT name FROM pragma_table_info('notes') UNION SELECT sql FROM sqlite_schema

SELECT [order id], größe, :into, @update FROM [order lines] INDEXED BY by_order

EXPLAIN QUERY PLAN WITH a AS MATERIALIZED (SELECT 1) SELECT * FROM a
