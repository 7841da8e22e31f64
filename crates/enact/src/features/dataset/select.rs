//! Builds the single SQL statement that answers a query to a dataset.
//!
//! The statement is built in layers. Each layer selects from the previous layer as a subquery, and
//! the database's planner merges the layers again. Only the innermost layer names the app's table,
//! so the app's conditions cannot refer to any other table.
//!
//! This module uses these terms:
//!
//! - A *bucket* is one unit of time in the result, such as a month.
//! - A *slot* is a number that identifies a bucket in either the current or the previous period.
//!   See [`Segment::slot`].
//! - A *key* is the value of a dimension that the query groups by.
//! - A *part* is an integer aggregate from which measures are computed. See [`Part`].
//! - A *series* is all the buckets that have the same keys.

use sea_query::{
    Asterisk, Expr, ExprTrait, Func, JoinType, Order, OverStatement, Query, SelectStatement,
    UnionType, Value, WindowStatement,
};

use super::dimension::{Dimension, DimensionType, Relation};
use super::formula::{Formula, Formulas, Part};
use super::measure::{Aggregate, MeasureVariant};
use super::outline::Outline;
use super::resolved_query::{
    Filter, ResolvedQuery, ResultField, date_out_of_range, definition_changed,
};
use super::sql_dialect::SqlDialect;
use super::timeline::{self, Segment};
use crate::base::error::Result;
use crate::core::app::App;
use crate::core::cx::Cx;
use crate::db::engine::{Driver, SqlxOperations};
use crate::db::source::Source;

/// The alias of the subquery from which each layer selects.
pub(super) const INNER: &str = "q";
/// The alias of the column that contains a row's time.
pub(super) const TIME: &str = "t";
/// The alias of the column that contains a row's slot.
pub(super) const SLOT: &str = "slot";
/// The alias of the column that contains a bucket's index.
const BUCKET: &str = "bucket";

/// The largest number of branches in the statement's `UNION ALL`.
///
/// One branch with one time range for each bucket is the fastest form on every database, because no
/// rows have to be sorted by bucket. With more buckets than this, each branch covers several, or
/// planning the statement would cost more than it saves.
const MAX_BRANCHES: usize = 64;
/// The largest number of parameters that the branches may bind for their scope and filters, which
/// each branch binds again. SQLite allows 32,766 parameters, and its time ranges need up to 9,000
/// of them.
const MAX_BOUND_VALUES: usize = 15_000;

/// Builds the layers of the statement for one query.
struct SelectBuilder<'a, A: App> {
    resolved: &'a ResolvedQuery<'a>,
    formulas: &'a Formulas,
    source: &'a Source,
    dialect: SqlDialect,
    cx: &'a Cx<A>,
}

/// Builds the statement for a query.
///
/// Every column of the statement is text. The columns are, in order:
///
/// - the bucket's index, if the query has a grain
/// - each key
/// - each part
/// - each part for the previous period, if the query compares periods
pub(super) fn of<A: App>(
    resolved: &ResolvedQuery<'_>,
    formulas: &Formulas,
    outline: &Outline<A>,
    cx: &Cx<A>,
) -> Result<SelectStatement> {
    let builder = SelectBuilder {
        resolved,
        formulas,
        source: &outline.source,
        dialect: SqlDialect(A::Db::DIALECT),
        cx,
    };
    let rows = builder.join_time(builder.source_rows(outline.rows_for(cx)?));

    // Looking up a related row is cheaper for each group than for each row. However, two groups can
    // then turn out to have the same key, and their distinct counts cannot be added together. A
    // query with a distinct count therefore resolves its keys before grouping.
    let counts_distinct =
        formulas.parts.iter().any(|part| matches!(part.aggregate, Aggregate::Distinct(_)));

    let max_branches =
        (MAX_BOUND_VALUES / (A::Db::build(&rows).values() + 1)).clamp(1, MAX_BRANCHES);
    let branches =
        timeline::split_into_branches(resolved, max_branches)?.into_iter().map(|segments| {
            let mut rows =
                builder.dialect.assign_slots(rows.clone(), &segments, &resolved.time.value_type);
            let rows = rows.columns(builder.carried_columns()).take();
            builder.aggregate_rows(
                if counts_distinct { builder.resolve_keys(rows) } else { rows },
                &segments,
            )
        });

    let all = branches.reduce(|mut all, branch| all.union(UnionType::All, branch).take());
    let groups = all.ok_or_else(date_out_of_range)?;
    let groups = if counts_distinct { groups } else { builder.resolve_keys(groups) };
    builder.order_and_limit(builder.combine_periods(groups))
}

impl<A: App> SelectBuilder<'_, A> {
    /// Applies the query's filters, and selects each row's time, its keys and its input to each
    /// part. For a dimension in a related table, it selects the foreign key.
    fn source_rows(&self, mut rows: SelectStatement) -> SelectStatement {
        let own_column = |dimension: &Dimension| match &dimension.relation {
            Some(relation) => self.source.column(relation.foreign_key),
            None if dimension.is_text() => {
                self.dialect.group_key(self.source.column(dimension.column))
            }
            None => self.value(dimension, self.source),
        };

        rows.expr_as(own_column(self.resolved.time), TIME);
        for (dimension, key) in self.resolved.by.iter().zip(self.key_columns()) {
            rows.expr_as(own_column(dimension), key);
        }
        for (part, name) in self.formulas.parts.iter().zip(self.parts(MeasureVariant::Current)) {
            rows.expr_as(self.part_input(part), name);
        }

        for filter in &self.resolved.filters {
            rows.and_where(self.filter_condition(filter));
        }
        rows
    }

    /// Replaces each row's foreign key with the related row's time, if the time dimension is in a
    /// related table.
    fn join_time(&self, rows: SelectStatement) -> SelectStatement {
        let time = self.resolved.time;
        let Some(relation) = &time.relation else { return rows };

        let mut select = select_from(rows);
        let related = self.join(&mut select, JoinType::InnerJoin, TIME, time, relation);
        select.expr_as(related, TIME).columns(self.carried_columns()).take()
    }

    /// Groups the rows of these segments by slot and keys, and computes each part for each group.
    fn aggregate_rows(&self, rows: SelectStatement, segments: &[Segment]) -> SelectStatement {
        let mut groups = select_from(rows);
        let slot = segments.first().map_or(0, |first| first.slot);
        match segments.iter().all(|segment| segment.slot == slot) {
            true => groups.expr_as(constant(slot), SLOT),
            false => groups.expr_as(inner(SLOT), SLOT).add_group_by([inner(SLOT)]),
        };

        for key in self.key_columns() {
            groups.expr_as(inner(&key), key.clone()).add_group_by([inner(&key)]);
        }

        for (part, name) in self.formulas.parts.iter().zip(self.parts(MeasureVariant::Current)) {
            let total = match part.aggregate {
                Aggregate::Rows if part.conditions.is_empty() => Expr::col(Asterisk).count(),
                Aggregate::Rows | Aggregate::Values(_) => inner(&name).count(),
                Aggregate::Distinct(_) => inner(&name).count_distinct(),
                _ => merge_part(part, inner(&name)),
            };
            groups.expr_as(total, name);
        }
        groups
    }

    /// Replaces each key with the value that the result shows, which may come from a related table.
    fn resolve_keys(&self, rows: SelectStatement) -> SelectStatement {
        let mut select = select_from(rows);
        for (dimension, key) in self.resolved.by.iter().zip(self.key_columns()) {
            let value = match &dimension.relation {
                Some(relation) => {
                    self.join(&mut select, JoinType::LeftJoin, &key, dimension, relation)
                }
                None if dimension.is_text() => self.dialect.binary_text(inner(&key)),
                None => inner(&key),
            };
            select.expr_as(value, key);
        }

        let rest = [SLOT.to_owned()].into_iter().chain(self.parts(MeasureVariant::Current));
        select.columns(rest.map(|name| (INNER, name))).take()
    }

    /// Combines the groups into one row for each bucket and set of keys. The row has the parts of
    /// the current period, and those of the previous period if there is one.
    fn combine_periods(&self, groups: SelectStatement) -> SelectStatement {
        let mut rows = select_from(groups);

        let bucket =
            self.resolved.grain.map(|_| (inner(SLOT).right_shift(constant(1)), BUCKET.to_owned()));
        for (value, name) in
            bucket.into_iter().chain(self.key_columns().map(|key| (inner(&key), key)))
        {
            rows.expr_as(value.clone(), name).add_group_by([value]);
        }

        // A slot is even in the current period, and odd in the previous period.
        for (period, parity) in self.periods().iter().zip(0..) {
            let names = self.parts(MeasureVariant::Current).zip(self.parts(*period));
            for (part, (from, name)) in self.formulas.parts.iter().zip(names) {
                let value_in_period = match self.resolved.previous {
                    Some(_) => Expr::case(
                        inner(SLOT).bit_and(constant(1)).eq(constant(parity)),
                        inner(&from),
                    )
                    .into(),
                    None => inner(&from),
                };

                let total =
                    self.dialect.to_smallest_units(merge_part(part, value_in_period), part.places);
                match part.when_empty() {
                    Some(_) => rows.expr_as(Func::coalesce([total, constant(0)]), name),
                    None => rows.expr_as(total, name),
                };
            }
        }
        rows
    }

    /// Converts the columns to text, and adds the `ORDER BY` and the `LIMIT`.
    ///
    /// With a grain, the statement returns the rows of each series together, with the largest
    /// series first. `answer` sorts those rows after it has added the empty buckets.
    fn order_and_limit(&self, rows: SelectStatement) -> Result<SelectStatement> {
        let ResolvedQuery { grain, by, sort, ascending, limit, .. } = self.resolved;

        let mut select = select_from(rows);
        let as_text = |name: &str| self.dialect.as_text(inner(name));
        select.exprs(grain.map(|_| as_text(BUCKET)));
        select.exprs(by.iter().zip(self.key_columns()).map(|(dimension, key)| {
            match dimension.value_type {
                DimensionType::Booleans => as_text(&key),
                _ => inner(&key),
            }
        }));
        select.exprs(
            self.periods().iter().flat_map(|period| self.parts(*period)).map(|name| as_text(&name)),
        );

        let direction = if *ascending { Order::Asc } else { Order::Desc };
        let sort_key = match (grain, *sort) {
            _ if by.is_empty() => None,
            (Some(_), _) | (_, ResultField::Time) => {
                let mut series = WindowStatement::new();
                series.partition_by_columns(self.key_columns().map(|key| (INNER, key)));
                let size = inner(&part(self.formulas.size, MeasureVariant::Current)).sum();
                select.expr_window_as(size, series, "size").order_by("size", Order::Desc);
                None
            }
            (None, ResultField::Group(index)) => Some(inner(&key(index))),
            (None, ResultField::Measure(index, variant)) => Some(self.measure_sort_key(
                self.formulas.formulas.get(index).ok_or_else(definition_changed)?,
                variant,
            )),
        };

        let ties = self.key_columns().map(|key| (inner(&key), Order::Asc));
        for (value, order) in sort_key.map(|value| (value, direction)).into_iter().chain(ties) {
            select.order_by_expr(value.clone().is_null(), Order::Asc).order_by_expr(value, order);
        }
        // The extra row shows whether the result is truncated.
        Ok(select.limit(*limit as u64 + 1).take())
    }

    /// Returns an expression that sorts in the same order as the measure's value.
    fn measure_sort_key(&self, formula: &Formula, variant: MeasureVariant) -> Expr {
        let product = |indexes: &[usize], period| {
            let factors =
                indexes.iter().map(|index| self.dialect.float(inner(&part(*index, period))));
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

    /// Returns the expression for a dimension's value in a row of `source`. A boolean becomes 1 or
    /// 0.
    fn value(&self, dimension: &Dimension, source: &Source) -> Expr {
        let column = source.column(dimension.column);
        match dimension.value_type {
            DimensionType::Instants | DimensionType::Dates => column,
            DimensionType::Text | DimensionType::Choices(_) => self.dialect.binary_text(column),
            DimensionType::Booleans => {
                Expr::case(column.clone(), constant(1)).case(column.not(), constant(0)).into()
            }
        }
    }

    /// Returns the value that one row contributes to a part. The value is null if the row does not
    /// meet the part's conditions.
    fn part_input(&self, part: &Part) -> Expr {
        let column = part.aggregate.column().map(|name| self.source.column(name));
        let value = match (part.aggregate, column) {
            (_, None) => constant(1),
            (Aggregate::Distinct(_), Some(column)) => self.dialect.distinct(column),
            (_, Some(column)) => self.dialect.rounded(column, part.places),
        };

        let conditions = part.conditions.iter().map(|condition| Expr::tuple([condition.clone()]));
        match conditions.reduce(Expr::and) {
            Some(condition) => Expr::case(condition, value).into(),
            None => value,
        }
    }

    /// Returns the `WHERE` condition for a filter. With `exclude`, a row that has no value passes.
    fn filter_condition(&self, Filter { dimension, values, exclude }: &Filter<'_>) -> Expr {
        let values = values.iter().map(|text| match dimension.value_type {
            DimensionType::Booleans => Value::from(i32::from(text == "true")),
            _ => Value::from(text),
        });

        let (own_column, matches) = match &dimension.relation {
            None => {
                let value = self.value(dimension, self.source);
                (value.clone(), value.is_in(values))
            }
            Some(Relation { foreign_key, source }) => {
                let mut related = self.cx.rows_in_scope(source);
                related
                    .expr(source.column(source.key_column))
                    .and_where(self.value(dimension, source).is_in(values));
                let key = self.source.column(foreign_key);
                (key.clone(), key.in_subquery(related))
            }
        };

        if *exclude { own_column.is_null().or(matches.not()) } else { matches }
    }

    /// Joins the related rows that are in scope on the inner layer's column `key`, and returns the
    /// expression for the dimension's value in the joined row.
    fn join(
        &self,
        select: &mut SelectStatement,
        join: JoinType,
        key: &str,
        dimension: &Dimension,
        relation: &Relation,
    ) -> Expr {
        let source = &relation.source;
        let alias = format!("{key}_row");

        let mut related = self.cx.rows_in_scope(source);
        related
            .expr_as(source.column(source.key_column), "id")
            .expr_as(self.value(dimension, source), "v");

        select.join_subquery(
            join,
            related,
            alias.clone(),
            Expr::col((alias.clone(), "id")).eq(inner(key)),
        );
        Expr::col((alias, "v"))
    }

    /// Returns the aliases of the key columns.
    fn key_columns(&self) -> impl Iterator<Item = String> + use<A> {
        (0..self.resolved.by.len()).map(key)
    }

    /// Returns the aliases of the parts' columns for one period.
    fn parts(&self, period: MeasureVariant) -> impl Iterator<Item = String> + use<A> {
        (0..self.formulas.parts.len()).map(move |index| part(index, period))
    }

    /// Returns the key and part columns, which a layer passes on unchanged from the inner layer.
    fn carried_columns(&self) -> impl Iterator<Item = (&'static str, String)> + use<A> {
        self.key_columns().chain(self.parts(MeasureVariant::Current)).map(|name| (INNER, name))
    }

    /// Returns the periods that the statement covers.
    fn periods(&self) -> &'static [MeasureVariant] {
        if self.resolved.previous.is_some() {
            &[MeasureVariant::Current, MeasureVariant::Previous]
        } else {
            &[MeasureVariant::Current]
        }
    }
}

/// Returns the aggregate that combines a part's values from several groups.
fn merge_part(part: &Part, per_group: Expr) -> Expr {
    match part.aggregate {
        Aggregate::Min(_) => per_group.min(),
        Aggregate::Max(_) => per_group.max(),
        _ => per_group.sum(),
    }
}

/// Starts a new layer that selects from `layer`.
pub(super) fn select_from(layer: SelectStatement) -> SelectStatement {
    Query::select().from_subquery(layer, INNER).take()
}

/// Refers to a column of the inner layer.
pub(super) fn inner(column: &str) -> Expr {
    Expr::col((INNER, column.to_owned()))
}

/// Returns the alias of the key column at the position `place`.
fn key(place: usize) -> String {
    format!("k{place}")
}

/// Returns the alias of the column for the part at the position `place`, in one period.
fn part(place: usize, period: MeasureVariant) -> String {
    format!("{}{place}", if period == MeasureVariant::Previous { "was" } else { "is" })
}

/// Returns a number that is written into the SQL, and not bound as a parameter.
fn constant(number: i32) -> Expr {
    Expr::Constant(number.into())
}
