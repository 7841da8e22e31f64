//! Tests the errors and warnings that start-up and `check` report for a dataset's definition.

use enact::dataset::{Dimension, Measure, Outline, Question};
use enact::prelude::*;
use enact::sea_query::{Expr, ExprTrait};
use enact::{Builder, Environment};

use crate::desk::*;
use crate::input::builder;
use crate::open_dataset;

fn bare() -> Outline<Desk> {
    Outline::new("Order lines.", Source::per_tenant("lines", "team_id"))
}

fn sound() -> Outline<Desk> {
    bare().dimension(Dimension::date("day", "day")).measure(Measure::count("lines"))
}

fn size() -> Dimension {
    Dimension::number("size", "size")
}

fn findings(builder: Builder<Desk>) -> Vec<String> {
    let findings = builder.check().into_iter().map(|finding| finding.to_string());
    findings.filter(|text| !text.contains("snapshot")).collect()
}

#[tokio::test]
async fn an_invalid_dataset_definition_stops_development_and_in_production_disables_only_that_dataset()
 {
    macro_rules! refused {
        ($($outline:expr => $cause:expr;)*) => {$({
            open_dataset!(OrderLines, |it| it, $outline);
            let production = builder().environment(Environment::Production).dataset::<OrderLines>();
            let question = serde_json::json!({ "measures": ["lines"] });
            let question: Question<Desk, OrderLines> = serde_json::from_value(question).unwrap();
            let asked = production.build().unwrap().run(editor(), question).await;
            assert_eq!(asked.unwrap_err().code(), "not-found");

            let mistake = builder().dataset::<OrderLines>().build().unwrap_err().to_string();
            assert!(mistake.contains("`order-lines`: ") && mistake.contains($cause), "{mistake}");
        })*};
    }
    refused! {
        bare().dimension(Dimension::date("day", "day")) => "no measure";
        sound().measure(Measure::sum("value", "orders.value")) => "counted once for each row that points at it";
        sound().measure(Measure::sum("value", "price * quantity")) => "not a plain column of `lines`";
        sound().dimension(Dimension::text("name", "a\"; --")) => "not the plain name";
        sound().dimension(Dimension::text("name", "name").through("order id", Source::shared("orders"))) => "\"order id\" is not";
        sound().dimension(Dimension::text("name", "name").through("order_id", Source::shared("shop.orders"))) => "\"shop.orders\" is not";
        sound().dimension(Dimension::text("Name", "name")) => "Rename \"Name\"";
        sound().dimension(Dimension::text("lines", "name")) => "called `lines`";
        sound().measure(Measure::count("lines_change")) => "called `lines_change`";
        sound().dimension(Dimension::choice("state", "state", [""; 0])) => "has no values";
        sound().measure(Measure::ratio("share", "paid", "lines")) => "divides with `paid`";
        sound().measure(Measure::ratio("share", "lines", "share")) => "divides with `share`";
        sound().measure(Measure::ratio("share", "lines", "lines").when(Expr::cust("a"))) => "reads no rows";
        sound().measure(Measure::count("paid").money()) => "is a count";
        sound().measure(Measure::sum("weight", "weight").decimals(10)) => "more than 9 decimals";
        sound().measure(Measure::sum("total", "total").currency("€")) => "a code like `EUR`";
        sound().measure(Measure::percentile("p90", "weight", 90.0)) => "from 0 to 1";
        sound().measure(Measure::percentile("third", "weight", 1.0 / 3.0)) => "at most 4 decimals";
        sound().measure(Measure::avg("mean", "weight")).measure(Measure::share("share", "mean")) => "a count or a sum";
        sound().measure(Measure::running_total("so_far", "lines").decimals(2)) => "Declare those on `lines`";
        sound().measure(Measure::share("share", "lines").when(Expr::cust("a"))) => "Declare those on `lines`";
        sound().measure(Measure::share("share", "lines")).measure(Measure::ratio("odd", "share", "lines")) => "divides with `share`";
        bare().measure(Measure::count("lines")).measure(Measure::running_total("so_far", "lines")) => "has no time";
        sound().time_between("wait", "a", "b - 1") => "\"b - 1\" is not";
        sound().time_between("wait", "a", "b").expression("wait", Expr::col("a")) => "two computed columns";
        sound().dimension(Dimension::text("size", "size").band("small", ..3)) => "Make it `Dimension::number`";
        sound().dimension(size().band("small", ..=3).band("large", 3..)) => "overlaps \"small\"";
        sound().dimension(size().band("small", ..3).band("small", 3..)) => "is declared twice";
        sound().dimension(size().band("none", 3..3)) => "contains no number";
        sound().dimension(size().band("huge", 1e15..)) => "too many digits";
        sound().expression("end", Expr::col("a")).time_between("wait", "a", "end") => "`end` is a computed column";
        sound().drill_down(["title"]) => "lists `title`";
        sound().drill_down(["day", "day"]) => "lists `day` twice";
        sound().dimension(size().only_for_drill_down()) => "List it in `Outline::drill_down`";
    }
}

#[tokio::test]
async fn a_forbidden_column_is_found_under_any_name_and_in_a_condition() {
    macro_rules! found {
        ($outline:expr) => {{
            open_dataset!(Pay, |it| it.expose_all(), $outline);
            findings(builder().forbid_output_keys(["salary", "rows", "label"]).dataset::<Pay>())
        }};
    }
    assert_eq!(found!(sound()), [""; 0]);
    for findings in [
        found!(sound().measure(Measure::count("salary"))),
        found!(sound().measure(Measure::max("top", "salary"))),
        found!(sound().measure(Measure::median("typical", "salary"))),
        found!(
            sound()
                .expression("pay", Expr::col("salary").mul(12))
                .measure(Measure::sum("sum", "pay"))
        ),
        found!(sound().time_between("wait", "day", "salary").measure(Measure::sum("sum", "wait"))),
        found!(
            sound()
                .dimension(Dimension::number("pay", "salary").only_for_drill_down())
                .drill_down(["pay"])
        ),
        found!(sound().dimension(
            Dimension::text("band", "salary").through("user_id", Source::shared("users"))
        )),
        found!(sound().measure(Measure::count("rich").when(Expr::col("salary").gt(9)))),
        found!(
            sound().measure(Measure::count("rich").when(Expr::cust("coalesce(lines.Salary,0)>9")))
        ),
    ] {
        assert!(
            findings.concat().to_lowercase().contains("`pay`: models would read `salary`"),
            "{findings:?}"
        );
    }
}

#[tokio::test]
async fn check_warns_of_an_account_level_dataset_that_counts_no_rows_or_everyones() {
    fn own(cx: &Cx<Desk>) -> Result<Expr> {
        Ok(Expr::col("owner").eq(cx.user()?.id))
    }
    macro_rules! warning {
        ($outline:expr) => {{
            open_dataset!(Mine, |it| it.account_level(), $outline);
            findings(builder().dataset::<Mine>()).concat()
        }};
    }
    fn shared() -> Outline<Desk> {
        Outline::new("Rates.", Source::shared("rates"))
            .dimension(Dimension::date("day", "day"))
            .measure(Measure::count("rates"))
    }
    assert_eq!(
        [warning!(sound().scope_across_tenants(own)), warning!(shared().scope(own))],
        ["", ""]
    );
    assert!(warning!(sound().scope(own)).starts_with(
        "warning: `mine`: it is account-level, and outside a tenant it counts no rows"
    ));
    assert!(warning!(shared()).contains("everyone's rows"));
    let related =
        warning!(shared().scope(own).dimension(
            Dimension::text("project", "name").through("project_id", Project::source())
        ));
    assert!(related.contains("`project` is always null"), "{related}");
}
