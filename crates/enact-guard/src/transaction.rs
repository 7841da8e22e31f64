//! Finds statements that begin, commit or roll back a transaction, or that work with a savepoint.

use crate::lexer::{Flaw, lex};
use crate::name::TableName;
use crate::reading::{MYSQL, POSTGRES, Reading, SQL_SERVER, SQLITE};
use crate::token::{self, Cursor, SEMICOLON, Token};
use crate::tsql;

/// A statement that starts with one of these words makes MySQL or MariaDB commit the open
/// transaction, whatever follows the word.
const IMPLICIT_COMMITS: &[&str] = &[
    "ALTER",
    "BACKUP",
    "CACHE",
    "CHANGE",
    "CHECK",
    "FLUSH",
    "GRANT",
    "IMPORT",
    "INSTALL",
    "LOCK",
    "OPTIMIZE",
    "RENAME",
    "REPAIR",
    "RESET",
    "REVOKE",
    "SHUTDOWN",
    "START",
    "STOP",
    "TRUNCATE",
    "UNINSTALL",
    "UNLOCK",
];

/// Returns `true` if, in this reading, any statement in the text controls the transaction or could
/// commit it implicitly.
pub(crate) fn ends(sql: &str, reading: &Reading) -> bool {
    let lexed = lex(sql, reading);
    let runnable = match lexed.flaw {
        // What the server runs after such text depends on its version, so assume the worst.
        Some(Flaw::ExecutableComment | Flaw::BareExponent) => return true,
        // PostgreSQL and SQL Server parse the whole text before they run any of it, so an open
        // quote means that nothing runs.
        Some(Flaw::OpenQuote) if reading.has(POSTGRES | SQL_SERVER) => return false,
        Some(Flaw::OpenQuote) => lexed.tokens.iter().rposition(|&it| it == SEMICOLON).unwrap_or(0),
        _ => lexed.tokens.len(),
    };
    let mut in_body = false;
    token::statements(&lexed.tokens[..runnable]).any(|start| {
        if in_body && start.token().is("END") {
            in_body = false;
            return false;
        }
        in_body |= opens_a_body(start, reading);
        is_transaction_control(start, reading) || (reading.has(MYSQL) && mysql_commits(start))
    })
}

fn is_transaction_control(mut start: Cursor<'_>, reading: &Reading) -> bool {
    let by_engine = if reading.has(SQL_SERVER) {
        // On SQL Server, a plain `BEGIN` and `END` enclose a block, and not a transaction.
        start.onward().any(is_tsql_transaction_control)
    } else {
        start.token().is_any(&["BEGIN", "END"])
    };
    by_engine
        || start.eat_any(&["COMMIT", "ROLLBACK", "ABORT", "SAVEPOINT", "RELEASE", "XA"])
        || start.eat(&["START", "TRANSACTION"])
        || (start.eat(&["PREPARE", "TRANSACTION"]) && !start.token().is("AS"))
}

fn is_tsql_transaction_control(place: Cursor<'_>) -> bool {
    let word = place.token();
    (word.is_any(&["COMMIT", "ROLLBACK"]) && !place.peek(-1).is("OR") && !tsql::is_a_name(place))
        || (word.is_any(&["BEGIN", "SAVE"])
            && place.peek(1).is_any(&["TRAN", "TRANSACTION", "DISTRIBUTED"]))
}

/// Returns `true` if the statement defines a trigger or a routine whose body runs on to an `END`.
/// That `END` closes the body, and does not commit.
fn opens_a_body(mut start: Cursor<'_>, reading: &Reading) -> bool {
    if !start.eat(&["CREATE"]) {
        return false;
    }
    while start.eat_any(&["OR", "REPLACE", "TEMP", "TEMPORARY"]) {}
    if start.eat(&["TRIGGER"]) {
        return reading.has(SQLITE);
    }
    start.eat_any(&["FUNCTION", "PROCEDURE"])
        && start.outermost().any(|mut it| it.eat(&["BEGIN", "ATOMIC"]) && !it.token().is("END"))
}

/// Returns `true` if the statement makes MySQL or MariaDB commit implicitly, or could hide a
/// commit.
fn mysql_commits(mut start: Cursor<'_>) -> bool {
    // MariaDB's `SET STATEMENT … FOR` runs any statement, so check the one after `FOR`.
    while start.eat(&["SET", "STATEMENT"]) {
        let Some(inner) = start.outermost().find(|it| it.token().is("FOR")) else { return true };
        start = inner.skip(1);
        if is_transaction_control(start, &Reading::new(MYSQL)) {
            return true;
        }
    }
    if start.eat_any(&["CREATE", "DROP"]) {
        start.eat(&["OR", "REPLACE"]);
        let is_temporary = start.eat(&["TEMPORARY"]) && start.eat_any(&["TABLE", "TABLES"]);
        return !is_temporary && !start.eat(&["PREPARE"]);
    }
    if start.eat(&["ANALYZE"]) {
        return start.eat_any(&["TABLE", "TABLES", "LOCAL", "NO_WRITE_TO_BINLOG"]);
    }
    if start.eat(&["SET"]) {
        return start.outermost().any(sets_what_commits);
    }
    // `EXECUTE` runs SQL that the guard cannot see. `UNTIL` closes `REPEAT`, the only compound
    // statement whose `END` does not follow a semicolon and so is not found elsewhere.
    start.eat_any(IMPLICIT_COMMITS)
        || start.eat(&["LOAD", "INDEX"])
        || start.eat_any(&["EXECUTE", "UNTIL"])
}

/// Returns `true` if this position in a MySQL `SET` statement sets something that causes a commit:
/// a password, a default role or `autocommit`.
fn sets_what_commits(mut place: Cursor<'_>) -> bool {
    let starts_an_item = place.peek(-1).is("SET") || place.peek(-1).is_symbol(b",");
    if starts_an_item && (place.eat(&["PASSWORD"]) || place.eat(&["DEFAULT", "ROLE"])) {
        return true;
    }
    let is_user_variable = place.peek(-1).is_symbol(b"@") && !place.peek(-2).is_symbol(b"@");
    let is_assigned = place.peek(1).is_symbol(b"=:");
    is_assigned
        && !is_user_variable
        // A string may also name the variable, as in `@@session.'autocommit'`.
        && (place.token() == Token::String
            || TableName::eat(&mut place)
                .is_some_and(|name| name.unqualified().eq_ignore_ascii_case("autocommit")))
}
