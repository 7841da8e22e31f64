//! A search that ignores case in every alphabet.
//!
//! `lower` and `like` fold only ASCII letters on SQLite, and on PostgreSQL they depend on the
//! database's locale. So the pattern itself lists the cases of each letter: `ét` becomes
//! `[Éé][Tt]`.

use std::collections::BTreeSet;

use sqlx::Database;

use super::Engine;

/// Returns the SQL operator that matches a column against a [`pattern`].
pub(super) fn operator() -> &'static str {
    if is_sqlite() { "glob" } else { "~" }
}

/// Returns a pattern that matches any text that contains `search`. No character of `search` acts as
/// a wildcard.
pub(super) fn pattern(search: &str) -> String {
    let pattern: String = search.chars().map(pattern_for_character).collect();
    if is_sqlite() { format!("*{pattern}*") } else { pattern }
}

fn pattern_for_character(character: char) -> String {
    let cases = cases_of(character);
    match character {
        _ if cases.len() > 1 => format!("[{}]", String::from_iter(cases)),
        '*' | '?' | '[' if is_sqlite() => format!("[{character}]"),
        _ if character.is_ascii_punctuation() && !is_sqlite() => format!("\\{character}"),
        _ => character.to_string(),
    }
}

fn cases_of(character: char) -> BTreeSet<char> {
    let mut cases = BTreeSet::from([character]);
    cases.extend(character.to_lowercase().next());

    // The capital of `ß` is the two letters `SS`, which one position cannot match.
    if character.to_uppercase().len() == 1 {
        cases.extend(character.to_uppercase());
    }

    // Case conversion links these forms in only one direction, or only in Turkish.
    for forms in ["Σσς", "ẞß", "İiIı"] {
        if forms.contains(character) {
            cases.extend(forms.chars());
        }
    }
    cases
}

fn is_sqlite() -> bool {
    Engine::NAME == sqlx::Sqlite::NAME
}
