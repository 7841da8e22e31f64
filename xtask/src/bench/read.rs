//! Compares the board's `list-tasks` over HTTP with a plain axum handler, and times the pipeline
//! alone.

use anyhow::Result;
use test_servers::Durability;

use super::board::Board;
use super::load::Load;
use crate::project::output;
use crate::server::Server;

pub fn run() -> Result<()> {
    let postgres = test_servers::Server::postgres(Durability::Default)?;
    println!("\n| Engine | Enact, calls a second | By hand | Ratio |\n|---|---|---|---|");
    for (engine, url) in [("SQLite", None), ("PostgreSQL", Some(postgres.url("postgres")))] {
        let board = Board::set_up(url)?;
        let servers = [board.serve()?, Server::start(&mut board.gauge("by-hand")?)?];
        let list = |server: &Server| {
            let url = format!("{}/teams/acme/actions/list-tasks", server.url);
            Load::new("post.lua", url, &[&board.token, r#"{"limit":20}"#, &board.tasks])
        };
        let [own, peer] = Load::compare(servers.each_ref().map(list))?;
        println!("| {engine} | {} | {} | {} |", own.rate(), peer.rate(), own.over(&peer));
    }
    Ok(())
}

pub fn pipeline() -> Result<()> {
    let board = Board::set_up(None)?;
    println!("\n| Actions | The pipeline alone, µs |\n|---|---|");
    for actions in [1, 1000] {
        let micros: f64 =
            output(&mut board.gauge(&format!("time-the-pipeline {actions}"))?)?.parse()?;
        println!("| {actions} | {micros:.1} |");
    }
    Ok(())
}
