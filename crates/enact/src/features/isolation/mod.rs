//! Tenant isolation that the database enforces, for the tables that an app protects.
//!
//! | Engine | Reads | Writes |
//! |---|---|---|
//! | [`postgres`] | Row-level security | Row-level security |
//! | [`sqlite`] | A `WITH` clause or temporary views, on read connections | Temporary triggers |
//! | [`mysql`] | Not confined | Triggers |

mod condition;
mod extension;
mod mysql;
mod postgres;
mod sqlite;
#[cfg(test)]
mod tests;

use enact_guard::Dialect;

use self::condition::TenantCondition;
use self::extension::IsolationExtension;
pub(crate) use self::extension::install;
use crate::core::app::App;
use crate::core::builder::Builder;
use crate::core::id::Record;
use crate::db::introspection::TableDefinition;
use crate::db::source::Source;
use crate::db::sql_text::literal;
use crate::db::table_rules::{CROSS_TENANT_WRITE, RuleKind, SchemaObject, TableRule};

impl<A: App> Builder<A> {
    /// Makes the database confine each call to its own tenant's rows of the record's table, even if a
    /// query forgets its tenant filter.
    ///
    /// ```
    /// use enact::prelude::*;
    ///
    /// #[derive(Record)]
    /// #[record(table = "tasks", per_tenant = "team_id", open_to_members)]
    /// struct Task;
    ///
    /// fn protect_tables<A: App>(builder: enact::Builder<A>) -> enact::Builder<A> {
    ///     builder.protect::<Task>().protect_table(Source::per_tenant("members", "team_id"))
    /// }
    /// ```
    ///
    /// Only the source's tenant condition is enforced, and not its rules about users. A call that
    /// tries to write to another tenant's row fails and is rolled back, even if its code ignores the
    /// error. On PostgreSQL, an `UPDATE` or a `DELETE` simply does not find such a row.
    ///
    /// | Engine | What is confined | What you must do |
    /// |---|---|---|
    /// | PostgreSQL | Every read and write | Add the output of the `table-sql` command to a migration, and connect as a role that does not bypass row-level security. |
    /// | SQLite | Every write, and the reads of a Read | Nothing |
    /// | MySQL and MariaDB | Every write | Add the output of the `table-sql` command to a migration. |
    ///
    /// A tenant's calls fail for as long as that SQL is missing.
    ///
    /// These still see every row: your own queries on [`Database::pool`](crate::Database::pool),
    /// your migrations, the hooks that find users, tenants and memberships, account-level actions,
    /// and actions that declare [`across_tenants`](crate::Declare::across_tenants).
    #[doc(alias = "rls", alias = "row_level_security", alias = "isolate")]
    pub fn protect<T: Record>(self) -> Self {
        self.protect_table(T::source())
    }

    /// Works like [`protect`](Self::protect), for a table that has no [`Record`] type.
    pub fn protect_table(mut self, source: Source) -> Self {
        self.extensions.get_mut::<IsolationExtension>().add::<A>(&source);
        self
    }
}

/// One protected table.
#[derive(Clone, Debug)]
struct ProtectedTable {
    dialect: Dialect,
    name: &'static str,
    /// The column that holds the tenant's key, unless a condition decides which tenant owns a row.
    tenant_column: Option<&'static str>,
    condition: TenantCondition,
}

impl ProtectedTable {
    /// Returns the message of the error that a trigger raises, as a SQL literal.
    fn error_message(&self) -> String {
        literal(self.dialect, &format!("{CROSS_TENANT_WRITE}, to `{}`", self.name))
    }
}

impl TableRule for ProtectedTable {
    fn table(&self) -> &'static str {
        self.name
    }

    fn kind(&self) -> RuleKind {
        RuleKind::Protected
    }

    fn named_columns(&self) -> Vec<&str> {
        self.tenant_column.into_iter().collect()
    }

    fn objects(&self, definition: &TableDefinition) -> Vec<SchemaObject> {
        match self.dialect {
            Dialect::Postgres => postgres::objects(self),
            Dialect::Sqlite => sqlite::triggers(self, definition),
            _ => mysql::triggers(self, definition),
        }
    }

    fn sql_for_readers(&self) -> String {
        sqlite::view(self)
    }

    fn sql_for_query(&self, tenant: &str) -> String {
        sqlite::with_entry(self, tenant)
    }
}
