ALTER TABLE enact_connections ALTER COLUMN scopes TYPE text;
ALTER TABLE enact_secrets ALTER COLUMN abilities TYPE text;
