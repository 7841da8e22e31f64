//! Measures a server that gets far more writes than it can handle, and a server with thousands of
//! open streams.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::load::Load;
use crate::ledger::{Engine, Ledger};
use crate::project::build_for_benchmarks;
use crate::server::Server;

const FLOOD: u32 = 2_000;
/// How many streams of each kind to open.
const STREAMS: u32 = 2_500;

pub fn run() -> Result<()> {
    let ledger = Ledger::set_up(&build_for_benchmarks("ledger")?, Engine::Sqlite)?;
    let server = Server::start(&mut ledger.command("serve"))?;
    let load = Load::new(
        "keyed_write.lua",
        format!("{}/teams/1/actions/post", server.url),
        &[&ledger.token],
    );
    println!(
        "\n| Connections | Writes a second | 503s a second | p99, ms | Peak memory, MB |\n|---|---|---|---|---|"
    );
    for (connections, seconds) in [(16, 4), (FLOOD, 10), (FLOOD, 10), (16, 2), (16, 4)] {
        let (report, peak) =
            (load.run(connections, seconds)?, server.peak_megabytes().unwrap_or(f64::NAN));
        println!(
            "| {connections} | {:.0} | {:.0} | {:.0} | {peak:.0} |",
            report.served, report.shed, report.p99_millis
        );
    }

    ledger.add_users(STREAMS)?;
    let (server, mut open) = (Server::start(&mut ledger.command("serve"))?, Vec::new());
    let stall =
        json!({ "messages": [{ "role": "user", "parts": [{ "type": "text", "text": "stall" }] }] });
    for person in 1..=STREAMS {
        open.push(stream(&server, person, "POST /teams/1/teller", &stall.to_string(), "Wait.")?);
        open.push(stream(&server, person, "GET /teams/1/actions/_changes", "", "touches")?);
    }
    let peak = server.peak_megabytes().unwrap_or(f64::NAN);
    let beside = Load::new(
        "keyed_write.lua",
        format!("{}/teams/1/actions/post", server.url),
        &[&ledger.token],
    )
    .run(16, 4)?;
    println!(
        "\n{} open streams take {peak:.0} MB, with {:.0} Writes a second beside them.",
        open.len(),
        beside.served
    );
    Ok(())
}

/// Opens a stream, and reads its response until the given text arrives.
fn stream(
    server: &Server,
    person: u32,
    request: &str,
    body: &str,
    words: &str,
) -> Result<TcpStream> {
    let socket = TcpStream::connect(server.url.trim_start_matches("http://"))?;
    let headers = format!(
        "Host: localhost\r\nCookie: {person}\r\nContent-Type: application/json\r\nContent-Length: {}",
        body.len()
    );
    (&socket).write_all(format!("{request} HTTP/1.1\r\n{headers}\r\n\r\n{body}").as_bytes())?;
    let mut lines = BufReader::new(&socket).lines().map_while(Result::ok);
    ensure!(lines.next().is_some_and(|status| status.contains("200")), "{request} was refused");
    lines.find(|line| line.contains(words)).context("a stream ended early")?;
    Ok(socket)
}
