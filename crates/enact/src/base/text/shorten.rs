//! Truncates text for display.

/// Truncates `text` to at most this many characters. If it was longer, the last character is an
/// ellipsis.
pub(crate) fn shortened(text: &str, characters: usize) -> String {
    match text.chars().nth(characters) {
        Some(_) => text.chars().take(characters - 1).chain(['…']).collect(),
        None => text.to_owned(),
    }
}
