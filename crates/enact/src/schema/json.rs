//! Bytes to JSON, within the limits, for every door.

use serde_json::Value;

use super::Object;
use crate::base::error::unreadable::Unreadable;
use crate::base::limits::Limits;

/// The bytes as text, less a byte-order mark.
pub(crate) fn text(bytes: &[u8]) -> Result<&str, Unreadable> {
    let text = str::from_utf8(bytes).map_err(|_| Unreadable::NotUtf8)?;
    Ok(text.strip_prefix('\u{feff}').unwrap_or(text))
}

/// An input's fields. No text at all is `{}`.
pub(crate) fn fields(bytes: &[u8], limits: &Limits) -> Result<Object, Unreadable> {
    match read(bytes, limits)? {
        Value::Object(fields) => Ok(fields),
        Value::Null => Ok(Object::new()),
        _ => Err(Unreadable::NotAnObject),
    }
}

/// A tool call's arguments, which a model may have wrapped in a string.
pub(crate) fn arguments(bytes: &[u8], limits: &Limits) -> Result<Object, Unreadable> {
    match serde_json::from_slice::<String>(bytes) {
        Ok(wrapped) => fields(wrapped.as_bytes(), limits),
        Err(_) => fields(bytes, limits),
    }
}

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

pub(crate) fn malformed(error: &serde_json::Error) -> Unreadable {
    Unreadable::Json { line: error.line(), column: error.column() }
}

/// serde_json's own limit is fixed at 128, so the brackets are counted first.
fn nests_deeper_than(json: &str, limit: usize) -> bool {
    let (mut depth, mut quoted, mut escaped) = (0_usize, false, false);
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
