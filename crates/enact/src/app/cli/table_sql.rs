//! The `table-sql` command, which prints the policies and triggers for the app's own migration.

use enact_guard::Dialect;

use crate::core::app::App;
use crate::core::checked_app::CheckedApp;
use crate::db::engine::Driver;
use crate::terminal::output::{CommandResult, Exit};

pub(super) async fn execute<A: App>(app: &CheckedApp<A>) -> Result<CommandResult, CommandResult> {
    app.ensure_can_start().map_err(CommandResult::failure)?;
    let nothing_to_print = |reason| Ok(CommandResult::message(Exit::Success, reason));

    let database = &app.runtime.database;
    let Some(rules) = database.table_rules().cloned() else {
        return nothing_to_print("The app protects and tracks no table.");
    };

    let sql = match A::Db::DIALECT {
        Dialect::Sqlite => {
            return nothing_to_print(
                "SQLite needs no migration, because Enact creates temporary triggers and views on \
                 its own connections.",
            );
        }
        Dialect::Postgres => rules.sql_without_definitions(),
        // MySQL's triggers name each column, so their SQL depends on the tables as they are now.
        _ => {
            let reading = database.inspect(|connection| {
                Box::pin(async move { rules.sql::<A::Db>(connection).await })
            });
            let (sql, missing_tables) = reading.await.map_err(CommandResult::failure)?;

            if let Some(table) = missing_tables.first() {
                let cause =
                    format!("the table `{table}` does not exist. Run the app's migrations first");
                return Err(CommandResult::failure(cause));
            }
            sql
        }
    };
    Ok(CommandResult::output(sql.trim_end()))
}
