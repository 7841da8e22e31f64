//! A kit for an app's own tests. Its methods panic where a test should fail.
//!
//! ```
//! # mod notes { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/notes.rs")); } use notes::*;
//! # #[tokio::main] async fn main() -> enact::Result<()> {
//! use enact::testing::TestApp;
//! use enact::{Actions, Caller, EffectKind, Grants, Surface};
//! use serde_json::json;
//!
//! let app = TestApp::start(|database| Actions::builder(Notes, database).add::<CountNotes>()).await;
//! sqlx::query("create table notes (text text)").execute(app.pool()).await?;
//!
//! let reader = Caller::token(User { id: 1, verified: true }, Grants::of([crate::core::effect::EffectKind::Read]));
//! let reply = app.on(Surface::Mcp, reader).call("count-notes", json!({})).await;
//! assert_eq!(reply.model_reads(), "Found.\n---\n0");
//! app.assert_toolset("default", ["count-notes"]);
//! # Ok(()) }
//! ```

#![allow(clippy::expect_used, clippy::panic, reason = "a test is told of a mistake by a panic")]

#[cfg(feature = "agents")]
mod chat;
mod client;
#[cfg(feature = "cli")]
mod command;
mod database;
mod fake;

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
pub use self::fake::{Fake, FakeCall};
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

/// An app on a fresh database, which is deleted when this is dropped.
pub struct TestApp<A: App> {
    actions: Actions<A>,
    events: Arc<Mutex<Vec<Event>>>,
    /// Makes the same app again, on the same database, for a command.
    builder: Box<dyn Fn() -> Builder<A> + Send + Sync>,
    _remover: database::Remover,
}

#[cfg(feature = "sqlite")]
impl<A: App<Db = sqlx::Sqlite>> TestApp<A> {
    /// Starts the app that `describe` makes of a new, empty SQLite file.
    ///
    /// Unless it says otherwise, the app is in development and has a key of its own.
    ///
    /// # Panics
    ///
    /// If the app cannot start, with every mistake in its declarations.
    pub async fn start(
        describe: impl Fn(Database<A::Db>) -> Builder<A> + Send + Sync + 'static,
    ) -> Self {
        Self::new(database::in_a_file(), describe).await
    }
}

impl<A: App> TestApp<A> {
    /// Like `start`, for PostgreSQL and MySQL. The new database is made on the server of `url`,
    /// whose own database is left alone. Its user must be allowed to create databases.
    ///
    /// The app runs as that user, and no policy applies to a superuser. `assert_row_security`
    /// notices that.
    pub async fn start_on(
        url: &str,
        describe: impl Fn(Database<A::Db>) -> Builder<A> + Send + Sync + 'static,
    ) -> Self {
        Self::new(database::on_a_server(url).await, describe).await
    }

    async fn new(
        (database, _remover): (Database<A::Db>, database::Remover),
        describe: impl Fn(Database<A::Db>) -> Builder<A> + Send + Sync + 'static,
    ) -> Self {
        database.migrate().await.expect("Enact's tables");

        let key: AppKey = AppKey::generate().expect("randomness").parse().expect("a key");
        let (events, clock, fakes) =
            (Arc::<Mutex<Vec<Event>>>::default(), Clock::default(), Arc::default());
        let heard = events.clone();
        let builder = move || {
            let heard = heard.clone();
            let mut builder = describe(database.clone()).listen(move |event| {
                heard.lock().push(event);
                async {}
            });
            builder.key.get_or_insert_with(|| key.clone());
            builder.environment.get_or_insert(Environment::Development);
            Builder { clock: clock.clone(), fakes: Arc::clone(&fakes), ..builder }
        };
        let actions = builder().build().unwrap_or_else(|config_errors| panic!("{config_errors}"));
        Self { actions, events, builder: Box::new(builder), _remover }
    }

    /// The app's actions, for typed calls and for its routers.
    pub fn actions(&self) -> &Actions<A> {
        &self.actions
    }

    /// The same app started once more, as after a restart or on a second node. It shares the database,
    /// the key and the clock, and nothing that was only in memory.
    pub fn another_node(&self) -> Actions<A> {
        (self.builder)().build().expect("an app that has started before")
    }

    /// A pool on the app's database, to set rows up and to look at them.
    pub fn pool(&self) -> &Pool<A::Db> {
        self.actions.database().pool()
    }

    /// The secret of a new bearer token.
    pub async fn token(&self, user: &A::User, grants: Grants) -> String {
        let issued = self.actions.tokens().create(user, NewToken::new(grants)).await;
        issued.expect("a new token").secret().to_owned()
    }

    /// The events since this was last asked, oldest first.
    pub fn take_events(&self) -> Vec<Event> {
        std::mem::take(&mut self.events.lock())
    }

    /// Runs the jobs that are due, and those that they queue. Until then, none runs.
    pub async fn drain(&self) {
        for extension in self.actions.extensions.iter() {
            extension.drain(&self.actions).await.expect("the table of jobs");
        }
    }

    /// Moves the app's clock forward: [`Cx::now`](crate::Cx::now), the expiry of tokens and
    /// idempotency keys, budgets, and the delays of jobs.
    pub fn advance(&self, by: Duration) {
        self.actions
            .runtime
            .clock
            .advance(TimeDelta::from_std(by).expect("a time that a clock can hold"));
    }

    /// Sets the app's clock, which runs on from there. A test of "this month" needs a known day.
    pub fn set_time(&self, time: DateTime<Utc>) {
        let clock = &self.actions.runtime.clock;
        clock.advance(time - clock.now());
    }

    /// Asserts that a toolset holds these actions and no others, in any order.
    #[track_caller]
    pub fn assert_toolset<'a>(&self, toolset: &str, expected: impl IntoIterator<Item = &'a str>) {
        let (catalog, entry_point) = (&self.actions.runtime.catalog, EntryPoint::toolset(toolset));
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
    /// Asserts that in this caller's calls, row-level security applies to each table that has it.
    pub async fn assert_row_security(&self, caller: crate::core::caller::Caller<A>) {
        let (runtime, effect) = (&self.actions.runtime, crate::core::effect::EffectKind::Read);
        let cx = crate::core::pipeline::enter(runtime, EntryPoint::AppCode, caller, effect).await;
        let cx = cx.expect("a caller whom the tenant admits");
        let exempt = "select relname::text from pg_class where relrowsecurity and not row_security_active(oid)";
        let exempt: Vec<String> =
            sqlx::query_scalar(exempt).fetch_all(cx.db()).await.expect("the catalog");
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
