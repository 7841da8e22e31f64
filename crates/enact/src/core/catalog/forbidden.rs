use crate::base::text::key_pattern::KeyPattern;

/// The keys that a model is never offered or shown.
pub(crate) struct ForbiddenKeys {
    pub(crate) input: Vec<KeyPattern>,
    pub(crate) output: Vec<KeyPattern>,
    /// Keys that match a pattern by accident, as `secretary` does.
    pub(crate) harmless: Vec<KeyPattern>,
}

impl Default for ForbiddenKeys {
    fn default() -> Self {
        let input = ["*password*", "*secret*", "*token*", "api_key"].map(KeyPattern::new).into();
        Self { input, output: Vec::new(), harmless: Vec::new() }
    }
}

impl ForbiddenKeys {
    pub(crate) fn in_input(&self, key: &str) -> bool {
        any_match(&self.input, key) && !any_match(&self.harmless, key)
    }

    pub(crate) fn in_output(&self, key: &str) -> bool {
        any_match(&self.output, key) && !any_match(&self.harmless, key)
    }
}

pub(crate) fn any_match(patterns: &[KeyPattern], key: &str) -> bool {
    patterns.iter().any(|pattern| pattern.matches(key))
}
