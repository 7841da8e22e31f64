CREATE TABLE IF NOT EXISTS `enact_change_sets` (
    `entry_id` bigint NOT NULL PRIMARY KEY,
    `id` varchar(36) NOT NULL UNIQUE,
    `at` bigint NOT NULL,
    `user_key` varbinary(1020),
    `tenant_key` varbinary(1020),
    `turn` varchar(64),
    `tool_call` varchar(64),
    `action` varchar(64) NOT NULL,
    `side_effects` longtext NOT NULL,
    `is_undone` bigint NOT NULL,
    KEY `enact_change_sets_by_turn` (`turn`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;

CREATE TABLE IF NOT EXISTS `enact_changes` (
    `id` bigint NOT NULL PRIMARY KEY AUTO_INCREMENT,
    `change_set` varchar(36) NOT NULL,
    `table_name` varchar(64) NOT NULL,
    `row_key` varbinary(4096) NOT NULL,
    `before_row` longblob,
    `after_row` longblob,
    `is_lossy` bigint NOT NULL,
    KEY `enact_changes_by_set` (`change_set`),
    KEY `enact_changes_by_row` (`table_name`, `row_key`(255))
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;
