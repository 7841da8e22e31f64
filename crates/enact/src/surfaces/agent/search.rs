//! The built-in tool with which a model finds the actions in an agent's deferred toolsets.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use serde_json::json;

use super::model::ToolSpec;
use crate::base::translations::localizer::Localizer;

/// The search tool's name. It cannot clash with an action, because no action's name starts with
/// `_`.
pub(super) const NAME: &str = "_search_tools";
const MAX_RESULTS: usize = 8;
const MAX_QUERY_WORDS: usize = 32;

/// Returns the search tool's definition for the model.
pub(super) fn spec(localizer: &Localizer) -> ToolSpec {
    let schema = json!({ "type": "object", "properties": { "query": { "type": "string" } }, "required": ["query"] });
    ToolSpec { name: NAME.to_owned(), description: localizer.message("enact-agent-search"), schema }
}

/// Returns the tools that share the most words with the query, best first. A word in a tool's name
/// counts twice as much as a word in its description.
pub(super) fn best_matches(query: &str, tools: Vec<ToolSpec>) -> Vec<ToolSpec> {
    let wanted: BTreeSet<_> = stems(query).take(MAX_QUERY_WORDS).collect();
    let shared = |text: &str| stems(text).collect::<BTreeSet<_>>().intersection(&wanted).count();

    let scored =
        tools.into_iter().map(|tool| (2 * shared(&tool.name) + shared(&tool.description), tool));
    let mut scored: Vec<_> = scored.filter(|(score, _)| *score > 0).collect();

    scored.sort_by_key(|(score, _)| Reverse(*score));
    scored.into_iter().take(MAX_RESULTS).map(|(_, tool)| tool).collect()
}

/// Returns the first five letters of each word, in lower case and without a plural `s`, so that
/// `invoices` matches `invoicing`.
fn stems(text: &str) -> impl Iterator<Item = String> {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.map(|word| word.to_lowercase().trim_end_matches('s').chars().take(5).collect())
}
