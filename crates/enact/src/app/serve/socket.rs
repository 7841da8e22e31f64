//! A client's connection, which fails once the server has waited too long for that client.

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

/// A full server does not close a connection that it has waited for less than this.
const SAFE_FROM_EVICTION: Duration = Duration::from_secs(1);

/// How long a closed connection's unread input is discarded.
const LINGER: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub(super) struct Timeouts {
    pub(super) headers: Duration,
    pub(super) idle: Duration,
    /// Each notification closes the connection that has kept the server waiting longest.
    pub(super) evict: Arc<Notify>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Activity {
    requests: usize,
    /// How many of those requests are waiting for more of their body.
    awaited_bodies: usize,
    /// Changes when such a wait begins, and when a response goes out during one. Each starts its time anew.
    progress: u64,
    /// The connection is new, or a request has begun to arrive.
    awaits_headers: bool,
    /// HTTP/2 sends frames between requests, so there a byte is no sign of a request.
    is_http2: bool,
    /// The client does not read what it is sent.
    is_blocked: bool,
}

/// Counts the requests that one connection is serving.
#[derive(Clone)]
pub(super) struct Requests(watch::Sender<Activity>);

/// A request that is being served, until this is dropped.
pub(super) struct InFlight(Requests);

/// A request that is waiting for more of its body, until this is dropped.
pub(super) struct AwaitedBody(Requests);

pub(super) struct Socket {
    /// Taken when the socket is dropped.
    open: Option<(TcpStream, OwnedSemaphorePermit)>,
    requests: Requests,
    timeouts: Timeouts,
    /// Ends when the server gives up on the client, and is `None` afterwards.
    watchdog: Option<BoxFuture<'static, ()>>,
    /// The client has closed its side.
    has_ended: bool,
}

impl Timeouts {
    /// Waits for `time`, or less if the server needs the room.
    async fn wait(&self, time: Duration) {
        let evicted = async {
            sleep(SAFE_FROM_EVICTION).await;
            self.evict.notified().await;
        };
        timeout(time, evicted).await.ok();
    }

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

impl Requests {
    pub(super) fn begin(&self, version: Version) -> InFlight {
        self.update(|it| {
            it.requests += 1;
            (it.awaits_headers, it.is_http2) = (false, version == Version::HTTP_2);
        });
        InFlight(self.clone())
    }

    pub(super) fn await_a_body(&self) -> AwaitedBody {
        self.update(|it| {
            it.awaited_bodies += 1;
            it.progress += 1;
        });
        AwaitedBody(self.clone())
    }

    /// Only a real change starts the watchdog's time anew.
    fn update(&self, change: impl FnOnce(&mut Activity)) {
        self.0.send_if_modified(|activity| {
            let before = *activity;
            change(activity);
            *activity != before
        });
    }
}

impl InFlight {
    pub(super) fn never_ends(self) {
        self.0.update(|it| it.requests += 1);
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        self.0.update(|it| it.requests -= 1);
    }
}

impl Drop for AwaitedBody {
    fn drop(&mut self) {
        self.0.update(|it| it.awaited_bodies -= 1);
    }
}

impl Socket {
    pub(super) fn new(stream: TcpStream, permit: OwnedSemaphorePermit, timeouts: Timeouts) -> Self {
        let (activity, changes) =
            watch::channel(Activity { awaits_headers: true, ..Activity::default() });
        Self {
            open: Some((stream, permit)),
            requests: Requests(activity),
            watchdog: Some(timeouts.clone().watch(changes).boxed()),
            timeouts,
            has_ended: false,
        }
    }

    pub(super) fn requests(&self) -> Requests {
        self.requests.clone()
    }

    fn stream(&mut self) -> io::Result<Pin<&mut TcpStream>> {
        let (stream, _) = self.open.as_mut().ok_or(io::ErrorKind::NotConnected)?;
        Ok(Pin::new(stream))
    }

    /// For a read or a write that has to wait.
    fn poll_watchdog<T>(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<T>> {
        if let Some(watchdog) = &mut self.watchdog {
            ready!(watchdog.poll_unpin(cx));
        }
        self.watchdog = None;
        Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
    }

    fn after_a_write(
        &mut self,
        cx: &mut Context<'_>,
        written: Poll<io::Result<usize>>,
    ) -> Poll<io::Result<usize>> {
        self.requests.update(|it| {
            it.is_blocked = written.is_pending();
            it.progress += u64::from(written.is_ready() && it.awaited_bodies > 0);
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
        self.requests.update(|it| it.awaits_headers = it.requests == 0 && !it.is_http2);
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
        self.after_a_write(cx, written)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = self.stream()?.poll_write_vectored(cx, slices);
        self.after_a_write(cx, written)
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

/// Closing a socket that has unread input resets it, and the client can then lose the response. That
/// would happen to every upload that is refused before it is read, so the rest is read and discarded.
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
            let _counted = permit;
            stream.shutdown().await.ok();
            let mut nowhere = tokio::io::sink();
            tokio::select! {
                _ = tokio::io::copy(&mut stream, &mut nowhere) => {}
                () = timeouts.wait(LINGER) => {}
            }
        });
    }
}
