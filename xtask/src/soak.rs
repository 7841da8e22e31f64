//! `cargo xtask soak`: runs every kind of load at once, for long enough to reveal a leak.

use std::io::Read;
use std::path::Path;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::json;
use ureq::Agent;

use crate::chat::ChatUser;
use crate::ledger::{Engine, Ledger};
use crate::project::{build_for_benchmarks, output};
use crate::server::Server;

const PAUSE: Duration = Duration::from_millis(10);
const USERS: u32 = 50;
const JOBS_AT_A_TIME: u32 = 2;
/// The highest allowed ratio of the memory at the end to the memory a third of the way through.
const MOST_GROWTH: f64 = 1.2;
/// The most file descriptors that may stay open. Idle pools keep their connections, and each SQLite
/// connection has files open.
const MOST_DESCRIPTORS: usize = 80;

struct Soak {
    ledger: Ledger,
    server: Server,
    reader: String,
    until: Instant,
}

/// Sends one request, given an HTTP agent and the number of requests that it has already sent.
type Work = fn(&Soak, &Agent, u32) -> Result<()>;

pub fn run(minutes: u64) -> Result<()> {
    let program = &build_for_benchmarks("ledger")?;
    println!(
        "\n| Engine | Writes | MCP calls | Turns | Feeds | Jobs | MB: a third, two thirds, the end | Tasks: before, after | Descriptors |"
    );
    println!("|---|---|---|---|---|---|---|---|---|");
    let time = Duration::from_mins(minutes);
    let on = |engine: Engine| {
        move || soak(program, engine, time).with_context(|| format!("on {}", engine.name()))
    };
    together([Engine::Sqlite, Engine::Postgres].map(on), || Ok(())).map(drop)
}

fn soak(program: &Path, engine: Engine, time: Duration) -> Result<()> {
    let ledger = Ledger::set_up(program, engine)?;
    ledger.add_users(USERS)?;
    let reader = output(&mut ledger.command("token create --as 1 --ability actions:read"))?;
    let server = Server::start(ledger.command("serve").env("LEDGER_MONITORING", "on"))?;
    let soak = &Soak { ledger, server, reader, until: Instant::now() + time };
    let (tasks_before, mut memory) = (soak.tasks_at_rest()?, Vec::new());

    let kinds: [Work; 6] =
        [Soak::write, Soak::call, Soak::chat, Soak::follow, Soak::queue, Soak::monitor];
    let watch = || {
        (0..3).try_for_each(|_| {
            sleep(time / 3);
            memory.push(soak.server.megabytes().context("only Linux tells a process's memory")?);
            Ok(())
        })
    };
    let counts = together(kinds.map(|work| move || soak.repeat(work)), watch)?;
    let (tasks, descriptors) =
        (soak.tasks_at_rest()?, soak.server.descriptors().unwrap_or(usize::MAX));
    let (writes, jobs) = (counts[0], counts[4] * JOBS_AT_A_TIME);
    println!(
        "| {} | {writes} | {} | {} | {} | {jobs} | {memory:.0?} | {tasks_before}, {tasks} | {descriptors} |",
        engine.name(),
        counts[1],
        counts[2],
        counts[3]
    );
    ensure!(memory[2] <= MOST_GROWTH * memory[0], "its memory has grown");
    ensure!(
        tasks <= tasks_before + 1 && descriptors <= MOST_DESCRIPTORS,
        "it has leaked a task or a connection"
    );
    soak.check_monitoring(writes)?;
    audit(&soak.ledger, writes, jobs)
}

/// Checks that each acknowledged Write has its two legs, and that each job has its one leg.
fn audit(ledger: &Ledger, writes: u32, jobs: u32) -> Result<()> {
    let legs = output(&mut ledger.command("run list-legs --as 1 --tenant 1 --json"))?;
    let legs: Vec<(String, i64, String)> = serde_json::from_str(&legs)?;
    let mut memos: Vec<Option<u32>> = legs.iter().map(|(memo, ..)| memo.parse().ok()).collect();
    memos.sort();
    let expected = (0..jobs).map(|_| None).chain((0..2 * writes).map(|leg| Some(leg / 2)));
    ensure!(memos.into_iter().eq(expected), "the legs are not those that were acknowledged");
    Ok(())
}

/// Runs each kind of work in its own thread, and `meanwhile` in the current thread.
fn together<T: Send, const N: usize>(
    all: [impl FnOnce() -> Result<T> + Send; N],
    meanwhile: impl FnOnce() -> Result<()>,
) -> Result<Vec<T>> {
    thread::scope(|scope| {
        let threads = all.map(|work| scope.spawn(work));
        meanwhile()?;
        threads
            .into_iter()
            .map(|thread| thread.join().map_err(|_| anyhow!("a thread panicked"))?)
            .collect()
    })
}

fn agent() -> Agent {
    Agent::config_builder().proxy(None).timeout_global(Some(Duration::from_secs(30))).build().into()
}

impl Soak {
    fn repeat(&self, work: Work) -> Result<u32> {
        let (agent, mut count) = (agent(), 0);
        while Instant::now() < self.until {
            work(self, &agent, count)?;
            count += 1;
            sleep(PAUSE);
        }
        Ok(count)
    }

    fn write(&self, agent: &Agent, count: u32) -> Result<()> {
        let entry = json!({ "memo": count.to_string(), "amount": 5 });
        self.post(
            agent,
            "/teams/1/actions/post",
            &self.ledger.token,
            count,
            &entry.to_string(),
            "request_id",
        )
    }

    fn call(&self, agent: &Agent, count: u32) -> Result<()> {
        let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": "test_simple_text" } });
        self.post(agent, "/mcp", &self.reader, count, &call.to_string(), "Some text.")
    }

    fn queue(&self, agent: &Agent, count: u32) -> Result<()> {
        let input = json!({ "count": JOBS_AT_A_TIME }).to_string();
        self.post(agent, "/teams/1/actions/queue-jots", &self.ledger.token, count, &input, "{}")
    }

    /// Sends one chat turn. Each user starts a new conversation after twenty turns.
    fn chat(&self, agent: &Agent, count: u32) -> Result<()> {
        let (id, url) = (count % USERS + 1, &self.server.url);
        if (count / USERS).is_multiple_of(20) {
            agent
                .delete(format!("{url}/teams/1/teller"))
                .header("cookie", id.to_string())
                .call()?;
        }
        ChatUser { id, url }.say("What came in this week?")?.whole().map(drop)
    }

    /// Reads the start of a stream, and then disconnects.
    fn follow(&self, agent: &Agent, _: u32) -> Result<()> {
        let stream = agent
            .get(format!("{}/teams/1/actions/_changes", self.server.url))
            .header("cookie", "1")
            .call()?;
        Ok(stream.into_body().into_reader().read_exact(&mut [0; 16])?)
    }

    /// Does what a load balancer and Prometheus would do, once a second.
    fn monitor(&self, agent: &Agent, _: u32) -> Result<()> {
        sleep(Duration::from_secs(1));
        self.get(agent, "/readyz")?;

        let metrics = self.get(agent, "/metrics")?;
        ensure!(metrics.contains("enact_jobs"), "/metrics answered {metrics}");
        Ok(())
    }

    /// Checks that the metrics have counted every Write, and that spans have been exported.
    fn check_monitoring(&self, writes: u32) -> Result<()> {
        let series = r#"enact_calls_total{action="post",surface="http",outcome="completed"}"#;
        let metrics = self.get(&agent(), "/metrics")?;
        ensure!(metrics.contains(&format!("{series} {writes}\n")), "the metrics are {metrics}");

        let spans: u32 = self.get(&agent(), "/exported-spans")?.parse()?;
        ensure!(spans > writes, "only {spans} spans were exported");
        Ok(())
    }

    fn get(&self, agent: &Agent, path: &str) -> Result<String> {
        Ok(agent.get(format!("{}{path}", self.server.url)).call()?.into_body().read_to_string()?)
    }

    fn post(
        &self,
        agent: &Agent,
        path: &str,
        token: &str,
        key: u32,
        body: &str,
        expected: &str,
    ) -> Result<()> {
        let request =
            agent.post(format!("{}{path}", self.server.url)).content_type("application/json");
        let request = request
            .header("authorization", format!("Bearer {token}"))
            .header("idempotency-key", key);
        let reply = request.send(body)?.into_body().read_to_string()?;
        ensure!(reply.contains(expected), "{path} answered {reply}");
        Ok(())
    }

    /// Returns the lowest number of live Tokio tasks over several seconds. One sample could be too
    /// high, because the worker polls for jobs in between.
    fn tasks_at_rest(&self) -> Result<u32> {
        let look = |_| {
            sleep(Duration::from_millis(700));
            Ok(self.get(&agent(), "/alive-tasks")?.parse()?)
        };
        (0..6).map(look).collect::<Result<Vec<u32>>>()?.into_iter().min().context("no look")
    }
}
