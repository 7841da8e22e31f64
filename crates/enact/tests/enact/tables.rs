//! Tests the `Table` output of a Read: its format, its chart, and how it is drawn and exported.

use std::cell::RefCell;
use std::process::Command;

use enact::prelude::*;
use enact::table::{Column, Row, Table};
use enact::{Caller, Surface};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::desk::*;
use crate::input::builder;
use crate::open_action;
use crate::requests::{post, rpc};

thread_local! {
    /// A thread-local is enough, because each test runs all of its tasks on its own thread.
    static DECLARED: RefCell<(Vec<Column>, Vec<Value>)> = const { RefCell::new((Vec::new(), Vec::new())) };
}

#[derive(Serialize, JsonSchema)]
struct Loose(Value);

impl Row for Loose {
    fn columns() -> Vec<Column> {
        DECLARED.with_borrow(|(columns, _)| columns.clone())
    }
}

/// Show a table.
#[derive(Deserialize, JsonSchema)]
struct Show;

open_action! {
    Show: Read => Table<Loose>, |action| action.expose_all(),
    async fn handle(self, _: &Cx<Desk>) -> Result<Table<Loose>> {
        let rows = DECLARED.with_borrow(|(_, rows)| rows.clone());
        Ok(Table::new(rows.into_iter().map(Loose)).caption(Sentence::new("shown", "Shown\u{1b}[2J")))
    }
}

async fn showing(columns: Vec<Column>, rows: Value) -> Running {
    DECLARED.set((columns, serde_json::from_value(rows).unwrap()));
    start_with(|builder| builder.add::<Show>().lines("ar", "shown = معروض\nname = الاسم")).await
}

async fn shown(desk: &Running) -> Value {
    desk.http(EDITOR).call("show", json!({})).await.output().clone()
}

fn name_and_total() -> Vec<Column> {
    vec![
        Column::text("name", Sentence::new("name", "Name")),
        Column::money("total", "Total").currency("EUR"),
    ]
}

const RUN: &str = "run show --as 1 --tenant acme";

#[tokio::test]
async fn only_declared_columns_are_returned_and_every_surface_gets_the_same_table() {
    let rows = json!([
        { "total": "12.50", "name": "Ana", "password": "hunter2" },
        { "name": { "password": "hunter2" }, "total": ["hunter2"] },
        { "name": 7 },
    ]);
    let desk = showing(name_and_total(), rows).await;
    let expected = json!({
        "columns": [
            { "key": "name", "label": "Name", "type": "text" },
            { "key": "total", "label": "Total", "type": "money", "currency": "EUR" },
        ],
        "rows": [{ "name": "Ana", "total": 12.5 }, { "name": null, "total": null }, { "name": "7", "total": null }],
        "truncated": false,
        "chart": { "type": "bar", "x": "name", "y": ["total"] },
        "caption": "Shown\u{1b}[2J",
    });
    assert_eq!(shown(&desk).await, expected);
    assert_eq!(*desk.mcp(EDITOR).call("show", json!({})).await.output(), expected);
    let printed = desk.shell(&format!("{RUN} --json")).await.stdout;
    assert_eq!(serde_json::from_str::<Value>(&printed).unwrap(), expected);

    let token = desk.token(&EDITOR, every_ability().bound_to(ACME)).await;
    let tools =
        rpc("/mcp/t/acme", "tools/list", json!({})).bearer(&token).to(&desk.router).await.json;
    let tool =
        tools["result"]["tools"].as_array().unwrap().iter().find(|tool| tool["name"] == "show");
    jsonschema::validate(&tool.unwrap()["outputSchema"], &expected).unwrap();
    assert!(!jsonschema::is_valid(&tool.unwrap()["outputSchema"], &json!({ "rows": [] })));

    let arabic = desk
        .on(Surface::Http, Caller::session(OUTSIDER).in_tenant(3))
        .call("show", json!({}))
        .await;
    assert_eq!(
        [&arabic.output()["caption"], &arabic.output()["columns"][0]["label"]],
        ["معروض", "الاسم"]
    );
}

#[tokio::test]
async fn a_table_is_limited_to_500_rows_and_1000_characters_and_takes_no_more_than_it_needs() {
    let desk =
        showing(name_and_total(), vec![json!({ "name": "é".repeat(1001) }); 501].into()).await;
    let table = shown(&desk).await;
    assert_eq!((table["rows"].as_array().unwrap().len(), &table["truncated"]), (500, &json!(true)));
    assert_eq!(table["rows"][0]["name"], "é".repeat(999) + "…");
    assert_eq!(
        desk.shell(&format!("{RUN} --csv")).await.stderr,
        "There are more rows than these 500.\n"
    );

    let mut taken = 0;
    assert!(
        Table::new(std::iter::repeat_with(|| Loose(json!({}))).inspect(|_| taken += 1))
            .is_truncated()
    );
    assert_eq!(taken, enact::table::FETCH_LIMIT);
    assert!(!Table::new((0..500).map(|_| Loose(json!({})))).is_truncated());

    let longer = Table::with_max_rows(800, (0..801).map(|_| Loose(json!({}))));
    assert_eq!((longer.rows().len(), longer.is_truncated()), (800, true));
}

#[tokio::test]
async fn a_value_of_the_wrong_type_fails_the_call_and_names_its_column() {
    let desk = showing(name_and_total(), json!([])).await;
    for (column, good, bad) in [
        (Column::integer("cell", ""), json!(3.0), json!(3.5)),
        (Column::number("cell", ""), json!("-1e3"), json!("=1+1")),
        (Column::money("cell", ""), json!("0.10"), json!("\"1\"")),
        (Column::percent("cell", ""), json!(0.5), json!(true)),
        (Column::date("cell", ""), json!("2026-01-31"), json!("31.01.2026")),
        (Column::datetime("cell", ""), json!("2026-01-31T09:30:00Z"), json!("2026-01-31")),
        (Column::boolean("cell", ""), json!(false), json!("no")),
    ] {
        DECLARED.set((vec![column.clone()], vec![json!({ "cell": good })]));
        assert!(!shown(&desk).await["rows"][0]["cell"].is_null());
        DECLARED.set((vec![column], vec![json!({ "cell": bad })]));
        let reply = desk.http(EDITOR).call("show", json!({})).await;
        assert_cause::<()>(Err(reply.error().clone()), "the column `cell` is not of its type");
    }
}

#[tokio::test]
async fn the_kind_of_chart_follows_from_the_tables_shape() {
    let desk = showing(name_and_total(), json!([])).await;
    let column = |key: &'static str| match key {
        "text" => Column::text(key, ""),
        "date" => Column::date(key, ""),
        "share" => Column::percent(key, ""),
        "eur" => Column::money(key, "").currency("EUR"),
        "usd" => Column::money(key, "").currency("USD"),
        _ => Column::integer(key, ""),
    };
    let none = json!({ "type": "none", "x": null, "y": [] });
    for (keys, rows, chart) in [
        ("a share b", 1, json!({ "type": "metric", "x": null, "y": ["a", "b"] })),
        ("date eur usd", 200, json!({ "type": "line", "x": "date", "y": ["eur"] })),
        ("text share a", 50, json!({ "type": "bar", "x": "text", "y": ["share"] })),
        ("text a", 51, none.clone()),
        ("text a", 0, none.clone()),
        ("a b", 2, none.clone()),
        ("a text", 1, none.clone()),
        ("date text a", 3, none.clone()),
        ("text", 3, none.clone()),
    ] {
        DECLARED.set((keys.split(' ').map(column).collect(), vec![json!({}); rows]));
        assert_eq!(shown(&desk).await["chart"], chart, "{keys} in {rows} rows");
    }
}

#[tokio::test]
async fn invalid_columns_stop_start_up_and_forbidden_keys_are_compared_only_with_columns() {
    #[derive(Serialize, JsonSchema)]
    struct Person {
        name: String,
        salary: i64,
        more: Value,
    }
    impl Row for Person {
        fn columns() -> Vec<Column> {
            Loose::columns()
        }
    }
    /// List people.
    #[derive(Deserialize, JsonSchema)]
    struct People;
    open_action! {
        People: Read => Table<Person>, |action| action.expose_all(),
        async fn handle(self, _: &Cx<Desk>) -> Result<Table<Person>> {
            Ok(Table::new([]))
        }
    }
    let built = |keys: &[&'static str]| {
        DECLARED.set((keys.iter().map(|key| Column::text(key, "")).collect(), Vec::new()));
        let builder = builder().forbid_output_keys(["salary", "key", "rows"]).add::<People>();
        builder.build().map(drop).map_err(|error| error.to_string())
    };
    assert_eq!(built(&["name"]), Ok(()));
    for (keys, cause) in [
        (&["name", "salary"][..], "`people`: models would read `salary`"),
        (&["nmae"], "`people`: its table has the column `nmae`, and its rows have no such field"),
        (&["name", "name"], "two columns of its table are called `name`"),
        (&[], "no columns"),
    ] {
        assert!(built(keys).unwrap_err().contains(cause), "{:?}", built(keys));
    }
}

#[tokio::test]
async fn the_terminal_draws_a_table_and_no_cell_can_send_it_control_characters() {
    let mut columns = name_and_total();
    columns.extend([Column::percent("share", "Share"), Column::number("mean", "Mean\u{7}")]);
    let rows = json!([
        { "name": "Zoë 東京", "total": "1200.50", "share": 0.256, "mean": 1.0 / 3.0 },
        { "name": "\u{1b}[2J\u{9b}\u{202e}\n", "total": -3, "mean": 2.5 },
    ]);
    let drawn = showing(columns, rows).await.shell(RUN).await.stdout;
    let expected = r"Shown\u001b[2J
┌─────────────────────────┬─────────────┬───────┬────────────┐
│ Name                    ┆ Total (EUR) ┆ Share ┆ Mean\u0007 │
╞═════════════════════════╪═════════════╪═══════╪════════════╡
│ Zoë 東京                ┆     1200.50 ┆ 25.6% ┆     0.3333 │
│ \u001b[2J\u009b\u202e\n ┆          -3 ┆       ┆        2.5 │
└─────────────────────────┴─────────────┴───────┴────────────┘
";
    assert_eq!(drawn, expected);
}

const NAMES: [&str; 11] = [
    "Zoë, \"Ünal\" 東京",
    "=1+1",
    "+1+1",
    "-1+1",
    "@SUM(1,1)",
    "\t=1+1",
    " \r=1+1",
    "a;=1+1;",
    "a\n=1+1",
    "a;\"=1+1\";",
    "\u{1b}[2J\u{9b}",
];

async fn hostile() -> Running {
    showing(name_and_total(), NAMES.map(|name| json!({ "name": name, "total": "-1.50" })).into())
        .await
}

/// Opens a CSV file in Gnumeric, and returns its cells in Gnumeric's XML format.
fn opened(csv: &str) -> String {
    let directory = tempfile::tempdir().unwrap();
    let (from, to) = (directory.path().join("table.csv"), directory.path().join("table.xml"));
    std::fs::write(&from, csv).unwrap();
    let mut convert = Command::new("ssconvert");
    convert.env("LC_ALL", "C.UTF-8").arg("--export-type=Gnumeric_XmlIO:sax:0").args([&from, &to]);
    let output = convert.output().expect("`ssconvert` is missing. Install Gnumeric");
    assert!(output.status.success(), "{output:?}");
    std::fs::read_to_string(to).unwrap()
}

#[tokio::test]
async fn a_csv_opens_in_a_spreadsheet_with_its_accents_and_runs_no_formula() {
    let csv = hostile().await.shell(&format!("{RUN} --csv")).await.stdout;
    assert!(csv.starts_with("\u{feff}\"Name\",\"Total (EUR)\"\n"), "{csv}");
    assert!(!csv.contains(|c: char| c.is_control() && c != '\n'), "{csv:?}");
    // No cell may start a formula, whichever separator a spreadsheet splits the file on.
    let starts = csv.split([';', '\n']).map(|cell| cell.trim_start_matches([' ', '"']));
    assert_eq!(starts.filter(|cell| cell.starts_with(['=', '+', '-', '@'])).count(), 0, "{csv}");

    // In Gnumeric's XML, a cell with a value has a type, and a cell with a formula has none.
    let formulas = |xml: &str| {
        xml.lines().filter(|it| it.contains("<gnm:Cell ") && !it.contains("ValueType=")).count()
    };
    assert_eq!(formulas(&opened("a,b\n=1+1,2\n")), 1);
    let sheet = opened(&csv);
    assert_eq!(formulas(&sheet), 0, "{sheet}");
    assert!(sheet.contains(">Zoë, &quot;Ünal&quot; 東京<") && sheet.contains(">Name<"), "{sheet}");
    assert_eq!(sheet.matches(">-1.5<").count(), NAMES.len(), "{sheet}");
}

#[tokio::test]
async fn http_gives_the_csv_to_a_client_that_prefers_it() {
    let desk = hostile().await;
    let accepting = async |name: &str, accept: &str| {
        let request =
            post(&format!("/teams/acme/actions/{name}")).json(json!({})).header("accept", accept);
        desk.signed_in(EDITOR, request).to(&desk.router).await
    };
    let file = accepting("show", "application/json;q=0.5, Text/CSV").await;
    assert_eq!(file.text, desk.shell(&format!("{RUN} --csv")).await.stdout);
    assert_eq!(file.header("content-type"), "text/csv; charset=utf-8");
    assert_eq!(file.header("content-disposition"), "attachment; filename=\"show.csv\"");
    for (name, accept) in
        [("show", "*/*"), ("show", "text/csv;q=0.1, application/json"), ("list-notes", "text/csv")]
    {
        assert_eq!(accepting(name, accept).await.header("content-type"), "application/json");
    }
    let refused = desk.shell("run list-notes --as 1 --tenant acme --csv").await;
    assert!(refused.stderr.contains("does not answer with a table"), "{refused:?}");
}
