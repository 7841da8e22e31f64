include!("../../src/app.rs");

use enact::prelude::*;

fn anyone(_: &Cx<Notes>) -> Result<()> {
    Ok(())
}

#[enact::action(expose_all)]
async fn no_authorize(_: &Cx<Notes, Write>) -> Result<()> {
    Ok(())
}

#[enact::action(authorize = anyone)]
#[enact::action(authorize = anyone)]
async fn authorize_twice(_: &Cx<Notes>) -> Result<()> {
    Ok(())
}

#[enact::action(authorize = anyone)]
fn not_async(_: &Cx<Notes>) -> Result<()> {
    Ok(())
}

#[enact::action(authorize = anyone)]
async fn no_context(text: String) -> Result<()> {
    Ok(())
}

#[enact::action(authorize = anyone)]
async fn no_result(_: &Cx<Notes>) -> u8 {
    1
}

#[enact::action(authorize = anyone)]
async fn borrowed_field(_: &Cx<Notes>, text: &str) -> Result<()> {
    Ok(())
}

#[enact::action(authorize = anyone)]
async fn input_and_a_field(_: &Cx<Notes>, #[input] all: CountNotes, more: u8) -> Result<()> {
    Ok(())
}

#[enact::action(authorize = anyone, expose_al)]
async fn misspelt_setting(_: &Cx<Notes>) -> Result<()> {
    Ok(())
}

#[enact::action(authorize = |cx| cx.user().is_ok())]
async fn authorize_returns_a_bool(_: &Cx<Notes>) -> Result<()> {
    Ok(())
}

#[enact::action(authorize = anyone)]
async fn mistake_in_the_body(_: &Cx<Notes>, text: String) -> Result<usize> {
    Ok(text.size())
}

#[enact::action(authorize = anyone, authorizes_input)]
async fn declared_but_not_written(_: &Cx<Notes>) -> Result<()> {
    Ok(())
}

fn main() {}
