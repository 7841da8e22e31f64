//! Tests which kinds of statement count as reads.

use crate::*;

#[test]
fn queries_count_as_reads() {
    let statements = [
        "SELECT 1",
        "  select 1 ; -- done",
        "SELECT * FROM notes FOR UPDATE",
        "(SELECT * FROM notes) FOR NO KEY UPDATE",
        "VALUES (1), (2)",
        "TABLE notes",
        "((SELECT 1) UNION (SELECT 2))",
        "WITH a AS (SELECT 1), b (x) AS (VALUES ((2))) SELECT * FROM a, b",
        "WITH a AS NOT MATERIALIZED (SELECT 1) (SELECT * FROM a)",
        "SELECT replace(title,'-',' ') FROM notes WHERE title = 'delete; me'",
    ];
    expect("reads", EVERY_DIALECT, &statements);
}

#[test]
fn show_describe_and_savepoints_count_as_reads() {
    let statements = [
        "SHOW search_path",
        "DESCRIBE notes",
        "DESC app.notes title",
        "DESCRIBE notes 'ti%'",
        "SAVEPOINT a",
        "RELEASE a",
        "RELEASE SAVEPOINT \"a\"",
    ];
    expect("reads", BUT_SQL_SERVER, &statements);
    expect("reads", &[MySql], &["SHOW CREATE TABLE notes", "EXPLAIN notes"]);
    expect("writes", EVERY_DIALECT, &["SAVEPOINT a b", "RELEASE", "DESCRIBE a b c"]);
}

#[test]
fn explain_reads_only_if_what_it_explains_does() {
    for explain in [
        "EXPLAIN",
        "EXPLAIN ANALYZE",
        "EXPLAIN ANALYSE VERBOSE",
        "EXPLAIN (ANALYZE, FORMAT JSON)",
        "EXPLAIN QUERY PLAN",
        "EXPLAIN FORMAT=JSON",
        "DESC ANALYZE",
    ] {
        let explained = |sql| format!("{explain} {sql}");
        expect("reads", BUT_SQL_SERVER, &[&explained("SELECT 1"), &explained("(SELECT 1)")]);
        expect("reads", BUT_SQL_SERVER, &[&explained("WITH a AS (SELECT 1) SELECT 2")]);
        for write in
            ["DELETE FROM notes", "WITH a AS (DELETE FROM notes) SELECT 1", "SELECT 1 INTO notes"]
        {
            expect("writes notes", BUT_SQL_SERVER, &[&explained(write)]);
        }
        for write in ["DELETE FROM cache", "CREATE TABLE a AS SELECT 1", "PRAGMA query_only = 0"] {
            expect("writes", EVERY_DIALECT, &[&explained(write)]);
        }
    }
    expect("writes", &[Postgres, Unknown], &["EXPLAIN EXECUTE prepared"]);
}

#[test]
fn only_pragmas_on_the_list_read_and_only_in_the_form_that_asks() {
    let asks = [
        "PRAGMA table_info(notes)",
        "pragma main.INDEX_LIST('notes');",
        "PRAGMA table_info = notes",
        "PRAGMA integrity_check",
        "PRAGMA user_version",
    ];
    expect("reads", &[Sqlite, Unknown], &asks);
    let acts = [
        "PRAGMA user_version = 1",
        "PRAGMA user_version(1)",
        "PRAGMA query_only = OFF",
        "PRAGMA table_info.query_only(0)",
        "PRAGMA optimize",
        "PRAGMA wal_checkpoint",
        "PRAGMA incremental_vacuum",
        "PRAGMA",
    ];
    expect("writes", EVERY_DIALECT, &acts);
}

#[test]
fn set_passes_only_for_the_modes_of_this_transaction() {
    let modes = [
        "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ",
        "SET TRANSACTION ISOLATION LEVEL SNAPSHOT",
        "SET LOCAL TRANSACTION ISOLATION LEVEL SERIALIZABLE, READ ONLY DEFERRABLE",
        "SET TRANSACTION NOT DEFERRABLE",
        "SET TRANSACTION READ WRITE",
        "SET TRANSACTION SNAPSHOT '00000003-0000001B-1'",
    ];
    expect("reads", EVERY_DIALECT, &modes);
    let others = [
        "SET TRANSACTION",
        "SET TRANSACTION READ ONLY, autocommit = 1",
        "SET TRANSACTION SNAPSHOT 'a' DELETE FROM notes",
        "SET transaction = 1",
        "SET SESSION TRANSACTION READ WRITE",
        "SET GLOBAL TRANSACTION READ ONLY",
        "SET SESSION CHARACTERISTICS AS TRANSACTION READ WRITE",
        "SET LOCAL transaction_read_only = off",
        "SET ROLE admin",
        "SET @a = 1",
        "SET STATEMENT max_statement_time = 1 FOR SELECT 1",
    ];
    expect("writes", EVERY_DIALECT, &others);
}

#[test]
fn a_batch_writes_even_if_each_statement_reads() {
    let batches = [
        "SELECT 1; SELECT 2",
        "SELECT 1;;",
        ";SELECT 1",
        "COMMIT; DROP TABLE notes",
        "SET TRANSACTION READ WRITE; UPDATE notes SET title = ''",
        "select 1 end; delete from t",
    ];
    expect("writes", EVERY_DIALECT, &batches);
}

#[test]
fn select_into_counts_as_a_write() {
    let statements = [
        "SELECT * INTO copy FROM notes",
        "SELECT 1 INTO @a",
        "SELECT * FROM notes INTO OUTFILE 'file'",
        "(SELECT 1 INTO copy)",
        "WITH a AS (SELECT 1) SELECT * INTO copy FROM a",
    ];
    expect("writes", EVERY_DIALECT, &statements);
}

#[test]
fn a_keyword_is_seen_straight_after_a_value() {
    let statements = ["SELECT 1INTO a", "SELECT 1.INTO a", "SELECT .5e-1INTO a", "SELECT'a'INTO a"];
    expect("writes a", &[Sqlite, Postgres, MySql], &statements);
    expect("writes a", &[Postgres], &["SELECT $1INTO a"]);
    expect("writes", &[MySql, Unknown], &[r"SELECT \NINTO OUTFILE 'file'"]);
}

#[test]
fn a_change_in_or_after_a_cte_writes() {
    let statements = [
        "WITH gone AS (DELETE FROM notes RETURNING id) SELECT * FROM gone",
        "WITH a AS (SELECT 1), b AS MATERIALIZED (UPDATE notes SET id = 1) SELECT 1",
        "WITH a AS (WITH b AS (SELECT 1) INSERT INTO notes VALUES (1)) SELECT 1",
        "(WITH a AS (DELETE FROM notes) SELECT 1)",
        "WITH a AS (SELECT 1) DELETE FROM notes",
        "WITH a AS (SELECT 1) REPLACE INTO notes VALUES (1)",
        "WITH values AS (SELECT 1) UPDATE notes SET id = 1",
        "WITH a AS (SELECT 1) SEARCH DEPTH FIRST BY x SET y DELETE FROM notes",
        "WITH a AS (SELECT 1) CYCLE x SET y USING key UPDATE notes SET id = 1",
        "WITH a AS (SELECT 1) CYCLE set SET values USING y DELETE FROM notes",
        "WITH a AS (SELECT 1) CYCLE x RESTRICT DELETE FROM notes",
    ];
    expect("writes notes", EVERY_DIALECT, &statements);
    expect("writes", &[MySql], &["(WITH a AS (SELECT 1) UPDATE (notes) SET id = 1)"]);
}

#[test]
fn every_other_statement_counts_as_a_write() {
    let statements = [
        "",
        " ; ",
        "-- nothing",
        "BEGIN",
        "START TRANSACTION",
        "COMMIT",
        "END",
        "ROLLBACK",
        "ROLLBACK TO SAVEPOINT a",
        "CREATE TEMP TABLE a (b int)",
        "ALTER TABLE notes ADD b int",
        "CALL tidy()",
        "DO 1",
        "COPY notes FROM STDIN",
        "VACUUM INTO 'file'",
        "ATTACH 'file' AS other",
        "ANALYZE",
        "LOCK TABLE notes",
        "SELECTED 1",
        "'SELECT'",
        "WITH a AS (SELECT 1)",
        "WITH a AS (SELECT 1) FROBNICATE a",
    ];
    expect("writes", EVERY_DIALECT, &statements);
}

#[test]
fn what_only_resembles_a_read_is_refused() {
    let statements = [
        "DROP TABLE notes (",
        "WITH a AS (UPDATE (notes) SET v = 1) SELECT 1",
        "SET READ ONLY",
        "SET TRANSACTION 'a'",
    ];
    expect("writes", EVERY_DIALECT, &statements);
}
