//! Compares the guard's verdicts with what real database engines do. Set
//! `GUARD_DIFFERENTIAL=count[:seed]` to change the size of a run.

mod engine;
mod grammar;

use std::env;

use enact_guard::{Dialect, Guard};

use self::engine::Engine;

/// How many allowed statements run between two checks of the database's state.
const BATCH: usize = 500;
/// How many rejected statements run under each setting, to show that they really write.
const SAMPLE: usize = 200;

fn count_and_seed() -> (usize, u64) {
    let asked = env::var("GUARD_DIFFERENTIAL").unwrap_or_else(|_| "6000".to_owned());
    let (count, seed) = asked.split_once(':').unwrap_or((&asked, "1"));
    count.parse().ok().zip(seed.parse().ok()).expect("GUARD_DIFFERENTIAL is count[:seed]")
}

async fn nothing_that_passes_writes(dialect: Dialect, mut engine: Engine, settings: &[&str]) {
    let (count, seed) = count_and_seed();
    let guard = Guard::new(dialect).writable("cache");
    let mut rng = fastrand::Rng::with_seed(seed);
    let (passed, refused): (Vec<_>, Vec<_>) = (0..count)
        .map(|_| grammar::statement(&mut rng, dialect))
        .partition(|sql| guard.check(sql).passes());

    for setting in settings {
        engine.must(setting).await;
        let before = engine.state().await;
        let mut executed = 0;
        for batch in passed.chunks(BATCH) {
            for sql in batch {
                executed += usize::from(engine.run(sql).await.is_ok());
            }
            if engine.state().await != before {
                let culprits = those_that_write(&mut engine, batch).await;
                panic!(
                    "with seed {seed}, under `{setting}`, these passed and wrote: {culprits:#?}"
                );
            }
        }
        let wrote =
            those_that_write(&mut engine, &refused[..SAMPLE.min(refused.len())]).await.len();
        let passed = passed.len();
        println!(
            "{dialect}, `{setting}`: {count} generated, {passed} passed, {executed} executed; \
             {wrote} of {SAMPLE} refused ones wrote"
        );
        assert!(executed > count / 20, "too few statements ran to prove anything");
        assert!(wrote > SAMPLE / 20, "too few of the refused statements write");
    }
}

async fn those_that_write<'a>(engine: &mut Engine, statements: &'a [String]) -> Vec<&'a str> {
    engine.reset().await;
    let before = engine.state().await;
    let mut writers = Vec::new();
    for sql in statements {
        // A batch that fails may have written something before it failed.
        engine.run(sql).await.ok();
        if engine.state().await != before {
            writers.push(sql.as_str());
            engine.reset().await;
        }
    }
    writers
}

mod sqlite {
    use super::*;

    #[tokio::test]
    async fn no_statement_that_passes_changes_rows_or_schema() {
        let engine = Engine::sqlite().await;
        nothing_that_passes_writes(Dialect::Sqlite, engine, &["PRAGMA query_only = 0"]).await;
    }
}

mod postgres {
    use super::*;

    #[tokio::test]
    async fn no_statement_that_passes_changes_rows_or_schema() {
        let settings =
            ["SET standard_conforming_strings = on", "SET standard_conforming_strings = off"];
        let engine = Engine::postgres("hidden_writes").await;
        nothing_that_passes_writes(Dialect::Postgres, engine, &settings).await;
    }
}

mod mariadb {
    use super::*;

    #[tokio::test]
    async fn no_statement_that_passes_changes_rows_or_schema() {
        let settings = [
            "SET sql_mode = ''",
            "SET sql_mode = 'NO_BACKSLASH_ESCAPES'",
            "SET sql_mode = 'ANSI_QUOTES'",
            "SET sql_mode = 'MSSQL'",
            "SET sql_mode = 'MSSQL,NO_BACKSLASH_ESCAPES'",
            "SET sql_mode = 'ORACLE'",
        ];
        let engine = Engine::mariadb("hidden_writes").await;
        nothing_that_passes_writes(Dialect::MySql, engine, &settings).await;
    }

    #[tokio::test]
    async fn the_guard_and_the_server_agree_on_what_commits_implicitly() {
        let statements = "CREATE TABLE made (a int)|CREATE TEMPORARY TABLE scratch (a int)\
            |ALTER TABLE scratch ADD b int|DROP TEMPORARY TABLE scratch|DROP TABLE IF EXISTS made\
            |TRUNCATE cache|LOCK TABLES cache WRITE; UNLOCK TABLES|ANALYZE TABLE cache\
            |ANALYZE SELECT 1|CHECK TABLE cache|OPTIMIZE TABLE cache|REPAIR TABLE cache\
            |CHECKSUM TABLE cache|FLUSH STATUS|RESET QUERY CACHE|SET @a = @@autocommit|DO 1|BEGIN\
            |SET autocommit = 0; SET @@session.`autocommit` = 1|/*!COMMIT*/\
            |SET STATEMENT max_statement_time = 9 FOR TRUNCATE cache|EXECUTE IMMEDIATE 'COMMIT'\
            |REPEAT COMMIT; UNTIL 1 END REPEAT|PREPARE a FROM 'SELECT 1'; DROP PREPARE a";
        let mut engine = Engine::mariadb("implicit_commits").await;
        let before = engine.state().await;
        for sql in statements.split('|') {
            engine.must(&format!("BEGIN; DELETE FROM notes; {sql}; ROLLBACK")).await;
            let committed = engine.state().await != before;
            assert_eq!(Guard::new(Dialect::MySql).ends_a_transaction(sql), committed, "{sql}");
            engine.reset().await;
        }
    }
}
