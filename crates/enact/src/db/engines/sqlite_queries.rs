//! Confines a Read's query on SQLite by giving it a `WITH` clause.
//!
//! ```sql
//! WITH tasks AS NOT MATERIALIZED (SELECT * FROM main.tasks WHERE (team_id = $2) IS TRUE)
//! select title from tasks where id = $1
//! ```
//!
//! The temporary views have the same effect, but they read the tenant from a temporary table. Writing
//! to that table costs more than a small query does, so only the queries that cannot be extended in
//! this way use the views.

use sea_query::Value;
use sqlx::{Arguments, AssertSqlSafe, SqlSafeStr, Sqlite};

use crate::db::engine::Statement;
use crate::db::table_rules::TableRules;

/// Confines `query` to `tenant`. Returns `false`, and changes nothing, if that is not possible.
pub(super) fn confine(rules: &TableRules, query: &mut Statement<Sqlite>, tenant: &Value) -> bool {
    if !can_be_extended(query.sql.as_str()) {
        return false;
    }
    if !rules.may_name_protected_table(query.sql.as_str()) {
        return true;
    }

    let confined = rules.confined_query(query.sql.as_str(), query.values() + 1);
    let arguments = query.arguments.get_or_insert_default();
    let bound = match tenant {
        Value::Int(key) => arguments.add(key),
        Value::BigInt(key) => arguments.add(key),
        Value::Uuid(key) => arguments.add(key),
        Value::String(key) => arguments.add(key),
        _ => return false,
    };
    if bound.is_err() {
        return false;
    }

    query.sql = AssertSqlSafe(confined).into_sql_str();
    true
}

/// Returns `true` if `sql` is certainly one `SELECT` in front of which a parameter can be added.
///
/// SQLite gives the first parameter the number 1 whatever its name is, so a `?1` in the query would
/// refer to the added one.
fn can_be_extended(sql: &str) -> bool {
    let sql = sql.trim().trim_end_matches(';').as_bytes();

    let is_a_select = sql.get(..6).is_some_and(|word| word.eq_ignore_ascii_case(b"select"));
    let has_a_numbered_mark =
        sql.windows(2).any(|pair| pair[0] == b'?' && pair[1].is_ascii_digit());
    is_a_select && !sql.contains(&b';') && !has_a_numbered_mark
}
