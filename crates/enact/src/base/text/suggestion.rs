//! Suggests a correction for a misspelt name.

/// Returns " Did you mean `x`?" for the candidate that is most similar to `typed`, or an empty
/// string if none is similar enough.
pub(crate) fn did_you_mean<'a>(typed: &str, candidates: impl Iterator<Item = &'a str>) -> String {
    nearest(typed, candidates)
        .map_or_else(String::new, |nearest| format!(" Did you mean `{nearest}`?"))
}

/// Returns the candidate that is most similar to `typed`, if any is similar enough.
pub(crate) fn nearest<'a>(
    typed: &str,
    candidates: impl Iterator<Item = &'a str>,
) -> Option<&'a str> {
    let typed: String = typed.chars().take(64).flat_map(char::to_lowercase).collect();
    candidates
        .map(|candidate| (strsim::jaro(&typed, &candidate.to_lowercase()), candidate))
        .filter(|(similarity, _)| *similarity > 0.7)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, nearest)| nearest)
}
