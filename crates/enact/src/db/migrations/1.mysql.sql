CREATE TABLE IF NOT EXISTS `enact_tokens` (
    `id` varchar(36) NOT NULL PRIMARY KEY,
    `hash` varchar(64) NOT NULL UNIQUE,
    `name` text,
    `user_key` varbinary(1020) NOT NULL,
    `abilities` text NOT NULL,
    `tenant_key` varbinary(1020),
    `created_at` bigint NOT NULL,
    `expires_at` bigint,
    `last_used_at` bigint,
    KEY `enact_tokens_by_user` (`user_key`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;

CREATE TABLE IF NOT EXISTS `enact_journal` (
    `id` bigint NOT NULL PRIMARY KEY AUTO_INCREMENT,
    `at` bigint NOT NULL,
    `status` varchar(64) NOT NULL,
    `action` varchar(64) NOT NULL,
    `effect` varchar(64) NOT NULL,
    `surface` varchar(64) NOT NULL,
    `model_driven` bigint NOT NULL,
    `user_key` varbinary(1020),
    `tenant_key` varbinary(1020),
    `credential_id` text,
    `request_id` varchar(64) NOT NULL,
    `operation_id` varchar(64),
    `records` longtext NOT NULL,
    `touches` text NOT NULL,
    `key_hash` varchar(64) UNIQUE,
    `sealed` longtext,
    `held_until` bigint,
    `confirmed` bigint NOT NULL DEFAULT 0,
    KEY `enact_journal_by_tenant` (`tenant_key`, `id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;

CREATE TABLE IF NOT EXISTS `enact_conversations` (
    `id` varchar(64) NOT NULL PRIMARY KEY,
    `user_key` varbinary(1020),
    `tenant_key` varbinary(1020),
    `used_at` bigint NOT NULL,
    `turn` varchar(64) NOT NULL,
    `held_until` bigint NOT NULL,
    `stopping` bigint NOT NULL
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;

CREATE TABLE IF NOT EXISTS `enact_exchanges` (
    `id` bigint NOT NULL PRIMARY KEY AUTO_INCREMENT,
    `conversation` varchar(64) NOT NULL,
    `name` varchar(64) NOT NULL UNIQUE,
    `body` longtext NOT NULL,
    KEY `enact_exchanges_in_order` (`conversation`, `id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;

CREATE TABLE IF NOT EXISTS `enact_views` (
    `id` bigint NOT NULL PRIMARY KEY AUTO_INCREMENT,
    `conversation` varchar(64) NOT NULL,
    `name` varchar(64) NOT NULL UNIQUE,
    `body` longtext NOT NULL,
    KEY `enact_views_in_order` (`conversation`, `id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;

CREATE TABLE IF NOT EXISTS `enact_jobs` (
    `id` varchar(64) NOT NULL PRIMARY KEY,
    `queue` varchar(64) NOT NULL,
    `name` varchar(64) NOT NULL,
    `lease` varchar(64) NOT NULL,
    `sealed` longtext NOT NULL,
    `user_key` varbinary(1020),
    `tenant_key` varbinary(1020),
    `cause` text,
    `queued_at` bigint NOT NULL,
    `due_at` bigint NOT NULL,
    `tried_at` bigint NOT NULL,
    `claims` bigint NOT NULL,
    `failures` bigint NOT NULL,
    `revivals` bigint NOT NULL,
    `dead` bigint NOT NULL,
    KEY `enact_jobs_by_time` (`dead`, `due_at`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;

CREATE TABLE IF NOT EXISTS `enact_clients` (
    `id` varchar(36) NOT NULL PRIMARY KEY,
    `metadata` text NOT NULL,
    `expires_at` bigint NOT NULL,
    KEY `enact_clients_by_time` (`expires_at`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;

CREATE TABLE IF NOT EXISTS `enact_connections` (
    `id` varchar(64) NOT NULL PRIMARY KEY,
    `slot` varchar(64) NOT NULL UNIQUE,
    `user_key` varbinary(1020) NOT NULL,
    `client_id` varbinary(1020) NOT NULL,
    `resource` varbinary(1020) NOT NULL,
    `redirect` text NOT NULL,
    `scopes` varchar(64) NOT NULL,
    `client_name` text,
    `tenant_key` varbinary(1020),
    `created_at` bigint NOT NULL,
    `last_used_at` bigint NOT NULL,
    `ends_at` bigint NOT NULL,
    KEY `enact_connections_by_user_key` (`user_key`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;

CREATE TABLE IF NOT EXISTS `enact_secrets` (
    `hash` varchar(64) NOT NULL PRIMARY KEY,
    `connection_id` varchar(64) NOT NULL,
    `kind` varchar(64) NOT NULL,
    `abilities` varchar(64) NOT NULL,
    `challenge` varchar(64),
    `expires_at` bigint NOT NULL,
    `used_at` bigint,
    KEY `enact_secrets_by_connection_id` (`connection_id`),
    KEY `enact_secrets_by_expires_at` (`expires_at`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;
