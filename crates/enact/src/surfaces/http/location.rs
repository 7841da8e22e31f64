//! The `Location` header of a 201 response, which is built from the template in `Declare::created`.

use std::collections::HashMap;

use axum::extract::OriginalUri;
use http::request::Parts;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::base::text::json_text::JsonText;
use crate::base::text::link::SameHostLink;
use crate::core::catalog::validation::parameters_of;
use crate::schema::output::{OutputKind, OutputSchema};

/// The characters that are percent-encoded in a path segment.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Returns a message if `template` cannot always be filled from the route `path` and the output.
pub(super) fn config_error(template: &str, path: &str, output: &OutputSchema) -> Option<String> {
    if template.contains("{*") || fill(template, |_| Some("x".to_owned())).is_none() {
        return Some(format!(
            "`{template}` is not a location. Write one like `/teams/{{team}}/tasks/{{id}}`."
        ));
    }

    let root = Value::from(output.advertised.clone().unwrap_or_default());
    let is_scalar_field = |name: &str| {
        let is_required =
            root["required"].as_array().is_some_and(|all| all.iter().any(|it| it == name));
        is_required
            && matches!(root["properties"][name]["type"].as_str(), Some("string" | "integer"))
    };
    let mut has_scalar_output = output.form == OutputKind::Other && is_scalar_field("result");

    parameters_of(template).find_map(|name| {
        let is_in_route = parameters_of(path).any(|parameter| parameter == name);
        let is_in_output = output.form == OutputKind::Object && is_scalar_field(name);

        let problem = match (is_in_route, is_in_output) {
            (true, false) | (false, true) => return None,
            (false, false) if std::mem::take(&mut has_scalar_output) => return None,
            (false, false) => "is neither a parameter of its route nor a required string or integer field of its output",
            // The two normally have the same value, unless the name is as general as this.
            (true, true) if name == "id" => "is both a parameter of its route and a field of its output. Rename the route's parameter",
            (true, true) => return None,
        };
        Some(format!("`{{{name}}}` in its location {problem}."))
    })
}

/// Returns the location of a record that has just been created, or `None` if the output has a value
/// that cannot be part of a path, such as an empty string.
pub(super) fn of(
    template: &str,
    parameters: &[(String, String)],
    output: &JsonText,
    request: &Parts,
) -> Option<SameHostLink> {
    let fields: Option<HashMap<String, &RawValue>> = serde_json::from_str(output.get()).ok();

    let value_of = |name: &str| {
        if let Some((_, value)) = parameters.iter().rfind(|(parameter, _)| parameter == name) {
            return Some(value.clone());
        }

        // The JSON text of a number is used as it is, so that a large id is not rounded.
        let json = fields.as_ref().map_or(Some(output.get()), |all| Some(all.get(name)?.get()))?;
        Some(serde_json::from_str(json).unwrap_or_else(|_| json.to_owned()))
    };

    SameHostLink::parse(&format!(
        "{}{}",
        nesting_prefix(request),
        fill(template, value_of)?.as_str()
    ))
}

/// Replaces each parameter of `template` with its value, which is percent-encoded.
fn fill(template: &str, value_of: impl Fn(&str) -> Option<String>) -> Option<SameHostLink> {
    let mut pieces = template.split('{');
    let mut link = pieces.next()?.to_owned();

    for piece in pieces {
        let (name, text_after) = piece.split_once('}')?;
        let value = value_of(name).filter(|value| !value.is_empty())?;
        link.extend(utf8_percent_encode(&value, RESERVED));
        link.push_str(text_after);
    }
    SameHostLink::parse(&link)
}

/// Returns the path under which the app has nested Enact's router. It is empty if the router is not
/// nested.
fn nesting_prefix(request: &Parts) -> &str {
    let Some(OriginalUri(original)) = request.extensions.get() else { return "" };

    let own_path = request.uri.path().trim_end_matches('/');
    original.path().trim_end_matches('/').strip_suffix(own_path).unwrap_or_default()
}
