//! The reader's two terminals: one for commands, and one for the server.

use std::env;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

/// Lets the page's commands run unchanged. `cargo run` runs the binary that is already built, and
/// curl connects to the test's server whatever the URL says.
const FUNCTIONS: &str = r#"
cargo() {
  [ "$1 $2 $3" = "run -q --" ] || { echo "The test cannot run: cargo $*"; return 1; }
  "$APP" "${@:4}"
}
curl() { command curl -q --max-time 60 --connect-to "::${SERVER:?}" "$@"; }
"#;

const END_OF_OUTPUT: &str = "-- end of output --\n";

/// A bash process, which keeps its variables and functions from one command to the next.
pub struct Shell(Process);

impl Shell {
    pub fn start(directory: &Path) -> Self {
        let mut shell = Self(Process::bash(directory, &[]));
        shell.run(FUNCTIONS);
        shell
    }

    pub fn connect_to(&mut self, server: &Server) {
        self.run(&format!("SERVER={}", server.address));
    }

    /// Returns what `commands` print on standard output and standard error.
    pub fn run(&mut self, commands: &str) -> String {
        let input = self.0.child.stdin.as_mut().unwrap();
        writeln!(input, "{{\n{commands}\n}} </dev/null 2>&1; printf %s '{END_OF_OUTPUT}'").unwrap();

        let mut printed = String::new();
        while !printed.ends_with(END_OF_OUTPUT) {
            let length = self.0.output.read_line(&mut printed).unwrap();
            assert!(length > 0, "bash exited in:\n{commands}\n{printed}");
        }

        printed.replace(END_OF_OUTPUT, "")
    }
}

/// The app's server, on a free port.
pub struct Server {
    address: String,
    _process: Process,
}

impl Server {
    /// Runs a command that ends in `cargo run`, and waits until the server is listening.
    pub fn start(directory: &Path, command: &str) -> Self {
        let command = command.replace("cargo run", r#"PORT=0 exec "$APP""#);
        let mut process = Process::bash(directory, &["-c", &command]);

        let mut line = String::new();
        process.output.read_line(&mut line).unwrap();
        let address = line.trim().strip_prefix("Listening on http://").expect("a running server");

        Self { address: address.to_owned(), _process: process }
    }
}

/// A child process that is killed when it is dropped.
struct Process {
    child: Child,
    output: BufReader<ChildStdout>,
}

impl Process {
    fn bash(directory: &Path, arguments: &[&str]) -> Self {
        let mut child = Command::new("bash")
            .args(arguments)
            .current_dir(directory)
            .env_clear()
            .env("PATH", env::var_os("PATH").unwrap())
            .env("APP", env!("CARGO_BIN_EXE_tutorial"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();

        let output = BufReader::new(child.stdout.take().unwrap());
        Self { child, output }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}
