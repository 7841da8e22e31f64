include!("../../src/app.rs");

use enact::prelude::*;

fn anyone(_: &Cx<Notes>) -> Result<()> {
    Ok(())
}

#[enact::action(authorize = anyone, expose_mcp)]
async fn mcp_for_destructive(_: &Cx<Notes, Destructive>) -> Result<()> {
    Ok(())
}

#[enact::action(authorize = anyone, toolset = "default")]
async fn toolset_without_confirmation(_: &Cx<Notes, External>) -> Result<()> {
    Ok(())
}

#[enact::action(authorize = anyone, ask)]
async fn form_for_external(_: &Cx<Notes, External>) -> Result<()> {
    Ok(())
}

#[enact::action(authorize = anyone, get = "/tidy")]
async fn get_for_a_write(_: &Cx<Notes, Write>) -> Result<()> {
    Ok(())
}

#[enact::action(authorize = anyone)]
async fn read_runs_write(cx: &Cx<Notes>) -> Result<()> {
    let _ = cx.run(GetForAWrite);
    Ok(())
}

#[enact::action(authorize = anyone)]
async fn external_in_a_transaction(cx: &Cx<Notes, Write>) -> Result<()> {
    let _ = cx.run(FormForExternal);
    Ok(())
}

#[enact::action(authorize = anyone)]
async fn file_from_a_write(_: &Cx<Notes, Write>) -> Result<enact::Download> {
    Ok(enact::Download::new("a", "text/plain", ""))
}

struct Unserializable;

#[enact::action(authorize = anyone)]
async fn output_without_a_schema(_: &Cx<Notes>) -> Result<Unserializable> {
    Ok(Unserializable)
}

fn main() {}
