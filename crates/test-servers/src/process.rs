//! Manages a server's temporary directory and its process.

use std::fs::{self, File};
use std::io::{self, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use tempfile::TempDir;

const LONGEST_START: Duration = Duration::from_secs(120);

/// A shell script that runs a server until the script's standard input closes, which happens
/// however the owning process ends. A line of input stops the server, and the next line starts it
/// again.
const SUPERVISOR: &str = r#"
    while :; do "$@" & read _; kill -s "$SIGNAL" $!; wait; echo "$STOPPED"; read _ || break; done
    rm -rf "$DIRECTORY""#;
const STOPPED: &str = "the minder has stopped it";

pub(crate) struct Home {
    directory: TempDir,
    pub(crate) port: u16,
    /// Whether the server may run as root. It has to if only root can read its program.
    pub(crate) allows_root: bool,
}

#[derive(Debug)]
pub(crate) struct Running {
    supervisor: Child,
    log: PathBuf,
    ready: &'static str,
}

impl Home {
    pub(crate) fn new() -> io::Result<Self> {
        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
        let directory = tempfile::Builder::new().prefix("enact-server").tempdir()?;
        Ok(Self { directory, port, allows_root: false })
    }

    pub(crate) fn write(&self, name: &str, text: &str) -> io::Result<()> {
        fs::write(self.directory.path().join(name), text)
    }

    /// Runs a program and waits for it to exit.
    pub(crate) fn run(&self, program: PathBuf, arguments: &str) -> io::Result<()> {
        let status = self.command(&program)?.args(self.words(arguments)).status()?;
        if status.success() { Ok(()) } else { Err(self.failure(&program)) }
    }

    /// Starts a server, and waits for the text `ready` in its log. `signal` is the signal that
    /// stops the server.
    pub(crate) fn serve(
        self,
        program: PathBuf,
        arguments: &str,
        signal: &str,
        ready: &'static str,
    ) -> io::Result<Running> {
        let mut supervisor = self.command(Path::new("sh"))?;
        supervisor.args(["-c", SUPERVISOR, "sh"]).arg(&program).args(self.words(arguments));
        supervisor.env("SIGNAL", signal).env("DIRECTORY", self.directory.path());
        let supervisor = supervisor.env("STOPPED", STOPPED).stdin(Stdio::piped()).spawn()?;
        let running = Running { supervisor, log: self.directory.path().join("log"), ready };
        running.await_in_the_log(ready, 0).map_err(|_| self.failure(&program))?;
        // From here on, the supervisor script is responsible for deleting the directory.
        drop(self.directory.keep());
        Ok(running)
    }

    fn command(&self, program: &Path) -> io::Result<Command> {
        let log = File::create(self.directory.path().join("log"))?;
        let mut command = Command::new(program);
        command.current_dir(self.directory.path()).env("LC_ALL", "C");
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?);
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, chown};
            use std::os::unix::process::CommandExt;

            // Ctrl-C must not kill the supervisor script before it has cleaned up.
            command.process_group(0);
            // Most servers refuse to run as root.
            const NOBODY: u32 = 65_534;
            if log.metadata()?.uid() == 0 && !self.allows_root {
                chown(self.directory.path(), Some(NOBODY), Some(NOBODY))?;
                command.uid(NOBODY).gid(NOBODY);
            }
        }
        Ok(command)
    }

    fn words(&self, arguments: &str) -> Vec<String> {
        let home = self.directory.path().to_string_lossy();
        arguments.split_whitespace().map(|word| word.replace("{home}", &home)).collect()
    }

    fn log(&self) -> String {
        fs::read_to_string(self.directory.path().join("log")).unwrap_or_default()
    }

    fn failure(&self, program: &Path) -> io::Error {
        io::Error::other(format!("{} did not start:\n{}", program.display(), self.log()))
    }
}

impl Running {
    pub(crate) fn stop(&mut self) -> io::Result<()> {
        self.toggle(STOPPED)
    }

    pub(crate) fn start(&mut self) -> io::Result<()> {
        self.toggle(self.ready)
    }

    /// Returns the id of the server's main process.
    pub(crate) fn id(&self) -> io::Result<u32> {
        children(self.supervisor.id(), ".")?
            .pop()
            .ok_or_else(|| io::Error::other("it is not running"))
    }

    fn toggle(&mut self, done: &str) -> io::Result<()> {
        let before = fs::read_to_string(&self.log)?.matches(done).count();
        self.supervisor.stdin.as_ref().ok_or(io::ErrorKind::BrokenPipe)?.write_all(b"\n")?;
        self.await_in_the_log(done, before)
    }

    fn await_in_the_log(&self, words: &str, seen_before: usize) -> io::Result<()> {
        let started = Instant::now();
        while fs::read_to_string(&self.log)?.matches(words).count() <= seen_before {
            if started.elapsed() > LONGEST_START {
                return Err(io::Error::other(format!("the log never said {words:?}")));
            }
            sleep(Duration::from_millis(20));
        }
        Ok(())
    }
}

/// Returns the ids of the children of `parent` whose command lines match `pattern`.
pub(crate) fn children(parent: u32, pattern: &str) -> io::Result<Vec<u32>> {
    let found = Command::new("pgrep").args(["-P", &parent.to_string(), "-f", pattern]).output()?;
    Ok(String::from_utf8_lossy(&found.stdout).lines().filter_map(|id| id.parse().ok()).collect())
}

impl Drop for Running {
    fn drop(&mut self) {
        // `wait` first closes the script's standard input, which makes it stop the server.
        self.supervisor.wait().ok();
    }
}
