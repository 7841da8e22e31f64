include!("../../src/app.rs");

use enact::prelude::*;

/// Tidy up.
#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Tidy;

impl Action<Notes> for Tidy {
    type Effect = Write;
    type Output = ();

    async fn handle(self, _: &Cx<Notes, Write>) -> Result<()> {
        Ok(())
    }
}

fn main() {}
