use std::borrow::Cow;

use super::sentence::Sentence;

/// One way in which a call's input is invalid.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    pub(crate) field: String,
    pub(crate) rule: Cow<'static, str>,
    pub(crate) message: String,
}

impl Violation {
    /// The field's dotted path, such as `items.2.sku`. It is empty for the input as a whole.
    pub fn field(&self) -> &str {
        &self.field
    }

    /// The schema keyword or the named rule that failed, such as `maxLength`.
    pub fn rule(&self) -> &str {
        &self.rule
    }

    /// What is wrong, in the caller's language.
    pub fn message(&self) -> &str {
        &self.message
    }
}

/// A violation before it is put into a language.
#[derive(Clone, Debug)]
pub(crate) struct Flaw {
    pub(crate) field: String,
    /// The same path with `*` for each key that the caller made up.
    pub(crate) declared_field: String,
    pub(crate) rule: Cow<'static, str>,
    pub(crate) sentence: Sentence,
    pub(crate) models_may_read: bool,
}
