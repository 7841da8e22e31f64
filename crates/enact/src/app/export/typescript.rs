//! Generates a TypeScript file with one typed definition for each route. The `callAction` function
//! of the `enact-client` npm package takes these definitions.

use http::StatusCode;
use serde_json::{Value, json};

use super::{Api, REST_OBJECT, Route, type_name};
use crate::core::app::App;
use crate::core::checked_app::CheckedApp;
use crate::core::effect::EffectKind;
use crate::schema::named::REFERENCE_PREFIX;

const FILE_HEADER: &str = "// The `typescript` command wrote this, and will write over any change.

import type { ActionDefinition } from \"enact-client\";
";

/// Returns the contents of the TypeScript file.
pub(crate) fn typescript<A: App>(app: &CheckedApp<A>) -> String {
    let Api { routes, types } = Api::of(app);

    let types = types.iter().map(|(name, schema)| {
        let doc = jsdoc(schema["description"].as_str(), "");
        format!("\n{doc}export type {name} = {};\n", type_of(schema, ""))
    });
    let definitions = routes.iter().map(definition);

    [FILE_HEADER.to_owned()]
        .into_iter()
        .chain(types)
        .chain(definitions)
        .chain(rest_object(&routes))
        .collect()
}

/// Returns the object that has each REST route under its operation id, if the app has such routes.
fn rest_object<A: App>(routes: &[Route<'_, A>]) -> Option<String> {
    let members = routes.iter().filter(|route| route.is_rest());
    let members: String =
        members.map(|route| format!("  {}: {},\n", route.operation_id, route.constant)).collect();

    (!members.is_empty()).then(|| {
        format!("\n/** The REST routes, by operation id. */\nexport const {REST_OBJECT} = {{\n{members}}};\n")
    })
}

/// Returns the input type, the output type and the `ActionDefinition` constant for one route.
fn definition<A: App>(route: &Route<'_, A>) -> String {
    let Route { constant: id, entry, method, path, .. } = route;
    let name = type_name(id, "");

    let (output, returns) = match route.success_status() {
        _ if entry.output.is_file => ("File".to_owned(), "\n  returns: \"file\","),
        StatusCode::NO_CONTENT => ("undefined".to_owned(), ""),
        _ => (type_of(&route.output, ""), ""),
    };

    let parameters: Vec<_> = route
        .parameters()
        .iter()
        .map(|it| format!("{}: string | number", property_name(it)))
        .collect();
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
  touches: {touches},{returns}
}};
",
        json!(*entry.name),
        json!(path),
        entry.effect.as_str(),
        input = type_of(&route.input, ""),
        doc = jsdoc(entry.input.description.as_deref(), ""),
    )
}

/// Converts a JSON Schema to a TypeScript type. `indent` is the indentation of the line on which
/// the type starts.
fn type_of(schema: &Value, indent: &str) -> String {
    if let Some(name) = schema["$ref"].as_str().and_then(|it| it.strip_prefix(REFERENCE_PREFIX)) {
        return name.to_owned();
    }

    let each = |list: &[Value]| list.iter().map(|it| type_of(it, indent)).collect::<Vec<_>>();
    if let Some(branches) = schema["anyOf"].as_array() {
        return each(branches).join(" | ");
    }

    let literals = schema["enum"]
        .as_array()
        .map(Vec::as_slice)
        .or(schema.get("const").map(std::slice::from_ref));
    if let Some(literals) = literals.filter(|literals| !literals.is_empty()) {
        return literals.iter().map(Value::to_string).collect::<Vec<_>>().join(" | ");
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
        Some("object") => object_type(schema, indent),
        _ => "unknown".to_owned(),
    }
}

/// Converts an object's schema to a TypeScript object type, or to a `Record` if it has no named
/// fields.
fn object_type(schema: &Value, indent: &str) -> String {
    let patterned = schema["patternProperties"].as_object().and_then(|all| all.values().next());
    let rest = patterned.or(schema.get("additionalProperties")).filter(|rest| **rest != false);

    let Some(fields) = schema["properties"].as_object().filter(|fields| !fields.is_empty()) else {
        let unnamed = if schema.get("properties").is_some() { "never" } else { "unknown" };
        return format!(
            "Record<string, {}>",
            rest.map_or(unnamed.to_owned(), |rest| type_of(rest, indent))
        );
    };

    let inner = format!("{indent}  ");
    let mut lines = String::new();
    for (name, field) in fields {
        let is_required =
            schema["required"].as_array().is_some_and(|all| all.iter().any(|it| it == name));
        let doc = jsdoc(field["description"].as_str(), &inner);
        let mark = if is_required { "" } else { "?" };
        lines +=
            &format!("{doc}{inner}{}{mark}: {};\n", property_name(name), type_of(field, &inner));
    }

    if rest.is_some() {
        lines += &format!("{inner}[key: string]: unknown;\n");
    }
    format!("{{\n{lines}{indent}}}")
}

/// Returns `name` as a property name, in quotes unless it is a plain identifier.
fn property_name(name: &str) -> String {
    let is_bare = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_bare { name.to_owned() } else { json!(name).to_string() }
}

/// Formats a description as a JSDoc comment. Returns an empty string if there is no description.
fn jsdoc(text: Option<&str>, indent: &str) -> String {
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
