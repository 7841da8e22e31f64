//! Compares calls on a protected and on a tracked table with the same calls on a plain table.

use std::path::Path;

use anyhow::Result;

use super::load::{Load, Rounds};
use crate::ledger::{Engine, Ledger, program_or};
use crate::project::{build_for_benchmarks, output};
use crate::server::Server;

pub fn run() -> Result<()> {
    let program = program_or(build_for_benchmarks)?;
    let mut rows = String::new();

    for engine in [Engine::Sqlite, Engine::Postgres] {
        let plain = start(&program, engine, None)?;
        let protected = start(&program, engine, Some("LEDGER_PROTECT"))?;
        let tracked = start(&program, engine, Some("LEDGER_TRACK"))?;

        let mut add_row = |work: String, own: &Rounds, peer: &Rounds| {
            let figures = [own.rate(), peer.rate(), own.over(peer)].join(" | ");
            rows += &format!("| {} | {work} | {figures} |\n", engine.name());
        };

        for (work, action, expected) in [
            ("Read of one row", "first-account", r#"["Account 0","#),
            ("Read of 20 rows", "list-accounts", r#"[[0,"Account 0","#),
        ] {
            let loads = [&plain, &protected].map(|app| load(app, "post.lua", action, expected));
            let [plain, protected] = Load::compare(loads)?;
            add_row(format!("{work}, protected"), &protected, &plain);
        }

        for (work, script) in [("Write", "post.lua"), ("Write with a key", "keyed_post.lua")] {
            let loads = [&plain, &protected, &tracked].map(|app| load(app, script, "credit", "1"));
            let [plain, protected, tracked] = Load::compare(loads)?;
            add_row(format!("{work}, protected"), &protected, &plain);
            add_row(format!("{work}, tracked"), &tracked, &plain);
        }
    }

    println!("\n| Engine | Work | Calls a second | On a plain table | Ratio |");
    println!("|---|---|---|---|---|\n{rows}");
    Ok(())
}

/// Starts a ledger with its own database, in which ten teams have 1,000 accounts each.
fn start(
    program: &Path,
    engine: Engine,
    feature: Option<&'static str>,
) -> Result<(Server, Ledger)> {
    let mut ledger = Ledger::set_up(program, engine)?;
    ledger.features.extend(feature);

    ledger.execute(
        "create table accounts (
            id bigint primary key, team_id bigint not null, name text not null, notes text not null,
            balance bigint not null);
         create index accounts_by_team on accounts (team_id, id);
         with recursive numbers (n) as (select 0 union all select n + 1 from numbers where n < 9999)
         insert into accounts
         select n, n / 1000 + 1, 'Account ' || n, 'Opened at the counter, with two signatures.', 0
         from numbers;
         analyze",
    )?;
    output(&mut ledger.command("migrate"))?;

    if engine == Engine::Postgres {
        ledger.execute(&output(&mut ledger.command("table-sql"))?)?;
        ledger.stop_being_superuser()?;
    }
    Ok((Server::start(&mut ledger.command("serve"))?, ledger))
}

fn load(
    (server, ledger): &(Server, Ledger),
    script: &'static str,
    action: &str,
    expected: &str,
) -> Load {
    let url = format!("{}/teams/1/actions/{action}", server.url);
    Load::new(script, url, &[&ledger.token, "{}", expected])
}
