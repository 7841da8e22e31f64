//! A dataset over many orders, whose queries are timed against the equivalent hand-written SQL.

mod by_hand;
mod medians;
mod questions;
mod table;
mod timing;

use enact::dataset::{Capability, Dataset, Dimension, Measure, Outline, Question};
use enact::prelude::*;

pub use self::table::fill;
pub use self::timing::time;
use super::Engine;
use super::app::{Ledger, clerk};

pub struct Orders;

impl Dataset<Ledger> for Orders {
    fn outline() -> Outline<Ledger> {
        let product = Dimension::text("product", "name")
            .through("product_id", Source::per_tenant("products", "team_id"));

        Outline::new("Orders.", Source::per_tenant("orders", "team_id"))
            .zone(|_| Ok(table::ZONE.name().to_owned()))
            .dimension(Dimension::instant("placed", "placed_at"))
            .dimension(Dimension::choice("status", "status", ["open", "paid", "void"]))
            .dimension(product)
            .dimension(Dimension::number("id", "id").only_for_drill_down())
            .dimension(Dimension::number("amount", "cents").minor_units().only_for_drill_down())
            .measure(Measure::count("orders"))
            .measure(Measure::sum("revenue", "cents").minor_units())
            .measure(Measure::median("median_cents", "cents"))
            .measure(Measure::median("median_milligrams", "milligrams"))
            .measure(Measure::running_total("revenue_so_far", "revenue"))
            .drill_down(["id", "placed", "status", "product", "amount"])
            .enable([Capability::CsvExport])
    }

    fn declare(
        action: Declare<Ledger, Question<Ledger, Self>>,
    ) -> Declare<Ledger, Question<Ledger, Self>> {
        action.expose_web().expose_mcp()
    }

    async fn authorize(cx: &Cx<Ledger>) -> Result<()> {
        clerk(cx)
    }
}
