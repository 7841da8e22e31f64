/// `text` in at most this many characters, of which the last is an ellipsis if any were cut.
pub(crate) fn shortened(text: &str, characters: usize) -> String {
    match text.chars().nth(characters) {
        Some(_) => text.chars().take(characters - 1).chain(['…']).collect(),
        None => text.to_owned(),
    }
}
