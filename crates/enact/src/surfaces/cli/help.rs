//! `run NAME --help`: an action's fields, from the schema that validates them.

use serde_json::{Map, Value};

use crate::base::environment::program;
use crate::core::app::App;
use crate::core::catalog::CatalogEntry;
use crate::terminal::output::Printed;

const LIMITS: [(&str, &str, &str); 6] = [
    ("minimum", "maximum", ""),
    ("minLength", "maxLength", " characters"),
    ("minItems", "maxItems", " items"),
    ("minProperties", "maxProperties", " entries"),
    ("exclusiveMinimum", "", " (exclusive)"),
    ("", "exclusiveMaximum", " (exclusive)"),
];

pub(super) fn help<A: App>(entry: &CatalogEntry<A>) -> Printed {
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
    gather(&entry.input.advertised, "", &mut rows);
    let mut printed = Printed::output(&usage);
    if !rows.is_empty() {
        printed.stdout +=
            &Printed::table(["Field", "Takes", "Required", "About"], rows.into_iter()).stdout;
    }
    printed
}

fn gather(object: &Map<String, Value>, above: &str, rows: &mut Vec<[String; 4]>) {
    let required = object.get("required").and_then(Value::as_array);
    for (name, field) in object.get("properties").and_then(Value::as_object).into_iter().flatten() {
        let path = format!("{above}{name}");
        let required = if required.is_some_and(|names| names.iter().any(|it| it == name)) {
            "yes"
        } else {
            ""
        };
        let about = field["description"].as_str().unwrap_or("");
        rows.push([path.clone(), takes(field), required.to_owned(), about.to_owned()]);
        for (inner, step) in [(field, "."), (&field["items"], ".0.")] {
            if let Some(inner) = inner.as_object() {
                gather(inner, &format!("{path}{step}"), rows);
            }
        }
    }
}

fn takes(field: &Value) -> String {
    let listed = |keyword, show: fn(&Value) -> String| {
        field[keyword].as_array().map(|all| all.iter().map(show).collect::<Vec<_>>().join(" | "))
    };
    let word = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let kind = match (field["type"].as_str(), field["format"].as_str()) {
        (Some("array"), _) => format!("list of ({})", takes(&field["items"])),
        (_, Some("binary")) => "file (HTTP only)".to_owned(),
        (_, Some(format)) => format.to_owned(),
        (Some("string"), _) => "text".to_owned(),
        (name, _) => name.unwrap_or("any").to_owned(),
    };
    let mut parts = vec![listed("anyOf", takes).or_else(|| listed("enum", word)).unwrap_or(kind)];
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
