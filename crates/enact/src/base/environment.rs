use super::error::setup_error::SetupError;

/// Whether the app serves real people.
///
/// A release build is production and a debug build is development, unless `ENACT_ENV` or
/// [`Builder::environment`](crate::Builder::environment) says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Environment {
    /// Mistakes stop start-up loudly, and a missing key is made.
    Development,
    /// An action that would offer a forbidden key is closed to models, and a missing key stops
    /// start-up.
    Production,
}

impl Environment {
    pub(crate) fn from_env() -> Result<Self, SetupError> {
        match variable("ENACT_ENV").map(|name| name.to_lowercase()).as_deref() {
            None if cfg!(debug_assertions) => Ok(Self::Development),
            None | Some("production" | "prod") => Ok(Self::Production),
            Some("development" | "dev") => Ok(Self::Development),
            Some(other) => Err(SetupError::new(format!(
                "ENACT_ENV is {other:?}. Set it to `production` or `development`."
            ))),
        }
    }
}

/// An environment variable without surrounding white space. An empty one is not set.
pub(crate) fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?.to_string_lossy().trim().to_owned();
    (!value.is_empty()).then_some(value)
}

/// The name under which this program was started.
pub(crate) fn program() -> String {
    let started_as = std::env::args_os().next().unwrap_or_default();
    let name = std::path::Path::new(&started_as).file_stem().unwrap_or("app".as_ref());
    name.to_string_lossy().into_owned()
}
