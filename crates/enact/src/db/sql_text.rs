//! Writes names and values into SQL that cannot have parameters, such as a trigger or a `SET`.

use enact_guard::Dialect;
use sea_query::Value;
use sha2::{Digest, Sha256};

/// Quotes the name of a table, a column or a trigger.
///
/// SQLite gets backticks, because it takes a double-quoted name for a string if no column has that
/// name.
pub(crate) fn identifier(dialect: Dialect, name: &str) -> String {
    match dialect {
        Dialect::Postgres => format!("\"{}\"", name.replace('"', "\"\"")),
        _ => format!("`{}`", name.replace('`', "``")),
    }
}

/// Writes `text` as a string literal that means the same under every server setting.
pub(crate) fn literal(dialect: Dialect, text: &str) -> String {
    let quoted = text.replace('\'', "''");
    match dialect {
        Dialect::Postgres if text.contains('\\') => format!("E'{}'", quoted.replace('\\', "\\\\")),
        Dialect::MySql if text.contains(['\\', '\0']) => {
            format!("_utf8mb4 X'{}'", hex::encode(text))
        }
        Dialect::Sqlite if text.contains('\0') => format!("CAST(X'{}' AS TEXT)", hex::encode(text)),
        _ => ["'", &quoted, "'"].concat(),
    }
}

/// Writes a tenant's primary key as the literal that the tenant's variable is set to.
pub(crate) fn tenant_literal(dialect: Dialect, key: &Value) -> String {
    let text = match key {
        Value::Int(Some(number)) => number.to_string(),
        Value::BigInt(Some(number)) => number.to_string(),
        Value::Uuid(Some(uuid)) => uuid.to_string(),
        Value::String(Some(text)) => text.clone(),
        _ => String::new(),
    };

    match (dialect, key) {
        // An empty setting means "no tenant", so the prefix keeps an empty key apart from that.
        (Dialect::Postgres, _) => literal(dialect, &["=", &text].concat()),
        (_, Value::Int(_) | Value::BigInt(_)) => text,
        // sqlx stores a UUID as 16 bytes on these engines.
        (_, Value::Uuid(Some(uuid))) => format!("X'{}'", uuid.simple()),
        // Unlike text, bytes can be compared with a column of any collation.
        (Dialect::MySql, _) => format!("X'{}'", hex::encode(text)),
        _ => literal(dialect, &text),
    }
}

/// Returns a short hash of `text`, which can be part of a name.
pub(crate) fn fingerprint(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..8])
}

/// Returns the name of a trigger on `table`. MySQL allows 64 characters, and needs the name to be
/// unique in the database.
pub(crate) fn trigger_name(purpose: &str, table: &str, event: &str) -> String {
    let event = event.to_lowercase();
    match table.len() {
        ..=40 => format!("enact_{purpose}_{table}_{event}"),
        _ => format!("enact_{purpose}_{}_{event}", fingerprint(table)),
    }
}
