//! A question as it is sent, and the schema that tells callers what they can ask.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::Dataset;
use super::calendar::Grain;
use super::dimension::Holds;
use super::outline::Outline;
use crate::core::app::App;
use crate::features::table::column::Column;
use crate::schema::mark;

pub(super) const DEFAULT_SINCE: &str = "-30d";
pub(super) const DEFAULT_LIMIT: usize = 50;

/// The input of the dataset `D`, and so the type that names its action.
///
/// Code makes one from the JSON that any caller sends, with `serde_json::from_value`.
#[derive(Serialize, Deserialize)]
#[serde(transparent, bound = "")]
pub struct Question<A, D> {
    pub(super) asked: Asked,
    #[serde(skip)]
    dataset: PhantomData<fn() -> (A, D)>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Asked {
    pub(super) measures: Vec<String>,
    pub(super) by: Vec<String>,
    pub(super) grain: Option<Grain>,
    pub(super) since: Option<String>,
    pub(super) until: Option<String>,
    pub(super) filters: Vec<AskedFilter>,
    pub(super) compare: bool,
    pub(super) sort: Option<String>,
    pub(super) ascending: Option<bool>,
    pub(super) limit: Option<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct AskedFilter {
    pub(super) dimension: String,
    pub(super) values: Vec<String>,
    #[serde(default)]
    pub(super) exclude: bool,
}

/// Takes what can only mean one thing: names joined by commas, one item for a list of one, and a
/// number or a boolean as a filter's value.
pub(super) fn normalize(question: &mut Map<String, Value>) {
    for key in ["measures", "by"] {
        let Some(names) = question.get_mut(key) else { continue };
        let split = |name: Value| match name.as_str() {
            Some(names) => {
                names.split(',').map(|name| name.trim().to_ascii_lowercase().into()).collect()
            }
            None => vec![name],
        };
        *names = items(names.take()).into_iter().flat_map(split).collect();
    }
    let filters = question.get_mut("filters").and_then(Value::as_array_mut).into_iter().flatten();
    for values in filters.filter_map(|filter| filter.get_mut("values")) {
        let as_text = |value: Value| match value {
            Value::Number(_) | Value::Bool(_) => value.to_string().into(),
            other => other,
        };
        *values = items(values.take()).into_iter().map(as_text).collect();
    }
}

fn items(value: Value) -> Vec<Value> {
    match value {
        Value::Array(items) => items,
        one => vec![one],
    }
}

impl<A: App, D: Dataset<A>> JsonSchema for Question<A, D> {
    fn schema_name() -> Cow<'static, str> {
        "Question".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        schema(&D::outline())
    }
}

fn schema<A: App>(outline: &Outline<A>) -> Schema {
    let one_of = |names: Vec<&str>| match names.is_empty() {
        true => json!({ "type": "string" }),
        false => json!({ "type": "string", "enum": names }),
    };
    let measure = one_of(outline.measures.iter().map(|measure| measure.name).collect());
    let dimension = one_of(outline.groupings().map(|dimension| dimension.name).collect());
    let measures: String =
        outline.measures.iter().map(|measure| entry(&measure.column())).collect();
    let dimensions = outline.groupings().map(|dimension| match &dimension.holds {
        Holds::Choices(values) => format!("{} [{}]", entry(&dimension.shown), values.join(", ")),
        _ => entry(&dimension.shown),
    });
    let dimensions: String = dimensions.collect();
    let groupings = outline.groupings().count();
    let time = outline.dimensions.iter().find(|it| it.is_the_time()).map_or("", |it| it.name);
    let mut schema = json_schema!({
        "type": "object",
        "properties": {
            "measures": {
                "description": format!("What to work out.{measures}"),
                "type": "array", "items": measure, "minItems": 1, "maxItems": 5, "uniqueItems": true,
            },
            "by": {
                "description": format!("What to group by. For time, use grain.{dimensions}"),
                "type": "array", "items": dimension, "maxItems": groupings.min(2), "uniqueItems": true,
            },
            "grain": {
                "description": format!("One row for each such unit of `{time}`. Weeks start on Monday."),
                "type": "string", "enum": Grain::ALL,
            },
            "since": {
                "description": "The first day: a date like 2026-01-31, or a count of days, weeks, months, quarters or years like -30d, -8w, -6m, -2q, -1y. The current one counts, so -1d is today and -1m is the first of this month.",
                "type": "string", "maxLength": 32, "default": DEFAULT_SINCE,
            },
            "until": {
                "description": "The last day, included: a date, or today.",
                "type": "string", "maxLength": 32, "default": "today",
            },
            "filters": {
                "description": "Counts only rows that have one of the values, or with exclude, none of them. Text must match exactly.",
                "type": "array", "maxItems": if groupings == 0 { 0 } else { 5 },
                "items": {
                    "type": "object",
                    "properties": {
                        "dimension": dimension,
                        "values": {
                            "type": "array", "items": { "type": "string", "maxLength": 255 },
                            "minItems": 1, "maxItems": 20,
                        },
                        "exclude": { "type": "boolean", "default": false },
                    },
                    "required": ["dimension", "values"],
                    "additionalProperties": false,
                    mark::STRICT: true,
                },
            },
            "compare": {
                "description": "Adds NAME_previous and NAME_change, against the period before, for each measure but a ratio.",
                "type": "boolean", "default": false,
            },
            "sort": {
                "description": "A column of the answer. By default the time, or without a grain, the first measure.",
                "type": "string", "maxLength": 64,
            },
            "ascending": {
                "description": "By default a measure descends, and a dimension ascends.",
                "type": "boolean",
            },
            "limit": {
                "description": "The most rows. With a grain, every row comes back.",
                "type": "integer", "minimum": 1, "maximum": outline.max_rows,
                "default": DEFAULT_LIMIT.min(outline.max_rows),
            },
        },
        "required": ["measures"],
        "additionalProperties": false,
        // A misspelt `filters` that was merely cut would give a wrong answer that looks right.
        mark::STRICT: true,
    });
    if !outline.description.trim().is_empty() {
        schema.insert("description".into(), outline.description.trim().into());
    }
    schema
}

/// A line of the list of names that a field takes.
fn entry(column: &Column) -> String {
    let Column { key, label, kind, description, .. } = column;
    let words = &description.as_ref().unwrap_or(label).text;
    format!("\n{key} ({}): {words}", format!("{kind:?}").to_lowercase())
}

impl<A, D> Clone for Question<A, D> {
    fn clone(&self) -> Self {
        Self { asked: self.asked.clone(), dataset: PhantomData }
    }
}

impl<A, D> fmt::Debug for Question<A, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.asked.fmt(f)
    }
}
