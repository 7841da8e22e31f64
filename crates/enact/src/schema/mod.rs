//! Derives JSON Schemas from an action's types, and parses input with them.
//!
//! Each input type has one schema. Enact uses that schema to strip unknown fields, to coerce values
//! and to validate the input, and it advertises the same schema to models.
//!
//! At start-up, `simplify` rewrites the schema that schemars derives, and `shape` turns the result
//! into a tree. During a call, `json` or `pairs` reads the request, and `input` passes it through
//! `strip` and `validate` before deserializing it.

pub(crate) mod clearable;
mod coerce;
pub(crate) mod input;
pub(crate) mod json;
pub(crate) mod named;
pub(crate) mod output;
pub(crate) mod paging;
pub(crate) mod pairs;
pub(crate) mod shape;
mod simplify;
mod strip;
mod unknown_keys;
pub(crate) mod upload;
mod validate;

pub(crate) use self::strip::InputOrigin;
pub(crate) use self::unknown_keys::UnknownKeys;
pub(crate) use self::validate::field_errors_against;

/// The custom keywords with which Enact's own types mark their schemas. Enact removes these
/// keywords from a schema before advertising it.
pub(crate) mod mark {
    /// Marks a typed id. The keyword's value is the full name of the record type.
    pub(crate) const ID: &str = "x-enact-id";
    /// Marks an [`Upload`](crate::Upload) field.
    pub(crate) const FILE: &str = "x-enact-file";
    /// Marks the cursor of a paged list.
    pub(crate) const CURSOR: &str = "x-enact-cursor";
    /// Marks a [`Clearable`](crate::Clearable) field.
    pub(crate) const CLEARABLE: &str = "x-enact-clearable";
    /// Marks an object in which an unknown field makes the input invalid, instead of being
    /// stripped.
    pub(crate) const STRICT: &str = "x-enact-strict";
    /// Marks text in which a blank string is a value, and does not count as null.
    pub(crate) const KEEPS_BLANK: &str = "x-enact-keeps-blank";
}

/// A JSON object, which is either one node of a schema or the fields of an input.
type Object = serde_json::Map<String, serde_json::Value>;
