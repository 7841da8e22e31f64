CREATE TABLE IF NOT EXISTS `enact_token_usage` (
    `id` varchar(36) NOT NULL PRIMARY KEY,
    `slot` varchar(64) UNIQUE,
    `day_start` bigint NOT NULL,
    `tenant_key` varbinary(1020),
    `user_key` varbinary(1020),
    `agent` varchar(64) NOT NULL,
    `model` varbinary(1020) NOT NULL,
    `replies` bigint NOT NULL,
    `estimated_replies` bigint NOT NULL,
    `input_tokens` bigint NOT NULL,
    `output_tokens` bigint NOT NULL,
    `cache_read_tokens` bigint NOT NULL,
    `cache_write_tokens` bigint NOT NULL,
    KEY `enact_token_usage_by_tenant` (`tenant_key`, `day_start`),
    KEY `enact_token_usage_by_user` (`user_key`, `day_start`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;
