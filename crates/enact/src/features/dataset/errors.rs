//! The failures that several stages of a dataset query share. None of them is the caller's fault.

use crate::base::error::Error;

/// Returns the error for a dataset whose `outline` method no longer returns the definition that
/// Enact checked at start-up.
pub(super) fn definition_changed() -> Error {
    Error::other("the dataset's outline is not the one that it gave at start-up")
}

/// Returns the error for date arithmetic that overflows, or for a stored time that no calendar has.
pub(super) fn date_out_of_range() -> Error {
    Error::other("a day is outside the calendar")
}

/// Returns the error for a value that is too large to compute exactly.
pub(super) fn too_large() -> Error {
    Error::other("a dataset's figure is too large to be exact")
}
