//! SQL Server, where one statement can follow another with nothing between them.

use crate::token::{Cursor, DOT, OPEN, Token};

/// Words that start a statement which can write, run code, or change the session or the
/// transaction. All but `RECEIVE` are reserved there, and so cannot be bare names.
#[rustfmt::skip]
const STATEMENTS: &[&str] = &[
    "ADD", "ALTER", "BACKUP", "BEGIN", "CHECKPOINT", "CLOSE", "COMMIT", "CREATE", "DBCC",
    "DEALLOCATE", "DECLARE", "DELETE", "DENY", "DROP", "DUMP", "EXEC", "EXECUTE", "FETCH", "GOTO",
    "GRANT", "INSERT", "KILL", "LOAD", "MERGE", "OPEN", "RAISERROR", "RECEIVE", "RECONFIGURE",
    "RESTORE", "REVERT", "REVOKE", "ROLLBACK", "SAVE", "SET", "SETUSER", "SHUTDOWN", "TRUNCATE",
    "UPDATE", "UPDATETEXT", "USE", "WAITFOR", "WHILE", "WRITETEXT",
];

/// Such statements whose first word alone could be an alias.
const PHRASES: [&[&str]; 6] = [
    &["DISABLE", "TRIGGER"],
    &["ENABLE", "TRIGGER"],
    &["END", "CONVERSATION"],
    &["GET", "CONVERSATION"],
    &["MOVE", "CONVERSATION"],
    &["SEND", "ON", "CONVERSATION"],
];

/// A batch's first word, unless it is a keyword, is the name of a procedure to run.
pub(crate) fn calls_a_procedure(start: Cursor<'_>) -> bool {
    let first = start.token();
    first.is_any(&["SHOW", "DESCRIBE", "EXPLAIN", "PRAGMA", "SAVEPOINT", "RELEASE", "REPLACE"])
}

/// Whether a statement that is more than a read could start here.
pub(crate) fn starts_a_statement(place: Cursor<'_>) -> bool {
    let Token::Word(word) = place.token() else { return false };
    // This runs for every word, and the first letter alone rules out most of the list.
    let initial = word.as_bytes()[0].to_ascii_uppercase();
    let is_word = |keyword: &str| keyword.as_bytes()[0] == initial && place.token().is(keyword);
    let is_listed = STATEMENTS.iter().any(|keyword| is_word(keyword))
        || PHRASES.iter().any(|phrase| is_word(phrase[0]) && { place }.eat(phrase));
    is_listed && !is_a_name(place) && !is_a_clause(place)
}

/// Whether the word stands where other engines take a name, and no statement can start.
pub(crate) fn is_a_name(place: Cursor<'_>) -> bool {
    // In `$. DELETE …` the dot ends an amount of money.
    let is_qualified = place.peek(-1) == DOT
        && (matches!(place.peek(-2), Token::Word(_) | Token::Quoted(_))
            || place.peek(-2).is_symbol(b"`"));
    is_qualified
        || place.is_in_foreign_quotes()
        || place.peek(-1).is_symbol(b",(")
        || place.peek(-1).is("SELECT")
        || place.peek(1).is_symbol(b",)=<>")
}

/// Whether the word belongs to the statement before it. Each form has a reserved word or a symbol
/// that would be a syntax error in a new statement.
fn is_a_clause(place: Cursor<'_>) -> bool {
    let (word, before, after) = (place.token(), place.peek(-1), place.peek(1));
    (word.is("UPDATE") && (before.is_any(&["FOR", "KEY"]) || after.is("SET")))
        || (word.is("SET") && before.is("UPDATE") && place.peek(-2).is("DO"))
        || (word.is("FETCH") && after.is_any(&["FIRST", "NEXT"]) && !place.peek(2).is("FROM"))
        || (word.is("MERGE") && after.is_any(&["JOIN", "UNION"]))
        || (word.is("USE") && after.is_any(&["INDEX", "KEY"]))
        || (word.is_any(&["INSERT", "TRUNCATE"]) && after == OPEN)
}
