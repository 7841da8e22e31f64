//! Finds the texts in a query's filters that no row has, so that a misspelt name is not taken for a
//! true zero.

use futures_util::TryFutureExt;

use super::definition::dimension::{Dimension, DimensionType};
use super::query::filter::{Condition, Filter, FilterValue};
use super::result::caption;
use super::sql::lookups;
use super::sql::rows::Rows;
use super::statements::Statements;
use crate::base::error::Result;
use crate::base::text::shorten::shortened;
use crate::base::translations::localizer::Localizer;
use crate::features::table::cell::MAX_TEXT_CHARACTERS;
use crate::features::table::data::UnmatchedFilter;

/// The number of unmatched texts for which Enact looks for similar values. Each search reads all the
/// rows in scope.
const MAX_SEARCHES: usize = 3;
/// The largest number of similar values for one text.
const MAX_SIMILAR: u64 = 5;

/// Checks each text in the filters against all the rows in scope.
///
/// Any other condition has been checked against the definition, so if it matches no row, that is a true
/// zero.
pub(super) async fn find(
    filters: &[Filter<'_>],
    rows: &Rows<'_>,
    statements: &dyn Statements,
    localizer: &Localizer,
) -> Result<Vec<UnmatchedFilter>> {
    let mut unmatched = Vec::new();
    let mut searches = 0;

    for filter in filters {
        for text in texts_without_rows(filter, rows, statements).await? {
            let mut similar = Vec::new();
            let is_exact = matches!(filter.condition, Condition::OneOf(_));
            if is_exact && searches < MAX_SEARCHES && !text.trim().is_empty() {
                searches += 1;
                similar =
                    values_containing(text.trim(), filter.dimension, rows, statements).await?;
            }

            unmatched.push(UnmatchedFilter {
                dimension: filter.dimension.name.to_owned(),
                message: caption::of_unmatched_filter(filter, &text, &similar, localizer),
                value: text,
                similar,
            });
        }
    }
    Ok(unmatched)
}

/// Returns the texts in a filter that no row in scope matches.
async fn texts_without_rows(
    filter: &Filter<'_>,
    rows: &Rows<'_>,
    statements: &dyn Statements,
) -> Result<Vec<String>> {
    let find_a_value = |condition| {
        let select = lookups::any_value(rows, &Filter::only(filter.dimension, condition));
        statements.fetch(select).map_ok(|found| found.concat().pop().flatten())
    };

    match &filter.condition {
        Condition::Contains(text) => {
            let found = find_a_value(filter.condition.clone()).await?;
            Ok(Vec::from_iter(found.is_none().then(|| text.clone())))
        }
        Condition::OneOf(values) if filter.dimension.value_type == DimensionType::Text => {
            let mut unseen: Vec<String> = Vec::new();
            for text in values.iter().filter_map(FilterValue::text) {
                if !unseen.contains(&text) {
                    unseen.push(text);
                }
            }

            // Each statement stops at the first row that has any of the texts, so only the last one can
            // read all the rows. There is one statement at most for each text.
            for _ in 0..unseen.len() {
                let wanted = unseen.iter().cloned().map(FilterValue::Text).collect();
                let Some(seen) = find_a_value(Condition::OneOf(wanted)).await? else { break };

                unseen.retain(|text| *text != seen);
                if unseen.is_empty() {
                    break;
                }
            }
            Ok(unseen)
        }
        _ => Ok(Vec::new()),
    }
}

/// Returns the first few values of a dimension that contain `text`.
async fn values_containing(
    text: &str,
    dimension: &Dimension,
    rows: &Rows<'_>,
    statements: &dyn Statements,
) -> Result<Vec<String>> {
    let containing = Filter::only(dimension, Condition::Contains(text.to_owned()));
    let values = statements.fetch(lookups::first_values(rows, &containing, MAX_SIMILAR)).await?;

    Ok(values.concat().iter().flatten().map(|it| shortened(it, MAX_TEXT_CHARACTERS)).collect())
}
