//! Finds where statements start on SQL Server, which lets one statement follow another with no
//! semicolon between them.

use crate::token::{Cursor, DOT, OPEN, Token};

/// Words that start a statement that can write, run code, or change the session or the transaction.
/// All except `RECEIVE` are reserved words on SQL Server, so they cannot be unquoted names.
#[rustfmt::skip]
const STATEMENTS: &[&str] = &[
    "ADD", "ALTER", "BACKUP", "BEGIN", "CHECKPOINT", "CLOSE", "COMMIT", "CREATE", "DBCC",
    "DEALLOCATE", "DECLARE", "DELETE", "DENY", "DROP", "DUMP", "EXEC", "EXECUTE", "FETCH", "GOTO",
    "GRANT", "INSERT", "KILL", "LOAD", "MERGE", "OPEN", "RAISERROR", "RECEIVE", "RECONFIGURE",
    "RESTORE", "REVERT", "REVOKE", "ROLLBACK", "SAVE", "SET", "SETUSER", "SHUTDOWN", "TRUNCATE",
    "UPDATE", "UPDATETEXT", "USE", "WAITFOR", "WHILE", "WRITETEXT",
];

/// The opening phrases of other statements that do more than read. The whole phrase has to match,
/// because its first word alone could be an alias.
const PHRASES: [&[&str]; 6] = [
    &["DISABLE", "TRIGGER"],
    &["ENABLE", "TRIGGER"],
    &["END", "CONVERSATION"],
    &["GET", "CONVERSATION"],
    &["MOVE", "CONVERSATION"],
    &["SEND", "ON", "CONVERSATION"],
];

/// Returns `true` if SQL Server would run the statement's first word as a stored procedure. It does
/// that with the first word of a batch unless the word is one of its keywords, and these words are
/// keywords only on other engines.
pub(crate) fn calls_a_procedure(start: Cursor<'_>) -> bool {
    let first = start.token();
    first.is_any(&["SHOW", "DESCRIBE", "EXPLAIN", "PRAGMA", "SAVEPOINT", "RELEASE", "REPLACE"])
}

/// Returns `true` if a statement that does more than read could start at this position.
pub(crate) fn starts_a_statement(place: Cursor<'_>) -> bool {
    let Token::Word(word) = place.token() else { return false };
    // Compare the first letter first. This code runs for every word, and the first letter alone
    // rules out most of the list.
    let initial = word.as_bytes()[0].to_ascii_uppercase();
    let is_word = |keyword: &str| keyword.as_bytes()[0] == initial && place.token().is(keyword);
    let is_listed = STATEMENTS.iter().any(|keyword| is_word(keyword))
        || PHRASES.iter().any(|phrase| is_word(phrase[0]) && { place }.eat(phrase));
    is_listed && !is_a_name(place) && !is_a_clause(place)
}

/// Returns `true` if the word is in a position where other engines expect a name, and where SQL
/// Server cannot start a statement.
pub(crate) fn is_a_name(place: Cursor<'_>) -> bool {
    // A dot qualifies a name only if another name comes before it. In `$. DELETE …`, the dot ends
    // an amount of money.
    let is_qualified = place.peek(-1) == DOT
        && (matches!(place.peek(-2), Token::Word(_) | Token::Quoted(_))
            || place.peek(-2).is_symbol(b"`"));
    is_qualified
        || place.is_in_foreign_quotes()
        || place.peek(-1).is_symbol(b",(")
        || place.peek(-1).is("SELECT")
        || place.peek(1).is_symbol(b",)=<>")
}

/// Returns `true` if the word continues the statement before it, as in `FOR UPDATE`. Each of these
/// forms includes a reserved word or a symbol that would be a syntax error in a new statement.
fn is_a_clause(place: Cursor<'_>) -> bool {
    let (word, before, after) = (place.token(), place.peek(-1), place.peek(1));
    (word.is("UPDATE") && (before.is_any(&["FOR", "KEY"]) || after.is("SET")))
        || (word.is("SET") && before.is("UPDATE") && place.peek(-2).is("DO"))
        || (word.is("FETCH") && after.is_any(&["FIRST", "NEXT"]) && !place.peek(2).is("FROM"))
        || (word.is("MERGE") && after.is_any(&["JOIN", "UNION"]))
        || (word.is("USE") && after.is_any(&["INDEX", "KEY"]))
        || (word.is_any(&["INSERT", "TRUNCATE"]) && after == OPEN)
}
