//! One field of an input, as the few kinds that a form can hold.

use serde_json::{Value, json};

use super::ask::Additions;
use super::elicitation::Object;
use super::secret;
use crate::base::error::violation::FieldError;
use crate::base::text::control_characters::{hides, is_control_or_bidi};
use crate::base::text::key_pattern::as_a_label;
use crate::base::translations::localizer::Localizer;
use crate::base::translations::sentence::Sentence;

/// The formats that MCP's forms have.
const FORMATS: [&str; 4] = ["email", "uri", "date", "date-time"];

pub(super) struct Field<'a> {
    pub(super) name: &'a str,
    /// As it is advertised.
    pub(super) declared: &'a Value,
    pub(super) additions: &'a Additions,
    /// What is wrong with the model's value.
    pub(super) broken: Vec<&'a FieldError>,
    pub(super) given: Option<&'a Value>,
}

impl Field<'_> {
    /// `None` for a secret, or a kind that no form holds.
    pub(super) fn schema(&self, localizer: &Localizer) -> Option<Value> {
        let kind = without_null(self.declared)?;
        let text = |keyword: &str| self.declared[keyword].as_str().or(kind[keyword].as_str());
        let label = self.additions.label.as_ref().map(|label| localizer.translate(label));
        let label =
            label.or(text("title").map(str::to_owned)).unwrap_or_else(|| as_a_label(self.name));
        let clues = [
            Some(self.name),
            Some(&label),
            text("title"),
            text("description"),
            kind["description"].as_str(),
            text("format"),
        ];
        if [self.declared, kind].iter().any(|it| it["writeOnly"] == true)
            || clues.iter().flatten().any(|it| secret::is_suggested_by(it))
            || self.broken.iter().any(|field_error| secret::is_checked_by(field_error))
        {
            return None;
        }
        let mut schema = self.of_its_kind(kind, localizer)?;
        schema.insert("title".into(), without_urls(&label).into());
        schema
            .extend(text("description").map(|it| ("description".into(), without_urls(it).into())));
        let given = self.given.filter(|value| self.broken.is_empty() && is_harmless(value));
        let mut first = [given, self.additions.default.as_ref(), self.declared.get("default")]
            .into_iter()
            .flatten();
        let default = first.find_map(|value| as_held_by(&schema, value));
        schema.extend(default.map(|value| ("default".into(), value)));
        Some(schema.into())
    }

    fn of_its_kind(&self, kind: &Value, localizer: &Localizer) -> Option<Object> {
        let choices = choices_of(self.additions, localizer);
        let (schema, keywords): (Value, &[&str]) = match (kind["type"].as_str()?, choices) {
            (_, Some(choices)) if choices.is_empty() => return None,
            ("array", Some(choices)) => (
                json!({ "type": "array", "items": { "anyOf": choices } }),
                &["minItems", "maxItems"],
            ),
            ("array", None) if kind["items"]["type"] == "string" => {
                let items = json!({ "type": "string", "enum": kind["items"].get("enum")? });
                (json!({ "type": "array", "items": items }), &["minItems", "maxItems"])
            }
            ("string" | "integer" | "number", Some(choices)) => {
                (json!({ "type": "string", "oneOf": choices }), &[])
            }
            ("string", None) if kind.get("enum").is_some() => {
                (json!({ "type": "string" }), &["enum"])
            }
            ("string", None) if FORMATS.iter().any(|format| kind["format"] == *format) => {
                (json!({ "type": "string" }), &["format", "minLength", "maxLength"])
            }
            ("string", None) => (json!({ "type": "string" }), &["minLength", "maxLength"]),
            (name @ ("integer" | "number"), None) => {
                (json!({ "type": name }), &["minimum", "maximum"])
            }
            ("boolean", _) => (json!({ "type": "boolean" }), &[]),
            _ => return None,
        };
        let mut schema = schema.as_object()?.clone();
        schema.extend(
            keywords.iter().filter_map(|it| Some(((*it).to_owned(), kind.get(it)?.clone()))),
        );
        Some(schema)
    }
}

fn choices_of(additions: &Additions, localizer: &Localizer) -> Option<Vec<Value>> {
    let choice = |(value, label): &(String, Sentence)| json!({ "const": value, "title": without_urls(&localizer.translate(label).replace(is_control_or_bidi, " ")) });
    Some(additions.choices.as_ref()?.iter().map(choice).collect())
}

/// The flaw of a value that is not among the action's own choices. The schema checks any others.
pub(super) fn outside_the_choices(
    name: &str,
    additions: &Additions,
    value: &Value,
    localizer: &Localizer,
) -> Option<FieldError> {
    let choices = choices_of(additions, localizer)?;
    let schema = match value.is_array() {
        true => json!({ "type": "array", "items": { "anyOf": choices } }),
        false => json!({ "type": "string", "oneOf": choices }),
    };
    let is_exempt = value.is_null() || value.is_boolean();
    (!is_exempt && as_held_by(schema.as_object()?, value).is_none()).then(|| {
        let titles: Vec<_> = choices.iter().filter_map(|choice| choice["title"].as_str()).collect();
        let sentence = Sentence::built_in("enact-field-enum").with("options", titles.join(", "));
        FieldError::new(vec![name.to_owned()], "enum", sentence)
    })
}

/// A client may make a link of any word that looks like one.
pub(super) fn without_urls(text: &str) -> String {
    let is_a_url = |word: &&str| word.contains("://") || word.to_lowercase().contains("www.");
    text.split_inclusive(char::is_whitespace)
        .filter(|word| !is_a_url(word))
        .collect::<String>()
        .trim_end()
        .to_owned()
}

fn without_null(declared: &Value) -> Option<&Value> {
    let Some(kinds) = declared["anyOf"].as_array() else { return Some(declared) };
    let mut kinds = kinds.iter().filter(|kind| kind["type"] != "null");
    kinds.next().filter(|_| kinds.next().is_none())
}

/// A model's value that cannot pass for the form's own words, or for another value.
fn is_harmless(value: &Value) -> bool {
    match value {
        Value::String(text) => {
            !text.contains(|c| is_control_or_bidi(c) || hides(c))
                && without_urls(text) == text.trim_end()
        }
        Value::Array(items) => items.iter().all(is_harmless),
        _ => true,
    }
}

/// `value` in the type of a form's field, if that field can hold it.
pub(super) fn as_held_by(schema: &Object, value: &Value) -> Option<Value> {
    let among = |choices: Option<&Value>, words: Option<&Value>, value: &Value| {
        let text = match value {
            Value::String(text) => text.clone(),
            Value::Number(number) => number.to_string(),
            _ => return None,
        };
        let listed = |list: &Value| {
            list.as_array()
                .is_some_and(|all| all.iter().any(|it| *it == *text || it["const"] == *text))
        };
        choices.or(words).is_none_or(listed).then(|| text.into())
    };
    match (schema.get("type")?.as_str()?, value) {
        ("array", Value::Array(values)) => {
            let items = schema.get("items")?;
            values
                .iter()
                .map(|value| among(items.get("anyOf"), items.get("enum"), value))
                .collect::<Option<Value>>()
        }
        ("string", _) => among(schema.get("oneOf"), schema.get("enum"), value),
        ("integer" | "number", Value::Number(_)) | ("boolean", Value::Bool(_)) => {
            Some(value.clone())
        }
        ("integer" | "number" | "boolean", Value::String(text)) => as_held_by(
            schema,
            &serde_json::from_str(text).ok().filter(|it: &Value| !it.is_string())?,
        ),
        _ => None,
    }
}
