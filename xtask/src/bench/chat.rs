//! Times a copilot's turn, using a model that replies immediately.

use std::thread;
use std::time::Instant;

use anyhow::{Context, Result, anyhow};

use super::summary;
use crate::chat::ChatUser;
use crate::ledger::{self, Engine, Ledger};
use crate::project::build_for_benchmarks;
use crate::server::Server;

/// The length of the conversation before the timed turns. Each turn is two messages.
const EARLIER_TURNS: usize = 25;
const TIMED_TURNS: usize = 201;
/// The number of concurrent turns. It must equal the number that the ledger's model waits for.
const TOGETHER: u32 = 500;

pub fn run() -> Result<()> {
    let program = ledger::program_or(build_for_benchmarks)?;
    println!(
        "\n| Engine | First word, ms | {TOGETHER} turns at once, s | Peak MB |\n|---|---|---|---|"
    );

    let engines = [Engine::Sqlite, Engine::Postgres];
    for (engine, has_every_feature) in engines.into_iter().flat_map(|it| [(it, false), (it, true)])
    {
        let ledger = Ledger::set_up(&program, engine)?;
        ledger.add_users(TOGETHER)?;

        let mut serve = ledger.command("serve");
        serve.envs(has_every_feature.then_some(("LEDGER_FULL_COPILOT", "on")));
        let server = Server::start(&mut serve)?;
        let (url, words) = (&server.url, "What came in this week? ".repeat(8));
        let turn = |_| {
            ChatUser { id: 1, url }.say(&words)?.whole()?.first_word.context("a turn had no words")
        };
        let waits = (0..EARLIER_TURNS + TIMED_TURNS).map(turn).collect::<Result<Vec<_>>>()?;
        let first_word =
            summary(waits[EARLIER_TURNS..].iter().map(|wait| wait.as_secs_f64() * 1e3), 1);

        let started = Instant::now();
        thread::scope(|scope| {
            let turns: Vec<_> = (1..=TOGETHER)
                .map(|id| scope.spawn(move || ChatUser { id, url }.say("together")?.whole()))
                .collect();
            turns.into_iter().try_for_each(|turn| {
                turn.join().map_err(|_| anyhow!("a client panicked"))?.map(drop)
            })
        })?;
        let peak = server.peak_megabytes().map_or(String::new(), |it| format!("{it:.0}"));
        println!(
            "| {}{} | {first_word} | {:.1} | {peak} |",
            engine.name(),
            if has_every_feature { ", with budgets" } else { "" },
            started.elapsed().as_secs_f64()
        );
    }
    Ok(())
}
