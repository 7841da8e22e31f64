include!("../../src/app.rs");

use enact::prelude::*;

use enact::dataset::{Dataset, Outline};

struct NoteStats;

impl Dataset<Notes> for NoteStats {
    fn outline() -> Outline<Notes> {
        Outline::new("The notes.", Source::shared("notes"))
    }

    async fn authorize(_: &Cx<Notes>) -> Result<()> {
        Ok(())
    }
}

fn wrong(builder: enact::Builder<Notes>) -> enact::Builder<Notes> {
    builder.mount::<NoteStats>("/stats", axum::routing::get)
}

// This is what the compiler's note says to write.
fn right(builder: enact::Builder<Notes>) -> enact::Builder<Notes> {
    builder.mount::<enact::dataset::Question<Notes, NoteStats>>("/stats", axum::routing::get)
}

fn main() {}
