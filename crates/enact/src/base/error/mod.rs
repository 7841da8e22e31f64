//! The error types. [`Error`] is what an app's code returns, and `CallError` is what a caller gets.

pub(crate) mod call_error;
pub(crate) mod idempotency_error;
pub(crate) mod refusal;
pub(crate) mod setup_error;
pub(crate) mod unreadable;
pub(crate) mod violation;

use std::borrow::Cow;
use std::error::Error as StdError;
use std::panic::Location;
use std::sync::Arc;
use std::{fmt, iter};

/// The result of an action's or a hook's own code.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Any way in which an action's or a hook's own code can stop.
///
/// It converts from whatever a `Box<dyn Error + Send + Sync>` does, `anyhow::Error` included, so `?`
/// works on all of those. What the caller learns depends on what it holds:
///
/// | It holds | The call is |
/// |---|---|
/// | [`Error::denied`] | denied |
/// | [`Error::not_found`] | not found |
/// | a [`Refusal`](crate::Refusal), or an error that [`Builder::map_error`](crate::Builder::map_error) maps | refused |
/// | the [`CallError`](crate::CallError) of a nested call | whatever that call was |
/// | anything else | failed: the cause is logged, and the caller reads a fixed sentence |
pub struct Error(Box<dyn StdError + Send + Sync>);

impl Error {
    /// The caller may know of this action or record, but may not use it.
    ///
    /// The caller is not told why. The log names the line of code that called this.
    #[track_caller]
    pub fn denied() -> Self {
        AccessError::Denied(Reason::Code(Location::caller())).into()
    }

    /// The caller is answered exactly as if the action or record did not exist.
    ///
    /// The log names the line of code that called this.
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

    /// A failure with this message or cause.
    ///
    /// ```
    /// let error = enact::Error::other("the mail server is not configured");
    /// assert_eq!(error.to_string(), "the mail server is not configured");
    /// ```
    pub fn other(cause: impl Into<Box<dyn StdError + Send + Sync>>) -> Self {
        Self(cause.into())
    }

    /// This as a standard error, which `?` can then make an `anyhow::Error` or a box of.
    pub fn into_std(self) -> impl StdError + Send + Sync + 'static {
        Arc::<dyn StdError + Send + Sync>::from(self.0)
    }

    /// The first error of type `E` in this error and its chain of sources. An `anyhow::Error` hides
    /// its outermost error's type, and shows those below it.
    pub fn downcast_ref<E: StdError + 'static>(&self) -> Option<&E> {
        self.chain().find_map(|error| error.downcast_ref())
    }

    pub(crate) fn as_std(&self) -> &(dyn StdError + 'static) {
        &*self.0
    }

    /// Only a handler's own no says that nothing happened. A nested call's no, or an error that the
    /// app maps to one, may well have come after an effect.
    pub(crate) fn is_a_refusal(&self) -> bool {
        self.0.is::<refusal::Refusal>()
    }

    fn chain(&self) -> impl Iterator<Item = &(dyn StdError + 'static)> {
        iter::successors(Some(self.as_std()), |error| (*error).source())
    }
}

/// Allows the call if `condition` holds, and denies it otherwise.
///
/// ```
/// assert!(enact::allow_if(true).is_ok());
/// assert!(enact::allow_if(false).is_err());
/// ```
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
            // Many errors already end with their source's text.
            if !shown.ends_with(&text) {
                shown = if shown.is_empty() { text } else { format!("{shown}: {text}") };
            }
        }
        f.write_str(&shown)
    }
}

/// The same as `Display`, so that an error returned from `main` reads well.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// An answer that travels as an error and is found again by downcast.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum AccessError {
    Denied(Reason),
    NotFound(Reason),
    /// What the default `authorize_input` returns.
    Unwritten,
}

/// Why a call was denied or not found. It goes to the log, and never to the caller.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Reason {
    Code(&'static Location<'static>),
    Text(Cow<'static, str>),
}

impl AccessError {
    pub(crate) fn reason(&self) -> String {
        match self {
            Self::Denied(reason) | Self::NotFound(reason) => match reason {
                Reason::Code(place) => {
                    format!("the code at {}:{} said so", place.file(), place.line())
                }
                Reason::Text(text) => text.to_string(),
            },
            Self::Unwritten => self.to_string(),
        }
    }
}

impl fmt::Display for AccessError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Denied(_) => "denied",
            Self::NotFound(_) => "not found",
            Self::Unwritten => "`authorize_input` is not written",
        })
    }
}

impl StdError for AccessError {}
