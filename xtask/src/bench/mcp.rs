//! `tools/call` on the board, beside the same tool on the TypeScript SDK.

use std::process::Command;

use anyhow::{Context, Result};

use super::load::Load;
use crate::project::{build_for_benchmarks, output};
use crate::server::Server;
use crate::tools::Node;

pub fn run() -> Result<()> {
    let node = Node::find_or_install()?.context("install Node 22.18 or later, for the peer")?;
    let (path, directory) = (build_for_benchmarks("board")?, tempfile::tempdir()?);
    let database = directory.path().join("board.db");
    let key = output(Command::new(&path).arg("key"))?;
    let board = |arguments: &str| {
        let mut board = Command::new(&path);
        board.args(arguments.split(' ')).env("ENACT_KEY", &key);
        board.env("BOARD_RATE_LIMIT", u32::MAX.to_string());
        board.env("DATABASE_URL", format!("sqlite://{}", database.display()));
        board
    };
    output(&mut board("seed"))?;
    let token = output(&mut board("token create --as member@acme.test --ability actions:read"))?;
    let tasks = output(&mut board("run list-tasks --as member@acme.test --tenant acme --json"))?;
    let mut peer = node.command("node peer/server.ts")?;
    let servers = [
        Server::start(&mut board("serve"))?,
        Server::start(peer.arg(&database).env("NODE_ENV", "production"))?,
    ];
    let load = |it: &Server| {
        Load::new("tools_call.lua", format!("{}/mcp/t/acme", it.url), &[&token, &tasks])
    };
    let rounds = Load::compare(servers.each_ref().map(load))?;

    println!("\nMCP `tools/call` of `list-tasks`, 20 rows: the median round, with the range.\n");
    println!("| Server | Calls a second | p99, ms | Peak memory, MB |\n|---|---|---|---|");
    for ((name, server), rounds) in ["Enact", "TypeScript SDK"].iter().zip(&servers).zip(&rounds) {
        let memory = server.peak_megabytes().map_or("unknown".into(), |peak| format!("{peak:.0}"));
        println!("| {name} | {} | {} | {memory} |", rounds.rate(), rounds.p99());
    }
    println!("\nEnact's rate over the peer's: {}", rounds[0].over(&rounds[1]));
    Ok(())
}
