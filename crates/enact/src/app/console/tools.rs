//! Lists the tools that one user is offered on one surface, and says why the other actions are not
//! offered.

use std::sync::Arc;

use serde_json::Value;

use super::form::FormValues;
use super::outcome::describe_error;
use crate::core::app::App;
use crate::core::pipeline;
use crate::core::runtime::Runtime;

/// Every action of the app, divided by whether the chosen user is offered it.
#[derive(Default)]
pub(super) struct Tools {
    pub(super) offered: Vec<Tool>,
    pub(super) withheld: Vec<WithheldTool>,
}

/// An action as it is offered to the chosen user.
pub(super) struct Tool {
    pub(super) name: String,
    pub(super) description: String,
    pub(super) schema: String,
}

/// An action that the chosen user is not offered.
pub(super) struct WithheldTool {
    pub(super) name: String,
    /// The access check that failed, and why.
    pub(super) reason: String,
}

impl Tools {
    /// Takes the access checks of each action for the chosen user. An error is a message for the
    /// page.
    pub(super) async fn of<A: App>(
        runtime: &Arc<Runtime<A>>,
        choice: &FormValues,
    ) -> Result<Self, String> {
        let (caller, entry_point) = choice.caller(runtime).await?;

        let mut tools = Self::default();
        for entry in runtime.catalog.entries() {
            let name = entry.name.to_string();
            let checks = pipeline::authorize(
                runtime,
                Some(entry),
                entry_point.clone(),
                caller.clone(),
                false,
            );

            match checks.await {
                Ok(()) => {
                    let schema = Value::from(entry.schema_at(&entry_point).advertised.clone());
                    let description = entry.input.description.clone().unwrap_or_default();
                    tools.offered.push(Tool { name, description, schema: format!("{schema:#}") });
                }
                Err(error) => {
                    let reason =
                        error.reason().map_or_else(|| describe_error(&error), str::to_owned);
                    tools.withheld.push(WithheldTool { name, reason });
                }
            }
        }
        Ok(tools)
    }
}
