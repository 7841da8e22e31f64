//! Builds the SQL statements that answer a query to a dataset.
//!
//! A statement is built in layers. Each layer selects from the previous layer as a subquery, and the
//! database's planner merges the layers again. Only the innermost layer names the app's table, so the
//! app's conditions cannot refer to any other table. Every column of the outermost layer is text.
//!
//! This module uses these terms:
//!
//! - A *bucket* is one unit of time in the result, such as a month.
//! - A *slot* is a number that identifies a bucket in either the current or the previous period.
//!   See [`Segment::slot`](super::time::timeline::Segment::slot).
//! - A *key* is the value of a dimension that the query groups by.
//! - A *part* is an integer aggregate from which measures are computed. See
//!   [`Part`](super::formula::Part).
//! - A *series* is all the buckets that have the same keys.

mod comparison;
pub(crate) mod dialect;
pub(crate) mod drill_down;
pub(crate) mod figures;
mod groups;
pub(crate) mod lookups;
mod percentiles;
pub(crate) mod rows;
mod time_ranges;

use sea_query::{Asterisk, Expr, Query, SelectStatement};

use super::definition::measure::MeasureVariant;

/// The alias of the subquery from which each layer selects.
const INNER: &str = "q";
/// The alias of the column that contains a row's time.
const TIME: &str = "t";
/// The alias of the column that contains a row's slot.
const SLOT: &str = "slot";
/// The alias of the column that contains a bucket's index.
const BUCKET: &str = "bucket";
/// The alias of the column that contains a series' position in the order of the result, from 1.
const POSITION: &str = "position";

/// Starts a new layer that selects from `layer`.
fn select_from(layer: SelectStatement) -> SelectStatement {
    Query::select().from_subquery(layer, INNER).take()
}

/// Starts a new layer that passes on every column of `layer`.
fn select_all_from(layer: SelectStatement) -> SelectStatement {
    select_from(layer).column((INNER, Asterisk)).take()
}

/// Refers to a column of the inner layer.
fn inner(column: &str) -> Expr {
    Expr::col((INNER, column.to_owned()))
}

/// Returns the alias of the key column with this index.
fn key(index: usize) -> String {
    format!("k{index}")
}

/// Returns the alias of the column for the part with this index, in one period.
fn part(index: usize, period: MeasureVariant) -> String {
    format!("{}{index}", if period == MeasureVariant::Previous { "was" } else { "is" })
}

/// Returns a number that is written into the SQL, and not bound as a parameter. The number must not
/// come from a caller.
fn constant(number: impl Into<i64>) -> Expr {
    Expr::Constant(number.into().into())
}

/// Returns a condition that no row meets.
fn never() -> Expr {
    Expr::cust("1 = 0")
}
