//! Times one team's Reads on the board while another team sends 100 slow searches at once.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use test_servers::Durability;

use super::board::Board;
use super::{paging, summary};
use crate::project::output;

const SEARCHES: usize = 100;
const PAUSE_BETWEEN_READS: Duration = Duration::from_millis(50);

pub fn run() -> Result<()> {
    let postgres = test_servers::Server::postgres(Durability::Default)?;
    println!("\n| Engine | All the searches, s | The other team's Read, ms | Reads |");
    println!("|---|---|---|---|");

    for (engine, url) in [("SQLite", None), ("PostgreSQL", Some(postgres.url("postgres")))] {
        let is_postgres = url.is_some();
        let board = Board::set_up(url)?;
        output(board.gauge("execute")?.arg(paging::fill_sql(is_postgres, 1)))?;

        let create_token = "token create --as owner@globex.test --ability actions:read";
        let other_token = output(&mut board.command(create_token))?;
        let server = board.serve()?;

        let search = || list_tasks(&server.url, "acme", &board.token, r#"{"search":"no such"}"#);
        let read = || list_tasks(&server.url, "globex", &other_token, "{}");
        read()?;

        let started = Instant::now();
        let millis = time_beside(search, read)?;
        println!(
            "| {engine} | {:.1} | {} | {} |",
            started.elapsed().as_secs_f64(),
            summary(millis.iter().copied(), 0),
            millis.len()
        );
    }
    Ok(())
}

/// Starts all the searches, and repeats `read` until they have ended. Returns the milliseconds of each read.
fn time_beside(
    search: impl Fn() -> Result<()> + Sync,
    read: impl Fn() -> Result<()>,
) -> Result<Vec<f64>> {
    thread::scope(|scope| {
        let searches: Vec<_> = (0..SEARCHES).map(|_| scope.spawn(&search)).collect();

        let mut millis = Vec::new();
        while searches.iter().any(|search| !search.is_finished()) {
            let started = Instant::now();
            read()?;
            millis.push(started.elapsed().as_secs_f64() * 1000.0);
            thread::sleep(PAUSE_BETWEEN_READS);
        }

        for search in searches {
            search.join().map_err(|_| anyhow!("a search panicked"))??;
        }
        Ok(millis)
    })
}

/// Fails unless the response has a successful status.
fn list_tasks(server_url: &str, team: &str, token: &str, input: &str) -> Result<()> {
    let request = ureq::post(format!("{server_url}/teams/{team}/actions/list-tasks"));
    let request = request.header("authorization", format!("Bearer {token}"));

    request.content_type("application/json").send(input)?.into_body().read_to_string()?;
    Ok(())
}
