//! The doors on HTTP as one router, and a server for it with its worker.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use axum::Router;
use axum::serve::ListenerExt;
use futures_util::StreamExt;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::actions::Actions;
use crate::kernel::app::App;
use crate::signals::signals;
use crate::web::answering_other_methods;
use crate::web::csrf::CsrfToken;
use crate::words::error::Result;

/// How long a connection may stay open after the last call has ended.
const GRACE: Duration = Duration::from_secs(5);

impl<A: App> Actions<A> {
    /// The generated routes, the [mounted](crate::Builder::mount) ones and those of copilots, to merge or
    /// nest in the app's router, inside its session layer.
    ///
    /// # Panics
    ///
    /// As axum does, if two mounts claim one path and method.
    pub fn http<S: Clone + Send + Sync + 'static>(&self) -> Router<S> {
        let router = self.routes.router();
        #[cfg(feature = "agents")]
        let router = router.merge(crate::agent::router(&self.agents, &self.routes.web));
        answering_other_methods(router, &self.runtime).with_state(())
    }

    /// A new CSRF token for a person. Return it from the handler that signs them in, where it sets
    /// the `XSRF-TOKEN` cookie, and put its text in a form's `_token` field.
    pub fn csrf_token(&self, user: &A::User) -> Result<CsrfToken> {
        self.routes.web.csrf_token(user)
    }

    /// Serves `app` and runs jobs until SIGTERM or Ctrl-C, then lets every call in flight finish.
    ///
    /// Clients then have five seconds to take their answers, so one that has stalled cannot keep
    /// the process alive. A second signal ends the wait at once, with an error.
    ///
    /// An app that runs its own server runs [`work`](Self::work) beside it, and awaits
    /// [`finish`](Self::finish) after it.
    pub async fn serve(&self, listener: TcpListener, app: Router) -> io::Result<()> {
        let listener = listener.tap_io(|connection| {
            // Only latency depends on it.
            connection.set_nodelay(true).ok();
        });
        let (mut told_to_stop, stopping) = (signals()?, CancellationToken::new());
        let server = axum::serve(listener, app.into_make_service_with_connect_info::<SocketAddr>())
            .with_graceful_shutdown(stopping.clone().cancelled_owned());
        let out_of_patience = async {
            stopping.cancelled().await;
            self.finish().await;
            tokio::time::sleep(GRACE).await;
        };
        let working = async {
            if self.worker.in_the_server {
                self.work(stopping.cancelled()).await;
            }
        };
        let serving = async {
            // The worker stops with the server, however that ends.
            let _stops = stopping.drop_guard_ref();
            tokio::select! {
                served = server => served?,
                () = out_of_patience => {}
            }
            self.finish().await;
            Ok(())
        };
        let told_twice = async {
            told_to_stop.next().await;
            stopping.cancel();
            told_to_stop.next().await;
        };
        tokio::select! {
            (served, ()) = async { tokio::join!(serving, working) } => served,
            () = told_twice => Err(io::Error::other("told to stop twice, so calls were cut short")),
        }
    }
}
