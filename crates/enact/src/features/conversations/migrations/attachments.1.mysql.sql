CREATE TABLE IF NOT EXISTS `enact_attachments` (
    `name` varchar(64) NOT NULL PRIMARY KEY,
    `conversation` varchar(64) NOT NULL,
    `body` longtext NOT NULL,
    KEY `enact_attachments_by_conversation` (`conversation`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;
