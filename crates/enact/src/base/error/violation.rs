use std::borrow::Cow;

use crate::base::translations::sentence::Sentence;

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
///
/// Each call that it stops, from the innermost out, narrows what a model may read of it.
#[derive(Clone, Debug)]
pub(crate) struct FieldError {
    /// The keys and indexes that lead to the value.
    pub(crate) path: Vec<String>,
    pub(crate) rule: Cow<'static, str>,
    pub(crate) sentence: Sentence,
    /// The path with `*` for each key that the model made up or was not offered.
    pub(crate) path_for_models: Vec<String>,
    pub(crate) sentence_for_models: bool,
}

impl FieldError {
    pub(crate) fn new(
        path: Vec<String>,
        rule: impl Into<Cow<'static, str>>,
        sentence: Sentence,
    ) -> Self {
        let path_for_models = path.clone();
        Self { path, rule: rule.into(), sentence, path_for_models, sentence_for_models: true }
    }
}
