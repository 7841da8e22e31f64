//! Tests `Cx::list`: its scope, filters, search, order and cursors.

use enact::prelude::*;
use enact::sea_query::{Expr, ExprTrait};
use enact::{CallError, CallErrorKind, Caller, Cursor, List, Page};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use super::Engine;
use super::desk::*;
use crate::action;

const ENGINE: &str = <Engine as sqlx::Database>::NAME;

#[derive(Debug, Record, sqlx::FromRow, Serialize, JsonSchema)]
#[record(table = "items", per_tenant = "team_id", open_to_members)]
struct Item {
    id: i64,
}

/// The columns that a test can order by.
const COLUMNS: [&str; 10] =
    ["id", "size", "name", "weight", "price", "day", "at", "flag", "data", "kind"];

/// List the items. Each entry of `order` is a column, with a leading `-` for descending order.
#[enact::action(expose_all, authorize = anyone)]
#[derive(Clone, Default)]
async fn list_items(
    cx: &Cx<Desk>,
    #[serde(default)] order: Vec<String>,
    search: Option<String>,
    size: Option<i64>,
    #[serde(default)] few_columns: bool,
    cursor: Option<Cursor>,
    limit: u32,
) -> Result<Page<Item>> {
    let list = cx.list::<Item>().filter_if_given("size", size).search(["name", "code"], search);
    let list = if few_columns { list.columns(["name", "day", "id"]) } else { list };
    sorted(list, &order).page(cursor, limit).await
}

fn sorted<'cx>(list: List<'cx, Desk, Item>, order: &[String]) -> List<'cx, Desk, Item> {
    order.iter().fold(list, |list, entry| {
        let column = COLUMNS.into_iter().find(|it| *it == entry.trim_start_matches('-')).unwrap();
        if entry.starts_with('-') { list.order_by_desc(column) } else { list.order_by(column) }
    })
}

async fn start_with_items() -> Running {
    let desk = start_with(|builder| builder.add::<ListItems>()).await;
    let (kind, others) = match ENGINE {
        "SQLite" => ("text", "weight real, at text, data blob"),
        "MySQL" => ("enum('z', 'a')", "weight float, at datetime(6), data varbinary(9)"),
        _ => {
            execute(&desk, "create type item_kind as enum ('z', 'a')").await;
            ("item_kind", "weight real, at timestamptz, data bytea")
        }
    };
    let charset = if ENGINE == "MySQL" { "character set utf8mb4" } else { "" };
    let create = format!(
        "create table items (id integer8 primary key, team_id bigint, size integer, name varchar(60),
         code varchar(9), price decimal(30, 10), day date, flag boolean, kind {kind}, {others}) {charset}"
    );
    // Only a column of exactly this type is SQLite's rowid.
    let key_type = if ENGINE == "SQLite" { "integer" } else { "bigint" };
    execute(&desk, &create.replace("integer8", key_type)).await;
    desk
}

async fn execute(desk: &Running, statement: &str) {
    sqlx::raw_sql(sql(statement)).execute(desk.pool()).await.unwrap();
}

async fn insert_named(desk: &Running, id: i64, team: i64, name: &str) {
    let insert =
        sqlx::query(sql("insert into items (id, team_id, name, size) values ($1, $2, $3, 1)"));

    // Through PgBouncer, a statement with arguments needs a transaction.
    let mut transaction = desk.pool().begin().await.unwrap();
    insert
        .bind(id)
        .bind(team)
        .bind(name)
        .persistent(false)
        .execute(&mut *transaction)
        .await
        .unwrap();
    transaction.commit().await.unwrap();
}

fn by(order: &[&str], limit: u32) -> ListItems {
    ListItems {
        order: order.iter().map(|it| it.to_string()).collect(),
        limit,
        ..ListItems::default()
    }
}

fn ids(page: &Page<Item>) -> Vec<i64> {
    page.items.iter().map(|item| item.id).collect()
}

/// Follows the cursors to the last page, and returns the ids in the order in which they came.
async fn walk(desk: &Running, mut input: ListItems) -> Vec<i64> {
    let mut seen = Vec::new();
    loop {
        let page = desk.run(input.clone()).await.unwrap();
        assert!(page.next_cursor.is_none() || page.items.len() == input.limit as usize);
        assert!(input.cursor.is_none() || !page.items.is_empty(), "a cursor led to an empty page");
        seen.extend(ids(&page));
        assert!(seen.len() < 200, "the pages go round in a circle");

        input.cursor = page.next_cursor;
        if input.cursor.is_none() {
            return seen;
        }
    }
}

#[tokio::test]
async fn pages_give_the_databases_own_order_for_every_type_with_ties_and_nulls() {
    let desk = start_with_items().await;
    let bytes = |hex: &str| {
        if ENGINE == "PostgreSQL" { format!("'\\x{hex}'") } else { format!("x'{hex}'") }
    };
    let (low_bytes, high_bytes) = (bytes("00ff"), bytes("80"));
    let choices: [&[&str]; 9] = [
        &["-1", "0", "7"],
        &["'a'", "'A'", "'b'", "'it''s'", "''", "'é'"],
        &["0.1", "0.3", "-2.5"],
        // As floats, the first two are equal.
        &["12345678901234567.0000000001", "12345678901234567.0000000002", "-0.5"],
        &["'2026-01-31'", "'1999-12-01'"],
        &["'2026-01-31 09:30:00.000001'", "'2026-01-31 09:30:00.000002'", "'2020-01-01 00:00:00'"],
        &["true", "false"],
        &[&low_bytes, &high_bytes],
        &["'z'", "'a'"],
    ];

    let mut random = fastrand::Rng::with_seed(7);
    let rows = (1..=40).map(|id| {
        let values = choices
            .map(|values| values.get(random.usize(..=values.len())).unwrap_or(&"null").to_string());
        format!("({id}, {}, {})", if id % 5 == 0 { GLOBEX } else { ACME }, values.join(", "))
    });
    let rows = Vec::from_iter(rows).join(", ");
    execute(
        &desk,
        &format!("insert into items (id, team_id, {}) values {rows}", COLUMNS[1..].join(", ")),
    )
    .await;

    // MySQL's enum has a test of its own.
    let columns = if ENGINE == "MySQL" { &COLUMNS[..9] } else { &COLUMNS[..] };
    let mut orders: Vec<Vec<String>> =
        columns.iter().flat_map(|it| [vec![it.to_string()], vec![format!("-{it}")]]).collect();
    for _ in 0..25 {
        let mut shuffled = columns.to_vec();
        random.shuffle(&mut shuffled);
        let chosen = shuffled[..random.usize(2..=4)].iter();
        orders.push(
            chosen.map(|it| format!("{}{it}", if random.bool() { "-" } else { "" })).collect(),
        );
    }

    for order in orders {
        let direction = |entry: &String| if entry.starts_with('-') { "desc" } else { "asc" };
        let terms =
            order.iter().map(|it| format!("{} {}, ", it.trim_start_matches('-'), direction(it)));
        let (terms, last) = (String::from_iter(terms), direction(order.last().unwrap()));
        let select = format!("select id from items where team_id = 1 order by {terms} id {last}");
        let rows = sqlx::raw_sql(sql(&select)).fetch_all(desk.pool()).await.unwrap();
        let expected: Vec<i64> = rows.iter().map(|row| sqlx::Row::get(row, 0)).collect();

        let input = ListItems {
            order: order.clone(),
            few_columns: random.bool(),
            limit: random.u32(2..=5),
            ..ListItems::default()
        };
        assert_eq!(walk(&desk, input).await, expected, "{order:?}");
    }
}

#[tokio::test]
async fn no_row_is_repeated_or_skipped_when_rows_are_inserted_and_deleted_between_pages() {
    let desk = start_with_items().await;
    for id in [10, 20, 30, 40, 50] {
        insert_named(&desk, id, ACME, "same").await;
    }

    let first = desk.run(by(&["name"], 2)).await.unwrap();
    assert_eq!(ids(&first), [10, 20]);

    // The row at which the cursor was issued goes, and rows arrive on both sides of it.
    execute(&desk, "delete from items where id = 20").await;
    for id in [1, 2, 25] {
        insert_named(&desk, id, ACME, "same").await;
    }
    let rest = walk(&desk, ListItems { cursor: first.next_cursor, ..by(&["name"], 2) }).await;
    assert_eq!(rest, [25, 30, 40, 50]);
}

#[tokio::test]
async fn a_cursor_is_refused_in_another_tenant_with_another_order_or_after_a_change() {
    let desk = start_with_items().await;
    for (id, team) in [(1, ACME), (2, ACME), (3, GLOBEX), (4, GLOBEX)] {
        insert_named(&desk, id, team, "confidential").await;
    }
    let cursor = desk.run(by(&["name"], 1)).await.unwrap().next_cursor.unwrap().to_string();
    let with =
        |cursor: &str, order| ListItems { cursor: Some(cursor.to_owned().into()), ..by(order, 1) };
    let assert_refused = |outcome: Result<Page<Item>, CallError>| {
        let violations = outcome.unwrap_err().violations();
        assert_eq!((violations[0].field(), violations[0].rule()), ("cursor", "cursor"));
    };

    assert_eq!(ids(&desk.run(with(&format!(" {cursor}\n"), &["name"])).await.unwrap()), [2]);

    assert_eq!(desk.run(by(&["name"], 1)).await.unwrap().next_cursor.unwrap().to_string(), cursor);

    let in_globex = Caller::session(EDITOR).in_tenant(GLOBEX);
    assert_refused(desk.actions().run(in_globex, with(&cursor, &["name"])).await);
    assert_refused(desk.run(with(&cursor, &["-name"])).await);
    assert_refused(desk.run(with(&cursor, &["size"])).await);
    assert_refused(desk.run(with(&cursor[..cursor.len() - 4], &["name"])).await);
    assert_refused(desk.run(with("2", &["name"])).await);
}

#[tokio::test]
async fn a_filter_with_an_or_cannot_reach_another_tenants_rows() {
    let desk = start_with_items().await;
    insert_named(&desk, 1, ACME, "ours").await;
    insert_named(&desk, 2, GLOBEX, "theirs").await;

    let read = action!(Read, |cx| {
        let list = cx.list::<Item>().filter(Expr::cust("name = 'ours' or name = 'theirs'"));
        assert_eq!(list.count().await?, 1);
        assert_eq!(list.all().await?.iter().map(|item| item.id).collect::<Vec<_>>(), [1]);

        assert_eq!(cx.list::<Item>().filter(None).count().await?, 1);
        assert_eq!(cx.list::<Item>().filter(Expr::col("size").gt(1)).count().await?, 0);
    });
    desk.run(read).await.unwrap();

    assert_eq!(walk(&desk, ListItems { size: Some(1), ..by(&[], 5) }).await, [1]);
    assert_eq!(walk(&desk, ListItems { size: Some(2), ..by(&[], 5) }).await, [0; 0]);
}

#[tokio::test]
async fn a_list_reads_only_the_columns_that_it_names() {
    let desk = start_with_items().await;
    insert_named(&desk, 1, ACME, "a").await;

    let read = action!(Read, |cx| {
        cx.list::<Item>().columns(["name"]).all().await?;
    });
    assert_cause(desk.run(read).await, "no column found for name: id");
}

#[tokio::test]
async fn a_search_ignores_case_in_every_alphabet_and_has_no_wildcards() {
    let desk = start_with_items().await;
    let names = ["Étiquettes", "etiquettes", "ΟΔΟΣ", r"50% [a]_*?.\^$(x)|{1}+-", "50 ab", "Straße"];
    for (id, name) in (1..).zip(names) {
        insert_named(&desk, id, ACME, name).await;
    }
    insert_named(&desk, 9, GLOBEX, "Étiquettes").await;
    execute(&desk, "update items set code = 'XK7' where id in (2, 9)").await;

    let cases: [(&str, &[i64]); 14] = [
        ("éTIQ", &[1]),
        (" étiquettes \t", &[1]),
        ("TIQUE", &[1, 2]),
        ("οδος", &[3]),
        ("STRAẞE", &[6]),
        (names[3], &[4]),
        ("%", &[4]),
        ("_", &[4]),
        ("*", &[4]),
        (".", &[4]),
        ("[a]", &[4]),
        ("'; --", &[]),
        ("xk7", &[2]),
        ("  ", &[1, 2, 3, 4, 5, 6]),
    ];
    for (search, expected) in cases {
        let input = ListItems { search: Some(search.to_owned()), ..by(&[], 1) };
        assert_eq!(walk(&desk, input).await, expected, "{search}");
    }
}

#[tokio::test]
async fn a_page_size_or_a_search_past_its_limit_is_refused() {
    let desk = start_with_items().await;
    let search = |length| ListItems { search: Some("ǅ".repeat(length)), ..by(&[], 1_000) };
    insert_named(&desk, 1, ACME, "a").await;

    desk.run(search(1_000)).await.unwrap();
    let error = desk.run(search(1_001)).await.unwrap_err();
    assert_eq!(error.message(), "A search must have at most 1000 characters.");

    for limit in [0, 1_001] {
        let error = desk.run(by(&[], limit)).await.unwrap_err();
        assert_eq!((error.status().as_u16(), error.code()), (422, "enact-page-size"));
    }
}

#[tokio::test]
async fn all_fails_instead_of_returning_only_some_of_the_rows() {
    let desk = start_with_items().await;
    let rows = Vec::from_iter((1..=10_000).map(|id| format!("({id}, 1)"))).join(",");
    execute(&desk, &format!("insert into items (id, team_id) values {rows}")).await;
    let read_all = || {
        action!(Read, |cx| {
            assert_eq!(cx.list::<Item>().all().await?.len(), 10_000);
        })
    };

    desk.run(read_all()).await.unwrap();
    insert_named(&desk, 0, ACME, "one more").await;
    assert_cause(desk.run(read_all()).await, "Read it with `page`");
}

#[tokio::test]
async fn only_mysql_refuses_to_page_by_a_type_that_it_compares_and_sorts_differently() {
    let desk = start_with_items().await;
    execute(&desk, "insert into items (id, team_id, kind) values (1, 1, 'a')").await;
    if ENGINE != "MySQL" {
        return assert_eq!(ids(&desk.run(by(&["kind"], 5)).await.unwrap()), [1]);
    }

    for kind in ["enum('z', 'a')", "enum('z', 'a') collate utf8mb4_bin", "set('z', 'a')", "text"] {
        execute(&desk, &format!("alter table items modify kind {kind}")).await;
        assert_cause(desk.run(by(&["kind"], 5)).await, "cannot be paged by `items.kind`");
    }
    execute(&desk, "alter table items modify kind char(1) collate utf8mb4_bin").await;
    assert_eq!(ids(&desk.run(by(&["kind"], 5)).await.unwrap()), [1]);
}

#[tokio::test]
async fn a_model_and_the_command_line_are_told_how_to_get_the_next_page() {
    let desk = start_with_items().await;
    insert_named(&desk, 1, ACME, "a").await;
    insert_named(&desk, 2, ACME, "b").await;

    let first = desk.mcp(EDITOR).call("list-items", json!({ "limit": 1 })).await;
    assert!(first.model_reads().starts_with("Found. There are more results. To read them, repeat"));
    let input = json!({ "limit": 1, "cursor": first.output()["next_cursor"] });
    let last = desk.mcp(EDITOR).call("list-items", input).await;
    assert_eq!(last.model_reads(), "Found.\n---\n{\"items\":[{\"id\":2}],\"next_cursor\":null}");

    let invented = desk.mcp(EDITOR).call("list-items", json!({ "limit": 1, "cursor": "2" })).await;
    assert_eq!(invented.outcome(), Err(CallErrorKind::Invalid));

    let command = "run list-items limit=1 --as 1 --tenant acme --json";
    let advice = desk.shell(command).await.stderr;
    let last =
        desk.shell(&format!("{command} {}", advice.split_whitespace().last().unwrap())).await;
    assert_eq!(
        (last.stdout.trim(), &*last.stderr),
        (r#"{"items":[{"id":2}],"next_cursor":null}"#, "")
    );
}
