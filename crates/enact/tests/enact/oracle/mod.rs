//! A reference implementation for datasets. It generates random sales and random queries, and
//! computes the results that `docs/reference/dataset-queries.md` specifies by counting in memory.
//!
//! It shares no code with Enact: time zones come from a different library, date arithmetic steps
//! through the calendar one day at a time, and figures are exact fractions.

mod answers;
mod calendar;
mod comparison;
mod coverage;
mod datasets;
mod dimensions;
mod drill_down;
mod figures;
mod filters;
mod fraction;
mod measures;
mod question;
mod random;
mod random_questions;
mod rows;
mod selection;

pub use answers::Answer;
pub use calendar::NOW;
pub use comparison::{Verdict, expect_csv, expect_same};
pub use coverage::Coverage;
pub use datasets::{Dataset, FIRST_RELEASE, WITH_EVERY_CAPABILITY};
pub use drill_down::DrillDown;
pub use question::Case;
pub use random_questions::random_case;
pub use rows::{Sale, Shipment, random_sales, random_shipments};
