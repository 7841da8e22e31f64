include!("../../src/app.rs");

fn production(builder: enact::Builder<Notes>) {
    builder.fake::<CountNotes>(|_| Ok(0));
}

fn main() {}
