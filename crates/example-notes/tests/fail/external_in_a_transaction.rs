include!("../../src/app.rs");

use enact::prelude::*;

/// Send mail.
#[derive(serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
struct Mail;

impl Action<Notes> for Mail {
    type Effect = External;
    type Output = ();

    async fn authorize(_: &Cx<Notes>) -> Result<()> {
        Ok(())
    }

    async fn handle(self, _: &Cx<Notes, External>) -> Result<()> {
        Ok(())
    }
}

async fn save(cx: &Cx<Notes, Write>) {
    let _ = cx.run(Mail);
}

fn main() {}
