include!("../../src/app.rs");

use enact::prelude::*;

fn anyone(_: &Cx<Notes>) -> Result<()> {
    Ok(())
}

/// Delete every note. The user would have no card to approve.
#[enact::action(expose_mcp_with_approval, authorize = anyone)]
async fn purge(_: &Cx<Notes, Destructive>) -> Result<()> {
    Ok(())
}

/// Pay a refund. Nothing says who may approve it.
#[enact::action(second_approval, authorize = anyone)]
async fn refund(_: &Cx<Notes, Write>) -> Result<()> {
    Ok(())
}

fn main() {}
