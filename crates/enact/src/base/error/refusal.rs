//! The error with which an action declines a call for a business reason.

use std::borrow::Cow;
use std::fmt;
use std::time::Duration;

use serde_json::Value;

use crate::base::translations::sentence::Sentence;

/// A business-rule error that is safe to show to the caller, such as "This invoice is already
/// paid".
///
/// Return a refusal when the caller was allowed to make the call, but the action cannot do what
/// they asked. Enact rolls back the call's transaction. A handler that runs without a transaction
/// must refuse before it has any effect, because Enact then assumes that nothing happened.
///
/// Users and models read the message as your app's own text. Put any text that users wrote in the
/// [`listing`](Self::listing) instead, which a model receives separately, after a `---` line.
///
/// ```
/// use enact::{Refusal, Result};
///
/// fn check_can_archive(open_titles: &[&str]) -> Result<()> {
///     if open_titles.is_empty() {
///         return Ok(());
///     }
///
///     let refusal = Refusal::new("tasks-open", "Finish the project's tasks first.");
///     Err(refusal.listing(open_titles.join("\n")).into())
/// }
///
/// let error = check_can_archive(&["Buy tea"]).unwrap_err();
/// assert_eq!(error.to_string(), "Finish the project's tasks first.");
/// ```
#[doc(alias = "BusinessError", alias = "DomainError", alias = "conflict")]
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
    /// Creates a refusal with a `code` for programs and a message `text` for users and models.
    ///
    /// The code is also the Fluent id under which you can translate the message, as [`Sentence`]
    /// describes. Codes that start with `enact-` are reserved for Enact.
    pub fn new(code: impl Into<Cow<'static, str>>, text: impl Into<Cow<'static, str>>) -> Self {
        Self::of(Sentence::new(code, text))
    }

    /// Creates a refusal whose code is the id of `sentence`. The message is translated when it is
    /// shown.
    pub(crate) fn of(sentence: Sentence) -> Self {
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

    /// Sets the variable `$name` for the translations of the refusal's message.
    #[must_use]
    pub fn with(mut self, name: &'static str, value: impl fmt::Display) -> Self {
        self.sentence = self.sentence.with(name, value);
        self
    }

    /// Attaches the refusal to the input field with this dotted path, so that a form can show the
    /// message beside that field. The default HTTP [status](Self::status) becomes 422.
    #[must_use]
    pub fn on_field(mut self, field: impl Into<Cow<'static, str>>) -> Self {
        self.field = Some(field.into());
        self
    }

    /// Sets the HTTP status, instead of the default of 409. A status outside 400 to 599 is ignored.
    #[must_use]
    pub fn status(mut self, status: u16) -> Self {
        self.status = (400..600).contains(&status).then_some(status);
        self
    }

    /// Declares that nothing happened, and that the same call may succeed later.
    ///
    /// The default HTTP [status](Self::status) becomes 503. If the call is a job, the worker
    /// retries it with the same back-off as a failed job. That applies even to an External job,
    /// which otherwise runs again only if its action is
    /// [`safe_to_retry`](crate::Declare::safe_to_retry).
    ///
    /// ```
    /// use enact::Refusal;
    ///
    /// let refusal = Refusal::new("mail-down", "The mail server cannot be reached.").retryable();
    /// ```
    #[doc(alias = "transient", alias = "temporary")]
    #[must_use]
    pub fn retryable(mut self) -> Self {
        self.is_retryable = true;
        self
    }

    /// Marks the refusal as [`retryable`](Self::retryable), and says how long to wait before the
    /// retry.
    ///
    /// A job waits at least this long, up to a day. An HTTP response has the time in its
    /// `Retry-After` header.
    #[must_use]
    pub fn retry_after(mut self, wait: Duration) -> Self {
        self.retry_after = Some(wait);
        self.retryable()
    }

    /// Attaches JSON data for HTTP callers. Enact never shows this data to a model.
    #[must_use]
    pub fn details(mut self, details: Value) -> Self {
        self.details = Some(details);
        self
    }

    /// Attaches text that users wrote, such as the titles of records.
    ///
    /// A model reads the message, then a `---` line, and then this text. The line separates your
    /// app's own text from text that could contain a user's instructions.
    #[doc(alias = "untrusted_text")]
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
