//! The error for an app that cannot start.

use std::fmt;

/// An error in how the app is declared or configured. Its text names each cause and how to fix it.
///
/// ```
/// let error: enact::SetupError = "not a key".parse::<enact::AppKey>().unwrap_err();
///
/// assert!(error.to_string().starts_with("a key is 32 bytes in Base64."));
/// ```
#[doc(alias = "ConfigError", alias = "BuildError")]
#[derive(Clone, PartialEq, Eq)]
pub struct SetupError(String);

impl SetupError {
    pub(crate) fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }
}

impl fmt::Display for SetupError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Shows the same text as `Display`, so that an error returned from `main` is readable.
impl fmt::Debug for SetupError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for SetupError {}
