include!("../../src/app.rs");

use enact::prelude::*;

/// Delete every note.
#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Purge;

impl Action<Notes> for Purge {
    type Effect = Destructive;
    type Output = ();

    fn declare(action: Declare<Notes, Self>) -> Declare<Notes, Self> {
        action.toolset("default")
    }

    async fn authorize(_: &Cx<Notes>) -> Result<()> {
        Ok(())
    }

    async fn handle(self, _: &Cx<Notes, Destructive>) -> Result<()> {
        Ok(())
    }
}

fn main() {}
