//! Sets up the temporary triggers and views that enforce the app's table rules on SQLite.
//!
//! They belong to one connection, so each of Enact's connections creates them before its first
//! transaction. The app's own pool never has them.

use sqlx::{AssertSqlSafe, SqlSafeStr, Sqlite};

use crate::db::Access;
use crate::db::engine::{BeginOptions, Driver};
use crate::db::introspection::text_rows;
use crate::db::pooled::PooledConnection;
use crate::db::table_rules::TableRules;
use crate::db::variables::Variables;

/// The name of the constraint that fails if the schema has changed since the triggers were created.
const IS_CURRENT: &str = "enact_triggers_are_current";

/// SQLite's error on a write connection that has not been set up.
const NOT_SET_UP: &str = "no such table: temp.enact_call";

/// SQLite's error on a read connection that has not been set up, or has been for other rules.
const NO_MARKER: &str = "unable to identify the object to be reindexed";

/// Begins a transaction under `rules`. Returns `false` if the connection was set up for other rules
/// or for an older schema, in which case it must not be used again.
pub(super) async fn begin(
    connection: &mut PooledConnection<Sqlite>,
    rules: &TableRules,
    options: &BeginOptions<'_>,
) -> sqlx::Result<bool> {
    if options.is_on_app_pool {
        // The rollback removes the views, so that they cannot affect the app's own use of its pool.
        connection.begin(None).await?;
        let mut sql = variables_table("") + &rules.sql_for_readers();
        options.variables.append_to(Sqlite::DIALECT, &mut sql);
        return connection.send(AssertSqlSafe(sql)).await.map(|()| true);
    }

    let sql = AssertSqlSafe(begin_sql(rules, options)).into_sql_str();
    let mut begun = connection.begin(Some(sql.clone())).await;
    if has_message(&begun, NOT_SET_UP) || has_message(&begun, NO_MARKER) {
        // If the set-up fails halfway, the connection must not return to its pool.
        connection.is_discarded = true;
        match set_up(connection, rules, options.access).await {
            failed if has_message(&failed, "table enact_call already exists") => return Ok(false),
            done => done?,
        }
        begun = connection.begin(Some(sql)).await;
    }

    // A failed attempt can leave a transaction open that sqlx does not know about.
    connection.is_discarded = begun.is_err();

    // `query_only` is still on if the connection was dropped during a nested Read.
    let causes = [IS_CURRENT, "no column named rules_", "readonly database"];
    match causes.iter().any(|cause| has_message(&begun, cause)) {
        true => Ok(false),
        false => begun.map(|()| true),
    }
}

/// Returns the SQL that begins a transaction and sets its variables. It names a marker that exists
/// only if the connection has been set up for these rules.
fn begin_sql(rules: &TableRules, options: &BeginOptions<'_>) -> String {
    let marker = &rules.fingerprint;
    match options.access {
        // The marker is a table without an index, so `REINDEX` only checks that it exists. SQLite
        // parses this text for each call, and a `SELECT` would take four times as many instructions.
        Access::Read => {
            let mut sql = ["BEGIN; REINDEX temp.enact_rules_", marker].concat();
            options.variables.append_to(Sqlite::DIALECT, &mut sql);
            sql
        }
        Access::Write => ["BEGIN IMMEDIATE; ", &variables_of_write(rules, options)].concat(),
    }
}

/// Returns the SQL that sets the variables of a write, and fails if the triggers are out of date. A write
/// always sets them, because the previous one has left its own.
pub(super) fn variables_of_write(rules: &TableRules, options: &BeginOptions<'_>) -> String {
    let marker = &rules.fingerprint;
    let (tenant, change_set) = options.variables.literals(Sqlite::DIALECT);
    format!(
        "REPLACE INTO temp.enact_call (id, tenant, change_set, rules_{marker}) \
         SELECT 1, {tenant}, {change_set}, schema_version FROM pragma_schema_version"
    )
}

/// Clears the variables that a commit under rules has left on the write connection, for a copy of the
/// database that has no rules.
pub(super) async fn clear_variables(connection: &mut PooledConnection<Sqlite>) -> sqlx::Result<()> {
    let assignment = Variables::default().assignment(Sqlite::DIALECT, None);
    let cleared = connection.send(AssertSqlSafe(assignment)).await;
    if has_message(&cleared, NOT_SET_UP) { Ok(()) } else { cleared }
}

/// Creates the table of variables, and the views or the triggers. The attempt that has found the
/// connection not to be set up has left its transaction open.
async fn set_up(
    connection: &mut PooledConnection<Sqlite>,
    rules: &TableRules,
    access: Access,
) -> sqlx::Result<()> {
    let marker = &rules.fingerprint;
    let sql = match access {
        // A read connection has opened the database file read-only, so it can still write only to
        // temporary tables.
        Access::Read => format!(
            "ROLLBACK; PRAGMA query_only = OFF; PRAGMA temp_store = MEMORY; {}{}\
             CREATE TEMP TABLE enact_rules_{marker} (unused)",
            variables_table(""),
            rules.sql_for_readers()
        ),
        // The open transaction has the write lock, so the schema cannot change here.
        // Without `recursive_triggers`, the deletions that `REPLACE` makes would fire no triggers.
        Access::Write => {
            let query = "SELECT CAST(schema_version AS TEXT) FROM pragma_schema_version".to_owned();
            let [version] =
                text_rows::<Sqlite, 1>(connection, query).await?.pop().unwrap_or_default();
            let (triggers, _) = rules.sql::<Sqlite>(connection).await?;

            let variables = variables_table(&format!(
                ", rules_{marker} CONSTRAINT {IS_CURRENT} CHECK (rules_{marker} = {version})"
            ));
            format!("{variables}{triggers}COMMIT; PRAGMA recursive_triggers = ON")
        }
    };
    connection.send(AssertSqlSafe(sql)).await
}

/// Returns the SQL that creates the table of variables.
fn variables_table(more_columns: &str) -> String {
    format!(
        "CREATE TEMP TABLE enact_call (id INTEGER PRIMARY KEY, tenant, change_set{more_columns});\n"
    )
}

fn has_message(result: &sqlx::Result<()>, text: &str) -> bool {
    matches!(result, Err(sqlx::Error::Database(error)) if error.message().contains(text))
}
