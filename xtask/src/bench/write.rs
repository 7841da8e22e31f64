//! Compares a Write that has an idempotency key and a journal entry with the same statements
//! written by hand.

use anyhow::Result;

use super::load::Load;
use crate::ledger::{Engine, Ledger};
use crate::project::build_for_benchmarks;
use crate::server::Server;

pub fn run() -> Result<()> {
    let (program, mut rows) = (build_for_benchmarks("ledger")?, String::new());
    for engine in [Engine::Sqlite, Engine::Postgres] {
        let ledger = Ledger::set_up(&program, engine)?;
        let server = Server::start(&mut ledger.command("serve"))?;
        let urls =
            ["teams/1/actions", "by-hand/1"].map(|path| format!("{}/{path}/post", server.url));
        let [own, peer] =
            Load::compare(urls.map(|url| Load::new("keyed_write.lua", url, &[&ledger.token])))?;
        let figures = [own.rate(), peer.rate(), own.over(&peer)].join(" | ");
        rows += &format!("| {} | {figures} |\n", engine.name());
    }
    println!("\nKeyed Writes a second: the median round, with the range.\n");
    println!("| Engine | Enact | By hand | Ratio |\n|---|---|---|---|\n{rows}");
    Ok(())
}
