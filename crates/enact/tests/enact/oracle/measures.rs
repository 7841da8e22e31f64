//! What each measure of the test datasets reads from a sale, and how it combines the values.

use chrono::NaiveTime;

use super::fraction::Fraction;
use super::rows::Sale;

/// A column of numbers. `read` gives a whole number, which is the value multiplied by `scale`.
#[derive(Clone, Copy)]
pub struct Column {
    pub read: fn(&Sale) -> Option<i64>,
    pub scale: i64,
}

#[derive(Clone, Copy)]
pub enum Formula {
    Count,
    DistinctRegions,
    DistinctProjects,
    Sum(Column),
    Average(Column),
    Min(Column),
    Max(Column),
    Percentile { column: Column, percent: i64 },
    Ratio(&'static str, &'static str),
    RunningTotal(&'static str),
    Share(&'static str),
}

#[derive(Clone, Copy)]
pub struct Measure {
    pub formula: Formula,
    pub when: fn(&Sale) -> bool,
    /// Whether the result shows the value rounded to cents.
    pub is_money: bool,
}

pub const ID: Column = Column { read: |sale| Some(sale.id), scale: 1 };
pub const UNITS: Column = Column { read: |sale| sale.units, scale: 1 };
pub const PRICE: Column = Column { read: |sale| sale.cents, scale: 100 };
pub const FEE: Column = Column { read: |sale| sale.visible_shipment()?.fee_cents, scale: 100 };
pub const LINE_TOTAL: Column = Column { read: |sale| Some(sale.cents? * sale.units?), scale: 100 };

/// Kilograms, which the table has to three decimal places and the datasets round to two.
pub const WEIGHT: Column = Column { read: |sale| Some((sale.grams? + 5) / 10), scale: 100 };

pub const TIME_TO_CLOSE: Column =
    Column { read: |sale| Some(sale.closed_at?.timestamp() - sale.sold_at?.timestamp()), scale: 1 };

const LATENESS: Column = Column {
    read: |sale| {
        let due = sale.due?.and_time(NaiveTime::MIN).and_utc();
        Some(sale.closed_at?.timestamp() - due.timestamp())
    },
    scale: 1,
};

const UNITS_AS_CENTS: Column = Column { scale: 100, ..UNITS };

impl Column {
    pub fn value(self, sale: &Sale) -> Option<Fraction> {
        (self.read)(sale).map(|scaled| Fraction::new(scaled, self.scale))
    }
}

impl Measure {
    pub fn named(name: &str) -> Self {
        use Formula::*;

        let percentile = |column, percent| Self::of(Percentile { column, percent });

        match name {
            "sales" => Self::of(Count),
            "won" => Self::of(Count).when(is_won),
            "regions" => Self::of(DistinctRegions),
            "units" => Self::of(Sum(UNITS)),
            "avg_units" => Self::of(Average(UNITS)),
            "least" => Self::of(Min(UNITS)),
            "dearest" => Self::of(Max(PRICE)).money(),
            "revenue" => Self::of(Sum(PRICE)).money(),
            "settled" => Self::of(Sum(UNITS_AS_CENTS)).when(is_settled).money(),
            "avg_price" => Self::of(Average(PRICE)).money(),
            "win_rate" => Self::of(Ratio("won", "sales")),
            "odd" => Self::of(Ratio("revenue", "avg_units")),

            "paid_projects" => Self::of(DistinctProjects).when(is_paid),
            "median_units" => percentile(UNITS, 50),
            "p7_units" => percentile(UNITS, 7),
            "median_price" => percentile(PRICE, 50).money(),
            "p90_price" => percentile(PRICE, 90).money(),
            "median_won_price" => percentile(PRICE, 50).when(is_won).money(),
            "p25_paid_weight" => percentile(WEIGHT, 25).when(is_paid),
            "price_per_unit" => Self::of(Ratio("p90_price", "median_units")).money(),
            "won_per_project" => Self::of(Ratio("won", "paid_projects")),
            "turnover" => Self::of(Sum(LINE_TOTAL)).money(),
            "median_amount" => percentile(LINE_TOTAL, 50).money(),
            "median_wait" => percentile(TIME_TO_CLOSE, 50),
            "total_wait" => Self::of(Sum(TIME_TO_CLOSE)),
            "avg_lateness" => Self::of(Average(LATENESS)),
            "sales_so_far" => Self::of(RunningTotal("sales")),
            "revenue_so_far" => Self::of(RunningTotal("revenue")).money(),
            "settled_so_far" => Self::of(RunningTotal("settled")).money(),
            "won_share" => Self::of(Share("won")),
            "units_share" => Self::of(Share("units")),
            "turnover_share" => Self::of(Share("turnover")),
            _ => panic!("there is no measure `{name}`"),
        }
    }

    pub fn is_running_total(self) -> bool {
        matches!(self.formula, Formula::RunningTotal(_))
    }

    pub fn is_share(self) -> bool {
        matches!(self.formula, Formula::Share(_))
    }

    pub fn is_percentile(self) -> bool {
        matches!(self.formula, Formula::Percentile { .. })
    }

    /// Returns whether `compare` adds columns for this measure.
    pub fn is_compared(self) -> bool {
        !matches!(self.formula, Formula::Ratio(..) | Formula::Share(_))
    }

    /// Returns whether a drill-down into this measure lists the sale.
    pub fn covers(self, sale: &Sale) -> bool {
        match self.formula {
            Formula::Ratio(dividend, divisor) => {
                Self::named(dividend).covers(sale) || Self::named(divisor).covers(sale)
            }
            Formula::RunningTotal(base) | Formula::Share(base) => Self::named(base).covers(sale),
            Formula::Count => (self.when)(sale),
            Formula::DistinctRegions => (self.when)(sale) && sale.region.is_some(),
            Formula::DistinctProjects => (self.when)(sale) && sale.project.is_some(),
            Formula::Sum(column)
            | Formula::Average(column)
            | Formula::Min(column)
            | Formula::Max(column)
            | Formula::Percentile { column, .. } => {
                (self.when)(sale) && column.value(sale).is_some()
            }
        }
    }

    /// Returns the measure that gives a group's size when this one comes first in a query.
    pub fn for_size(self) -> Self {
        match self.formula {
            Formula::Count | Formula::Sum(_) => self,
            Formula::RunningTotal(base) | Formula::Share(base) => Self::named(base),
            _ => Self::of(Formula::Count),
        }
    }

    fn of(formula: Formula) -> Self {
        Self { formula, when: |_| true, is_money: false }
    }

    fn when(self, when: fn(&Sale) -> bool) -> Self {
        Self { when, ..self }
    }

    fn money(self) -> Self {
        Self { is_money: true, ..self }
    }
}

fn is_won(sale: &Sale) -> bool {
    sale.status == Some("won")
}

fn is_paid(sale: &Sale) -> bool {
    sale.paid == Some(true)
}

fn is_settled(sale: &Sale) -> bool {
    sale.units.is_some_and(|units| (is_paid(sale) || units < 0) && units != 3)
}
