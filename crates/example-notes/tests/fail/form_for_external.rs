include!("../../src/app.rs");

use enact::prelude::*;

/// Send mail.
#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Mail;

impl Action<Notes> for Mail {
    type Effect = External;
    type Output = ();

    fn declare(action: Declare<Notes, Self>) -> Declare<Notes, Self> {
        action.ask()
    }

    async fn authorize(_: &Cx<Notes>) -> Result<()> {
        Ok(())
    }

    async fn handle(self, _: &Cx<Notes, External>) -> Result<()> {
        Ok(())
    }
}

impl Ask<Notes> for Mail {}

fn main() {}
