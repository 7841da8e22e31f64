//! Compares calls on a protected and on a tracked table with the same calls on a plain table.

use std::path::Path;

use anyhow::Result;

use super::load::{Load, Method, Rounds};
use crate::ledger::{Engine, Ledger, program_or};
use crate::project::{build_for_benchmarks, output};
use crate::server::Server;

/// One kind of call.
struct Work {
    name: &'static str,
    script: &'static str,
    action: &'static str,
    /// The text that a right response has. `keyed_write.lua` checks its responses by itself.
    expected: &'static str,
}

const READS: [Work; 2] = [
    Work {
        name: "Read of one row",
        script: "post.lua",
        action: "first-account",
        expected: r#"["Account 0","#,
    },
    Work {
        name: "Read of 20 rows",
        script: "post.lua",
        action: "list-accounts",
        expected: r#"[[0,"Account 0","#,
    },
];

const REPLANNED_READ: Work = Work {
    name: "Read of 20 rows, planned on every call",
    action: "list-accounts-replanned",
    ..READS[1]
};

const WRITES: [Work; 3] = [
    Work {
        name: "Two inserts with a key",
        script: "keyed_write.lua",
        action: "post",
        expected: "",
    },
    Work {
        name: "One update with a key",
        script: "keyed_post.lua",
        action: "credit",
        expected: "1",
    },
    Work { name: "One update", script: "post.lua", action: "credit", expected: "1" },
];

pub fn run() -> Result<()> {
    let program = program_or(build_for_benchmarks)?;
    let mut rows = String::new();

    for engine in [Engine::Sqlite, Engine::Postgres] {
        let plain = start(&program, engine, None)?;
        let protected = start(&program, engine, Some("LEDGER_PROTECT"))?;
        let tracked = start(&program, engine, Some("LEDGER_TRACK"))?;

        let mut add_row = |work: &Work, table: &str, own: &Rounds, peer: &Rounds| {
            let figures = [own.rate(), peer.rate(), own.over(peer)].join(" | ");
            rows += &format!("| {} | {} | {table} | {figures} |\n", engine.name(), work.name);
        };

        let replanned = (engine == Engine::Sqlite).then_some(&REPLANNED_READ);
        for work in READS.iter().chain(replanned) {
            let loads = [&plain, &protected].map(|app| load(app, work));
            let [plain, protected] = Load::compare_with(&Method::FINE, loads)?;
            add_row(work, "Protected", &protected, &plain);
        }

        for work in &WRITES {
            let loads = [&protected, &plain, &tracked].map(|app| load(app, work));
            let [protected, plain, tracked] = Load::compare_with(&Method::FINE, loads)?;
            add_row(work, "Protected", &protected, &plain);
            add_row(work, "Tracked", &tracked, &plain);
        }
    }

    println!("\n| Engine | Work | Table | Calls a second | On a plain table | Ratio |");
    println!("|---|---|---|---|---|---|\n{rows}");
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

    // Only this table is analyzed. With statistics that call the journal empty, PostgreSQL would scan
    // all of it in each Write that has a key.
    ledger.execute(
        "create table accounts (
            id bigint primary key, team_id bigint not null, name text not null, notes text not null,
            balance bigint not null);
         create index accounts_by_team on accounts (team_id, id);
         with recursive numbers (n) as (select 0 union all select n + 1 from numbers where n < 9999)
         insert into accounts
         select n, n / 1000 + 1, 'Account ' || n, 'Opened at the counter, with two signatures.', 0
         from numbers;
         analyze accounts",
    )?;
    output(&mut ledger.command("migrate"))?;

    if engine == Engine::Postgres {
        ledger.execute(&output(&mut ledger.command("table-sql"))?)?;
        ledger.stop_being_superuser()?;
    }
    Ok((Server::start(&mut ledger.command("serve"))?, ledger))
}

fn load((server, ledger): &(Server, Ledger), work: &Work) -> Load {
    let url = format!("{}/teams/1/actions/{}", server.url, work.action);
    Load::new(work.script, url, &[&ledger.token, "{}", work.expected])
}
