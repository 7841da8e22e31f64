//! `cargo xtask demo`: builds the board and starts it.

use std::env;
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::json;

use crate::project::{build, output, root};
use crate::tools::Node;

pub fn run() -> Result<()> {
    let (path, root) = (build("board")?, root()?);
    if let Err(error) = build_the_page() {
        eprintln!(
            "\nThe board's full page was not built: {error:#}.\nIts plain page, the routes, MCP and the console are served all the same."
        );
    }
    let board = |arguments: &str| {
        let mut board = Command::new(&path);
        board.args(arguments.split(' ')).current_dir(root.join("examples/board"));
        board
    };
    output(&mut board("seed"))?;
    let token = output(&mut board(
        "token create --as owner@acme.test --ability actions:read actions:write --tenant acme --expires 7d --name demo",
    ))?;

    let url = format!("http://127.0.0.1:{}", env::var("PORT").unwrap_or("3000".into()));
    let bearer = format!("Bearer {token}");
    let server = json!({ "type": "http", "url": format!("{url}/mcp/t/acme") });
    println!(
        "
The page       {url}
Sign in as     owner@acme.test, with the password `password`
The console    {url}/_enact

For an MCP client, which will have you sign in:
  {config}

Over HTTP:
  curl {url}/teams/acme/actions/create-task -H 'Authorization: {bearer}' -d 'title=Try Enact'

On the command line:
  cd examples/board && cargo run -q -- run list-tasks limit=3 --as owner@acme.test --tenant acme
",
        config = json!({ "mcpServers": { "board": server } })
    );
    hand_over(board("serve"))
}

fn build_the_page() -> Result<()> {
    Node::find_or_install()?.context("install Node 22.18 or later")?.build_the_page()
}

/// Replaces this process with the server, so that signals reach the server directly.
#[cfg(unix)]
fn hand_over(mut server: Command) -> Result<()> {
    Err(std::os::unix::process::CommandExt::exec(&mut server).into())
}

#[cfg(not(unix))]
fn hand_over(mut server: Command) -> Result<()> {
    crate::project::run(&mut server)
}
