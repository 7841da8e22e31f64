//! Builds the conditions for "the rows after this position" in a sorted list.
//!
//! One condition with `OR`s would be correct, but an index could not seek to it, so a late page would
//! read all the rows before it. The rows are instead divided into consecutive ranges, each of which
//! is one range of an index. Most pages are filled from the first range.

use enact_guard::Dialect;
use sea_query::{BinOper, Expr, ExprTrait};

use crate::db::exact_value::ExactValue;
use crate::db::source::Source;

/// One column of a list's order.
#[derive(Clone, Copy, Debug)]
pub(super) struct SortColumn {
    pub(super) name: &'static str,
    pub(super) is_descending: bool,
}

/// Some consecutive rows of a list.
pub(super) struct Range {
    pub(super) condition: Expr,
    /// How many of the position's values the condition refers to, counted from the first.
    pub(super) values_used: usize,
}

/// One column of the order, together with the position's value in that column.
struct Bound {
    column: Expr,
    /// The expression for the value, or `None` if the value is null.
    value: Option<Expr>,
    is_descending: bool,
    /// Whether rows in which the column is null come after all other rows.
    has_nulls_last: bool,
}

/// Returns the ranges that follow `position`, in the list's order.
///
/// The last column of `order` must be the primary key. On PostgreSQL, the conditions refer to the
/// position's values that are not null as arguments, which are numbered from `first_argument`.
pub(super) fn ranges_after(
    source: &Source,
    order: &[SortColumn],
    position: &[ExactValue],
    dialect: Dialect,
    first_argument: usize,
) -> Vec<Range> {
    let mut argument_numbers = first_argument..;
    let nulls_are_largest = dialect == Dialect::Postgres;

    let bounds = order.iter().zip(position).map(|(sort, value)| Bound {
        column: source.column(sort.name),
        value: operand(value, dialect, &mut argument_numbers),
        is_descending: sort.is_descending,
        has_nulls_last: sort.name != source.key_column && sort.is_descending != nulls_are_largest,
    });
    let bounds: Vec<Bound> = bounds.collect();

    // A comparison of row values covers several columns at once, if they are sorted in the same
    // direction and no null has to come after the position.
    let runs = bounds.chunk_by(|previous, next| {
        previous.value.is_some()
            && next.value.is_some()
            && previous.is_descending == next.is_descending
            && !next.has_nulls_last
    });

    // The rows that equal the position in the most columns come first, so each run's ranges go
    // before those of the runs to its left.
    let mut ranges = Vec::new();
    let mut equal_so_far: Vec<Expr> = Vec::new();
    for run in runs {
        let within_ties = |range: Range| Range {
            condition: equal_so_far.iter().cloned().fold(range.condition, Expr::and),
            values_used: equal_so_far.len() + range.values_used,
        };
        ranges.splice(..0, ranges_of_run(run, dialect).into_iter().map(within_ties));

        equal_so_far.extend(run.iter().map(Bound::is_equal));
    }
    ranges
}

/// Returns the ranges of the rows that come after the position in the columns of one run.
fn ranges_of_run(run: &[Bound], dialect: Dialect) -> Vec<Range> {
    let Some(first) = run.first() else { return Vec::new() };

    let later_values =
        || Range { condition: is_after(first, run, dialect), values_used: run.len() };
    let nulls = || Range { condition: first.column.clone().is_null(), values_used: 0 };
    let all_values = || Range { condition: first.column.clone().is_not_null(), values_used: 0 };

    match (&first.value, first.has_nulls_last) {
        (None, true) => Vec::new(),
        (None, false) => vec![all_values()],
        (Some(_), true) => vec![later_values(), nulls()],
        (Some(_), false) => vec![later_values()],
    }
}

/// Returns the condition `(a, b) > (x, y)` for a run that starts with `first` and has no nulls.
fn is_after(first: &Bound, run: &[Bound], dialect: Dialect) -> Expr {
    let after = if first.is_descending { BinOper::SmallerThan } else { BinOper::GreaterThan };
    let columns = run.iter().map(|bound| bound.column.clone());
    let values = run.iter().filter_map(|bound| bound.value.clone());

    if dialect != Dialect::MySql {
        return Expr::tuple(columns).binary(after, Expr::tuple(values));
    }

    // MySQL uses an index for this comparison only when it is written out with `OR`.
    let pairs: Vec<(Expr, Expr)> = columns.zip(values).collect();
    let written_out = pairs.into_iter().rfold(None, |later: Option<Expr>, (column, value)| {
        let is_past = column.clone().binary(after, value.clone());
        Some(match later {
            Some(later) => is_past.or(column.eq(value).and(later)),
            None => is_past,
        })
    });
    Expr::tuple(written_out)
}

impl Bound {
    fn is_equal(&self) -> Expr {
        match &self.value {
            Some(value) => self.column.clone().eq(value.clone()),
            None => self.column.clone().is_null(),
        }
    }
}

/// Returns the expression that binds `value`, or `None` if the value is null.
fn operand(
    value: &ExactValue,
    dialect: Dialect,
    argument_numbers: &mut impl Iterator<Item = usize>,
) -> Option<Expr> {
    Some(match value {
        ExactValue::Null => return None,
        // SQLite seeks to a rowid in a comparison of row values only if the rowid has a collation.
        ExactValue::Integer(number) if dialect == Dialect::Sqlite => {
            Expr::cust_with_values("? COLLATE BINARY", [*number])
        }
        ExactValue::Integer(number) => Expr::val(*number),
        ExactValue::Unsigned(number) => Expr::val(*number),
        ExactValue::Float(bits) => Expr::val(f64::from_bits(*bits)),
        ExactValue::Text(text) => Expr::val(text.as_str()),
        // MySQL would compare a decimal with a string as two floats.
        ExactValue::Decimal(digits) => {
            let scale = digits.split_once('.').map_or(0, |(_, fraction)| fraction.len());
            Expr::cust_with_values(format!("CAST(? AS DECIMAL(65, {scale}))"), [digits.as_str()])
        }
        ExactValue::Bytes(bytes) | ExactValue::Unordered(bytes) => Expr::val(bytes.clone()),
        ExactValue::Postgres(..) => Expr::cust(format!("${}", argument_numbers.next()?)),
    })
}
