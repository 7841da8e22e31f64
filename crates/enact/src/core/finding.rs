//! [`Finding`], a configuration error or warning, and how severe each one is.

use std::fmt;

use crate::base::environment::Environment;

/// A configuration error or warning, as reported by [`Builder::check`](crate::Builder::check) and
/// the `check` command.
///
/// Its `Display` text gives the cause and the fix, and names the action if the finding is about
/// one.
///
/// ```
/// # use example_notes::*;
/// # #[tokio::main] async fn main() -> enact::Result<()> {
/// # let directory = tempfile::tempdir()?; std::env::set_current_dir(&directory)?;
/// use enact::{Actions, Database, Finding};
///
/// // These translations are not valid Fluent.
/// let builder = Actions::builder(Notes, Database::open("sqlite://notes.db")?).lines("de", "= ?");
///
/// let findings = builder.check();
/// assert!(findings.iter().any(Finding::is_error));
///
/// for finding in findings {
///     println!("{finding}");
/// }
/// # Ok(()) }
/// ```
#[doc(alias = "diagnostic")]
#[doc(alias = "lint")]
#[doc(alias = "warning")]
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    severity: Severity,
    text: String,
}

/// The consequence of a [`Finding`]. The variants are ordered from the most severe to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Severity {
    /// The app does not start.
    Fatal,
    /// The app does not start in development. In production, the app starts and the action is
    /// disabled on the affected surfaces.
    DisablesAction,
    /// The app starts, but `check` fails.
    Error,
    /// The app starts, and `check` reports the finding without failing.
    Warning,
}

impl Finding {
    /// Returns `true` if this finding makes the `check` command fail, and `false` if it is only a
    /// warning.
    pub fn is_error(&self) -> bool {
        self.severity != Severity::Warning
    }

    pub(crate) fn new(severity: Severity, text: impl Into<String>) -> Self {
        Self { severity, text: text.into() }
    }

    /// Creates an error that stops the app from starting.
    pub(crate) fn fatal(text: String) -> Self {
        Self::new(Severity::Fatal, text)
    }

    /// Creates a finding whose text starts with the name of the action.
    pub(crate) fn for_action(action: &str, severity: Severity, text: &str) -> Self {
        Self::new(severity, format!("`{action}`: {text}"))
    }

    pub(crate) fn severity(&self) -> Severity {
        self.severity
    }

    /// Returns whether this finding stops the app from starting in `environment`.
    pub(crate) fn stops_start_up(&self, environment: Environment) -> bool {
        match self.severity {
            Severity::Fatal => true,
            Severity::DisablesAction => environment == Environment::Development,
            Severity::Error | Severity::Warning => false,
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", if self.is_error() { "error" } else { "warning" }, self.text)
    }
}
