//! One schema for each input: it cuts, coerces, validates, and is what models are offered.

pub(crate) mod clearable;
mod coerce;
pub(crate) mod input;
pub(crate) mod json;
pub(crate) mod output;
pub(crate) mod pairs;
pub(crate) mod shape;
mod simplify;
mod strip;
pub(crate) mod upload;
mod validate;

pub(crate) use self::strip::InputOrigin;

/// Keywords by which Enact's field types mark their schemas. They are never advertised.
pub(crate) mod mark {
    pub(crate) const ID: &str = "x-enact-id";
    pub(crate) const FILE: &str = "x-enact-file";
    pub(crate) const CLEARABLE: &str = "x-enact-clearable";
    /// On an object whose undeclared keys are invalid, and not merely cut.
    pub(crate) const STRICT: &str = "x-enact-strict";
}

type Object = serde_json::Map<String, serde_json::Value>;
