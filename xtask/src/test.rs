//! `cargo xtask test`.

use std::process::Command;
use std::time::Instant;
use std::{env, thread};

use anyhow::{Result, bail, ensure};
use test_servers::{Durability, Server};

use crate::ledger::{Engine, Ledger};
use crate::project::{self, build_as_for_tests, cargo};
use crate::tools::{self, Node};
use crate::{api, crash, dependencies, models, removal};

const PARTS: [&str; 9] =
    ["lint", "removal", "rust", "mysql", "models", "crash", "chinook", "interop", "web"];

/// Each engine and each surface must build without the others.
const FEATURE_SETS: [&str; 4] = [
    "sqlite",
    "postgres,console,datasets,apalis,metrics",
    "mysql,cli,oauth,opentelemetry",
    "sqlite,agents,approvals,mcp,testing",
];

/// The module that holds a server's tests, the program that they need, and what to say without it.
const SERVERS: [(&str, &str, &str); 7] = [
    ("postgres::", "initdb", "the tests on PostgreSQL. Install its server."),
    ("pgbouncer::", "initdb", "the tests through PgBouncer. Install PostgreSQL's server."),
    ("pgbouncer::", "pgbouncer", "the tests through PgBouncer. Install it."),
    ("mariadb::", "mariadbd", "the tests on MariaDB. Install its server."),
    ("apalis::", "redis-server", "the tests on apalis. Install Redis."),
    ("nodes::", "redis-server", "the tests of several nodes. Install Redis."),
    ("nodes::", "initdb", "the tests of several nodes. Install PostgreSQL's server."),
];

const IN_A_BROWSER: [&str; 4] = ["browser", "conformance", "console", "view"];

const KILLS: u32 = 8;

/// Many tests spend half of their time waiting, so a small machine runs more of them than it has
/// processors.
const MIN_TEST_THREADS: usize = 4;

pub fn run(asked: &[&str]) -> Result<()> {
    let mut skipped = Vec::new();
    for part in if asked.is_empty() { &PARTS } else { asked } {
        let started = Instant::now();
        match *part {
            "lint" => lint()?,
            "removal" => removal::run()?,
            "rust" => skipped.extend(rust()?),
            "mysql" => skipped.extend(mysql()?),
            "models" => skipped.extend(models::run()?),
            "crash" => crash::run(KILLS, &installed_engines(&mut skipped))?,
            "chinook" => chinook(&mut skipped)?,
            "interop" => skipped.extend(interop()?),
            "web" => skipped.extend(web()?),
            _ => bail!("`{part}` is not one of {}", PARTS.join(", ")),
        }
        eprintln!("\nThe part `{part}` took {} s.", started.elapsed().as_secs());
    }
    for what in &skipped {
        eprintln!("skipped: {what}");
    }
    ensure!(skipped.is_empty() || env::var_os("CI").is_none(), "CI may skip nothing");
    Ok(())
}

fn lint() -> Result<()> {
    project::run(&mut cargo("fmt --all --check")?)?;
    project::run(&mut cargo("clippy --locked --workspace --all-targets -- -D warnings")?)?;
    for features in FEATURE_SETS {
        let clippy = format!(
            "clippy --locked -p enact --no-default-features --features {features} -- -D warnings"
        );
        project::run(&mut cargo(&clippy)?)?;
    }
    dependencies::check()?;
    api::run(false)
}

/// Returns a `cargo test` command for the whole workspace.
fn cargo_test() -> Result<Command> {
    let mut tests = cargo("test --locked --workspace")?;
    if env::var_os("RUST_TEST_THREADS").is_none() {
        let threads = thread::available_parallelism()?.get().max(MIN_TEST_THREADS);
        tests.env("RUST_TEST_THREADS", threads.to_string());
    }
    Ok(tests)
}

/// Runs the Rust tests, and says which had no server.
fn rust() -> Result<Vec<&'static str>> {
    let (mut tests, mut skipped) = (cargo_test()?, Vec::new());
    if test_servers::program("initdb").is_err() {
        tests.args(["--exclude", "helpdesk"]);
    }
    tests.env_remove(test_servers::MYSQLD).arg("--");
    for (module, program, what) in SERVERS {
        if test_servers::program(program).is_err() {
            tests.args(["--skip", module]);
            skipped.push(what);
        }
    }
    if tools::on_path(&["ssconvert"]).is_none() {
        tests.args(["--skip", "opens_in_a_spreadsheet"]);
        skipped.push("the test that opens a CSV in a spreadsheet. Install Gnumeric.");
    }
    if ["bash", "curl", "jq"].iter().any(|program| tools::on_path(&[program]).is_none()) {
        tests.args(["--skip", "in_a_shell"]);
        skipped.push("the tests that run the tutorial's commands. Install bash, curl and jq.");
    }
    project::run(&mut tests)?;
    Ok(skipped)
}

/// Runs MariaDB's tests once more, on Oracle's MySQL.
fn mysql() -> Result<Option<&'static str>> {
    let Some(mysqld) = tools::mysqld()? else {
        return Ok(Some("the tests on MySQL. Install micromamba, or set ENACT_TEST_MYSQLD."));
    };
    let mut tests = cargo_test()?;
    tests.args(["--lib", "--test", "enact", "--", "mariadb::"]);
    project::run(tests.env(test_servers::MYSQLD, mysqld)).map(|()| None)
}

fn installed_engines(skipped: &mut Vec<&'static str>) -> Vec<Engine> {
    let engines: Vec<_> = Engine::ALL.into_iter().filter(|engine| engine.is_installed()).collect();
    if engines.len() < Engine::ALL.len() {
        skipped.push("the crash test or the Chinook data, on each server that is not installed.");
    }
    engines
}

/// Holds the answers of datasets against DuckDB's.
fn chinook(skipped: &mut Vec<&'static str>) -> Result<()> {
    let Some(python) = tools::python()? else {
        skipped.push("the Chinook data. Install Python 3.10 or later, with `venv`.");
        return Ok(());
    };
    let program = build_as_for_tests("ledger")?;
    for engine in installed_engines(skipped) {
        let (ledger, mut script) = (Ledger::set_up(&program, engine)?, Command::new(&python));
        script.arg(project::root()?.join("interop/tests/chinook.py")).arg(&program);
        project::run(
            script.arg(project::target_directory()?.join("tools")).envs(ledger.environment()),
        )?;
    }
    Ok(())
}

/// Runs real clients against the board, and says which could not be had.
fn interop() -> Result<Vec<&'static str>> {
    let Some(node) = Node::find_or_install()? else {
        return Ok(vec![
            "every test with an MCP client or a browser. Install Node 22.18 or later.",
        ]);
    };
    node.install("interop")?;
    project::run(&mut node.command("interop", "npm run --silent lint")?)?;

    let mut skipped = Vec::new();
    let mut tests = node.command(
        "interop",
        "node --test --test-concurrency=1 tests/clients.test.ts tests/chat.test.ts",
    )?;
    tests.env("BOARD", build_as_for_tests("board")?).env("LEDGER", build_as_for_tests("ledger")?);
    let python = tools::python()?;
    match &python {
        Some(python) => drop(
            tests.env("PYTHON", python).args(["tests/python.test.ts", "tests/openapi.test.ts"]),
        ),
        None => skipped.push("the Python MCP client. Install Python 3.10 or later, with `venv`."),
    }
    match tools::chromium() {
        Some(chromium) => {
            tests
                .env("CHROMIUM", chromium)
                .args(IN_A_BROWSER.map(|it| format!("tests/{it}.test.ts")));
            tests.args(
                python.iter().flat_map(|_| ["tests/oauth.test.ts", "tests/approvals.test.ts"]),
            );
        }
        None => skipped.push("the browser tests. Install Chromium, or set CHROMIUM to its path."),
    }
    match (tools::nginx(), tools::on_path(&["openssl"]), tools::chromium()) {
        (Some(nginx), Some(_), Some(_)) => {
            node.build_the_page()?;
            tests.env("NGINX_BINARY", nginx).arg("tests/nginx.test.ts");
        }
        _ => skipped.push("the tests behind a reverse proxy. Install nginx, openssl and Chromium."),
    }
    project::run(&mut tests)?;
    Ok(skipped)
}

/// Tests the npm package and the board's page.
fn web() -> Result<Option<&'static str>> {
    let (Some(node), Some(chromium)) = (Node::find_or_install()?, tools::chromium()) else {
        return Ok(Some(
            "the npm package and the board's page. Install Node 22.18 or later, and Chromium.",
        ));
    };
    let (Ok(psql), Ok(_)) = (test_servers::program("psql"), test_servers::program("initdb")) else {
        return Ok(Some("the npm package and the board's page. Install PostgreSQL's server."));
    };

    node.build_the_page()?;
    let board = build_as_for_tests("board")?;
    let postgres = Server::postgres(Durability::Off)?;

    for package in tools::PAGE {
        project::run(&mut node.command(package, "npm run --silent lint")?)?;

        let mut tests = node.command(package, "npm test")?;
        tests.env("BOARD", &board).env("CHROMIUM", &chromium);
        tests.env("POSTGRES_URL", postgres.url("postgres")).env("PSQL", &psql);
        project::run(&mut tests)?;
    }
    Ok(None)
}
