// TypeScript rejects the import of a stylesheet that has no declaration file.

export type {};
