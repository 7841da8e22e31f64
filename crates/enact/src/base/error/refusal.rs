use std::borrow::Cow;
use std::fmt;
use std::time::Duration;

use serde_json::Value;

use crate::base::translations::sentence::Sentence;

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
    pub(crate) is_retryable: bool,
    pub(crate) retry_after: Option<Duration>,
}

impl Refusal {
    /// A refusal with a `code` for programs and `text` for people and models.
    ///
    /// The code is also the line under which the text is translated; see [`Sentence`]. Codes
    /// that start with `enact-` are kept for Enact.
    pub fn new(code: impl Into<Cow<'static, str>>, text: impl Into<Cow<'static, str>>) -> Self {
        let sentence = Sentence::new(code, text);
        Self {
            sentence,
            field: None,
            status: None,
            details: None,
            listing: None,
            is_retryable: false,
            retry_after: None,
        }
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

    /// Says that nothing happened, and that the same call may work later.
    ///
    /// A job that is refused so is tried again with the worker's back-off, as one that has failed
    /// is. That holds for an External job too, which is otherwise never run twice. HTTP answers 503.
    ///
    /// ```
    /// enact::Refusal::new("mail-down", "The mail server cannot be reached.").retryable();
    /// ```
    #[must_use]
    pub fn retryable(mut self) -> Self {
        self.is_retryable = true;
        self
    }

    /// Like [`retryable`](Self::retryable), when it is known how long to wait. A job waits at least
    /// this long, up to a day, and HTTP sends it as `Retry-After`.
    #[must_use]
    pub fn retry_after(mut self, wait: Duration) -> Self {
        self.retry_after = Some(wait);
        self.retryable()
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
