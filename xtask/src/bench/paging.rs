//! Compares page 10,000 of the board's `list-tasks` with page 1.

use anyhow::{Context, Result};
use serde_json::{Value, json};
use test_servers::Durability;

use super::board::Board;
use super::load::Load;
use crate::project::output;

const PAGE_SIZE: usize = 20;
const LATE_PAGE: usize = 10_000;
const TASKS: usize = PAGE_SIZE * (LATE_PAGE + 10);

pub fn run() -> Result<()> {
    println!(
        "\n| Engine | Creation times | Page 1, calls a second | Page 10,000 | Relative time |"
    );
    println!("|---|---|---|---|---|");

    for engine in ["SQLite", "PostgreSQL"] {
        for (times, seconds_apart) in [("all different", 1), ("all equal", 0)] {
            let is_postgres = engine == "PostgreSQL";
            let postgres = is_postgres
                .then(|| test_servers::Server::postgres(Durability::Default))
                .transpose()?;

            let board = Board::set_up(postgres.as_ref().map(|server| server.url("postgres")))?;
            output(board.gauge("execute")?.arg(fill_sql(is_postgres, seconds_apart)))?;
            let server = board.serve()?;

            let url = format!("{}/teams/acme/actions/list-tasks", server.url);
            let late_cursor = cursor_after(PAGE_SIZE * (LATE_PAGE - 1), &url, &board.token)?;
            let load = |cursor: Value, rows_before: usize| {
                let body = json!({ "limit": PAGE_SIZE, "cursor": cursor }).to_string();
                let first_title = format!(r#""title":"Task {}""#, TASKS - rows_before);
                Load::new("post.lua", url.clone(), &[&board.token, &body, &first_title])
            };

            let [first, late] = Load::compare([
                load(Value::Null, 0),
                load(late_cursor, PAGE_SIZE * (LATE_PAGE - 1)),
            ])?;
            println!(
                "| {engine} | {times} | {} | {} | {} |",
                first.rate(),
                late.rate(),
                first.over(&late)
            );
        }
    }
    Ok(())
}

/// Returns SQL that replaces the tasks with numbered ones, whose creation times are this far apart.
pub fn fill_sql(is_postgres: bool, seconds_apart: u32) -> String {
    let created_at = match is_postgres {
        true => format!("to_timestamp(1700000000 + n * {seconds_apart})"),
        false => {
            format!("strftime('%Y-%m-%dT%H:%M:%fZ', 1700000000 + n * {seconds_apart}, 'unixepoch')")
        }
    };
    // PostgreSQL would analyze the table by itself, but only after the benchmark had begun.
    let analyze = if is_postgres { "analyze tasks" } else { "" };

    format!(
        "delete from tasks;
         with recursive numbers (n) as (select 1 union all select n + 1 from numbers where n < {TASKS})
         insert into tasks (team_id, title, created_at)
         select (select id from teams where slug = 'acme'), 'Task ' || n, {created_at} from numbers;
         {analyze}"
    )
}

/// Follows the list's cursors past this many rows, and returns the last cursor.
fn cursor_after(rows: usize, url: &str, token: &str) -> Result<Value> {
    let agent = ureq::Agent::new_with_defaults();
    let mut cursor = Value::Null;

    for start in (0..rows).step_by(100) {
        let body = json!({ "limit": (rows - start).min(100), "cursor": cursor }).to_string();
        let request = agent.post(url).header("authorization", format!("Bearer {token}"));
        let page =
            request.content_type("application/json").send(&body)?.into_body().read_to_string()?;

        let page: Value = serde_json::from_str(&page)?;
        cursor = page["next_cursor"].as_str().context("the list ended early")?.into();
    }
    Ok(cursor)
}
