//! The variables from which policies and triggers learn about the call that is sending a statement.
//!
//! | Engine | Where the variables are |
//! |---|---|
//! | PostgreSQL | The transaction-local settings `enact.tenant` and `enact.change_set`. |
//! | SQLite | The row of the temporary table `enact_call`, which has at most one. |
//! | MySQL | The user variables `@enact_tenant` and `@enact_change_set`. |
//!
//! Outside a call they are all empty, and the policies and triggers then do nothing.

use std::sync::Arc;

use enact_guard::Dialect;
use uuid::Uuid;

/// Returns the SQL with which a MySQL trigger tests whether a user variable has a value.
///
/// A plain `IS NOT NULL` is not safe. MySQL 8 shares a parsed trigger between sessions, and in a
/// session that has never set the variable, that test repeats the answer for the previous session.
pub(crate) fn is_set_on_mysql(variable: &str) -> String {
    format!("LENGTH({variable}) IS NOT NULL")
}

/// The values of the variables.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Variables {
    /// The tenant to whose rows statements are confined, as a SQL literal.
    pub(crate) tenant: Option<Arc<str>>,
    /// The id under which triggers record the rows that change.
    pub(crate) change_set: Option<Uuid>,
}

impl Variables {
    pub(super) fn are_empty(&self) -> bool {
        self.tenant.is_none() && self.change_set.is_none()
    }

    /// Returns the tenant and the change set as SQL literals.
    pub(super) fn literals(&self, dialect: Dialect) -> (&str, String) {
        let empty = if dialect == Dialect::Postgres { "''" } else { "NULL" };
        let change_set = self.change_set.map_or_else(|| empty.to_owned(), |id| format!("'{id}'"));
        (self.tenant.as_deref().unwrap_or(empty), change_set)
    }

    /// Returns the SQL that changes the variables from `current`, which is `None` if their values
    /// are not known.
    pub(super) fn assignment(&self, dialect: Dialect, current: Option<&Self>) -> String {
        let (tenant, change_set) = self.literals(dialect);

        match dialect {
            Dialect::Postgres => {
                let mut statements = Vec::new();
                if current.is_none_or(|current| current.tenant != self.tenant) {
                    statements.push(format!("SET LOCAL enact.tenant = {tenant}"));
                }
                if current.is_none_or(|current| current.change_set != self.change_set) {
                    statements.push(format!("SET LOCAL enact.change_set = {change_set}"));
                }
                statements.join("; ")
            }
            // Unlike `REPLACE`, this leaves the app's `last_insert_rowid()` as it is.
            Dialect::Sqlite => format!(
                "INSERT INTO temp.enact_call (id, tenant, change_set) VALUES (1, {tenant}, {change_set}) \
                 ON CONFLICT DO UPDATE \
                 SET tenant = excluded.tenant, change_set = excluded.change_set"
            ),
            _ => format!("SET @enact_tenant = {tenant}, @enact_change_set = {change_set}"),
        }
    }

    /// Returns the SQL that follows a `BEGIN`, so that the variables need no round trip of their own.
    pub(super) fn after_begin(&self, dialect: Dialect) -> String {
        match self.are_empty() {
            true => String::new(),
            false => format!("; {}", self.assignment(dialect, Some(&Self::default()))),
        }
    }
}
