//! Makes random calls, undoes them, and checks that the tables are exactly as they were.

use enact::history::TrackedTable;
use fastrand::Rng;

use super::*;

const SEEDS: u64 = 6;
const CALLS: usize = 8;

/// A column, its type on SQLite, PostgreSQL and MySQL, and the values that it can get on each.
struct Column {
    name: &'static str,
    types: [&'static str; 3],
    values: [&'static [&'static str]; 3],
}

const TEXTS: &[&str] = &[
    "''",
    "'it''s'",
    "'Case'",
    "'case'",
    "'case '",
    "'\"quoted\" \u{1F600} \u{202e}'",
    "'line\nbreak'",
    "'null'",
    "'007'",
    "'{\"hex\": \"00\"}'",
];
const INTEGERS: &[&str] =
    &["0", "-1", "9007199254740993", "9223372036854775807", "-9223372036854775807"];
const FLOATS: &[&str] =
    &["0.1e0 + 0.2e0", "1e0 / 3", "1e300", "2.5e-300", "123456789.125e0", "1e0"];
const BYTES: &[&str] = &["x''", "x'00'", "x'ff00fe'", "x'7b7d'"];
const DECIMALS: &[&str] = &["1.10", "12345678901234567890.123456789", "-0.000000001"];
const TIMES: &[&str] = &["'2026-03-29 01:30:00.123456'", "'1999-12-31 23:59:59'"];
const JSON: &[&str] = &["'{\"a\": [1, 2.50, null]}'", "'\"text\"'", "'[]'"];

const COLUMNS: [Column; 9] = [
    Column { name: "label", types: ["text"; 3], values: [TEXTS; 3] },
    Column { name: "whole", types: ["bigint"; 3], values: [INTEGERS; 3] },
    Column { name: "ratio", types: ["real", "float8", "double"], values: [FLOATS; 3] },
    Column {
        name: "small",
        types: ["real", "float4", "float"],
        values: [&["0.1", "1.2345678", "16777216"]; 3],
    },
    Column {
        name: "content",
        types: ["blob", "bytea", "blob"],
        values: [BYTES, &["''", "'\\x00'", "'\\xff00fe'"], BYTES],
    },
    Column {
        name: "price",
        types: ["numeric", "numeric", "decimal(30, 9)"],
        values: [DECIMALS; 3],
    },
    Column {
        name: "seen",
        types: ["text", "timestamptz", "timestamp(6) null"],
        values: [TIMES; 3],
    },
    Column {
        name: "meta",
        types: ["text", "jsonb", "json"],
        values: [&["json_object('a', 1)", "'[1,  2]'"], JSON, JSON],
    },
    Column {
        name: "other",
        types: ["", "text[]", "bit(9)"],
        values: [
            &["1", "1.0", "'1'", "x'31'", "9e999", "'a' || char(0) || 'b'"],
            &["'{}'", "'{a,NULL,\"b c\"}'"],
            &["0", "300"],
        ],
    },
];

const INDEX: usize = if IS_SQLITE {
    0
} else if IS_POSTGRES {
    1
} else {
    2
};

/// Items form a tree, have a unique position and a generated column, and have tags with a key of two
/// columns.
fn schema() -> String {
    let columns: String =
        COLUMNS.iter().map(|it| format!("{} {}, ", it.name, it.types[INDEX])).collect();
    let (on_parent, on_item) = match IS_MYSQL {
        true => ("", ""),
        false => ("on delete set null on update cascade", "on delete cascade on update cascade"),
    };

    format!(
        "create table items (
            id bigint primary key, parent_id bigint, position bigint unique, {columns}
            twice bigint generated always as (position * 2) stored,
            foreign key (parent_id) references items (id) {on_parent});
        create table tags (
            item_id bigint, tag varchar(10), primary key (item_id, tag),
            foreign key (item_id) references items (id) {on_item})"
    )
}

fn random_value(column: &Column, random: &mut Rng) -> &'static str {
    let values = column.values[INDEX];
    values.get(random.usize(..=values.len())).unwrap_or(&"null")
}

fn random_statement(random: &mut Rng) -> String {
    let [id, other] = [(); 2].map(|()| random.u32(1..10));
    let column = &COLUMNS[random.usize(..COLUMNS.len())];
    let (name, value) = (column.name, random_value(column, random));

    match random.u32(..12) {
        0..3 => {
            let names: String = COLUMNS.iter().map(|it| format!(", {}", it.name)).collect();
            let values: String =
                COLUMNS.iter().map(|it| format!(", {}", random_value(it, random))).collect();
            format!(
                "insert into items (id, position{names}) values ({id}, {}{values})",
                random.u32(..1000)
            )
        }
        3 => format!("update items set {name} = {value} where id = {id}"),
        4 => {
            format!("update items set {name} = {value}, position = position + 1000 where id > {id}")
        }
        5 => format!("update items set parent_id = {other} where id <= {id} and id <> {other}"),
        6 => format!("update items set id = {other} where id = {id}"),
        7 => format!("delete from items where id in ({id}, {other})"),
        8 => format!("insert into tags select id, 't{other}' from items where id >= {id}"),
        9 => format!("update tags set tag = 't{other}' where item_id = {id}"),
        10 => format!("delete from tags where item_id <= {id}"),
        _ if IS_POSTGRES => format!(
            "insert into items (id, {name}) values ({id}, {value}) \
             on conflict (id) do update set {name} = excluded.{name}"
        ),
        _ => format!("replace into items (id, {name}) values ({id}, {value})"),
    }
}

/// Reads every value exactly, in another way than the history does.
async fn dump(desk: &Running) -> Vec<String> {
    let exactly = |name: &str| match ENGINE {
        "SQLite" => format!("typeof({name}) || hex({name}) || quote({name})"),
        "PostgreSQL" => format!("quote_nullable({name})"),
        _ if name == "small" => "quote(cast(small as double))".to_owned(),
        _ => format!("coalesce(hex(cast({name} as binary)), 'null')"),
    };
    let names = ["id", "parent_id", "position", "twice"]
        .into_iter()
        .chain(COLUMNS.iter().map(|it| it.name));
    let cells = names.map(exactly).collect::<Vec<_>>().join(", ");

    let mut rows =
        stored(desk, &format!("select concat_ws(' ', {cells}) from items order by id")).await;
    rows.extend(stored(desk, "select concat_ws(' ', item_id, tag) from tags order by 1").await);
    rows
}

/// Makes a call with a few random statements, and skips those that break a constraint. Returns the
/// statements that ran.
async fn random_call(desk: &Running, random: &mut Rng) -> Vec<String> {
    let statements: Vec<String> =
        (0..random.usize(1..8)).map(|_| random_statement(random)).collect();
    let call = action!(Write, |cx| {
        for statement in statements {
            if cx.transaction(async |cx| raw(&cx, &statement).await).await.is_ok() {
                cx.app().log(statement);
            }
        }
    });

    desk.run(call).await.unwrap();
    desk.take_log()
}

#[tokio::test]
async fn undoing_random_calls_restores_the_tables_exactly() {
    let desk = without_table_sql(|builder| {
        builder
            .track_table(TrackedTable::named("items", ["id"]))
            .track_table(TrackedTable::named("tags", ["item_id", "tag"]))
    })
    .await;
    desk.execute(&schema()).await;
    apply_table_sql(&desk).await;

    let mut restored_rows = 0;
    for seed in 0..SEEDS {
        let random = &mut Rng::with_seed(seed);

        // These calls stay, so that each seed starts with more rows than the one before.
        for _ in 0..2 {
            random_call(&desk, random).await;
        }

        let mut calls = Vec::new();
        for _ in 0..CALLS {
            let before = dump(&desk).await;
            let statements = random_call(&desk, random).await;
            calls.push((latest_entry(&desk).await, before, statements));
        }

        for (entry, before, statements) in calls.into_iter().rev() {
            match undo(&desk, entry).await {
                Ok(undone) => restored_rows += undone.rows,
                Err(error) => {
                    assert_eq!(
                        error.code(),
                        "enact-nothing-to-undo",
                        "{error:?} after {statements:#?}"
                    )
                }
            }
            assert_eq!(dump(&desk).await, before, "seed {seed}, after {statements:#?}");
        }
    }
    assert!(restored_rows > 100, "only {restored_rows} rows were restored");
}
