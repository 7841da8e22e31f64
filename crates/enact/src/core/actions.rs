use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::action::Action;
use super::app::App;
use super::caller::Caller;
use super::extension::Extensions;
use super::journal::Journal;
use super::pipeline::{self, Keyed};
use super::runtime::Runtime;
use super::tokens::Tokens;
use crate::base::error::call_error::CallError;
use crate::base::type_map::TypeMap;
use crate::db::Access;
use crate::db::database::Database;
use crate::db::handle::Db;

/// How long work that a shutdown has cancelled gets to roll back and to answer.
const TIME_TO_CANCEL: Duration = Duration::from_secs(3);

/// An app's actions, checked and ready to serve. It is cheap to clone.
///
/// ```no_run
/// # mod notes { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/notes.rs")); } use notes::*;
/// # #[tokio::main] async fn main() -> enact::Result<()> {
/// use enact::{Actions, Database};
///
/// let database = Database::open("sqlite://notes.db")?;
/// let actions = Actions::builder(Notes, database).add::<CountNotes>().build()?;
///
/// let app = axum::Router::new().merge(actions.http()).merge(actions.mcp());
/// actions.serve(tokio::net::TcpListener::bind("127.0.0.1:3000").await?, app).await?;
/// # Ok(()) }
/// ```
pub struct Actions<A: App> {
    pub(crate) runtime: Arc<Runtime<A>>,
    /// The settings and hooks of each feature and surface.
    pub(crate) extensions: Arc<Extensions<A>>,
    /// What the extensions created at start-up that needs the runtime, such as the MCP server.
    pub(crate) services: Arc<TypeMap>,
}

impl<A: App> Actions<A> {
    /// Runs an action in-process, through the whole pipeline, whatever it exposes.
    ///
    /// The call runs to its end even if this future is dropped. Inside another call it is nested,
    /// as [`Cx::run_as`](crate::Cx::run_as) is.
    ///
    /// ```
    /// # mod notes { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/notes.rs")); } use notes::*;
    /// # async fn nightly(actions: enact::Actions<Notes>) -> enact::Result<()> {
    /// let count = actions.run(enact::Caller::system(), CountNotes {}).await?;
    /// # Ok(()) }
    /// ```
    pub async fn run<T: Action<A> + Serialize>(
        &self,
        caller: Caller<A>,
        action: T,
    ) -> Result<T::Output, CallError> {
        pipeline::run_typed(&self.runtime, caller, action, None).await
    }

    /// Like [`run`](Self::run), under an idempotency key such as the id of a webhook's event.
    ///
    /// A repeat of the key by the same person in the same tenant runs nothing, and gets the first
    /// call's output, read back from its JSON. A Read ignores the key.
    pub async fn run_once<T>(
        &self,
        caller: Caller<A>,
        key: &str,
        action: T,
    ) -> Result<T::Output, CallError>
    where
        T: Action<A, Output: DeserializeOwned> + Serialize,
    {
        let keyed: Keyed<T::Output> = (key.to_owned(), |json| serde_json::from_str(json));
        pipeline::run_typed(&self.runtime, caller, action, Some(keyed)).await
    }

    /// The journal of every tenant.
    pub fn journal(&self) -> Journal<A> {
        Journal::new(Db::autocommit(&self.runtime.database, Access::Read))
    }

    /// The token store.
    pub fn tokens(&self) -> Tokens<A> {
        Tokens::new(&self.runtime, Db::autocommit(&self.runtime.database, Access::Write))
    }

    /// The app's own value.
    pub fn app(&self) -> &A {
        &self.runtime.app
    }

    /// The app's database.
    pub fn database(&self) -> &Database<A::Db> {
        &self.runtime.database
    }

    /// Waits until no call is running, counting those whose callers have gone away and the tasks
    /// of [`Cx::spawn`](crate::Cx::spawn). Await it before the process exits.
    ///
    /// It first ends the change feed's open streams, whose clients reconnect. It has no deadline of its
    /// own, so a process that has been told to stop should await [`shut_down`](Self::shut_down) instead.
    pub async fn finish(&self) {
        self.runtime.finishing.notify_waiters();
        self.runtime.tasks.close();
        self.runtime.tasks.wait().await;
    }

    /// Like [`finish`](Self::finish), but what still runs after
    /// [`Limits::shutdown_time`](crate::Limits::shutdown_time) is cancelled.
    ///
    /// A cancelled call rolls back and answers 503, and a cancelled job runs again later. An External
    /// handler is dropped where it is, so its outcome is unknown. Once anything has been cancelled, these
    /// actions take no more calls.
    pub async fn shut_down(&self) {
        tokio::select! {
            () = self.finish() => {}
            () = self.cancel_at_the_deadline() => {}
        }
    }

    /// Ends a few seconds after the deadline of a shutdown that begins now.
    pub(crate) async fn cancel_at_the_deadline(&self) {
        tokio::time::sleep(self.runtime.limits.shutdown_time).await;
        let running = self.runtime.tasks.len();
        tracing::warn!(target: "enact", running, "the shutdown ran out of time, so running work is cancelled");
        self.runtime.cancellation.cancel();
        tokio::time::sleep(TIME_TO_CANCEL).await;
    }
}

impl<A: App> Clone for Actions<A> {
    fn clone(&self) -> Self {
        Self {
            runtime: self.runtime.clone(),
            extensions: self.extensions.clone(),
            services: self.services.clone(),
        }
    }
}

impl<A: App> fmt::Debug for Actions<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.runtime.catalog.entries().map(|entry| &entry.name)).finish()
    }
}
