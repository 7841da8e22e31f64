//! Protects a table on SQLite with temporary triggers and a temporary view.

use super::ProtectedTable;
use super::condition::ROWS_BY_EVENT;
use crate::db::introspection::TableDefinition;
use crate::db::sql_text::{identifier, trigger_name};
use crate::db::table_rules::SchemaObject;

/// The call's tenant, or null outside a tenant's call.
const TENANT: &str = "(SELECT tenant FROM temp.enact_call)";

/// Returns the view for read connections. SQLite looks for a name among the temporary objects first,
/// so the view takes the table's place.
pub(super) fn view(table: &ProtectedTable) -> String {
    let name = identifier(table.dialect, table.name);
    let is_own = table.condition.for_tenant(TENANT);
    format!(
        "CREATE TEMP VIEW {name} AS SELECT * FROM main.{name} WHERE {TENANT} IS NULL OR {is_own};\n"
    )
}

/// Returns the triggers for the write connection.
pub(super) fn triggers(table: &ProtectedTable, definition: &TableDefinition) -> Vec<SchemaObject> {
    let name = identifier(table.dialect, table.name);
    let message = table.error_message();
    let mut triggers = Vec::new();

    // A row that belongs to a tenant through its parent belongs to nobody once that parent has been
    // deleted. The cascade that follows must still be allowed to remove the row.
    let mut unless_cascading = "";
    if table.tenant_column.is_none() {
        unless_cascading = "AND (SELECT deleted_parents FROM temp.enact_call) = 0";
        triggers.extend(cascade_counters(table, definition));
    }

    for (event, rows) in ROWS_BY_EVENT {
        let (timing, exception) = match event {
            "INSERT" => ("AFTER", ""),
            _ => ("BEFORE", unless_cascading),
        };
        let are_owned = table.are_owned(rows, TENANT, definition);

        let trigger = trigger_name("protect", table.name, event);
        let sql = format!(
            "CREATE TEMP TRIGGER {} {timing} {event} ON main.{name} \
             WHEN {TENANT} IS NOT NULL {exception} AND NOT ({are_owned}) \
             BEGIN SELECT RAISE(ABORT, {message}); END;",
            identifier(table.dialect, &trigger)
        );
        triggers.push(SchemaObject::new(trigger, &sql));
    }
    triggers
}

/// Returns the triggers that count how many of the table's parents are being deleted. SQLite runs a
/// cascade between the parent's `BEFORE` and `AFTER` triggers.
fn cascade_counters(table: &ProtectedTable, definition: &TableDefinition) -> Vec<SchemaObject> {
    let own_keys = definition.foreign_keys.iter().filter(|key| key.child == table.name);

    let mut triggers = Vec::new();
    for key in own_keys.filter(|key| key.cascades_on_delete) {
        for (timing, step) in [("BEFORE", "+ 1"), ("AFTER", "- 1")] {
            let trigger = trigger_name("cascade", &key.parent, timing);
            let sql = format!(
                "CREATE TEMP TRIGGER IF NOT EXISTS {} {timing} DELETE ON main.{} \
                 BEGIN UPDATE enact_call SET deleted_parents = deleted_parents {step}; END;",
                identifier(table.dialect, &trigger),
                identifier(table.dialect, &key.parent)
            );
            triggers.push(SchemaObject::new(trigger, &sql));
        }
    }
    triggers
}
