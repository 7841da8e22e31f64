//! `cargo xtask bench`: `tools/call` on the board, beside the same tool on the TypeScript SDK.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::project::{build_board, output, root};
use crate::server::Server;
use crate::tools::{self, Node};

const WARM_UP_SECONDS: u32 = 10;
const ROUND_SECONDS: u32 = 8;
const ROUNDS: usize = 5;

struct Round {
    calls_a_second: f64,
    p99_millis: f64,
}

/// What `wrk` sends, and what every reply must hold.
struct Load {
    token: String,
    expected_output: String,
}

pub fn run() -> Result<()> {
    tools::on_path(&["wrk"]).context("install `wrk`, which makes the load")?;
    let node = Node::find_or_install()?.context("install Node 22.18 or later, for the peer")?;
    let (path, directory) = (build_board("release")?, tempfile::tempdir()?);
    let database = directory.path().join("board.db");
    let key = output(Command::new(&path).arg("key"))?;
    let board = |arguments: &str| {
        let mut board = Command::new(&path);
        board
            .args(arguments.split(' '))
            .env("ENACT_KEY", &key)
            .env("BOARD_RATE_LIMIT", u32::MAX.to_string());
        board.env("DATABASE_URL", format!("sqlite://{}", database.display()));
        board
    };
    output(&mut board("seed"))?;
    let load = Load {
        token: output(&mut board("token create --as member@acme.test --ability actions:read"))?,
        expected_output: output(&mut board(
            "run list-tasks --as member@acme.test --tenant acme --json",
        ))?,
    };
    let servers = [
        ("Enact", Server::start(&mut board("serve"))?),
        (
            "TypeScript SDK",
            Server::start(
                node.command("node peer/server.ts")?.arg(&database).env("NODE_ENV", "production"),
            )?,
        ),
    ];

    let mut rounds = [Vec::new(), Vec::new()];
    for (name, server) in &servers {
        eprintln!("warming {name} up");
        load.put_on(server, WARM_UP_SECONDS)?;
    }
    for round in 1..=ROUNDS {
        eprintln!("round {round} of {ROUNDS}");
        for ((_, server), rounds) in servers.iter().zip(&mut rounds) {
            rounds.push(load.put_on(server, ROUND_SECONDS)?);
        }
    }

    println!(
        "\nMCP `tools/call` of `list-tasks`, 20 rows: the median of {ROUNDS} rounds, with their range.\n"
    );
    println!("| Server | Calls a second | p99, ms | Peak memory, MB |\n|---|---|---|---|");
    for ((name, server), rounds) in servers.iter().zip(&rounds) {
        let rate = summary(rounds.iter().map(|round| round.calls_a_second), 0);
        let p99 = summary(rounds.iter().map(|round| round.p99_millis), 1);
        let memory = server.peak_megabytes().map_or("unknown".into(), |peak| format!("{peak:.0}"));
        println!("| {name} | {rate} | {p99} | {memory} |");
    }
    let ratios = rounds[0]
        .iter()
        .zip(&rounds[1])
        .map(|(own, peer)| own.calls_a_second / peer.calls_a_second);
    println!("\nEnact's rate over the peer's: {}", summary(ratios, 2));
    Ok(())
}

impl Load {
    fn put_on(&self, server: &Server, seconds: u32) -> Result<Round> {
        let mut wrk = Command::new("wrk");
        wrk.args(["-t1", "-c16", &format!("-d{seconds}s"), "-s"])
            .arg(root()?.join("benches/tools_call.lua"));
        wrk.args([&format!("{}/mcp/t/acme", server.url), "--", &self.token, &self.expected_output]);
        let printed = output(&mut wrk)?;
        let report: Value = serde_json::from_str(printed.lines().last().unwrap_or(""))?;
        let figure =
            |name: &str| report[name].as_f64().with_context(|| format!("wrk gave no `{name}`"));
        ensure!(
            figure("right")? > 0.0 && figure("wrong")? == 0.0,
            "{} gave wrong replies: {report}",
            server.url
        );
        Ok(Round {
            calls_a_second: figure("right")? / figure("seconds")?,
            p99_millis: figure("p99_millis")?,
        })
    }
}

/// `median (least to most)`.
fn summary(figures: impl Iterator<Item = f64>, decimals: usize) -> String {
    let mut figures: Vec<f64> = figures.collect();
    figures.sort_by(f64::total_cmp);
    let [least, median, most] =
        [0, figures.len() / 2, figures.len() - 1].map(|index| figures[index]);
    format!("{median:.decimals$} ({least:.decimals$} to {most:.decimals$})")
}
