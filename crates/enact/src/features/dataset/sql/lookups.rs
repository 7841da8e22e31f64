//! The small statements with which Enact learns about a dataset's rows before it computes figures.

use sea_query::{Expr, ExprTrait, Func, JoinType, Order, SelectStatement};

use super::rows::Rows;
use super::time_ranges::TimeColumn;
use super::{TIME, constant, inner, key, select_from};
use crate::base::error::Result;
use crate::features::dataset::query::filter::Filter;
use crate::features::dataset::query::timeframe::Timeframe;

/// A Unix time that is too late for any period.
const END_OF_YEAR_9999: i64 = 253_402_300_799;

/// Builds a statement whose one row has the Unix times of the first and the last row that are in the
/// timeframe and pass the filters. Both are null if there is no such row.
pub(crate) fn first_and_last_time(
    rows: &Rows<'_>,
    filters: &[Filter<'_>],
    timeframe: &Timeframe<'_>,
) -> Result<SelectStatement> {
    let dialect = rows.dialect;
    let time = TimeColumn::of(timeframe.dimension, dialect);

    let mut select = select_from(rows.with_time(rows.passing(filters), timeframe.dimension, &[]));
    for extreme in [<Expr as ExprTrait>::min, <Expr as ExprTrait>::max] {
        // A time that has no Unix time, such as PostgreSQL's `infinity`, must not pass for no rows.
        let if_unreadable =
            Expr::case(extreme(inner(TIME)).is_not_null(), constant(END_OF_YEAR_9999));
        let seconds =
            Func::coalesce([dialect.extreme_time(inner(TIME), extreme), if_unreadable.into()]);
        select.expr(dialect.as_text(seconds.into()));
    }

    if timeframe.until().is_some() {
        select.and_where(time.is_within(&timeframe.segments(None)?));
    }
    Ok(select)
}

/// Builds a statement for the value of the filter's dimension in any one row in scope that passes that
/// filter, at any time.
pub(crate) fn any_value(rows: &Rows<'_>, filter: &Filter<'_>) -> SelectStatement {
    values(rows, filter, rows.passing([filter]).limit(1).take())
}

/// Builds a statement for the first `limit` different values of the filter's dimension, among the rows
/// in scope that pass that filter.
pub(crate) fn first_values(rows: &Rows<'_>, filter: &Filter<'_>, limit: u64) -> SelectStatement {
    let value = inner(&key(0));

    select_from(values(rows, filter, rows.passing([filter]).distinct().take()))
        .expr(value.clone())
        .add_group_by([value.clone()])
        .order_by_expr(value, Order::Asc)
        .limit(limit)
        .take()
}

/// Selects the value of the filter's dimension in each of `own_rows`, which has no columns yet.
///
/// A related table is reached only through the dataset's own rows, because its other rows may have
/// values that the caller must not learn.
fn values(rows: &Rows<'_>, filter: &Filter<'_>, mut own_rows: SelectStatement) -> SelectStatement {
    let (dimension, alias) = (filter.dimension, key(0));
    let own_column = rows.own_column(dimension);

    let Some(relation) = &dimension.relation else {
        return own_rows.expr_as(rows.group_value(dimension, own_column), alias).take();
    };
    let mut joined = select_from(own_rows.expr_as(own_column, alias.clone()).take());
    let value = rows.join(&mut joined, JoinType::InnerJoin, &alias, dimension, relation);
    joined.expr_as(value, alias).take()
}
