//! [`Actions`], the handle to a started app, with its methods for in-process calls and for
//! shutdown.
//!
//! Each surface and feature adds its own methods, such as `http`, in its own module.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::action::Action;
use super::app::App;
use super::caller::Caller;
use super::extension::Extensions;
use super::journal::Journal;
use super::pipeline::{self, IdempotentCall};
use super::runtime::Runtime;
use super::tokens::Tokens;
use crate::base::error::call_error::CallError;
use crate::base::type_map::TypeMap;
use crate::db::Access;
use crate::db::database::Database;
use crate::db::handle::Db;

/// How long a call that a shutdown has cancelled gets to roll back and to send its response.
const CANCELLATION_GRACE_PERIOD: Duration = Duration::from_secs(3);

/// A started app, which runs calls to its actions and provides the axum routers that serve them.
///
/// Create one with [`Actions::builder`]. It is cheap to clone, and all clones refer to the same
/// app.
///
/// ```
/// # use example_notes::*;
/// # #[tokio::main] async fn main() -> enact::Result<()> {
/// # let directory = tempfile::tempdir()?; std::env::set_current_dir(&directory)?;
/// use enact::{Actions, Caller, Database};
///
/// let database = Database::open("sqlite://notes.db")?;
/// sqlx::query("create table notes (text text)").execute(database.pool()).await?;
///
/// let actions = Actions::builder(Notes, database).add::<CountNotes>().build()?;
///
/// // Call an action from your own code.
/// assert_eq!(actions.run(Caller::system(), CountNotes {}).await?, 0);
///
/// // Add the HTTP routes and the MCP server to a router, which you can pass to `actions.serve`.
/// let router: axum::Router = axum::Router::new().merge(actions.http()).merge(actions.mcp());
/// # Ok(()) }
/// ```
///
/// The [crate's front page](crate) has a complete program that serves such a router.
#[doc(alias = "registry")]
#[doc(alias = "runtime")]
pub struct Actions<A: App> {
    /// The state that all calls share.
    pub(crate) runtime: Arc<Runtime<A>>,
    /// The settings and hooks of each feature and surface.
    pub(crate) extensions: Arc<Extensions<A>>,
    /// The services that extensions created from the finished runtime, such as the MCP server.
    pub(crate) services: Arc<TypeMap>,
}

impl<A: App> Actions<A> {
    /// Runs an action from your own code, as `caller`, and returns its output.
    ///
    /// ```
    /// # use example_notes::*;
    /// # #[tokio::main] async fn main() -> enact::Result<()> {
    /// # let app = start().await; let actions = app.actions();
    /// use enact::Caller;
    ///
    /// actions.run(Caller::session(USER), AddNote { text: "Buy milk".into() }).await?;
    ///
    /// let count = actions.run(Caller::system(), CountNotes {}).await?;
    /// assert_eq!(count, 1);
    /// # Ok(()) }
    /// ```
    ///
    /// The call goes through the whole pipeline of checks, but the action does not have to be
    /// exposed on any surface. To let a user or a model choose the action, use
    /// [`dispatch`](crate::dispatch), which does check exposure.
    ///
    /// The call runs to its end even if you drop this future. If you use this method inside another
    /// call, it makes a nested call, as [`Cx::run_as`](crate::Cx::run_as) does.
    ///
    /// # Errors
    ///
    /// Fails if a check rejects the call, if the handler returns an error or panics, if the call
    /// runs past its time limit, or if the database fails. It also fails if `T` was not
    /// [added](crate::Builder::add) to the app. [`CallError::kind`] says how the call ended.
    #[doc(alias = "call")]
    #[doc(alias = "invoke")]
    #[doc(alias = "execute")]
    pub async fn run<T: Action<A> + Serialize>(
        &self,
        caller: Caller<A>,
        action: T,
    ) -> Result<T::Output, CallError> {
        pipeline::run_typed(&self.runtime, caller, action, None).await
    }

    /// Runs an action like [`run`](Self::run), with an idempotency key such as the id of a
    /// webhook's event.
    ///
    /// ```
    /// # use example_notes::*;
    /// # #[tokio::main] async fn main() -> enact::Result<()> {
    /// # let app = start().await; let actions = app.actions();
    /// use enact::Caller;
    ///
    /// for _delivery in 0..2 {
    ///     let note = AddNote { text: "Invoice paid".into() };
    ///     actions.run_once(Caller::session(USER), "event-1042", note).await?;
    /// }
    ///
    /// assert_eq!(actions.run(Caller::system(), CountNotes {}).await?, 1);
    /// # Ok(()) }
    /// ```
    ///
    /// Once a call has completed, a retry with the same key and the same input does not run the
    /// handler again. The retry gets the first call's output, which Enact deserializes from the
    /// stored JSON. A key belongs to one user, action and tenant, and expires after
    /// [`Limits::key_lifetime`](crate::Limits::key_lifetime). A Read ignores the key.
    ///
    /// If the first call was rejected by a check, was rolled back or returned a
    /// [`Refusal`](crate::Refusal) from its handler, the key is still unused, and a retry runs as a
    /// new call.
    ///
    /// # Errors
    ///
    /// Fails in the same cases as [`run`](Self::run). It also fails if the key is malformed, if the
    /// key was already used with different input, if an earlier call with the key is still running
    /// or has an unknown outcome, or if the stored output cannot be deserialized.
    #[doc(alias = "idempotency")]
    #[doc(alias = "idempotent")]
    pub async fn run_once<T>(
        &self,
        caller: Caller<A>,
        key: &str,
        action: T,
    ) -> Result<T::Output, CallError>
    where
        T: Action<A, Output: DeserializeOwned> + Serialize,
    {
        let keyed: IdempotentCall<T::Output> = (key.to_owned(), |json| serde_json::from_str(json));
        pipeline::run_typed(&self.runtime, caller, action, Some(keyed)).await
    }

    /// Returns a query over the journal, Enact's audit trail, that covers every tenant.
    #[doc(alias = "audit log")]
    pub fn journal(&self) -> Journal<A> {
        Journal::new(Db::autocommit(&self.runtime.database, Access::Read))
    }

    /// Returns the store in which you create, list and revoke bearer tokens.
    pub fn tokens(&self) -> Tokens<A> {
        Tokens::new(&self.runtime, Db::autocommit(&self.runtime.database, Access::Write))
    }

    /// Returns the [`App`] value that you passed to [`Actions::builder`].
    pub fn app(&self) -> &A {
        &self.runtime.app
    }

    /// Returns the database that you passed to [`Actions::builder`].
    pub fn database(&self) -> &Database<A::Db> {
        &self.runtime.database
    }

    /// Waits until no call is running. Await this before the process exits.
    ///
    /// It also waits for calls whose clients have disconnected, and for tasks that were started
    /// with [`Cx::spawn`](crate::Cx::spawn). Before it waits, it ends the open streams of the
    /// [change feed](crate::Declare::touches), whose clients then reconnect.
    ///
    /// This method has no deadline. A process that has been told to stop should await
    /// [`shut_down`](Self::shut_down) instead.
    pub async fn finish(&self) {
        self.runtime.finishing.notify_waiters();
        self.runtime.tasks.close();
        self.runtime.tasks.wait().await;
    }

    /// Waits for running calls like [`finish`](Self::finish), but cancels any work that is still
    /// running after [`Limits::shutdown_time`](crate::Limits::shutdown_time).
    ///
    /// If a cancelled call runs in a transaction, it rolls back and responds with the status 503,
    /// or runs again later if it is a job. A handler that runs without a transaction, such as that
    /// of an External action, is dropped wherever it has got to, so its outcome is unknown. Once
    /// anything has been cancelled, the app accepts no more calls.
    #[doc(alias = "shutdown")]
    #[doc(alias = "graceful shutdown")]
    pub async fn shut_down(&self) {
        self.runtime.is_stopping.store(true, Ordering::Relaxed);
        tokio::select! {
            () = self.finish() => {}
            () = self.cancel_at_the_deadline() => {}
        }
    }

    /// Waits for `Limits::shutdown_time`, cancels all running work, and then gives that work a few
    /// seconds to end.
    pub(crate) async fn cancel_at_the_deadline(&self) {
        tokio::time::sleep(self.runtime.limits.shutdown_time).await;

        let running = self.runtime.tasks.len();
        tracing::warn!(target: "enact", running, "the shutdown ran out of time, so running work is cancelled");
        self.runtime.cancellation.cancel();

        tokio::time::sleep(CANCELLATION_GRACE_PERIOD).await;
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
