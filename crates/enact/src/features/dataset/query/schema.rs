//! Builds the input schema that tells callers what they can ask of a dataset.
//!
//! A model reads the schema in every request, so it has only what the dataset's definition offers.
//! The schema is also what makes everything else invalid.

use schemars::{Schema, json_schema};
use serde_json::{Map, Value, json};

use super::input::{DEFAULT_LIMIT, DEFAULT_SINCE};
use crate::features::dataset::definition::Definition;
use crate::features::dataset::definition::capability::Capability;
use crate::features::dataset::definition::dimension::{Band, Dimension, DimensionType};
use crate::features::dataset::time::calendar::Grain;
use crate::features::table::cell::MAX_TEXT_CHARACTERS;
use crate::features::table::column::{Column, ColumnType};
use crate::schema::mark;

/// The longest text in a filter.
const MAX_FILTER_CHARACTERS: usize = 255;

/// Builds the input schema of a dataset's action.
pub(crate) fn of(definition: &Definition) -> Schema {
    let has_time = definition.has_time();
    let can = |capability| definition.can(capability);
    let can_group = definition.groupings().next().is_some();

    let fields = [
        ("measures", Some(measures(definition))),
        ("by", Some(by(definition))),
        ("time", (definition.times().count() > 1).then(|| time(definition))),
        ("grain", has_time.then(|| grain(definition))),
        ("since", has_time.then(|| since(definition))),
        ("until", has_time.then(until)),
        ("filters", Some(filters(definition))),
        ("having", can(Capability::Having).then(|| having(definition))),
        ("compare", has_time.then(compare)),
        ("sort", Some(sort())),
        ("ascending", Some(ascending())),
        ("limit", Some(limit(definition))),
        ("totals", can(Capability::Totals).then(totals)),
        ("other", (can(Capability::Other) && can_group).then(other)),
        ("cursor", can(Capability::Paging).then(cursor)),
        ("drill_down", (!definition.drill_down.is_empty()).then(|| drill_down(definition))),
    ];

    let mut schema = json_schema!({
        "type": "object",
        "properties": offered(fields),
        "required": ["measures"],
        "additionalProperties": false,
        // If a misspelt `filters` were stripped, the result would be wrong but would look right.
        mark::STRICT: true,
    });

    let description = definition.description.trim();
    if !description.is_empty() {
        schema.insert("description".into(), description.into());
    }
    schema
}

fn measures(definition: &Definition) -> Value {
    let measures = &definition.measures;
    let lines: String = measures.iter().map(|measure| describe(&measure.column())).collect();

    json!({
        "description": format!("What to work out.{lines}"),
        "type": "array",
        "items": one_of(measures.iter().map(|measure| measure.name)),
        "minItems": 1,
        "maxItems": 5,
        "uniqueItems": true,
    })
}

fn by(definition: &Definition) -> Value {
    let about_time = if definition.has_time() { " For time, use grain." } else { "" };
    let lines: String = definition.groupings().map(describe_dimension).collect();

    json!({
        "description": format!("What to group by.{about_time}{lines}"),
        "type": "array",
        "items": one_of(definition.groupings().map(|dimension| dimension.name)),
        "maxItems": definition.groupings().count().min(2),
        "uniqueItems": true,
    })
}

fn time(definition: &Definition) -> Value {
    let names: Vec<_> = definition.times().map(|time| time.name).collect();
    let lines: String = definition.times().map(describe_dimension).collect();

    json!({
        "description": format!("Which time since, until and grain apply to.{lines}"),
        "type": "string",
        "enum": names,
        "default": names.first(),
    })
}

fn grain(definition: &Definition) -> Value {
    let names: Vec<_> = definition.times().map(|time| time.name).collect();
    let time = if let [only] = &*names { only } else { "time" };
    let weeks = if definition.has_week_start { "" } else { " Weeks start on Monday." };

    let has_instants = definition.times().any(|time| time.value_type == DimensionType::Instants);
    let hour = (has_instants && definition.can(Capability::Hours)).then_some(Grain::Hour);

    json!({
        "description": format!("One row for each such unit of `{time}`.{weeks}"),
        "type": "string",
        "enum": Vec::from_iter(hour.into_iter().chain(Grain::OF_DAYS)),
    })
}

fn since(definition: &Definition) -> Value {
    let all_time = if definition.can(Capability::AllTime) { " For all time, say all." } else { "" };

    json!({
        "description": format!(
            "The first day: a date like 2026-01-31, or a count of days, weeks, months, quarters or \
             years like -30d, -8w, -6m, -2q, -1y. The current one counts, so -1d is today and -1m is \
             the first of this month.{all_time}"
        ),
        "type": "string",
        "maxLength": 32,
        "default": DEFAULT_SINCE,
    })
}

fn until() -> Value {
    json!({
        "description": "The last day, included: a date, or today.",
        "type": "string",
        "maxLength": 32,
        "default": "today",
    })
}

fn filters(definition: &Definition) -> Value {
    let has_search =
        definition.can(Capability::TextSearch) && definition.groupings().any(Dimension::is_text);
    let has_ranges = definition.groupings().any(Dimension::is_number);
    let has_nulls = definition.can(Capability::NullFilters);

    let description = [
        (true, "Counts only rows that have one of the values, or with exclude, none of them."),
        (true, "Text must match exactly."),
        (has_nulls, "Null matches rows that have no value."),
        (has_search, "In place of values, contains matches part of a text in any case."),
        (has_search, "To find how a value is spelt, use contains and group by its dimension."),
        (has_ranges, "For a number, give bounds in place of values."),
    ];
    let description: Vec<_> =
        description.into_iter().filter_map(|(applies, text)| applies.then_some(text)).collect();

    let searched_text = json!({ "type": "string", "maxLength": MAX_FILTER_CHARACTERS });
    let value = group_value(MAX_FILTER_CHARACTERS, has_nulls);
    let mut fields = offered([
        ("dimension", Some(one_of(definition.groupings().map(|dimension| dimension.name)))),
        ("values", Some(json!({ "type": "array", "items": value, "minItems": 1, "maxItems": 20 }))),
        ("contains", has_search.then_some(searched_text)),
    ]);
    fields.extend(bounds().filter(|_| has_ranges));
    fields.insert("exclude".into(), json!({ "type": "boolean", "default": false }));

    let required: &[&str] =
        if has_search || has_ranges { &["dimension"] } else { &["dimension", "values"] };
    json!({
        "description": description.join(" "),
        "type": "array",
        "maxItems": if definition.groupings().next().is_some() { 5 } else { 0 },
        "items": {
            "type": "object",
            "properties": fields,
            "required": required,
            "additionalProperties": false,
            mark::STRICT: true,
        },
    })
}

fn having(definition: &Definition) -> Value {
    let measures = definition.measures.iter().filter(|measure| !measure.is_running_total());
    let mut fields = offered([("measure", Some(one_of(measures.map(|measure| measure.name))))]);
    fields.extend(bounds());

    json!({
        "description": "Keeps only the rows of the answer whose measure is within the bounds. min and \
            max include the bound, and above and below do not. 25% is 0.25.",
        "type": "array",
        "maxItems": 5,
        "items": {
            "type": "object",
            "properties": fields,
            "required": ["measure"],
            "additionalProperties": false,
            mark::STRICT: true,
        },
    })
}

fn compare() -> Value {
    switch(
        "Adds NAME_previous and NAME_change, against the period before, for each measure but a ratio.",
    )
}

fn sort() -> Value {
    json!({
        "description": "A column of the answer. By default the time, or without a grain, the first measure.",
        "type": "string",
        "maxLength": 64,
    })
}

fn ascending() -> Value {
    json!({
        "description": "By default a measure descends, and a dimension ascends.",
        "type": "boolean",
    })
}

fn limit(definition: &Definition) -> Value {
    json!({
        "description": "The most rows. With a grain, every row comes back.",
        "type": "integer",
        "minimum": 1,
        "maximum": definition.max_rows,
        "default": DEFAULT_LIMIT.min(definition.max_rows),
    })
}

fn totals() -> Value {
    switch("Adds totals over all groups, including those that limit or having leaves out.")
}

fn other() -> Value {
    switch("Keeps the top limit groups, even with a grain, and combines the rest as other.")
}

fn cursor() -> Value {
    json!({
        "description": "The `next_cursor` of the previous page. Leave it out for the first page.",
        "type": "string",
        mark::CURSOR: true,
    })
}

fn drill_down(definition: &Definition) -> Value {
    json!({
        "description": format!(
            "Lists the records behind the figures in place of the figures, with the columns {}. Leave \
             it out for figures, and send {{}} for every record that passes the filters.",
            definition.drill_down.join(", "),
        ),
        "type": "object",
        "properties": {
            "row": {
                "description": "Only one row of the figures: its time if there is a grain, and then its value for each of by.",
                "type": "array",
                "items": group_value(MAX_TEXT_CHARACTERS, true),
                "maxItems": 3,
            },
            "column": {
                "description": "Only the records that this measure counts.",
                "type": "string",
                "maxLength": 64,
            },
        },
        "additionalProperties": false,
        mark::STRICT: true,
    })
}

/// Returns the fields that have a schema.
pub(crate) fn offered<const N: usize>(fields: [(&str, Option<Value>); N]) -> Map<String, Value> {
    fields.into_iter().filter_map(|(name, schema)| Some((name.to_owned(), schema?))).collect()
}

/// Returns the fields that put bounds on a number.
fn bounds() -> impl Iterator<Item = (String, Value)> {
    let field = |name: &str| (name.to_owned(), json!({ "type": "number" }));
    ["min", "max", "above", "below"].into_iter().map(field)
}

fn switch(description: &str) -> Value {
    json!({ "description": description, "type": "boolean", "default": false })
}

fn one_of(names: impl Iterator<Item = &'static str>) -> Value {
    match Vec::from_iter(names) {
        names if names.is_empty() => json!({ "type": "string" }),
        names => json!({ "type": "string", "enum": names }),
    }
}

/// Returns the schema of a group's value. Empty text and null are different groups.
fn group_value(max_length: usize, may_be_null: bool) -> Value {
    let text = json!({ "type": "string", "maxLength": max_length, mark::KEEPS_BLANK: true });
    if may_be_null { json!({ "anyOf": [text, { "type": "null" }] }) } else { text }
}

/// Returns the line that describes a dimension, with its values if they are known.
fn describe_dimension(dimension: &Dimension) -> String {
    let line = describe(&dimension.column());
    let bands: Vec<_> = dimension.bands.iter().map(describe_band).collect();

    match &dimension.value_type {
        DimensionType::Choices(values) => format!("{line} [{}]", values.join(", ")),
        _ if !bands.is_empty() => format!("{line}, in bands of a number [{}]", bands.join(", ")),
        _ => line,
    }
}

/// Describes a band as, for example, `medium (min 3 below 8)`.
fn describe_band(band: &Band) -> String {
    let bounds = band.bounds.iter().flat_map(|bounds| &bounds.0);
    let bounds: Vec<_> =
        bounds.map(|(comparison, bound)| format!("{} {bound}", comparison.field())).collect();
    format!("{} ({})", band.label, bounds.join(" "))
}

/// Returns the line that describes one measure or dimension in the description of a query's field.
fn describe(column: &Column) -> String {
    let Column { key, label, kind, description, .. } = column;
    let text = &description.as_ref().unwrap_or(label).text;
    let kind = match kind {
        ColumnType::Duration => "seconds".to_owned(),
        kind => format!("{kind:?}").to_lowercase(),
    };
    format!("\n{key} ({kind}): {text}")
}
