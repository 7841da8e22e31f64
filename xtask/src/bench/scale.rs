//! Measures time and memory for a normal amount of work, and for ten times as much.

use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::board::Board;
use crate::chat::ChatUser;
use crate::ledger::{Engine, Ledger};
use crate::project::build_for_benchmarks;
use crate::server::Server;

const SAMPLES: usize = 101;

/// The time in milliseconds, and the server's peak memory in MB.
type Cost = (f64, f64);
type Measure = fn(u32) -> Result<Cost>;

pub fn run() -> Result<()> {
    println!("\n| Work | Usual | ms | MB | Ten times: ms | MB |\n|---|---|---|---|---|---|");
    let kinds: [(_, _, Measure); 4] = [
        ("a list of tools", 200, tools),
        ("items in an input", 1_000, items),
        ("tokens in the store", 10_000, tokens),
        ("messages of history", 50, history),
    ];
    for (work, usual, measure) in kinds {
        let ((millis, memory), (later_millis, later_memory)) =
            (measure(usual)?, measure(10 * usual)?);
        println!(
            "| {work} | {usual} | {millis:.2} | {memory:.0} | {later_millis:.2} | {later_memory:.0} |"
        );
    }
    Ok(())
}

fn tools(count: u32) -> Result<Cost> {
    let board = Board::set_up(None)?;
    let server = Server::start(&mut board.gauge(&format!("serve {count}"))?)?;
    let list = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/list" });
    posts(&server, "/mcp/t/acme", &board.token, &list, &format!("count-{}", count - 1))
}

fn items(count: u32) -> Result<Cost> {
    let board = Board::set_up(None)?;
    let server = Server::start(&mut board.gauge("serve 1")?)?;
    let input = json!({ "title": "Tagged", "points": 1, "urgent": true, "tags": vec!["a tag"; count as usize] });
    posts(&server, "/teams/acme/actions/count-0", &board.token, &input, &count.to_string())
}

fn tokens(count: u32) -> Result<Cost> {
    let ledger = Ledger::set_up(&build_for_benchmarks("ledger")?, Engine::Sqlite)?;
    ledger.execute(&format!(
        "with recursive up(n) as (select 1 union all select n + 1 from up limit {count})
         insert into enact_tokens (id, hash, user_key, abilities, created_at)
         select n, hex(randomblob(32)), '1', '*', 0 from up"
    ))?;
    let server = Server::start(&mut ledger.command("serve"))?;
    posts(&server, "/teams/1/actions/list-legs", &ledger.token, &json!({}), "[]")
}

fn history(messages: u32) -> Result<Cost> {
    let ledger = Ledger::set_up(&build_for_benchmarks("ledger")?, Engine::Sqlite)?;
    let server = Server::start(&mut ledger.command("serve"))?;
    let turn =
        || ChatUser { id: 1, url: &server.url }.say("What came in this week?")?.whole().map(drop);
    (0..messages / 2).try_for_each(|_| turn())?;
    median(&server, 11, turn)
}

fn posts(server: &Server, path: &str, token: &str, body: &Value, expected: &str) -> Result<Cost> {
    let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
    let (url, body) = (format!("{}{path}", server.url), body.to_string());
    median(server, SAMPLES, || {
        let request = agent.post(&url).header("authorization", format!("Bearer {token}"));
        let reply =
            request.content_type("application/json").send(&body)?.into_body().read_to_string()?;
        ensure!(reply.contains(expected), "{url} answered {reply}");
        Ok(())
    })
}

fn median(server: &Server, samples: usize, work: impl Fn() -> Result<()>) -> Result<Cost> {
    let timed = |_| {
        let started = Instant::now();
        work().map(|()| started.elapsed())
    };
    let mut times = (0..samples).map(timed).collect::<Result<Vec<_>>>()?;
    times.sort();
    Ok((times[samples / 2].as_secs_f64() * 1e3, server.peak_megabytes().unwrap_or(f64::NAN)))
}
