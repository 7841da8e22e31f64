struct Note;

struct ShowNote {
    note: enact::Id<Note>,
}

fn main() {}
