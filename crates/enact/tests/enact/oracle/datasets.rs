//! What each test dataset offers. `engines/sales.rs` and `engines/deals.rs` define them for Enact.

use chrono::Weekday;

pub struct Dataset {
    pub action: &'static str,
    /// The first of these is the default.
    pub times: &'static [TimeDimension],
    pub week_start: Weekday,
    pub max_rows: usize,
    /// Whether it also has the later dimensions and measures, and a drill-down.
    pub has_every_capability: bool,
}

#[derive(Clone, Copy)]
pub struct TimeDimension {
    /// The name that queries use.
    pub name: &'static str,
    /// The name that `dimensions::time_dimension` knows it by.
    pub reads: &'static str,
}

const SOLD: TimeDimension = TimeDimension { name: "sold", reads: "sold" };
const DUE: TimeDimension = TimeDimension { name: "due", reads: "due" };
const SHIPPED: TimeDimension = TimeDimension { name: "shipped", reads: "shipped" };

const SALES: Dataset = Dataset {
    action: "sales",
    times: &[SOLD],
    week_start: Weekday::Mon,
    max_rows: 500,
    has_every_capability: false,
};

const DEALS: Dataset = Dataset {
    action: "deals",
    times: &[SOLD, DUE, SHIPPED],
    week_start: Weekday::Mon,
    max_rows: 120,
    has_every_capability: true,
};

/// Datasets that enable no capability. One that is listed more often is asked more often.
pub static FIRST_RELEASE: [Dataset; 4] = [
    SALES,
    SALES,
    SALES,
    Dataset { action: "due", times: &[TimeDimension { name: "sold", reads: "due" }], ..SALES },
];

pub static WITH_EVERY_CAPABILITY: [Dataset; 8] = [
    DEALS,
    DEALS,
    DEALS,
    DEALS,
    SUNDAY_DEALS,
    SUNDAY_DEALS,
    SUNDAY_DEALS,
    Dataset { action: "timeless-deals", times: &[], ..DEALS },
];

const SUNDAY_DEALS: Dataset =
    Dataset { action: "sunday-deals", times: &[SOLD], week_start: Weekday::Sun, ..DEALS };

const FIRST_DIMENSIONS: [&str; 5] = ["region", "status", "paid", "project", "owner"];

const LATER_DIMENSIONS: [&str; 6] = ["quantity", "weight", "fee", "size", "price_band", "speed"];

const FIRST_MEASURES: [&str; 12] = [
    "sales",
    "won",
    "regions",
    "units",
    "avg_units",
    "least",
    "dearest",
    "revenue",
    "settled",
    "avg_price",
    "win_rate",
    "odd",
];

const LATER_MEASURES: [&str; 20] = [
    "paid_projects",
    "median_units",
    "p7_units",
    "median_price",
    "p90_price",
    "median_won_price",
    "p25_paid_weight",
    "price_per_unit",
    "won_per_project",
    "turnover",
    "median_amount",
    "median_wait",
    "total_wait",
    "avg_lateness",
    "sales_so_far",
    "revenue_so_far",
    "settled_so_far",
    "won_share",
    "units_share",
    "turnover_share",
];

const DRILL_DOWN_COLUMNS: [&str; 9] =
    ["deal", "region", "paid", "project", "size", "fee", "amount", "wait", "closed"];

impl Dataset {
    pub fn dimensions(&self) -> Vec<&'static str> {
        let later: &[&str] = if self.has_every_capability { &LATER_DIMENSIONS } else { &[] };
        [&FIRST_DIMENSIONS, later].concat()
    }

    pub fn measures(&self) -> Vec<&'static str> {
        let later: &[&str] = if self.has_every_capability { &LATER_MEASURES } else { &[] };
        [&FIRST_MEASURES, later].concat()
    }

    pub fn drill_down_columns(&self) -> Vec<&'static str> {
        let times = self.times.iter().map(|time| time.name);
        DRILL_DOWN_COLUMNS.into_iter().chain(times).collect()
    }
}
