//! The liveness and readiness routes.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use http::{StatusCode, header};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::response::OUTAGE_RETRY_SECONDS;
use crate::core::actions::Actions;
use crate::core::app::App;

/// How long the result of a readiness check is reused. The route needs no credential, so a flood of
/// requests must not become a flood of queries.
const RESULT_LIFETIME: Duration = Duration::from_millis(250);

impl<A: App> Actions<A> {
    /// Returns a router with the routes `GET /healthz` and `GET /readyz`, for a load balancer or for
    /// Kubernetes.
    ///
    /// ```
    /// # use example_notes::*;
    /// # #[tokio::main] async fn main() -> enact::Result<()> {
    /// # let app = start().await; let actions = app.actions();
    /// use axum::body::Body;
    /// use axum::http::Request;
    /// use tower::ServiceExt;
    ///
    /// let router: axum::Router = actions.http().merge(actions.health());
    ///
    /// let response = router.oneshot(Request::get("/readyz").body(Body::empty())?).await?;
    /// assert_eq!(response.status(), 200);
    /// # Ok(()) }
    /// ```
    ///
    /// | Route | It answers 200 if | After a 503 |
    /// |---|---|---|
    /// | `/healthz` | The process works. It does not use the database, because a restart would not cure an outage. Only a shutdown that has [cancelled](Self::shut_down) the running calls makes it answer 503. | Restart the process. |
    /// | `/readyz` | [`check_ready`](Self::check_ready) succeeds. | Send requests to other nodes. |
    ///
    /// Neither route needs a credential, so neither says what is wrong. Enact logs the cause each time
    /// that it changes.
    #[doc(alias = "liveness", alias = "readiness", alias = "probe")]
    pub fn health<S: Clone + Send + Sync + 'static>(&self) -> Router<S> {
        let runtime = self.runtime.clone();
        let is_alive = async move || respond(!runtime.cancellation.is_cancelled());

        let probe = Arc::new(ReadinessProbe { actions: self.clone(), last: Mutex::default() });
        let is_ready = async move || respond(probe.is_ready().await);

        Router::new().route("/healthz", get(is_alive)).route("/readyz", get(is_ready))
    }
}

struct ReadinessProbe<A: App> {
    actions: Actions<A>,
    last: Mutex<Option<LastCheck>>,
}

struct LastCheck {
    ended_at: Instant,
    problem: Option<String>,
}

impl<A: App> ReadinessProbe<A> {
    /// Requests that arrive during a check wait for that check, which has a deadline, and share its
    /// result.
    async fn is_ready(&self) -> bool {
        let asked_at = Instant::now();
        let mut last = self.last.lock().await;
        if let Some(last) = last.as_ref().filter(|it| asked_at < it.ended_at + RESULT_LIFETIME) {
            return last.problem.is_none();
        }

        let problem = self.actions.check_ready().await.err().map(|error| error.to_string());
        let earlier_problem = last.take().and_then(|last| last.problem);
        match &problem {
            _ if problem == earlier_problem => {}
            Some(cause) => tracing::warn!(target: "enact", ?cause, "the node is not ready"),
            None => tracing::info!(target: "enact", "the node is ready again"),
        }

        last.insert(LastCheck { ended_at: Instant::now(), problem }).problem.is_none()
    }
}

fn respond(is_well: bool) -> Response {
    let no_store = [(header::CACHE_CONTROL, "no-store")];
    if is_well {
        return (no_store, "ok\n").into_response();
    }

    let retry_after = [(header::RETRY_AFTER, OUTAGE_RETRY_SECONDS)];
    (StatusCode::SERVICE_UNAVAILABLE, no_store, retry_after, "unavailable\n").into_response()
}
