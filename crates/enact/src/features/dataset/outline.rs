//! [`Outline`], the definition of a dataset.

use std::fmt;

use sea_query::{Expr, SelectStatement};

use super::dimension::Dimension;
use super::measure::{Measure, MeasureVariant};
use super::timeline::Zone;
use crate::base::error::Result;
use crate::core::app::App;
use crate::core::cx::Cx;
use crate::db::source::Source;
use crate::features::table::DEFAULT_MAX_ROWS;
use crate::features::table::column::Column;

/// The upper limit for [`Outline::max_rows`]. Each time bucket of a result adds bound parameters to
/// the SQL query, and databases limit the number of parameters.
const HIGHEST_MAX_ROWS: usize = 5_000;

/// A function from the app that computes a value for each call.
type Hook<A, T> = Box<dyn Fn(&Cx<A>) -> Result<T> + Send + Sync>;

/// The definition of a dataset: the rows that it covers, its dimensions and its measures.
///
/// ```
/// # use example_notes::*;
/// use enact::Source;
/// use enact::dataset::{Dimension, Measure, Outline};
/// use enact::sea_query::{Expr, ExprTrait};
///
/// # fn main() {
/// let definition = Outline::<Notes>::new("The user's own notes.", Source::shared("notes"))
///     .scope(|cx| Ok(Expr::col("author_id").eq(cx.user()?.id)))
///     .zone(|_cx| Ok("Europe/Berlin".to_owned()))
///     .dimension(Dimension::instant("written", "created_at"))
///     .measure(Measure::count("notes"));
/// # }
/// ```
///
/// The name of a dimension or a measure must have 1 to 48 characters from `a-z`, `0-9` and `_`, and
/// must start with a letter.
///
/// A configuration error in the definition makes the `check` command fail, and stops the app from
/// starting in development. In production, the rest of the app starts, and callers of the dataset
/// get a "not found" error on every surface.
#[doc(alias = "definition", alias = "DatasetDefinition")]
#[must_use]
pub struct Outline<A: App> {
    pub(super) description: String,
    pub(super) source: Source,
    pub(super) dimensions: Vec<Dimension>,
    pub(super) measures: Vec<Measure>,
    scopes: Vec<Hook<A, Expr>>,
    /// Whether the definition has a [`scope_across_tenants`](Self::scope_across_tenants).
    pub(super) crosses_tenants: bool,
    pub(super) max_rows: usize,
    zone: Option<Hook<A, String>>,
}

impl<A: App> Outline<A> {
    /// Creates a definition that covers the rows of a table or view that are in the scope of
    /// `source`. The `description` tells models what one row represents.
    pub fn new(description: impl Into<String>, source: Source) -> Self {
        Self {
            description: description.into(),
            source,
            dimensions: Vec::new(),
            measures: Vec::new(),
            scopes: Vec::new(),
            crosses_tenants: false,
            max_rows: DEFAULT_MAX_ROWS,
            zone: None,
        }
    }

    /// Adds a dimension, by which callers can group and filter the rows.
    pub fn dimension(mut self, dimension: Dimension) -> Self {
        self.dimensions.push(dimension);
        self
    }

    /// Adds a measure, which is a number that callers can ask for.
    pub fn measure(mut self, measure: Measure) -> Self {
        self.measures.push(measure);
        self
    }

    /// Adds a condition that every row must meet, such as belonging to the caller. The condition
    /// can only narrow the rows that the source allows.
    ///
    /// If `scope` returns an error, the call ends with that error.
    #[doc(alias = "filter", alias = "where")]
    pub fn scope(mut self, scope: impl Fn(&Cx<A>) -> Result<Expr> + Send + Sync + 'static) -> Self {
        self.scopes.push(Box::new(scope));
        self
    }

    /// Adds a [`scope`](Self::scope) that lets an account-level dataset count the rows of several
    /// tenants.
    ///
    /// In a call that has no tenant, this condition replaces the source's tenant condition. It is
    /// then the only thing that keeps other tenants' rows out of the result.
    pub fn scope_across_tenants(
        self,
        scope: impl Fn(&Cx<A>) -> Result<Expr> + Send + Sync + 'static,
    ) -> Self {
        Self { crosses_tenants: true, ..self.scope(scope) }
    }

    /// Sets the time zone in which days are counted. The default is UTC.
    ///
    /// The function returns an IANA name, such as `Europe/Berlin`. The call fails if the function
    /// returns an error or an unknown name.
    #[doc(alias = "timezone", alias = "time_zone")]
    pub fn zone(self, zone: impl Fn(&Cx<A>) -> Result<String> + Send + Sync + 'static) -> Self {
        Self { zone: Some(Box::new(zone)), ..self }
    }

    /// Sets the largest number of rows in a result. The default is 500, and the number is clamped
    /// to the range from 1 to 5,000.
    ///
    /// A query without a `grain` returns at most 50 rows, unless its `limit` asks for more. A query
    /// with a `grain` is invalid if its period has more time buckets than this maximum.
    pub fn max_rows(self, rows: usize) -> Self {
        Self { max_rows: rows.clamp(1, HIGHEST_MAX_ROWS), ..self }
    }

    /// Returns the tables that the dataset reads without a tenant condition.
    pub(super) fn shared_tables(&self) -> impl Iterator<Item = &'static str> {
        let relations = self.dimensions.iter().filter_map(|it| it.relation.as_ref());
        let sources = relations.map(|it| &it.source).chain([&self.source]);
        sources.filter(|it| !it.is_per_tenant()).map(|it| it.table)
    }

    pub(super) fn has_scope(&self) -> bool {
        !self.scopes.is_empty()
    }

    /// Returns the dataset's time zone for this call.
    pub(super) fn zone_for(&self, cx: &Cx<A>) -> Result<Zone> {
        self.zone.as_ref().map_or(Ok(Zone::UTC), |zone| Zone::named(&zone(cx)?))
    }

    /// Returns a `SELECT` of the rows that are in scope for this call, with no columns yet.
    pub(super) fn rows_for(&self, cx: &Cx<A>) -> Result<SelectStatement> {
        let mut rows = match cx.tenant().is_err() && self.crosses_tenants {
            true => cx.rows_in_scope(&self.source.clone().across_tenants()),
            false => cx.rows_in_scope(&self.source),
        };

        for scope in &self.scopes {
            rows.and_where(Expr::tuple([scope(cx)?]));
        }
        Ok(rows)
    }

    /// Returns the dimensions that a query can name in `by` and `filters`, which are all but the
    /// time dimension.
    pub(super) fn groupings(&self) -> impl Iterator<Item = &Dimension> {
        self.dimensions.iter().filter(|dimension| !dimension.is_time())
    }

    pub(super) fn find_measure(&self, name: &str) -> Option<&Measure> {
        self.measures.iter().find(|measure| measure.name == name)
    }

    /// Returns every column that a result can have.
    pub(super) fn columns(&self) -> Vec<Column> {
        let measure_columns = self.measures.iter().flat_map(|measure| {
            let variants = MeasureVariant::all_of(measure, true).iter();
            variants.map(|variant| variant.column(measure, |label| label.text.to_string()))
        });

        self.dimensions
            .iter()
            .map(|dimension| dimension.result_column.clone())
            .chain(measure_columns)
            .collect()
    }
}

impl<A: App> fmt::Debug for Outline<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Outline")
            .field("source", &self.source)
            .field("dimensions", &self.dimensions)
            .field("measures", &self.measures)
            .finish_non_exhaustive()
    }
}
