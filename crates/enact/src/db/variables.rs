//! The variables from which policies and triggers learn about the call that is sending a statement.
//!
//! | Engine | Where the variables are |
//! |---|---|
//! | PostgreSQL | The transaction-local settings `enact.tenant` and `enact.change_set`. |
//! | SQLite | The row of the temporary table `enact_call`, which has at most one. |
//! | MySQL | The user variables `@enact_tenant` and `@enact_change_set`. |
//!
//! Outside a call they are all empty, and the policies and triggers then do nothing.

use std::borrow::Cow;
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
    pub(super) fn literals(&self, dialect: Dialect) -> (&str, Cow<'static, str>) {
        let empty = if dialect == Dialect::Postgres { "''" } else { "NULL" };
        let change_set = self.change_set.map_or(empty.into(), |id| {
            ["'", id.hyphenated().encode_lower(&mut Uuid::encode_buffer()), "'"].concat().into()
        });
        (self.tenant.as_deref().unwrap_or(empty), change_set)
    }

    /// Returns the SQL that changes the variables from `current`, which is `None` if their values
    /// are not known.
    pub(super) fn assignment(&self, dialect: Dialect, current: Option<&Self>) -> String {
        let mut sql = String::new();
        self.append_assignment(dialect, current, &mut sql);
        sql
    }

    fn append_assignment(&self, dialect: Dialect, current: Option<&Self>, sql: &mut String) {
        let (tenant, change_set) = self.literals(dialect);

        match dialect {
            Dialect::Postgres => {
                let sets_tenant = current.is_none_or(|current| current.tenant != self.tenant);
                if sets_tenant {
                    sql.extend(["SET LOCAL enact.tenant = ", tenant]);
                }
                if current.is_none_or(|current| current.change_set != self.change_set) {
                    let separator = if sets_tenant { "; " } else { "" };
                    sql.extend([separator, "SET LOCAL enact.change_set = ", &change_set]);
                }
            }
            // Unlike `REPLACE`, this leaves the app's `last_insert_rowid()` as it is.
            Dialect::Sqlite => sql.push_str(&format!(
                "INSERT INTO temp.enact_call (id, tenant, change_set) VALUES (1, {tenant}, {change_set}) \
                 ON CONFLICT DO UPDATE \
                 SET tenant = excluded.tenant, change_set = excluded.change_set"
            )),
            _ => sql.extend(["SET @enact_tenant = ", tenant, ", @enact_change_set = ", &change_set]),
        }
    }

    /// Appends the assignment of the variables to the SQL that begins a transaction, so that they need
    /// no round trip of their own.
    pub(super) fn append_to(&self, dialect: Dialect, sql: &mut String) {
        if !self.are_empty() {
            sql.push_str("; ");
            self.append_assignment(dialect, Some(&Self::default()), sql);
        }
    }
}
