//! Names the record that a tool call was about, for the call's status row.

use std::collections::HashMap;

use serde_json::Value;
use serde_json::value::RawValue;

use super::exchange::arguments_as_object;
use crate::base::text::control_characters::plain;
use crate::base::text::json_text::JsonText;
use crate::base::text::key_pattern::to_label;
use crate::base::text::shorten::shortened;
use crate::core::app::App;
use crate::core::catalog::CatalogEntry;

/// The length to which a subject is shortened.
const MAX_CHARACTERS: usize = 200;
/// The longest id that is shown. A model can write anything in the place of an id.
const MAX_ID_BYTES: usize = 64;

/// Returns a message if the action's `subject` template cannot be filled from its output.
pub(super) fn config_error<A: App>(entry: &CatalogEntry<A>) -> Option<String> {
    let template = entry.declaration.subject.as_deref()?;
    let fields = entry.output.advertised.as_ref().and_then(|root| root.get("properties"));

    let is_a_field = |name: &str| fields.is_some_and(|fields| fields.get(name).is_some());
    let filled = fill(template, |name| is_a_field(name).then(String::new));
    filled.is_none().then(|| {
        format!(
            "its subject `{template}` names something that is not a field of its output. Write one \
             like `#{{id}} {{title}}`."
        )
    })
}

/// Fills the action's `subject` template from its output. Returns `None` if it has no template.
pub(super) fn from_output<A: App>(entry: &CatalogEntry<A>, output: &JsonText) -> Option<String> {
    let template = entry.declaration.subject.as_deref()?;
    let whole: &RawValue = serde_json::from_str(output.get()).ok()?;

    // An output that is not an object is advertised as the field `result`.
    let fields: HashMap<String, &RawValue> = serde_json::from_str(whole.get())
        .unwrap_or_else(|_| HashMap::from([("result".to_owned(), whole)]));

    let subject = fill(template, |name| {
        // The JSON text of a number is used as it is, so that a large id is not rounded.
        let json = fields.get(name).map_or("null", |value| value.get());
        let text: Option<String> = serde_json::from_str(json).unwrap_or(Some(json.to_owned()));
        Some(text.unwrap_or_default())
    })?;
    Some(shortened(plain(&subject).trim(), MAX_CHARACTERS)).filter(|text| !text.is_empty())
}

/// Names the records that a model's arguments identify in required `Id<T>` fields, as in "Task 18".
/// The model's value for a `fixed` field is never used, so it is not shown.
pub(super) fn from_arguments<A: App>(
    entry: &CatalogEntry<A>,
    arguments: &str,
    fixed: &[(String, String)],
) -> Option<String> {
    let looks_like_an_id = |text: &str| {
        (1..=MAX_ID_BYTES).contains(&text.len())
            && text.bytes().all(|c| c.is_ascii_alphanumeric() || b"-_".contains(&c))
    };

    let mut records = Vec::new();
    for (field, value) in arguments_as_object(arguments) {
        let id = match value {
            Value::Number(number) => number.to_string(),
            Value::String(text) => text,
            _ => continue,
        };

        let is_fixed = fixed.iter().any(|(name, _)| *name == field);
        if entry.input.shape.is_required_id(&field) && !is_fixed && looks_like_an_id(&id) {
            records.push(format!("{} {id}", to_label(&field)));
        }
    }
    (!records.is_empty()).then(|| records.join(", "))
}

/// Replaces each `{name}` in `template`. Returns `None` if a brace is not closed, or if `value_of`
/// has no value for a name.
fn fill(template: &str, value_of: impl Fn(&str) -> Option<String>) -> Option<String> {
    let mut pieces = template.split('{');
    let mut text = pieces.next()?.to_owned();

    for piece in pieces {
        let (name, text_after) = piece.split_once('}')?;
        text.push_str(&value_of(name)?);
        text.push_str(text_after);
    }
    Some(text)
}
