ALTER TABLE enact_conversations ADD COLUMN list_id varchar(64);
ALTER TABLE enact_conversations ADD COLUMN title text;
CREATE INDEX enact_conversations_by_list ON enact_conversations (list_id);
