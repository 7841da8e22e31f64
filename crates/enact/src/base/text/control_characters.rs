/// Whether a character does something to the text around it: a control character, a line break, or
/// a mark that changes the direction of writing.
pub(crate) fn is_control_or_bidi(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Whether a character is invisible, and no script needs it between letters. Runs of such
/// characters can carry a whole hidden text.
pub(crate) fn hides(c: char) -> bool {
    matches!(c, '\u{ad}' | '\u{34f}' | '\u{115f}' | '\u{1160}' | '\u{180e}' | '\u{200b}' | '\u{2060}'..='\u{206f}' | '\u{3164}' | '\u{feff}' | '\u{ffa0}' | '\u{e0000}'..='\u{e0fff}')
}

/// One line that reads in one direction, in which nothing is invisible.
pub(crate) fn plain(text: &str) -> String {
    // An emoji or a script needs up to two joiners and selectors in a row.
    let mut in_a_row = 0;
    let shown = |c| {
        let joins = matches!(c, '\u{200c}' | '\u{200d}' | '\u{fe00}'..='\u{fe0f}');
        in_a_row = if joins { in_a_row + 1 } else { 0 };
        match c {
            c if is_control_or_bidi(c) => ' ',
            c if hides(c) || in_a_row > 2 => char::REPLACEMENT_CHARACTER,
            c => c,
        }
    };
    text.chars().map(shown).collect()
}
