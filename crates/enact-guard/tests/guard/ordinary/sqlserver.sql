SELECT TOP (10) [n].[Id], [Order Details].[Unit Price] FROM [dbo].[Notes] AS [n] WITH (NOLOCK)

SELECT N'text', @@ROWCOUNT, @delete, $12.50, CONVERT(varchar(10), created, 120) FROM #drop

SELECT * FROM a INNER MERGE JOIN b ON a.id = b.id OPTION (MERGE JOIN, USE HINT('a'), RECOMPILE)

SELECT STUFF((SELECT ',' + name FROM tags FOR XML PATH('')), 1, 1, '') FROM other..notes

SELECT * FROM notes CROSS APPLY OPENJSON(data) WITH (a int '$.a') FOR JSON PATH
