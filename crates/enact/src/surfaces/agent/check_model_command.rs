//! The `check-model` command, which sends an agent's model a few test requests and prints how each
//! one went.

use clap::Args;

use super::Agents;
use super::model_check::{self, Check};
use crate::core::app::App;
use crate::core::builder::Builder;
use crate::terminal::output::{CommandResult, Exit, escape_newlines};

#[derive(Clone, Debug, Args)]
pub(crate) struct CheckModel {
    /// The agent whose model to test. Optional if the app has only one agent
    agent: Option<String>,
}

impl CheckModel {
    pub(crate) async fn execute<A: App>(
        &self,
        builder: &Builder<A>,
    ) -> Result<CommandResult, CommandResult> {
        let agents = builder.extensions.get::<Agents<A>>();
        let names: Vec<_> = agents.names().collect();
        let name = match (self.agent.as_deref().map(str::trim), names.as_slice()) {
            (_, []) => return Err(CommandResult::message(Exit::Invalid, "This app has no agent.")),
            (Some(name), _) if names.contains(&name) => name,
            (None, [only]) => only,
            _ => {
                let advice = format!("Name one of this app's agents: {}.", names.join(", "));
                return Err(CommandResult::message(Exit::Invalid, &advice));
            }
        };

        let agent = agents.expect(name).map_err(CommandResult::failure)?;
        let mut lines = Vec::new();
        let mut has_passed = true;

        // Each model is checked by itself, so that a fallback cannot hide another model's failure.
        for (index, model) in agent.models.each().enumerate() {
            if index > 0 {
                lines.push(format!("\nThe fallback {}:", escape_newlines(model.current().name())));
            }

            let checks = model_check::run(model, agent.max_time).await;
            lines.extend(checks.iter().map(line));
            has_passed &= checks.iter().all(|check| check.problem.is_none());
        }

        let mut printed = CommandResult::output(&lines.join("\n"));
        printed.exit = if has_passed { Exit::Success } else { Exit::Refused };
        Ok(printed)
    }
}

/// Formats the outcome of one check as a line of output.
fn line(Check { name, time, problem }: &Check) -> String {
    let seconds = time.as_secs_f64();
    match problem {
        None => format!("ok      {name} ({seconds:.1} s)"),
        Some(problem) => format!("FAILED  {name} ({seconds:.1} s): {}", escape_newlines(problem)),
    }
}
