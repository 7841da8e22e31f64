use std::fmt;

use sea_query::{Expr, SelectStatement};

use super::dimension::Dimension;
use super::measure::{Aspect, Measure};
use super::timeline::Zone;
use crate::base::error::Result;
use crate::core::app::App;
use crate::core::cx::Cx;
use crate::db::source::Source;
use crate::features::table::DEFAULT_MAX_ROWS;
use crate::features::table::column::Column;

/// Each period of an answer is a bound value of its query, and engines allow only so many.
const HIGHEST_MAX_ROWS: usize = 5_000;

type Hook<A, T> = Box<dyn Fn(&Cx<A>) -> Result<T> + Send + Sync>;

/// A dataset's rows, dimensions and measures.
///
/// A mistake in it fails `check`, and stops start-up in development. In production the rest of the app
/// starts, and the dataset is not found on any surface.
///
/// A name is 1 to 48 of `a-z`, `0-9` and `_`, and starts with a letter.
#[must_use]
pub struct Outline<A: App> {
    pub(super) description: String,
    pub(super) source: Source,
    pub(super) dimensions: Vec<Dimension>,
    pub(super) measures: Vec<Measure>,
    scopes: Vec<Hook<A, Expr>>,
    pub(super) crosses_tenants: bool,
    pub(super) max_rows: usize,
    zone: Option<Hook<A, String>>,
}

impl<A: App> Outline<A> {
    /// An outline of the rows of a table or view that are in the scope of `source`. The description
    /// tells models what a row is.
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

    /// Adds a dimension.
    pub fn dimension(mut self, dimension: Dimension) -> Self {
        self.dimensions.push(dimension);
        self
    }

    /// Adds a measure.
    pub fn measure(mut self, measure: Measure) -> Self {
        self.measures.push(measure);
        self
    }

    /// A further condition that rows must meet, such as being the caller's own. It can only narrow them.
    pub fn scope(mut self, scope: impl Fn(&Cx<A>) -> Result<Expr> + Send + Sync + 'static) -> Self {
        self.scopes.push(Box::new(scope));
        self
    }

    /// For an account-level dataset: a [`scope`](Self::scope) that, in a call that is in no tenant,
    /// takes the place of the tenant's condition. It is then all that keeps other tenants' rows out.
    pub fn scope_across_tenants(
        self,
        scope: impl Fn(&Cx<A>) -> Result<Expr> + Send + Sync + 'static,
    ) -> Self {
        Self { crosses_tenants: true, ..self.scope(scope) }
    }

    /// The IANA name of the zone in which days are counted, such as `Europe/Berlin`. The default
    /// is UTC.
    pub fn zone(self, zone: impl Fn(&Cx<A>) -> Result<String> + Send + Sync + 'static) -> Self {
        Self { zone: Some(Box::new(zone)), ..self }
    }

    /// How many rows an answer may have, from 1 to 5,000. The default is 500.
    pub fn max_rows(self, rows: usize) -> Self {
        Self { max_rows: rows.clamp(1, HIGHEST_MAX_ROWS), ..self }
    }

    pub(super) fn has_a_scope(&self) -> bool {
        !self.scopes.is_empty()
    }

    pub(super) fn zone_for(&self, cx: &Cx<A>) -> Result<Zone> {
        self.zone.as_ref().map_or(Ok(Zone::UTC), |zone| Zone::named(&zone(cx)?))
    }

    /// A `SELECT`, with no columns yet, of the rows that count for this call.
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

    /// The dimensions other than the time.
    pub(super) fn groupings(&self) -> impl Iterator<Item = &Dimension> {
        self.dimensions.iter().filter(|dimension| !dimension.is_the_time())
    }

    pub(super) fn measure_called(&self, name: &str) -> Option<&Measure> {
        self.measures.iter().find(|measure| measure.name == name)
    }

    /// Every column that an answer can have.
    pub(super) fn columns(&self) -> Vec<Column> {
        let figures = self.measures.iter().flat_map(|measure| {
            let aspects = Aspect::all_of(measure, true).iter();
            aspects.map(|aspect| aspect.column(measure, |label| label.text.to_string()))
        });
        self.dimensions.iter().map(|dimension| dimension.shown.clone()).chain(figures).collect()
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
