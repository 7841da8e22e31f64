include!("../../src/app.rs");

use enact::prelude::*;

/// Tidy up.
#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Tidy;

impl Action<Notes> for Tidy {
    type Output = ();

    async fn authorize(_: &Cx<Notes>) -> Result<()> {
        Ok(())
    }

    async fn handle(self, _: &Cx<Notes, Self::Effect>) -> Result<()> {
        Ok(())
    }
}

fn main() {}
