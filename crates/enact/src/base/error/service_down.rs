//! The error for a service beside the database, such as Redis, that cannot be used.

use std::fmt;

use super::Error;

/// Says that a service is down, and that the request which needed it has done nothing.
#[derive(Debug)]
pub(crate) struct ServiceDown {
    pub(crate) service: &'static str,
    pub(crate) cause: Error,
}

impl fmt::Display for ServiceDown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} cannot be used", self.service)
    }
}

impl std::error::Error for ServiceDown {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.cause.as_std())
    }
}
