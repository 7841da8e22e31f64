//! Compares the names of fields regardless of their case and separators.

use heck::ToSnakeCase;

/// Converts a key to snake case, so that `team_id`, `teamId` and `Team-ID` are the same key.
pub(crate) fn normalize_key(key: &str) -> String {
    key.replace("IDs", "Ids").to_snake_case()
}

/// Converts a key or a name to a label for users, such as `Done share` for `done_share`.
pub(crate) fn to_label(key: &str) -> String {
    let mut label = normalize_key(key).replace('_', " ");
    if let Some(initial) = label.get_mut(..1) {
        initial.make_ascii_uppercase();
    }
    label
}

/// A pattern for keys, in which `*` matches any text. Keys are compared in snake case.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct KeyPattern {
    /// The literal parts between the `*` characters.
    pieces: Vec<String>,
}

impl KeyPattern {
    pub(crate) fn new(pattern: &str) -> Self {
        // Converting to snake case drops a separator at either end of a piece. It has to be put
        // back, so that `*_id` does not match `paid`.
        let is_separator = |c: char| !c.is_alphanumeric();
        let piece = |text: &str| {
            let before = if text.starts_with(is_separator) { "_" } else { "" };
            let after = if text.ends_with(is_separator) && text.len() > 1 { "_" } else { "" };
            format!("{before}{}{after}", normalize_key(text))
        };

        let pieces = match pattern.contains('*') {
            true => pattern.split('*').map(piece).collect(),
            false => vec![normalize_key(pattern)],
        };
        Self { pieces }
    }

    /// Returns `true` if `key` matches. A pattern without `*` also ignores separators, so `api_key`
    /// matches `apikey`.
    pub(crate) fn matches(&self, key: &str) -> bool {
        let key = normalize_key(key);
        match self.pieces.as_slice() {
            [first, middle @ .., last] => (key.strip_prefix(first.as_str()))
                .and_then(|rest| rest.strip_suffix(last.as_str()))
                .and_then(|rest| {
                    middle
                        .iter()
                        .try_fold(rest, |rest, piece| Some(rest.split_once(piece.as_str())?.1))
                })
                .is_some(),
            whole => whole.concat().replace('_', "") == key.replace('_', ""),
        }
    }
}
