//! Tests the rules for SQL Server, which also apply to an unknown dialect.

use crate::*;

const WITH_ITS_READING: &[Dialect] = &[SqlServer, Unknown];

#[test]
fn a_statement_that_follows_with_no_semicolon_is_refused_unless_it_only_reads() {
    let followers = "ADD SIGNATURE TO p|ALTER ROLE a|BACKUP LOG a|BEGIN TRAN|CHECKPOINT|CLOSE c\
        |COMMIT|CREATE DATABASE a|DBCC FREEPROCCACHE|DEALLOCATE c|DECLARE c CURSOR|DELETE notes\
        |DENY ALL TO a|DISABLE TRIGGER ALL ON notes|DROP TABLE notes|DUMP TRAN a|EXEC('a')\
        |ENABLE TRIGGER ALL ON notes|END CONVERSATION @a|EXECUTE p|FETCH NEXT FROM c|GOTO a\
        |GET CONVERSATION GROUP @a FROM q|GRANT ALL TO a|INSERT notes VALUES (1)|KILL 51|LOAD a\
        |MERGE notes USING a|MOVE CONVERSATION @a TO @b|OPEN c|RAISERROR('a', 20, 1) WITH LOG\
        |RECONFIGURE|RESTORE LOG a|REVERT|REVOKE ALL FROM a|ROLLBACK|SAVE TRAN a|SET NOCOUNT ON\
        |SEND ON CONVERSATION @a|SETUSER|SHUTDOWN|TRUNCATE TABLE notes|UPDATE STATISTICS notes\
        |RECEIVE * FROM q\
        |UPDATETEXT a.b @c 0 0|USE other|WAITFOR DELAY '1:00'|WHILE 1 = 1|WRITETEXT a.b @c 'd'";
    for follower in followers.split('|') {
        for first in ["SELECT 1", "SELECT * FROM [notes]", "DELETE FROM cache"] {
            expect("writes", WITH_ITS_READING, &[&format!("{first} {follower}")]);
        }
    }
    expect("reads", WITH_ITS_READING, &["SELECT 1 SELECT 2"]);
}

#[test]
fn no_value_hides_the_statement_after_it() {
    for value in ["1. ", "$1. ", "$. ", "'a'", "[a]", "@for ", r"\NSELECT ", "1\u{1}"] {
        expect("writes notes", WITH_ITS_READING, &[&format!("SELECT {value}DELETE FROM notes")]);
    }
}

#[test]
fn a_first_word_that_would_be_called_as_a_procedure_is_refused() {
    let statements = [
        "savepoint a",
        "RELEASE a",
        "SHOW a",
        "DESCRIBE notes",
        "EXPLAIN SELECT 1",
        "PRAGMA user_version",
        "REPLACE cache",
        "sp_who",
    ];
    expect("writes", &[SqlServer], &statements);
}

#[test]
fn a_letter_straight_after_a_number_cannot_be_checked() {
    let statements = [
        "SELECT 1DELETE FROM notes",
        "SELECT 1EXEC p",
        "SELECT 1e1a",
        "SELECT $1a",
        "SELECT 0xATRUNCATE TABLE notes",
        "SELECT 0x\\\nATRUNCATE TABLE notes",
    ];
    expect("unchecked", WITH_ITS_READING, &statements);
    expect("reads", EVERY_DIALECT, &["SELECT 1e5, 1.5E-3, 0x1F, a1b, @p1x"]);
}

#[test]
fn a_bare_word_that_is_not_ascii_cannot_be_checked() {
    let statements = ["SELECT größe FROM t", "SELECT a\u{a0}DELETE\u{a0}notes"];
    expect("unchecked", WITH_ITS_READING, &statements);
    expect("reads", &[Sqlite, Postgres, MySql], &statements);
    expect("reads", WITH_ITS_READING, &["SELECT [größe], \"größe\", N'größe' -- größe"]);
}

#[test]
fn a_line_comment_with_another_kind_of_line_break_cannot_be_checked() {
    for line_break in ['\u{b}', '\u{c}', '\u{85}', '\u{2028}', '\u{2029}'] {
        let sql = format!("SELECT 1 -- {line_break}DELETE FROM notes");
        expect("unchecked", WITH_ITS_READING, &[&sql]);
        expect("reads", &[Sqlite, Postgres, MySql], &[&sql]);
    }
}

#[test]
fn a_statement_is_not_taken_for_a_clause_that_it_only_resembles() {
    let statements = [
        "SELECT 1 DELETE next",
        "SELECT 1 DELETE JOIN",
        "SELECT 1 DROP INDEX a ON notes",
        "SELECT 1 FETCH c",
        "SELECT 1 FROM a FOR DELETE notes",
        "SELECT 1 FROM a FOR UPDATE SET NOCOUNT ON",
        "SELECT 1 FROM do a SET NOCOUNT ON",
        "UPDATE cache SET v = k IS NULL FROM notes AS cache",
        "UPDATE cache SET v = 1 DISTINCT FROM notes AS cache",
    ];
    expect("writes", WITH_ITS_READING, &statements);
    expect("writes notes", WITH_ITS_READING, &["INSERT notes (a) VALUES (1)"]);
}
