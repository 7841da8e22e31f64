//! Rewrites what schemars derives into a small form that every client reads.
//!
//! In a tidy schema each node has one `type`, or is an `anyOf` of such nodes, or is empty (any
//! value). There is no `$ref`, `allOf`, `oneOf` or type array.

use schemars::generate::{Contract, SchemaSettings};
use schemars::transform::{RecursiveTransform, Transform};
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

use super::{Object, mark};

/// Keywords that describe a whole union, and so stay outside its branches.
const NOTES: [&str; 6] =
    ["title", "description", "default", "deprecated", "examples", mark::CLEARABLE];

/// The schema that schemars derives for `T`, with all that can be inlined written in place.
pub(super) fn derive<T: JsonSchema>(contract: Contract) -> Schema {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.contract = contract;
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    if schema.get("title").is_some_and(|title| *title == *T::schema_name()) {
        schema.remove("title");
    }
    schema
}

/// The tidy form of `schema`, or what stands in the way and how to fix it.
pub(super) fn tidy(schema: Value, contract: &Contract, at: &str) -> Result<Object, String> {
    let mut node = into_object(schema);
    node.shift_remove("$defs");
    let notes: Object = NOTES.iter().filter_map(|key| node.shift_remove_entry(*key)).collect();
    let mut branches = alternatives(node, contract, at)?;
    for branch in &mut branches {
        tidy_children(branch, contract, at)?;
    }
    Ok(join(branches, notes))
}

/// Takes Enact's marks and Rust's number formats out of a tidy schema, and spells out "any value".
pub(super) fn publish(node: Object) -> Object {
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

pub(super) fn type_of(node: &Object) -> Option<&str> {
    node.get("type")?.as_str()
}

pub(super) fn is_any(node: &Object) -> bool {
    ["type", "anyOf", "oneOf", "allOf", "enum", "const", "not", "$ref"]
        .iter()
        .all(|keyword| !node.contains_key(*keyword))
}

pub(super) fn is_required(object: &Object, field: &str) -> bool {
    let required = object.get("required").and_then(Value::as_array);
    required.is_some_and(|names| names.iter().any(|name| name == field))
}

/// Each kind of value that `node` allows, as a node of its own.
fn alternatives(mut node: Object, contract: &Contract, at: &str) -> Result<Vec<Object>, String> {
    if node.contains_key("$ref") {
        return Err(format!(
            "{} has a recursive type, which a schema without references cannot describe. Use a \
             flat list, or a fixed number of levels.",
            place(at)
        ));
    }
    let expand = |options: Vec<Value>| -> Result<Vec<Object>, String> {
        let each =
            options.into_iter().map(|option| alternatives(into_object(option), contract, at));
        Ok(each.collect::<Result<Vec<_>, _>>()?.concat())
    };
    let mut choices = Vec::new();
    for part in take_list(&mut node, "allOf") {
        choices.push(expand(vec![part])?);
    }
    choices.push(expand(take_list(&mut node, "oneOf"))?);
    let untagged = take_list(&mut node, "anyOf");
    if contract.is_deserialize() && hides_an_id(&untagged) {
        return Err(format!(
            "{} has an `Id` in an untagged enum, where nothing says which record is meant. Give \
             the enum a `#[serde(tag = \"…\")]`.",
            place(at)
        ));
    }
    if contract.is_deserialize() && untagged.contains(&json!({})) {
        return Err(format!(
            "{} has a flattened `Option` of an enum, in which serde reads any mistake as `None`. \
             Give it a field of its own.",
            place(at)
        ));
    }
    choices.push(expand(untagged)?);

    // A flattened enum stands beside its struct's own fields: each variant gets those fields.
    let mut branches = split_types(node);
    for choice in choices.iter().filter(|choice| !choice.is_empty()) {
        branches = (branches.iter())
            .flat_map(|base| choice.iter().map(|option| merge(base.clone(), option.clone())))
            .collect();
    }
    Ok(branches)
}

/// schemars writes a tagged enum as `oneOf`, and an untagged one or an option as `anyOf`.
fn hides_an_id(options: &[Value]) -> bool {
    let variants = (options.iter().filter_map(Value::as_object))
        .filter(|option| !option.is_empty() && type_of(option) != Some("null"));
    variants.count() > 1 && options.iter().any(|option| option.to_string().contains(mark::ID))
}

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

fn tidy_children(node: &mut Object, contract: &Contract, at: &str) -> Result<(), String> {
    if let Some(rest) = node.shift_remove("unevaluatedProperties") {
        node.entry("additionalProperties").or_insert(rest);
    }
    let below = |name: &str| if at.is_empty() { name.to_owned() } else { format!("{at}.{name}") };
    let tidy_in_place = |child: &mut Value, name: &str| -> Result<(), String> {
        if *child != false {
            *child = tidy(child.take(), contract, &below(name))?.into();
        }
        Ok(())
    };
    for (keyword, value) in node.iter_mut() {
        match (keyword.as_str(), value) {
            ("properties" | "patternProperties", Value::Object(fields)) => {
                fields.iter_mut().try_for_each(|(name, field)| tidy_in_place(field, name))?;
            }
            ("prefixItems", Value::Array(items)) => {
                items.iter_mut().try_for_each(|item| tidy_in_place(item, "*"))?;
            }
            ("items" | "additionalProperties", child) => tidy_in_place(child, "*")?,
            _ => {}
        }
    }
    if contract.is_deserialize() { settle_optional_fields(node, below) } else { Ok(()) }
}

/// An optional field is simply not required. Only a clearable one takes null.
fn settle_optional_fields(node: &mut Object, path: impl Fn(&str) -> String) -> Result<(), String> {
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
            *field = join(branches, std::mem::take(field));
        }
    }
    node.insert("properties".into(), fields.into());
    Ok(())
}

fn join(branches: Vec<Object>, mut notes: Object) -> Object {
    let mut branches = gather_words(branches, &mut notes);
    let mut node = match branches.len() {
        0 => into_object(false.into()),
        1 => branches.remove(0),
        _ => Object::from_iter([("anyOf".to_owned(), branches.into())]),
    };
    node.extend(notes);
    node
}

/// An enum with documented unit variants derives one branch for each. They become one `enum`,
/// and their docs join the description.
fn gather_words(branches: Vec<Object>, notes: &mut Object) -> Vec<Object> {
    let words_in = |branch: &Object| match (branch.get("const"), branch.get("enum")) {
        _ if type_of(branch) != Some("string") => Vec::new(),
        (Some(word), _) => vec![word.clone()],
        (_, words) => words.and_then(Value::as_array).cloned().unwrap_or_default(),
    };
    if branches.iter().filter(|branch| !words_in(branch).is_empty()).count() < 2 {
        return branches;
    }
    let (worded, others): (Vec<_>, Vec<_>) =
        branches.into_iter().partition(|branch| !words_in(branch).is_empty());
    let description = |node: &Object| Some(node.get("description")?.as_str()?.to_owned());
    let docs = (worded.iter())
        .filter_map(|branch| Some(format!("{}: {}", branch.get("const")?, description(branch)?)));
    let lines: Vec<String> = description(notes).into_iter().chain(docs).collect();
    if !lines.is_empty() {
        notes.insert("description".into(), lines.join("\n").into());
    }
    let words: Vec<Value> = worded.iter().flat_map(words_in).collect();
    [into_object(json!({ "type": "string", "enum": words }))].into_iter().chain(others).collect()
}

fn take_list(node: &mut Object, keyword: &str) -> Vec<Value> {
    match node.shift_remove(keyword) {
        Some(Value::Array(items)) => items,
        _ => Vec::new(),
    }
}

pub(super) fn into_object(schema: Value) -> Object {
    match schema {
        Value::Object(node) => node,
        Value::Bool(false) => Object::from_iter([("not".to_owned(), json!({}))]),
        _ => Object::new(),
    }
}

fn place(at: &str) -> String {
    if at.is_empty() { "the input".to_owned() } else { format!("the field `{at}`") }
}
