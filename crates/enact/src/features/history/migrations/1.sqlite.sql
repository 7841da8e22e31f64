CREATE TABLE enact_change_sets (
    entry_id integer NOT NULL PRIMARY KEY,
    id varchar(36) NOT NULL UNIQUE,
    at integer NOT NULL,
    user_key text,
    tenant_key text,
    turn varchar(64),
    tool_call varchar(64),
    action varchar(64) NOT NULL,
    side_effects text NOT NULL,
    is_undone integer NOT NULL
);
CREATE INDEX enact_change_sets_by_turn ON enact_change_sets (turn) WHERE turn IS NOT NULL;

CREATE TABLE enact_changes (
    id integer NOT NULL PRIMARY KEY,
    change_set varchar(36) NOT NULL,
    table_name text NOT NULL,
    row_key text NOT NULL,
    before_row text,
    after_row text,
    is_lossy integer NOT NULL
);
CREATE INDEX enact_changes_by_set ON enact_changes (change_set);
CREATE INDEX enact_changes_by_row ON enact_changes (table_name, row_key);
