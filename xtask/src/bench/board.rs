//! A release build of the board, seeded, with a token that reads.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use tempfile::TempDir;

use crate::project::{build_for_benchmarks, output};
use crate::server::Server;

pub struct Board {
    program: PathBuf,
    key: String,
    database_url: String,
    pub directory: TempDir,
    pub token: String,
    /// What `list-tasks` gives.
    pub tasks: String,
}

impl Board {
    /// On the SQLite file `board.db` of its directory, unless it is given a database.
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
        board.tasks = output(
            &mut board.command("run list-tasks --as member@acme.test --tenant acme --json"),
        )?;
        Ok(board)
    }

    pub fn serve(&self) -> Result<Server> {
        Server::start(&mut self.command("serve"))
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(&self.program);
        command.args(line.split(' ')).current_dir(&self.directory);
        command.env("ENACT_KEY", &self.key).env("DATABASE_URL", &self.database_url);
        command.env("BOARD_RATE_LIMIT", u32::MAX.to_string()).env_remove("REDIS_URL");
        command
    }
}
