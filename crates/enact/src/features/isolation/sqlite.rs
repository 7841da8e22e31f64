//! Protects a table on SQLite with temporary triggers, and with a temporary view or a `WITH` clause.

use super::ProtectedTable;
use super::condition::ROWS_BY_EVENT;
use crate::db::introspection::{ForeignKey, TableDefinition};
use crate::db::sql_text::{identifier, trigger_name};
use crate::db::table_rules::SchemaObject;

/// The call's tenant, or null outside a tenant's call.
const TENANT: &str = "(SELECT tenant FROM temp.enact_call)";

/// Returns the view for read connections. SQLite looks for a name among the temporary objects first,
/// so the view takes the table's place.
pub(super) fn view(table: &ProtectedTable) -> String {
    let name = identifier(table.dialect, table.name);
    let is_own = is_own(table, TENANT);
    format!(
        "CREATE TEMP VIEW {name} AS SELECT * FROM main.{name} WHERE {is_own} OR {TENANT} IS NULL;\n"
    )
}

/// Returns the entry of a `WITH` clause that takes the table's place in one query.
///
/// `IS TRUE` hides the condition from the planner, which therefore chooses the same index as it would
/// for an unprotected table.
pub(super) fn with_entry(table: &ProtectedTable, tenant: &str) -> String {
    let name = identifier(table.dialect, table.name);
    let is_own = is_own(table, tenant);
    format!("{name} AS NOT MATERIALIZED (SELECT * FROM main.{name} WHERE ({is_own}) IS TRUE)")
}

/// Returns the triggers for the write connection.
pub(super) fn triggers(table: &ProtectedTable, definition: &TableDefinition) -> Vec<SchemaObject> {
    let name = identifier(table.dialect, table.name);
    let message = table.error_message();

    // A row that belongs to a tenant through its parent belongs to nobody once that parent has been
    // deleted or has a new key. The cascade that follows must still be allowed to change the row.
    let cascading_keys = definition.foreign_keys.iter().filter(|key| {
        let is_own_key = key.child.eq_ignore_ascii_case(table.name);
        table.tenant_column.is_none()
            && is_own_key
            && (key.cascades_on_delete || key.cascades_on_update)
    });
    let unless_cascading: String = cascading_keys
        .map(|key| format!("AND NOT ({}) ", has_lost_its_parent(table, key)))
        .collect();

    let triggers = ROWS_BY_EVENT.map(|(event, rows)| {
        let (timing, exception) = match event {
            "INSERT" => ("AFTER", ""),
            _ => ("BEFORE", unless_cascading.as_str()),
        };
        let are_owned = table.are_owned(rows, TENANT, definition);

        let trigger = trigger_name("protect", table.name, event);
        let sql = format!(
            "CREATE TEMP TRIGGER {} {timing} {event} ON main.{name} \
             WHEN {TENANT} IS NOT NULL AND NOT ({are_owned}) {exception}\
             BEGIN SELECT RAISE(ABORT, {message}); END;",
            identifier(table.dialect, &trigger)
        );
        SchemaObject::new(trigger, &sql)
    });
    triggers.into()
}

fn is_own(table: &ProtectedTable, tenant: &str) -> String {
    match table.tenant_column {
        // The source's condition has an `IN`, for which SQLite would build an index in each query.
        Some(column) => format!("{} = {tenant}", identifier(table.dialect, column)),
        None => table.condition.for_tenant(tenant),
    }
}

/// Returns the SQL with which a trigger tests whether its row refers to a parent that does not exist.
/// As long as foreign keys are enforced, that is so only during a cascade.
fn has_lost_its_parent(table: &ProtectedTable, key: &ForeignKey) -> String {
    let quoted = |name: &str| identifier(table.dialect, name);

    let mut has_a_key = Vec::new();
    let mut is_its_parent = Vec::new();
    for (own, referenced) in &key.columns {
        has_a_key.push(format!("OLD.{} IS NOT NULL", quoted(own)));
        is_its_parent.push(format!("parent.{} = OLD.{}", quoted(referenced), quoted(own)));
    }

    format!(
        "{} AND NOT EXISTS (SELECT 1 FROM main.{} AS parent WHERE {})",
        has_a_key.join(" AND "),
        quoted(&key.parent),
        is_its_parent.join(" AND ")
    )
}
