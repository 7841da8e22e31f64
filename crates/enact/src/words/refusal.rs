use std::borrow::Cow;
use std::fmt;

use serde_json::Value;

use super::sentence::Sentence;

/// An action's own no: the caller was allowed to ask, and the answer is a reason.
///
/// A refusal rolls the call back. Its sentence reaches people and models as the app's own words,
/// so text that others wrote belongs in the [`listing`](Self::listing).
///
/// ```
/// # fn archive(open: Vec<String>) -> enact::Result<()> {
/// use enact::Refusal;
///
/// if !open.is_empty() {
///     let refusal = Refusal::new("tasks-open", "Finish the project's tasks first.");
///     return Err(refusal.listing(open.join("\n")).into());
/// }
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Refusal {
    pub(crate) sentence: Sentence,
    pub(crate) field: Option<Cow<'static, str>>,
    pub(crate) status: Option<u16>,
    pub(crate) details: Option<Value>,
    pub(crate) listing: Option<String>,
}

impl Refusal {
    /// A refusal with a `code` for programs and `text` for people and models.
    ///
    /// The code is also the line under which the text is translated; see [`Sentence`]. Codes
    /// that start with `enact-` are kept for Enact.
    pub fn new(code: impl Into<Cow<'static, str>>, text: impl Into<Cow<'static, str>>) -> Self {
        let sentence = Sentence::new(code, text);
        Self { sentence, field: None, status: None, details: None, listing: None }
    }

    /// Gives translations of the text the variable `$name`.
    #[must_use]
    pub fn with(mut self, name: &'static str, value: impl fmt::Display) -> Self {
        self.sentence = self.sentence.with(name, value);
        self
    }

    /// Ties the refusal to a field's dotted path, so that a form shows it there. HTTP answers 422.
    #[must_use]
    pub fn on_field(mut self, field: impl Into<Cow<'static, str>>) -> Self {
        self.field = Some(field.into());
        self
    }

    /// The HTTP status, in place of 409. A status outside 400 to 599 is ignored.
    #[must_use]
    pub fn status(mut self, status: u16) -> Self {
        self.status = (400..600).contains(&status).then_some(status);
        self
    }

    /// Data for web callers. A model never reads it.
    #[must_use]
    pub fn details(mut self, details: Value) -> Self {
        self.details = Some(details);
        self
    }

    /// Text that others wrote, such as the titles of records. A model reads it framed as data.
    #[must_use]
    pub fn listing(mut self, listing: impl Into<String>) -> Self {
        self.listing = Some(listing.into());
        self
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.sentence.text)
    }
}

impl std::error::Error for Refusal {}
