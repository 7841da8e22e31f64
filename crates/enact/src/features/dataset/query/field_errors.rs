//! Collects the errors in a query's fields, so that the caller gets all of them at once.

use crate::base::error::Error;
use crate::base::error::call_error::ErrorCause;
use crate::base::error::violation::FieldError;
use crate::base::translations::sentence::Sentence;
use crate::features::dataset::bounds::{Bounds, Decimal};

use super::input::BoundsInput;

/// The errors that have been found in a query so far.
///
/// Models may read their messages, so a message contains only declared names, dates and counts.
#[derive(Default)]
pub(crate) struct FieldErrors(Vec<FieldError>);

impl FieldErrors {
    /// Records an error in `field`, which is a path such as `filters.0.values`.
    ///
    /// It always returns `None`, which the caller returns in place of the value that it could not
    /// resolve.
    pub(crate) fn add<T>(
        &mut self,
        field: &str,
        rule: &'static str,
        message: Sentence,
    ) -> Option<T> {
        self.reject(field, rule, message);
        None
    }

    /// Records an error, like [`add`](Self::add), for a caller that has no value to return.
    pub(crate) fn reject(&mut self, field: &str, rule: &'static str, message: Sentence) {
        self.0.push(FieldError::new(field.split('.').map(str::to_owned).collect(), rule, message));
    }

    /// Records that `field` cannot be in a query that also has `conflicting`.
    pub(crate) fn reject_combination(&mut self, field: &str, conflicting: &str) {
        let message = Sentence::built_in("enact-field-not-combined").with("fields", conflicting);
        self.reject(field, "not-combined", message);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns the "invalid input" error, with at most `limit` of the recorded errors.
    pub(crate) fn into_error(mut self, limit: usize) -> Error {
        self.0.truncate(limit);
        ErrorCause::Invalid(self.0).into()
    }

    /// Converts the number in `field` to an exact decimal.
    pub(crate) fn decimal(&mut self, field: &str, number: Option<f64>) -> Option<Decimal> {
        number
            .and_then(Decimal::from_f64)
            .or_else(|| self.add(field, "decimal", Sentence::built_in("enact-field-decimal")))
    }

    /// Resolves the bounds in the object at `path`. It checks that there is at least one, and that
    /// some number can meet them all.
    pub(crate) fn bounds(&mut self, path: &str, input: &BoundsInput) -> Option<Bounds> {
        let mut bounds = Bounds::default();
        for (comparison, number) in input.given() {
            let bound = self.decimal(&format!("{path}.{}", comparison.field()), Some(number))?;
            bounds.0.push((comparison, bound));
        }

        if bounds.0.is_empty() {
            self.add(path, "no-bound", Sentence::built_in("enact-field-no-bound"))
        } else if bounds.is_impossible() {
            self.add(path, "empty-range", Sentence::built_in("enact-field-empty-range"))
        } else {
            Some(bounds)
        }
    }
}
