//! Helpers for testing your app's actions, starting with [`TestApp`].
//!
//! The helpers panic instead of returning errors, so that a problem fails the test.
//!
//! ```
//! # use example_notes::*;
//! # #[tokio::main] async fn main() -> enact::Result<()> {
//! use enact::testing::TestApp;
//! use enact::{Actions, Caller, EffectKind, Grants, Surface};
//! use serde_json::json;
//!
//! let app = TestApp::start(|database| Actions::builder(Notes, database).add::<CountNotes>()).await;
//! sqlx::query("create table notes (text text)").execute(app.pool()).await?;
//!
//! let reader = Caller::token(User { id: 1, verified: true }, Grants::of([EffectKind::Read]));
//! let reply = app.on(Surface::Mcp, reader).call("count-notes", json!({})).await;
//! assert_eq!(reply.model_reads(), "Found.\n---\n0");
//! app.assert_toolset("default", ["count-notes"]);
//! # Ok(()) }
//! ```

#![allow(clippy::expect_used, clippy::panic, reason = "a test is told of a mistake by a panic")]

#[cfg(feature = "approvals")]
mod approval;
#[cfg(feature = "agents")]
mod chat;
mod client;
#[cfg(feature = "cli")]
mod command;
mod database;
#[cfg(feature = "agents")]
mod evaluation;
mod fake;
mod probe;

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use parking_lot::Mutex;
use sqlx::Pool;

#[cfg(feature = "agents")]
pub use self::chat::{Chat, ScriptedModel};
pub use self::client::{Called, Client};
#[cfg(feature = "cli")]
pub use self::command::CommandOutput;
#[cfg(feature = "agents")]
pub use self::evaluation::{Case, Confusion, Evaluation, Report};
pub use self::fake::{Fake, FakeCall};
pub use self::probe::TenantProbe;
use crate::base::clock::Clock;
use crate::base::crypto::app_key::AppKey;
use crate::base::environment::Environment;
use crate::core::actions::Actions;
use crate::core::app::App;
use crate::core::builder::Builder;
use crate::core::event::Event;
use crate::core::grants::Grants;
use crate::core::surface::EntryPoint;
use crate::core::tokens::NewToken;
use crate::db::database::Database;

/// Your app, running on a new database for one test. The database is deleted when this is dropped.
///
/// A test app has its own encryption key and its own clock, and records the event of every call.
///
/// ```
/// # use example_notes::*;
/// # #[tokio::main] async fn main() -> enact::Result<()> {
/// use enact::testing::TestApp;
/// use enact::{Actions, Caller};
///
/// let app = TestApp::start(|database| Actions::builder(Notes, database).add::<AddNote>()).await;
/// sqlx::query("create table notes (text text)").execute(app.pool()).await?;
///
/// app.actions().run(Caller::session(USER), AddNote { text: "Tea".into() }).await?;
///
/// assert_eq!(app.take_events()[0].action(), "add-note");
/// # Ok(()) }
/// ```
#[doc(alias = "harness")]
#[doc(alias = "fixture")]
pub struct TestApp<A: App> {
    actions: Actions<A>,
    events: Arc<Mutex<Vec<Event>>>,
    /// A function that builds the same app again on the same database, for a command or another
    /// node.
    builder: Box<dyn Fn() -> Builder<A> + Send + Sync>,
    _database_guard: database::DatabaseGuard,
}

#[cfg(feature = "sqlite")]
impl<A: App<Db = sqlx::Sqlite>> TestApp<A> {
    /// Starts an app on a new, empty SQLite file. `describe` takes that database and returns your
    /// app's builder.
    ///
    /// Unless the builder says otherwise, the app runs in the development environment and has a
    /// newly generated encryption key.
    ///
    /// # Panics
    ///
    /// Panics if the app cannot start. The message lists every configuration error.
    pub async fn start(
        describe: impl Fn(Database<A::Db>) -> Builder<A> + Send + Sync + 'static,
    ) -> Self {
        Self::new(database::create_in_file(), describe).await
    }
}

impl<A: App> TestApp<A> {
    /// Starts an app on a new, empty PostgreSQL or MySQL database, as `start` does for SQLite.
    ///
    /// The new database is created on the database server of `url`, and the database that `url`
    /// names is left unchanged. The user in `url` must be allowed to create databases.
    ///
    /// The app connects as that same user. Row-level security policies do not apply to a superuser,
    /// so use `assert_row_security` to check that they apply in your tests.
    ///
    /// # Panics
    ///
    /// Panics if the database cannot be created, or if the app cannot start.
    pub async fn start_on(
        url: &str,
        describe: impl Fn(Database<A::Db>) -> Builder<A> + Send + Sync + 'static,
    ) -> Self {
        Self::new(database::create_on_server(url).await, describe).await
    }

    /// Creates Enact's tables, and starts the app with a listener that records its events.
    async fn new(
        (database, _database_guard): (Database<A::Db>, database::DatabaseGuard),
        describe: impl Fn(Database<A::Db>) -> Builder<A> + Send + Sync + 'static,
    ) -> Self {
        database.migrate().await.expect("Enact's tables");

        let key: AppKey = AppKey::generate().expect("randomness").parse().expect("a key");
        let events = Arc::<Mutex<Vec<Event>>>::default();
        let clock = Clock::default();
        let fakes = Arc::default();

        let recorded = events.clone();
        let builder = move || {
            let recorded = recorded.clone();
            let mut builder = describe(database.clone()).listen(move |event| {
                recorded.lock().push(event);
                async {}
            });
            builder.key.get_or_insert_with(|| key.clone());
            builder.environment.get_or_insert(Environment::Development);
            Builder { clock: clock.clone(), fakes: Arc::clone(&fakes), ..builder }
        };

        let actions = builder().build().unwrap_or_else(|config_errors| panic!("{config_errors}"));
        Self { actions, events, builder: Box::new(builder), _database_guard }
    }

    /// Returns the running app, with which you can make typed calls and get the axum routers.
    pub fn actions(&self) -> &Actions<A> {
        &self.actions
    }

    /// Starts the same app again, to simulate a restart or a second node.
    ///
    /// The new instance shares the database, the encryption key and the clock. It shares none of
    /// the state that the first instance keeps only in memory.
    ///
    /// # Panics
    ///
    /// Panics if the app cannot start again.
    #[doc(alias = "restart")]
    pub fn another_node(&self) -> Actions<A> {
        (self.builder)().build().expect("an app that has started before")
    }

    /// Returns a pool for the app's database, with which a test can insert rows and inspect them.
    pub fn pool(&self) -> &Pool<A::Db> {
        self.actions.database().pool()
    }

    /// Creates a bearer token for `user` with these grants, and returns the token's secret.
    ///
    /// # Panics
    ///
    /// Panics if the token cannot be created.
    pub async fn token(&self, user: &A::User, grants: Grants) -> String {
        let issued = self.actions.tokens().create(user, NewToken::new(grants)).await;
        issued.expect("a new token").secret().to_owned()
    }

    /// Removes and returns the events of the calls that have been made so far, oldest first.
    pub fn take_events(&self) -> Vec<Event> {
        std::mem::take(&mut self.events.lock())
    }

    /// Runs the jobs that are due, and any jobs that those queue. In a test app, no job runs until
    /// you call this.
    ///
    /// # Panics
    ///
    /// Panics if the table of jobs cannot be read or updated.
    #[doc(alias = "run_jobs")]
    pub async fn drain(&self) {
        for extension in self.actions.extensions.iter() {
            extension.drain(&self.actions).await.expect("the table of jobs");
        }
    }

    /// Moves the app's clock forward.
    ///
    /// This affects [`Cx::now`](crate::Cx::now), the expiry of tokens and idempotency keys, the
    /// delays of jobs, and rate limits that are counted in the process. If the app uses Redis, its
    /// rate limits are counted there, and ignore this clock.
    ///
    /// # Panics
    ///
    /// Panics if `by` is too large for a [`TimeDelta`].
    #[doc(alias = "travel")]
    pub fn advance(&self, by: Duration) {
        let delta = TimeDelta::from_std(by).expect("a time that a clock can hold");
        self.actions.runtime.clock.advance(delta);
    }

    /// Sets the app's clock to `time`, from which it keeps running. Use this when a test needs a
    /// known date, such as a test of a report on "this month".
    pub fn set_time(&self, time: DateTime<Utc>) {
        let clock = &self.actions.runtime.clock;

        // The clock moves in whole milliseconds, and must not stop just short of `time`.
        clock.advance(time - clock.now() + TimeDelta::milliseconds(1));
    }

    /// Asserts that a toolset contains exactly the `expected` actions, in any order.
    ///
    /// # Panics
    ///
    /// Panics if the actions differ.
    #[track_caller]
    pub fn assert_toolset<'a>(&self, toolset: &str, expected: impl IntoIterator<Item = &'a str>) {
        let catalog = &self.actions.runtime.catalog;
        let entry_point = EntryPoint::toolset(toolset);
        let members =
            catalog.entries().filter(|entry| entry.exposure.allows(&entry_point, catalog.switches));
        let members: BTreeSet<&str> = members.map(|entry| &*entry.name).collect();

        assert_eq!(
            members,
            expected.into_iter().collect(),
            "the toolset `{toolset}` has the left, and not the right"
        );
    }
}

#[cfg(feature = "postgres")]
impl<A: App<Db = sqlx::Postgres>> TestApp<A> {
    /// Asserts that PostgreSQL enforces row-level security in this caller's calls, on every table
    /// that has it enabled.
    ///
    /// # Panics
    ///
    /// Panics if the app's database role is exempt on any such table, as a superuser is, or a
    /// table's owner without `FORCE ROW LEVEL SECURITY`. Also panics if the caller fails the
    /// membership check.
    #[doc(alias = "rls")]
    pub async fn assert_row_security(&self, caller: crate::core::caller::Caller<A>) {
        let runtime = &self.actions.runtime;
        let effect = crate::core::effect::EffectKind::Read;
        let cx = crate::core::pipeline::enter(runtime, EntryPoint::AppCode, caller, effect).await;
        let cx = cx.expect("a caller whom the tenant admits");

        let query = "select relname::text from pg_class where relrowsecurity and not row_security_active(oid)";
        let exempt: Vec<String> =
            sqlx::query_scalar(query).fetch_all(cx.db()).await.expect("the catalog");

        assert!(
            exempt.is_empty(),
            "row-level security does not apply to {exempt:?}. Use a role that is no superuser, and if \
             it owns them, say FORCE ROW LEVEL SECURITY"
        );
    }
}

impl<A: App> fmt::Debug for TestApp<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TestApp").field(&self.actions).finish()
    }
}
