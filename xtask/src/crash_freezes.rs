//! The part of `cargo xtask crash` that freezes processes with SIGSTOP, while clients send the same
//! writes with idempotency keys.
//!
//! A frozen process keeps its sockets and its locks, but never responds. The ledger runs with short
//! time limits here, so that each limit is reached within seconds.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use crate::crash::{PATIENCE, Trial, under_load};
use crate::ledger::{Engine, Ledger};
use crate::server::Server;

/// The ledger's time limit for a call. Its limits for getting a connection and for shutting down
/// are half as long.
const CALL_TIME: Duration = Duration::from_secs(4);

/// After waiting this long, a client retries on whichever node is then in use.
const CLIENT_WAIT: Duration = Duration::from_secs(3);

/// The most times that a node is frozen while trying to catch it in the middle of a write.
const MOST_TRIES: u32 = 10;

/// A scenario. It returns the node on which the clients finish, and a summary of what happened.
type Disturb = fn(&Ledger, &Trial<'_>) -> Result<(Server, String)>;

pub fn run(program: &Path, engines: &[Engine]) -> Result<()> {
    println!("\n| Engine | Frozen | Keys | What happened |");
    println!("|---|---|---|---|");
    let trials: [(&str, Disturb); 2] =
        [("a node", freeze_a_node), ("the database", freeze_the_database)];

    // SQLite has no server, and a frozen process keeps its write lock until it is killed.
    for engine in engines.iter().filter(|engine| **engine != Engine::Sqlite) {
        for (what, disturb) in trials {
            let (ledger, mut story) = (Ledger::set_up(program, *engine)?, String::new());
            let seen = under_load(&ledger, CLIENT_WAIT, |trial| {
                let server;
                (server, story) = disturb(&ledger, trial)?;
                Ok(server)
            });
            let seen = seen.with_context(|| format!("with {what} frozen, on {}", engine.name()))?;
            println!("| {} | {what} | {} | {story} |", engine.name(), seen.replies.len());
        }
    }
    if engines.contains(&Engine::Postgres) {
        let waited = freeze_the_backends(&Ledger::set_up(program, Engine::Postgres)?)?;
        println!(
            "| PostgreSQL | the pool's backends | | the next call was served in {waited:.1?} |"
        );
    }
    Ok(())
}

/// Freezes one of two nodes. Its clients move to the other node, which must never fail their calls.
/// That node responds with `in-progress` for the frozen node's keys, until the database ends the
/// frozen node's transactions.
fn freeze_a_node(ledger: &Ledger, trial: &Trial<'_>) -> Result<(Server, String)> {
    let healthy = start(ledger)?;
    for _ in 0..MOST_TRIES {
        let doomed = start(ledger)?;
        trial.send_the_clients_to(&doomed);
        await_more(&trial.written, 100)?;
        let _frozen = doomed.freeze()?;
        trial.send_the_clients_to(&healthy);

        let (since, mut slowest) = (Instant::now(), Duration::ZERO);
        while since.elapsed() < 5 * CALL_TIME / 2 {
            slowest = slowest.max(time_a_dry_run(ledger, &healthy)?);
            sleep(Duration::from_millis(100));
        }
        let in_progress = trial.in_progress.load(Ordering::Relaxed);
        sleep(CLIENT_WAIT);
        ensure!(
            trial.in_progress.load(Ordering::Relaxed) == in_progress,
            "the frozen node still holds its keys"
        );
        if in_progress > 0 {
            let story =
                format!("{in_progress} `in-progress`; the slowest other call took {slowest:.1?}");
            return Ok((healthy, story));
        }
    }
    bail!("no freeze caught a key, so nothing was shown")
}

/// Freezes the database. Calls must fail instead of hanging, SIGTERM must still stop a node, and
/// another node must recover by itself.
fn freeze_the_database(ledger: &Ledger, trial: &Trial<'_>) -> Result<(Server, String)> {
    let [terminated, survivor] = [start(ledger)?, start(ledger)?];
    trial.may_fail.store(true, Ordering::Relaxed);
    for node in [&survivor, &terminated] {
        trial.send_the_clients_to(node);
        await_more(&trial.written, 100)?;
    }

    let frozen = ledger.server.as_ref().context("no server")?.freeze()?;
    trial.send_the_clients_to(&survivor);
    let exit = terminated.terminate(PATIENCE)?;
    await_more(&trial.failed, 16)?;
    drop(frozen);

    await_more(&trial.written, 100)?;
    Ok((survivor, format!("calls failed, and then recovered; SIGTERM took {exit:.1?}")))
}

/// Simulates a failover: the pool's connections stop responding, but new connections work.
fn freeze_the_backends(ledger: &Ledger) -> Result<Duration> {
    let node = start(ledger)?;
    std::thread::scope(|scope| {
        let callers = [(); 20].map(|()| scope.spawn(|| time_a_dry_run(ledger, &node)));
        callers.into_iter().try_for_each(|caller| caller.join().ok().context("a panic")?.map(drop))
    })?;
    sleep(Duration::from_millis(300));

    let _frozen = ledger.server.as_ref().context("no server")?.freeze_the_backends()?;
    let first = time_a_dry_run(ledger, &node)?;
    (0..20).try_for_each(|_| time_a_dry_run(ledger, &node).map(drop))?;
    Ok(first)
}

fn start(ledger: &Ledger) -> Result<Server> {
    let mut serve = ledger.command("serve");
    // Discard standard error, where every call that fails during a freeze is logged.
    serve.stderr(std::process::Stdio::null());
    Server::start(serve.env("LEDGER_CALL_SECONDS", CALL_TIME.as_secs().to_string()))
}

/// Times a call that takes a connection but writes nothing, and fails unless the call succeeds.
fn time_a_dry_run(ledger: &Ledger, node: &Server) -> Result<Duration> {
    let started = Instant::now();
    let request = ureq::post(format!("{}/teams/1/actions/post", node.url))
        .header("authorization", format!("Bearer {}", ledger.token))
        .header("precognition", "true")
        .content_type("application/json");
    let request = request.config().proxy(None).timeout_global(Some(PATIENCE)).build();
    request.send(r#"{"memo":"checked","amount":1}"#).context("a call beside the freeze")?;
    Ok(started.elapsed())
}

fn await_more(answers: &AtomicU64, count: u64) -> Result<()> {
    let (before, started) = (answers.load(Ordering::Relaxed), Instant::now());
    while answers.load(Ordering::Relaxed) < before + count {
        ensure!(started.elapsed() < PATIENCE, "the clients got no answers");
        sleep(Duration::from_millis(5));
    }
    Ok(())
}
