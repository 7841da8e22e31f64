ALTER TABLE enact_connections MODIFY scopes longtext NOT NULL;
ALTER TABLE enact_secrets MODIFY abilities longtext NOT NULL;
