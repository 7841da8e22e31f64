//! What happens to an input key that the schema does not declare.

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

/// Returns the error for the unknown key at the end of `path`. `names` are the fields that the caller
/// could have sent there.
pub(super) fn error(path: Vec<String>, names: &[&str]) -> FieldError {
    let sentence = match path.last().and_then(|key| nearest(key, names.iter().copied())) {
        Some(nearest) => Sentence::built_in("enact-field-misspelt").with("nearest", nearest),
        None if names.is_empty() => Sentence::built_in("enact-field-unexpected"),
        None => Sentence::built_in("enact-field-unknown").with("options", names.join(", ")),
    };
    FieldError::new(path, "additionalProperties", sentence)
}
