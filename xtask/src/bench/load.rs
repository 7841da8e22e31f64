//! Generates load with `wrk`, alternating between Enact and the server that it is compared with.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::summary;
use crate::project::{output, root};
use crate::tools;

/// For how long the servers in a comparison are put under load.
pub struct Method {
    warm_up_seconds: u32,
    rounds: usize,
    round_seconds: u32,
}

impl Method {
    const USUAL: Self = Self { warm_up_seconds: 12, rounds: 9, round_seconds: 3 };

    /// The method for differences of a few percent. The machine's speed changes less between two short
    /// turns, and the median of many rounds varies less.
    pub const FINE: Self = Self { warm_up_seconds: 3, rounds: 35, round_seconds: 1 };
}

/// A `wrk` script in `benches/` that sends requests and checks every response, and its target URL.
pub struct Load {
    script: &'static str,
    url: String,
    arguments: Vec<String>,
}

/// The result of one run: responses a second, and the 99th percentile of latency.
pub struct Report {
    pub served: f64,
    pub shed: f64,
    pub p99_millis: f64,
}

/// One server's results in each round.
#[derive(Default)]
pub struct Rounds {
    calls_a_second: Vec<f64>,
    p99_millis: Vec<f64>,
}

impl Load {
    pub fn new(script: &'static str, url: String, arguments: &[&str]) -> Self {
        Self { script, url, arguments: arguments.iter().map(|&it| it.to_owned()).collect() }
    }

    pub fn compare<const N: usize>(loads: [Self; N]) -> Result<[Rounds; N]> {
        Self::compare_with(&Method::USUAL, loads)
    }

    pub fn compare_with<const N: usize>(method: &Method, loads: [Self; N]) -> Result<[Rounds; N]> {
        tools::on_path(&["wrk"]).context("install `wrk`, which makes the load")?;
        for load in &loads {
            load.put_on(method.warm_up_seconds, &mut Rounds::default())?;
        }

        let mut all = std::array::from_fn(|_| Rounds::default());
        for round in 0..method.rounds {
            // A database can still be busy after its turn, so every other round goes backwards.
            let mut turns: Vec<(&Self, &mut Rounds)> = loads.iter().zip(&mut all).collect();
            if round % 2 == 1 {
                turns.reverse();
            }

            for (load, rounds) in turns {
                load.put_on(method.round_seconds, rounds)?;
            }
        }
        Ok(all)
    }

    /// Builds a load of MCP requests for protocol 2026-07-28. If `name` is set, they call that
    /// tool.
    pub fn mcp(url: String, token: &str, name: Option<&str>, expected: &str) -> Self {
        let method = if name.is_some() { "tools/call" } else { "tools/list" };
        let mut params =
            name.map_or(json!({}), |name| json!({ "name": name, "arguments": { "limit": 20 } }));
        params["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
        });
        let body =
            json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }).to_string();
        let headers =
            ["Accept: application/json, text/event-stream", "MCP-Protocol-Version: 2026-07-28"];
        let mut load =
            Self::new("post.lua", url, &[token, &body, expected, headers[0], headers[1]]);
        load.arguments.push(format!("Mcp-Method: {method}"));
        load.arguments.extend(name.map(|name| format!("Mcp-Name: {name}")));
        load
    }

    /// Runs the load, and fails if any response is wrong.
    pub fn run(&self, connections: u32, seconds: u32) -> Result<Report> {
        let mut wrk = Command::new("wrk");
        wrk.args([
            "-t1",
            &format!("-c{connections}"),
            &format!("-d{seconds}s"),
            "--timeout",
            "10s",
        ]);
        wrk.args(["-s", self.script, &self.url, "--"]).args(&self.arguments);
        let printed = output(wrk.current_dir(root()?.join("benches")))?;
        let report: Value = serde_json::from_str(printed.lines().last().unwrap_or(""))?;
        let figure =
            |name: &str| report[name].as_f64().with_context(|| format!("wrk gave no `{name}`"));
        ensure!(
            figure("right")? > 0.0 && figure("wrong")? == 0.0,
            "{} went wrong: {report}",
            self.url
        );
        let seconds = figure("seconds")?;
        Ok(Report {
            served: figure("right")? / seconds,
            shed: figure("shed")? / seconds,
            p99_millis: figure("p99_millis")?,
        })
    }

    fn put_on(&self, seconds: u32, rounds: &mut Rounds) -> Result<()> {
        let report = self.run(16, seconds)?;
        ensure!(report.shed == 0.0, "{} shed an ordinary load", self.url);
        rounds.calls_a_second.push(report.served);
        rounds.p99_millis.push(report.p99_millis);
        Ok(())
    }
}

impl Rounds {
    pub fn rate(&self) -> String {
        summary(self.calls_a_second.iter().copied(), 0)
    }

    pub fn p99(&self) -> String {
        summary(self.p99_millis.iter().copied(), 1)
    }

    /// Summarises the ratio of this server's rate to the peer's rate in each round.
    pub fn over(&self, peer: &Self) -> String {
        let rates = self.calls_a_second.iter().zip(&peer.calls_a_second);
        summary(rates.map(|(own, peer)| own / peer), 2)
    }
}
