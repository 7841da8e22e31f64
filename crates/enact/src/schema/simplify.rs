//! Rewrites a schema that schemars has derived into a small subset of JSON Schema that every client
//! understands.
//!
//! In a simplified schema, each node has a single `type`, is an `anyOf` of such nodes, or is empty,
//! which allows any value. There is no `allOf`, `oneOf` or array of types. The only `$ref`s are
//! those in the schemas that [`named`] builds for exports.

use schemars::generate::{Contract, SchemaSettings};
use schemars::transform::{RecursiveTransform, Transform};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Value, json};

use super::{Object, mark, named};

/// The keywords that describe a union as a whole, and so stay outside its branches.
const ANNOTATIONS: [&str; 6] =
    ["title", "description", "default", "deprecated", "examples", mark::CLEARABLE];

/// Derives the schema of `T` with schemars, and inlines every subschema that can be inlined.
pub(super) fn derive<T: JsonSchema>(contract: Contract) -> Schema {
    derive_with(contract, SchemaGenerator::into_root_schema_for::<T>, &T::schema_name())
}

/// The part of [`derive`] that is not compiled again for each type.
fn derive_with(
    contract: Contract,
    generate: fn(SchemaGenerator) -> Schema,
    type_name: &str,
) -> Schema {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.contract = contract;
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });

    let mut schema = generate(settings.into_generator());
    if schema.get("title").is_some_and(|title| title == type_name) {
        schema.remove("title");
    }
    schema
}

/// Returns the simplified form of `schema`.
///
/// If Enact cannot support the schema, the error tells the app's author why, and how to fix it.
/// `at` is the schema's path for that message, and is empty at the root.
pub(super) fn simplified(schema: Value, contract: &Contract, at: &str) -> Result<Object, String> {
    let mut node = into_object(schema);
    node.shift_remove("$defs");
    let annotations: Object =
        ANNOTATIONS.iter().filter_map(|key| node.shift_remove_entry(*key)).collect();

    let mut branches = alternatives(node, contract, at)?;
    for branch in &mut branches {
        simplify_children(branch, contract, at)?;
    }

    Ok(join_branches(branches, annotations))
}

/// Converts a simplified schema to the form that clients are shown.
///
/// It removes Enact's `x-enact-` keywords and the formats of Rust's number types, and replaces each
/// node that allows any value with an explicit list of the JSON types.
pub(super) fn to_advertised(node: Object) -> Object {
    let mut schema = Schema::from(node);
    RecursiveTransform(|schema: &mut Schema| {
        if schema.as_bool() == Some(false) {
            return;
        }

        let node = schema.ensure_object();
        node.retain(|key, _| !key.starts_with("x-enact-"));
        if matches!(type_of(node), Some("integer" | "number")) {
            node.shift_remove("format");
        }
        if is_any(node) {
            let types = ["string", "number", "boolean", "object", "array", "null"];
            node.insert("anyOf".into(), types.map(|name| json!({ "type": name })).into());
        }
    })
    .transform(&mut schema);

    into_object(schema.to_value())
}

/// Returns a node's `type`, if the node has a single type.
pub(super) fn type_of(node: &Object) -> Option<&str> {
    node.get("type")?.as_str()
}

/// Returns whether a node allows a value of any type.
pub(super) fn is_any(node: &Object) -> bool {
    ["type", "anyOf", "oneOf", "allOf", "enum", "const", "not", "$ref"]
        .iter()
        .all(|keyword| !node.contains_key(*keyword))
}

/// Returns whether `field` is in the `required` list of an object's schema.
pub(super) fn is_required(object: &Object, field: &str) -> bool {
    let required = object.get("required").and_then(Value::as_array);
    required.is_some_and(|names| names.iter().any(|name| name == field))
}

/// Expands a node into one node for each kind of value that it allows.
fn alternatives(mut node: Object, contract: &Contract, at: &str) -> Result<Vec<Object>, String> {
    if named::is_reference(&node) {
        return Ok(vec![node]);
    }
    if node.contains_key("$ref") {
        return Err(format!(
            "{} has a recursive type, which a schema without references cannot describe. Use a \
             flat list, or a fixed number of levels.",
            describe_path(at)
        ));
    }

    let expand = |options: Vec<Value>| -> Result<Vec<Object>, String> {
        let expanded =
            options.into_iter().map(|option| alternatives(into_object(option), contract, at));
        Ok(expanded.collect::<Result<Vec<_>, _>>()?.concat())
    };

    let mut choices = Vec::new();
    for part in take_list(&mut node, "allOf") {
        choices.push(expand(vec![part])?);
    }
    choices.push(expand(take_list(&mut node, "oneOf"))?);

    let untagged = take_list(&mut node, "anyOf");
    if contract.is_deserialize() && has_untagged_id(&untagged) {
        return Err(format!(
            "{} has an `Id` in an untagged enum, where nothing says which record is meant. Give \
             the enum a `#[serde(tag = \"…\")]`.",
            describe_path(at)
        ));
    }
    if contract.is_deserialize() && untagged.contains(&json!({})) {
        return Err(format!(
            "{} has a flattened `Option` of an enum, in which serde reads any mistake as `None`. \
             Give it a field of its own.",
            describe_path(at)
        ));
    }
    choices.push(expand(untagged)?);

    // schemars puts a flattened enum beside the struct's other fields, so each variant gets a copy
    // of those fields.
    let mut branches = split_types(node);
    for choice in choices.iter().filter(|choice| !choice.is_empty()) {
        branches = (branches.iter())
            .flat_map(|base| choice.iter().map(|option| merge(base.clone(), option.clone())))
            .collect();
    }

    Ok(branches)
}

/// Returns whether the options of an `anyOf` are an untagged enum that contains a typed id.
///
/// schemars writes a tagged enum as `oneOf`, and writes both an untagged enum and an `Option` as
/// `anyOf`. An `Option` has only one branch that is not null.
fn has_untagged_id(options: &[Value]) -> bool {
    let variants = (options.iter().filter_map(Value::as_object))
        .filter(|option| !option.is_empty() && type_of(option) != Some("null"));
    variants.count() > 1 && options.iter().any(|option| option.to_string().contains(mark::ID))
}

/// Splits a node whose `type` is an array into one node for each type.
fn split_types(mut node: Object) -> Vec<Object> {
    if !node.get("type").is_some_and(Value::is_array) {
        return vec![node];
    }

    let types = take_list(&mut node, "type");
    if let Some(Value::Array(options)) = node.get_mut("enum") {
        options.retain(|option| !option.is_null());
    }

    let with_type = |name: Value| {
        let rest = if name == "null" { Object::new() } else { node.clone() };
        [("type".to_owned(), name)].into_iter().chain(rest).collect()
    };
    types.into_iter().map(with_type).collect()
}

/// Adds the keywords of `option` to `base`. `properties` and `required` are combined, and any other
/// keyword is overwritten.
fn merge(mut base: Object, option: Object) -> Object {
    for (keyword, value) in option {
        match (keyword.as_str(), base.get_mut(&keyword), value) {
            ("properties", Some(Value::Object(fields)), Value::Object(more)) => fields.extend(more),
            ("required", Some(Value::Array(names)), Value::Array(more)) => names.extend(more),
            (_, _, value) => drop(base.insert(keyword, value)),
        }
    }
    base
}

/// Simplifies the schemas of a node's fields and items, in place.
fn simplify_children(node: &mut Object, contract: &Contract, at: &str) -> Result<(), String> {
    if let Some(rest) = node.shift_remove("unevaluatedProperties") {
        node.entry("additionalProperties").or_insert(rest);
    }

    let child_path =
        |name: &str| if at.is_empty() { name.to_owned() } else { format!("{at}.{name}") };
    let simplify_in_place = |child: &mut Value, name: &str| -> Result<(), String> {
        if *child != false {
            *child = simplified(child.take(), contract, &child_path(name))?.into();
        }
        Ok(())
    };

    for (keyword, value) in node.iter_mut() {
        match (keyword.as_str(), value) {
            ("properties" | "patternProperties", Value::Object(fields)) => {
                fields.iter_mut().try_for_each(|(name, field)| simplify_in_place(field, name))?;
            }
            ("prefixItems", Value::Array(items)) => {
                items.iter_mut().try_for_each(|item| simplify_in_place(item, "*"))?;
            }
            ("items" | "additionalProperties", child) => simplify_in_place(child, "*")?,
            _ => {}
        }
    }

    if contract.is_deserialize() { simplify_optional_fields(node, child_path) } else { Ok(()) }
}

/// Removes null from the schema of each optional input field, so that the field is optional only by
/// not being required. A `Clearable` field still accepts null.
fn simplify_optional_fields(
    node: &mut Object,
    path: impl Fn(&str) -> String,
) -> Result<(), String> {
    let Some(Value::Object(mut fields)) = node.get_mut("properties").map(Value::take) else {
        return Ok(());
    };

    for (name, value) in &mut fields {
        let Some(field) = value.as_object_mut() else { continue };
        let clearable = field.contains_key(mark::CLEARABLE);
        if clearable || field.get("default").is_some_and(Value::is_null) {
            field.shift_remove("default");
        }

        if clearable && is_required(node, name) {
            return Err(format!(
                "the `Clearable` field `{}` needs `#[serde(default)]`.",
                path(name)
            ));
        }

        if !clearable && !is_required(node, name) && field.contains_key("anyOf") {
            let branches = take_list(field, "anyOf").into_iter().map(into_object);
            let branches = branches.filter(|branch| type_of(branch) != Some("null")).collect();
            *field = join_branches(branches, std::mem::take(field));
        }
    }

    node.insert("properties".into(), fields.into());
    Ok(())
}

/// Combines branches into one node, which is an `anyOf` if there are several, and adds the
/// annotations to it.
fn join_branches(branches: Vec<Object>, mut annotations: Object) -> Object {
    let mut branches = merge_string_enums(branches, &mut annotations);
    let mut node = match branches.len() {
        0 => into_object(false.into()),
        1 => branches.remove(0),
        _ => Object::from_iter([("anyOf".to_owned(), branches.into())]),
    };
    node.extend(annotations);
    node
}

/// Merges the branches that are string constants or string enums into one `enum`.
///
/// schemars derives a separate branch for each documented unit variant of an enum. The variants'
/// doc comments are appended to the description in `annotations`.
fn merge_string_enums(branches: Vec<Object>, annotations: &mut Object) -> Vec<Object> {
    let values_in = |branch: &Object| match (branch.get("const"), branch.get("enum")) {
        _ if type_of(branch) != Some("string") => Vec::new(),
        (Some(value), _) => vec![value.clone()],
        (_, values) => values.and_then(Value::as_array).cloned().unwrap_or_default(),
    };
    if branches.iter().filter(|branch| !values_in(branch).is_empty()).count() < 2 {
        return branches;
    }

    let (string_enums, others): (Vec<_>, Vec<_>) =
        branches.into_iter().partition(|branch| !values_in(branch).is_empty());

    let description = |node: &Object| Some(node.get("description")?.as_str()?.to_owned());
    let docs = (string_enums.iter())
        .filter_map(|branch| Some(format!("{}: {}", branch.get("const")?, description(branch)?)));
    let lines: Vec<String> = description(annotations).into_iter().chain(docs).collect();
    if !lines.is_empty() {
        annotations.insert("description".into(), lines.join("\n").into());
    }

    let values: Vec<Value> = string_enums.iter().flat_map(values_in).collect();
    [into_object(json!({ "type": "string", "enum": values }))].into_iter().chain(others).collect()
}

/// Removes a keyword from a node, and returns its items if its value is an array.
fn take_list(node: &mut Object, keyword: &str) -> Vec<Value> {
    match node.shift_remove(keyword) {
        Some(Value::Array(items)) => items,
        _ => Vec::new(),
    }
}

/// Converts a schema to an object. The schema `false` becomes `{"not": {}}`, and any other value
/// that is not an object becomes `{}`.
pub(super) fn into_object(schema: Value) -> Object {
    match schema {
        Value::Object(node) => node,
        Value::Bool(false) => Object::from_iter([("not".to_owned(), json!({}))]),
        _ => Object::new(),
    }
}

/// Names the field at the path `at`, or the whole input, for an error message.
fn describe_path(at: &str) -> String {
    if at.is_empty() { "the input".to_owned() } else { format!("the field `{at}`") }
}
