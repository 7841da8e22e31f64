//! The statement that computes the figures of a result. Its outer layers choose and order the groups.

use sea_query::{
    Asterisk, Expr, ExprTrait, Func, JoinType, Order, OverStatement, Query, SelectStatement,
    WindowStatement,
};

use super::comparison::ScaledNumber;
use super::groups::Grouping;
use super::rows::Rows;
use super::{BUCKET, INNER, POSITION, constant, inner, key, part, select_all_from, select_from};
use crate::base::error::Result;
use crate::features::dataset::definition::measure::MeasureVariant;
use crate::features::dataset::errors::definition_changed;
use crate::features::dataset::formula::{Formula, Formulas};
use crate::features::dataset::paging::Window;
use crate::features::dataset::query::resolved::{ResolvedQuery, ResultField};

/// The alias of the subquery that computes the totals.
const TOTALS: &str = "totals";
/// The alias of a column that is 1 in each row of the groups, and so is null if there are none.
const IS_GROUP: &str = "is_group";
/// The alias of the column that contains the size of a row's series.
const SIZE: &str = "size";

/// The expressions by which rows are sorted, each with its direction.
type Ordering = Vec<(Expr, Order)>;

/// Builds the layers of the statement for one query.
struct Figures<'a> {
    rows: &'a Rows<'a>,
    query: &'a ResolvedQuery<'a>,
    formulas: &'a Formulas,
}

/// Builds the statement for the groups of a query that are in `window`.
///
/// The rows of each series come together, and the series are in the order in which they fill the
/// pages. The statement has no rows for empty buckets, and with a grain it does not sort by the
/// query's `sort`. Its columns are, in order:
///
/// - if the query has `totals`, the parts of the totals, and then a column that is null if the row has
///   nothing but those totals
/// - the bucket's index, if the query has a grain
/// - if the query has `other`, the group's position, which is null for the other row
/// - each key
/// - each part, and then each part for the previous period if the query compares periods
pub(crate) fn select(
    rows: &Rows<'_>,
    query: &ResolvedQuery<'_>,
    formulas: &Formulas,
    window: Window,
) -> Result<SelectStatement> {
    let figures = Figures { rows, query, formulas };
    let top = query.has_other.then(|| figures.top_groups()).transpose()?;
    let grouping = Grouping { unit: query.unit(), top, ..figures.grouping_without_time() };

    let (groups, ordering) = match query.unit() {
        _ if query.by.is_empty() => (grouping.select()?, Vec::new()),
        _ if query.has_other => (grouping.select()?, nulls_last([(inner(POSITION), Order::Asc)])),
        Some(_) => skip(figures.choose_series(grouping.select()?)?, window.skipped),
        None => skip(figures.choose_groups(grouping.select()?)?, window.skipped),
    };

    let as_text = |name: &str| rows.dialect.as_text(inner(name));
    let mut select = match query.has_totals {
        true => figures.beside_totals(groups)?,
        false => select_from(groups),
    };
    select.exprs(query.unit().map(|_| as_text(BUCKET)));
    select.exprs(query.has_other.then(|| as_text(POSITION)));
    for (index, dimension) in query.by.iter().enumerate() {
        select.expr(if dimension.is_text() { inner(&key(index)) } else { as_text(&key(index)) });
    }
    select.exprs(grouping.part_columns().iter().map(|name| as_text(name)));

    for (value, order) in ordering {
        select.order_by_expr(value, order);
    }
    if let Some(groups) = window.size.filter(|_| !query.has_other) {
        // The extra row shows whether the result is truncated.
        select.limit((groups * query.bucket_count()) as u64 + 1);
    }
    Ok(select)
}

impl Figures<'_> {
    /// Returns the grouping by the query's dimensions, in which the whole period is one bucket.
    fn grouping_without_time(&self) -> Grouping<'_> {
        let Self { rows, query, formulas } = *self;
        Grouping { rows, query, formulas, by: &query.by, unit: None, top: None }
    }

    /// Starts the outermost layer, in which each row of `groups` has the totals beside it.
    ///
    /// The totals are in the same statement as the groups, so that both see the same data.
    fn beside_totals(&self, groups: SelectStatement) -> Result<SelectStatement> {
        let grouping = Grouping { by: &[], ..self.grouping_without_time() };
        let totals = grouping.part_columns().into_iter().map(|name| Expr::col((TOTALS, name)));
        let groups = select_all_from(groups).expr_as(constant(1), IS_GROUP).take();

        Ok(Query::select()
            .exprs(totals.chain([inner(IS_GROUP)]).map(|it| self.rows.dialect.as_text(it)))
            .from_subquery(grouping.select()?, TOTALS)
            .join_subquery(JoinType::LeftJoin, groups, INNER, Expr::cust("1 = 1"))
            .take())
    }

    /// Returns a `SELECT` of the keys and the position of each group that `other` does not absorb.
    fn top_groups(&self) -> Result<SelectStatement> {
        let groups = self.grouping_without_time().select()?;
        let (groups, ordering) = match self.query.unit() {
            Some(_) => (groups, self.then_by_keys(self.size_part(), Order::Desc)),
            None => self.choose_groups(groups)?,
        };

        let mut top = select_from(with_positions(groups, &ordering));
        top.columns(self.keys().chain([POSITION.to_owned()]).map(|name| (INNER, name)));
        Ok(top.and_where(inner(POSITION).lte(self.query.groups_per_page() as i64)).take())
    }

    /// Keeps the groups that meet `having`, and returns them with the order that the query asks for.
    /// The groups have no buckets.
    fn choose_groups(&self, groups: SelectStatement) -> Result<(SelectStatement, Ordering)> {
        let groups = match self.meets_having() {
            Some(condition) => select_all_from(groups).and_where(condition).take(),
            None => groups,
        };

        let sort_key = match self.query.sort {
            ResultField::Group(index) => inner(&key(index)),
            ResultField::Measure(index, variant) => {
                let formula = self.formulas.formulas.get(index).ok_or_else(definition_changed)?;
                self.measure_sort_key(formula, variant)
            }
            ResultField::Time => return Err(definition_changed()),
        };
        let direction = if self.query.ascending { Order::Asc } else { Order::Desc };
        Ok((groups, self.then_by_keys(sort_key, direction)))
    }

    /// Keeps the series in which any bucket meets `having`, and returns them with an order that puts
    /// the largest first.
    fn choose_series(&self, rows: SelectStatement) -> Result<(SelectStatement, Ordering)> {
        let mut series = WindowStatement::new();
        series.partition_by_columns(self.keys().map(|key| (INNER, key)));

        let mut rows = select_all_from(rows);
        rows.expr_window_as(self.size_part().sum(), series.clone(), SIZE);

        if let Some(condition) = self.meets_having() {
            let meeting = Expr::case(condition, constant(1)).count();
            rows.expr_window_as(meeting, series.clone(), "meeting");
            rows.expr_window_as(Expr::col(Asterisk).count(), series, "with_data");

            // An empty bucket has no row here, but it can meet a condition such as "at most 5".
            let mut is_kept = inner("meeting").gt(constant(0));
            if self.formulas.meet_having(self.query, &self.formulas.empty_parts())? {
                is_kept = is_kept.or(inner("with_data").lt(self.query.bucket_count() as i64));
            }
            rows = select_all_from(rows).and_where(is_kept).take();
        }

        Ok((rows, self.then_by_keys(inner(SIZE), Order::Desc)))
    }

    /// Returns the condition that a row of parts meets `having`, if the query has that field.
    fn meets_having(&self) -> Option<Expr> {
        let dialect = self.rows.dialect;
        let product = |indexes: &[usize]| {
            let factors = indexes.iter().map(|index| inner(&part(*index, MeasureVariant::Current)));
            factors.map(|factor| dialect.widest(factor)).reduce(Expr::mul)
        };

        let conditions = self.formulas.having.iter().zip(&self.query.having);
        let conditions = conditions.map(|(formula, (_, bounds))| {
            let numerator = product(&formula.numerator).unwrap_or(constant(1));
            let denominator = product(&formula.denominator);
            ScaledNumber { numerator, denominator, power: formula.power, dialect }.is_within(bounds)
        });
        conditions.reduce(Expr::and)
    }

    /// Returns an expression that sorts in the same order as the measure's value.
    fn measure_sort_key(&self, formula: &Formula, variant: MeasureVariant) -> Expr {
        let product = |indexes: &[usize], period| {
            let factors =
                indexes.iter().map(|it| self.rows.dialect.float(inner(&part(*it, period))));
            factors.reduce(Expr::mul).unwrap_or(constant(1))
        };
        let fraction =
            |period| (product(&formula.numerator, period), product(&formula.denominator, period));

        let (numerator, denominator) = match (variant, &*formula.numerator, &*formula.denominator) {
            (MeasureVariant::Change, ..) => {
                // The change from c/d to a/b is (a/b - c/d) / |c/d|.
                let ((a, b), (c, d)) =
                    (fraction(MeasureVariant::Current), fraction(MeasureVariant::Previous));
                (a.mul(d).sub(c.clone().mul(b.clone())), Expr::from(Func::abs(c)).mul(b))
            }
            (period, [index], []) => return inner(&part(*index, period)),
            (period, ..) => fraction(period),
        };

        numerator.div(Func::cust("NULLIF").args([denominator, constant(0)]))
    }

    /// Returns an order by `first`, in which the keys break ties.
    fn then_by_keys(&self, first: Expr, direction: Order) -> Ordering {
        let ties = self.keys().map(|key| (inner(&key), Order::Asc));
        nulls_last([(first, direction)].into_iter().chain(ties))
    }

    fn size_part(&self) -> Expr {
        inner(&part(self.formulas.size, MeasureVariant::Current))
    }

    fn keys(&self) -> impl Iterator<Item = String> + use<> {
        (0..self.query.by.len()).map(key)
    }
}

/// Leaves out the first `count` groups in this order, which earlier pages have shown.
fn skip(
    (groups, ordering): (SelectStatement, Ordering),
    count: usize,
) -> (SelectStatement, Ordering) {
    if count == 0 {
        return (groups, ordering);
    }

    let mut rest = select_all_from(with_positions(groups, &ordering));
    rest.and_where(inner(POSITION).gt(count as i64));
    (rest, vec![(inner(POSITION), Order::Asc)])
}

/// Adds the column [`POSITION`]. All the rows of a series get the same position.
fn with_positions(groups: SelectStatement, ordering: &Ordering) -> SelectStatement {
    let mut order = WindowStatement::new();
    for (value, direction) in ordering.iter().cloned() {
        order.order_by_expr(value, direction);
    }

    select_all_from(groups).expr_window_as(Expr::cust("DENSE_RANK()"), order, POSITION).take()
}

/// Makes null sort last in both directions, which MySQL has no keyword for.
fn nulls_last(terms: impl IntoIterator<Item = (Expr, Order)>) -> Ordering {
    let with_null_test =
        |(value, order): (Expr, Order)| [(value.clone().is_null(), Order::Asc), (value, order)];
    terms.into_iter().flat_map(with_null_test).collect()
}
