//! Compares `tools/call` and `tools/list` with the same tools on the TypeScript SDK and on FastMCP.

use std::process::Command;

use anyhow::{Context, Result};

use super::board::Board;
use super::load::{Load, Rounds};
use crate::project::root;
use crate::server::Server;
use crate::tools::{self, Node};

const LISTED: u32 = 200;
/// Node needs a longer warm-up, because its JIT compiler is still speeding up after the usual one.
const SECONDS_FOR_NODE: u32 = 60;

pub fn run() -> Result<()> {
    let node = Node::find_or_install()?.context("install Node 22.18 or later, for a peer")?;
    let python = tools::python_with("fastmcp", "interop/peer/requirements.txt")?;
    let python = python.context("install Python 3.10 or later, for a peer")?;
    node.install("interop")?;
    let board = Board::set_up(None)?;
    let database = board.directory.path().join("board.db");
    let typescript = |tools: u32| {
        let mut peer = node.command("interop", "node peer/server.ts")?;
        Server::start(peer.arg(&database).arg(tools.to_string()).env("NODE_ENV", "production"))
    };

    let fastmcp = Server::start(
        Command::new(python).arg(root()?.join("interop/peer/server.py")).arg(&database),
    )?;
    let servers = [board.serve()?, typescript(0)?, fastmcp];
    board.tool_call(&servers[1], &board.token).run(16, SECONDS_FOR_NODE)?;
    let rounds =
        Load::compare(servers.each_ref().map(|server| board.tool_call(server, &board.token)))?;
    print("`tools/call` of `list-tasks`, 20 rows", &servers, &rounds);

    let servers =
        [Server::start(&mut board.gauge(&format!("serve {LISTED}"))?)?, typescript(LISTED)?];
    let last = format!(r#""name":"count-{}""#, LISTED - 1);
    let list = |server: &Server| {
        Load::mcp(format!("{}/mcp/t/acme", server.url), &board.token, None, &last)
    };
    print(
        &format!("`tools/list` of {LISTED} tools"),
        &servers,
        &Load::compare(servers.each_ref().map(list))?,
    );
    Ok(())
}

fn print(work: &str, servers: &[Server], rounds: &[Rounds]) {
    println!("\n{work}: the median round, with the range.\n");
    println!(
        "| Server | Calls a second | p99, ms | Peak memory, MB | Enact's rate over it |\n|---|---|---|---|---|"
    );
    for ((name, server), own) in
        ["Enact", "TypeScript SDK", "FastMCP"].iter().zip(servers).zip(rounds)
    {
        let memory = server.peak_megabytes().map_or("unknown".into(), |peak| format!("{peak:.0}"));
        println!(
            "| {name} | {} | {} | {memory} | {} |",
            own.rate(),
            own.p99(),
            rounds[0].over(own)
        );
    }
}
