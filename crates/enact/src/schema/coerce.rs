//! Conversions that lose nothing. Each gives `None` where it would have to guess or round.

use serde_json::{Number, Value};

/// From here on a float may already be the rounding of another integer.
const FIRST_INEXACT_FLOAT: f64 = 9_007_199_254_740_992.0;

pub(super) fn integer(value: &Value) -> Option<Value> {
    match value {
        Value::Number(number) if number.is_f64() => {
            let float = number.as_f64()?;
            (float.fract() == 0.0 && float.abs() < FIRST_INEXACT_FLOAT)
                .then(|| (float as i64).into())
        }
        Value::String(text) => {
            let (whole, fraction) = text.trim().split_once('.').unwrap_or((text.trim(), ""));
            fraction.bytes().all(|digit| digit == b'0').then(|| whole_number(whole))?
        }
        _ => None,
    }
}

pub(super) fn number(value: &Value) -> Option<Value> {
    let text = value.as_str()?.trim();
    if text.trim_start_matches(['+', '-']).bytes().all(|byte| byte.is_ascii_digit()) {
        return whole_number(text);
    }
    let float: f64 = text.parse().ok()?;
    let digits = text.split(['e', 'E']).next()?;
    let underflowed = float == 0.0 && digits.contains(|digit| ('1'..='9').contains(&digit));
    Number::from_f64(float).filter(|_| !underflowed).map(Value::Number)
}

/// `switches` admits what forms and shells send: `1`, `0`, `on` and `off`.
pub(super) fn boolean(value: &Value, switches: bool) -> Option<Value> {
    let text = match value {
        Value::String(text) if text.len() < 16 => text.trim().to_ascii_lowercase(),
        Value::Number(number) => number.to_string(),
        _ => return None,
    };
    match text.as_str() {
        "true" => Some(true.into()),
        "false" => Some(false.into()),
        "1" | "on" if switches => Some(true.into()),
        "0" | "off" if switches => Some(false.into()),
        _ => None,
    }
}

/// The one word that `value` is, in whatever case and with whatever space around it.
pub(super) fn word(value: &Value, words: &[String]) -> Option<Value> {
    let text = value.as_str()?.trim();
    let mut meant = words.iter().filter(|word| word.trim().eq_ignore_ascii_case(text));
    meant.next().filter(|_| meant.next().is_none()).map(|word| word.as_str().into())
}

/// The items of an object whose keys are all indexes, as `tags[0]` and `tags[1]` make one.
pub(super) fn indexed_items(value: &mut Value) -> Option<Vec<Value>> {
    let entries = value.as_object_mut()?;
    let indexes: Vec<u64> = entries.keys().map(|key| key.parse().ok()).collect::<Option<_>>()?;
    let mut items: Vec<_> =
        indexes.into_iter().zip(entries.values_mut().map(Value::take)).collect();
    items.sort_by_key(|(index, _)| *index);
    Some(items.into_iter().map(|(_, item)| item).collect())
}

fn whole_number(text: &str) -> Option<Value> {
    text.parse::<i64>().map(Value::from).or_else(|_| text.parse::<u64>().map(Value::from)).ok()
}
