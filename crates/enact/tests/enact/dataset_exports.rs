//! Tests how a dataset's results leave the app as CSV, in a terminal and page by page. Nothing here
//! depends on the database engine.

use std::time::Duration;

use enact::dataset::Question;
use enact::prelude::*;
use enact::table::{Column, Row, Table};
use enact::{CallErrorKind, Caller, Limits, Surface};
use serde_json::{Value, json};

use crate::desk::*;
use crate::requests::TestResponse;
use crate::sales::cells;
use crate::tickets::*;
use crate::{open_action, open_dataset};

const AT_ACME: &str = "/teams/acme/actions/tickets";
const RUN: &str = "run tickets --as 1 --tenant acme";

/// Enough tickets for an export that does not fit in the buffers between the file and the client.
const MANY: usize = 3_000;

fn every_row() -> Value {
    json!({ "measures": ["tickets"], "drill_down": true })
}

#[tokio::test]
async fn a_tenant_can_have_two_unread_exports_which_hold_no_connection_and_block_no_other_tenant() {
    let desk = open_support().await;
    insert_tickets(&desk, MANY).await;
    desk.execute(
        "insert into tickets (id, team_id, customer) select -id, 2, customer from tickets",
    )
    .await;
    let begin = async |path| csv_request(&desk, path, every_row()).begin(&desk.router).await;

    let [first, _second] = [begin(AT_ACME).await, begin(AT_ACME).await];
    assert_eq!(TestResponse::of(begin(AT_ACME).await).await.code(), (429, "dataset-busy"));
    assert_eq!(begin("/teams/globex/actions/tickets").await.status(), 200);

    // A small export needs no file, so it does not count.
    let small =
        csv_request(&desk, AT_ACME, json!({ "measures": ["tickets"] })).to(&desk.router).await;
    assert_eq!(small.status, 200);

    // Closing waits for every connection, so it would hang if an export held one.
    let closing = tokio::time::timeout(Duration::from_secs(20), desk.actions().database().close());
    closing.await.unwrap();
    assert_eq!(TestResponse::of(first).await.text.lines().count(), 1 + MANY);
}

#[tokio::test]
async fn an_export_that_its_client_stops_reading_is_given_up_and_never_looks_complete() {
    let limits = Limits::default().job_time(Duration::from_secs(2));
    let desk = open_support_with(limits, |builder| builder).await;
    insert_tickets(&desk, MANY).await;
    let begin = async || csv_request(&desk, AT_ACME, every_row()).begin(&desk.router).await;

    // The second export has the tenant's last permit, so a third begins once the first is given up.
    let [stalled, _second] = [begin().await, begin().await];
    let another_begins = async {
        while begin().await.status() != 200 {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), another_begins).await.unwrap();

    assert_eq!(stalled.status(), 200);
    assert!(axum::body::to_bytes(stalled.into_body(), usize::MAX).await.is_err());
}

#[tokio::test]
async fn a_dataset_exports_only_if_it_may_and_only_to_the_caller_that_asked() {
    open_dataset!(FirstPage, |it| it.expose_all(), {
        crate::sales::outline(enact::dataset::Dimension::instant("sold", "sold_at")).max_rows(1)
    });

    /// Count the rows that another action returns.
    #[derive(serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
    struct CountRows {}

    #[derive(serde::Serialize, schemars::JsonSchema)]
    struct Counted {
        rows: usize,
    }

    impl Row for Counted {
        fn columns() -> Vec<Column> {
            vec![Column::integer("rows", "Rows")]
        }
    }

    open_action!(CountRows: Read => Table<Counted>, |it| it.expose_all(),
        async fn handle(self, cx: &Cx<Desk>) -> Result<Table<Counted>> {
            let question: Question<Desk, Tickets> = serde_json::from_value(every_row())?;
            let answer = json!(cx.run(question).await?);
            Ok(Table::new([Counted { rows: answer["rows"].as_array().unwrap().len() }]))
        }
    );

    let add = |builder: enact::Builder<Desk>| builder.dataset::<FirstPage>().add::<CountRows>();
    let desk = open_support_with(Limits::default(), add).await;
    insert_tickets(&desk, 3).await;
    crate::sales::make_the_table(&desk).await;
    desk.execute("insert into sales (sold_at, region) select opened_at, customer from tickets")
        .await;

    let by_region = json!({ "measures": ["sales"], "by": ["region"] });
    let page =
        csv_request(&desk, "/teams/acme/actions/first-page", by_region).to(&desk.router).await;
    assert_eq!((page.text.lines().count(), page.header("x-truncated")), (2, "true"));

    let nested =
        csv_request(&desk, "/teams/acme/actions/count-rows", json!({})).to(&desk.router).await;
    assert_eq!(nested.text.lines().last(), Some(r#""3""#));
}

#[tokio::test]
async fn an_export_is_the_same_on_the_command_line_and_has_no_formula() {
    let desk = open_support().await;
    insert_tickets(&desk, 600).await;
    desk.execute("insert into tickets (id, customer) values (601, '=1+1')").await;

    let printed = desk.shell(&format!("{RUN} --csv measures=tickets drill_down=true")).await;
    let downloaded = csv_request(&desk, AT_ACME, every_row()).to(&desk.router).await;

    assert_eq!(printed.stdout, downloaded.text);
    assert_eq!(printed.stdout.lines().count(), 1 + 601);
    assert_eq!(printed.stdout.lines().nth(1), Some(r#""601","'=1+1","""#));
    assert_eq!(downloaded.header("content-disposition"), "attachment; filename=\"tickets.csv\"");
}

#[tokio::test]
async fn a_terminal_shows_months_durations_the_other_row_the_totals_and_unmatched_filters() {
    let desk = open_support().await;
    desk.execute(
        "insert into tickets (id, customer, closed_at) values
            (1, 'Acme', '2026-08-22 14:30:00'), (2, 'Acme', '2026-08-22 14:30:00'),
            (3, 'Other', '2026-08-20 11:00:45')",
    )
    .await;

    let query =
        "measures=typical_wait by=customer grain=month since=-1m limit=1 other=true totals=true";
    let but = "filters[0][dimension]=project filters[0][values]=web filters[0][exclude]=true";
    let printed = desk.shell(&format!("{RUN} {query} {but}")).await;

    let words = |line: &str| {
        let words = line.split(['│', '┆']).map(str::trim).filter(|cell| !cell.is_empty());
        words.collect::<Vec<_>>().join("|")
    };
    let rows: Vec<_> = printed.stdout.lines().filter(|it| it.starts_with('│')).map(words).collect();
    assert_eq!(
        rows,
        ["Opened|Customer|Typical wait", "2026-08|Acme|2d 3h", "2026-08|Other|45s", "Total|2d 3h"]
    );
    assert_eq!(printed.stderr, "No row has “web” as its Project.\n");
}

#[tokio::test]
async fn a_cursor_works_only_for_the_dataset_the_tenant_and_the_query_that_it_came_from() {
    open_dataset!(Twin, |it| it.expose_all(), outline());
    let desk = open_support_with(Limits::default(), |builder| builder.dataset::<Twin>()).await;
    insert_tickets(&desk, 3).await;

    let first_page = json!({ "measures": ["tickets"], "drill_down": true, "limit": 1 });
    let reply = desk.mcp(EDITOR).call("tickets", first_page).await;
    assert!(reply.model_reads().contains("There are more results"), "{}", reply.model_reads());

    let mut rest = every_row();
    rest["cursor"] = reply.output()["next_cursor"].clone();
    let last_page = answer(&desk, rest.clone()).await;
    assert_eq!(cells(&last_page).as_array().unwrap().len(), 2);
    assert_eq!(last_page.get("next_cursor"), Some(&Value::Null));

    let mut another_period = rest.clone();
    another_period["since"] = "-7d".into();
    let at_globex = desk.on(Surface::Http, Caller::session(EDITOR).in_tenant(GLOBEX));
    for reply in [
        desk.http(EDITOR).call("tickets", another_period).await,
        desk.http(EDITOR).call("twin", rest.clone()).await,
        at_globex.call("tickets", rest).await,
    ] {
        assert_eq!(reply.outcome(), Err(CallErrorKind::Invalid));
        assert_eq!(reply.error().violations()[0].field(), "cursor");
    }
}
