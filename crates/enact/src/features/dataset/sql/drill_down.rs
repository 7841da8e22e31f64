//! The statement that lists the rows behind one cell of a result.

use sea_query::{Expr, ExprTrait, JoinType, Order, SelectStatement};

use super::rows::{Rows, all_of};
use super::time_ranges::TimeColumn;
use super::{TIME, inner, key, select_all_from, select_from};
use crate::base::error::Result;
use crate::features::dataset::definition::dimension::Dimension;
use crate::features::dataset::definition::measure::Measure;
use crate::features::dataset::paging::Window;
use crate::features::dataset::query::drill_down::DrillDown;
use crate::features::dataset::query::resolved::ResolvedQuery;
use crate::features::dataset::time::calendar::Period;
use crate::features::dataset::time::timeline;

/// The alias of the column that contains a row's primary key.
const ID: &str = "id";

/// Builds the statement for the rows behind `cell` that are in `window`, newest first.
///
/// It has one column for each of `shown`, with the value of the row's group, or with a Unix time.
pub(crate) fn select(
    rows: &Rows<'_>,
    query: &ResolvedQuery<'_>,
    cell: &DrillDown<'_>,
    shown: &[&Dimension],
    window: Window,
) -> Result<SelectStatement> {
    let source = &query.definition.source;

    let mut listed = rows.passing(query.filters.iter().chain(&cell.group));
    listed.and_where_option(cell.measure.and_then(|it| counts_towards(it, rows)));
    listed.expr_as(source.column(source.key_column), ID);
    for (index, dimension) in shown.iter().enumerate() {
        listed.expr_as(rows.own_column(dimension), key(index));
    }

    let (mut listed, order) = match query.timeframe.as_ref().zip(cell.time.clone()) {
        None => (select_all_from(listed), &[ID][..]),
        Some((timeframe, range)) => {
            let columns: Vec<_> = (0..shown.len()).map(key).chain([ID.to_owned()]).collect();
            let is_in_time = match Some(&range) == Period::WIDEST.clock_range().as_ref() {
                true => inner(TIME).is_not_null(),
                false => TimeColumn::of(timeframe.dimension, rows.dialect)
                    .is_within(&timeline::segments_of_range(range, &timeframe.zone)?),
            };

            let mut listed = select_all_from(rows.with_time(listed, timeframe.dimension, &columns));
            listed.and_where(is_in_time);
            (listed, &[TIME, ID][..])
        }
    };
    let sort_newest_first = |select: &mut SelectStatement| {
        for column in order {
            select.order_by_expr(inner(column), Order::Desc);
        }
    };

    // The page is cut before the joins, so that only its own rows are looked up and converted.
    if let Some(size) = window.size {
        sort_newest_first(&mut listed);
        // The extra row shows whether the result is truncated.
        listed.limit(size as u64 + 1).offset(window.skipped as u64);
    }

    let mut select = select_from(listed);
    for (index, dimension) in shown.iter().enumerate() {
        let value = match &dimension.relation {
            Some(relation) => {
                rows.join(&mut select, JoinType::LeftJoin, &key(index), dimension, relation)
            }
            None => rows.group_value(dimension, inner(&key(index))),
        };
        select.expr(match dimension {
            _ if dimension.is_text() => value,
            _ if dimension.is_time() => rows.dialect.as_text(rows.dialect.unix_time(value)),
            _ => rows.dialect.as_text(value),
        });
    }

    sort_newest_first(&mut select);
    Ok(select)
}

/// Returns the condition that a row counts towards a measure, or `None` if every row does.
fn counts_towards(measure: &Measure, rows: &Rows<'_>) -> Option<Expr> {
    if !measure.is_derived() {
        let has_a_value = measure.source_column().map(|name| rows.column(name).is_not_null());
        return all_of(&measure.conditions).into_iter().chain(has_a_value).reduce(Expr::and);
    }

    let of_operand = |name| counts_towards(rows.definition.find_measure(name)?, rows);
    let conditions: Option<Vec<Expr>> = measure.operands().into_iter().map(of_operand).collect();
    conditions?.into_iter().reduce(Expr::or)
}
