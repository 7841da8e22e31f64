//! The fields of a query as the caller sends them, before its names and dates are resolved.
//!
//! The descriptions in [`schema`](super::schema) say what each field means. A field that has its
//! default value is not serialized, because the dataset may not offer that field.

use std::ops::Not;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use crate::features::dataset::bounds::Comparison;
use crate::features::dataset::time::calendar::Grain;
use crate::features::list::Cursor;

/// The start of the period in a query that has no `since`.
pub(crate) const DEFAULT_SINCE: &str = "-30d";
/// The value of `since` in a query about all time.
pub(crate) const ALL_TIME: &str = "all";
/// The largest number of rows for a query that has neither a `limit` nor a `grain`.
pub(crate) const DEFAULT_LIMIT: usize = 50;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct QueryInput {
    pub(crate) measures: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) by: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) time: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) grain: Option<Grain>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) since: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) until: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) filters: Vec<FilterInput>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) having: Vec<HavingInput>,
    #[serde(skip_serializing_if = "Not::not")]
    pub(crate) compare: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) sort: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) ascending: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) limit: Option<usize>,
    #[serde(skip_serializing_if = "Not::not")]
    pub(crate) totals: bool,
    #[serde(skip_serializing_if = "Not::not")]
    pub(crate) other: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) cursor: Option<Cursor>,
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "drill_down_or_switch")]
    pub(crate) drill_down: Option<DrillDownInput>,
}

/// One item of `filters`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct FilterInput {
    pub(crate) dimension: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) values: Vec<Option<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) contains: Option<String>,
    #[serde(flatten)]
    pub(crate) bounds: BoundsInput,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(crate) exclude: bool,
}

/// One item of `having`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct HavingInput {
    pub(crate) measure: String,
    #[serde(flatten)]
    pub(crate) bounds: BoundsInput,
}

/// The bounds in a filter or in a condition on a measure.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct BoundsInput {
    #[serde(skip_serializing_if = "Option::is_none")]
    min: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    above: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    below: Option<f64>,
}

/// The value of `drill_down`, which names a cell of the result.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct DrillDownInput {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) row: Vec<Option<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) column: Option<String>,
}

impl BoundsInput {
    /// Returns the bounds that the caller gave.
    pub(crate) fn given(&self) -> Vec<(Comparison, f64)> {
        let all = [
            (Comparison::AtLeast, self.min),
            (Comparison::Above, self.above),
            (Comparison::AtMost, self.max),
            (Comparison::Below, self.below),
        ];
        all.into_iter().filter_map(|(comparison, bound)| Some((comparison, bound?))).collect()
    }
}

/// Deserializes `drill_down`, which can also be `true` or `false`. Rust code deserializes a query
/// without [`normalize`], and may still use that short form.
fn drill_down_or_switch<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<DrillDownInput>, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::Bool(is_on) => Ok(is_on.then(DrillDownInput::default)),
        mut cell => {
            normalize_row(&mut cell);
            Option::deserialize(cell).map_err(serde::de::Error::custom)
        }
    }
}

/// Corrects forms of a query that can have only one meaning.
///
/// It splits names that are joined by commas and converts them to lower case, wraps a single item
/// in a list, and converts a number or a boolean among a dimension's values to text.
pub(crate) fn normalize(query: &mut Map<String, Value>) {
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
    for filter in filters.filter_map(Value::as_object_mut) {
        normalize_filter(filter);
    }

    normalize_drill_down(query);
}

fn normalize_filter(filter: &mut Map<String, Value>) {
    // A model that must send every field sends an empty list beside the condition that it means.
    let has_another_condition =
        ["contains", "min", "max", "above", "below"].iter().any(|key| filter.contains_key(*key));
    if has_another_condition && filter.get("values").is_some_and(|it| *it == Value::Array(vec![])) {
        filter.shift_remove("values");
    }

    if let Some(values) = filter.get_mut("values") {
        *values = into_list(values.take()).into_iter().map(as_text).collect();
    }
    if let Some(text) = filter.get_mut("contains") {
        *text = as_text(text.take());
    }
}

/// Replaces `true` with an object that names no cell, and removes `false`.
fn normalize_drill_down(query: &mut Map<String, Value>) {
    let Some(drill_down) = query.get_mut("drill_down") else { return };

    match &*as_text(drill_down.clone()).as_str().unwrap_or_default().trim().to_ascii_lowercase() {
        "true" => *drill_down = Map::new().into(),
        "false" => drop(query.shift_remove("drill_down")),
        _ => normalize_row(drill_down),
    }
}

fn normalize_row(drill_down: &mut Value) {
    if let Some(row) = drill_down.get_mut("row") {
        *row = into_list(row.take()).into_iter().map(as_text).collect();
    }
}

/// Returns the items of a list, or any other value as a list of one item.
fn into_list(value: Value) -> Vec<Value> {
    match value {
        Value::Array(list) => list,
        one => vec![one],
    }
}

/// Converts a number or a boolean to text, and returns any other value as it is.
fn as_text(value: Value) -> Value {
    match value {
        Value::Number(_) | Value::Bool(_) => value.to_string().into(),
        other => other,
    }
}
