SELECT INSERT(title, 1, 2, 'x'), (INSERT(a, 1, 1, 'b')), TRUNCATE(price, 2), IF(a, 1, 0) FROM notes

SELECT /*+ MAX_EXECUTION_TIME(1000) */ SQL_NO_CACHE * FROM notes USE INDEX (by_team) LIMIT 5, 10

SELECT CAST(a AS CHAR CHARACTER SET utf8mb4), CONVERT(a USING utf8mb4), _utf8mb4'a', 0xFF, b'1'

SELECT GROUP_CONCAT(title ORDER BY id SEPARATOR ';'), data->>"$.a[0]", @@session.time_zone

SELECT * FROM notes WHERE MATCH (title) AGAINST ('+a -b' IN BOOLEAN MODE) LOCK IN SHARE MODE

SELECT 2fa_enabled, t.1email, `it's`, `a``b`, "text" FROM t # a comment
WHERE title LIKE '50\%' ESCAPE '\\'

SELECT * FROM JSON_TABLE(?, '$[*]' COLUMNS (n FOR ORDINALITY, a INT PATH '$.a')) AS j

SHOW FULL COLUMNS FROM `notes` LIKE 'ti%'

SHOW GRANTS FOR 'app'@'%'
