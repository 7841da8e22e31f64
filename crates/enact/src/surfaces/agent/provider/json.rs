//! Reads the values in an event leniently, because servers leave fields out or set them to null.

use serde::de::IgnoredAny;
use serde_json::{Map, Value};

/// Fields that a provider attached to a part and wants back with it, such as a signature.
pub(super) type Fields = Map<String, Value>;

/// Returns a string in an event, or an empty string if the value is missing or null.
pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Returns a number of tokens in an event, or 0 if the value is missing.
pub(super) fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

/// Returns the elements of an array in an event. A lone value counts as one element, and null as
/// none.
pub(super) fn elements(value: &Value) -> &[Value] {
    match value {
        Value::Array(elements) => elements,
        Value::Null => &[],
        lone => std::slice::from_ref(lone),
    }
}

/// Returns a call's arguments as JSON text, whether the server sent them as a string or as a value.
pub(super) fn arguments(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        value => value.to_string(),
    }
}

/// Returns the fields of `object` that are named in `names` and are not null.
pub(super) fn pick(object: &Value, names: &[&str]) -> Fields {
    let present = names.iter().filter(|name| !object[**name].is_null());
    present.map(|name| ((*name).to_owned(), object[*name].clone())).collect()
}

pub(super) fn is_json(text: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(text).is_ok()
}

pub(super) fn size_of_fields(fields: &Fields) -> usize {
    fields.iter().map(|(name, value)| name.len() + value.to_string().len()).sum()
}
