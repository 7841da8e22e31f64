//! All that calls share.

use std::any::Any;
use std::collections::HashSet;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;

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

pub(crate) type Listener = Box<dyn Fn(Event) -> BoxFuture<'static, ()> + Send + Sync>;
pub(crate) type Mapping = Box<dyn Fn(&Error) -> Option<Refusal> + Send + Sync>;

pub(crate) struct Runtime<A: App> {
    pub(crate) app: A,
    /// What people call the app.
    pub(crate) name: String,
    pub(crate) database: Database<A::Db>,
    pub(crate) catalog: Catalog<A>,
    pub(crate) translations: Arc<Translations>,
    pub(crate) limits: Limits,
    pub(crate) listeners: Vec<Listener>,
    pub(crate) error_mappings: Vec<Mapping>,
    pub(crate) clock: Clock,
    /// Seals the replies of keyed calls.
    pub(crate) response_cipher: Cipher,
    /// What features need during calls, such as the key that encrypts jobs. Each feature stores its
    /// own type here in `Extension::prepare`.
    pub(crate) state: TypeMap,
    /// Ends the streams that would otherwise keep a server from stopping.
    pub(crate) finishing: Notify,
    /// Cancels the calls and turns that are still running when a shutdown has run out of time.
    pub(crate) cancellation: CancellationToken,
    /// Where this node's calls queue for a tenant's lock, so that they wait without a connection.
    pub(crate) tenant_locks: FairSemaphore,

    pub(crate) warnings: Arc<Warnings>,
    /// Calls in flight, and the work that they leave behind.
    pub(crate) tasks: TaskTracker,
    /// The tokens whose last use is being written.
    pub(crate) tokens_in_use: Mutex<HashSet<String>>,
    #[cfg(feature = "testing")]
    pub(crate) fakes: Arc<super::pipeline::fake::Fakes>,
}

/// The host and port of the app's public URL. A link to this host counts as a link into the app.
pub(crate) struct PublicHost(pub(crate) String);

/// What the log says about the call that an error has ended, as far as that is known.
#[derive(Default)]
pub(crate) struct LogFields<'a> {
    pub(crate) request_id: Uuid,
    pub(crate) action: Option<&'a str>,
    pub(crate) step: Option<&'static str>,
    pub(crate) tenant: Option<String>,
    pub(crate) actor: Option<String>,
}

impl<A: App> Runtime<A> {
    /// What an error means for the caller. A failure is reported here, and only here.
    pub(crate) fn classify_error(&self, error: Error, request_id: Uuid) -> ErrorCause {
        self.classify_error_in(error, &LogFields { request_id, ..LogFields::default() })
    }

    /// Like [`judge`](Self::judge), where more is known about the call.
    pub(crate) fn classify_error_in(&self, error: Error, call: &LogFields<'_>) -> ErrorCause {
        if let Some(nested) = error.downcast_ref::<CallError>() {
            return nested.stop().clone();
        }
        if let Some(stop) = error.downcast_ref::<ErrorCause>() {
            return stop.clone();
        }
        if let Some(verdict) = error.downcast_ref::<AccessError>() {
            let LogFields { request_id, action, step, tenant, actor } = call;
            let (tenant, actor, reason) = (tenant.as_deref(), actor.as_deref(), verdict.reason());
            let is_hidden = matches!(verdict, AccessError::NotFound(_));
            let outcome = if is_hidden { "not found" } else { "denied" };
            tracing::info!(target: "enact", %request_id, action, tenant, actor, step, ?reason, "{outcome}");
            return if is_hidden { ErrorCause::NotFound } else { ErrorCause::Denied };
        }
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

    /// Runs the app's code until `deadline`, or until a shutdown cancels it.
    ///
    /// It takes a pinned future, since an `async fn` would hold an owned one twice.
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

    /// Runs code of the app's that is not an action, within the time limit of the call around it or
    /// else that of any call. A panic becomes an error.
    pub(crate) async fn with_call_deadline<T>(
        &self,
        code: impl Future<Output = Result<T>> + Unpin,
    ) -> Result<T> {
        self.run_until(self.deadline(), code).await
    }

    /// The deadline of the call around this code, or else that of a call which starts now.
    pub(crate) fn deadline(&self) -> Instant {
        match TimeLimit::current() {
            TimeLimit::Until(deadline) => deadline,
            TimeLimit::EachStatement(_) => Instant::now() + self.limits.call_time,
        }
    }

    /// Runs a look-up of the app's outside any call, where it can only read.
    pub(crate) async fn look_up<T, F: Future<Output = Result<T>>>(
        &self,
        hook: impl FnOnce(Db<A::Db>) -> F,
    ) -> Result<T> {
        let db = Db::autocommit(&self.database, Access::Read);
        self.with_call_deadline(pin!(Restrictions::current().reading().scope(hook(db)))).await
    }

    pub(crate) async fn find_user(&self, key: A::UserKey) -> Result<Option<A::User>> {
        self.look_up(|db| async move { self.app.find_user(&db, key).await }).await
    }

    pub(crate) async fn find_user_named(&self, name: &str) -> Result<Option<A::User>> {
        self.look_up(|db| async move { self.app.find_user_named(&db, name.trim()).await }).await
    }

    pub(crate) async fn emit_event(&self, event: Event) {
        for listener in &self.listeners {
            // A listener's own calls are not nested in this one, so they do not share a deadline.
            let heard = catch_panics(async {
                let listening =
                    tokio::time::timeout(self.limits.call_time, listener(event.clone()));
                listening.await.map_err(|_| Error::other("a listener ran past `Limits::call_time`"))
            });
            if let Err(error) = heard.await {
                log_failure(&error, event.request_id);
            }
        }
    }
}

/// Turns a panic in the app's code into an error. As an `async fn` it would hold `code` twice.
pub(crate) fn catch_panics<T>(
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
pub(crate) fn log_failure(error: &Error, request_id: Uuid) {
    log_failure_in(error, &LogFields { request_id, ..LogFields::default() });
}

/// The fields are on the line itself, since a log that keeps only errors has no spans.
fn log_failure_in(error: &Error, call: &LogFields<'_>) {
    let LogFields { request_id, action, step, tenant, actor } = call;
    let (tenant, actor) = (tenant.as_deref(), actor.as_deref());
    // An error can quote a record, so it is escaped as a string literal is.
    let cause = error.to_string();
    if tracing::dispatcher::get_default(|it| it.is::<tracing::subscriber::NoSubscriber>()) {
        use std::io::Write;
        writeln!(std::io::stderr(), "enact: request {request_id} failed: {cause:?}").ok();
    }
    tracing::error!(target: "enact", %request_id, action, tenant, actor, step, ?cause, "failed");
}
