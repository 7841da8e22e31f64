//! Builds the output schema of a table from its columns, and checks the columns at start-up.

use serde_json::{Map, Value, json};

use super::column::{Column, ColumnType};
use crate::schema::output::OutputSchema;

/// Returns the output schema of a table that has these columns, or a subset of them.
pub(crate) fn of(columns: &[Column]) -> OutputSchema {
    with_fields(columns, Map::new(), Map::new())
}

/// Returns the schema of one row, which has some of these columns.
pub(crate) fn row(columns: &[Column]) -> Value {
    let cell = |column: &Column| {
        let name = match column.kind {
            ColumnType::Text | ColumnType::Date | ColumnType::DateTime => "string",
            ColumnType::Integer => "integer",
            ColumnType::Number | ColumnType::Money | ColumnType::Percent | ColumnType::Duration => {
                "number"
            }
            ColumnType::Boolean => "boolean",
        };
        (column.key.clone(), json!({ "type": [name, "null"] }))
    };

    json!({ "type": "object", "properties": Map::from_iter(columns.iter().map(cell)) })
}

/// Works like [`of`], and adds optional fields to the table and to the description of each column.
pub(crate) fn with_fields(
    columns: &[Column],
    table_fields: Map<String, Value>,
    column_fields: Map<String, Value>,
) -> OutputSchema {
    let text = json!({ "type": "string" });
    let text_or_null = json!({ "type": ["string", "null"] });
    let mut heading = json!({
        "type": "object",
        "properties": { "key": text, "label": text, "type": text, "description": text, "currency": text },
        "required": ["key", "label", "type"],
    });
    add_fields(heading.get_mut("properties"), column_fields);

    let chart = json!({
        "type": "object",
        "properties": { "type": text, "x": text_or_null, "y": { "type": "array", "items": text } },
        "required": ["type", "x", "y"],
    });
    let mut table = schemars::json_schema!({
        "type": "object",
        "properties": {
            "columns": { "type": "array", "items": heading },
            "rows": { "type": "array", "items": row(columns) },
            "truncated": { "type": "boolean" },
            "chart": chart,
            "caption": text_or_null,
        },
        "required": ["columns", "rows", "truncated", "chart", "caption"],
    });
    add_fields(table.get_mut("properties"), table_fields);

    let keys: Vec<String> = columns.iter().map(|column| column.key.clone()).collect();
    OutputSchema {
        columns: Some(keys.clone()),
        keys,
        config_errors: config_errors(columns),
        ..OutputSchema::from_derived(table)
    }
}

fn add_fields(properties: Option<&mut Value>, fields: Map<String, Value>) {
    if let Some(Value::Object(properties)) = properties {
        properties.extend(fields);
    }
}

/// Returns the configuration errors in a table's columns. Each message includes the fix.
fn config_errors(columns: &[Column]) -> Vec<String> {
    let mut config_errors = Vec::new();
    if columns.is_empty() {
        config_errors.push("its table has no columns. Declare one.".to_owned());
    }

    for (index, Column { key, kind, currency, .. }) in columns.iter().enumerate() {
        if columns[..index].iter().any(|earlier| earlier.key == *key) {
            config_errors.push(format!("two columns of its table are called `{key}`. Rename one."));
        }

        let is_currency_code =
            |code: &str| code.len() == 3 && code.bytes().all(|c| c.is_ascii_uppercase());
        if let Some(code) =
            currency.filter(|code| *kind != ColumnType::Money || !is_currency_code(code))
        {
            config_errors.push(format!(
                "`{key}` has the currency `{code}`. Only money has one, and it is a code like `EUR`."
            ));
        }
    }
    config_errors
}
