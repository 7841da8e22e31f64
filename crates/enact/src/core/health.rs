//! Decides whether a node is ready to take calls, and what a caller is told during an outage.

use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::future::try_join_all;

use super::actions::Actions;
use super::app::App;
use super::builder::Builder;
use super::runtime::Runtime;
use crate::base::error::call_error::{CallError, ErrorCause, Outage};
use crate::base::error::service_down::ServiceDown;
use crate::base::error::{Error, Result};
use crate::db::outage::is_outage;

/// How long the database and Redis have to answer a readiness check.
const READINESS_TIMEOUT: Duration = Duration::from_secs(2);

impl<A: App> Builder<A> {
    /// Makes a request get the status 503 if it has done nothing because the database or Redis is
    /// unavailable.
    ///
    /// ```
    /// # use example_notes::*;
    /// # #[tokio::main] async fn main() -> enact::Result<()> {
    /// let app = start_with(|builder| builder.report_outages_as_503()).await;
    /// app.actions().database().close().await;
    ///
    /// let note = AddNote { text: "Buy milk".into() };
    /// let error = app.actions().run(enact::Caller::session(USER), note).await.unwrap_err();
    /// assert_eq!((error.status().as_u16(), error.code()), (503, "enact-unavailable"));
    /// # Ok(()) }
    /// ```
    ///
    /// The response has a `Retry-After` header, and it is always safe to send the request again. A call
    /// that may have had an effect still gets 500, as when the connection is lost during its commit.
    ///
    /// Without this setting, all such requests get 500 with the code `failed`. With or without it,
    /// Enact logs the cause, and the error's kind is [`Failed`](crate::CallErrorKind::Failed).
    #[doc(alias = "service_unavailable", alias = "retry_after")]
    pub fn report_outages_as_503(self) -> Self {
        Self { reports_outages: true, ..self }
    }
}

impl<A: App> Actions<A> {
    /// Checks that this node can take calls now.
    ///
    /// ```
    /// # use example_notes::*;
    /// # #[tokio::main] async fn main() -> enact::Result<()> {
    /// # let app = start().await; let actions = app.actions();
    /// actions.check_ready().await?;
    ///
    /// actions.database().close().await;
    /// assert!(actions.check_ready().await.is_err());
    /// # Ok(()) }
    /// ```
    ///
    /// [`health`](Self::health) serves this check as a route. Call it yourself if your app also depends
    /// on other services.
    ///
    /// # Errors
    ///
    /// Fails if the node is shutting down, if it cannot use the version of Enact's tables, or if the
    /// main database or Redis does not answer within two seconds. The error is meant for your log, and
    /// not for a client.
    #[doc(alias = "readiness", alias = "ping")]
    pub async fn check_ready(&self) -> Result<()> {
        let runtime = &self.runtime;
        if runtime.is_stopping.load(Ordering::Relaxed) {
            return Err(Error::other("the node is shutting down"));
        }

        let checks = async {
            runtime.database.check_ready().await?;
            try_join_all(self.extensions.iter().map(|it| it.check_ready(runtime))).await.map(drop)
        };
        tokio::time::timeout(READINESS_TIMEOUT, checks).await.map_err(|_| {
            Error::other(format!("the database or Redis has not answered in {READINESS_TIMEOUT:?}"))
        })?
    }
}

impl<A: App> Runtime<A> {
    /// Marks `error` if an outage caused it. The caller must know that the request has done nothing.
    pub(crate) fn mark_if_outage(&self, error: CallError) -> CallError {
        let ErrorCause::Failed(cause) = error.cause() else { return error };

        let is_down = cause.downcast_ref::<ServiceDown>().is_some()
            || cause.downcast_ref().is_some_and(is_outage);
        let outage = if self.reports_outages { Outage::Reported } else { Outage::Hidden };
        error.with_outage(is_down.then_some(outage))
    }
}
