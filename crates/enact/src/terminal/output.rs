//! All that a command prints passes through here, so that no text can steer the terminal.

use std::fmt::{Display, Write as _};
use std::io::{self, Read, Write};
use std::process::ExitCode;

use comfy_table::Table;
use comfy_table::presets::UTF8_FULL_CONDENSED;

use crate::base::text::control_characters::is_control_or_bidi;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Done = 0,
    Refused = 1,
    Invalid = 2,
    DeniedOrNotFound = 3,
    Failed = 4,
}

pub(crate) struct Printed {
    pub(crate) exit: Exit,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

/// Standard input and output, for a command that reads one or has too much to hold for the other.
pub(crate) struct Streams<'a> {
    pub(crate) input: &'a mut (dyn Read + Send),
    pub(crate) output: &'a mut (dyn Write + Send),
}

impl Printed {
    pub(crate) fn nothing() -> Self {
        Self { exit: Exit::Done, stdout: String::new(), stderr: String::new() }
    }

    pub(crate) fn output(text: &str) -> Self {
        Self { stdout: inert(text) + "\n", ..Self::nothing() }
    }

    pub(crate) fn message(exit: Exit, text: &str) -> Self {
        Self { exit, ..Self::nothing() }.and_message(text)
    }

    pub(crate) fn failure(cause: impl Display) -> Self {
        Self::message(Exit::Failed, &format!("error: {cause}"))
    }

    pub(crate) fn table<const N: usize>(
        header: [&str; N],
        rows: impl Iterator<Item = [String; N]>,
    ) -> Self {
        Self::output(&grid(header.map(str::to_owned), rows).to_string())
    }

    pub(crate) fn and_message(mut self, text: &str) -> Self {
        self.stderr += &(inert(text) + "\n");
        self
    }

    /// Writes the output now. The error is how the command ends if it cannot.
    pub(crate) fn send(&self, output: &mut dyn Write) -> Result<(), Self> {
        let written = output.write_all(self.stdout.as_bytes()).and_then(|()| output.flush());
        written.map_err(|error| match error.kind() {
            // A reader such as `head` has had enough.
            io::ErrorKind::BrokenPipe => Self { exit: self.exit, ..Self::nothing() },
            _ => Self::failure(format!("the output could not be written: {error}")),
        })
    }

    pub(crate) fn print(self) -> ExitCode {
        let unsent = self.send(&mut io::stdout()).err();
        let messages = [Some(&self), unsent.as_ref()].into_iter().flatten();
        // There is nowhere left to report that standard error is closed.
        io::stderr().write_all(messages.map(|it| &*it.stderr).collect::<String>().as_bytes()).ok();
        ExitCode::from(unsent.unwrap_or(self).exit as u8)
    }
}

/// Cells are made inert before they are measured, so that the lines meet.
pub(crate) fn grid(
    header: impl IntoIterator<Item = String>,
    rows: impl Iterator<Item = impl IntoIterator<Item = String>>,
) -> Table {
    let mut table = Table::new();
    table.load_style(UTF8_FULL_CONDENSED).set_header(header.into_iter().map(|cell| inert(&cell)));
    table.add_rows(rows.map(|row| row.into_iter().map(|cell| inert(&cell))));
    table
}

/// Text from a record, for a place where a line break would pass for the command's own.
pub(crate) fn one_line(text: &str) -> String {
    text.replace('\n', "\\n")
}

/// `text` with control and direction characters as `\uXXXX`, which inside JSON is the same text.
fn inert(text: &str) -> String {
    text.chars().fold(String::with_capacity(text.len()), |mut inert, c| {
        if is_control_or_bidi(c) && c != '\n' {
            write!(inert, "\\u{:04x}", u32::from(c)).ok();
        } else {
            inert.push(c);
        }
        inert
    })
}
