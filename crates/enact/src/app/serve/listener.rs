//! Accepts connections up to a limit, and tells each one when it is serving a request.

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
use super::socket::{Requests, Socket, Timeouts};
use crate::base::limits::Limits;

/// The default where the system sets no limit on open files.
const CONNECTIONS_WITHOUT_A_FILE_LIMIT: usize = 65_536;

/// The fewest open files that are left for the database and the app.
const FILES_TO_SPARE: usize = 128;

/// How often a full server asks again for an idle connection to be closed.
const EVICT_EVERY: Duration = Duration::from_millis(100);

pub(super) struct LimitedListener {
    listener: TcpListener,
    room: Arc<Semaphore>,
    timeouts: Timeouts,
}

impl LimitedListener {
    pub(super) fn new(listener: TcpListener, limits: &Limits) -> Self {
        let connections = limits.connections.unwrap_or_else(default_connections);
        let (headers, idle) = (limits.header_time, limits.idle_time);
        Self {
            listener,
            room: Arc::new(Semaphore::new(connections.min(Semaphore::MAX_PERMITS))),
            timeouts: Timeouts { headers, idle, evict: Arc::new(Notify::new()) },
        }
    }

    async fn make_room(&self) -> OwnedSemaphorePermit {
        loop {
            if let Ok(permit) = self.room.clone().try_acquire_owned() {
                return permit;
            }
            self.timeouts.evict.notify_one();
            if let Ok(Ok(permit)) = timeout(EVICT_EVERY, self.room.clone().acquire_owned()).await {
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
        // Only latency depends on it.
        stream.set_nodelay(true).ok();
        (Socket::new(stream, self.make_room().await, self.timeouts.clone()), address)
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }
}

fn default_connections() -> usize {
    #[cfg(unix)]
    let files = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
    #[cfg(not(unix))]
    let files = None::<u64>;

    match files.and_then(|files| usize::try_from(files).ok()) {
        Some(files) => files.saturating_sub(FILES_TO_SPARE.max(files / 8)).max(files / 4).max(1),
        None => CONNECTIONS_WITHOUT_A_FILE_LIMIT,
    }
}

/// Makes the service of each new connection.
pub(super) struct PerConnection(pub(super) Router);

/// The app, as one connection sees it.
#[derive(Clone)]
pub(super) struct OnAConnection {
    app: Router,
    peer: SocketAddr,
    requests: Requests,
}

impl Service<IncomingStream<'_, LimitedListener>> for PerConnection {
    type Response = OnAConnection;
    type Error = Infallible;
    type Future = Ready<Result<OnAConnection, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, incoming: IncomingStream<'_, LimitedListener>) -> Self::Future {
        let (peer, requests) = (*incoming.remote_addr(), incoming.io().requests());
        ready(Ok(OnAConnection { app: self.0.clone(), peer, requests }))
    }
}

impl Service<Request> for OnAConnection {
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
                // A WebSocket can be silent for as long as the app lets it.
                in_flight.never_ends();
                return Ok(response);
            }
            // The request lasts as long as its response's body. This adapter keeps the body's length.
            let keep_in_flight = move |error| {
                let _held = &in_flight;
                error
            };
            Ok(response.map(|body| Body::new(body.map_err(keep_in_flight))))
        })
    }
}
