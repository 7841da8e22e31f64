//! `tools/call` on the board, beside the same tool on the TypeScript SDK.

use anyhow::{Context, Result};

use super::board::Board;
use super::load::Load;
use crate::server::Server;
use crate::tools::Node;

pub fn run() -> Result<()> {
    let node = Node::find_or_install()?.context("install Node 22.18 or later, for the peer")?;
    node.install("interop")?;
    let board = Board::set_up(None)?;
    let (database, token, tasks) =
        (board.directory.path().join("board.db"), &board.token, &board.tasks);
    let mut peer = node.command("interop", "node peer/server.ts")?;
    let servers =
        [board.serve()?, Server::start(peer.arg(&database).env("NODE_ENV", "production"))?];
    let load = |it: &Server| {
        Load::new("tools_call.lua", format!("{}/mcp/t/acme", it.url), &[token, tasks])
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
