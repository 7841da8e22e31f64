//! Runs the app's HTTP server together with its job worker, and shuts both down gracefully.

mod body;
mod listener;
mod socket;
#[cfg(test)]
mod tests;
mod trailing_slash;

use std::io;
use std::sync::atomic::Ordering;
use std::time::Duration;

use axum::Router;
use futures_util::StreamExt;
use futures_util::future::join_all;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use self::listener::LimitedListener;
use crate::base::environment::Environment;
use crate::base::signals::signals;
use crate::core::actions::Actions;
use crate::core::app::App;
use crate::web::routes::PathPatterns;

/// How long a connection may stay open after the last call has ended.
const GRACE_PERIOD: Duration = Duration::from_secs(5);

impl<A: App> Actions<A> {
    /// Makes each of Enact's routes in `app` also match its path with a trailing slash, as in
    /// `/mcp/t/acme/`.
    ///
    /// [`serve`](Self::serve) does this for you. If you run your own server, call this method last,
    /// on your whole router. The slash is removed before any of your layers sees the request, and
    /// only if none of your routes matches the path with the slash.
    #[doc(alias = "normalize_path")]
    pub fn accept_trailing_slashes(&self, app: Router) -> Router {
        let PathPatterns(patterns) = self.runtime.state.require();
        trailing_slash::accept(app.with_state(()), patterns.clone())
    }

    /// Serves the router `app` and runs queued jobs until the process gets SIGTERM or Ctrl-C, and
    /// then shuts down gracefully. It runs no jobs if you have turned off
    /// [`Worker::in_the_server`](crate::Worker::in_the_server).
    ///
    /// Calls, jobs and copilot turns that are running get
    /// [`Limits::shutdown_time`](crate::Limits::shutdown_time) to finish, and are then cancelled.
    /// Clients get a few more seconds to read their responses.
    ///
    /// [`Limits`](crate::Limits) also sets how many connections the server keeps open, and how long
    /// it waits for a client that sends nothing.
    ///
    /// If you run your own server instead, run [`work`](Self::work) beside it, and await
    /// [`shut_down`](Self::shut_down) when the process is told to stop.
    ///
    /// # Errors
    ///
    /// Fails if the signal handlers cannot be installed. Also fails, without waiting any longer for
    /// running work, if a second signal arrives during the shutdown. In development, it fails at once if
    /// a [protected](crate::Builder::protect) or [tracked](crate::Builder::track) table lacks its SQL.
    #[doc(alias = "listen")]
    #[doc(alias = "graceful_shutdown")]
    pub async fn serve(&self, listener: TcpListener, app: Router) -> io::Result<()> {
        self.verify_tables_in_development().await.map_err(io::Error::other)?;

        let listener = LimitedListener::new(listener, &self.runtime.limits);
        let mut stop_signals = signals()?;
        let stopping = CancellationToken::new();

        let app = self.accept_trailing_slashes(app).with_state(());
        let server = axum::serve(listener, listener::MakeConnectionService(app))
            .with_graceful_shutdown(stopping.clone().cancelled_owned());

        let grace_period_ended = async {
            stopping.cancelled().await;
            self.finish().await;
            tokio::time::sleep(GRACE_PERIOD).await;
        };

        let extensions = self.extensions.iter();
        let workers =
            join_all(extensions.map(|extension| extension.run_beside_server(self, &stopping)));

        let serving = async {
            // This guard stops the worker when the server ends, whether or not it ends with an
            // error.
            let _stop_on_exit = stopping.drop_guard_ref();
            tokio::select! {
                served = server => served?,
                () = grace_period_ended => {}
            }
            self.finish().await;
            Ok(())
        };

        let deadline_passed = async {
            stopping.cancelled().await;
            self.runtime.is_stopping.store(true, Ordering::Relaxed);
            self.cancel_at_the_deadline().await;
        };

        let second_signal = async {
            stop_signals.next().await;
            stopping.cancel();
            stop_signals.next().await;
        };

        tokio::select! {
            (served, _) = async { tokio::join!(serving, workers) } => served,
            () = deadline_passed => Ok(()),
            () = second_signal => Err(io::Error::other("told to stop twice, so calls were cut short")),
        }
    }

    /// Fails if the app's protected or tracked tables lack their SQL. In production, a server must be
    /// able to start while its database is down, so only its calls make this check.
    async fn verify_tables_in_development(&self) -> sqlx::Result<()> {
        let database = self.database();
        let Some(rules) = database.table_rules().cloned() else { return Ok(()) };
        if self.runtime.environment != Environment::Development {
            return Ok(());
        }

        database
            .inspect(|connection| Box::pin(async move { rules.verify::<A::Db>(connection).await }))
            .await
    }
}
