use clap::Parser;

use super::TestApp;
use crate::app::cli::Command;
use crate::core::app::App;
use crate::terminal::output::Streams;

/// What a command printed, and how it exited.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CommandOutput {
    /// The exit code.
    pub code: u8,
    /// Standard output.
    pub stdout: String,
    /// Standard error.
    pub stderr: String,
}

impl<A: App> TestApp<A> {
    /// Runs one of Enact's commands on this app, as `["run", "add-note", "text=Hi"]`, with these
    /// bytes on standard input.
    pub async fn command(&self, arguments: &[&str], mut stdin: &[u8]) -> CommandOutput {
        match Command::try_parse_from(["app"].iter().chain(arguments)) {
            Ok(command) => {
                let mut streamed = Vec::new();
                let mut streams = Streams { input: &mut stdin, output: &mut streamed };
                let (Ok(printed) | Err(printed)) =
                    command.execute((self.builder)(), &mut streams).await;
                let stdout = String::from_utf8(streamed).expect("text") + &printed.stdout;
                CommandOutput { code: printed.exit as u8, stdout, stderr: printed.stderr }
            }
            Err(usage) if usage.use_stderr() => {
                CommandOutput { code: 2, stdout: String::new(), stderr: usage.to_string() }
            }
            Err(help) => CommandOutput { code: 0, stdout: help.to_string(), stderr: String::new() },
        }
    }
}
