include!("../../src/app.rs");

use enact::prelude::*;

fn save(_: &Cx<Notes, impl Writes>) {}

fn look(cx: &Cx<Notes>) {
    save(cx);
}

fn main() {}
