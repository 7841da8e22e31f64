//! One typed definition for each route, for the npm package's `callAction`.

use serde_json::{Value, json};

use super::{Route, routes};
use crate::core::app::App;
use crate::core::checked_app::CheckedApp;
use crate::core::effect::EffectKind;

const HEAD: &str = "// The `typescript` command wrote this, and will write over any change.

import type { ActionDefinition } from \"enact-client\";
";

pub(crate) fn typescript<A: App>(checked: &CheckedApp<A>) -> String {
    routes(checked).iter().map(definition).fold(HEAD.to_owned(), |file, it| file + &it)
}

fn definition<A: App>(route: &Route<'_, A>) -> String {
    let Route { id, entry, method, path, .. } = route;
    let (first, rest) = id.split_at(id.len().min(1));
    let name = first.to_ascii_uppercase() + rest;
    let parameters: Vec<_> =
        route.parameters().iter().map(|it| format!("{}: string | number", key(it))).collect();
    let parameters = match parameters.is_empty() {
        true => "Record<never, never>".to_owned(),
        false => format!("{{ {} }}", parameters.join("; ")),
    };
    let touches = match entry.effect {
        EffectKind::Read => json!([]),
        _ if entry.touches.is_empty() => json!(["*"]),
        _ => json!(*entry.touches),
    };
    format!(
        "
export type {name}Input = {input};

export type {name}Output = {output};

{doc}export const {id}: ActionDefinition<{name}Input, {name}Output, {parameters}> = {{
  name: {},
  method: \"{method}\",
  path: {},
  effect: \"{}\",
  touches: {touches},
}};
",
        json!(*entry.name),
        json!(path),
        entry.effect.as_str(),
        input = type_of(&route.input(), ""),
        output = type_of(&route.output(), ""),
        doc = comment(entry.input.description.as_deref(), ""),
    )
}

fn type_of(schema: &Value, indent: &str) -> String {
    let each = |list: &[Value]| list.iter().map(|it| type_of(it, indent)).collect::<Vec<_>>();
    if let Some(branches) = schema["anyOf"].as_array() {
        return each(branches).join(" | ");
    }
    let words = schema["enum"]
        .as_array()
        .map(Vec::as_slice)
        .or(schema.get("const").map(std::slice::from_ref));
    if let Some(words) = words.filter(|words| !words.is_empty()) {
        return words.iter().map(Value::to_string).collect::<Vec<_>>().join(" | ");
    }
    match schema["type"].as_str() {
        _ if *schema == false || schema.get("not").is_some() => "never".to_owned(),
        Some("string") if schema["format"] == "binary" => "Blob".to_owned(),
        Some("integer") => "number".to_owned(),
        Some(plain @ ("string" | "number" | "boolean" | "null")) => plain.to_owned(),
        Some("array") => match schema["prefixItems"].as_array() {
            Some(items) => format!("[{}]", each(items).join(", ")),
            None => format!("Array<{}>", type_of(&schema["items"], indent)),
        },
        Some("object") => object(schema, indent),
        _ => "unknown".to_owned(),
    }
}

fn object(schema: &Value, indent: &str) -> String {
    let patterned = schema["patternProperties"].as_object().and_then(|all| all.values().next());
    let rest = patterned.or(schema.get("additionalProperties")).filter(|rest| **rest != false);
    let Some(fields) = schema["properties"].as_object().filter(|fields| !fields.is_empty()) else {
        let unnamed = if schema.get("properties").is_some() { "never" } else { "unknown" };
        return format!(
            "Record<string, {}>",
            rest.map_or(unnamed.to_owned(), |rest| type_of(rest, indent))
        );
    };
    let (inner, mut lines) = (format!("{indent}  "), String::new());
    for (name, field) in fields {
        let is_required =
            schema["required"].as_array().is_some_and(|all| all.iter().any(|it| it == name));
        let (doc, mark) =
            (comment(field["description"].as_str(), &inner), if is_required { "" } else { "?" });
        lines += &format!("{doc}{inner}{}{mark}: {};\n", key(name), type_of(field, &inner));
    }
    if rest.is_some() {
        lines += &format!("{inner}[key: string]: unknown;\n");
    }
    format!("{{\n{lines}{indent}}}")
}

fn key(name: &str) -> String {
    let is_bare = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_bare { name.to_owned() } else { json!(name).to_string() }
}

fn comment(text: Option<&str>, indent: &str) -> String {
    let text = text.unwrap_or_default().replace("*/", "*\\/");
    match text.lines().collect::<Vec<_>>()[..] {
        [] => String::new(),
        [line] => format!("{indent}/** {line} */\n"),
        ref lines => {
            let lines =
                lines.iter().map(|line| format!("{indent} * {line}").trim_end().to_owned() + "\n");
            format!("{indent}/**\n{}{indent} */\n", lines.collect::<String>())
        }
    }
}
