include!("../../src/app.rs");

use enact::prelude::*;

struct Note;

#[enact::action(authorize = |_| Ok(()))]
async fn show_note(
    _: &Cx<Notes>,
    /// The note.
    _note: Id<Note>,
) -> Result<()> {
    Ok(())
}

fn main() {}
