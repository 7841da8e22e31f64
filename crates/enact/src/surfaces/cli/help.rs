//! The output of `run NAME --help`, which lists an action's input fields. The list comes from the
//! same schema that validates the input.

use serde_json::{Map, Value};

use crate::base::environment::program;
use crate::core::app::App;
use crate::core::catalog::CatalogEntry;
use crate::terminal::output::CommandResult;

/// The JSON Schema keywords for a lower and an upper limit, and the text to print after the
/// numbers.
const LIMITS: [(&str, &str, &str); 6] = [
    ("minimum", "maximum", ""),
    ("minLength", "maxLength", " characters"),
    ("minItems", "maxItems", " items"),
    ("minProperties", "maxProperties", " entries"),
    ("exclusiveMinimum", "", " (exclusive)"),
    ("", "exclusiveMaximum", " (exclusive)"),
];

/// Returns the action's description, its usage line and a table of its input fields.
pub(super) fn help<A: App>(entry: &CatalogEntry<A>) -> CommandResult {
    let tenant = if entry.tenant_scoped { " --tenant KEY" } else { "" };
    let about =
        entry.input.description.as_ref().map_or_else(String::new, |text| format!("{text}\n\n"));
    let usage = format!(
        "{about}Usage: {} run {} [key=value…] --as USER{tenant}\nEffect: {}",
        program(),
        entry.name,
        entry.effect
    );

    let mut rows = Vec::new();
    collect_rows(&entry.input.advertised, "", &mut rows);

    let mut printed = CommandResult::output(&usage);
    if !rows.is_empty() {
        printed.stdout +=
            &CommandResult::table(["Field", "Takes", "Required", "About"], rows.into_iter()).stdout;
    }
    printed
}

/// Adds a row for each field of the schema `object`, including nested fields. `above` is the dotted
/// path of the object.
fn collect_rows(object: &Map<String, Value>, above: &str, rows: &mut Vec<[String; 4]>) {
    let required = object.get("required").and_then(Value::as_array);
    for (name, field) in object.get("properties").and_then(Value::as_object).into_iter().flatten() {
        let path = format!("{above}{name}");
        let is_required = required.is_some_and(|names| names.iter().any(|it| it == name));
        let required = if is_required { "yes" } else { "" };
        let about = field["description"].as_str().unwrap_or("");
        rows.push([path.clone(), describe_type(field), required.to_owned(), about.to_owned()]);

        for (inner, step) in [(field, "."), (&field["items"], ".0.")] {
            if let Some(inner) = inner.as_object() {
                collect_rows(inner, &format!("{path}{step}"), rows);
            }
        }
    }
}

/// Describes the values that a field accepts: their type, their limits and the default.
fn describe_type(field: &Value) -> String {
    let alternatives = |keyword, show: fn(&Value) -> String| {
        field[keyword].as_array().map(|all| all.iter().map(show).collect::<Vec<_>>().join(" | "))
    };
    let enum_value =
        |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);

    let kind = match (field["type"].as_str(), field["format"].as_str()) {
        (Some("array"), _) => format!("list of ({})", describe_type(&field["items"])),
        (_, Some("binary")) => "file (HTTP only)".to_owned(),
        (_, Some(format)) => format.to_owned(),
        (Some("string"), _) => "text".to_owned(),
        (name, _) => name.unwrap_or("any").to_owned(),
    };

    let mut parts = vec![
        alternatives("anyOf", describe_type)
            .or_else(|| alternatives("enum", enum_value))
            .unwrap_or(kind),
    ];
    parts.extend(LIMITS.iter().filter_map(|(min, max, unit)| {
        match (field.get(min), field.get(max)) {
            (Some(min), Some(max)) => Some(format!("{min} to {max}{unit}")),
            (Some(min), None) => Some(format!("at least {min}{unit}")),
            (None, Some(max)) => Some(format!("at most {max}{unit}")),
            (None, None) => None,
        }
    }));
    parts.extend(field.get("default").map(|default| format!("default {default}")));
    parts.join(", ")
}
