//! Sends signals to the processes that a test has started.

use std::io;
use std::process::{Command, Stdio};

/// Processes that stay suspended by SIGSTOP until this value is dropped.
#[derive(Debug)]
#[must_use]
pub struct Frozen(Vec<u32>);

impl Frozen {
    /// Suspends these processes, and skips any that have already exited.
    pub fn processes(ids: Vec<u32>) -> io::Result<Self> {
        let frozen = Self(ids.into_iter().filter(|id| send("STOP", *id).is_ok()).collect());
        if frozen.0.is_empty() {
            Err(io::Error::other("no process was frozen"))
        } else {
            Ok(frozen)
        }
    }
}

impl Drop for Frozen {
    fn drop(&mut self) {
        for id in &self.0 {
            send("CONT", *id).ok();
        }
    }
}

/// Sends a signal, such as `TERM`, to a process.
pub fn send(signal: &str, id: u32) -> io::Result<()> {
    let mut kill = Command::new("sh");
    kill.args(["-c", r#"kill -s "$0" "$1""#, signal, &id.to_string()]).stderr(Stdio::null());
    match kill.status()?.success() {
        true => Ok(()),
        false => Err(io::Error::other(format!("process {id} could not be sent {signal}"))),
    }
}
