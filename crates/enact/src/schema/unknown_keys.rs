//! What happens to an input key that the schema does not declare.

use super::shape::Field;
use crate::base::error::violation::FieldError;
use crate::base::text::suggestion::nearest;
use crate::base::translations::sentence::Sentence;

/// How a call treats unknown keys. In no case does such a key reach the action.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum UnknownKeys {
    /// The key is removed.
    Strip,
    /// The key is removed, and the result tells the model so.
    StripAndReport,
    /// The key makes the input invalid.
    Reject,
}

/// Returns the name of the field that is most similar to `key`, if any is similar enough.
pub(super) fn nearest_field<'f>(key: &str, fields: &'f [Field]) -> Option<&'f str> {
    nearest(key, fields.iter().map(|field| field.name.as_str()))
}

/// Returns the error for the unknown key at the end of `path`, in an object that has these fields.
pub(super) fn error(path: Vec<String>, fields: &[Field]) -> FieldError {
    let names: Vec<&str> = fields.iter().map(|field| field.name.as_str()).collect();

    let sentence = match path.last().and_then(|key| nearest_field(key, fields)) {
        Some(nearest) => Sentence::built_in("enact-field-misspelt").with("nearest", nearest),
        None if names.is_empty() => Sentence::built_in("enact-field-unexpected"),
        None => Sentence::built_in("enact-field-unknown").with("options", names.join(", ")),
    };
    FieldError::new(path, "additionalProperties", sentence)
}
