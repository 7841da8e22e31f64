//! An action's input from `--input` and `key=value`.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;

use serde_json::Value;

use crate::base::error::unreadable::Unreadable;
use crate::base::limits::Limits;
use crate::base::text::suggestion::did_you_mean;
use crate::schema::input::Input;
use crate::schema::pairs::{Pairs, bracketed};
use crate::schema::shape::Shape;
use crate::schema::{InputOrigin, json};
use crate::terminal::output::{Exit, Printed};

/// The bytes that `--input` names. It stops one byte past the limit, so an endless source ends.
pub(super) fn bytes(
    source: &str,
    stdin: &mut dyn Read,
    limits: &Limits,
) -> Result<Vec<u8>, Printed> {
    let read = |reader: &mut dyn Read| {
        let mut bytes = Vec::new();
        reader
            .take((limits.body_bytes as u64).saturating_add(1))
            .read_to_end(&mut bytes)
            .map(|_| bytes)
    };
    let (name, bytes) = match source.strip_prefix('@') {
        _ if source == "-" || source == "@-" => ("standard input", read(stdin)),
        Some(path) => (path, File::open(path).and_then(|mut file| read(&mut file))),
        None => return Ok(source.into()),
    };
    bytes.map_err(|error| Printed::message(Exit::Invalid, &format!("Cannot read {name}: {error}.")))
}

/// The JSON, with the pairs laid over it.
pub(super) fn assemble(
    json: &[u8],
    pairs: &[(String, String)],
    limits: &Limits,
) -> Result<Input, Unreadable> {
    let mut input = Value::Object(json::fields(json, limits)?);
    let in_pairs: usize = pairs.iter().map(|(key, value)| key.len() + value.len()).sum();
    if json.len() + in_pairs > limits.body_bytes {
        return Err(Unreadable::TooLarge { limit: limits.body_bytes });
    }
    let mut over = Pairs::new(limits);
    for (key, value) in pairs {
        over.insert(key.split('.').flat_map(bracketed), value.as_str().into())?;
    }
    lay_over(&mut input, over.fields.into())?;
    let Value::Object(fields) = input else { return Err(Unreadable::NotAnObject) };
    Ok(Input::new(fields, if pairs.is_empty() { InputOrigin::Json } else { InputOrigin::Pairs }))
}

/// A dotted key changes the one value that it names. An index past a list's end adds to it.
fn lay_over(under: &mut Value, over: Value) -> Result<(), Unreadable> {
    match (under, over) {
        (Value::Object(under), Value::Object(over)) => over
            .into_iter()
            .try_for_each(|(key, value)| lay_over(under.entry(key).or_insert(Value::Null), value)),
        (Value::Array(under), Value::Object(over)) => {
            let indexed = over.into_iter().map(|(key, value)| Some((key.parse().ok()?, value)));
            let indexed: Option<BTreeMap<usize, Value>> = indexed.collect();
            let length = under.len();
            for (index, value) in indexed.ok_or(Unreadable::MissingIndex)? {
                match under[..length].get_mut(index) {
                    Some(item) => lay_over(item, value)?,
                    None => under.push(value),
                }
            }
            Ok(())
        }
        (under, over) => {
            *under = over;
            Ok(())
        }
    }
}

/// Other doors drop an unknown key. Here a person typed it, and would rather hear of the slip.
pub(super) fn refuse_unknown_keys(input: &Input, shape: &Shape) -> Result<(), Printed> {
    let fields = input.fields.clone().into();
    let Some((path, known)) = shape.unknown_key(&fields) else { return Ok(()) };
    let hint = did_you_mean(path.rsplit('.').next().unwrap_or(&path), known.iter().copied());
    let hint = if hint.is_empty() && !known.is_empty() {
        format!(" There are: {}.", known.join(", "))
    } else {
        hint
    };
    Err(Printed::message(Exit::Invalid, &format!("The action has no field {path:?}.{hint}")))
}

pub(super) fn pair(argument: &str) -> Result<(String, String), &'static str> {
    // A script saved on Windows hands its last argument over with the line's carriage return.
    let (key, value) =
        argument.trim_end_matches('\r').split_once('=').ok_or("write it as key=value")?;
    Ok((key.trim().to_owned(), value.to_owned()))
}
