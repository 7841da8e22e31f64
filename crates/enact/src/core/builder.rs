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
use super::runtime::{Listener, Mapping};
use crate::base::clock::Clock;
use crate::base::crypto::app_key::AppKey;
use crate::base::environment::{Environment, program};
use crate::base::error::refusal::Refusal;
use crate::base::error::setup_error::SetupError;
use crate::base::limits::Limits;
use crate::base::text::key_pattern::KeyPattern;
use crate::db::database::Database;

/// An app's actions and settings, before they are checked. [`Actions::builder`] makes one.
///
/// No method here fails: [`build`](Self::build) and [`check`](Self::check) report every mistake at
/// once.
#[must_use]
pub struct Builder<A: App> {
    pub(crate) app: A,
    pub(crate) name: String,
    pub(crate) database: Database<A::Db>,

    pub(crate) drafts: Vec<ActionDraft<A>>,
    pub(crate) switches: SurfaceSwitches,
    pub(crate) forbidden: ForbiddenKeys,
    pub(crate) limits: Limits,
    pub(crate) lines: Vec<(String, String)>,
    pub(crate) default_locale: String,
    pub(crate) listeners: Vec<Listener>,
    pub(crate) mappings: Vec<Mapping>,
    pub(crate) environment: Option<Environment>,
    pub(crate) key: Option<AppKey>,
    pub(crate) clock: Clock,
    /// The settings of each feature and surface.
    pub(crate) extensions: Extensions<A>,
    #[cfg(feature = "testing")]
    pub(crate) fakes: std::sync::Arc<crate::core::pipeline::fake::Fakes>,
}

impl<A: App> Builder<A> {
    pub(crate) fn new(app: A, database: Database<A::Db>) -> Self {
        Self {
            app,
            name: program(),
            database,

            drafts: Vec::new(),
            switches: SurfaceSwitches { routes: true, agents: true, mcp: true },
            forbidden: ForbiddenKeys::default(),
            limits: Limits::default(),
            lines: Vec::new(),
            default_locale: "en".to_owned(),
            listeners: Vec::new(),
            mappings: Vec::new(),
            environment: None,
            key: None,
            clock: Clock::default(),
            extensions: Extensions::new(),
            #[cfg(feature = "testing")]
            fakes: Default::default(),
        }
    }

    /// Adds an action. An action that another one runs must be added too.
    pub fn add<T: Action<A>>(mut self) -> Self {
        self.drafts.push(ActionDraft::of::<T>());
        self
    }

    /// Hears one [`Event`] for each call.
    ///
    /// A listener runs after the outermost transaction has ended, outside the call's limits and
    /// with no connection held. The caller's answer waits for it, so spawn any slow work. A
    /// listener that panics is reported, and changes nothing for the call.
    pub fn listen<F>(mut self, listener: impl Fn(Event) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        self.listeners.push(Box::new(move |event| listener(event).boxed()));
        self
    }

    /// Turns an error type of the app's into a refusal, wherever an action returns it. With `None`
    /// it stays a failure.
    ///
    /// ```
    /// # mod notes { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/notes.rs")); } use notes::*;
    /// # fn map(builder: enact::Builder<Notes>) -> enact::Builder<Notes> {
    /// builder.map_error(|error: &sqlx::Error| {
    ///     let taken = error.as_database_error()?.is_unique_violation();
    ///     taken.then(|| enact::Refusal::new("taken", "That already exists."))
    /// })
    /// # }
    /// ```
    pub fn map_error<E: std::error::Error + 'static>(
        mut self,
        map: impl Fn(&E) -> Option<Refusal> + Send + Sync + 'static,
    ) -> Self {
        self.mappings.push(Box::new(move |error| map(error.downcast_ref()?)));
        self
    }

    /// Adds [Fluent](https://projectfluent.org) lines for a language, over any that have the same
    /// ids. Enact's own ids start with `enact-`, and ship in English (`en`) and Arabic (`ar`).
    ///
    /// ```
    /// # mod notes { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/notes.rs")); } use notes::*;
    /// # fn reword(builder: enact::Builder<Notes>) -> enact::Builder<Notes> {
    /// builder.lines("de", "enact-not-found = Nicht gefunden.\ntaken = Das gibt es schon.")
    /// # }
    /// ```
    pub fn lines(mut self, locale: &str, fluent: impl Into<String>) -> Self {
        self.lines.push((locale.to_owned(), fluent.into()));
        self
    }

    /// The language for a caller who asks for none that the app has. The default is `en`.
    pub fn default_locale(mut self, locale: &str) -> Self {
        self.default_locale = locale.to_owned();
        self
    }

    /// What people call the app, as a form does. The default is the program's name.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// The limits on input and output.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// With `false`, closes the generated route of every action.
    pub fn serve_generated_routes(mut self, on: bool) -> Self {
        self.switches.routes = on;
        self
    }

    /// With `false`, takes every action out of every toolset.
    pub fn serve_agents(mut self, on: bool) -> Self {
        self.switches.agents = on;
        self
    }

    /// With `false`, takes every action off MCP.
    pub fn serve_mcp(mut self, on: bool) -> Self {
        self.switches.mcp = on;
        self
    }

    /// More input keys that no model is ever offered, beside `*password*`, `*secret*`, `*token*`
    /// and `api_key`.
    ///
    /// `*` stands for any text, and `team_id`, `teamId` and `Team-ID` are one key.
    pub fn forbid_input_keys(
        mut self,
        patterns: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Self {
        self.forbidden.input.extend(patterns.into_iter().map(|it| KeyPattern::new(it.as_ref())));
        self
    }

    /// Output keys that no model ever reads. By default there are none.
    pub fn forbid_output_keys(
        mut self,
        patterns: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Self {
        self.forbidden.output.extend(patterns.into_iter().map(|it| KeyPattern::new(it.as_ref())));
        self
    }

    /// Keys that match a forbidden pattern only by accident, such as `secretary` or `max_tokens`.
    /// The keys of tenants and of route parameters stay forbidden.
    pub fn harmless_keys(mut self, keys: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.forbidden.harmless.extend(keys.into_iter().map(|it| KeyPattern::new(it.as_ref())));
        self
    }

    /// The environment, in place of what `ENACT_ENV` and the build say.
    pub fn environment(self, environment: Environment) -> Self {
        Self { environment: Some(environment), ..self }
    }

    /// The app's key, in place of `ENACT_KEY`.
    pub fn key(self, key: AppKey) -> Self {
        Self { key: Some(key), ..self }
    }

    /// The actions, ready to serve, or every mistake that stops them. It needs no database.
    pub fn build(self) -> Result<Actions<A>, SetupError> {
        CheckedApp::of(self).start()
    }
}

impl<A: App> fmt::Debug for Builder<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").field("actions", &self.drafts.len()).finish_non_exhaustive()
    }
}
