//! The state that all calls share, and the functions that run the app's code under a deadline and
//! turn its errors into results for the caller.

use std::any::Any;
use std::collections::HashSet;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, TryFutureExt};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use uuid::Uuid;

use super::app::App;
use super::catalog::Catalog;
use super::event::Event;
use super::fair_semaphore::FairSemaphore;
use super::restrictions::Restrictions;
use super::warnings::Warnings;
use crate::base::clock::Clock;
use crate::base::crypto::cipher::Cipher;
use crate::base::environment::Environment;
use crate::base::error::call_error::{CallError, ErrorCause, Rejection};
use crate::base::error::refusal::Refusal;
use crate::base::error::{AccessError, Error, Result};
use crate::base::limits::Limits;
use crate::base::translations::localizer::Translations;
use crate::base::type_map::TypeMap;
use crate::db::Access;
use crate::db::database::Database;
use crate::db::handle::Db;
use crate::db::time_limit::TimeLimit;

/// A function that receives the event of each call.
pub(crate) type Listener = Box<dyn Fn(Event) -> BoxFuture<'static, ()> + Send + Sync>;
/// A function from `Builder::map_error`, which can turn an error into a refusal.
pub(crate) type ErrorMapping = Box<dyn Fn(&Error) -> Option<Refusal> + Send + Sync>;

/// The app, its settings, and the state that all its calls share.
pub(crate) struct Runtime<A: App> {
    pub(crate) app: A,
    /// The app's name, as it is shown to users.
    pub(crate) name: String,
    pub(crate) database: Database<A::Db>,
    pub(crate) catalog: Catalog<A>,
    pub(crate) translations: Arc<Translations>,
    pub(crate) limits: Limits,
    pub(crate) listeners: Vec<Listener>,
    pub(crate) error_mappings: Vec<ErrorMapping>,
    pub(crate) clock: Clock,
    pub(crate) environment: Environment,
    /// Whether a call that is denied or refused gets a journal entry.
    pub(crate) journals_rejections: bool,
    /// Whether the app has called `Builder::report_outages_as_503`.
    pub(crate) reports_outages: bool,
    /// Encrypts the stored responses of calls that have an idempotency key.
    pub(crate) response_cipher: Cipher,
    /// What features need during calls, such as the key that encrypts jobs. Each feature stores its
    /// own type here in `Extension::prepare`.
    pub(crate) state: TypeMap,
    /// Set when a shutdown begins.
    pub(crate) is_stopping: AtomicBool,
    /// Notified at shutdown, to end the streams that would otherwise keep the server from stopping.
    pub(crate) finishing: Notify,
    /// Cancels the calls and agent turns that are still running when a shutdown runs out of time.
    pub(crate) cancellation: CancellationToken,
    /// The queue in which this node's calls wait for a tenant lock, without using a connection.
    pub(crate) tenant_locks: FairSemaphore,

    pub(crate) warnings: Arc<Warnings>,
    /// The tasks of running calls, and the background work that those calls have started.
    pub(crate) tasks: TaskTracker,
    /// The ids of the tokens and OAuth connections whose time of last use is being written now.
    pub(crate) tokens_in_use: Mutex<HashSet<String>>,
    #[cfg(feature = "testing")]
    pub(crate) fakes: Arc<super::pipeline::fake::Fakes>,
}

/// The host and port of the app's public URL. A link to this host counts as a link into the app.
pub(crate) struct PublicHost(pub(crate) String);

/// The fields that a log line has about a call that ended with an error, as far as they are known.
#[derive(Default)]
pub(crate) struct LogFields<'a> {
    pub(crate) request_id: Uuid,
    pub(crate) action: Option<&'a str>,
    pub(crate) step: Option<&'static str>,
    pub(crate) tenant: Option<String>,
    pub(crate) actor: Option<String>,
}

impl<A: App> Runtime<A> {
    /// Decides what an error means for the caller: not found, denied, refused or failed.
    ///
    /// This is the only place that logs the failure of a call. The error of a nested call has
    /// already been classified, so it is not logged again.
    pub(crate) fn classify_error(&self, error: Error, request_id: Uuid) -> ErrorCause {
        self.classify_error_in(error, &LogFields { request_id, ..LogFields::default() })
    }

    /// Like [`classify_error`](Self::classify_error), but logs more fields about the call.
    pub(crate) fn classify_error_in(&self, error: Error, call: &LogFields<'_>) -> ErrorCause {
        if let Some(nested) = error.downcast_ref::<CallError>() {
            return nested.cause().clone();
        }
        if let Some(cause) = error.downcast_ref::<ErrorCause>() {
            return cause.clone();
        }

        if let Some(access_error) = error.downcast_ref::<AccessError>() {
            let LogFields { request_id, action, step, tenant, actor } = call;
            let (tenant, actor, reason) =
                (tenant.as_deref(), actor.as_deref(), access_error.reason());
            let is_hidden = matches!(access_error, AccessError::NotFound(_));
            let outcome = if is_hidden { "not found" } else { "denied" };
            tracing::info!(target: "enact", %request_id, action, tenant, actor, step, ?reason, "{outcome}");
            return if is_hidden { ErrorCause::NotFound } else { ErrorCause::Denied };
        }

        // The mappings are the app's code, so they can panic. The error then remains a failure.
        let refusal = std::panic::catch_unwind(AssertUnwindSafe(|| {
            let own = error.downcast_ref::<Refusal>().cloned();
            own.or_else(|| self.error_mappings.iter().find_map(|map| map(&error)))
        }));
        if let Ok(Some(refusal)) = refusal {
            return ErrorCause::Refused(Box::new(refusal));
        }

        log_failure_in(&error, call);
        ErrorCause::Failed(Arc::new(error))
    }

    /// Runs the app's code until `deadline`, or until a shutdown cancels it. A panic becomes an
    /// error.
    ///
    /// The future must already be pinned, because an `async fn` would store an owned future twice.
    pub(crate) async fn run_until<T>(
        &self,
        deadline: Instant,
        code: impl Future<Output = Result<T>> + Unpin,
    ) -> Result<T> {
        let started = Instant::now();
        tokio::select! {
            biased;
            outcome = TimeLimit::Until(deadline).scope(catch_panics(code)) => outcome,
            () = tokio::time::sleep_until(deadline) => Err(Error::other(format!(
                "it ran past its time limit of {:.1?}. See `Declare::time_limit` and `Limits::call_time`",
                deadline.saturating_duration_since(started)
            ))),
            () = self.cancellation.cancelled() => Err(ErrorCause::Rejected(Rejection::Overloaded).into()),
        }
    }

    /// Runs app code that is not an action, until the [`deadline`](Self::deadline). A panic becomes
    /// an error.
    pub(crate) async fn with_call_deadline<T>(
        &self,
        code: impl Future<Output = Result<T>> + Unpin,
    ) -> Result<T> {
        self.run_until(self.deadline(), code).await
    }

    /// Returns the deadline of the call around this code. Outside a call, returns the deadline that
    /// a call would have if it started now.
    pub(crate) fn deadline(&self) -> Instant {
        match TimeLimit::current() {
            TimeLimit::Until(deadline) => deadline,
            TimeLimit::EachStatement(_) => Instant::now() + self.limits.call_time,
        }
    }

    /// Runs one of the app's look-up hooks outside any call, and allows it only to read.
    pub(crate) async fn look_up<T, F: Future<Output = Result<T>>>(
        &self,
        hook: impl FnOnce(Db<A::Db>) -> F,
    ) -> Result<T> {
        let db = Db::autocommit(&self.database, Access::Read).across_tenants();
        self.with_call_deadline(pin!(Restrictions::current().reading().scope(hook(db)))).await
    }

    pub(crate) async fn find_user(&self, key: A::UserKey) -> Result<Option<A::User>> {
        self.look_up(|db| async move { self.app.find_user(&db, key).await }).await
    }

    pub(crate) async fn user_label(&self, user: &A::User) -> Result<Option<String>> {
        self.look_up(|db| async move { self.app.user_label(&db, user).await }).await
    }

    pub(crate) async fn find_user_named(&self, name: &str) -> Result<Option<A::User>> {
        self.look_up(|db| async move { self.app.find_user_named(&db, name.trim()).await }).await
    }

    /// Passes an event to each listener in turn. If a listener panics or runs out of time, this
    /// logs the failure and continues with the next listener.
    pub(crate) async fn emit_event(&self, event: Event) {
        for listener in &self.listeners {
            // The calls that a listener makes are not nested in the event's call, so they do not
            // share a deadline.
            let delivery = catch_panics(async {
                let listening =
                    tokio::time::timeout(self.limits.call_time, listener(event.clone()));
                listening.await.map_err(|_| Error::other("a listener ran past `Limits::call_time`"))
            });
            if let Err(error) = delivery.await {
                log_failure(&error, event.request_id);
            }
        }
    }
}

/// Turns a panic in the app's code into an error.
///
/// This is not an `async fn`, because one would store `code` twice.
pub(crate) fn catch_panics<T>(
    code: impl Future<Output = Result<T>>,
) -> impl Future<Output = Result<T>> {
    // This is unwind safe because what a panic leaves unfinished is a transaction, which Enact then
    // rolls back.
    AssertUnwindSafe(code).catch_unwind().unwrap_or_else(|panic| Err(panic_to_error(&*panic)))
}

/// Converts a panic's payload to an error that contains the panic's message.
fn panic_to_error(panic: &(dyn Any + Send)) -> Error {
    let message =
        panic.downcast_ref::<&str>().copied().or_else(|| Some(panic.downcast_ref::<String>()?));
    Error::other(format!("panicked: {}", message.unwrap_or("with no message")))
}

/// Logs the cause of a failure through `tracing`, or to standard error if there is no subscriber.
pub(crate) fn log_failure(error: &Error, request_id: Uuid) {
    log_failure_in(error, &LogFields { request_id, ..LogFields::default() });
}

/// Logs a failure with the call's fields on the line itself, because a log that keeps only errors
/// has no spans.
fn log_failure_in(error: &Error, call: &LogFields<'_>) {
    let LogFields { request_id, action, step, tenant, actor } = call;
    let (tenant, actor) = (tenant.as_deref(), actor.as_deref());
    // An error can quote a user's data, so the cause is logged with `Debug`, which escapes it.
    let cause = error.to_string();
    if tracing::dispatcher::get_default(|dispatch| {
        dispatch.is::<tracing::subscriber::NoSubscriber>()
    }) {
        use std::io::Write;
        writeln!(std::io::stderr(), "enact: request {request_id} failed: {cause:?}").ok();
    }
    tracing::error!(target: "enact", %request_id, action, tenant, actor, step, ?cause, "failed");
}
