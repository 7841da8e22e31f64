//! Compares what Enact returned with what was expected, and describes the first difference.

use serde_json::Value;

/// An error describes a difference.
pub type Verdict<T = ()> = Result<T, String>;

/// Allows for floating-point error in a quotient. It is far too small to hide a cent or a second.
const RELATIVE_TOLERANCE: f64 = 1e-12;

pub fn expect_same(what: &str, actual: &Value, expected: &Value) -> Verdict {
    if let (Value::Array(actual), Value::Array(expected)) = (actual, expected) {
        for (place, (actual, expected)) in actual.iter().zip(expected).enumerate() {
            if !is_same(actual, expected) {
                return Err(difference(&format!("{what}[{place}]"), actual, expected));
            }
        }
        if actual.len() != expected.len() {
            return Err(difference(&format!("length of {what}"), actual.len(), expected.len()));
        }
    }

    if is_same(actual, expected) { Ok(()) } else { Err(difference(what, actual, expected)) }
}

pub fn expect_csv(file: &str, expected: &[Value]) -> Verdict {
    let records: Result<Vec<_>, _> = csv::Reader::from_reader(file.as_bytes()).records().collect();
    let records = records.map_err(|error| format!("the CSV is malformed: {error}"))?;

    for (place, (record, row)) in records.iter().zip(expected).enumerate() {
        let cells = row.as_object().unwrap();
        let is_right = record.len() == cells.len()
            && record.iter().zip(cells.values()).all(|(text, cell)| is_written_as(cell, text));

        if !is_right {
            return Err(difference(&format!("CSV row {place}"), format!("{record:?}"), row));
        }
    }

    expect_same("number of CSV rows", &records.len().into(), &expected.len().into())
}

fn is_same(actual: &Value, expected: &Value) -> bool {
    match (actual, expected) {
        (Value::Number(_), Value::Number(_)) => is_close(actual.as_f64(), expected),
        (Value::Array(actual), Value::Array(expected)) => {
            actual.len() == expected.len()
                && actual.iter().zip(expected).all(|(actual, expected)| is_same(actual, expected))
        }
        (Value::Object(actual), Value::Object(expected)) => {
            actual.keys().eq(expected.keys())
                && actual.iter().all(|(key, actual)| is_same(actual, &expected[key]))
        }
        _ => actual == expected,
    }
}

fn is_written_as(cell: &Value, text: &str) -> bool {
    match cell {
        Value::Null => text.is_empty(),
        Value::String(expected) => text == expected,
        Value::Bool(expected) => text.parse() == Ok(*expected),
        _ => is_close(text.parse().ok(), cell),
    }
}

fn is_close(actual: Option<f64>, expected: &Value) -> bool {
    let (Some(actual), Some(expected)) = (actual, expected.as_f64()) else { return false };
    (actual - expected).abs() <= RELATIVE_TOLERANCE * expected.abs()
}

fn difference(what: &str, actual: impl ToString, expected: impl ToString) -> String {
    format!("{what}\n  actual:   {}\n  expected: {}", actual.to_string(), expected.to_string())
}
