//! The layers that turn the dataset's rows into one row of parts for each bucket and set of keys.

use sea_query::{
    Asterisk, Expr, ExprTrait, Func, JoinType, OverStatement, SelectStatement, UnionType,
    WindowStatement,
};

use super::percentiles::{self, Histograms};
use super::rows::{Rows, all_of};
use super::time_ranges::TimeColumn;
use super::{BUCKET, INNER, POSITION, SLOT, constant, inner, key, part, select_from};
use crate::base::error::Result;
use crate::features::dataset::definition::dimension::Dimension;
use crate::features::dataset::definition::measure::{Aggregate, MeasureVariant};
use crate::features::dataset::errors::date_out_of_range;
use crate::features::dataset::formula::{Formulas, Part, Span};
use crate::features::dataset::query::resolved::ResolvedQuery;
use crate::features::dataset::time::calendar::Unit;
use crate::features::dataset::time::timeline::{self, Segment};

/// The largest number of branches in the statement's `UNION ALL`.
///
/// One branch with one time range for each bucket is the fastest form on every database, because no
/// rows have to be sorted by bucket. With more buckets than this, each branch covers several, or
/// planning the statement would cost more than it saves.
const MAX_BRANCHES: usize = 64;
/// The largest number of parameters that the branches may bind for their scope and filters, which
/// each branch binds again. SQLite allows 32,766 parameters, and the totals and the top groups need
/// some too.
const MAX_BOUND_VALUES: usize = 15_000;

/// The alias of the subquery that lists the top groups.
const TOP: &str = "top";

/// One way to group the rows of a query. The result's rows, its totals and its top groups each need
/// their own.
pub(crate) struct Grouping<'a> {
    pub(crate) rows: &'a Rows<'a>,
    pub(crate) query: &'a ResolvedQuery<'a>,
    pub(crate) formulas: &'a Formulas,
    /// The dimensions to group by.
    pub(crate) by: &'a [&'a Dimension],
    /// The unit of the time buckets. With `None`, the whole period is one bucket.
    pub(crate) unit: Option<Unit>,
    /// A `SELECT` of the keys and the [`POSITION`] of the top groups. If it is given, all other
    /// groups are combined into one, whose position and keys are null.
    pub(crate) top: Option<SelectStatement>,
}

impl Grouping<'_> {
    /// Returns a `SELECT` with one row for each bucket and group that has data.
    ///
    /// Its columns are [`BUCKET`] if there is a unit, the [identifying
    /// columns](Self::identifying_columns), and the parts of each period.
    pub(crate) fn select(&self) -> Result<SelectStatement> {
        let mut branches = self.branches()?.into_iter();
        let mut groups = branches.next().ok_or_else(date_out_of_range)?;
        groups.unions(branches.map(|branch| (UnionType::All, branch)));

        if !self.branches_have_whole_groups() {
            groups = self.resolve_keys(groups, &self.subgroup_columns());
        }
        if let Some(top) = &self.top {
            groups = self.keep_only_top_keys(groups, top.clone());
        }

        let groups = self.histograms().weigh(groups, &self.identifying_columns());
        Ok(self.add_wholes(self.combine(groups)))
    }

    /// Returns the aliases of the columns that tell the groups apart.
    pub(crate) fn identifying_columns(&self) -> Vec<String> {
        let position = self.top.as_ref().map(|_| POSITION.to_owned());
        position.into_iter().chain(self.key_columns()).collect()
    }

    /// Returns the aliases of the parts' columns, first for the current period and then for any
    /// previous period.
    pub(crate) fn part_columns(&self) -> Vec<String> {
        let indexes = 0..self.formulas.parts.len();
        let in_period = |period: &MeasureVariant| {
            indexes.clone().map(|index| part(index, *period)).collect::<Vec<_>>()
        };
        self.periods().iter().flat_map(in_period).collect()
    }

    /// Returns the branches of the `UNION ALL`, each of which aggregates the rows of some buckets.
    fn branches(&self) -> Result<Vec<SelectStatement>> {
        let mut rows = self.source_rows();
        let Some(timeframe) = &self.query.timeframe else {
            rows.expr_as(constant(0), SLOT);
            return Ok(vec![self.aggregate(rows, &[])]);
        };

        let columns: Vec<String> = self.key_columns().chain(self.input_columns()).collect();
        let rows = self.rows.with_time(rows, timeframe.dimension, &columns);
        let time = TimeColumn::of(timeframe.dimension, self.rows.dialect);

        let parameters = (self.rows.count_parameters)(&rows) + 1;
        let max_branches = (MAX_BOUND_VALUES / parameters).clamp(1, MAX_BRANCHES);
        let branches = timeline::split_into_branches(timeframe.segments(self.unit)?, max_branches);

        let branch = |segments: &Vec<Segment>| {
            let mut rows = time.assign_slots(rows.clone(), segments);
            rows.columns(columns.iter().map(|name| (INNER, name.clone())));
            self.aggregate(rows, segments)
        };
        Ok(branches.iter().map(branch).collect())
    }

    /// Applies the query's filters, and selects each row's keys and its input to each part. For a
    /// dimension in a related table, it selects the foreign key.
    fn source_rows(&self) -> SelectStatement {
        let mut rows = self.rows.passing(&self.query.filters);

        for (dimension, alias) in self.by.iter().zip(self.key_columns()) {
            let column = self.rows.own_column(dimension);
            let value = match &dimension.relation {
                Some(_) => column,
                None if dimension.is_text() => self.rows.dialect.group_key(column),
                None => self.rows.group_value(dimension, column),
            };
            rows.expr_as(value, alias);
        }
        for (alias, part) in self.parts_with_input() {
            rows.expr_as(self.part_input(part), alias);
        }
        rows
    }

    /// Returns the value that one row contributes to a part. The value is null if the row does not
    /// meet the part's conditions.
    fn part_input(&self, part: &Part) -> Expr {
        let dialect = self.rows.dialect;
        let value = match (part.aggregate, part.aggregate.column().map(|it| self.rows.column(it))) {
            (_, None) => constant(1),
            (Aggregate::Distinct(_), Some(column)) => dialect.distinct(column),
            (_, Some(column)) => dialect.rounded(column, part.places),
        };

        match all_of(&part.conditions) {
            Some(condition) => Expr::case(condition, value).into(),
            None => value,
        }
    }

    /// Aggregates the rows of these segments into subgroups, by slot and keys.
    ///
    /// Several subgroups can end up in one group of the result. A part that cannot be computed from
    /// the parts of subgroups therefore splits them further, by its input.
    fn aggregate(&self, rows: SelectStatement, segments: &[Segment]) -> SelectStatement {
        let has_whole_groups = self.branches_have_whole_groups();
        let mut groups = match has_whole_groups {
            true => select_from(self.resolve_keys(rows, &Vec::from_iter(self.input_columns()))),
            false => select_from(rows),
        };

        let slot = segments.first().map_or(0, |first| first.slot);
        match segments.iter().all(|segment| segment.slot == slot) {
            true => groups.expr_as(constant(slot), SLOT),
            false => groups.expr_as(inner(SLOT), SLOT).add_group_by([inner(SLOT)]),
        };
        for key in self.key_columns() {
            groups.expr_as(inner(&key), key.clone()).add_group_by([inner(&key)]);
        }

        for (alias, part) in self.parts_with_input() {
            let input = inner(&alias);
            let value = match part.aggregate {
                Aggregate::Rows if part.conditions.is_empty() => Expr::col(Asterisk).count(),
                Aggregate::Rows | Aggregate::Values(_) => input.count(),
                Aggregate::Sum(_) => input.sum(),
                Aggregate::Min(_) => input.min(),
                Aggregate::Max(_) => input.max(),
                Aggregate::Distinct(_) if has_whole_groups => input.count_distinct(),
                Aggregate::Percentile(..) if has_whole_groups => {
                    percentiles::postgres_median(input, part.places)
                }
                Aggregate::Distinct(_) | Aggregate::Percentile(..) => {
                    groups.add_group_by([input.clone()]);
                    input
                }
            };
            groups.expr_as(value, alias);
        }

        self.histograms().select_counts(&mut groups);
        groups
    }

    /// Returns whether the branches compute distinct counts and medians themselves, which is the
    /// fastest way.
    ///
    /// Those cannot be added together, so that works only if each subgroup is a whole group. The keys
    /// must then be resolved before grouping, although that is cheaper afterwards, because two foreign
    /// keys can lead to the same value.
    fn branches_have_whole_groups(&self) -> bool {
        let mut needs_whole_groups = false;
        for part in &self.formulas.parts {
            match part.aggregate {
                Aggregate::Percentile(_, fraction)
                    if !percentiles::is_built_in(fraction, self.rows.dialect) =>
                {
                    return false;
                }
                Aggregate::Percentile(..) | Aggregate::Distinct(_) => needs_whole_groups = true,
                _ => {}
            }
        }
        needs_whole_groups && self.top.is_none()
    }

    /// Replaces each key with the value that the result shows, which may come from a related table.
    /// It passes on the slot and the `other_columns`.
    fn resolve_keys(&self, rows: SelectStatement, other_columns: &[String]) -> SelectStatement {
        let mut select = select_from(rows);
        for (dimension, key) in self.by.iter().zip(self.key_columns()) {
            let value = match &dimension.relation {
                Some(relation) => {
                    self.rows.join(&mut select, JoinType::LeftJoin, &key, dimension, relation)
                }
                None if dimension.is_text() => self.rows.dialect.binary_text(inner(&key)),
                None => inner(&key),
            };
            select.expr_as(value, key);
        }

        select
            .column((INNER, SLOT))
            .columns(other_columns.iter().map(|it| (INNER, it.clone())))
            .take()
    }

    /// Gives each subgroup the position of its group among the top groups. Any other subgroup gets
    /// null for its position and its keys.
    fn keep_only_top_keys(
        &self,
        subgroups: SelectStatement,
        top: SelectStatement,
    ) -> SelectStatement {
        let have_same_key = |key: String| {
            let (own, of_top) = (inner(&key), Expr::col((TOP, key)));
            own.clone().eq(of_top.clone()).or(own.is_null().and(of_top.is_null()))
        };
        let have_same_keys = self.key_columns().map(have_same_key).reduce(Expr::and);

        select_from(subgroups)
            .join_subquery(
                JoinType::LeftJoin,
                top,
                TOP,
                have_same_keys.unwrap_or_else(super::never),
            )
            .columns(self.identifying_columns().into_iter().map(|name| (TOP, name)))
            .column((INNER, SLOT))
            .columns(self.subgroup_columns().into_iter().map(|name| (INNER, name)))
            .take()
    }

    /// Combines the subgroups into one row for each bucket and group. The row has the parts of the
    /// current period, and those of the previous period if there is one.
    fn combine(&self, subgroups: SelectStatement) -> SelectStatement {
        let mut rows = select_from(subgroups);

        if self.unit.is_some() {
            let bucket = inner(SLOT).right_shift(constant(1));
            rows.expr_as(bucket.clone(), BUCKET).add_group_by([bucket]);
        }
        for name in self.identifying_columns() {
            rows.expr_as(inner(&name), name.clone()).add_group_by([inner(&name)]);
        }

        // A slot is even in the current period, and odd in the previous period.
        for (period, parity) in self.periods().iter().zip(0..) {
            let is_in_period = inner(SLOT).bit_and(constant(1)).eq(constant(parity));

            for (index, of_subgroup) in self.formulas.parts.iter().enumerate() {
                let mut value = inner(&part(index, MeasureVariant::Current));
                if self.query.is_compared() {
                    value = Expr::case(is_in_period.clone(), value).into();
                }
                rows.expr_as(self.combine_part(of_subgroup, value), part(index, *period));
            }
        }
        rows
    }

    /// Returns the aggregate that computes a group's part from each subgroup's `value`.
    fn combine_part(&self, part: &Part, value: Expr) -> Expr {
        let combined = match part.aggregate {
            Aggregate::Distinct(_) if !self.branches_have_whole_groups() => value.count_distinct(),
            Aggregate::Min(_) => value.min(),
            Aggregate::Max(_) => value.max(),
            _ => value.sum(),
        };

        let in_units = match part.aggregate {
            Aggregate::Percentile(..) if self.branches_have_whole_groups() => combined,
            _ => self.rows.dialect.to_smallest_units(combined, part.places),
        };
        match part.is_zero_when_empty() {
            true => Func::coalesce([in_units, constant(0)]).into(),
            false => in_units,
        }
    }

    /// Replaces each part that spans [the whole](Span::Whole) with its total over all groups.
    fn add_wholes(&self, groups: SelectStatement) -> SelectStatement {
        let parts = self.formulas.parts.iter().enumerate();
        let wholes: Vec<String> = parts
            .filter(|(_, it)| it.span == Span::Whole)
            .map(|(index, _)| part(index, MeasureVariant::Current))
            .collect();
        if wholes.is_empty() {
            return groups;
        }

        let mut whole = WindowStatement::new();
        if self.unit.is_some() && !self.by.is_empty() {
            whole.add_partition_by(inner(BUCKET));
        }
        let total_of = |name: &str| format!("all_{name}");
        let mut with_totals = super::select_all_from(groups);
        for name in &wholes {
            with_totals.expr_window_as(inner(name).sum(), whole.clone(), total_of(name));
        }

        let mut select = select_from(with_totals);
        let bucket = self.unit.map(|_| BUCKET.to_owned());
        for name in bucket.into_iter().chain(self.identifying_columns()).chain(self.part_columns())
        {
            let value = match wholes.contains(&name) {
                true => Expr::case(inner(&name).eq(constant(0)), constant(1))
                    .finally(inner(&total_of(&name)))
                    .into(),
                false => inner(&name),
            };
            select.expr_as(value, name);
        }
        select
    }

    /// Returns the histograms that the percentiles need, which are none if the branches compute them.
    fn histograms(&self) -> Histograms<'_> {
        let parts = if self.branches_have_whole_groups() { &[] } else { &*self.formulas.parts };
        Histograms { parts, dialect: self.rows.dialect }
    }

    fn key_columns(&self) -> impl Iterator<Item = String> + use<> {
        (0..self.by.len()).map(key)
    }

    /// Returns the parts that have an input column of their own, each with that column's alias.
    fn parts_with_input(&self) -> impl Iterator<Item = (String, &Part)> {
        let parts = self.formulas.parts.iter().enumerate();
        parts
            .filter(|(index, _)| self.histograms().input_of(*index) == *index)
            .map(|(index, it)| (part(index, MeasureVariant::Current), it))
    }

    fn input_columns(&self) -> impl Iterator<Item = String> {
        self.parts_with_input().map(|(alias, _)| alias)
    }

    /// Returns the aliases of a subgroup's columns, apart from its slot and its keys.
    fn subgroup_columns(&self) -> Vec<String> {
        self.input_columns().chain(self.histograms().count_columns()).collect()
    }

    /// Returns the periods that the statement covers.
    fn periods(&self) -> &'static [MeasureVariant] {
        match self.query.is_compared() {
            true => &[MeasureVariant::Current, MeasureVariant::Previous],
            false => &[MeasureVariant::Current],
        }
    }
}
