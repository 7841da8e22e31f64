//! Creates and upgrades Enact's own tables.
//!
//! There are two levels of migrations:
//!
//! - The **core** migrations are recorded in `enact_migrations`. Version 1 is the first release. It
//!   creates every table of that release, including the tables that features now own.
//! - Each feature that has tables lists its later changes as [`Migrations`] in its own `store.rs`,
//!   and numbers them by itself. They are recorded in `enact_feature_migrations`, a table that is
//!   created when the first of them runs.
//!
//! A migration that has been released is never changed.

#[cfg(test)]
mod tests;

use enact_guard::Dialect;
use sea_query::{Expr, ExprTrait, Query};
use sqlx::{AssertSqlSafe, Either};

use super::engine::{Engine, Statement};
use super::handle::Db;
use super::open_transaction::OpenTransaction;
use super::outage::unusable_tables;

const CORE_TABLE: &str = "enact_migrations";
const CREATE_CORE_TABLE: &str = "CREATE TABLE IF NOT EXISTS enact_migrations \
    (version bigint NOT NULL PRIMARY KEY, oldest_user bigint NOT NULL);";
const CORE_VERSIONS: &str = "SELECT NULL, max(version), max(oldest_user) FROM enact_migrations";

const FEATURE_TABLE: &str = "enact_feature_migrations";
const CREATE_FEATURE_TABLE: &str = "CREATE TABLE IF NOT EXISTS enact_feature_migrations \
    (feature varchar(64) NOT NULL, version bigint NOT NULL, oldest_user bigint NOT NULL, \
    PRIMARY KEY (feature, version));";
const FEATURE_VERSIONS: &str = "SELECT feature, max(version), max(oldest_user) \
    FROM enact_feature_migrations GROUP BY feature";

/// The core migrations.
const CORE: Migrations = Migrations {
    feature: None,
    is_required: true,
    versions: &[Migration {
        sqlite: include_str!("1.sqlite.sql"),
        postgres: include_str!("1.postgres.sql"),
        // Key columns are binary, because every collation that both MySQL and MariaDB have ignores
        // trailing spaces.
        mysql: include_str!("1.mysql.sql"),
        oldest_compatible: 1,
    }],
};

/// One change to the tables, as a SQL script for each engine.
///
/// A script is sent to the server whole, and the server finds where each statement ends. A
/// statement can therefore contain `;`, as a trigger or a function does. Every statement ends with
/// `;`.
pub(crate) struct Migration {
    pub(crate) sqlite: &'static str,
    pub(crate) postgres: &'static str,
    /// MySQL commits each schema change by itself, so each statement must be safe to repeat.
    pub(crate) mysql: &'static str,
    /// The oldest version, in the same list, whose code can still use the tables after this change.
    /// Older code runs against the new tables during a rolling deployment and after a rollback.
    /// This is stored in the `oldest_user` column.
    ///
    /// The first release reads only the core's versions. If that release cannot use a change to a
    /// feature's tables, the change also needs a core migration, to make that release refuse to
    /// use the tables.
    pub(crate) oldest_compatible: usize,
}

/// All the migrations of the core or of one feature. The first in the list is version 1.
#[derive(Clone, Copy)]
pub(crate) struct Migrations {
    /// The feature's name, or `None` for the core.
    feature: Option<&'static str>,
    versions: &'static [Migration],
    /// Whether the app refuses to work while any of these migrations is missing.
    is_required: bool,
}

impl Migrations {
    /// Creates the list for one feature. `name` is stored in the database, so it can never change.
    pub(crate) const fn of_feature(name: &'static str, versions: &'static [Migration]) -> Self {
        Self { feature: Some(name), versions, is_required: true }
    }

    /// Lets the app work without these migrations.
    ///
    /// This is for a change that every app gets, such as an index. An app that runs its migrations
    /// by hand must keep working after an upgrade that it has not asked anything new of.
    pub(crate) const fn recommended(self) -> Self {
        Self { is_required: false, ..self }
    }

    /// Returns whether the database has had the first of these migrations, and so has their tables.
    /// That can be so although this process does not use the feature.
    pub(crate) async fn is_applied<E: Engine>(self, db: &Db<E>) -> sqlx::Result<bool> {
        let Some(feature) = self.feature else { return Ok(true) };
        if db.unguarded_rows(feature_table_search(E::DIALECT)).await?.is_empty() {
            return Ok(false);
        }

        let mut select = Query::select();
        select.column("version").from(FEATURE_TABLE).and_where(Expr::col("feature").eq(feature));
        let versions: Vec<i64> = db.column(&select).await?;
        Ok(!versions.is_empty())
    }

    /// Returns `true` if both lists are for the same tables.
    pub(super) fn is_same_as(self, other: Self) -> bool {
        self.feature == other.feature
    }

    /// Returns the scripts for the versions after `applied`. Each script is followed by the
    /// statement that records its version.
    fn scripts_after(self, applied: usize, dialect: Dialect) -> Vec<String> {
        let mut scripts = Vec::new();
        if self.feature.is_some() && applied == 0 && !self.versions.is_empty() {
            scripts.push(CREATE_FEATURE_TABLE.to_owned());
        }

        for (migration, version) in self.versions.iter().zip(1_usize..).skip(applied) {
            let script = match dialect {
                Dialect::Sqlite => migration.sqlite,
                Dialect::Postgres => migration.postgres,
                _ => migration.mysql,
            };
            scripts.push(script.trim().to_owned());

            let oldest = migration.oldest_compatible;
            scripts.push(match self.feature {
                None => format!(
                    "INSERT INTO {CORE_TABLE} (version, oldest_user) VALUES ({version}, {oldest});"
                ),
                Some(feature) => format!(
                    "INSERT INTO {FEATURE_TABLE} (feature, version, oldest_user) \
                     VALUES ('{feature}', {version}, {oldest});"
                ),
            });
        }
        scripts
    }

    /// Names a version of these tables for an error message.
    fn describe(self, version: usize) -> String {
        match self.feature {
            None => format!("version {version}"),
            Some(name) => format!("version {version} of `{name}`"),
        }
    }
}

/// Returns all the SQL that a new database needs, for an app that runs its migrations with another
/// tool.
pub(super) fn as_sql<E: Engine>(features: &[Migrations]) -> String {
    let lists = [&CORE].into_iter().chain(features);
    let scripts = lists.flat_map(|list| list.scripts_after(0, E::DIALECT));
    [CREATE_CORE_TABLE.to_owned()].into_iter().chain(scripts).map(|script| script + "\n").collect()
}

/// Applies the migrations that are missing. Other nodes that start at the same time wait.
pub(super) async fn run<E: Engine>(
    mut open: OpenTransaction<E>,
    features: &[Migrations],
) -> sqlx::Result<()> {
    open.send(E::LOCK_MIGRATIONS).await?;
    let migrated = apply(&mut open, features).await;
    // Only MySQL has a lock to release here, and its statements have already committed.
    let unlocked = open.send(E::UNLOCK_MIGRATIONS).await;
    migrated.and(unlocked)?;
    open.connection.commit().await
}

/// Fails unless every required migration has been applied and this code can use the tables. Returns
/// whether the recommended migrations have been applied too.
pub(super) async fn verify<E: Engine>(
    mut open: OpenTransaction<E>,
    features: &[Migrations],
) -> sqlx::Result<bool> {
    let detail = match applied_versions(&mut open, features).await {
        Ok(mut applied) => {
            applied.retain(|(list, version)| *version < list.versions.len());
            match applied.iter().find(|(list, _)| list.is_required) {
                None => return Ok(applied.is_empty()),
                Some((list, version)) => list.describe(*version),
            }
        }
        Err(sqlx::Error::Database(missing_table)) => missing_table.to_string(),
        Err(other) => return Err(other),
    };
    Err(unusable_tables(format!(
        "Enact's tables are out of date ({detail}). Run the `migrate` command"
    )))
}

/// Runs the missing migrations. The caller must hold the migration lock.
async fn apply<E: Engine>(
    open: &mut OpenTransaction<E>,
    features: &[Migrations],
) -> sqlx::Result<()> {
    open.send(Some(CREATE_CORE_TABLE)).await?;
    for (list, version) in applied_versions(open, features).await? {
        for script in list.scripts_after(version, E::DIALECT) {
            open.send(Some(AssertSqlSafe(script))).await?;
        }
    }
    Ok(())
}

/// Returns the core's list and each feature's list, each with the version that the database has.
///
/// Fails if a newer Enact has changed any of those tables so that this code cannot use them.
pub(super) async fn applied_versions<E: Engine>(
    open: &mut OpenTransaction<E>,
    features: &[Migrations],
) -> sqlx::Result<Vec<(Migrations, usize)>> {
    let mut stored = stored_versions(open, CORE_VERSIONS).await?;
    if feature_table_exists(open).await? {
        stored.extend(stored_versions(open, FEATURE_VERSIONS).await?);
    }

    let applied = [&CORE].into_iter().chain(features).map(|list| {
        match stored.iter().find(|stored| stored.feature.as_deref() == list.feature) {
            None => Ok((*list, 0)),
            Some(stored) if stored.oldest_compatible <= list.versions.len() => {
                Ok((*list, stored.version))
            }
            Some(stored) => Err(unusable_tables(format!(
                "Enact's tables are at {}, which needs a newer Enact. Upgrade this app",
                list.describe(stored.version)
            ))),
        }
    });
    applied.collect()
}

/// What the database records about the core's tables, or about one feature's.
struct StoredVersion {
    feature: Option<String>,
    version: usize,
    oldest_compatible: usize,
}

async fn stored_versions<E: Engine>(
    open: &mut OpenTransaction<E>,
    sql: &'static str,
) -> sqlx::Result<Vec<StoredVersion>> {
    // Through PgBouncer, the next transaction may not have a statement that this one prepares.
    let query = Statement::with_values(sql, Vec::new()).uncached();
    let results = open.connection.run(|connection| E::fetch_many(connection, query)).await?;

    let versions = results.into_iter().filter_map(Either::right).map(|row| {
        let number = |column| {
            E::integer(&row, column).map(|value| value.unwrap_or(0).unsigned_abs() as usize)
        };
        let feature = E::text(&row, 0)?;
        Ok(StoredVersion { feature, version: number(1)?, oldest_compatible: number(2)? })
    });
    versions.collect()
}

/// Returns whether `enact_feature_migrations` exists. This asks the server's catalog, because a
/// failed query on the table would abort a PostgreSQL transaction.
///
/// A table that the role has no right to counts as missing. A node that requires a feature's migration
/// then reports that the tables are out of date. A node that requires none is stopped by the core's
/// version instead, as `Migration::oldest_compatible` explains.
async fn feature_table_exists<E: Engine>(open: &mut OpenTransaction<E>) -> sqlx::Result<bool> {
    let query = Statement::plain(feature_table_search(E::DIALECT));
    let row = open.connection.run(|connection| E::fetch_optional(connection, query)).await?;
    Ok(row.is_some())
}

/// Returns a query that has a row only if `enact_feature_migrations` exists.
fn feature_table_search(dialect: Dialect) -> &'static str {
    match dialect {
        Dialect::Sqlite => "SELECT 1 FROM sqlite_master WHERE name = 'enact_feature_migrations'",
        Dialect::Postgres => {
            "SELECT 1 WHERE has_table_privilege(to_regclass('enact_feature_migrations'), 'SELECT')"
        }
        _ => {
            "SELECT 1 FROM information_schema.tables \
             WHERE table_schema = DATABASE() AND table_name = 'enact_feature_migrations'"
        }
    }
}
