//! The error types. An app's code returns [`Error`], and a caller receives
//! [`CallError`](call_error::CallError).

pub(crate) mod call_error;
pub(crate) mod idempotency_error;
pub(crate) mod pending_approval;
pub(crate) mod refusal;
pub(crate) mod service_down;
pub(crate) mod setup_error;
pub(crate) mod unreadable;
pub(crate) mod violation;

use std::borrow::Cow;
use std::error::Error as StdError;
use std::panic::Location;
use std::sync::Arc;
use std::{fmt, iter};

/// The result that an action's methods and the app's hooks return. The error type defaults to
/// [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The error that an action's methods and the app's hooks return.
///
/// Anything that converts to `Box<dyn Error + Send + Sync>` also converts to this type, including
/// `anyhow::Error`, so `?` works on all such errors. What the caller sees depends on what the error
/// contains:
///
/// | The error contains | Result of the call |
/// |---|---|
/// | [`Error::denied`] | The call is denied. |
/// | [`Error::not_found`] | The caller gets the "not found" error. |
/// | A [`Refusal`](crate::Refusal), or an error that [`Builder::map_error`](crate::Builder::map_error) maps to one | The call is refused, and the caller sees the refusal's message. |
/// | The [`CallError`](crate::CallError) of a nested call | The call ends in the same way as the nested call. |
/// | Any other error | The call fails. Enact logs the cause, and the caller sees only a fixed message. |
///
/// ```
/// use std::num::ParseIntError;
///
/// fn parse_quantity(text: &str) -> enact::Result<u32> {
///     Ok(text.parse()?)
/// }
///
/// let error = parse_quantity("many").unwrap_err();
/// assert!(error.downcast_ref::<ParseIntError>().is_some());
/// ```
pub struct Error(Box<dyn StdError + Send + Sync>);

impl Error {
    /// Creates the error that tells the caller that they are not allowed to use an action or a
    /// record. To hide that it exists, use [`not_found`](Self::not_found) instead.
    ///
    /// Enact does not tell the caller why. The log gives the file and line that called this
    /// function.
    #[doc(alias = "forbidden", alias = "403")]
    #[track_caller]
    pub fn denied() -> Self {
        AccessError::Denied(Reason::Code(Location::caller())).into()
    }

    /// Creates an error that gives the caller exactly the same response as if the action or record
    /// did not exist.
    ///
    /// The log gives the file and line that called this function.
    #[doc(alias = "404")]
    #[track_caller]
    pub fn not_found() -> Self {
        AccessError::NotFound(Reason::Code(Location::caller())).into()
    }

    /// Like [`denied`](Self::denied), with a reason for the log.
    pub(crate) fn denied_because(reason: impl Into<Cow<'static, str>>) -> Self {
        AccessError::Denied(Reason::Text(reason.into())).into()
    }

    /// Like [`not_found`](Self::not_found), with a reason for the log.
    pub(crate) fn not_found_because(reason: impl Into<Cow<'static, str>>) -> Self {
        AccessError::NotFound(Reason::Text(reason.into())).into()
    }

    /// Creates an unexpected failure from a message or another error. Enact logs the cause, and
    /// shows the caller only a fixed message.
    ///
    /// ```
    /// let error = enact::Error::other("the mail server is not configured");
    /// assert_eq!(error.to_string(), "the mail server is not configured");
    /// ```
    #[doc(alias = "internal", alias = "msg")]
    pub fn other(cause: impl Into<Box<dyn StdError + Send + Sync>>) -> Self {
        Self(cause.into())
    }

    /// Converts this error to a type that implements [`std::error::Error`], which `?` can then
    /// convert to an `anyhow::Error` or a boxed error.
    pub fn into_std(self) -> impl StdError + Send + Sync + 'static {
        Arc::<dyn StdError + Send + Sync>::from(self.0)
    }

    /// Returns the first error of type `E` in this error and its chain of sources.
    ///
    /// If this error was converted from an `anyhow::Error`, the method cannot find the type of the
    /// outermost error, but does find the sources below it.
    pub fn downcast_ref<E: StdError + 'static>(&self) -> Option<&E> {
        self.chain().find_map(|error| error.downcast_ref())
    }

    pub(crate) fn as_std(&self) -> &(dyn StdError + 'static) {
        &*self.0
    }

    /// Returns `true` if the error is itself a `Refusal`.
    ///
    /// Only a refusal that the handler returns directly means that nothing happened. A nested
    /// call's refusal, or an error that the app maps to a refusal, may have come after an effect.
    pub(crate) fn is_a_refusal(&self) -> bool {
        self.0.is::<refusal::Refusal>()
    }

    /// Returns `true` if this is the error with which a handler makes its job sleep or wait.
    pub(crate) fn is_a_pause(&self) -> bool {
        use self::call_error::{ErrorCause, Rejection};

        matches!(self.downcast_ref(), Some(ErrorCause::Rejected(Rejection::Paused)))
    }

    fn chain(&self) -> impl Iterator<Item = &(dyn StdError + 'static)> {
        iter::successors(Some(self.as_std()), |error| (*error).source())
    }
}

/// Allows the call if `condition` is `true`, and denies it otherwise. Use this in
/// [`Action::authorize`](crate::Action::authorize).
///
/// ```
/// assert!(enact::allow_if(true).is_ok());
/// assert!(enact::allow_if(false).is_err());
/// ```
///
/// # Errors
///
/// Returns [`Error::denied`] if `condition` is `false`. The log gives the file and line that called
/// this function.
#[doc(alias = "ensure", alias = "require", alias = "deny_unless")]
#[track_caller]
pub fn allow_if(condition: bool) -> Result<()> {
    if condition { Ok(()) } else { Err(Error::denied()) }
}

impl<E> From<E> for Error
where
    Box<dyn StdError + Send + Sync>: From<E>,
{
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

/// Shows the error and each of its sources.
impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shown = String::new();
        for text in self.chain().map(ToString::to_string) {
            // Many errors already end with their source's text, which should not be shown twice.
            if !shown.ends_with(&text) {
                shown = if shown.is_empty() { text } else { format!("{shown}: {text}") };
            }
        }
        f.write_str(&shown)
    }
}

/// Shows the same text as `Display`, so that an error returned from `main` is readable.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The result of an access decision. It is wrapped in an [`Error`], and the pipeline recovers it by
/// downcasting.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum AccessError {
    Denied(Reason),
    NotFound(Reason),
    /// The marker that the default `authorize_input` returns, to show that the action does not
    /// implement the method.
    NotImplemented,
}

/// Why a call was denied or not found. It goes to the log, and never to the caller.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Reason {
    /// The place in the source code that rejected the call.
    Code(&'static Location<'static>),
    /// An explanation from one of Enact's own checks.
    Text(Cow<'static, str>),
}

impl AccessError {
    /// Returns the reason as text for the log.
    pub(crate) fn reason(&self) -> String {
        match self {
            Self::Denied(reason) | Self::NotFound(reason) => match reason {
                Reason::Code(place) => {
                    format!("the code at {}:{} said so", place.file(), place.line())
                }
                Reason::Text(text) => text.to_string(),
            },
            Self::NotImplemented => self.to_string(),
        }
    }
}

impl fmt::Display for AccessError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Denied(_) => "denied",
            Self::NotFound(_) => "not found",
            Self::NotImplemented => "`authorize_input` is not written",
        })
    }
}

impl StdError for AccessError {}
