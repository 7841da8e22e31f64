//! The `encrypt-conversations` command.

use crate::core::actions::Actions;
use crate::core::app::App;
use crate::terminal::output::{CommandResult, Exit};

#[derive(Clone, Debug, clap::Args)]
pub(crate) struct Args {}

impl Args {
    pub(crate) async fn execute<A: App>(
        self,
        actions: &Actions<A>,
    ) -> Result<CommandResult, CommandResult> {
        let count = actions.encrypt_conversations().await.map_err(CommandResult::failure)?;

        let report = format!("All conversations have the current key. Values encrypted: {count}.");
        Ok(CommandResult::message(Exit::Success, &report))
    }
}
