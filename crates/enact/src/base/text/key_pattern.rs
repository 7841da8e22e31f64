use heck::ToSnakeCase;

/// A key's words in snake case, so that `team_id`, `teamId` and `Team-ID` are one key.
pub(crate) fn words_of(key: &str) -> String {
    key.replace("IDs", "Ids").to_snake_case()
}

/// A key or a name for people to read: `CompletedCall share` for `done_share`.
pub(crate) fn as_a_label(key: &str) -> String {
    let mut label = words_of(key).replace('_', " ");
    if let Some(initial) = label.get_mut(..1) {
        initial.make_ascii_uppercase();
    }
    label
}

/// A pattern for keys, in which `*` stands for any text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct KeyPattern {
    pieces: Vec<String>,
}

impl KeyPattern {
    pub(crate) fn new(pattern: &str) -> Self {
        // Snake case drops a separator at either end of a piece, and `*_id` must not match `paid`.
        let separator = |c: char| !c.is_alphanumeric();
        let piece = |text: &str| {
            let before = if text.starts_with(separator) { "_" } else { "" };
            let after = if text.ends_with(separator) && text.len() > 1 { "_" } else { "" };
            format!("{before}{}{after}", words_of(text))
        };
        let pieces = match pattern.contains('*') {
            true => pattern.split('*').map(piece).collect(),
            false => vec![words_of(pattern)],
        };
        Self { pieces }
    }

    pub(crate) fn matches(&self, key: &str) -> bool {
        let key = words_of(key);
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
