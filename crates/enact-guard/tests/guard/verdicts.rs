//! Tests what a verdict says, and that the guard returns one for any input.

use enact_guard::Verdict;

use crate::*;

#[test]
fn a_dialect_is_parsed_from_its_usual_names_and_from_its_own_display() {
    for (name, dialect) in [
        (" PostgreSQL\n", Postgres),
        ("pg", Postgres),
        ("MariaDB", MySql),
        ("mssql", SqlServer),
        ("SQL Server", SqlServer),
        ("sqlite3", Sqlite),
    ] {
        assert_eq!(name.parse(), Ok(dialect));
    }
    for &dialect in EVERY_DIALECT {
        assert_eq!(dialect.to_string().parse(), Ok(dialect));
    }
}

#[test]
fn a_name_that_is_no_dialect_gets_the_list_of_those_that_are() {
    assert_eq!(
        "oracle".parse::<Dialect>().unwrap_err().to_string(),
        "\"oracle\" is not a dialect; use sqlite, postgres, mysql, sqlserver or unknown"
    );
}

#[test]
fn a_write_names_its_table_where_it_has_one() {
    for (sql, table) in [
        ("INSERT OR IGNORE INTO notes VALUES (1)", Some("notes")),
        ("UPDATE \"app\".\"My \"\"Notes\"\"\" SET a = 1", Some("app.My \"Notes\"")),
        ("DELETE FROM ONLY notes", Some("notes")),
        ("MERGE INTO notes USING a ON true WHEN MATCHED THEN DELETE", Some("notes")),
        ("SELECT * INTO TEMP copy FROM notes", Some("copy")),
        ("DROP TABLE IF EXISTS notes", Some("notes")),
        ("TRUNCATE notes", Some("notes")),
        ("SELECT 1; DELETE FROM notes", Some("notes")),
        ("SELECT 1 INTO OUTFILE 'file'", None),
        ("VACUUM", None),
    ] {
        let Verdict::Writes(writes) = Guard::new(Postgres).check(sql) else { panic!("{sql}") };
        assert_eq!(writes.table(), table, "{sql}");
    }
}

#[test]
fn a_verdict_is_one_line_whatever_the_table_is_called() {
    let verdict = Guard::new(Sqlite).check("DELETE FROM \"a\nreads\u{2028}\"");
    assert_eq!(verdict.to_string(), r"writes a\nreads\u{2028}");
}

#[test]
fn a_write_that_only_some_readings_see_is_said_to_be_so() {
    assert_eq!(
        Guard::new(Postgres).check("SELECT $$a;b$$").to_string(),
        "writes (as some servers may lex it, it holds more than one statement)"
    );
}

#[test]
fn what_cannot_be_checked_gets_its_own_reason_and_is_never_called_a_write() {
    for (dialect, sql, reason) in [
        (Postgres, r"SELECT a LIKE $1 ESCAPE '\'", "ESCAPE '!'"),
        (Sqlite, "SELECT 'a", "a quote is left open"),
        (Sqlite, "SELECT /* a", "a comment is left open"),
        (MySql, "SELECT /*! 1 */", "/*!"),
        (MySql, "SELECT 1.e", "exponent"),
        (Sqlite, "SELECT \u{feff}1", "byte order mark"),
        (Sqlite, "SELECT '\0'", "NUL"),
        (SqlServer, "SELECT 1a", "after a number"),
        (SqlServer, "SELECT é", "not ASCII"),
        (SqlServer, "SELECT 1 -- \u{c}", "line break"),
    ] {
        let verdict = Guard::new(dialect).check(sql);
        let Verdict::Unchecked(unchecked) = &verdict else { panic!("{sql}: {verdict}") };
        assert!(!verdict.passes());
        assert_eq!(verdict.to_string(), format!("unchecked ({unchecked})"));
        assert!(unchecked.to_string().contains(reason), "{verdict}");
        assert!(!verdict.to_string().contains("writ"), "{verdict}");
    }
}

/// A recursive parser would overflow the stack on these, and a quadratic one would not finish.
#[test]
fn a_huge_statement_of_any_one_piece_gets_a_verdict() {
    let pieces =
        "(|)|/*|$|$a|$1|[|'|\\|;|a.|@|:a(|1.|(update,|) AS (|E'' |--\r|SET STATEMENT a FOR ";
    for piece in pieces.split('|') {
        for start in ["SELECT ", "WITH a AS ", "DELETE FROM cache ", ""] {
            let sql = format!("{start}{}", piece.repeat(60_000 / piece.len()));
            let guard = Guard::new(Unknown).writable("cache");
            assert!(!guard.check(&format!("{sql}\n;;DROP TABLE notes")).passes());
            let _ = (guard.check(&sql), guard.ends_a_transaction(&sql));
        }
    }
}
