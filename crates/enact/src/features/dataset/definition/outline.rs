//! [`Outline`], the definition of a dataset.

use std::fmt;

use chrono::Weekday;
use sea_query::{Expr, SelectStatement};

use super::capability::Capability;
use super::dimension::Dimension;
use super::measure::Measure;
use super::{ComputedColumn, Definition};
use crate::base::error::Result;
use crate::core::app::App;
use crate::core::cx::Cx;
use crate::db::source::Source;
use crate::features::dataset::Dataset;
use crate::features::dataset::time::LocalTime;
use crate::features::dataset::time::zone::Zone;
use crate::features::table::DEFAULT_MAX_ROWS;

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
    pub(crate) definition: Definition,
    scopes: Vec<Hook<A, Expr>>,
    week_start: Option<Hook<A, Weekday>>,
    zone: Option<Hook<A, String>>,
}

impl<A: App> Outline<A> {
    /// Creates a definition that covers the rows of a table or view that are in the scope of
    /// `source`. The `description` tells models what one row represents.
    pub fn new(description: impl Into<String>, source: Source) -> Self {
        let definition = Definition {
            description: description.into(),
            source,
            dimensions: Vec::new(),
            measures: Vec::new(),
            computed_columns: Vec::new(),
            capabilities: Vec::new(),
            drill_down: Vec::new(),
            max_rows: DEFAULT_MAX_ROWS,
            has_scope: false,
            crosses_tenants: false,
            has_week_start: false,
        };
        Self { definition, scopes: Vec::new(), week_start: None, zone: None }
    }

    /// Adds a dimension, by which callers can group and filter the rows.
    pub fn dimension(mut self, dimension: Dimension) -> Self {
        self.definition.dimensions.push(dimension);
        self
    }

    /// Adds a measure, which is a number that callers can ask for.
    pub fn measure(mut self, measure: Measure) -> Self {
        self.definition.measures.push(measure);
        self
    }

    /// Gives a name to an SQL expression over the columns of the dataset's own table. Measures and
    /// dimensions can then use that name as their column, but other SQL expressions cannot.
    ///
    /// ```
    /// # use example_notes::*;
    /// use enact::Source;
    /// use enact::dataset::{Measure, Outline};
    /// use enact::sea_query::{Expr, ExprTrait};
    ///
    /// # fn main() {
    /// let definition = Outline::<Notes>::new("Order lines.", Source::shared("lines"))
    ///     .expression("line_total", Expr::col("price").mul(Expr::col("quantity")))
    ///     .measure(Measure::sum("revenue", "line_total").currency("EUR"));
    /// # }
    /// ```
    #[doc(alias = "computed", alias = "formula")]
    pub fn expression(mut self, name: &'static str, expression: Expr) -> Self {
        self.definition.computed_columns.push((name, ComputedColumn::Expression(expression)));
        self
    }

    /// Gives a name to the time from the column `from` to the column `to`, which hold timestamps or
    /// dates. Measures and dimensions can then use that name as their column, and their values are
    /// shown as durations.
    ///
    /// ```
    /// # use example_notes::*;
    /// use enact::Source;
    /// use enact::dataset::{Measure, Outline};
    ///
    /// # fn main() {
    /// let definition = Outline::<Notes>::new("Tickets.", Source::shared("tickets"))
    ///     .time_between("time_to_close", "opened_at", "closed_at")
    ///     .measure(Measure::median("median_time_to_close", "time_to_close"));
    /// # }
    /// ```
    ///
    /// The value is a whole number of seconds, or null if either column is null.
    #[doc(alias = "duration", alias = "interval", alias = "datediff")]
    pub fn time_between(
        mut self,
        name: &'static str,
        from: &'static str,
        to: &'static str,
    ) -> Self {
        self.definition.computed_columns.push((name, ComputedColumn::TimeBetween(from, to)));
        self
    }

    /// Offers these optional parts of a query to callers. [`Capability`] has an example.
    pub fn enable(mut self, capabilities: impl IntoIterator<Item = Capability>) -> Self {
        self.definition.capabilities.extend(capabilities);
        self
    }

    /// Lets callers list the rows behind a figure, with the named dimensions as columns.
    ///
    /// ```
    /// # use example_notes::*;
    /// use enact::Source;
    /// use enact::dataset::{Dimension, Measure, Outline};
    ///
    /// # fn main() {
    /// let definition = Outline::<Notes>::new("Tickets.", Source::shared("tickets"))
    ///     .dimension(Dimension::instant("opened", "opened_at"))
    ///     .dimension(Dimension::text("subject", "subject").only_for_drill_down())
    ///     .measure(Measure::count("tickets"))
    ///     .drill_down(["subject", "opened"]);
    /// # }
    /// ```
    ///
    /// The rows come from the same scope as the figures. They are sorted by time if the query has a
    /// period, and then by the source's [primary key](Source::keyed_by), so a view must have that
    /// column too.
    #[doc(alias = "drill_through", alias = "details")]
    pub fn drill_down(mut self, dimensions: impl IntoIterator<Item = &'static str>) -> Self {
        self.definition.drill_down.extend(dimensions);
        self
    }

    /// Adds a condition that every row must meet, such as belonging to the caller. The condition
    /// can only narrow the rows that the source allows.
    ///
    /// If `scope` returns an error, the call ends with that error.
    #[doc(alias = "filter", alias = "where")]
    pub fn scope(mut self, scope: impl Fn(&Cx<A>) -> Result<Expr> + Send + Sync + 'static) -> Self {
        self.scopes.push(Box::new(scope));
        self.definition.has_scope = true;
        self
    }

    /// Adds a [`scope`](Self::scope) that lets an account-level dataset count the rows of several
    /// tenants.
    ///
    /// In a call that has no tenant, this condition replaces the source's tenant condition. It is
    /// then the only thing that keeps other tenants' rows out of the result.
    pub fn scope_across_tenants(
        mut self,
        scope: impl Fn(&Cx<A>) -> Result<Expr> + Send + Sync + 'static,
    ) -> Self {
        self.definition.crosses_tenants = true;
        self.scope(scope)
    }

    /// Sets the time zone in which days are counted. The default is UTC.
    ///
    /// The function returns an IANA name, such as `Europe/Berlin`. The call fails if the function
    /// returns an error or an unknown name.
    #[doc(alias = "timezone", alias = "time_zone")]
    pub fn zone(self, zone: impl Fn(&Cx<A>) -> Result<String> + Send + Sync + 'static) -> Self {
        Self { zone: Some(Box::new(zone)), ..self }
    }

    /// Sets the day on which weeks start. The default is Monday.
    ///
    /// ```
    /// # use example_notes::*;
    /// use enact::Source;
    /// use enact::chrono::Weekday;
    /// use enact::dataset::Outline;
    ///
    /// # fn main() {
    /// let definition = Outline::<Notes>::new("Orders.", Source::shared("orders"))
    ///     .week_start(|_cx| Ok(Weekday::Sun));
    /// # }
    /// ```
    ///
    /// The function gets the call's context, so each tenant can have its own setting. If it returns
    /// an error, the call ends with that error.
    #[doc(alias = "sunday", alias = "first_day_of_week")]
    pub fn week_start(
        mut self,
        day: impl Fn(&Cx<A>) -> Result<Weekday> + Send + Sync + 'static,
    ) -> Self {
        self.definition.has_week_start = true;
        Self { week_start: Some(Box::new(day)), ..self }
    }

    /// Sets the largest number of rows in a result. The default is 500, and the number is clamped
    /// to the range from 1 to 5,000.
    ///
    /// A query without a `grain` returns at most 50 rows, unless its `limit` asks for more. A query
    /// with a `grain` is invalid if its period has more time buckets than this maximum.
    pub fn max_rows(mut self, rows: usize) -> Self {
        self.definition.max_rows = rows.clamp(1, HIGHEST_MAX_ROWS);
        self
    }

    /// Returns the complete definition of the dataset `D`.
    pub(crate) fn of<D: Dataset<A>>() -> Self {
        let mut outline = D::outline();
        outline.definition.inherit_formats();
        outline
    }

    /// Returns the dataset's time zone, first day of the week and current date for this call.
    pub(crate) fn local_time_for(&self, cx: &Cx<A>) -> Result<LocalTime> {
        let zone = self.zone.as_ref().map_or(Ok(Zone::UTC), |zone| Zone::named(&zone(cx)?))?;
        let week_start = self.week_start.as_ref().map_or(Ok(Weekday::Mon), |day| day(cx))?;
        let today = zone.day_at(cx.now().timestamp())?;

        Ok(LocalTime { zone, week_start, today })
    }

    /// Returns a `SELECT` of the rows that are in scope for this call, with no columns yet.
    pub(crate) fn rows_for(&self, cx: &Cx<A>) -> Result<SelectStatement> {
        let Definition { source, crosses_tenants, .. } = &self.definition;
        let mut rows = match cx.tenant().is_err() && *crosses_tenants {
            true => cx.rows_in_scope(&source.clone().across_tenants()),
            false => cx.rows_in_scope(source),
        };

        for scope in &self.scopes {
            rows.and_where(Expr::tuple([scope(cx)?]));
        }
        Ok(rows)
    }
}

impl<A: App> fmt::Debug for Outline<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Outline")
            .field("source", &self.definition.source)
            .field("dimensions", &self.definition.dimensions)
            .field("measures", &self.definition.measures)
            .finish_non_exhaustive()
    }
}
