include!("../../src/app.rs");

use enact::prelude::*;
use enact::table::{Column, Row, Table};

#[derive(serde::Serialize, schemars::JsonSchema)]
struct Purged {
    text: String,
}

impl Row for Purged {
    fn columns() -> Vec<Column> {
        vec![Column::text("text", "Text")]
    }
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Purge;

impl Action<Notes> for Purge {
    type Effect = Write;
    type Output = Table<Purged>;

    async fn authorize(_: &Cx<Notes>) -> Result<()> {
        Ok(())
    }

    async fn handle(self, _: &Cx<Notes, Write>) -> Result<Table<Purged>> {
        Ok(Table::new([]))
    }
}

fn main() {}
