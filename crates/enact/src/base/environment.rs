//! The choice between development and production, and access to the process's environment.

use super::error::setup_error::SetupError;

/// Whether the app is running in development or in production.
///
/// By default, a release build is production and a debug build is development. To override that,
/// set `ENACT_ENV` to `production` or `development`, or call
/// [`Builder::environment`](crate::Builder::environment), which takes precedence.
///
/// ```
/// # use example_notes::*;
/// # #[tokio::main] async fn main() -> enact::Result<()> {
/// use enact::Environment;
///
/// fn run_as_in_production(builder: enact::Builder<Notes>) -> enact::Builder<Notes> {
///     builder.environment(Environment::Production)
/// }
/// # let app = start_with(run_as_in_production).await;
/// # assert_eq!(app.actions().run(enact::Caller::session(USER), CountNotes {}).await?, 0);
/// # Ok(()) }
/// ```
#[doc(alias = "mode", alias = "ENACT_ENV")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Environment {
    /// Configuration errors that would only disable an action in production stop start-up. If the
    /// app has no [encryption key](crate::AppKey), Enact generates one and stores it in
    /// `.enact/key`.
    Development,
    /// An action that would offer models a [forbidden field](crate::Builder::forbid_input_keys),
    /// such as `password`, is not exposed to them, and the app still starts. If the app has no
    /// [encryption key](crate::AppKey), it does not start.
    Production,
}

impl Environment {
    /// Reads `ENACT_ENV`, and falls back to the kind of build if the variable is not set.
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

/// Returns an environment variable without surrounding white space. An empty variable counts as not
/// set.
pub(crate) fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?.to_string_lossy().trim().to_owned();
    (!value.is_empty()).then_some(value)
}

/// Returns the name under which this program was started, for use in messages.
pub(crate) fn program() -> String {
    let started_as = std::env::args_os().next().unwrap_or_default();
    let name = std::path::Path::new(&started_as).file_stem().unwrap_or("app".as_ref());
    name.to_string_lossy().into_owned()
}
