//! The innermost layer of every statement: the dataset's rows that the caller may count.

use sea_query::{CaseStatement, Expr, ExprTrait, JoinType, SelectStatement};

use super::comparison::ScaledNumber;
use super::dialect::SqlDialect;
use super::{INNER, TIME, constant, inner, never, select_from};
use crate::db::source::Source;
use crate::db::text_search;
use crate::features::dataset::bounds::Comparison;
use crate::features::dataset::definition::dimension::{Dimension, DimensionType, Relation};
use crate::features::dataset::definition::{ComputedColumn, Definition};
use crate::features::dataset::query::filter::{Condition, Filter, FilterValue};

/// The rows that one call may read. Every statement reaches the app's tables only through this type.
pub(crate) struct Rows<'a> {
    pub(crate) definition: &'a Definition,
    /// A `SELECT` of the dataset's rows that are in scope, with no columns yet.
    pub(crate) in_scope: SelectStatement,
    /// Returns such a `SELECT` for a related table.
    pub(crate) related_in_scope: &'a (dyn Fn(&Source) -> SelectStatement + Sync),
    /// Returns the number of parameters that a statement binds.
    pub(crate) count_parameters: fn(&SelectStatement) -> usize,
    pub(crate) dialect: SqlDialect,
}

impl Rows<'_> {
    /// Returns a `SELECT` of the rows that pass these filters, with no columns yet.
    pub(crate) fn passing<'f>(
        &self,
        filters: impl IntoIterator<Item = &'f Filter<'f>>,
    ) -> SelectStatement {
        let mut rows = self.in_scope.clone();
        for filter in filters {
            rows.and_where(self.filter_condition(filter));
        }
        rows
    }

    /// Refers to a column of the dataset's own table, or to a computed column.
    pub(crate) fn column(&self, name: &'static str) -> Expr {
        let source = &self.definition.source;

        match self.definition.find_computed_column(name) {
            None => source.column(name),
            // A tuple of one item makes SeaQuery write parentheses.
            Some(ComputedColumn::Expression(expression)) => Expr::tuple([expression.clone()]),
            Some(ComputedColumn::TimeBetween(from, to)) => {
                let [from, to] = [from, to].map(|it| self.dialect.unix_time(source.column(it)));
                Expr::tuple([to.sub(from)])
            }
        }
    }

    /// Refers to the column of the dataset's own table that a dimension starts from. For a dimension
    /// in a related table, that is the foreign key.
    pub(crate) fn own_column(&self, dimension: &Dimension) -> Expr {
        match &dimension.relation {
            Some(relation) => self.definition.source.column(relation.foreign_key),
            None => self.column(dimension.column),
        }
    }

    /// Converts the content of a dimension's column to the value of the row's group.
    ///
    /// A boolean becomes 1 or 0, a band becomes its index, and any other number counts in units of
    /// its last decimal place.
    pub(crate) fn group_value(&self, dimension: &Dimension, column: Expr) -> Expr {
        match dimension.value_type {
            DimensionType::Instants | DimensionType::Dates => column,
            DimensionType::Text | DimensionType::Choices(_) => self.dialect.binary_text(column),
            DimensionType::Booleans => {
                Expr::case(column.clone(), constant(1)).case(column.not(), constant(0)).into()
            }
            DimensionType::Numbers if dimension.bands.is_empty() => {
                self.number(dimension, column).numerator
            }
            DimensionType::Numbers => {
                let number = self.number(dimension, column);
                let bounds = dimension.bands.iter().flat_map(|band| &band.bounds);
                let add_band = |bands: CaseStatement, (bounds, index): (_, i64)| {
                    bands.case(number.is_within(bounds), constant(index))
                };
                bounds.zip(0..).fold(CaseStatement::new(), add_band).into()
            }
        }
    }

    /// Joins the related rows that are in scope on the inner layer's column `foreign_key`, and returns
    /// the [value of the group](Self::group_value) in the joined row.
    pub(crate) fn join(
        &self,
        select: &mut SelectStatement,
        join: JoinType,
        foreign_key: &str,
        dimension: &Dimension,
        Relation { source, .. }: &Relation,
    ) -> Expr {
        let alias = format!("{foreign_key}_row");

        let mut related = (self.related_in_scope)(source);
        related
            .expr_as(source.column(source.key_column), "id")
            .expr_as(self.group_value(dimension, source.column(dimension.column)), "v");

        let is_pointed_at = Expr::col((alias.clone(), "id")).eq(inner(foreign_key));
        select.join_subquery(join, related, alias.clone(), is_pointed_at);
        Expr::col((alias, "v"))
    }

    /// Adds each row's time to `rows`, as the column [`TIME`]. `columns` are the aliases of the columns
    /// that `rows` has already.
    pub(crate) fn with_time(
        &self,
        mut rows: SelectStatement,
        time: &Dimension,
        columns: &[String],
    ) -> SelectStatement {
        rows.expr_as(self.own_column(time), TIME);
        let Some(relation) = &time.relation else { return rows };

        let mut select = select_from(rows);
        let related = self.join(&mut select, JoinType::InnerJoin, TIME, time, relation);
        select.expr_as(related, TIME).columns(columns.iter().map(|it| (INNER, it.clone()))).take()
    }

    /// Returns the `WHERE` condition for a filter.
    fn filter_condition(&self, filter: &Filter<'_>) -> Expr {
        let own_column = self.own_column(filter.dimension);

        let Some(Relation { source, .. }) = &filter.dimension.relation else {
            let (value, passes) = self.test_value(filter, own_column);
            return match filter.passes_null() {
                true => value.is_null().or(passes),
                false if filter.exclude => value.is_not_null().and(passes),
                false => passes,
            };
        };

        // A row also has no value if its related row is missing or out of scope. So if null passes,
        // the condition lists the related rows that fail, and not those that pass.
        let (value, passes) = self.test_value(filter, source.column(filter.dimension.column));
        let mut related = (self.related_in_scope)(source);
        related.expr(source.column(source.key_column)).and_where(value.is_not_null());

        if filter.passes_null() {
            related
                .and_where(passes.not())
                .and_where(source.column(source.key_column).is_not_null());
            own_column.clone().is_null().or(own_column.not_in_subquery(related))
        } else {
            own_column.in_subquery(related.and_where(passes).take())
        }
    }

    /// Returns the value that a filter tests in `column`, and the condition that the value passes the
    /// filter if it is not null.
    fn test_value(&self, filter: &Filter<'_>, column: Expr) -> (Expr, Expr) {
        let dimension = filter.dimension;

        let (value, matches) = match &filter.condition {
            Condition::OneOf(values) => {
                let matches = self.is_one_of(values, dimension, column.clone());
                (self.group_value(dimension, column), matches)
            }
            Condition::Contains(text) => {
                let searched = [self.dialect.searchable_text(column.clone())].into_iter();
                (column, text_search::any_contains(searched, text, self.dialect.0))
            }
            Condition::Within(bounds) => {
                (column.clone(), self.number(dimension, column).is_within(bounds))
            }
        };

        (value, if filter.exclude { Expr::tuple([matches]).not() } else { Expr::tuple([matches]) })
    }

    /// Returns the condition that a dimension's `column` has one of the `values`, apart from null.
    fn is_one_of(&self, values: &[FilterValue], dimension: &Dimension, column: Expr) -> Expr {
        let (mut listed, mut conditions) = (Vec::<Expr>::new(), Vec::new());
        for value in values {
            match value {
                FilterValue::Null => {}
                FilterValue::Text(text) => listed.push(text.into()),
                FilterValue::Boolean(value) => listed.push(i32::from(*value).into()),
                FilterValue::Band(index) => listed.push((*index as i64).into()),
                FilterValue::Number(number) => {
                    let own = self.number(dimension, column.clone());
                    conditions.push(own.compare(Comparison::EqualTo, *number));
                }
            }
        }

        if !listed.is_empty() {
            conditions.push(self.group_value(dimension, column).is_in(listed));
        }
        conditions.into_iter().reduce(Expr::or).unwrap_or_else(never)
    }

    /// Rounds the content of a number dimension's column to the dimension's decimal places.
    fn number(&self, dimension: &Dimension, column: Expr) -> ScaledNumber {
        let (dialect, stored_places) = (self.dialect, dimension.format.stored_places());

        ScaledNumber {
            numerator: dialect
                .to_smallest_units(dialect.rounded(column, stored_places), stored_places),
            denominator: None,
            power: -i32::from(dimension.format.places()),
            dialect,
        }
    }
}

/// Returns the condition that a row meets all of a measure's `when` conditions, if it has any.
pub(crate) fn all_of(conditions: &[Expr]) -> Option<Expr> {
    conditions.iter().map(|condition| Expr::tuple([condition.clone()])).reduce(Expr::and)
}
