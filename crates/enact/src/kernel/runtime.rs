//! All that calls share.

use std::any::Any;
use std::collections::HashSet;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, TryFutureExt};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::task::TaskTracker;
use uuid::Uuid;

use super::app::App;
use super::bounds::Bounds;
use super::catalog::Catalog;
use super::event::Event;
use crate::storage::Access;
use crate::storage::database::Database;
use crate::storage::db::Db;
use crate::words::call_error::{CallError, Stop};
use crate::words::clock::Clock;
use crate::words::error::{Error, Result, Verdict};
use crate::words::limits::Limits;
use crate::words::lines::Lines;
use crate::words::refusal::Refusal;
use crate::words::sealer::Sealer;

pub(crate) type Listener = Box<dyn Fn(Event) -> BoxFuture<'static, ()> + Send + Sync>;
pub(crate) type Mapping = Box<dyn Fn(&Error) -> Option<Refusal> + Send + Sync>;

pub(crate) struct Runtime<A: App> {
    pub(crate) app: A,
    /// What people call the app.
    pub(crate) name: String,
    pub(crate) database: Database<A::Db>,
    #[cfg(feature = "redis")]
    pub(crate) redis: Option<crate::storage::redis::Redis>,
    pub(crate) catalog: Catalog<A>,
    pub(crate) lines: Arc<Lines>,
    pub(crate) limits: Limits,
    pub(crate) listeners: Vec<Listener>,
    pub(crate) mappings: Vec<Mapping>,
    pub(crate) clock: Clock,
    /// Seals the replies of keyed calls.
    pub(crate) replies: Sealer,
    /// Seals the callers and the input of jobs.
    pub(crate) jobs: Sealer,
    /// Tells the worker that this node has queued a job.
    pub(crate) queued: Notify,
    /// Ends the streams that would otherwise keep a server from stopping.
    pub(crate) finishing: Notify,
    pub(crate) lanes: super::lanes::Lanes,
    /// Calls in flight, and the work that they leave behind.
    pub(crate) tasks: TaskTracker,
    /// The tokens whose last use is being written.
    pub(crate) tokens_in_use: Mutex<HashSet<String>>,
    #[cfg(feature = "testing")]
    pub(crate) fakes: Arc<super::pipeline::fake::Fakes>,
}

impl<A: App> Runtime<A> {
    /// What an error means for the caller. A failure is reported here, and only here.
    pub(crate) fn judge(&self, error: Error, request_id: Uuid) -> Stop {
        if let Some(nested) = error.downcast_ref::<CallError>() {
            return nested.stop().clone();
        }
        if let Some(stop) = error.downcast_ref::<Stop>() {
            return stop.clone();
        }
        match error.downcast_ref() {
            Some(Verdict::NotFound) => return Stop::NotFound,
            Some(Verdict::Denied | Verdict::Unwritten) => return Stop::Denied,
            None => {}
        }
        let refusal = std::panic::catch_unwind(AssertUnwindSafe(|| {
            let own = error.downcast_ref::<Refusal>().cloned();
            own.or_else(|| self.mappings.iter().find_map(|map| map(&error)))
        }));
        if let Ok(Some(refusal)) = refusal {
            return Stop::Refused(Box::new(refusal));
        }
        report(&error, request_id);
        Stop::Failed(Arc::new(error))
    }

    /// Runs a look-up of the app's outside any call, where it can only read.
    pub(crate) async fn look_up<T, F: Future<Output = Result<T>>>(
        &self,
        hook: impl FnOnce(Db<A::Db>) -> F,
    ) -> Result<T> {
        let db = Db::short(&self.database, Access::Read);
        contained(Bounds::in_force().reading().around(hook(db))).await
    }

    pub(crate) async fn find_user(&self, key: A::UserKey) -> Result<Option<A::User>> {
        self.look_up(|db| async move { self.app.find_user(&db, key).await }).await
    }

    pub(crate) async fn find_user_named(&self, name: &str) -> Result<Option<A::User>> {
        self.look_up(|db| async move { self.app.find_user_named(&db, name.trim()).await }).await
    }

    pub(crate) async fn announce(&self, event: Event) {
        for listener in &self.listeners {
            let heard = contained(async {
                listener(event.clone()).await;
                Ok(())
            });
            if let Err(error) = heard.await {
                report(&error, event.request_id);
            }
        }
    }
}

/// Turns a panic in the app's code into an error. As an `async fn` it would hold `code` twice.
pub(crate) fn contained<T>(
    code: impl Future<Output = Result<T>>,
) -> impl Future<Output = Result<T>> {
    // What a panic leaves half done is a transaction, which is then rolled back.
    AssertUnwindSafe(code).catch_unwind().unwrap_or_else(|panic| Err(panicked(&*panic)))
}

fn panicked(panic: &(dyn Any + Send)) -> Error {
    let message =
        panic.downcast_ref::<&str>().copied().or_else(|| Some(panic.downcast_ref::<String>()?));
    Error::other(format!("panicked: {}", message.unwrap_or("with no message")))
}

/// Gives a failure's cause to `tracing`, or to standard error where nothing listens to that.
pub(crate) fn report(error: &Error, request_id: Uuid) {
    // An error can quote a record, so it is escaped as a string literal is.
    let cause = error.to_string();
    if tracing::dispatcher::get_default(|it| it.is::<tracing::subscriber::NoSubscriber>()) {
        use std::io::Write;
        writeln!(std::io::stderr(), "enact: request {request_id} failed: {cause:?}").ok();
    }
    tracing::error!(target: "enact", %request_id, ?cause, "failed");
}
