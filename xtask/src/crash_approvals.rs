//! The part of `cargo xtask crash` that tests approval requests. Clients ask for refunds, and two
//! people approve each one on two servers, while both servers are killed repeatedly.
//!
//! Nobody answers again after a kill. Every approval that was stored must still lead to exactly one
//! refund. The exception is an External refund that a kill has interrupted, whose request must say
//! that its outcome is unknown.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread::{self, sleep};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::{Value, json};

use crate::crash::PATIENCE;
use crate::ledger::{Engine, Ledger};
use crate::project::output;
use crate::server::Server;

const CLIENTS: usize = 4;
const REQUESTER: u32 = 1;
const APPROVERS: [u32; 2] = [2, 3];

/// Makes the jobs and the leases of a dead node due now, instead of waiting for them.
const LAPSE: &str = "update enact_jobs set due_at = 1 where dead = 0;
    update enact_journal set held_until = 1 where held_until > 0";

/// What a client knows about one refund.
struct Refund {
    request: String,
    /// Whether a server told an approver that their approval had been stored.
    was_acknowledged: bool,
}

/// The refunds by their numbers. A refund with an even number is a Write, and any other is External.
type Refunds = BTreeMap<u32, Refund>;

#[derive(Default)]
struct Counts {
    ran: usize,
    /// How many of those ran although no approver got a response.
    ran_unacknowledged: usize,
    unknown: usize,
    never_approved: usize,
}

pub fn run(program: &Path, kills: u32, engines: &[Engine]) -> Result<()> {
    println!(
        "\n| Engine | Kills | Requests | Ran | Ran with no reply | Outcome unknown | Not approved |"
    );
    println!("|---|---|---|---|---|---|---|");

    for engine in engines {
        let ledger = Ledger::set_up(program, *engine)?;
        ledger.add_users(APPROVERS[1])?;

        let name = engine.name();
        let (refunds, left_to_workers) =
            try_out(&ledger, kills).with_context(|| format!("on {name}"))?;
        let Counts { ran, ran_unacknowledged, unknown, never_approved } =
            audit(&ledger, &refunds).with_context(|| format!("on {name}"))?;

        let requests = refunds.len();
        println!(
            "| {name} | {kills} | {requests} | {ran} | {ran_unacknowledged} | {unknown} | {never_approved} |"
        );
        ensure!(
            ran > 0 && left_to_workers > 0,
            "no kill fell inside an approval, so nothing was shown"
        );
    }
    Ok(())
}

fn command(ledger: &Ledger, line: &str) -> Command {
    let mut command = ledger.command(line);
    command.env("LEDGER_APPROVALS", "on");
    command
}

/// Returns the refunds that were asked for, and how often a kill left approved calls unfinished.
fn try_out(ledger: &Ledger, kills: u32) -> Result<(Refunds, u32)> {
    let mut random = fastrand::Rng::with_seed(0);
    let mut refunds = Refunds::new();
    let mut left_to_workers = 0;
    let next = AtomicU32::new(0);

    for _ in 0..kills {
        let serve = || Server::start(&mut command(ledger, "serve"));
        let servers = [serve()?, serve()?];
        let urls = servers.each_ref().map(|server| server.url.clone());

        thread::scope(|scope| {
            let clients: Vec<_> =
                (0..CLIENTS).map(|_| scope.spawn(|| client(&urls, &next))).collect();
            sleep(Duration::from_millis(random.u64(200..500)));
            // Dropping the servers sends SIGKILL.
            drop(servers);

            for client in clients {
                refunds.extend(client.join().map_err(|_| anyhow!("a client panicked"))??);
            }
            anyhow::Ok(())
        })?;

        left_to_workers += u32::from(!jobs(ledger)?.is_empty());
        ledger.execute(LAPSE)?;
    }

    output(&mut command(ledger, "work --until-empty"))?;
    Ok((refunds, left_to_workers))
}

/// Asks for one refund after another and has each approved, until the servers are gone.
fn client(urls: &[String; 2], next: &AtomicU32) -> Result<Refunds> {
    let mut refunds = Refunds::new();
    loop {
        let number = next.fetch_add(1, Ordering::Relaxed);
        let effect = if number.is_multiple_of(2) { "write" } else { "external" };
        let url = format!("{}/teams/1/actions/refund-{effect}", urls[0]);

        let request = match send(&url, REQUESTER, Some(json!({ "memo": number.to_string() }))) {
            None => return Ok(refunds),
            Some((202, body)) => body["approval"]["id"].as_str().context("no id")?.to_owned(),
            Some((status, body)) => bail!("refund {number} got {status}: {body}"),
        };

        let approve = |node: usize| {
            let url = format!("{}/teams/1/actions/_approvals/{request}", urls[node]);
            send(&url, APPROVERS[node], Some(json!({ "approved": true }))).map(|(status, _)| status)
        };
        let statuses = thread::scope(|scope| {
            let other = scope.spawn(|| approve(1));
            [approve(0), other.join().unwrap_or_default()]
        });

        let are_expected = statuses.iter().flatten().all(|status| [200, 409].contains(status));
        ensure!(
            are_expected && statuses != [Some(200); 2],
            "the approvers of refund {number} got {statuses:?}"
        );

        // A 409 also says that an approval has been stored, namely the other person's.
        let was_acknowledged = statuses != [None; 2];
        refunds.insert(number, Refund { request, was_acknowledged });
    }
}

/// Compares the state of each request with the refunds in the ledger.
fn audit(ledger: &Ledger, refunds: &Refunds) -> Result<Counts> {
    let left = jobs(ledger)?;
    ensure!(left.is_empty(), "jobs are left: {left:?}");

    let legs = output(&mut command(ledger, "run list-legs --as 1 --tenant 1 --json"))?;
    let mut payments: HashMap<u32, u32> = HashMap::new();
    for (memo, ..) in serde_json::from_str::<Vec<(String, i64, String)>>(&legs)? {
        *payments.entry(memo.parse()?).or_default() += 1;
    }
    ensure!(payments.keys().all(|number| refunds.contains_key(number)), "a refund had no approver");

    let server = Server::start(&mut command(ledger, "serve"))?;
    let mut counts = Counts::default();
    for (number, Refund { request, was_acknowledged }) in refunds {
        let url = format!("{}/teams/1/actions/_approvals/{request}", server.url);
        let (_, body) = send(&url, REQUESTER, None).context("the server is gone")?;
        let approval = &body["approval"];

        let paid = payments.get(number).copied().unwrap_or(0);
        let is_unknown = approval["error"]["code"] == "enact-approval-outcome-unknown";
        match (approval["state"].as_str(), paid) {
            (Some("done"), 1) => {
                counts.ran += 1;
                counts.ran_unacknowledged += usize::from(!was_acknowledged);
            }
            (Some("pending"), 0) if !was_acknowledged => counts.never_approved += 1,
            (Some("failed"), 0 | 1) if is_unknown && !number.is_multiple_of(2) => {
                counts.unknown += 1
            }
            _ => bail!("refund {number} was paid {paid} times, and its request is {body}"),
        }
    }
    Ok(counts)
}

fn jobs(ledger: &Ledger) -> Result<Vec<Value>> {
    Ok(serde_json::from_str(&output(&mut command(ledger, "jobs --json"))?)?)
}

/// Sends a request with the session of `user`: a `POST` if it has a body, and otherwise a `GET`.
/// Returns `None` if the server went away before its response was complete.
fn send(url: &str, user: u32, body: Option<Value>) -> Option<(u16, Value)> {
    let settings = ureq::Agent::config_builder().proxy(None).http_status_as_error(false);
    let agent = settings.timeout_global(Some(PATIENCE)).build().new_agent();
    let cookie = user.to_string();

    let response = match body {
        None => agent.get(url).header("cookie", cookie).call(),
        Some(body) => {
            let request = agent.post(url).header("cookie", cookie);
            request.content_type("application/json").send(body.to_string())
        }
    };

    let response = response.ok()?;
    let status = response.status().as_u16();
    let text = response.into_body().read_to_string().ok()?;
    Some((status, serde_json::from_str(&text).unwrap_or_default()))
}
