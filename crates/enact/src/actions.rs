use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::builder::Builder;
use crate::kernel::action::Action;
use crate::kernel::app::App;
use crate::kernel::caller::Caller;
use crate::kernel::journal::Journal;
use crate::kernel::pipeline::{self, Keyed};
use crate::kernel::runtime::Runtime;
use crate::kernel::tokens::Tokens;
use crate::queue::Worker;
use crate::storage::Access;
use crate::storage::database::Database;
use crate::storage::db::Db;
use crate::words::call_error::CallError;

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
    pub(crate) worker: Arc<Worker>,
    #[cfg(feature = "http")]
    pub(crate) routes: Arc<crate::http::Routes<A>>,
    #[cfg(feature = "mcp")]
    pub(crate) mcp: Arc<crate::mcp::Server<A>>,
    #[cfg(feature = "agents")]
    pub(crate) agents: Arc<crate::agent::Agents<A>>,
    /// In production there is none.
    #[cfg(feature = "console")]
    pub(crate) console: Option<Arc<crate::tools::console::Console>>,
}

impl<A: App> Actions<A> {
    /// Starts to describe the actions of `app`.
    pub fn builder(app: A, database: Database<A::Db>) -> Builder<A> {
        Builder::new(app, database)
    }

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
        Journal::new(Db::short(&self.runtime.database, Access::Read))
    }

    /// The token store.
    pub fn tokens(&self) -> Tokens<A> {
        Tokens::new(&self.runtime, Db::short(&self.runtime.database, Access::Write))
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
            worker: self.worker.clone(),
            #[cfg(feature = "http")]
            routes: self.routes.clone(),
            #[cfg(feature = "mcp")]
            mcp: self.mcp.clone(),
            #[cfg(feature = "agents")]
            agents: self.agents.clone(),
            #[cfg(feature = "console")]
            console: self.console.clone(),
        }
    }
}

impl<A: App> fmt::Debug for Actions<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.runtime.catalog.entries().map(|entry| &entry.name)).finish()
    }
}
