//! Protects a table on MySQL and MariaDB with triggers, which can stop writes but not reads.

use super::ProtectedTable;
use super::condition::ROWS_BY_EVENT;
use crate::db::introspection::TableDefinition;
use crate::db::sql_text::{identifier, trigger_name};
use crate::db::table_rules::SchemaObject;
use crate::db::variables::is_set_on_mysql;

/// The call's tenant, or null outside a tenant's call.
const TENANT: &str = "@enact_tenant";

pub(super) fn triggers(table: &ProtectedTable, definition: &TableDefinition) -> Vec<SchemaObject> {
    let name = identifier(table.dialect, table.name);
    let message = table.error_message();
    let is_confined = is_set_on_mysql(TENANT);
    let mark = SchemaObject::MARK;

    let triggers = ROWS_BY_EVENT.map(|(event, rows)| {
        // An `AFTER` trigger sees a new row as it was stored, whatever other triggers have done to it.
        let timing = if event == "DELETE" { "BEFORE" } else { "AFTER" };
        let are_owned = table.are_owned(rows, TENANT, definition);

        let trigger = trigger_name("protect", table.name, event);
        let quoted = identifier(table.dialect, &trigger);
        let sql = format!(
            "\
DROP TRIGGER IF EXISTS {quoted};
CREATE TRIGGER {quoted} {timing} {event} ON {name} FOR EACH ROW
IF {is_confined} AND NOT ({are_owned}) THEN
    SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = {message}, CONSTRAINT_NAME = '{mark}';
END IF;"
        );
        SchemaObject::new(trigger, &sql)
    });
    triggers.into()
}
