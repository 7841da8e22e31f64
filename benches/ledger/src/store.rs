//! Datasets over the tables of the Chinook music store. A test compares their results with
//! DuckDB's.

use enact::dataset::{Dataset, Dimension, Measure, Outline};
use enact::prelude::*;
use enact::sea_query::{Expr, ExprTrait};

use super::app::{Ledger, clerk};

pub struct Invoices;

pub struct InvoiceLines;

fn of_the_team(table: &'static str) -> Source {
    Source::per_tenant(table, "team_id")
}

impl Dataset<Ledger> for Invoices {
    fn outline() -> Outline<Ledger> {
        let of_the_customer =
            |name| Dimension::text(name, name).through("customer", of_the_team("customer"));
        Outline::new("Invoices.", of_the_team("invoice"))
            .zone(|_| Ok("America/Edmonton".to_owned()))
            .dimension(Dimension::instant("issued", "invoicedate"))
            .dimension(Dimension::text("country", "billingcountry"))
            .dimension(Dimension::text("state", "billingstate"))
            .dimension(Dimension::text("city", "billingcity"))
            .dimension(of_the_customer("lastname"))
            .dimension(of_the_customer("company"))
            .measure(Measure::count("invoices"))
            .measure(Measure::count("large").when(Expr::col("total").gte(10)))
            .measure(Measure::count_distinct("customers", "customer"))
            .measure(Measure::sum("revenue", "total").currency("USD"))
            .measure(Measure::avg("average", "total").currency("USD"))
            .measure(Measure::min("smallest", "total").currency("USD"))
            .measure(Measure::max("largest", "total").currency("USD"))
            .measure(Measure::ratio("large_share", "large", "invoices").percent())
            .measure(Measure::ratio("per_customer", "revenue", "customers").currency("USD"))
    }

    async fn authorize(cx: &Cx<Ledger>) -> Result<()> {
        clerk(cx)
    }
}

impl Dataset<Ledger> for InvoiceLines {
    fn outline() -> Outline<Ledger> {
        let invoice = || of_the_team("invoice");
        Outline::new("The tracks on invoices.", of_the_team("invoiceline"))
            .dimension(Dimension::instant("issued", "invoicedate").through("invoice", invoice()))
            .dimension(Dimension::text("country", "billingcountry").through("invoice", invoice()))
            .dimension(
                Dimension::text("composer", "composer").through("track", Source::shared("track")),
            )
            .measure(Measure::sum("tracks", "quantity"))
            .measure(Measure::sum("revenue", "unit_price").currency("USD"))
            .measure(Measure::count_distinct("invoices", "invoice"))
    }

    async fn authorize(cx: &Cx<Ledger>) -> Result<()> {
        clerk(cx)
    }
}
