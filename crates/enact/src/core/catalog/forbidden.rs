//! The field names, such as `password`, that Enact keeps away from models.

use crate::base::text::key_pattern::KeyPattern;

/// Patterns for the keys that a model is never offered as input or shown as output.
pub(crate) struct ForbiddenKeys {
    pub(crate) input: Vec<KeyPattern>,
    pub(crate) output: Vec<KeyPattern>,
    /// Exceptions for keys that match a pattern by accident, as `secretary` matches `*secret*`.
    pub(crate) harmless: Vec<KeyPattern>,
}

impl Default for ForbiddenKeys {
    fn default() -> Self {
        let input = ["*password*", "*secret*", "*token*", "api_key"].map(KeyPattern::new).into();
        Self { input, output: Vec::new(), harmless: Vec::new() }
    }
}

impl ForbiddenKeys {
    /// Returns `true` if a model must not be offered an input field with this name.
    pub(crate) fn in_input(&self, key: &str) -> bool {
        any_match(&self.input, key) && !any_match(&self.harmless, key)
    }

    /// Returns `true` if a model must not be shown an output field with this name.
    pub(crate) fn in_output(&self, key: &str) -> bool {
        any_match(&self.output, key) && !any_match(&self.harmless, key)
    }
}

pub(crate) fn any_match(patterns: &[KeyPattern], key: &str) -> bool {
    patterns.iter().any(|pattern| pattern.matches(key))
}
