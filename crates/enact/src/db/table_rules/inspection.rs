//! Compares the policies and triggers that a database has with those that the app's rules need.

use std::fmt;

use enact_guard::Dialect;

use super::{RuleKind, TableRule, TableRules};
use crate::db::engine::Engine;
use crate::db::introspection::{TableDefinition, postgres_oid, text_rows};
use crate::db::sql_text::literal;

/// A reason why one rule is not in force as the app has declared it.
pub(crate) struct Problem {
    table: &'static str,
    kind: RuleKind,
    cause: Cause,
}

enum Cause {
    NoTable,
    NoColumn(String),
    /// A policy or a trigger is missing or disabled.
    Missing,
    /// A policy or a trigger was generated for another declaration, or for other columns.
    Stale,
}

impl Problem {
    /// Returns `true` if the table itself is missing, as it is before the app's first migration.
    pub(crate) fn is_a_missing_table(&self) -> bool {
        matches!(self.cause, Cause::NoTable)
    }

    pub(super) fn is_only_stale(&self) -> bool {
        matches!(self.cause, Cause::Stale)
    }
}

impl TableRules {
    /// Returns a problem for each rule that is not in force.
    pub(crate) async fn inspect<E: Engine>(
        &self,
        connection: &mut E::Connection,
    ) -> sqlx::Result<Vec<Problem>> {
        let mut problems = Vec::new();
        for rule in &self.rules {
            if let Some(cause) = inspect_rule::<E>(connection, &**rule).await? {
                problems.push(Problem { table: rule.table(), kind: rule.kind(), cause });
            }
        }
        Ok(problems)
    }
}

/// Returns the names of the app's SQLite triggers that fire on every update of a table and update that
/// table themselves. They may never end on Enact's write connection, which has recursive triggers.
///
/// A `WHEN` clause is not enough. The usual one, `NEW.updated_at = OLD.updated_at`, stays true if the
/// row was last written in the same second.
pub(crate) async fn self_firing_triggers<E: Engine>(
    connection: &mut E::Connection,
) -> sqlx::Result<Vec<String>> {
    if E::DIALECT != Dialect::Sqlite {
        return Ok(Vec::new());
    }

    let query =
        "SELECT name, lower(tbl_name), lower(sql) FROM main.sqlite_master WHERE type = 'trigger'";
    let mut triggers = text_rows::<E, 3>(connection, query.to_owned()).await?;

    triggers.retain(|[_, table, sql]| {
        let words = sql.split(|c: char| !c.is_alphanumeric() && c != '_');
        let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
        let (head, body) =
            words.split_at(words.iter().position(|word| *word == "begin").unwrap_or(0));

        let has = |words: &[&str], pair: [&str; 2]| words.windows(2).any(|it| it == pair);
        has(head, ["update", "on"]) && has(body, ["update", table])
    });
    Ok(triggers.into_iter().map(|[name, ..]| name).collect())
}

async fn inspect_rule<E: Engine>(
    connection: &mut E::Connection,
    rule: &dyn TableRule,
) -> sqlx::Result<Option<Cause>> {
    let Some(definition) = TableDefinition::read::<E>(connection, rule.table()).await? else {
        return Ok(Some(Cause::NoTable));
    };

    let mut named_columns = rule.named_columns().into_iter();
    if let Some(column) = named_columns.find(|name| definition.column(name).is_none()) {
        return Ok(Some(Cause::NoColumn(column.to_owned())));
    }

    let Some(query) = objects_in_force_query(E::DIALECT, rule.table()) else { return Ok(None) };
    let in_force = text_rows::<E, 2>(connection, query).await?;

    let mut cause = None;
    for object in rule.objects(&definition) {
        match in_force.iter().find(|[name, _]| *name == object.name) {
            None => return Ok(Some(Cause::Missing)),
            Some([_, description]) if !description.contains(&object.mark) => {
                cause = Some(Cause::Stale);
            }
            Some(_) => {}
        }
    }
    Ok(cause)
}

/// Returns a query for the name of each policy and trigger that is in force on `table`, with the
/// text that has its mark. SQLite needs none, because Enact creates its triggers itself.
fn objects_in_force_query(dialect: Dialect, table: &str) -> Option<String> {
    match dialect {
        Dialect::Sqlite => None,
        // PostgreSQL lets a row through if any permissive policy does. A permissive policy is
        // therefore in force only if it is the only one, and a restrictive policy works only beside
        // one.
        Dialect::Postgres => Some(format!(
            "SELECT polname::text, obj_description(own.oid, 'pg_policy') \
             FROM pg_policy own JOIN pg_class ON pg_class.oid = polrelid \
             WHERE polrelid = {oid} AND relrowsecurity AND relforcerowsecurity \
             AND polpermissive <> EXISTS (SELECT FROM pg_policy other \
                 WHERE other.polrelid = own.polrelid AND other.polpermissive AND other.oid <> own.oid) \
             UNION ALL \
             SELECT tgname::text, obj_description(oid, 'pg_trigger') FROM pg_trigger \
             WHERE tgrelid = {oid} AND tgenabled IN ('O', 'A')",
            oid = postgres_oid(table)
        )),
        _ => Some(format!(
            "SELECT trigger_name, action_statement FROM information_schema.triggers \
             WHERE event_object_schema = DATABASE() AND event_object_table = {}",
            literal(dialect, table)
        )),
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const FIX: &str =
            "Add the output of the `table-sql` command to a new migration, and run it.";

        write!(f, "The table `{}` is {}, but ", self.table, self.kind)?;
        match &self.cause {
            Cause::NoTable => write!(f, "it does not exist. Run the app's migrations."),
            Cause::NoColumn(name) => write!(f, "it has no column `{name}`."),
            Cause::Missing => write!(f, "its policy or trigger is missing or not in force. {FIX}"),
            Cause::Stale => write!(f, "its policy or trigger is out of date. {FIX}"),
        }
    }
}
