//! Sets up a release build of the board, with seeded data and a read-only token.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use tempfile::TempDir;

use super::load::Load;
use crate::project::{build_for_benchmarks, output};
use crate::server::Server;

pub struct Board {
    program: PathBuf,
    key: String,
    database_url: String,
    pub directory: TempDir,
    pub token: String,
    /// The output of `list-tasks` up to its cursor, which the servers in a comparison do not issue.
    pub tasks: String,
}

impl Board {
    /// Sets up the board on `database_url`, or by default on the SQLite file `board.db` in its
    /// directory.
    pub fn set_up(database_url: Option<String>) -> Result<Self> {
        let program = build_for_benchmarks("board")?;
        let mut board = Self {
            key: output(Command::new(&program).arg("key"))?,
            program,
            database_url: database_url.unwrap_or("sqlite://board.db".to_owned()),
            directory: tempfile::tempdir()?,
            token: String::new(),
            tasks: String::new(),
        };
        output(&mut board.command("seed"))?;
        board.token = output(
            &mut board.command("token create --as member@acme.test --ability actions:read"),
        )?;
        let page = output(
            &mut board.command("run list-tasks --as member@acme.test --tenant acme --json"),
        )?;
        board.tasks = page.split(r#","next_cursor""#).next().unwrap_or_default().to_owned();
        Ok(board)
    }

    pub fn serve(&self) -> Result<Server> {
        Server::start(&mut self.command("serve"))
    }

    /// Returns a load of MCP `tools/call` requests for `list-tasks`.
    pub fn tool_call(&self, server: &Server, token: &str) -> Load {
        let expected = format!(r#""structuredContent":{}"#, self.tasks);
        Load::mcp(format!("{}/mcp/t/acme", server.url), token, Some("list-tasks"), &expected)
    }

    /// Returns a command that runs the program in `benches/gauge` on the same database.
    pub fn gauge(&self, line: &str) -> Result<Command> {
        Ok(self.command_of(&build_for_benchmarks("gauge")?, line))
    }

    pub fn command(&self, line: &str) -> Command {
        self.command_of(&self.program, line)
    }

    fn command_of(&self, program: &Path, line: &str) -> Command {
        let mut command = Command::new(program);
        command.args(line.split(' ')).current_dir(&self.directory);
        command.env("ENACT_KEY", &self.key).env("DATABASE_URL", &self.database_url);
        command.env("BOARD_RATE_LIMIT", u32::MAX.to_string()).env_remove("REDIS_URL");
        command
    }
}
