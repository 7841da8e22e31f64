CREATE TABLE IF NOT EXISTS `enact_approvals` (
    `id` varchar(36) NOT NULL PRIMARY KEY,
    `action` varchar(64) NOT NULL,
    `state` varchar(16) NOT NULL,
    `awaits` varchar(16) NOT NULL,
    `slot` varchar(64) UNIQUE,
    `user_key` varbinary(1020),
    `tenant_key` varbinary(1020),
    `approver_key` varbinary(1020),
    `sealed_call` longtext NOT NULL,
    `sealed_ending` longtext,
    `created_at` bigint NOT NULL,
    `changed_at` bigint NOT NULL,
    `expires_at` bigint NOT NULL,
    `waiting_jobs` bigint NOT NULL,
    KEY `enact_approvals_by_tenant` (`tenant_key`, `state`, `expires_at`),
    KEY `enact_approvals_by_user` (`user_key`, `state`, `expires_at`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;
