//! Runs the board's binary in a temporary directory.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Output, Stdio};

use serde_json::Value;
use sqlx::migrate::MigrateDatabase;
use tempfile::TempDir;

pub struct Board {
    pub directory: TempDir,
    pub database_url: String,
    pub settings: Vec<(&'static str, String)>,
}

pub struct Server {
    pub process: Child,
    pub url: String,
}

impl Board {
    pub fn empty() -> Self {
        Self {
            directory: tempfile::tempdir().unwrap(),
            database_url: "sqlite://board.db".into(),
            settings: Vec::new(),
        }
    }

    pub fn seeded() -> Self {
        let board = Self::empty();
        board.output("seed");
        board
    }

    pub fn seeded_on(postgres: &test_servers::Server) -> Self {
        let mut board = Self::empty();
        let name = board.directory.path().file_name().unwrap().to_string_lossy();
        board.database_url = postgres.url(&name);
        let create = || {
            let runtime = tokio::runtime::Runtime::new().unwrap();
            runtime.block_on(sqlx::Postgres::create_database(&board.database_url)).unwrap();
        };
        std::thread::scope(|scope| scope.spawn(create).join().unwrap());
        board.output("seed");
        board
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_board"));
        command.args(line.split(' ')).current_dir(&self.directory).env_clear().env("PORT", "0");
        command.env("ENACT_ENV", "development").env("DATABASE_URL", &self.database_url);
        command.envs(self.settings.clone());
        command
    }

    pub fn run(&self, line: &str) -> Output {
        self.command(line).output().unwrap()
    }

    /// Runs a command, asserts that it succeeded, and returns its standard output.
    #[track_caller]
    pub fn output(&self, line: &str) -> String {
        let ran = self.run(line);
        assert!(ran.status.success(), "{line}: {}", String::from_utf8_lossy(&ran.stderr));
        String::from_utf8(ran.stdout).unwrap().trim().to_owned()
    }

    /// Runs an action as the owner of `acme`, and returns its output.
    #[track_caller]
    pub fn act(&self, line: &str) -> Value {
        let output = self.output(&format!("run {line} --json --as owner@acme.test --tenant acme"));
        serde_json::from_str(&output).unwrap()
    }

    pub fn serve(&self) -> Server {
        Server::start(self.command("serve"))
    }
}

impl Server {
    pub fn start(mut command: Command) -> Self {
        let mut process = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(process.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        Self { process, url: line.trim().strip_prefix("Listening on ").unwrap().to_owned() }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}
