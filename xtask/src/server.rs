//! A server process that a benchmark starts. Dropping it kills the process.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use test_servers::signal::{self, Frozen};

pub struct Server {
    process: Child,
    pub url: String,
}

impl Server {
    /// Starts `command` on a free port, and waits for its line `Listening on URL`.
    pub fn start(command: &mut Command) -> Result<Self> {
        let process = command.env("PORT", "0").stdout(Stdio::piped()).spawn()?;
        let mut server = Self { process, url: String::new() };
        let mut line = String::new();
        BufReader::new(server.process.stdout.as_mut().context("no output")?)
            .read_line(&mut line)?;
        server.url = line
            .trim()
            .strip_prefix("Listening on ")
            .context("the server did not start")?
            .to_owned();
        Ok(server)
    }

    pub fn freeze(&self) -> Result<Frozen> {
        Ok(Frozen::processes(vec![self.process.id()])?)
    }

    /// Sends SIGTERM, and returns how long the server took to exit.
    pub fn terminate(mut self, patience: Duration) -> Result<Duration> {
        let started = Instant::now();
        signal::send("TERM", self.process.id())?;
        while self.process.try_wait()?.is_none() {
            if started.elapsed() > patience {
                bail!("the server still ran {patience:?} after SIGTERM");
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(started.elapsed())
    }

    /// Returns the peak resident memory in MB. This is available only on Linux.
    pub fn peak_megabytes(&self) -> Option<f64> {
        self.memory("VmHWM:")
    }

    /// Returns the current resident memory in MB.
    pub fn megabytes(&self) -> Option<f64> {
        self.memory("VmRSS:")
    }

    /// Returns the number of open sockets and files.
    pub fn descriptors(&self) -> Option<usize> {
        Some(fs::read_dir(format!("/proc/{}/fd", self.process.id())).ok()?.count())
    }

    fn memory(&self, label: &str) -> Option<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.id())).ok()?;
        let kibibytes = status.lines().find_map(|line| line.strip_prefix(label))?;
        Some(kibibytes.trim().trim_end_matches(" kB").parse::<f64>().ok()? * 1024.0 / 1e6)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}
