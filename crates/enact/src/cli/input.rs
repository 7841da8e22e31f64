//! An action's input from `--input` and `key=value`.

use std::fs::File;
use std::io::Read;

use super::printed::{Exit, Printed};
use crate::schema::input::Input;
use crate::schema::shape::Shape;
use crate::schema::{Dialect, json, pairs};
use crate::words::limits::Limits;
use crate::words::suggestion::did_you_mean;
use crate::words::unreadable::Unreadable;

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
    let mut fields = json::fields(json, limits)?;
    let mut over = serde_json::Map::new();
    if json.len() + pairs.iter().map(|(key, value)| key.len() + value.len()).sum::<usize>()
        > limits.body_bytes
    {
        return Err(Unreadable::TooLarge { limit: limits.body_bytes });
    }
    for (key, value) in pairs {
        pairs::insert(
            &mut over,
            key.split('.').flat_map(pairs::bracketed),
            value.as_str().into(),
            limits,
        )?;
    }
    lay_over(&mut fields, over);
    Ok(Input::new(fields, if pairs.is_empty() { Dialect::Json } else { Dialect::Pairs }))
}

fn lay_over(
    under: &mut serde_json::Map<String, serde_json::Value>,
    over: serde_json::Map<String, serde_json::Value>,
) {
    use serde_json::Value::Object;

    for (key, value) in over {
        match (under.get_mut(&key), value) {
            (Some(Object(under)), Object(over)) => lay_over(under, over),
            (_, value) => drop(under.insert(key, value)),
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
