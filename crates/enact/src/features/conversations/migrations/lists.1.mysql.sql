-- MySQL has no `IF NOT EXISTS` for this change, so the statement is chosen at run time.
SET @enact_change = IF(
    EXISTS (
        SELECT 1 FROM information_schema.statistics
        WHERE table_schema = DATABASE() AND table_name = 'enact_conversations'
            AND index_name = 'enact_conversations_by_list'
    ),
    'DO 0',
    'ALTER TABLE enact_conversations ADD COLUMN list_id varchar(64), ADD COLUMN title text, ADD KEY enact_conversations_by_list (list_id)'
);
PREPARE enact_change FROM @enact_change;
EXECUTE enact_change;
DEALLOCATE PREPARE enact_change;
