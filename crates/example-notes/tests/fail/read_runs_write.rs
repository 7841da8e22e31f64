include!("../../src/app.rs");

use enact::prelude::*;

/// Tidy up.
#[derive(serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
struct Tidy;

impl Action<Notes> for Tidy {
    type Effect = Write;
    type Output = ();

    async fn authorize(_: &Cx<Notes>) -> Result<()> {
        Ok(())
    }

    async fn handle(self, _: &Cx<Notes, Write>) -> Result<()> {
        Ok(())
    }
}

async fn look(cx: &Cx<Notes>) {
    let _ = cx.run(Tidy);
}

fn main() {}
