//! Recognizes queries, and finds the two ways in which a query can write: an `INTO` clause, and an
//! `INSERT`, `UPDATE` or `DELETE` inside a `WITH`.

use crate::Dialect;
use crate::change::Change;
use crate::name::TableName;
use crate::token::{CLOSE, COMMA, Cursor, OPEN, Token};
use crate::verdict::{Cause, Writes};

/// Returns `true` if a query starts at this position. The query may still contain a write, which
/// [`write_at`] finds.
pub(crate) fn starts_at(mut start: Cursor<'_>) -> bool {
    while start.eat_token(OPEN) {}
    let mut verb = main_verb(start);
    while verb.eat_token(OPEN) {}
    verb.token().is_any(&["SELECT", "VALUES", "TABLE"])
        // A reading in which `#` starts a comment takes PostgreSQL's operator `#>` for one, and
        // loses the rest of the line. If what is left has unbalanced parentheses, no engine would
        // run it, so it is safe to accept.
        || (start.token().is("WITH") && !is_balanced(start.whole()))
}

/// Finds the keyword that says what a statement does. That is its first word, or in a `WITH`
/// statement, the first word after the common table expressions (CTEs).
pub(crate) fn main_verb(start: Cursor<'_>) -> Cursor<'_> {
    let goes_on = |token: Token<'_>| {
        matches!(token, COMMA | CLOSE)
            || token.is_any(&["AS", "SEARCH", "CYCLE", "TO", "USING", "RESTRICT"])
    };
    if !start.token().is("WITH") {
        return start;
    }
    // Skip `WITH` and the first CTE's name. `may_follow_a_cte` looks two tokens back, and must not
    // mistake a token before `start` for the end of a CTE.
    start
        .skip(2)
        .outermost()
        .find(|&place| may_follow_a_cte(place) && !goes_on(place.token()))
        .unwrap_or(start)
}

/// Returns the write that starts at this position in a statement, or `None` if no write starts
/// there.
pub(crate) fn write_at(place: Cursor<'_>, dialect: Dialect) -> Option<Writes> {
    if !matches!(place.token(), Token::Word(_)) || place.is_in_foreign_quotes() {
        return None;
    }
    if place.token().is("INTO") {
        return Some(Writes::new(Cause::Into, table_after_into(place.skip(1)).as_ref()));
    }
    if !(place.peek(-1) == OPEN || may_follow_a_cte(place)) || is_a_namesake(place) {
        return None;
    }
    Change::parse(place, dialect).map(|change| Writes::new(Cause::Change, change.table.as_ref()))
}

/// Returns `true` if a CTE could end just before this position. A CTE ends in `)`, `SEARCH … SET
/// column`, `CYCLE … USING column` or `CYCLE … RESTRICT`.
fn may_follow_a_cte(place: Cursor<'_>) -> bool {
    place.peek(-1) == CLOSE
        || place.peek(-1).is("RESTRICT")
        || place.peek(-2).is_any(&["SET", "USING"])
}

/// Returns `true` if the next token shows that a word such as `REPLACE` is the name of a column, a
/// function or a hint, and not the start of a statement.
fn is_a_namesake(place: Cursor<'_>) -> bool {
    let next = place.peek(1);
    next.is_symbol(b",)=<>!+-*/|:")
        || next.is_any(&["AS", "IS", "IN", "AND", "JOIN", "UNION"])
        // A `(` usually means a function call, but MySQL allows `UPDATE (notes) SET …`.
        || (next == OPEN && !place.token().is("UPDATE"))
}

fn is_balanced(tokens: &[Token<'_>]) -> bool {
    let count = |wanted| tokens.iter().filter(|&&token| token == wanted).count();
    count(OPEN) == count(CLOSE)
}

fn table_after_into(mut rest: Cursor<'_>) -> Option<TableName> {
    while rest.eat_any(&["TEMP", "TEMPORARY", "UNLOGGED", "TABLE"]) {}
    TableName::eat(&mut rest).filter(|_| rest.token() != Token::String)
}
