//! `guard`: the statement guard's answer for each line of standard input.

use std::io::{BufRead, BufReader};

use clap::Args;
use enact_guard::{Dialect, Guard};

use crate::schema::json;
use crate::terminal::output::{Exit, Printed, Streams};

#[derive(Clone, Debug, Args)]
pub(super) struct Judge {
    /// sqlite, postgres, mysql, sqlserver or unknown
    #[arg(long)]
    dialect: Dialect,
    /// A table that a Read may write
    #[arg(long, value_name = "TABLE", num_args = 1..)]
    writable: Vec<String>,
}

impl Judge {
    pub(super) fn execute(self, streams: &mut Streams<'_>) -> Result<Printed, Printed> {
        let guard =
            self.writable.iter().fold(Guard::new(self.dialect), |it, name| it.writable(name));
        let mut ending = Printed::nothing();
        for (line, number) in BufReader::new(&mut *streams.input).split(b'\n').zip(1_u64..) {
            let line = line.map_err(Printed::failure)?;
            let text = json::text(&line).ok();
            if text.is_some_and(|text| text.trim().is_empty()) {
                continue;
            }
            // Each line gets an answer, so that they stay in step with the statements.
            let answer = match text.and_then(|text| serde_json::from_str::<String>(text).ok()) {
                Some(statement) => guard.check(&statement).to_string(),
                None => {
                    let cause = format!("line {number} is not one JSON string in UTF-8");
                    if ending.exit == Exit::Done {
                        let fix = format!("The {cause}. Write each statement like \"select 1\".");
                        ending = Printed::message(Exit::Invalid, &fix);
                    }
                    format!("unchecked ({cause})")
                }
            };
            Printed::output(&answer).send(streams.output)?;
        }
        Ok(ending)
    }
}
