//! The signals that tell a server or a worker to stop.

use std::io;

use futures_util::{Stream, stream};

#[cfg(unix)]
pub(crate) fn signals() -> io::Result<impl Stream<Item = ()> + Unpin> {
    use tokio::signal::unix::{SignalKind, signal};

    let listen = |kind| signal(kind).map(|mut it| stream::poll_fn(move |cx| it.poll_recv(cx)));
    Ok(stream::select(listen(SignalKind::terminate())?, listen(SignalKind::interrupt())?))
}

#[cfg(windows)]
pub(crate) fn signals() -> io::Result<impl Stream<Item = ()> + Unpin> {
    tokio::signal::windows::ctrl_c().map(|mut it| stream::poll_fn(move |cx| it.poll_recv(cx)))
}
