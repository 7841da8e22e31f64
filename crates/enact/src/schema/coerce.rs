//! Converts input values to the types that a schema expects, without losing information.
//!
//! Each function returns `None` if it has nothing to convert, or if it would have to guess or
//! round. The value then stays as it was sent, and validation decides whether to accept it.

use serde_json::{Number, Value};

/// 2^53. A float of this size or more may be the result of rounding a different integer.
const FIRST_INEXACT_FLOAT: f64 = 9_007_199_254_740_992.0;

/// Converts `12.0`, `"12"` or `"12.0"` to an integer.
pub(super) fn integer(value: &Value) -> Option<Value> {
    match value {
        Value::Number(number) if number.is_f64() => {
            let float = number.as_f64()?;
            (float.fract() == 0.0 && float.abs() < FIRST_INEXACT_FLOAT)
                .then(|| (float as i64).into())
        }
        Value::String(text) => {
            let (whole, fraction) = text.trim().split_once('.').unwrap_or((text.trim(), ""));
            fraction.bytes().all(|digit| digit == b'0').then(|| parse_integer(whole))?
        }
        _ => None,
    }
}

/// Converts a string to a number. It rejects an integer that does not fit in 64 bits, NaN,
/// infinity, and a number so small that it would become zero.
pub(super) fn number(value: &Value) -> Option<Value> {
    let text = value.as_str()?.trim();
    if text.trim_start_matches(['+', '-']).bytes().all(|byte| byte.is_ascii_digit()) {
        return parse_integer(text);
    }

    let float: f64 = text.parse().ok()?;
    let digits = text.split(['e', 'E']).next()?;
    let underflowed = float == 0.0 && digits.contains(|digit| ('1'..='9').contains(&digit));
    Number::from_f64(float).filter(|_| !underflowed).map(Value::Number)
}

/// Converts `"true"` or `"false"` to a boolean.
///
/// With `accepts_switches`, it also converts the values that HTML forms and shells send: `1`, `0`,
/// `on` and `off`.
pub(super) fn boolean(value: &Value, accepts_switches: bool) -> Option<Value> {
    let text = match value {
        Value::String(text) if text.len() < 16 => text.trim().to_ascii_lowercase(),
        Value::Number(number) => number.to_string(),
        _ => return None,
    };

    match text.as_str() {
        "true" => Some(true.into()),
        "false" => Some(false.into()),
        "1" | "on" if accepts_switches => Some(true.into()),
        "0" | "off" if accepts_switches => Some(false.into()),
        _ => None,
    }
}

/// Returns the enum value that `value` matches when ASCII case and surrounding whitespace are
/// ignored. It returns `None` unless exactly one value matches.
pub(super) fn enum_value(value: &Value, allowed: &[String]) -> Option<Value> {
    let text = value.as_str()?.trim();
    let mut matching = allowed.iter().filter(|option| option.trim().eq_ignore_ascii_case(text));
    matching.next().filter(|_| matching.next().is_none()).map(|option| option.as_str().into())
}

/// Takes the values out of an object whose keys are all indexes, in the order of those indexes. The
/// form keys `tags[0]` and `tags[1]` produce such an object.
pub(super) fn indexed_items(value: &mut Value) -> Option<Vec<Value>> {
    let entries = value.as_object_mut()?;
    let indexes: Vec<u64> = entries.keys().map(|key| key.parse().ok()).collect::<Option<_>>()?;

    let mut items: Vec<_> =
        indexes.into_iter().zip(entries.values_mut().map(Value::take)).collect();
    items.sort_by_key(|(index, _)| *index);

    Some(items.into_iter().map(|(_, item)| item).collect())
}

/// Parses an integer that fits in an `i64` or a `u64`.
fn parse_integer(text: &str) -> Option<Value> {
    text.parse::<i64>().map(Value::from).or_else(|_| text.parse::<u64>().map(Value::from)).ok()
}
