CREATE TABLE enact_token_usage (
    id varchar(36) NOT NULL PRIMARY KEY,
    slot varchar(64) UNIQUE,
    day_start bigint NOT NULL,
    tenant_key text,
    user_key text,
    agent varchar(64) NOT NULL,
    model varchar(255) NOT NULL,
    replies bigint NOT NULL,
    estimated_replies bigint NOT NULL,
    input_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL,
    cache_read_tokens bigint NOT NULL,
    cache_write_tokens bigint NOT NULL
);
CREATE INDEX enact_token_usage_by_tenant ON enact_token_usage (tenant_key, day_start);
CREATE INDEX enact_token_usage_by_user ON enact_token_usage (user_key, day_start);
