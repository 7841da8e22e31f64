use std::io;
use std::net::SocketAddr;

use axum::Router;
use axum::serve::ListenerExt;
use tokio::net::TcpListener;

use crate::actions::Actions;
use crate::kernel::app::App;

impl<A: App> Actions<A> {
    /// Serves `app` until SIGTERM or Ctrl-C, then lets every call in flight finish.
    ///
    /// An app that runs its own server awaits [`finish`](Self::finish) after it instead.
    pub async fn serve(&self, listener: TcpListener, app: Router) -> io::Result<()> {
        let listener = listener.tap_io(|connection| {
            // Only latency depends on it.
            connection.set_nodelay(true).ok();
        });
        let app = app.into_make_service_with_connect_info::<SocketAddr>();
        axum::serve(listener, app).with_graceful_shutdown(told_to_stop()?).await?;
        self.finish().await;
        Ok(())
    }
}

#[cfg(unix)]
fn told_to_stop() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(windows)]
fn told_to_stop() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move {
        interrupt.recv().await;
    })
}
