//! Reads as people write them. To refuse one is a fault.

use crate::*;

/// Statements are set apart by an empty line.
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
