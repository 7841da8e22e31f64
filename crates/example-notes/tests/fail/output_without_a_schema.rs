include!("../../src/app.rs");

use enact::prelude::*;

struct Row;

/// Show a row.
#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Show;

impl Action<Notes> for Show {
    type Effect = Read;
    type Output = Row;

    async fn authorize(_: &Cx<Notes>) -> Result<()> {
        Ok(())
    }

    async fn handle(self, _: &Cx<Notes, Read>) -> Result<Row> {
        Ok(Row)
    }
}

fn main() {}
