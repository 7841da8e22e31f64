//! Validation errors for single fields of an input.

use std::borrow::Cow;

use crate::base::translations::sentence::Sentence;

/// One validation error in a call's input, as returned by
/// [`CallError::violations`](crate::CallError::violations).
///
/// ```
/// # use example_notes::*;
/// # #[tokio::main] async fn main() -> enact::Result<()> {
/// # let app = start().await; let actions = app.actions();
/// let empty_note = AddNote { text: String::new() };
/// let error = actions.run(enact::Caller::session(USER), empty_note).await.unwrap_err();
///
/// let violations = error.violations();
/// assert_eq!(violations[0].field(), "text");
/// println!("{}: {}", violations[0].rule(), violations[0].message());
/// # Ok(()) }
/// ```
#[doc(alias = "ValidationError", alias = "FieldError")]
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    pub(crate) field: String,
    pub(crate) rule: Cow<'static, str>,
    pub(crate) message: String,
}

impl Violation {
    /// Returns the dotted path of the invalid field, such as `items.2.sku`. The path is empty for
    /// an error about the input as a whole.
    pub fn field(&self) -> &str {
        &self.field
    }

    /// Returns the JSON Schema keyword or the name of the rule that failed, such as `maxLength`.
    pub fn rule(&self) -> &str {
        &self.rule
    }

    /// Returns a description of the error in the caller's language.
    pub fn message(&self) -> &str {
        &self.message
    }
}

/// A [`Violation`] that has not been translated yet.
///
/// When the error passes out through nested calls, each call can further restrict what a model may
/// read of it.
#[derive(Clone, Debug)]
pub(crate) struct FieldError {
    /// The keys and indexes that lead to the value.
    pub(crate) path: Vec<String>,
    pub(crate) rule: Cow<'static, str>,
    pub(crate) sentence: Sentence,
    /// The path as a model sees it, with `*` for each key that the model invented or was not
    /// offered.
    pub(crate) path_for_models: Vec<String>,
    /// Whether a model may read the message, as well as the path and the rule's name.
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
