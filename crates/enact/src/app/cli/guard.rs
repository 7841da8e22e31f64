//! The `guard` command, which prints the statement guard's verdict on each SQL statement that it
//! reads from standard input.

use std::io::{BufRead, BufReader};

use clap::Args;
use enact_guard::{Dialect, Guard};

use crate::schema::json;
use crate::terminal::output::{CommandResult, Exit, Streams};

#[derive(Clone, Debug, Args)]
pub(super) struct GuardArgs {
    /// The SQL dialect: sqlite, postgres, mysql, sqlserver or unknown
    #[arg(long)]
    dialect: Dialect,
    /// A table that a Read may write
    #[arg(long, value_name = "TABLE", num_args = 1..)]
    writable: Vec<String>,
}

impl GuardArgs {
    /// Prints one verdict for each line that is not blank. If a line is malformed, the command
    /// carries on, and exits with [`Exit::Invalid`] at the end.
    pub(super) fn execute(self, streams: &mut Streams<'_>) -> Result<CommandResult, CommandResult> {
        let guard =
            self.writable.iter().fold(Guard::new(self.dialect), |guard, name| guard.writable(name));
        let mut result = CommandResult::nothing();

        for (line, number) in BufReader::new(&mut *streams.input).split(b'\n').zip(1_u64..) {
            let line = line.map_err(CommandResult::failure)?;
            let text = json::text(&line).ok();
            if text.is_some_and(|text| text.trim().is_empty()) {
                continue;
            }

            // A malformed line also gets a verdict, so that the output lines match the input lines.
            let verdict = match text.and_then(|text| serde_json::from_str::<String>(text).ok()) {
                Some(statement) => guard.check(&statement).to_string(),
                None => {
                    let cause = format!("line {number} is not one JSON string in UTF-8");
                    if result.exit == Exit::Success {
                        let fix = format!("The {cause}. Write each statement like \"select 1\".");
                        result = CommandResult::message(Exit::Invalid, &fix);
                    }
                    format!("unchecked ({cause})")
                }
            };
            CommandResult::output(&verdict).send(streams.output)?;
        }
        Ok(result)
    }
}
