//! Accepts connections up to a limit, and records on each connection when it is serving a request.

use std::convert::Infallible;
use std::future::{Ready, ready};
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::{ConnectInfo, Request};
use axum::response::Response;
use axum::serve::{IncomingStream, Listener};
use futures_util::future::BoxFuture;
use http::{Method, StatusCode};
use http_body_util::BodyExt;
use tokio::net::TcpListener;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;
use tower::Service;

use super::body::watched;
use super::socket::{RequestTracker, Socket, Timeouts};
use crate::base::limits::Limits;

/// The default connection limit on a system that has no limit on open files.
const CONNECTIONS_WITHOUT_A_FILE_LIMIT: usize = 65_536;

/// The minimum number of file descriptors that the default connection limit leaves for the database
/// and the app.
const RESERVED_FILES: usize = 128;

/// How often a full server asks again for an idle connection to be closed.
const EVICT_EVERY: Duration = Duration::from_millis(100);

/// A TCP listener that limits how many connections are open at once.
pub(super) struct LimitedListener {
    listener: TcpListener,
    /// One permit for each connection that may be open.
    slots: Arc<Semaphore>,
    timeouts: Timeouts,
}

impl LimitedListener {
    pub(super) fn new(listener: TcpListener, limits: &Limits) -> Self {
        let connections = limits.connections.unwrap_or_else(default_connections);
        let (headers, idle) = (limits.header_time, limits.idle_time);
        Self {
            listener,
            slots: Arc::new(Semaphore::new(connections.min(Semaphore::MAX_PERMITS))),
            timeouts: Timeouts { headers, idle, evict: Arc::new(Notify::new()) },
        }
    }

    /// Waits for a free connection slot. While the server is full, this keeps asking for an idle
    /// connection to be closed.
    async fn acquire_slot(&self) -> OwnedSemaphorePermit {
        loop {
            if let Ok(permit) = self.slots.clone().try_acquire_owned() {
                return permit;
            }
            self.timeouts.evict.notify_one();
            if let Ok(Ok(permit)) = timeout(EVICT_EVERY, self.slots.clone().acquire_owned()).await {
                return permit;
            }
        }
    }
}

impl Listener for LimitedListener {
    type Io = Socket;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Socket, SocketAddr) {
        let (stream, address) = Listener::accept(&mut self.listener).await;
        // An error is ignored, because this option affects only latency.
        stream.set_nodelay(true).ok();

        let permit = self.acquire_slot().await;
        (Socket::new(stream, permit, self.timeouts.clone()), address)
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }
}

/// Derives the default connection limit from the process's limit on open files.
///
/// It leaves an eighth of the files, and at least [`RESERVED_FILES`], for other uses. If the file
/// limit is very low, connections still get a quarter of it.
fn default_connections() -> usize {
    #[cfg(unix)]
    let files = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
    #[cfg(not(unix))]
    let files = None::<u64>;

    match files.and_then(|files| usize::try_from(files).ok()) {
        Some(files) => files.saturating_sub(RESERVED_FILES.max(files / 8)).max(files / 4).max(1),
        None => CONNECTIONS_WITHOUT_A_FILE_LIMIT,
    }
}

/// Creates the [`ConnectionService`] for each new connection.
pub(super) struct MakeConnectionService(pub(super) Router);

/// The service for one connection. It passes each request to the app's router, and tracks how long
/// the request is in flight.
#[derive(Clone)]
pub(super) struct ConnectionService {
    app: Router,
    peer: SocketAddr,
    requests: RequestTracker,
}

impl Service<IncomingStream<'_, LimitedListener>> for MakeConnectionService {
    type Response = ConnectionService;
    type Error = Infallible;
    type Future = Ready<Result<ConnectionService, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, incoming: IncomingStream<'_, LimitedListener>) -> Self::Future {
        let peer = *incoming.remote_addr();
        let requests = incoming.io().requests();
        ready(Ok(ConnectionService { app: self.0.clone(), peer, requests }))
    }
}

impl Service<Request> for ConnectionService {
    type Response = Response;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, mut request: Request) -> Self::Future {
        let in_flight = self.requests.begin(request.version());
        let asks_for_a_tunnel = request.method() == Method::CONNECT;
        request.extensions_mut().insert(ConnectInfo(self.peer));
        let responding = self.app.call(request.map(|body| watched(body, &self.requests)));

        Box::pin(async move {
            let response = responding.await?;
            let status = response.status();

            if status == StatusCode::SWITCHING_PROTOCOLS
                || (asks_for_a_tunnel && status.is_success())
            {
                // The app decides how long a WebSocket or a tunnel may be silent, so no idle
                // timeout applies.
                in_flight.keep_forever();
                return Ok(response);
            }

            // The request is in flight until its response body is dropped, so the body must own the
            // guard. `map_err` is used for this because it preserves the body's length.
            let keep_in_flight = move |error| {
                let _held = &in_flight;
                error
            };
            Ok(response.map(|body| Body::new(body.map_err(keep_in_flight))))
        })
    }
}
