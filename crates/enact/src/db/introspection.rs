//! Reads the definition of one of the app's tables from the database's catalog.

use enact_guard::Dialect;
use sqlx::AssertSqlSafe;

use super::engine::{Engine, Statement};
use super::sql_text::{identifier, literal};

/// The columns and the foreign keys of a table.
#[derive(Debug, Default)]
pub(crate) struct TableDefinition {
    pub(crate) columns: Vec<Column>,
    /// The foreign keys of this table, and those that refer to it.
    pub(crate) foreign_keys: Vec<ForeignKey>,
    /// Whether a constraint may have an `ON CONFLICT` clause, with which SQLite replaces or ignores a
    /// row instead of reporting an error.
    pub(crate) may_resolve_conflicts: bool,
}

#[derive(Debug)]
pub(crate) struct Column {
    pub(crate) name: String,
    /// The column's type. On PostgreSQL, this is SQL that can declare a column. On the other engines, it
    /// is in lower case, and on MySQL it has no length.
    pub(crate) data_type: String,
    /// Whether the database computes the value, so that no statement may write it.
    pub(crate) is_generated: bool,
    pub(crate) is_in_primary_key: bool,
}

#[derive(Debug)]
pub(crate) struct ForeignKey {
    name: String,
    /// The table that has the foreign key.
    pub(crate) child: String,
    /// The same table as SQL, with its schema if that is needed.
    pub(crate) child_sql: String,
    /// The table that the foreign key refers to.
    pub(crate) parent: String,
    /// Each column of the child, with the parent's column that it refers to.
    pub(crate) columns: Vec<(String, String)>,
    /// Whether deleting a parent row deletes or changes its children.
    pub(crate) cascades_on_delete: bool,
    /// Whether changing a parent's key changes its children.
    pub(crate) cascades_on_update: bool,
}

impl TableDefinition {
    /// Reads the definition of `table`. Returns `None` if there is no such table.
    pub(crate) async fn read<E: Engine>(
        connection: &mut E::Connection,
        table: &str,
    ) -> sqlx::Result<Option<Self>> {
        let rows = text_rows::<E, 4>(connection, columns_query(E::DIALECT, table)).await?;
        let columns = rows.into_iter().map(|[name, data_type, generated, in_key]| Column {
            name,
            data_type: if E::DIALECT == Dialect::Postgres {
                data_type
            } else {
                data_type.to_lowercase()
            },
            is_generated: generated == "yes",
            is_in_primary_key: in_key == "yes",
        });
        let columns: Vec<Column> = columns.collect();
        if columns.is_empty() {
            return Ok(None);
        }

        // The query returns one row for each column of a foreign key.
        let mut foreign_keys: Vec<ForeignKey> = Vec::new();
        let rows = text_rows::<E, 8>(connection, foreign_keys_query(E::DIALECT, table)).await?;
        for [name, schema, child, parent, from, to, on_delete, on_update] in rows {
            let child_sql = match schema.as_str() {
                "" => identifier(E::DIALECT, &child),
                _ => [&schema, &child].map(|name| identifier(E::DIALECT, name)).join("."),
            };

            match foreign_keys.last_mut() {
                Some(key) if key.name == name && key.child_sql == child_sql => {
                    key.columns.push((from, to));
                }
                _ => foreign_keys.push(ForeignKey {
                    name,
                    child,
                    child_sql,
                    parent,
                    columns: vec![(from, to)],
                    cascades_on_delete: changes_children(&on_delete),
                    cascades_on_update: changes_children(&on_update),
                }),
            }
        }

        let may_resolve_conflicts = E::DIALECT == Dialect::Sqlite
            && !text_rows::<E, 1>(connection, conflict_clause_query(table)).await?.is_empty();
        Ok(Some(Self { columns, foreign_keys, may_resolve_conflicts }))
    }

    pub(crate) fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }

    /// Returns the foreign keys that refer to `table`.
    pub(crate) fn references_to<'a>(
        &'a self,
        table: &'a str,
    ) -> impl Iterator<Item = &'a ForeignKey> {
        self.foreign_keys.iter().filter(move |key| key.parent.eq_ignore_ascii_case(table))
    }
}

/// Returns the names of the tables that have a column called `column`.
#[cfg(feature = "testing")]
pub(crate) async fn tables_with_column<E: Engine>(
    connection: &mut E::Connection,
    column: &str,
) -> sqlx::Result<Vec<String>> {
    let column = literal(E::DIALECT, column);
    let schema = if E::DIALECT == Dialect::Postgres { "current_schema()" } else { "DATABASE()" };
    let query = match E::DIALECT {
        Dialect::Sqlite => format!(
            "SELECT t.name FROM main.sqlite_master t, pragma_table_xinfo(t.name, 'main') c \
             WHERE t.type = 'table' AND c.name = {column}"
        ),
        _ => format!(
            "SELECT t.table_name FROM information_schema.tables t \
             JOIN information_schema.columns c \
             ON c.table_schema = {schema} AND c.table_name = t.table_name \
             WHERE t.table_schema = {schema} AND t.table_type = 'BASE TABLE' \
             AND c.column_name = {column}"
        ),
    };
    Ok(text_rows::<E, 1>(connection, query).await?.into_iter().map(|[name]| name).collect())
}

/// Runs a query whose `N` columns are all text. A null becomes an empty string.
pub(crate) async fn text_rows<E: Engine, const N: usize>(
    connection: &mut E::Connection,
    query: String,
) -> sqlx::Result<Vec<[String; N]>> {
    let results = E::fetch_many(connection, Statement::plain(AssertSqlSafe(query))).await?;

    let mut rows = Vec::new();
    for row in results.into_iter().filter_map(sqlx::Either::right) {
        let mut cells = [const { String::new() }; N];
        for (index, cell) in cells.iter_mut().enumerate() {
            *cell = E::text(&row, index)?.unwrap_or_default();
        }
        rows.push(cells);
    }
    Ok(rows)
}

/// Returns the SQL with which PostgreSQL finds the OID of `table`, or null if there is no such table.
pub(crate) fn postgres_oid(table: &str) -> String {
    format!("to_regclass({})", literal(Dialect::Postgres, &identifier(Dialect::Postgres, table)))
}

/// Returns whether a referential action changes the child rows. PostgreSQL's catalog has a letter
/// for each action.
fn changes_children(action: &str) -> bool {
    matches!(action, "CASCADE" | "SET NULL" | "SET DEFAULT" | "c" | "n" | "d")
}

/// Returns a query for SQLite that has a row if the table's definition mentions conflicts.
fn conflict_clause_query(table: &str) -> String {
    format!(
        "SELECT name FROM main.sqlite_master WHERE name = {} COLLATE NOCASE AND sql LIKE '%conflict%'",
        literal(Dialect::Sqlite, table)
    )
}

fn columns_query(dialect: Dialect, table: &str) -> String {
    let name = literal(dialect, table);
    match dialect {
        Dialect::Sqlite => format!(
            "SELECT name, type, iif(hidden, 'yes', 'no'), iif(pk, 'yes', 'no') \
             FROM pragma_table_xinfo({name}, 'main') ORDER BY cid"
        ),
        Dialect::Postgres => format!(
            "SELECT attname::text, format_type(atttypid, atttypmod), \
             CASE WHEN attgenerated <> '' THEN 'yes' END, \
             (SELECT 'yes' FROM pg_constraint \
              WHERE conrelid = attrelid AND contype = 'p' AND attnum = ANY (conkey)) \
             FROM pg_attribute WHERE attrelid = {} AND attnum > 0 AND NOT attisdropped \
             ORDER BY attnum",
            postgres_oid(table)
        ),
        _ => format!(
            "SELECT column_name, data_type, IF(generation_expression <> '', 'yes', 'no'), \
             IF(column_key = 'PRI', 'yes', 'no') FROM information_schema.columns \
             WHERE table_schema = DATABASE() AND table_name = {name} ORDER BY ordinal_position"
        ),
    }
}

fn foreign_keys_query(dialect: Dialect, table: &str) -> String {
    let name = literal(dialect, table);
    match dialect {
        // A foreign key that names no columns refers to the parent's primary key.
        Dialect::Sqlite => format!(
            "SELECT CAST(k.id AS TEXT), '', t.name, k.`table`, k.`from`, \
             (SELECT name FROM pragma_table_xinfo(k.`table`, 'main') \
              WHERE iif(k.`to` IS NULL, pk = k.seq + 1, name = k.`to` COLLATE NOCASE)), \
             k.on_delete, k.on_update \
             FROM main.sqlite_master t, pragma_foreign_key_list(t.name, 'main') k \
             WHERE t.type = 'table' AND {name} COLLATE NOCASE IN (t.name, k.`table`) \
             ORDER BY t.name, k.id, k.seq"
        ),
        // The copies of a foreign key that belong to partitions are left out.
        Dialect::Postgres => format!(
            "SELECT conname::text, \
             CASE WHEN NOT pg_table_is_visible(child.oid) THEN nspname::text END, \
             child.relname::text, parent.relname::text, own.attname::text, \
             referenced.attname::text, confdeltype::text, confupdtype::text \
             FROM pg_constraint \
             CROSS JOIN unnest(conkey, confkey) WITH ORDINALITY AS pair (own, referenced, position) \
             JOIN pg_class child ON child.oid = conrelid \
             JOIN pg_namespace ON pg_namespace.oid = child.relnamespace \
             JOIN pg_class parent ON parent.oid = confrelid \
             JOIN pg_attribute own ON (own.attrelid, own.attnum) = (conrelid, pair.own) \
             JOIN pg_attribute referenced \
             ON (referenced.attrelid, referenced.attnum) = (confrelid, pair.referenced) \
             WHERE contype = 'f' AND conparentid = 0 AND {} IN (conrelid, confrelid) \
             ORDER BY pg_constraint.oid, pair.position",
            postgres_oid(table)
        ),
        _ => format!(
            "SELECT k.constraint_name, '', k.table_name, k.referenced_table_name, k.column_name, \
             k.referenced_column_name, r.delete_rule, r.update_rule \
             FROM information_schema.key_column_usage k \
             JOIN information_schema.referential_constraints r \
             ON r.constraint_schema = DATABASE() AND r.constraint_name = k.constraint_name \
             AND r.table_name = k.table_name \
             WHERE k.table_schema = DATABASE() AND k.referenced_table_name IS NOT NULL \
             AND {name} IN (k.table_name, k.referenced_table_name) \
             ORDER BY k.table_name, k.constraint_name, k.ordinal_position"
        ),
    }
}
