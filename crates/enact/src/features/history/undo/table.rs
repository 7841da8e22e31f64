//! The statements with which undo reads and writes one of the app's tables.

use enact_guard::Dialect;
use sea_query::{Query, Value};
use sqlx::{AssertSqlSafe, Executor};

use crate::base::error::{Error, Result};
use crate::db::engine::{Engine, Statement, not_null};
use crate::db::handle::Db;
use crate::db::introspection::{ForeignKey, TableDefinition};
use crate::db::sql_text::identifier;
use crate::features::history::row_image::{RowImage, image_sql};
use crate::features::history::tracked_table::TrackedTable;

/// A tracked table as it is now.
pub(super) struct Table<'a> {
    dialect: Dialect,
    settings: &'a TrackedTable,
    definition: TableDefinition,
    /// The table's name as SQL.
    sql: String,
    /// The columns of the primary key. They can differ from the key that the app has named, which may
    /// be unique only within a tenant.
    primary_key: Vec<String>,
    /// A subquery that says whether a row belongs to the call's tenant.
    is_own: String,
}

/// What a table has under one primary key.
pub(super) enum Found {
    NoRow,
    /// The row belongs to another tenant, as it does if its parent has been moved there.
    ForeignRow,
    /// The row differs from the image in these columns.
    Row(Vec<String>),
}

/// The parameters of a statement whose values come from row images.
struct Parameters<'t> {
    table: &'t Table<'t>,
    values: Vec<Value>,
}

impl<'a> Table<'a> {
    pub(super) fn new<E: Engine>(
        settings: &'a TrackedTable,
        definition: TableDefinition,
        tenant: Option<Value>,
    ) -> Self {
        let dialect = E::DIALECT;
        let is_own = settings.source.as_ref().zip(tenant).and_then(|(it, key)| it.belongs_to(key));
        let is_own = is_own
            .map_or_else(|| "SELECT TRUE".to_owned(), |it| E::inline(Query::select().expr(it)));

        let in_key = definition.columns.iter().filter(|column| column.is_in_primary_key);
        let mut primary_key: Vec<String> = in_key.map(|column| column.name.clone()).collect();
        if primary_key.is_empty() {
            primary_key.extend(settings.key_columns.iter().map(|name| (*name).to_owned()));
        }

        Self {
            dialect,
            settings,
            definition,
            sql: identifier(dialect, settings.name),
            primary_key,
            is_own,
        }
    }

    pub(super) fn name(&self) -> &'static str {
        self.settings.name
    }

    /// Returns the foreign keys that refer to this table.
    pub(super) fn references(&self) -> impl Iterator<Item = &ForeignKey> {
        self.definition.references_to(self.name())
    }

    /// Returns whether an update has changed a column to which `key` refers.
    pub(super) fn is_key_changed(key: &ForeignKey, before: &RowImage, after: &RowImage) -> bool {
        key.columns.iter().any(|(_, column)| before.get(column) != after.get(column))
    }

    pub(super) fn primary_key_of(&self, image: &RowImage) -> Vec<String> {
        self.primary_key.iter().map(|name| image.get(name).unwrap_or_default().to_owned()).collect()
    }

    /// Returns whether `image` has exactly the columns that are recorded now, including the primary
    /// key. That is not so if the table has been altered since the image was made.
    pub(super) fn has_the_columns_of(&self, image: &RowImage) -> bool {
        let columns = self.definition.columns.iter().map(|column| column.name.as_str());
        let mut recorded: Vec<&str> = columns.filter(|name| self.settings.records(name)).collect();
        recorded.sort_unstable();

        image.columns().eq(recorded)
            && self.primary_key.iter().all(|name| image.get(name).is_some())
    }

    /// Locks the row that has the primary key of `image`, and compares it with `image`.
    pub(super) async fn compare<E: Engine>(&self, db: &Db<E>, image: &RowImage) -> Result<Found> {
        let Self { dialect, sql: table, is_own, .. } = self;
        let mut parameters = self.parameters();

        // PostgreSQL converts the stored values too, because their text can depend on the session. It
        // cannot read every object or null back, as with `hstore`, so those are compared as they are.
        let (verbatim, convertible) = image.split_off_objects_and_nulls();
        let images = match dialect {
            Dialect::Postgres => format!(
                "to_jsonb({table}.*)::text, to_jsonb(jsonb_populate_record({table}.*, {}))::text",
                parameters.json(&convertible)?
            ),
            _ => format!("{}, NULL", image_sql(*dialect, self.settings, &self.definition, table)),
        };
        let condition = parameters.same_key(image)?;
        let select = format!(
            "SELECT {images}, CASE WHEN NOT ({is_own}) THEN 'foreign' END FROM {table} WHERE {condition}{}",
            self.for_update()
        );

        let rows = db.fetch_all(parameters.statement::<E>(select)).await?;
        let row = match rows.as_slice() {
            [] => return Ok(Found::NoRow),
            [row] if E::text(row, 2)?.is_some() => return Ok(Found::ForeignRow),
            [row] => row,
            _ => return Err(Error::other(format!("two rows of {table} have the same key"))),
        };

        let current = RowImage::parse(&not_null(E::text(row, 0))?)?;
        let converted = E::text(row, 1)?.as_deref().map(RowImage::parse).transpose()?;
        let converted = converted.map(|converted| converted.overlaid_with(verbatim));
        let differences = current.differences(converted.as_ref().unwrap_or(image));
        Ok(Found::Row(
            differences.filter(|name| self.is_writable(name)).map(str::to_owned).collect(),
        ))
    }

    /// Inserts the row `image`. A column that is not recorded was null, or the change would be lossy.
    pub(super) async fn insert<E: Engine>(&self, db: &Db<E>, image: &RowImage) -> Result<()> {
        let columns = self.definition.columns.iter().filter(|column| !column.is_generated);
        let columns: Vec<&str> = columns.map(|column| column.name.as_str()).collect();

        let mut parameters = self.parameters();
        let values = parameters.row_of(image, &columns)?;
        let overriding =
            if self.dialect == Dialect::Postgres { " OVERRIDING SYSTEM VALUE" } else { "" };

        let (or_abort, columns) = (self.or_abort(), self.list(&columns));
        let insert = format!("INSERT{or_abort} INTO {} ({columns}){overriding} {values}", self.sql);
        Ok(db.execute(parameters.statement::<E>(insert)).await.map(drop)?)
    }

    /// Gives `columns` their values from `wanted`, in the row that has the primary key of `current`.
    pub(super) async fn update<E: Engine>(
        &self,
        db: &Db<E>,
        current: &RowImage,
        wanted: &RowImage,
        columns: impl Iterator<Item = &str> + Send,
    ) -> Result<()> {
        let columns: Vec<&str> = columns.filter(|name| self.is_writable(name)).collect();
        if columns.is_empty() {
            return Ok(());
        }

        let mut parameters = self.parameters();
        let assignments = match self.dialect {
            Dialect::Postgres => {
                format!("({}) = ({})", self.list(&columns), parameters.row_of(wanted, &columns)?)
            }
            _ => parameters.pairs(wanted, &columns, "")?.join(", "),
        };

        let condition = parameters.same_key(current)?;
        let update =
            format!("UPDATE{} {} SET {assignments} WHERE {condition}", self.or_abort(), self.sql);
        Ok(db.execute(parameters.statement::<E>(update)).await.map(drop)?)
    }

    pub(super) async fn delete<E: Engine>(&self, db: &Db<E>, image: &RowImage) -> Result<()> {
        let mut parameters = self.parameters();
        let delete = format!("DELETE FROM {} WHERE {}", self.sql, parameters.same_key(image)?);
        Ok(db.execute(parameters.statement::<E>(delete)).await.map(drop)?)
    }

    /// Returns whether another row, of any tenant, refers to the row that has the primary key of
    /// `image`.
    pub(super) async fn is_referred_to<E: Engine>(
        &self,
        db: &Db<E>,
        image: &RowImage,
    ) -> Result<bool> {
        let Self { dialect, sql: table, .. } = self;
        let db = db.duplicate().across_tenants();
        let is_equal = |own: &str, referenced: &str| {
            let [own, referenced] = [own, referenced].map(|name| identifier(*dialect, name));
            format!("enact_child.{own} = {table}.{referenced}")
        };

        for key in self.references() {
            let pairs = key.columns.iter().map(|(own, referenced)| is_equal(own, referenced));
            let mut join = pairs.collect::<Vec<_>>().join(" AND ");
            if key.child_sql == *table {
                let is_itself = self.primary_key.iter().map(|name| is_equal(name, name));
                join += &format!(" AND NOT ({})", is_itself.collect::<Vec<_>>().join(" AND "));
            }

            // MySQL's plain reads use an old snapshot. PostgreSQL's lock would need a privilege.
            let lock = if *dialect == Dialect::MySql { " LOCK IN SHARE MODE" } else { "" };
            let mut parameters = self.parameters();
            let select = format!(
                "SELECT 1 FROM {table} JOIN {} AS enact_child ON {join} WHERE {} LIMIT 1{lock}",
                key.child_sql,
                parameters.same_key(image)?
            );
            if db.fetch_optional(parameters.statement::<E>(select)).await?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn is_writable(&self, column: &str) -> bool {
        self.definition.column(column).is_some_and(|column| !column.is_generated)
    }

    fn list(&self, columns: &[&str]) -> String {
        columns.iter().map(|name| identifier(self.dialect, name)).collect::<Vec<_>>().join(", ")
    }

    /// Returns the name and the type of each of `columns`, as PostgreSQL declares them.
    fn declarations(&self, columns: &[&str]) -> String {
        let columns = columns.iter().filter_map(|name| self.definition.column(name));
        let declarations = columns.map(|column| {
            format!("{} {}", identifier(self.dialect, &column.name), column.data_type)
        });
        declarations.collect::<Vec<_>>().join(", ")
    }

    /// Returns the words that keep a table's `ON CONFLICT REPLACE` from deleting a row that is in the
    /// way. They also override the conflict clauses in the app's triggers, so other tables get none.
    fn or_abort(&self) -> &'static str {
        if self.definition.may_resolve_conflicts { " OR ABORT" } else { "" }
    }

    /// SQLite has no row locks, and its write transaction needs none.
    fn for_update(&self) -> &'static str {
        if self.dialect == Dialect::Sqlite { "" } else { " FOR UPDATE" }
    }

    fn parameters(&self) -> Parameters<'_> {
        Parameters { table: self, values: Vec::new() }
    }
}

impl Parameters<'_> {
    /// Adds a whole image as a parameter for PostgreSQL, and returns its placeholder.
    fn json(&mut self, image: &RowImage) -> Result<String> {
        self.values.push(serde_json::to_string(image)?.into());
        Ok(format!("${}::jsonb", self.values.len()))
    }

    /// Returns a query for one row, which has the values of `columns` in `image`.
    fn row_of(&mut self, image: &RowImage, columns: &[&str]) -> Result<String> {
        let table = self.table;
        if table.dialect == Dialect::Postgres {
            // Only these columns are declared, because the others may not be readable from JSON.
            let (declarations, json) = (table.declarations(columns), self.json(image)?);
            return Ok(format!("SELECT * FROM jsonb_to_record({json}) AS image ({declarations})"));
        }

        for column in columns {
            self.values.push(image.parameter(column)?);
        }
        Ok(format!("VALUES ({})", vec!["?"; columns.len()].join(", ")))
    }

    /// Returns `column = ?` for each of `columns`, for SQLite or MySQL.
    fn pairs(&mut self, image: &RowImage, columns: &[&str], prefix: &str) -> Result<Vec<String>> {
        let mut pairs = Vec::new();
        for column in columns {
            self.values.push(image.parameter(column)?);
            pairs.push(format!("{prefix}{} = ?", identifier(self.table.dialect, column)));
        }
        Ok(pairs)
    }

    /// Returns the condition that a row has the primary key of `image`.
    fn same_key(&mut self, image: &RowImage) -> Result<String> {
        let table = self.table;
        let columns: Vec<&str> = table.primary_key.iter().map(String::as_str).collect();
        let prefix = format!("{}.", table.sql);
        if table.dialect != Dialect::Postgres {
            return Ok(self.pairs(image, &columns, &prefix)?.join(" AND "));
        }

        let qualified =
            columns.iter().map(|name| prefix.clone() + &identifier(table.dialect, name));
        let qualified = qualified.collect::<Vec<_>>().join(", ");
        Ok(format!("({qualified}) = ({})", self.row_of(image, &columns)?))
    }

    fn statement<E: Engine>(self, sql: String) -> Statement<E> {
        Statement::with_values(AssertSqlSafe(sql), self.values).uncached()
    }
}
