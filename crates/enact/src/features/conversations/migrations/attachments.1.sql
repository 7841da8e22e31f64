CREATE TABLE enact_attachments (
    name varchar(64) NOT NULL PRIMARY KEY,
    conversation varchar(64) NOT NULL,
    body text NOT NULL
);
CREATE INDEX enact_attachments_by_conversation ON enact_attachments (conversation);
