//! Tests the detection of statements that would end a Write's transaction.

use crate::*;

#[track_caller]
fn expect_ends(ends: bool, dialects: &[Dialect], statements: &[&str]) {
    for &dialect in dialects {
        for sql in statements {
            assert_eq!(Guard::new(dialect).ends_a_transaction(sql), ends, "{dialect}: {sql:?}");
        }
    }
}

#[test]
fn transaction_control_is_found_anywhere_in_a_batch() {
    let controls = "BEGIN TRANSACTION|START TRANSACTION|commit|ROLLBACK|ABORT|XA START 'a'\
        |PREPARE TRANSACTION 'a'|SAVEPOINT a|RELEASE a|ROLLBACK TO a";
    for control in controls.split('|') {
        let batch = format!("DELETE FROM notes;; /* a */ {control}; SELECT 1");
        expect_ends(true, EVERY_DIALECT, &[control, &batch]);
    }
    expect_ends(true, BUT_SQL_SERVER, &["BEGIN", "BEGIN IMMEDIATE", "SELECT 1; END"]);
}

#[test]
fn ordinary_writes_leave_the_transaction_alone() {
    let statements = [
        "",
        "INSERT INTO notes VALUES ('; COMMIT'); -- ; COMMIT",
        "UPDATE notes SET a = CASE WHEN b THEN 1 END; DELETE FROM notes",
        "INSERT OR ROLLBACK INTO notes (begin, commit) VALUES (1, 2)",
        r"DELETE FROM notes WHERE title LIKE ? ESCAPE '\'",
        r"DELETE FROM notes WHERE title LIKE ? ESCAPE '\' AND a = '; commit'",
        "PREPARE transaction AS SELECT 1",
    ];
    expect_ends(false, EVERY_DIALECT, &statements);
}

#[test]
fn the_end_of_a_trigger_or_a_routine_is_not_a_commit_but_the_next_end_is() {
    for (dialect, sql) in [
        (Sqlite, "CREATE TEMP TRIGGER a AFTER INSERT ON b BEGIN SELECT 1; SELECT 2; END"),
        (Postgres, "DO $$ BEGIN DELETE FROM notes; END $$"),
        (Postgres, "CREATE OR REPLACE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT 1; END"),
        (Postgres, "CREATE PROCEDURE p() BEGIN ATOMIC END"),
        (Postgres, "CREATE TRIGGER a AFTER INSERT ON b EXECUTE FUNCTION f()"),
        (Postgres, "CREATE VIEW a AS SELECT begin atomic FROM b"),
    ] {
        expect_ends(false, &[dialect], &[sql]);
        expect_ends(true, &[dialect], &[&format!("{sql}; END")]);
    }
}

#[test]
fn each_setting_of_the_real_engine_is_tried_and_no_other_reading() {
    let escaped = [r"SELECT '\''; COMMIT -- '"];
    expect_ends(true, &[Postgres, MySql], &escaped);
    expect_ends(false, &[Sqlite, SqlServer], &escaped);
    let bracketed = ["SELECT 1 AS [']; COMMIT -- '"];
    expect_ends(true, &[Sqlite, MySql, SqlServer], &bracketed);
    expect_ends(false, &[Postgres], &bracketed);
    expect_ends(false, &[MySql], &["SELECT 1 # ; COMMIT"]);
    expect_ends(false, &[Sqlite, Postgres], &["SELECT 1 --; COMMIT"]);
}

#[test]
fn what_comes_before_an_open_quote_counts_where_the_engine_would_run_it() {
    expect_ends(true, &[Sqlite, MySql, Unknown], &["COMMIT; SELECT 'a", "COMMIT /* a"]);
    expect_ends(false, &[Postgres], &["COMMIT; SELECT 'a"]);
}

#[test]
fn what_mysql_commits_implicitly_ends_a_transaction_only_there() {
    let statements = "CREATE TABLE a (b int)|CREATE INDEX a ON b (c)|ALTER TABLE a ADD b int\
        |DROP VIEW a|CREATE TEMPORARY SEQUENCE a|RENAME TABLE a TO b|TRUNCATE a|GRANT a TO b\
        |REVOKE a FROM b|LOCK TABLES a WRITE|UNLOCK TABLES|INSTALL PLUGIN a|UNINSTALL PLUGIN a\
        |ANALYZE LOCAL TABLE a|CHECK TABLE a|OPTIMIZE TABLE a|REPAIR TABLE a|CACHE INDEX a IN b\
        |LOAD INDEX INTO CACHE a|FLUSH LOGS|RESET MASTER|START REPLICA|STOP REPLICA|SHUTDOWN\
        |CHANGE MASTER TO a = 1|BACKUP STAGE START|IMPORT TABLE FROM 'a'|SET PASSWORD = 'a'\
        |SET DEFAULT ROLE a|SET autocommit = 1|SET @a = 1, @@session.`AutoCommit` := 1\
        |SET STATEMENT a = 1 FOR TRUNCATE b|SET STATEMENT a = 1 FOR COMMIT";
    let statements: Vec<_> = statements.split('|').collect();
    expect_ends(true, &[MySql, Unknown], &statements);
    expect_ends(false, &[Sqlite, Postgres], &statements);
}

#[test]
fn what_could_hide_a_commit_from_the_guard_counts_as_one_on_mysql() {
    let statements = [
        "/*!50000 COMMIT */",
        "EXECUTE IMMEDIATE 'COMMIT'",
        "IF 1 THEN COMMIT; END IF",
        "REPEAT COMMIT; UNTIL 1 END REPEAT",
        "SELECT 2 1.e-- 1; COMMIT",
    ];
    expect_ends(true, &[MySql], &statements);
    expect_ends(false, &[Sqlite, Postgres], &["/*! COMMIT */"]);
}

#[test]
fn temporary_tables_and_plain_settings_do_not_commit_on_mysql() {
    let statements = [
        "CREATE OR REPLACE TEMPORARY TABLE a (b int)",
        "DROP TEMPORARY TABLE a",
        "DROP PREPARE a",
        "ANALYZE SELECT 1",
        "SET @autocommit = @@autocommit, foreign_key_checks = 0",
        "SET STATEMENT max_statement_time = 1 FOR DELETE FROM notes",
        "UPDATE users SET password = ?, autocommit = 1",
    ];
    expect_ends(false, &[MySql], &statements);
}

#[test]
fn sql_server_needs_no_semicolon_before_a_commit_and_its_blocks_are_not_transactions() {
    let statements = ["DELETE notes COMMIT", "SELECT 1ROLLBACK", "SELECT 1 SAVE TRAN a"];
    expect_ends(true, &[SqlServer, Unknown], &statements);
    expect_ends(false, &[SqlServer], &["BEGIN DELETE notes; END"]);
}

#[test]
fn a_setting_that_commits_is_found_in_any_place_and_spelling() {
    let statements =
        ["SET @a = 1, PASSWORD = 'a'", "SET @@autocommit = 1", "SET @@session.'autocommit' = 1"];
    expect_ends(true, &[MySql], &statements);
}
