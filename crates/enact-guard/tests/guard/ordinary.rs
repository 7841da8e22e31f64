//! Tests ordinary read-only statements, none of which the guard may reject.

use crate::*;

/// Asserts that every statement in `corpus` passes. An empty line separates the statements.
#[track_caller]
fn all_read(dialects: &[Dialect], corpus: &str) {
    for text in [corpus.to_owned(), corpus.replace('\n', "\r\n").replace("\r\n\r\n", "\n\n")] {
        expect("reads", dialects, &text.split("\n\n").collect::<Vec<_>>());
    }
}

#[test]
fn ordinary_reads_pass_in_every_dialect() {
    all_read(EVERY_DIALECT, include_str!("ordinary/any.sql"));
}

#[test]
fn ordinary_sqlite_reads_pass() {
    all_read(&[Sqlite], include_str!("ordinary/sqlite.sql"));
}

#[test]
fn ordinary_postgresql_reads_pass() {
    all_read(&[Postgres], include_str!("ordinary/postgres.sql"));
}

#[test]
fn ordinary_mysql_reads_pass() {
    all_read(&[MySql], include_str!("ordinary/mysql.sql"));
}

#[test]
fn ordinary_sql_server_reads_pass() {
    all_read(&[SqlServer, Unknown], include_str!("ordinary/sqlserver.sql"));
}
