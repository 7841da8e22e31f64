//! How an MCP tool call carries an idempotency key.
//!
//! A program can send a key for any tool, in the request's `_meta`. A model can write only
//! arguments, so the tool of an action that requires a key has an argument for it.

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::message::Params;
use crate::core::app::App;
use crate::core::catalog::CatalogEntry;

/// The name of the argument that has the key.
const ARGUMENT: &str = "idempotency_key";

/// Returns the key of a tool call, exactly as it was sent. A key that is not a string is returned as
/// the empty key, which the pipeline rejects.
///
/// The argument is preferred, because it stays the same whether the model or the client repeats the
/// call.
pub(super) fn key_of<A: App>(entry: &CatalogEntry<A>, params: &Params<'_>) -> Option<String> {
    /// The one argument that is read before the caller has been authorized.
    #[derive(Deserialize)]
    struct Arguments<'a> {
        #[serde(borrow)]
        idempotency_key: Option<&'a RawValue>,
    }

    let arguments =
        has_argument(entry).then(|| serde_json::from_str::<Arguments<'_>>(params.arguments()).ok());
    let sent = arguments.flatten().and_then(|it| it.idempotency_key).or(params.idempotency_key())?;
    Some(serde_json::from_str(sent.get()).unwrap_or_default())
}

/// Returns the fixed fields that keep the key's argument out of the action's input. The pipeline
/// removes a fixed field that the input does not declare.
pub(super) fn fixed_fields<A: App>(entry: &CatalogEntry<A>) -> Vec<(String, String)> {
    Vec::from_iter(has_argument(entry).then(|| (ARGUMENT.to_owned(), String::new())))
}

/// Returns the input schema of the action's tool.
pub(super) fn input_schema<A: App>(entry: &CatalogEntry<A>) -> Map<String, Value> {
    let own = entry.model_schema();
    let mut schema = own.advertised.clone();
    if !has_argument(entry) {
        return schema;
    }

    schema.entry("properties").or_insert_with(|| json!({}))[ARGUMENT] = json!({
        "type": "string",
        "minLength": 1,
        "maxLength": 255,
        "description": "A new random UUID for each separate operation. To retry a call whose result \
                        you did not get, send the same one again, and nothing is done twice.",
    });
    schema.insert("required".to_owned(), own.required_fields().chain([ARGUMENT]).collect());
    schema
}

/// Returns a message if one of the action's own fields has the argument's name.
pub(super) fn config_error<A: App>(entry: &CatalogEntry<A>) -> Option<String> {
    let declares_it =
        [&entry.input, entry.model_schema()].iter().any(|it| it.shape.declares(ARGUMENT));

    (has_argument(entry) && declares_it).then(|| {
        format!("its MCP tool needs the argument `{ARGUMENT}` for its idempotency key. Rename the field of that name.")
    })
}

fn has_argument<A: App>(entry: &CatalogEntry<A>) -> bool {
    entry.declaration.requires_idempotency_key && entry.exposure.mcp.is_ok()
}
