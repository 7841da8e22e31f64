//! Builds an action's input from the `--input` flag and the `key=value` arguments of `run`.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;

use serde_json::Value;

use crate::base::error::unreadable::Unreadable;
use crate::base::limits::Limits;
use crate::base::text::suggestion::did_you_mean;
use crate::schema::input::Input;
use crate::schema::pairs::{Pairs, key_segments};
use crate::schema::shape::Shape;
use crate::schema::{InputOrigin, json};
use crate::terminal::output::{CommandResult, Exit};

/// Returns the JSON that `--input` gives: the argument itself, a file (`@FILE`) or standard input
/// (`-`). Reading stops one byte past the size limit, so that an endless source cannot hang the
/// command.
pub(super) fn read_source(
    source: &str,
    stdin: &mut dyn Read,
    limits: &Limits,
) -> Result<Vec<u8>, CommandResult> {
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
    bytes.map_err(|error| {
        CommandResult::message(Exit::Invalid, &format!("Cannot read {name}: {error}."))
    })
}

/// Parses the JSON, and then overrides its fields with the `key=value` pairs.
pub(super) fn assemble(
    json: &[u8],
    pairs: &[(String, String)],
    limits: &Limits,
) -> Result<Input, Unreadable> {
    let mut input = Value::Object(json::fields(json, limits)?);

    let pair_bytes: usize = pairs.iter().map(|(key, value)| key.len() + value.len()).sum();
    if json.len() + pair_bytes > limits.body_bytes {
        return Err(Unreadable::TooLarge { limit: limits.body_bytes });
    }

    let mut overrides = Pairs::new(limits);
    for (key, value) in pairs {
        overrides.insert(key.split('.').flat_map(key_segments), value.as_str().into())?;
    }
    merge(&mut input, overrides.fields.into())?;

    let Value::Object(fields) = input else { return Err(Unreadable::NotAnObject) };
    Ok(Input::new(fields, if pairs.is_empty() { InputOrigin::Json } else { InputOrigin::Pairs }))
}

/// Merges `overrides` into `base`. A dotted key changes only the one value that it names, and an
/// index past the end of a list appends to that list.
fn merge(base: &mut Value, overrides: Value) -> Result<(), Unreadable> {
    match (base, overrides) {
        (Value::Object(base), Value::Object(overrides)) => overrides
            .into_iter()
            .try_for_each(|(key, value)| merge(base.entry(key).or_insert(Value::Null), value)),
        (Value::Array(base), Value::Object(overrides)) => {
            let indexed =
                overrides.into_iter().map(|(key, value)| Some((key.parse().ok()?, value)));
            let indexed: Option<BTreeMap<usize, Value>> = indexed.collect();
            let length = base.len();

            for (index, value) in indexed.ok_or(Unreadable::MissingIndex)? {
                match base[..length].get_mut(index) {
                    Some(item) => merge(item, value)?,
                    None => base.push(value),
                }
            }
            Ok(())
        }
        (base, overrides) => {
            *base = overrides;
            Ok(())
        }
    }
}

/// Fails if the input has a field that the action does not declare.
///
/// Other surfaces strip unknown fields. On the command line a person typed the field, and would
/// want to be told about the typo.
pub(super) fn reject_unknown_keys(input: &Input, shape: &Shape) -> Result<(), CommandResult> {
    let fields = input.fields.clone().into();
    let Some((path, known)) = shape.unknown_key(&fields) else { return Ok(()) };

    let hint = did_you_mean(path.rsplit('.').next().unwrap_or(&path), known.iter().copied());
    let hint = if hint.is_empty() && !known.is_empty() {
        format!(" There are: {}.", known.join(", "))
    } else {
        hint
    };
    Err(CommandResult::message(Exit::Invalid, &format!("The action has no field {path:?}.{hint}")))
}

/// Parses one `key=value` argument.
pub(super) fn parse_pair(argument: &str) -> Result<(String, String), &'static str> {
    // A script with Windows line endings passes a carriage return at the end of its last argument.
    let (key, value) =
        argument.trim_end_matches('\r').split_once('=').ok_or("write it as key=value")?;
    Ok((key.trim().to_owned(), value.to_owned()))
}
