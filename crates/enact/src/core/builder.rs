//! The [`Builder`], which collects an app's actions and the settings of the core.
//!
//! Each surface and feature adds its own builder methods in its own module.

use std::fmt;

use futures_util::FutureExt;

use super::action::Action;
use super::actions::Actions;
use super::app::App;
use super::catalog::ActionDraft;
use super::catalog::exposure::SurfaceSwitches;
use super::catalog::forbidden::ForbiddenKeys;
use super::checked_app::CheckedApp;
use super::event::Event;
use super::extension::Extensions;
use super::runtime::{ErrorMapping, Listener};
use super::scopes::Scopes;
use crate::base::clock::Clock;
use crate::base::crypto::app_key::AppKey;
use crate::base::environment::{Environment, program};
use crate::base::error::refusal::Refusal;
use crate::base::error::setup_error::SetupError;
use crate::base::limits::Limits;
use crate::base::text::key_pattern::KeyPattern;
use crate::db::database::Database;

/// Collects your app's actions and settings, and builds the [`Actions`] that runs them.
///
/// Create one with [`Actions::builder`].
///
/// ```
/// # use example_notes::*;
/// # #[tokio::main] async fn main() -> enact::Result<()> {
/// # let directory = tempfile::tempdir()?; std::env::set_current_dir(&directory)?;
/// use enact::{Actions, Database};
///
/// let actions = Actions::builder(Notes, Database::open("sqlite://notes.db")?)
///     .name("Notes")
///     .add::<AddNote>()
///     .add::<CountNotes>()
///     .serve_mcp(false)
///     .build()?;
/// # Ok(()) }
/// ```
///
/// The methods that change a setting never fail. Instead, [`build`](Self::build) and
/// [`check`](Self::check) report all configuration errors at once.
#[doc(alias = "config")]
#[doc(alias = "configuration")]
#[must_use]
pub struct Builder<A: App> {
    pub(crate) app: A,
    /// The app's display name.
    pub(crate) name: String,
    pub(crate) database: Database<A::Db>,

    /// The actions that have been added, which have not been validated yet.
    pub(crate) drafts: Vec<ActionDraft<A>>,
    /// Which surfaces are enabled for the whole app.
    pub(crate) switches: SurfaceSwitches,
    /// The input and output keys that models must not see.
    pub(crate) forbidden: ForbiddenKeys,
    /// Whether actions reject unknown keys, unless they declare otherwise.
    pub(crate) rejects_unknown_keys: bool,
    pub(crate) journals_rejections: bool,
    pub(crate) reports_outages: bool,
    pub(crate) scopes: Scopes,
    pub(crate) limits: Limits,
    /// The app's translations, as pairs of a locale and Fluent source text.
    pub(crate) lines: Vec<(String, String)>,
    pub(crate) default_locale: String,
    pub(crate) listeners: Vec<Listener>,
    /// The functions that turn the app's errors into refusals.
    pub(crate) error_mappings: Vec<ErrorMapping>,
    /// The environment, if the app has overridden `ENACT_ENV`.
    pub(crate) environment: Option<Environment>,
    /// The encryption key, if the app has overridden `ENACT_KEY`.
    pub(crate) key: Option<AppKey>,
    pub(crate) clock: Clock,
    /// The settings of each feature and surface.
    pub(crate) extensions: Extensions<A>,
    /// The functions with which a test has replaced actions.
    #[cfg(feature = "testing")]
    pub(crate) fakes: std::sync::Arc<crate::core::pipeline::fake::Fakes>,
}

impl<A: App> Builder<A> {
    /// Creates a builder that has the default settings and no extensions.
    pub(crate) fn new(app: A, database: Database<A::Db>) -> Self {
        Self {
            app,
            name: program(),
            database,

            drafts: Vec::new(),
            switches: SurfaceSwitches { routes: true, agents: true, mcp: true },
            forbidden: ForbiddenKeys::default(),
            rejects_unknown_keys: false,
            journals_rejections: false,
            reports_outages: false,
            scopes: Scopes::default(),
            limits: Limits::default(),
            lines: Vec::new(),
            default_locale: "en".to_owned(),
            listeners: Vec::new(),
            error_mappings: Vec::new(),
            environment: None,
            key: None,
            clock: Clock::default(),
            extensions: Extensions::new(),
            #[cfg(feature = "testing")]
            fakes: Default::default(),
        }
    }

    /// Registers the action `T`.
    ///
    /// You must register every action that can be called, including one that only other actions
    /// run.
    #[doc(alias = "register")]
    pub fn add<T: Action<A>>(mut self) -> Self {
        self.drafts.push(ActionDraft::of::<T>());
        self
    }

    /// Registers a group of actions, by calling a function that adds them.
    ///
    /// With this, each module of your app can list its own actions.
    ///
    /// ```
    /// # use example_notes::*;
    /// mod notes {
    /// #   use super::*;
    ///     pub fn actions(builder: enact::Builder<Notes>) -> enact::Builder<Notes> {
    ///         builder.add::<AddNote>().add::<CountNotes>()
    ///     }
    /// }
    ///
    /// # #[tokio::main] async fn main() -> enact::Result<()> {
    /// # let directory = tempfile::tempdir()?; std::env::set_current_dir(&directory)?;
    /// # let database = enact::Database::open("sqlite://notes.db")?;
    /// let actions = enact::Actions::builder(Notes, database).add_group(notes::actions).build()?;
    /// # Ok(()) }
    /// ```
    #[doc(alias = "module", alias = "configure")]
    pub fn add_group(self, group: impl FnOnce(Self) -> Self) -> Self {
        group(self)
    }

    /// Registers a listener that receives one [`Event`] for each call. [`Event`] has an example.
    ///
    /// There is no event for a request that fails authentication, that names no existing action, or
    /// that only asks to validate its input.
    ///
    /// Enact runs listeners after the outermost transaction has ended. By then the call holds no
    /// database connection, and its restrictions, such as the grants of its token, no longer apply.
    ///
    /// The caller's response waits for the listeners, so spawn a task for any slow work. If a
    /// listener panics, Enact logs the panic, and the call's result does not change.
    #[doc(alias = "subscribe")]
    #[doc(alias = "on_event")]
    #[doc(alias = "metrics")]
    pub fn listen<F>(mut self, listener: impl Fn(Event) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        self.listeners.push(Box::new(move |event| listener(event).boxed()));
        self
    }

    /// Registers a function that turns errors of the type `E` into [refusals](Refusal), whichever
    /// action returns them.
    ///
    /// A refusal's message is shown to the caller. If `map` returns `None`, the error remains a
    /// failure, for which the caller sees only a fixed message.
    ///
    /// ```
    /// # use example_notes::*;
    /// # #[tokio::main] async fn main() -> enact::Result<()> {
    /// use enact::{Builder, Caller, Refusal};
    ///
    /// fn explain_duplicates(builder: Builder<Notes>) -> Builder<Notes> {
    ///     builder.map_error(|error: &sqlx::Error| {
    ///         let is_duplicate = error.as_database_error()?.is_unique_violation();
    ///
    ///         is_duplicate.then(|| Refusal::new("taken", "That already exists."))
    ///     })
    /// }
    /// # let app = start_with(explain_duplicates).await; let actions = app.actions();
    /// # sqlx::query("create unique index one_each on notes (text)").execute(app.pool()).await?;
    ///
    /// // The column `notes.text` has a unique index.
    /// let note = || AddNote { text: "Buy milk".into() };
    /// actions.run(Caller::session(USER), note()).await?;
    ///
    /// let error = actions.run(Caller::session(USER), note()).await.unwrap_err();
    /// assert_eq!(error.message(), "That already exists.");
    /// # Ok(()) }
    /// ```
    pub fn map_error<E: std::error::Error + 'static>(
        mut self,
        map: impl Fn(&E) -> Option<Refusal> + Send + Sync + 'static,
    ) -> Self {
        self.error_mappings.push(Box::new(move |error| map(error.downcast_ref()?)));
        self
    }

    /// Adds translations for a language, written in [Fluent](https://projectfluent.org) syntax.
    ///
    /// A message replaces any earlier message that has the same id in that language. The ids of
    /// Enact's own messages start with `enact-`, and Enact includes them in English (`en`) and
    /// Arabic (`ar`).
    ///
    /// ```
    /// # use example_notes::*;
    /// # #[tokio::main] async fn main() -> enact::Result<()> {
    /// use enact::{Builder, Caller};
    ///
    /// fn add_german(builder: Builder<Notes>) -> Builder<Notes> {
    ///     builder.lines("de", "enact-not-found = Nicht gefunden.\ntaken = Das gibt es schon.")
    /// }
    /// # let app = start_with(add_german).await; let actions = app.actions();
    ///
    /// let caller = Caller::guest().with_locale("de".parse()?);
    /// let error = actions.run(caller, CountNotes {}).await.unwrap_err();
    /// assert_eq!(error.message(), "Nicht gefunden.");
    /// # Ok(()) }
    /// ```
    #[doc(alias = "translations")]
    #[doc(alias = "messages")]
    #[doc(alias = "i18n")]
    #[doc(alias = "fluent")]
    pub fn lines(mut self, locale: &str, fluent: impl Into<String>) -> Self {
        self.lines.push((locale.to_owned(), fluent.into()));
        self
    }

    /// Sets the language to use when the app has none of the languages that a caller asks for. The
    /// default is `en`.
    pub fn default_locale(mut self, locale: &str) -> Self {
        self.default_locale = locale.to_owned();
        self
    }

    /// Sets the app's name as users see it, for example in a form that asks them for input. The
    /// default is the name of the executable.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Sets the app's [`Limits`], such as the sizes of input and output and the time that a call
    /// may take.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Applies [`Declare::reject_unknown_keys`](crate::Declare::reject_unknown_keys) to every
    /// action, except those that declare
    /// [`ignore_unknown_keys`](crate::Declare::ignore_unknown_keys).
    #[doc(alias = "strict", alias = "deny_unknown_fields")]
    pub fn reject_unknown_keys(self) -> Self {
        Self { rejects_unknown_keys: true, ..self }
    }

    /// Adds an entry to the [journal](crate::Journal) for each call that is denied or refused, and
    /// not only for those that complete. This includes Reads.
    ///
    /// The entry's status is [`Denied`](crate::EntryStatus::Denied) if `authorize` or
    /// `authorize_input` rejected the call, or if the input named a record that the caller may not
    /// use. It is [`Refused`](crate::EntryStatus::Refused) after a [`Refusal`].
    ///
    /// There is no entry for an anonymous caller, or for a call that ends before the availability
    /// check has passed. An outsider could otherwise fill a tenant's journal.
    #[doc(alias = "audit_denied")]
    pub fn journal_rejections(self) -> Self {
        Self { journals_rejections: true, ..self }
    }

    /// Enables or disables the generated HTTP routes for the whole app. They are enabled by
    /// default.
    ///
    /// With `false`, no action has a generated route, whatever the action declares. REST routes and
    /// custom routes are not affected.
    pub fn serve_generated_routes(mut self, on: bool) -> Self {
        self.switches.routes = on;
        self
    }

    /// Enables or disables the use of actions by agents, for the whole app. It is enabled by
    /// default.
    ///
    /// With `false`, no action is in any toolset, whatever the action declares.
    pub fn serve_agents(mut self, on: bool) -> Self {
        self.switches.agents = on;
        self
    }

    /// Enables or disables the use of actions over MCP, for the whole app. It is enabled by
    /// default.
    ///
    /// With `false`, no action is an MCP tool, resource or prompt, whatever the action declares.
    pub fn serve_mcp(mut self, on: bool) -> Self {
        self.switches.mcp = on;
        self
    }

    /// Adds patterns for the names of input fields that must never be offered to a model.
    ///
    /// The patterns `*password*`, `*secret*`, `*token*` and `api_key` are built in. In a pattern,
    /// `*` matches any text. Case and separators are ignored, so `team_id`, `teamId` and `Team-ID`
    /// are the same name.
    ///
    /// If an action would offer a matching field to models, the app does not start in development.
    /// In production, the app starts and does not expose that action to models.
    #[doc(alias = "denylist")]
    #[doc(alias = "sensitive")]
    pub fn forbid_input_keys(
        mut self,
        patterns: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Self {
        let patterns = patterns.into_iter().map(|pattern| KeyPattern::new(pattern.as_ref()));
        self.forbidden.input.extend(patterns);
        self
    }

    /// Adds patterns for the names of output fields that a model must never read. By default, there
    /// are none.
    ///
    /// The patterns have the same syntax and consequences as those of
    /// [`forbid_input_keys`](Self::forbid_input_keys). They apply to Reads, and to actions that
    /// declare [`share_output`](crate::Declare::share_output). A model does not see the output of
    /// any other action. The patterns match only the names of fields, so they do not cover the
    /// content of a file or the text of a prompt.
    #[doc(alias = "denylist")]
    #[doc(alias = "sensitive")]
    pub fn forbid_output_keys(
        mut self,
        patterns: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Self {
        let patterns = patterns.into_iter().map(|pattern| KeyPattern::new(pattern.as_ref()));
        self.forbidden.output.extend(patterns);
        self
    }

    /// Allows field names that match a [forbidden pattern](Self::forbid_input_keys) only by
    /// accident, such as `secretary` or `max_tokens`.
    ///
    /// Fields that name the tenant or a route parameter remain forbidden.
    #[doc(alias = "allowlist")]
    pub fn harmless_keys(mut self, keys: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let patterns = keys.into_iter().map(|key| KeyPattern::new(key.as_ref()));
        self.forbidden.harmless.extend(patterns);
        self
    }

    /// Sets whether the app runs in development or in production. This overrides the `ENACT_ENV`
    /// variable, and the default that comes from a debug or release build.
    pub fn environment(self, environment: Environment) -> Self {
        Self { environment: Some(environment), ..self }
    }

    /// Sets the app's encryption key. This overrides the `ENACT_KEY` variable.
    #[doc(alias = "secret")]
    pub fn key(self, key: AppKey) -> Self {
        Self { key: Some(key), ..self }
    }

    /// Checks the actions and settings, and returns the app, ready to serve. This does not connect
    /// to the database.
    ///
    /// In development, if the app has no encryption key, this creates one in the file `.enact/key`.
    ///
    /// # Errors
    ///
    /// Fails if the actions, the translations or the settings have configuration errors that stop
    /// start-up. The error lists all of them.
    ///
    /// It also fails if the encryption key is malformed, is missing in production or cannot be
    /// stored in development, or if a surface or a feature cannot start with its settings.
    pub fn build(self) -> Result<Actions<A>, SetupError> {
        CheckedApp::of(self).start()
    }
}

impl<A: App> fmt::Debug for Builder<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").field("actions", &self.drafts.len()).finish_non_exhaustive()
    }
}
