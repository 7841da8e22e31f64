//! The signals that tell a server or a worker to stop.

use std::io;

use futures_util::{Stream, stream};

/// Returns a stream that yields an item for each `SIGTERM` or `SIGINT`.
#[cfg(unix)]
pub(crate) fn signals() -> io::Result<impl Stream<Item = ()> + Unpin> {
    use tokio::signal::unix::{SignalKind, signal};

    let listen =
        |kind| signal(kind).map(|mut signal| stream::poll_fn(move |cx| signal.poll_recv(cx)));
    Ok(stream::select(listen(SignalKind::terminate())?, listen(SignalKind::interrupt())?))
}

/// Returns a stream that yields an item for each Ctrl-C.
#[cfg(windows)]
pub(crate) fn signals() -> io::Result<impl Stream<Item = ()> + Unpin> {
    tokio::signal::windows::ctrl_c()
        .map(|mut signal| stream::poll_fn(move |cx| signal.poll_recv(cx)))
}
