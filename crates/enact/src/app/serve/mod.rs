//! The doors on HTTP as one router, and a server for it with its worker.

mod body;
mod listener;
mod socket;
#[cfg(test)]
mod tests;
mod trailing_slash;

use std::io;
use std::time::Duration;

use axum::Router;
use futures_util::StreamExt;
use futures_util::future::join_all;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use self::listener::LimitedListener;
use crate::base::signals::signals;
use crate::core::actions::Actions;
use crate::core::app::App;
use crate::web::routes::PathPatterns;

/// How long a connection may stay open after the last call has ended.
const GRACE: Duration = Duration::from_secs(5);

impl<A: App> Actions<A> {
    /// Makes each of Enact's routes in `app` answer with a trailing slash too, as in `/mcp/t/acme/`.
    ///
    /// [`serve`](Self::serve) does this by itself. An app that runs its own server calls it last, on
    /// its whole router. The slash is removed before any of the app's layers sees the request, and
    /// only if the app has no route of its own for that path.
    pub fn accept_trailing_slashes(&self, app: Router) -> Router {
        let PathPatterns(patterns) = self.runtime.state.require();
        trailing_slash::accept(app.with_state(()), patterns.clone())
    }

    /// Serves `app` and runs jobs until SIGTERM or Ctrl-C, and then shuts down.
    ///
    /// Calls, jobs and turns that are running get [`Limits::shutdown_time`](crate::Limits::shutdown_time)
    /// to finish, and are then cancelled. Clients have a few more seconds to take their answers. A second
    /// signal ends the wait at once, with an error.
    ///
    /// [`Limits`](crate::Limits) also says how many connections it keeps, and how long it waits for a
    /// client that is silent.
    ///
    /// An app that runs its own server runs [`work`](Self::work) beside it, and awaits
    /// [`shut_down`](Self::shut_down) when it is told to stop.
    pub async fn serve(&self, listener: TcpListener, app: Router) -> io::Result<()> {
        let listener = LimitedListener::new(listener, &self.runtime.limits);
        let (mut told_to_stop, stopping) = (signals()?, CancellationToken::new());
        let app = self.accept_trailing_slashes(app).with_state(());
        let server = axum::serve(listener, listener::PerConnection(app))
            .with_graceful_shutdown(stopping.clone().cancelled_owned());
        let out_of_patience = async {
            stopping.cancelled().await;
            self.finish().await;
            tokio::time::sleep(GRACE).await;
        };
        let extensions = self.extensions.iter();
        let working =
            join_all(extensions.map(|extension| extension.run_beside_server(self, &stopping)));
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
        let out_of_time = async {
            stopping.cancelled().await;
            self.cancel_at_the_deadline().await;
        };
        let told_twice = async {
            told_to_stop.next().await;
            stopping.cancel();
            told_to_stop.next().await;
        };
        tokio::select! {
            (served, _) = async { tokio::join!(serving, working) } => served,
            () = out_of_time => Ok(()),
            () = told_twice => Err(io::Error::other("told to stop twice, so calls were cut short")),
        }
    }
}
