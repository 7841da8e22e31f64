//! A client's TCP connection, whose reads and writes fail once the server has waited too long for
//! that client.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::Version;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::net::TcpStream;
use tokio::sync::{Notify, OwnedSemaphorePermit, watch};
use tokio::time::{sleep, timeout};

/// How long the server must have waited for a client before it may close that connection to make
/// room for another.
const MIN_WAIT_BEFORE_EVICTION: Duration = Duration::from_secs(1);

/// How long the server keeps reading and discarding input after it has closed a connection.
const LINGER: Duration = Duration::from_secs(10);

/// How long the server waits for a client.
#[derive(Clone)]
pub(super) struct Timeouts {
    /// The time that a client has to send a request's headers.
    pub(super) headers: Duration,
    /// The time for which a client may send nothing, or read nothing, while the server waits for
    /// it.
    pub(super) idle: Duration,
    /// The signal by which a full server frees a slot. Each notification closes the connection that
    /// has kept the server waiting longest.
    pub(super) evict: Arc<Notify>,
}

/// The state of a connection, which decides the timeout that applies. Any change restarts the
/// timer.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Activity {
    /// The number of requests that the connection is serving.
    requests: usize,
    /// The number of those requests that are waiting for more of their body.
    awaited_bodies: usize,
    /// A counter that exists to restart the timer. It increases when a wait for a body begins, and
    /// when part of a response is written during such a wait.
    progress: u64,
    /// Whether the server is waiting for headers, because the connection is new or a request has
    /// begun to arrive.
    awaits_headers: bool,
    /// Whether the connection uses HTTP/2. That protocol sends frames between requests, so an
    /// incoming byte does not mean that a request has begun.
    is_http2: bool,
    /// Whether a write is pending because the client is not reading.
    is_blocked: bool,
}

/// Counts the requests that one connection is serving.
#[derive(Clone)]
pub(super) struct RequestTracker(watch::Sender<Activity>);

/// A guard that counts a request as being served until the guard is dropped.
pub(super) struct InFlight(RequestTracker);

/// A guard that counts a request as waiting for more of its body until the guard is dropped.
pub(super) struct AwaitedBody(RequestTracker);

/// A TCP stream that enforces the [`Timeouts`], and occupies one of the server's connection slots.
pub(super) struct Socket {
    /// The stream and its connection slot. This is `None` only once `drop` has taken them.
    open: Option<(TcpStream, OwnedSemaphorePermit)>,
    requests: RequestTracker,
    timeouts: Timeouts,
    /// A future that completes when the server gives up on the client. It is `None` afterwards.
    watchdog: Option<BoxFuture<'static, ()>>,
    /// Whether the client has closed its side of the connection.
    has_ended: bool,
}

impl Timeouts {
    /// Waits for `time`, or until the server evicts this connection to make room for another.
    async fn wait(&self, time: Duration) {
        let evicted = async {
            sleep(MIN_WAIT_BEFORE_EVICTION).await;
            self.evict.notified().await;
        };
        timeout(time, evicted).await.ok();
    }

    /// Completes when the client has kept the server waiting for too long, or the connection is
    /// evicted. No timeout applies while the app is working on a request, unless a write is
    /// blocked.
    async fn watch(self, mut activity: watch::Receiver<Activity>) {
        loop {
            let time = match *activity.borrow_and_update() {
                Activity { is_blocked: true, .. } => Some(self.idle),
                Activity { requests, awaited_bodies, .. } if requests > awaited_bodies => None,
                Activity { awaited_bodies: 1.., .. } => Some(self.idle),
                Activity { awaits_headers: true, .. } => Some(self.headers),
                _ => Some(self.idle),
            };

            tokio::select! {
                biased;
                changed = activity.changed() => if changed.is_err() { return },
                () = self.wait(time.unwrap_or_default()), if time.is_some() => return,
            }
        }
    }
}

impl RequestTracker {
    /// Records that a request's headers have arrived.
    pub(super) fn begin(&self, version: Version) -> InFlight {
        self.update(|activity| {
            activity.requests += 1;
            activity.awaits_headers = false;
            activity.is_http2 = version == Version::HTTP_2;
        });
        InFlight(self.clone())
    }

    /// Records that the app has begun to wait for more of a request's body.
    pub(super) fn await_a_body(&self) -> AwaitedBody {
        self.update(|activity| {
            activity.awaited_bodies += 1;
            activity.progress += 1;
        });
        AwaitedBody(self.clone())
    }

    /// Applies `change`, and restarts the watchdog's timer only if the state really changed.
    fn update(&self, change: impl FnOnce(&mut Activity)) {
        self.0.send_if_modified(|activity| {
            let before = *activity;
            change(activity);
            *activity != before
        });
    }
}

impl InFlight {
    /// Counts the request as in flight for the rest of the connection's life, as after an upgrade
    /// to a WebSocket.
    pub(super) fn keep_forever(self) {
        self.0.update(|activity| activity.requests += 1);
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        self.0.update(|activity| activity.requests -= 1);
    }
}

impl Drop for AwaitedBody {
    fn drop(&mut self) {
        self.0.update(|activity| activity.awaited_bodies -= 1);
    }
}

impl Socket {
    pub(super) fn new(stream: TcpStream, permit: OwnedSemaphorePermit, timeouts: Timeouts) -> Self {
        let (activity, changes) =
            watch::channel(Activity { awaits_headers: true, ..Activity::default() });
        Self {
            open: Some((stream, permit)),
            requests: RequestTracker(activity),
            watchdog: Some(timeouts.clone().watch(changes).boxed()),
            timeouts,
            has_ended: false,
        }
    }

    pub(super) fn requests(&self) -> RequestTracker {
        self.requests.clone()
    }

    fn stream(&mut self) -> io::Result<Pin<&mut TcpStream>> {
        let (stream, _) = self.open.as_mut().ok_or(io::ErrorKind::NotConnected)?;
        Ok(Pin::new(stream))
    }

    /// Polls the timeout on behalf of a read or a write that is pending. Returns a `TimedOut` error
    /// once the server has given up on the client.
    fn poll_watchdog<T>(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<T>> {
        if let Some(watchdog) = &mut self.watchdog {
            ready!(watchdog.poll_unpin(cx));
        }
        self.watchdog = None;
        Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
    }

    /// Records whether a write made progress, and applies the timeout if the write is pending.
    fn record_write(
        &mut self,
        cx: &mut Context<'_>,
        written: Poll<io::Result<usize>>,
    ) -> Poll<io::Result<usize>> {
        self.requests.update(|activity| {
            activity.is_blocked = written.is_pending();
            activity.progress += u64::from(written.is_ready() && activity.awaited_bodies > 0);
        });
        if written.is_pending() { self.poll_watchdog(cx) } else { written }
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        let Poll::Ready(read) = self.stream()?.poll_read(cx, buffer) else {
            return self.poll_watchdog(cx);
        };

        self.has_ended = buffer.filled().len() == before;
        self.requests.update(|activity| {
            activity.awaits_headers = activity.requests == 0 && !activity.is_http2
        });
        Poll::Ready(read)
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let written = self.stream()?.poll_write(cx, bytes);
        self.record_write(cx, written)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = self.stream()?.poll_write_vectored(cx, slices);
        self.record_write(cx, written)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream()?.poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream()?.poll_shutdown(cx)
    }
}

/// Reads and discards the client's remaining input in the background before the socket closes.
///
/// Closing a socket that has unread input resets the connection, and the client can then lose the
/// response. That would happen to every upload that is rejected before its body is read.
impl Drop for Socket {
    fn drop(&mut self) {
        let may_send_more = !self.has_ended && self.watchdog.is_some();
        let open = self.open.take().filter(|_| may_send_more);
        let (Some((mut stream, permit)), Ok(runtime)) =
            (open, tokio::runtime::Handle::try_current())
        else {
            return;
        };

        let timeouts = self.timeouts.clone();
        runtime.spawn(async move {
            let _slot = permit;
            stream.shutdown().await.ok();

            let mut sink = tokio::io::sink();
            tokio::select! {
                _ = tokio::io::copy(&mut stream, &mut sink) => {}
                () = timeouts.wait(LINGER) => {}
            }
        });
    }
}
