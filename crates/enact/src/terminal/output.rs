//! The output of commands. Everything that a command prints goes through this module, which escapes
//! control characters so that stored text cannot control the terminal.

use std::fmt::{Display, Write as _};
use std::io::{self, IsTerminal, Read, Write};
use std::process::ExitCode;

use comfy_table::Table;
use comfy_table::presets::UTF8_FULL_CONDENSED;

use crate::base::text::control_characters::is_control_or_bidi;

/// A command's exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Success = 0,
    Refused = 1,
    Invalid = 2,
    DeniedOrNotFound = 3,
    Failed = 4,
    AwaitingApproval = 5,
}

/// The result of a command: the text to print on each stream, and the exit code.
///
/// Commands return `Result<CommandResult, CommandResult>`, so that `?` can end a command early with
/// a message.
pub(crate) struct CommandResult {
    pub(crate) exit: Exit,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
    /// Advice for a person. It follows `stderr`, but only if standard error is a terminal.
    pub(crate) hint: String,
}

/// Standard input and output, for a command that reads input, or whose output is too large to
/// collect in a [`CommandResult`].
pub(crate) struct Streams<'a> {
    pub(crate) input: &'a mut (dyn Read + Send),
    pub(crate) output: &'a mut (dyn Write + Send),
}

impl CommandResult {
    /// Returns a successful result that prints nothing.
    pub(crate) fn nothing() -> Self {
        Self {
            exit: Exit::Success,
            stdout: String::new(),
            stderr: String::new(),
            hint: String::new(),
        }
    }

    /// Returns a successful result that prints `text` on standard output.
    pub(crate) fn output(text: &str) -> Self {
        Self { stdout: escape_controls(text) + "\n", ..Self::nothing() }
    }

    /// Returns a result that prints `text` on standard error, and exits with `exit`.
    pub(crate) fn message(exit: Exit, text: &str) -> Self {
        Self { exit, ..Self::nothing() }.and_message(text)
    }

    /// Returns a result that reports an unexpected error on standard error.
    pub(crate) fn failure(cause: impl Display) -> Self {
        Self::message(Exit::Failed, &format!("error: {cause}"))
    }

    /// Returns a successful result that draws a table on standard output.
    pub(crate) fn table<const N: usize>(
        header: [&str; N],
        rows: impl Iterator<Item = [String; N]>,
    ) -> Self {
        Self::output(&grid(header.map(str::to_owned), rows).to_string())
    }

    /// Adds a line to standard error.
    pub(crate) fn and_message(mut self, text: &str) -> Self {
        self.stderr += &(escape_controls(text) + "\n");
        self
    }

    /// Adds a line that only a person at a terminal sees.
    pub(crate) fn and_hint(mut self, text: &str) -> Self {
        self.hint += &(escape_controls(text) + "\n");
        self
    }

    /// Writes the text for standard output to `output` immediately. If the write fails, the error
    /// is the result that the command should end with.
    pub(crate) fn send(&self, output: &mut dyn Write) -> Result<(), Self> {
        send_bytes(self.stdout.as_bytes(), output).map_err(|failure| match failure.exit {
            Exit::Success => Self { exit: self.exit, ..failure },
            _ => failure,
        })
    }

    /// Prints to the process's standard output and standard error, and returns the exit code.
    pub(crate) fn print(self) -> ExitCode {
        let write_failure = self.send(&mut io::stdout()).err();

        let results = [Some(&self), write_failure.as_ref()].into_iter().flatten();
        let mut messages: String = results.map(|printed| &*printed.stderr).collect();
        if io::stderr().is_terminal() {
            messages += &self.hint;
        }

        // If standard error is closed, there is nowhere left to report that.
        io::stderr().write_all(messages.as_bytes()).ok();

        ExitCode::from(write_failure.unwrap_or(self).exit as u8)
    }

    /// Creates a successful result that prints `value` as JSON on one line.
    pub(crate) fn json(value: &impl serde::Serialize) -> Result<Self, Self> {
        Ok(Self::output(&serde_json::to_string(value).map_err(Self::failure)?))
    }

    /// Says that a list was cut short by its `--limit`, if it was.
    pub(crate) fn and_more_to_show(self, has_more: bool) -> Self {
        if has_more { self.and_message("There are more. Give a larger --limit.") } else { self }
    }
}

/// Lays out a table. The cells are escaped before their widths are measured, so that the borders
/// line up.
pub(crate) fn grid(
    header: impl IntoIterator<Item = String>,
    rows: impl Iterator<Item = impl IntoIterator<Item = String>>,
) -> Table {
    let mut table = Table::new();
    table
        .load_style(UTF8_FULL_CONDENSED)
        .set_header(header.into_iter().map(|cell| escape_controls(&cell)));
    table.add_rows(rows.map(|row| row.into_iter().map(|cell| escape_controls(&cell))));
    table
}

/// Escapes the line breaks in stored text, so that the text cannot pass for further lines of the
/// command's own output.
pub(crate) fn escape_newlines(text: &str) -> String {
    text.replace('\n', "\\n")
}

/// Writes each control or bidirectional formatting character, except the line feed, as `\uXXXX`.
/// Inside a JSON string, that escape stands for the same text.
fn escape_controls(text: &str) -> String {
    text.chars().fold(String::with_capacity(text.len()), |mut escaped, c| {
        if is_control_or_bidi(c) && c != '\n' {
            write!(escaped, "\\u{:04x}", u32::from(c)).ok();
        } else {
            escaped.push(c);
        }
        escaped
    })
}

/// Writes `bytes` to `output` immediately, without escaping them. If the write fails, the error is the
/// result that the command should end with.
pub(crate) fn send_bytes(bytes: &[u8], output: &mut dyn Write) -> Result<(), CommandResult> {
    let written = output.write_all(bytes).and_then(|()| output.flush());
    written.map_err(|error| match error.kind() {
        // A reader such as `head` has closed the pipe, which is not a failure.
        io::ErrorKind::BrokenPipe => CommandResult::nothing(),
        _ => CommandResult::failure(format!("the output could not be written: {error}")),
    })
}
