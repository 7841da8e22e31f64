use std::fmt;
use std::path::PathBuf;

use futures_util::FutureExt;

use crate::actions::Actions;
use crate::kernel::action::Action;
use crate::kernel::app::App;
use crate::kernel::catalog::Draft;
use crate::kernel::catalog::exposure::Switches;
use crate::kernel::catalog::finding::Finding;
use crate::kernel::catalog::forbidden::Forbidden;
use crate::kernel::event::Event;
use crate::kernel::runtime::{Listener, Mapping};
use crate::plan::Plan;
use crate::queue::Worker;
use crate::storage::database::Database;
use crate::tools::check;
use crate::words::app_key::AppKey;
use crate::words::clock::Clock;
use crate::words::environment::{Environment, program};
use crate::words::key_pattern::KeyPattern;
use crate::words::limits::Limits;
use crate::words::refusal::Refusal;
use crate::words::setup_error::SetupError;

/// An app's actions and settings, before they are checked. [`Actions::builder`] makes one.
///
/// No method here fails: [`build`](Self::build) and [`check`](Self::check) report every mistake at
/// once.
#[must_use]
pub struct Builder<A: App> {
    pub(crate) app: A,
    pub(crate) name: String,
    pub(crate) database: Database<A::Db>,
    #[cfg(feature = "redis")]
    pub(crate) redis: Option<Result<redis::Client, String>>,
    pub(crate) drafts: Vec<Draft<A>>,
    pub(crate) switches: Switches,
    pub(crate) forbidden: Forbidden,
    pub(crate) limits: Limits,
    pub(crate) lines: Vec<(String, String)>,
    pub(crate) default_locale: String,
    pub(crate) listeners: Vec<Listener>,
    pub(crate) mappings: Vec<Mapping>,
    pub(crate) environment: Option<Environment>,
    pub(crate) key: Option<AppKey>,
    pub(crate) snapshot: PathBuf,
    pub(crate) typescript: PathBuf,
    pub(crate) clock: Clock,
    pub(crate) worker: Worker,
    #[cfg(feature = "http")]
    pub(crate) http: crate::web::Http,
    #[cfg(feature = "http")]
    pub(crate) mounts: Vec<crate::http::Mount>,
    #[cfg(feature = "mcp")]
    pub(crate) mcp: crate::mcp::Mcp,
    #[cfg(feature = "agents")]
    pub(crate) agents: crate::agent::Agents<A>,
    #[cfg(feature = "testing")]
    pub(crate) fakes: std::sync::Arc<crate::kernel::pipeline::fake::Fakes>,
}

impl<A: App> Builder<A> {
    pub(crate) fn new(app: A, database: Database<A::Db>) -> Self {
        Self {
            app,
            name: program(),
            database,
            #[cfg(feature = "redis")]
            redis: None,
            drafts: Vec::new(),
            switches: Switches { routes: true, agents: true, mcp: true },
            forbidden: Forbidden::default(),
            limits: Limits::default(),
            lines: Vec::new(),
            default_locale: "en".to_owned(),
            listeners: Vec::new(),
            mappings: Vec::new(),
            environment: None,
            key: None,
            snapshot: "actions.exposure.json".into(),
            typescript: "actions.ts".into(),
            clock: Clock::default(),
            worker: Worker::new(),
            #[cfg(feature = "http")]
            http: crate::web::Http::new(),
            #[cfg(feature = "http")]
            mounts: Vec::new(),
            #[cfg(feature = "mcp")]
            mcp: crate::mcp::Mcp::new(),
            #[cfg(feature = "agents")]
            agents: Default::default(),
            #[cfg(feature = "testing")]
            fakes: Default::default(),
        }
    }

    /// Adds an action. An action that another one runs must be added too.
    pub fn add<T: Action<A>>(mut self) -> Self {
        self.drafts.push(Draft::of::<T>());
        self
    }

    /// Adds a dataset, as the Read that answers questions about it.
    #[cfg(feature = "datasets")]
    pub fn dataset<D: crate::dataset::Dataset<A>>(self) -> Self {
        self.add::<crate::dataset::Question<A, D>>()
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

    /// The Redis through which nodes share each person's rate budgets, such as
    /// `redis://127.0.0.1:6379`. While it cannot be reached, requests that have a budget fail.
    #[cfg(feature = "redis")]
    pub fn redis(self, url: &str) -> Self {
        Self { redis: Some(crate::storage::redis::client(url)), ..self }
    }

    /// Where `check` keeps the snapshot. The default is `actions.exposure.json` in the working
    /// directory.
    pub fn snapshot_path(self, path: impl Into<PathBuf>) -> Self {
        Self { snapshot: path.into(), ..self }
    }

    /// Where the `typescript` command writes. The default is `actions.ts` in the working directory.
    pub fn typescript_path(self, path: impl Into<PathBuf>) -> Self {
        Self { typescript: path.into(), ..self }
    }

    /// What the `check` command finds, for a test of the app's own. It needs no database.
    pub fn check(self) -> Vec<Finding> {
        check::findings(&Plan::of(self), false)
    }

    /// The actions, ready to serve, or every mistake that stops them. It needs no database.
    pub fn build(self) -> Result<Actions<A>, SetupError> {
        Plan::of(self).start()
    }
}

impl<A: App> fmt::Debug for Builder<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").field("actions", &self.drafts.len()).finish_non_exhaustive()
    }
}
