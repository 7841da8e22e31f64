//! The triggers that copy the changed rows of a tracked table into `enact_changes`.
//!
//! A trigger marks a change as lossy if its copy of the old row is not enough to restore that row. An
//! update that changes nothing is not recorded.

use enact_guard::Dialect;

use super::row_image::image_sql;
use super::tracked_table::{SECRET_WORDS, TrackedTable};
use crate::db::introspection::TableDefinition;
use crate::db::sql_text::{identifier, literal, trigger_name};
use crate::db::table_rules::{RuleKind, SchemaObject, TableRule};
use crate::db::variables::is_set_on_mysql;

const INSERT_INTO: &str =
    "INSERT INTO enact_changes (change_set, table_name, row_key, before_row, after_row, is_lossy)";

/// PostgreSQL fires triggers in the order of their names. The underscore puts this one first, so that
/// a change is recorded before any change that one of the app's triggers makes in response.
const POSTGRES_TRIGGER: &str = "_enact_track";

/// A tracked table on one engine.
#[derive(Clone, Debug)]
pub(super) struct TrackingRule {
    pub(super) dialect: Dialect,
    pub(super) table: TrackedTable,
}

impl TableRule for TrackingRule {
    fn table(&self) -> &'static str {
        self.table.name
    }

    fn kind(&self) -> RuleKind {
        RuleKind::Tracked
    }

    fn named_columns(&self) -> Vec<&str> {
        let TrackedTable { key_columns, excluded, included, .. } = &self.table;
        [key_columns, excluded, included].into_iter().flatten().copied().collect()
    }

    fn hides(&self, column: &str) -> bool {
        !self.table.records(column)
    }

    fn objects(&self, definition: &TableDefinition) -> Vec<SchemaObject> {
        match self.dialect {
            Dialect::Postgres => vec![self.postgres_trigger()],
            _ => ["INSERT", "UPDATE", "DELETE"].map(|event| self.trigger(event, definition)).into(),
        }
    }
}

impl TrackingRule {
    /// Returns PostgreSQL's trigger. It lists no columns, so it stays correct when the table changes.
    ///
    /// JSON cannot hold every value exactly. For example, the JSON `null` in a `jsonb` column would
    /// come back as SQL's null. The function therefore restores the row from its copy, and compares
    /// the two. It tests the whole row first, which is quick. If that fails, it tests only the columns
    /// that have changed, because undo writes no others. `NEW` is null for a deletion, so a column that
    /// is left out then comes back as null, as it would in an undo.
    ///
    /// The operators `*=` and `*<>` compare the stored bytes of two rows. An update that changes nothing
    /// is made to fail the quick test, so that it needs no test of its own on the usual path.
    ///
    /// PostgreSQL prepares each of the function's expressions again in every transaction, and a
    /// subquery costs several times as much as they do. The usual path therefore has few expressions
    /// and no subquery. It looks for secret columns only if the row's text has one of their words.
    fn postgres_trigger(&self) -> SchemaObject {
        let TrackedTable { name, key_columns, excluded, included, .. } = &self.table;
        let table = identifier(self.dialect, name);
        let function = identifier(self.dialect, &trigger_name("track", name, "row"));
        let table_name = literal(self.dialect, name);
        let mark = SchemaObject::MARK;

        let list = |columns: &[&str]| {
            let columns = columns.iter().map(|column| literal(self.dialect, column));
            format!("ARRAY[{}]::text[]", columns.collect::<Vec<_>>().join(", "))
        };
        let without = |columns: &[&str]| match columns {
            [] => String::new(),
            _ => format!(" - {}", list(columns)),
        };
        let (without_excluded, without_included) = (without(excluded), without(included));
        let latest = "coalesce(new_row, old_row)";

        // A regular expression would take several times as long as these patterns.
        let patterns = SECRET_WORDS.map(|word| format!("%{}%", word.replace('_', "\\_")));
        let secret_patterns = list(&patterns.each_ref().map(String::as_str));

        let key =
            key_columns.iter().map(|it| format!("{latest} ->> {}", literal(self.dialect, it)));
        let key = match key.collect::<Vec<_>>().as_slice() {
            [column] => format!("coalesce({column}, '')"),
            columns => format!("concat_ws(', ', {})", columns.join(", ")),
        };

        let sql = format!(
            "\
CREATE OR REPLACE FUNCTION {function}() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    old_row jsonb := to_jsonb(OLD){without_excluded};
    new_row jsonb := to_jsonb(NEW){without_excluded};
    secret_columns text[];
    is_exact boolean;
BEGIN
    IF lower(({latest}{without_included})::text COLLATE \"C\") LIKE ANY ({secret_patterns}) THEN
        secret_columns := ARRAY(
            SELECT name FROM jsonb_object_keys({latest}{without_included}) AS name
            WHERE lower(name COLLATE \"C\") LIKE ANY ({secret_patterns}));
        old_row := old_row - secret_columns;
        new_row := new_row - secret_columns;
    END IF;

    IF old_row IS NOT NULL THEN
        BEGIN
            is_exact := OLD *= jsonb_populate_record(NEW, old_row)
                AND (new_row IS NULL OR (OLD *<> NEW AND NEW *= jsonb_populate_record(OLD, new_row)));
        EXCEPTION WHEN OTHERS THEN
            is_exact := false;
        END;

        IF is_exact IS NOT TRUE THEN
            IF TG_OP = 'UPDATE' AND OLD *= NEW THEN
                RETURN NULL;
            END IF;

            BEGIN
                is_exact := OLD::text = jsonb_populate_record(NEW, (
                    SELECT coalesce(jsonb_object_agg(key, value), '{{}}') FROM jsonb_each(old_row)
                    WHERE value::text IS DISTINCT FROM (new_row -> key)::text))::text;
            EXCEPTION WHEN OTHERS THEN
                is_exact := false;
            END;
        END IF;
    END IF;

    {INSERT_INTO}
    VALUES (current_setting('enact.change_set'), {table_name}, {key},
        old_row::text, new_row::text, CASE WHEN is_exact OR old_row IS NULL THEN 0 ELSE 1 END);
    RETURN NULL;
END $$;
DROP TRIGGER IF EXISTS {POSTGRES_TRIGGER} ON {table};
CREATE TRIGGER {POSTGRES_TRIGGER} AFTER INSERT OR UPDATE OR DELETE ON {table} FOR EACH ROW
    WHEN (current_setting('enact.change_set', true) <> '')
    EXECUTE FUNCTION {function}();
COMMENT ON TRIGGER {POSTGRES_TRIGGER} ON {table} IS '{mark}';"
        );
        SchemaObject::new(POSTGRES_TRIGGER, &sql)
    }

    /// Returns the trigger for one kind of statement on SQLite or MySQL.
    fn trigger(&self, event: &str, definition: &TableDefinition) -> SchemaObject {
        let image = |row: &str| image_sql(self.dialect, &self.table, definition, row);
        let (before, after, latest) = match event {
            "INSERT" => ("NULL".to_owned(), image("NEW"), "NEW"),
            "UPDATE" => (image("OLD"), image("NEW"), "NEW"),
            _ => (image("OLD"), "NULL".to_owned(), "OLD"),
        };
        let key = self.key_sql(latest, definition);
        let is_lossy = self.is_lossy_sql(event, definition);

        let table = identifier(self.dialect, self.table.name);
        let table_name = literal(self.dialect, self.table.name);
        let trigger = trigger_name("track", self.table.name, event);
        let quoted = identifier(self.dialect, &trigger);
        let is_recorded = is_set_on_mysql("@enact_change_set");
        let mark = SchemaObject::MARK;

        let sql = match self.dialect {
            Dialect::Sqlite => format!(
                "CREATE TEMP TRIGGER {quoted} AFTER {event} ON main.{table} \
                 WHEN (SELECT change_set FROM temp.enact_call) IS NOT NULL BEGIN {INSERT_INTO} \
                 SELECT change_set, {table_name}, {key}, old_row, new_row, lossy \
                 FROM temp.enact_call, (SELECT {before} AS old_row, {after} AS new_row, {is_lossy} AS lossy) \
                 WHERE old_row IS NOT new_row OR lossy; END;"
            ),
            _ => format!(
                "\
DROP TRIGGER IF EXISTS {quoted};
CREATE TRIGGER {quoted} AFTER {event} ON {table} FOR EACH ROW
IF {is_recorded} THEN BEGIN
    DECLARE version varchar(32) DEFAULT '{mark}';
    DECLARE old_row longblob DEFAULT {before};
    DECLARE new_row longblob DEFAULT {after};
    DECLARE lossy boolean DEFAULT {is_lossy};
    IF NOT (old_row <=> new_row) OR lossy THEN
        {INSERT_INTO}
        VALUES (@enact_change_set, {table_name}, {key}, old_row, new_row, lossy);
    END IF;
END; END IF;"
            ),
        };
        SchemaObject::new(trigger, &sql)
    }

    /// Returns the SQL for a row's key as text. A binary key, such as a UUID, is written in hex.
    fn key_sql(&self, row: &str, definition: &TableDefinition) -> String {
        let parts = self.table.key_columns.iter().map(|name| {
            let value = format!("{row}.{}", identifier(self.dialect, name));
            let is_a_uuid = definition.column(name).is_some_and(|it| it.data_type == "binary");
            match self.dialect {
                Dialect::Sqlite => {
                    format!("iif(typeof({value}) = 'blob', lower(hex({value})), {value})")
                }
                _ if is_a_uuid => format!("LOWER(HEX({value}))"),
                _ => format!("CONVERT({value} USING utf8mb4)"),
            }
        });
        format!("concat_ws(', ', {})", parts.collect::<Vec<_>>().join(", "))
    }

    /// Returns the SQL that tests whether a change has lost the value of a column that is left out.
    fn is_lossy_sql(&self, event: &str, definition: &TableDefinition) -> String {
        let columns = definition.columns.iter().filter(|column| !column.is_generated);
        let left_out = columns.filter(|column| !self.table.records(&column.name));

        let tests = left_out.filter_map(|column| {
            let name = identifier(self.dialect, &column.name);
            match (event, self.dialect) {
                ("INSERT", _) => None,
                ("DELETE", _) => Some(format!(" OR OLD.{name} IS NOT NULL")),
                (_, Dialect::Sqlite) => {
                    Some(format!(" OR OLD.{name} IS NOT NEW.{name} COLLATE BINARY"))
                }
                _ => Some(format!(
                    " OR NOT (CAST(OLD.{name} AS BINARY) <=> CAST(NEW.{name} AS BINARY))"
                )),
            }
        });
        format!("(FALSE{})", tests.collect::<String>())
    }
}
