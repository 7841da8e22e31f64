//! Datasets over the tables of the Chinook music store. A test compares their results with
//! DuckDB's.

use enact::dataset::{Capability, Dataset, Dimension, Measure, Outline};
use enact::prelude::*;
use enact::sea_query::{Expr, ExprTrait};

use super::app::{Ledger, clerk};

const CAPABILITIES: [Capability; 6] = [
    Capability::AllTime,
    Capability::Having,
    Capability::NullFilters,
    Capability::Other,
    Capability::TextSearch,
    Capability::Totals,
];

pub struct Invoices;

pub struct InvoiceLines;

pub struct Tracks;

fn of_the_team(table: &'static str) -> Source {
    Source::per_tenant(table, "team_id")
}

impl Dataset<Ledger> for Invoices {
    fn outline() -> Outline<Ledger> {
        let of_the_customer =
            |name| Dimension::text(name, name).through("customer", of_the_team("customer"));
        let size = Dimension::number("size", "total")
            .currency("USD")
            .band("small", ..1.98)
            .band("medium", 1.98..=5.94)
            .band("large", 10..);

        Outline::new("Invoices.", of_the_team("invoice"))
            .enable(CAPABILITIES)
            .zone(|_| Ok("America/Edmonton".to_owned()))
            .dimension(Dimension::instant("issued", "invoicedate"))
            .dimension(Dimension::text("country", "billingcountry"))
            .dimension(Dimension::text("state", "billingstate"))
            .dimension(Dimension::text("city", "billingcity"))
            .dimension(of_the_customer("lastname"))
            .dimension(of_the_customer("company"))
            .dimension(size)
            .measure(Measure::count("invoices"))
            .measure(Measure::count("large").when(Expr::col("total").gte(10)))
            .measure(Measure::count_distinct("customers", "customer"))
            .measure(Measure::sum("revenue", "total").currency("USD"))
            .measure(Measure::avg("average", "total").currency("USD"))
            .measure(Measure::min("smallest", "total").currency("USD"))
            .measure(Measure::max("largest", "total").currency("USD"))
            .measure(Measure::ratio("large_share", "large", "invoices").percent())
            .measure(Measure::ratio("per_customer", "revenue", "customers").currency("USD"))
            .measure(Measure::median("median", "total").currency("USD"))
            .measure(Measure::percentile("p25", "total", 0.25).currency("USD"))
            .measure(Measure::percentile("p90", "total", 0.9).currency("USD"))
            .measure(
                Measure::median("median_large", "total")
                    .currency("USD")
                    .when(Expr::col("total").gte(10)),
            )
            .measure(Measure::running_total("invoices_so_far", "invoices"))
            .measure(Measure::running_total("revenue_so_far", "revenue"))
            .measure(Measure::share("revenue_share", "revenue"))
    }

    async fn authorize(cx: &Cx<Ledger>) -> Result<()> {
        clerk(cx)
    }
}

impl Dataset<Ledger> for InvoiceLines {
    fn outline() -> Outline<Ledger> {
        let invoice = || of_the_team("invoice");

        // Every quantity in the store is 1, so a second product has a factor that varies.
        let bulk_quantity = Expr::col("quantity").add(Expr::col("track").modulo(4));

        Outline::new("The tracks on invoices.", of_the_team("invoiceline"))
            .enable(CAPABILITIES)
            .expression("line_total", Expr::col("unit_price").mul(Expr::col("quantity")))
            .expression("bulk_total", Expr::col("unit_price").mul(bulk_quantity))
            .dimension(Dimension::instant("issued", "invoicedate").through("invoice", invoice()))
            .dimension(Dimension::text("country", "billingcountry").through("invoice", invoice()))
            .dimension(
                Dimension::text("composer", "composer").through("track", Source::shared("track")),
            )
            .measure(Measure::sum("tracks", "quantity"))
            .measure(Measure::sum("revenue", "unit_price").currency("USD"))
            .measure(Measure::count_distinct("invoices", "invoice"))
            .measure(Measure::sum("billed", "line_total").currency("USD"))
            .measure(Measure::sum("bulk", "bulk_total").currency("USD"))
            .measure(Measure::median("median_bulk", "bulk_total").currency("USD"))
    }

    async fn authorize(cx: &Cx<Ledger>) -> Result<()> {
        clerk(cx)
    }
}

impl Dataset<Ledger> for Tracks {
    fn outline() -> Outline<Ledger> {
        let length = Dimension::number("length", "milliseconds")
            .band("short", ..180_000)
            .band("ordinary", 180_000..360_000)
            .band("long", 360_000..);

        Outline::new("The tracks that the store sells.", of_the_team("track"))
            .enable(CAPABILITIES)
            .dimension(Dimension::text("composer", "composer"))
            .dimension(Dimension::number("genre", "genre"))
            .dimension(length)
            .measure(Measure::count("tracks"))
            .measure(Measure::share("share", "tracks"))
            .measure(Measure::median("median_length", "milliseconds"))
            .measure(Measure::percentile("p1_length", "milliseconds", 0.01))
            .measure(Measure::percentile("p999_length", "milliseconds", 0.999))
            .measure(Measure::percentile("p95_bytes", "bytes", 0.95))
    }

    async fn authorize(cx: &Cx<Ledger>) -> Result<()> {
        clerk(cx)
    }
}
