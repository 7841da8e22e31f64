use std::fmt;

use crate::base::environment::Environment;

/// One thing that `check` found. Its text names the action, the cause and the fix.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    severity: Severity,
    text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Severity {
    /// Stops start-up.
    Fatal,
    /// Stops start-up in development. In production the surface is closed instead.
    DisablesAction,
    /// Fails `check`.
    Error,
    Warning,
}

impl Finding {
    /// Whether `check` fails for this. Otherwise it is a warning.
    pub fn is_error(&self) -> bool {
        self.severity != Severity::Warning
    }

    pub(crate) fn new(severity: Severity, text: impl Into<String>) -> Self {
        Self { severity, text: text.into() }
    }

    /// An error that stops the app from starting.
    pub(crate) fn fatal(text: String) -> Self {
        Self::new(Severity::Fatal, text)
    }

    pub(crate) fn for_action(action: &str, severity: Severity, text: &str) -> Self {
        Self::new(severity, format!("`{action}`: {text}"))
    }

    pub(crate) fn severity(&self) -> Severity {
        self.severity
    }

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
