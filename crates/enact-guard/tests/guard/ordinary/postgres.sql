SELECT ARRAY[[1, 2], [3, 4]], grid[a[1]][2], ARRAY['a', 'b'], data['key'] FROM notes

SELECT * FROM notes WHERE id = ANY($1::uuid[]) AND data ?| array['a'] AND data #- '{a}' <@ $2

WITH totals AS (SELECT (data #>> '{n}')::int AS n FROM notes) SELECT sum(n) FROM totals

WITH totals AS (
  SELECT data #>> '{a}' AS a, coalesce(
    b, c) AS d
  FROM notes
)
SELECT * FROM totals

SELECT DISTINCT ON (team_id) * FROM notes, LATERAL unnest(tags) WITH ORDINALITY AS t (tag, n)

SELECT $$plain text$$, $body$more text$body$, E'it\'s\n', U&'\00e9', B'101', 5 # 3

SELECT date_trunc('day', created_at AT TIME ZONE 'Asia/Kolkata') + interval '1 day' FROM notes

SELECT update, delete, (insert), count(update), coalesce(delete, false), n.update FROM rights n
WHERE (update IS NULL) OR (delete AND insert) OR (update = true)

SELECT title ~* '^\w+\.$', regexp_replace(title, '\s+', ' ', 'g'), jsonb_path_query(d, '$.a[*]')

WITH RECURSIVE t AS (SELECT 1 AS id) SEARCH DEPTH FIRST BY id SET place
CYCLE id SET looped TO true DEFAULT false USING path SELECT * FROM t

SELECT * FROM notes n ORDER BY id USING > FETCH FIRST 1 ROW ONLY FOR UPDATE OF n NOWAIT

SELECT /* outer /* inner */ outer */ 1

SHOW TRANSACTION ISOLATION LEVEL
