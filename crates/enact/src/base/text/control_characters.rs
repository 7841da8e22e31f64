//! Detects and replaces the characters with which text can mislead a reader.

/// Returns `true` for a character that affects the text around it: a control character, a line
/// break or a bidirectional formatting character.
pub(crate) fn is_control_or_bidi(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Returns `true` for an invisible character that no script needs between letters. A run of such
/// characters can encode a whole hidden text.
pub(crate) fn hides(c: char) -> bool {
    matches!(c, '\u{ad}' | '\u{34f}' | '\u{115f}' | '\u{1160}' | '\u{180e}' | '\u{200b}' | '\u{2060}'..='\u{206f}' | '\u{3164}' | '\u{feff}' | '\u{ffa0}' | '\u{e0000}'..='\u{e0fff}')
}

/// Returns `text` as one line with no changes of direction and no invisible characters.
///
/// Control and bidirectional formatting characters become spaces, and invisible characters become
/// U+FFFD.
pub(crate) fn plain(text: &str) -> String {
    // Emoji and some scripts need up to two joiners or variation selectors in a row, so only longer
    // runs are replaced.
    let mut joiners_in_a_row = 0;
    let replace = |c| {
        let is_joiner = matches!(c, '\u{200c}' | '\u{200d}' | '\u{fe00}'..='\u{fe0f}');
        joiners_in_a_row = if is_joiner { joiners_in_a_row + 1 } else { 0 };
        match c {
            c if is_control_or_bidi(c) => ' ',
            c if hides(c) || joiners_in_a_row > 2 => char::REPLACEMENT_CHARACTER,
            c => c,
        }
    };
    text.chars().map(replace).collect()
}
