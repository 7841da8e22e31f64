//! Parses JSON for every surface, and enforces the limits on size and nesting.

use serde_json::Value;

use super::Object;
use crate::base::error::unreadable::Unreadable;
use crate::base::limits::Limits;

/// Decodes UTF-8, and removes a byte-order mark from the start.
pub(crate) fn text(bytes: &[u8]) -> Result<&str, Unreadable> {
    let text = str::from_utf8(bytes).map_err(|_| Unreadable::NotUtf8)?;
    Ok(text.strip_prefix('\u{feff}').unwrap_or(text))
}

/// Parses the fields of an input from a JSON object. An empty body and `null` both count as `{}`.
pub(crate) fn fields(bytes: &[u8], limits: &Limits) -> Result<Object, Unreadable> {
    match read(bytes, limits)? {
        Value::Object(fields) => Ok(fields),
        Value::Null => Ok(Object::new()),
        _ => Err(Unreadable::NotAnObject),
    }
}

/// Parses the arguments of a tool call. A model may have wrapped the JSON object in a string.
pub(crate) fn arguments(bytes: &[u8], limits: &Limits) -> Result<Object, Unreadable> {
    match serde_json::from_slice::<String>(bytes) {
        Ok(wrapped) => fields(wrapped.as_bytes(), limits),
        Err(_) => fields(bytes, limits),
    }
}

/// Parses any JSON value within the limits. Text that is empty or only whitespace counts as null.
pub(super) fn read(bytes: &[u8], limits: &Limits) -> Result<Value, Unreadable> {
    if bytes.len() > limits.body_bytes {
        return Err(Unreadable::TooLarge { limit: limits.body_bytes });
    }

    let text = text(bytes)?;
    if text.trim_ascii().is_empty() {
        return Ok(Value::Null);
    }

    if nests_deeper_than(text, limits.nesting) {
        return Err(Unreadable::TooDeep { limit: limits.nesting });
    }
    serde_json::from_str(text).map_err(|error| malformed(&error))
}

/// Converts a syntax error to an error that contains only its line and column.
pub(crate) fn malformed(error: &serde_json::Error) -> Unreadable {
    Unreadable::Json { line: error.line(), column: error.column() }
}

/// Returns whether the JSON's objects and lists are nested more than `limit` levels deep.
///
/// serde_json's own limit is fixed at 128, so Enact counts the brackets before parsing.
fn nests_deeper_than(json: &str, limit: usize) -> bool {
    let mut depth = 0_usize;
    let mut quoted = false;
    let mut escaped = false;

    json.bytes().any(|byte| {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = quoted,
            b'"' => quoted = !quoted,
            b'[' | b'{' if !quoted => depth += 1,
            b']' | b'}' if !quoted => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > limit
    })
}
