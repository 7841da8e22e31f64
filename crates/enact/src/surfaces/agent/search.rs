//! The tool by which a model finds the actions of deferred toolsets.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use serde_json::json;

use super::model::ToolSpec;
use crate::base::translations::localizer::Localizer;

/// No action's name starts with `_`.
pub(super) const NAME: &str = "_search_tools";
const MOST_FOUND: usize = 8;
const MOST_WORDS_IN_A_QUERY: usize = 32;

pub(super) fn spec(localizer: &Localizer) -> ToolSpec {
    let schema = json!({ "type": "object", "properties": { "query": { "type": "string" } }, "required": ["query"] });
    ToolSpec { name: NAME.to_owned(), description: localizer.message("enact-agent-search"), schema }
}

/// The tools that share most words with the query. One in a tool's name counts double.
pub(super) fn best(query: &str, tools: Vec<ToolSpec>) -> Vec<ToolSpec> {
    let wanted: BTreeSet<_> = stems(query).take(MOST_WORDS_IN_A_QUERY).collect();
    let shared = |text: &str| stems(text).collect::<BTreeSet<_>>().intersection(&wanted).count();
    let scored =
        tools.into_iter().map(|tool| (2 * shared(&tool.name) + shared(&tool.description), tool));
    let mut scored: Vec<_> = scored.filter(|(score, _)| *score > 0).collect();
    scored.sort_by_key(|(score, _)| Reverse(*score));
    scored.into_iter().take(MOST_FOUND).map(|(_, tool)| tool).collect()
}

/// The start of each word, so that `invoices` finds `invoicing`.
fn stems(text: &str) -> impl Iterator<Item = String> {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.map(|word| word.to_lowercase().trim_end_matches('s').chars().take(5).collect())
}
