//! `cargo xtask demo`.

use std::env;
use std::process::Command;

use anyhow::Result;
use serde_json::json;

use crate::project::{build, output, root};

pub fn run() -> Result<()> {
    let (path, root) = (build("board")?, root()?);
    let board = |arguments: &str| {
        let mut board = Command::new(&path);
        board.args(arguments.split(' ')).current_dir(&root);
        board
    };
    output(&mut board("seed"))?;
    let token = output(&mut board(
        "token create --as owner@acme.test --ability actions:read actions:write --tenant acme --expires 7d --name demo",
    ))?;

    let url = format!("http://127.0.0.1:{}", env::var("PORT").unwrap_or("3000".into()));
    let bearer = format!("Bearer {token}");
    let server = json!({ "type": "http", "url": format!("{url}/mcp/t/acme"), "headers": { "Authorization": bearer } });
    println!(
        "
The page       {url}
Sign in as     owner@acme.test, with the password `password`

For an MCP client's configuration:
  {config}

Over HTTP:
  curl {url}/teams/acme/actions/create-task -H 'Authorization: {bearer}' -d 'title=Try Enact'

On the command line:
  cargo run -q -p board -- run list-tasks limit=3 --as owner@acme.test --tenant acme
",
        config = json!({ "mcpServers": { "board": server } })
    );
    hand_over(board("serve"))
}

/// Becomes the server, so that a signal meant for it reaches it.
#[cfg(unix)]
fn hand_over(mut server: Command) -> Result<()> {
    Err(std::os::unix::process::CommandExt::exec(&mut server).into())
}

#[cfg(not(unix))]
fn hand_over(mut server: Command) -> Result<()> {
    crate::project::run(&mut server)
}
