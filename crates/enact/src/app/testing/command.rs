//! Runs Enact's command-line commands inside a test, and captures what they print.

use clap::Parser;

use super::TestApp;
use crate::app::cli::Command;
use crate::core::app::App;
use crate::terminal::output::Streams;

/// The output and the exit code of a command that a test ran with [`TestApp::command`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CommandOutput {
    /// The exit code.
    pub code: u8,
    /// The text that the command wrote to standard output.
    pub stdout: String,
    /// The text that the command wrote to standard error.
    pub stderr: String,
}

impl<A: App> TestApp<A> {
    /// Runs one of Enact's commands on this app, with `stdin` as its standard input.
    ///
    /// `arguments` does not include the program's name. The command runs in the test's own process.
    ///
    /// ```
    /// # use example_notes::*;
    /// # #[tokio::main] async fn main() -> enact::Result<()> {
    /// # let app = start().await;
    /// let output = app.command(&["run", "count-notes", "--as", "1"], b"").await;
    ///
    /// assert_eq!(output.code, 0);
    /// assert_eq!(output.stdout, "0\n");
    /// # Ok(()) }
    /// ```
    #[doc(alias = "cli")]
    pub async fn command(&self, arguments: &[&str], mut stdin: &[u8]) -> CommandOutput {
        match Command::try_parse_from(["app"].iter().chain(arguments)) {
            Ok(command) => {
                let mut streamed = Vec::new();
                let mut streams = Streams { input: &mut stdin, output: &mut streamed };
                let (Ok(printed) | Err(printed)) =
                    command.execute((self.builder)(), &mut streams).await;

                let stdout = String::from_utf8(streamed).expect("text") + &printed.stdout;
                CommandOutput {
                    code: printed.exit as u8,
                    stdout,
                    stderr: printed.stderr + &printed.hint,
                }
            }
            Err(usage) if usage.use_stderr() => {
                CommandOutput { code: 2, stdout: String::new(), stderr: usage.to_string() }
            }
            Err(help) => CommandOutput { code: 0, stdout: help.to_string(), stderr: String::new() },
        }
    }
}
