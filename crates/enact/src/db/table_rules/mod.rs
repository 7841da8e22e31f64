//! The policies and triggers that features need on the app's own tables.
//!
//! A feature describes each of them as a [`TableRule`]. On PostgreSQL and MySQL, the app adds the
//! rules' SQL to its own migrations, and [`inspection`] finds out whether it has done so. On SQLite,
//! Enact creates temporary triggers and views on its own connections, which changes nothing in the
//! database file.

#[cfg(feature = "sqlite")]
pub(crate) mod confined_query;
pub(crate) mod inspection;
mod tenant_guesses;

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};

use enact_guard::{Dialect, Guard, Verdict};
use sqlx::{AssertSqlSafe, SqlSafeStr};

use self::inspection::Problem;
use self::tenant_guesses::TenantGuesses;
use super::engine::{Engine, Statement};
use super::internal_error;
use super::introspection::TableDefinition;
use super::side_effects::Irreversible;
use super::sql_text::fingerprint;
use super::statement_memo::StatementMemo;
use crate::base::environment::Environment;

/// The start of the error that a trigger raises when a call writes to another tenant's row.
pub(crate) const CROSS_TENANT_WRITE: &str = "the call tried to write outside its tenant";

/// The comment that exempts one statement from the policies on PostgreSQL, if the statement starts
/// with it.
pub(crate) const ALL_TENANTS_COMMENT: &str = "/* enact: all tenants */";

/// Enact's own tables to which a handler's statements may write without making the call
/// irreversible, because undo deals with them by other means.
const REVERSIBLE_OWN_TABLES: [&str; 3] = ["enact_jobs", "enact_job_statuses", "enact_change_sets"];

/// What one of the app's tables needs for one feature. The `Debug` output must include everything
/// that the SQL depends on.
pub(crate) trait TableRule: fmt::Debug + Send + Sync {
    fn table(&self) -> &'static str;

    fn kind(&self) -> RuleKind;

    /// Returns the columns that the app has named, which must exist.
    fn named_columns(&self) -> Vec<&str>;

    /// Returns the policies and triggers. PostgreSQL's do not depend on `definition`, so that they
    /// can be in the same migration as their table.
    fn objects(&self, definition: &TableDefinition) -> Vec<SchemaObject>;

    /// Returns whether the values of `column` must stay out of the history.
    fn hides(&self, _column: &str) -> bool {
        false
    }

    /// Returns the SQL for each of SQLite's read connections.
    fn sql_for_readers(&self) -> String {
        String::new()
    }

    /// Returns the entry of a `WITH` clause that confines a protected table in one query on SQLite.
    /// `tenant` is the parameter that has the tenant's key.
    fn sql_for_query(&self, _tenant: &str) -> String {
        String::new()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RuleKind {
    /// The table's rows are confined to the call's tenant.
    Protected,
    /// The table's changes are recorded.
    Tracked,
}

/// A policy or a trigger.
pub(crate) struct SchemaObject {
    pub(crate) name: String,
    /// The statements that create or replace it.
    pub(crate) sql: String,
    /// A hash of the SQL, which the SQL stores where the catalog shows it.
    mark: String,
}

/// All the rules of one app.
pub(crate) struct TableRules {
    rules: Vec<Box<dyn TableRule>>,
    /// A hash of the rules, by which a SQLite connection shows which rules it was set up for.
    pub(super) fingerprint: String,
    /// A statement guard that passes reads, and writes whose effects are recorded.
    recorded_writes: Guard,
    /// For each statement of a recorded call, its effect that no trigger records.
    unrecorded_effects: StatementMemo<Option<Irreversible>>,
    /// For each statement on SQLite, whether it may name a protected table.
    names_protected_table: StatementMemo<bool>,
    /// For each query on SQLite, its number of values and how it is confined.
    #[cfg(feature = "sqlite")]
    confined_queries: StatementMemo<(usize, confined_query::ConfinedQuery)>,
    environment: Environment,
    /// Whether the database has been found to have what the rules need.
    are_verified: AtomicBool,
    /// This is `None` unless the engine is PostgreSQL.
    pub(crate) tenant_guesses: Option<TenantGuesses>,
}

impl SchemaObject {
    /// The text in a template that stands for the hash of that template.
    pub(crate) const MARK: &str = "{mark}";

    pub(crate) fn new(name: impl Into<String>, template: &str) -> Self {
        let mark = format!("enact {}", fingerprint(template));
        Self { name: name.into(), sql: template.replace(Self::MARK, &mark), mark }
    }
}

impl TableRules {
    pub(crate) fn new(
        dialect: Dialect,
        rules: Vec<Box<dyn TableRule>>,
        environment: Environment,
    ) -> Self {
        let tracked = rules.iter().filter(|rule| rule.kind() == RuleKind::Tracked);
        let writable = tracked.map(|rule| rule.table()).chain(REVERSIBLE_OWN_TABLES);

        Self {
            recorded_writes: writable.fold(Guard::new(dialect), Guard::writable),
            unrecorded_effects: StatementMemo::default(),
            names_protected_table: StatementMemo::default(),
            #[cfg(feature = "sqlite")]
            confined_queries: StatementMemo::default(),
            fingerprint: fingerprint(&format!("{rules:?}")),
            rules,
            environment,
            are_verified: AtomicBool::new(false),
            tenant_guesses: (dialect == Dialect::Postgres).then(TenantGuesses::default),
        }
    }

    /// Returns the names of the tables that have a rule of this kind.
    pub(crate) fn tables(&self, kind: RuleKind) -> impl Iterator<Item = &'static str> {
        self.rules.iter().filter(move |rule| rule.kind() == kind).map(|rule| rule.table())
    }

    pub(crate) fn has(&self, kind: RuleKind) -> bool {
        self.tables(kind).next().is_some()
    }

    pub(crate) fn protects(&self, table: &str) -> bool {
        self.tables(RuleKind::Protected).any(|name| name == table)
    }

    /// Returns whether the values of a table's column must stay out of the history.
    pub(crate) fn hides(&self, table: &str, column: &str) -> bool {
        self.rules.iter().any(|rule| rule.table() == table && rule.hides(column))
    }

    /// Returns the SQL for the app's migration on PostgreSQL, which needs no database.
    pub(crate) fn sql_without_definitions(&self) -> String {
        let definition = TableDefinition::default();
        let scripts = self.rules.iter().map(|rule| script(&**rule, &definition));
        scripts.collect::<Vec<_>>().join("\n")
    }

    /// Returns the SQL for the tables that exist, and the names of those that do not.
    pub(crate) async fn sql<E: Engine>(
        &self,
        connection: &mut E::Connection,
    ) -> sqlx::Result<(String, Vec<&'static str>)> {
        let mut scripts = Vec::new();
        let mut missing_tables = Vec::new();
        for rule in &self.rules {
            match TableDefinition::read::<E>(connection, rule.table()).await? {
                Some(definition) => scripts.push(script(&**rule, &definition)),
                None => missing_tables.push(rule.table()),
            }
        }
        Ok((scripts.join("\n"), missing_tables))
    }

    /// Returns the SQL for each of SQLite's read connections.
    pub(super) fn sql_for_readers(&self) -> String {
        self.rules.iter().map(|rule| rule.sql_for_readers()).collect()
    }

    /// Returns whether `sql` may name a protected table.
    fn may_name_protected_table(&self, sql: &str) -> bool {
        let work_out = || self.protected_tables_in(sql).next().is_some();
        self.names_protected_table.get_or_insert_with(sql, work_out)
    }

    /// Returns the rules of the protected tables that `sql` may name.
    fn protected_tables_in(&self, sql: &str) -> impl Iterator<Item = &dyn TableRule> {
        let sql = sql.to_ascii_lowercase();

        // A quote in a table's name can be written in several ways.
        let may_be_named = move |table: &str| {
            table.contains(['"', '\'', '`']) || sql.contains(&table.to_ascii_lowercase())
        };
        let protected = self.rules.iter().filter(|rule| rule.kind() == RuleKind::Protected);
        protected.filter(move |rule| may_be_named(rule.table())).map(|rule| &**rule)
    }

    /// Tries to make a query see every tenant's rows whatever the variables say, which saves changing
    /// them. Returns `false` if they must be cleared after all.
    pub(super) fn exempt<E: Engine>(&self, query: &mut Statement<E>) -> bool {
        match E::DIALECT {
            Dialect::Postgres if self.has(RuleKind::Protected) => {
                let sql = [ALL_TENANTS_COMMENT, " ", query.sql.as_str()].concat();
                query.sql = AssertSqlSafe(sql).into_sql_str();
                true
            }
            // A temporary view affects only the queries that name it.
            Dialect::Sqlite => !self.may_name_protected_table(query.sql.as_str()),
            _ => true,
        }
    }

    /// Returns the effect of `sql` that no trigger records, if it can have one.
    pub(super) fn unrecorded_effect(&self, sql: &str) -> Option<Irreversible> {
        let is_tracked = |table: &str| self.tables(RuleKind::Tracked).any(|it| it == table);
        self.unrecorded_effects.get_or_insert_with(sql, || match &self.recorded_writes.check(sql) {
            Verdict::Reads(_) => None,
            Verdict::Writes(writes)
                if let Some(table) = writes.table().filter(|table| !is_tracked(table)) =>
            {
                Some(Irreversible::UntrackedTable(table.to_owned()))
            }
            _ => Some(Irreversible::UnknownStatement),
        })
    }

    /// Returns whether `error` means that a statement tried to write to another tenant's row.
    pub(crate) fn is_cross_tenant_write<E: Engine>(&self, error: &sqlx::Error) -> bool {
        let Some(error) = error.as_database_error() else { return false };
        let names_a_protected_table =
            || self.tables(RuleKind::Protected).any(|table| error.message().contains(table));

        error.message().starts_with(CROSS_TENANT_WRITE)
            || (E::is_policy_violation(error) && names_a_protected_table())
    }

    pub(super) fn are_verified(&self) -> bool {
        self.are_verified.load(Ordering::Relaxed)
    }

    /// Fails if a table lacks its policies or triggers, so that no call runs without them.
    ///
    /// In production, those that are only out of date are logged. A rolling deployment could
    /// otherwise never change them.
    pub(crate) async fn verify<E: Engine>(
        &self,
        connection: &mut E::Connection,
    ) -> sqlx::Result<()> {
        let mut problems = self.inspect::<E>(connection).await?;
        if self.environment == Environment::Production {
            for problem in problems.extract_if(.., |problem| problem.is_only_stale()) {
                tracing::error!(target: "enact", "{problem}");
            }
        }

        if !problems.is_empty() {
            let problems: Vec<String> = problems.iter().map(Problem::to_string).collect();
            return Err(internal_error(problems.join(" ")));
        }
        self.are_verified.store(true, Ordering::Relaxed);
        Ok(())
    }
}

/// Returns the SQL of one rule, under a comment that says what it is for.
fn script(rule: &dyn TableRule, definition: &TableDefinition) -> String {
    let table = rule.table().escape_debug();
    let heading = match rule.kind() {
        RuleKind::Protected => format!("-- Confines each call to its own tenant's {table}.\n"),
        RuleKind::Tracked => format!("-- Records the changes that calls make to {table}.\n"),
    };

    let statements = rule.objects(definition).into_iter().map(|object| object.sql + "\n");
    [heading].into_iter().chain(statements).collect()
}

impl fmt::Display for RuleKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Protected => "protected",
            Self::Tracked => "tracked",
        })
    }
}
