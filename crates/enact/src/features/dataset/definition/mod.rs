//! The definition of a dataset, as an app declares it, and its validation at start-up.

pub(crate) mod capability;
pub(crate) mod dimension;
pub(crate) mod measure;
pub(crate) mod number_format;
pub(crate) mod outline;
pub(crate) mod validation;

use sea_query::Expr;

use self::capability::Capability;
use self::dimension::Dimension;
use self::measure::{Aggregate, Calculation, Measure, MeasureVariant};
use self::number_format::NumberFormat;
use crate::db::source::Source;
use crate::features::table::column::{Column, ColumnType};

/// The parts of an [`Outline`](outline::Outline) that are the same for every call. Unlike an outline,
/// this type is not generic, so the code that uses it is not compiled again in each app.
#[derive(Debug)]
pub(crate) struct Definition {
    pub(crate) description: String,
    pub(crate) source: Source,
    pub(crate) dimensions: Vec<Dimension>,
    pub(crate) measures: Vec<Measure>,
    pub(crate) computed_columns: Vec<(&'static str, ComputedColumn)>,
    pub(crate) capabilities: Vec<Capability>,
    /// The names of the dimensions that a drill-down shows.
    pub(crate) drill_down: Vec<&'static str>,
    pub(crate) max_rows: usize,
    pub(crate) has_scope: bool,
    /// Whether the definition has a `scope_across_tenants`.
    pub(crate) crosses_tenants: bool,
    /// Whether the app chooses the first day of the week.
    pub(crate) has_week_start: bool,
}

/// A value that is worked out from each row of the dataset's own table.
#[derive(Debug)]
pub(crate) enum ComputedColumn {
    Expression(Expr),
    /// The whole seconds from the first column's time to the second column's time.
    TimeBetween(&'static str, &'static str),
}

impl Definition {
    pub(crate) fn can(&self, capability: Capability) -> bool {
        self.capabilities.contains(&capability)
    }

    /// Returns the tables that the dataset reads without a tenant condition.
    pub(crate) fn shared_tables(&self) -> impl Iterator<Item = &'static str> {
        let relations = self.dimensions.iter().filter_map(|it| it.relation.as_ref());
        let sources = relations.map(|it| &it.source).chain([&self.source]);
        sources.filter(|it| !it.is_per_tenant()).map(|it| it.table)
    }

    /// Returns the dimensions that a query can name in `by` and `filters`.
    pub(crate) fn groupings(&self) -> impl Iterator<Item = &Dimension> {
        self.dimensions.iter().filter(|it| !it.is_only_for_drill_down && !it.is_time())
    }

    /// Returns the dimensions to which a query's period can apply. The first one is the default.
    pub(crate) fn times(&self) -> impl Iterator<Item = &Dimension> {
        self.dimensions.iter().filter(|it| !it.is_only_for_drill_down && it.is_time())
    }

    pub(crate) fn has_time(&self) -> bool {
        self.times().next().is_some()
    }

    pub(crate) fn find_dimension(&self, name: &str) -> Option<&Dimension> {
        self.dimensions.iter().find(|dimension| dimension.name == name)
    }

    pub(crate) fn find_measure(&self, name: &str) -> Option<&Measure> {
        self.measures.iter().find(|measure| measure.name == name)
    }

    pub(crate) fn find_computed_column(&self, name: &str) -> Option<&ComputedColumn> {
        self.computed_columns.iter().find(|(own, _)| *own == name).map(|(_, column)| column)
    }

    /// Returns every column that a result can have.
    pub(crate) fn columns(&self) -> Vec<Column> {
        let measure_columns = self.measures.iter().flat_map(|measure| {
            let variants = MeasureVariant::all_of(measure, self.has_time()).iter();
            variants.map(|variant| variant.column(measure, |label| label.text.to_string()))
        });

        self.dimensions.iter().map(Dimension::column).chain(measure_columns).collect()
    }

    /// Completes the formats that follow from other declarations, whatever their order was.
    ///
    /// Whatever reads the time between two columns is a duration, and a running total has the format
    /// of the measure that it adds up.
    fn inherit_formats(&mut self) {
        let mark_if_duration = |column: &str, format: &mut NumberFormat| {
            let is_time_between = self.computed_columns.iter().any(|(name, computed)| {
                *name == column && matches!(computed, ComputedColumn::TimeBetween(..))
            });
            if is_time_between && format.kind == ColumnType::Number {
                format.kind = ColumnType::Duration;
            }
        };

        for dimension in &mut self.dimensions {
            if dimension.is_number() && dimension.relation.is_none() {
                mark_if_duration(dimension.column, &mut dimension.format);
            }
        }
        for measure in &mut self.measures {
            let counts =
                matches!(measure.calculation, Calculation::Aggregate(Aggregate::Distinct(_)));
            if let Some(column) = measure.source_column().filter(|_| !counts) {
                mark_if_duration(column, &mut measure.format);
            }
        }

        let formats: Vec<_> = self.measures.iter().map(|it| (it.name, it.format)).collect();
        for measure in &mut self.measures {
            if let Calculation::RunningTotal(added) = measure.calculation
                && let Some((_, format)) = formats.iter().find(|(name, _)| *name == added)
                && measure.format == NumberFormat::PLAIN
            {
                measure.format = *format;
            }
        }
    }
}
