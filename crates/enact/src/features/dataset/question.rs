//! A query to a dataset as the caller sends it, and the input schema that tells callers what they
//! can ask for.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::Dataset;
use super::calendar::Grain;
use super::dimension::DimensionType;
use super::outline::Outline;
use crate::core::app::App;
use crate::features::table::column::Column;
use crate::schema::mark;

/// The start of the period in a query that has no `since`.
pub(super) const DEFAULT_SINCE: &str = "-30d";
/// The largest number of rows for a query that has neither a `limit` nor a `grain`.
pub(super) const DEFAULT_LIMIT: usize = 50;

/// A query to the dataset `D`. It is the input of the dataset's action, and so is the type that
/// identifies that action.
///
/// To query a dataset from Rust, use `serde_json::from_value` to deserialize the same JSON that any
/// other caller sends. The [module documentation](crate::dataset) has an example.
#[doc(alias = "query")]
#[derive(Serialize, Deserialize)]
#[serde(transparent, bound = "")]
pub struct Question<A, D> {
    pub(super) input: QueryInput,
    #[serde(skip)]
    dataset: PhantomData<fn() -> (A, D)>,
}

/// The fields of a query, before its names and dates are resolved. The descriptions in [`schema`]
/// say what each field means.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct QueryInput {
    pub(super) measures: Vec<String>,
    pub(super) by: Vec<String>,
    pub(super) grain: Option<Grain>,
    pub(super) since: Option<String>,
    pub(super) until: Option<String>,
    pub(super) filters: Vec<FilterInput>,
    pub(super) compare: bool,
    pub(super) sort: Option<String>,
    pub(super) ascending: Option<bool>,
    pub(super) limit: Option<usize>,
}

/// One filter of a query, as the caller sent it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct FilterInput {
    pub(super) dimension: String,
    pub(super) values: Vec<String>,
    #[serde(default)]
    pub(super) exclude: bool,
}

/// Corrects forms of a query that can have only one meaning.
///
/// It splits names that are joined by commas and converts them to lower case, wraps a single item
/// in a list, and converts a number or a boolean in a filter's values to text.
pub(super) fn normalize(query: &mut Map<String, Value>) {
    for key in ["measures", "by"] {
        let Some(names) = query.get_mut(key) else { continue };
        let split = |name: Value| match name.as_str() {
            Some(names) => {
                names.split(',').map(|name| name.trim().to_ascii_lowercase().into()).collect()
            }
            None => vec![name],
        };
        *names = into_list(names.take()).into_iter().flat_map(split).collect();
    }

    let filters = query.get_mut("filters").and_then(Value::as_array_mut).into_iter().flatten();
    for values in filters.filter_map(|filter| filter.get_mut("values")) {
        let as_text = |value: Value| match value {
            Value::Number(_) | Value::Bool(_) => value.to_string().into(),
            other => other,
        };
        *values = into_list(values.take()).into_iter().map(as_text).collect();
    }
}

/// Returns the items of a list, or any other value as a list of one item.
fn into_list(value: Value) -> Vec<Value> {
    match value {
        Value::Array(list) => list,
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

/// Builds the input schema of a dataset's action from the dataset's definition.
fn schema<A: App>(outline: &Outline<A>) -> Schema {
    let one_of = |names: Vec<&str>| match names.is_empty() {
        true => json!({ "type": "string" }),
        false => json!({ "type": "string", "enum": names }),
    };
    let measure = one_of(outline.measures.iter().map(|measure| measure.name).collect());
    let dimension = one_of(outline.groupings().map(|dimension| dimension.name).collect());

    let measures: String =
        outline.measures.iter().map(|measure| describe_column(&measure.column())).collect();
    let dimensions = outline.groupings().map(|dimension| match &dimension.value_type {
        DimensionType::Choices(values) => {
            format!("{} [{}]", describe_column(&dimension.result_column), values.join(", "))
        }
        _ => describe_column(&dimension.result_column),
    });
    let dimensions: String = dimensions.collect();

    let grouping_count = outline.groupings().count();
    let time = outline
        .dimensions
        .iter()
        .find(|dimension| dimension.is_time())
        .map_or("", |dimension| dimension.name);

    let mut schema = json_schema!({
        "type": "object",
        "properties": {
            "measures": {
                "description": format!("What to work out.{measures}"),
                "type": "array", "items": measure, "minItems": 1, "maxItems": 5, "uniqueItems": true,
            },
            "by": {
                "description": format!("What to group by. For time, use grain.{dimensions}"),
                "type": "array", "items": dimension, "maxItems": grouping_count.min(2), "uniqueItems": true,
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
                "type": "array", "maxItems": if grouping_count == 0 { 0 } else { 5 },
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
        // If a misspelt `filters` were stripped, the result would be wrong but would look right.
        mark::STRICT: true,
    });

    if !outline.description.trim().is_empty() {
        schema.insert("description".into(), outline.description.trim().into());
    }
    schema
}

/// Returns the line that describes one measure or dimension in the description of a query's field.
fn describe_column(column: &Column) -> String {
    let Column { key, label, kind, description, .. } = column;
    let words = &description.as_ref().unwrap_or(label).text;
    format!("\n{key} ({}): {words}", format!("{kind:?}").to_lowercase())
}

impl<A, D> Clone for Question<A, D> {
    fn clone(&self) -> Self {
        Self { input: self.input.clone(), dataset: PhantomData }
    }
}

impl<A, D> fmt::Debug for Question<A, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.input.fmt(f)
    }
}
