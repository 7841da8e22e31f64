SELECT update_count, deleted_at, inserted_by, into_account, settings FROM stats

SELECT "delete", "update", "into", "a;b", "it's", "say ""hi""" FROM "insert"

SELECT `delete`, `into`, `t`.`set`, [update], [into] FROM `t`

SELECT replace(title, '-', ' '), (replace(a, 'b', 'c')), upper(REPLACE (a, 'b', 'c')) FROM notes

SELECT 'DROP TABLE notes; --', 'it''s', '/* a', '*/', '$$', '#1', '[', '"', '`', '' FROM notes

SELECT * FROM notes WHERE id = $1 AND team_id = $2 AND title LIKE $10 ESCAPE '!'

SELECT * FROM notes WHERE id IN (?, ?2, :id, @p1) LIMIT ? OFFSET ?

-- The team's notes; don't DELETE them.
SELECT id, -- it's the key
       title /* isn't unique; see "tags" */
FROM notes;

/* app:board, action='list' */ SELECT count(*) FROM notes

SELECT created_at::date, price::numeric(10, 2), $1::text[], tags[1], tags[1:2] FROM notes

SELECT data -> 'a' ->> 'b', data #> '{a,b}', data #>> '{c}', data @> '{"a": [1]}' FROM notes

SELECT row_number() OVER (PARTITION BY team_id ORDER BY id DESC), sum(n) FILTER (WHERE n > 0) OVER w
FROM notes WINDOW w AS (ORDER BY id ROWS BETWEEN 1 PRECEDING AND CURRENT ROW)

SELECT CASE WHEN done THEN 'yes' ELSE 'no' END AS state, a - -1, a/b*c, 1.5e3, .5 FROM notes

WITH RECURSIVE tree (id, depth) AS (
  SELECT id, 0 FROM notes WHERE parent_id IS NULL
  UNION ALL
  SELECT n.id, depth + 1 FROM notes n JOIN tree t ON (n.parent_id = t.id)
), leaves AS (SELECT * FROM tree JOIN tags USING (id))
SELECT * FROM leaves

SELECT * FROM notes ORDER BY id OFFSET 10 ROWS FETCH NEXT 10 ROWS ONLY

SELECT open, close, p.load, max(close), p.commit FROM prices p WHERE open > 1

SELECT * FROM jobs WHERE NOT EXISTS (SELECT 1 FROM locks) LIMIT 1 FOR UPDATE SKIP LOCKED

SELECT extract(year FROM created_at), substring(title FROM 1 FOR 2), a IS DISTINCT FROM b FROM notes

SELECT 'Zoë', '日本語', '🙂', 'C:\temp\file', '\d+' AS "größe"
