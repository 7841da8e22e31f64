//! Queries, and the two ways in which one can write: `INTO`, and a change in a `WITH`.

use crate::Dialect;
use crate::change::Change;
use crate::name::TableName;
use crate::token::{CLOSE, COMMA, Cursor, OPEN, Token};
use crate::verdict::{Cause, Writes};

/// Whether a query starts here. It may still hold a write.
pub(crate) fn starts_at(mut start: Cursor<'_>) -> bool {
    while start.eat_token(OPEN) {}
    let mut verb = main_verb(start);
    while verb.eat_token(OPEN) {}
    verb.token().is_any(&["SELECT", "VALUES", "TABLE"])
        // A reading that takes the operator `#>` for a comment loses the rest of the line. No
        // engine runs what is left if its parentheses do not match.
        || (start.token().is("WITH") && !is_balanced(start.whole()))
}

/// The word that says what a statement does: its first, or the first after its CTEs.
pub(crate) fn main_verb(start: Cursor<'_>) -> Cursor<'_> {
    let goes_on = |token: Token<'_>| {
        matches!(token, COMMA | CLOSE)
            || token.is_any(&["AS", "SEARCH", "CYCLE", "TO", "USING", "RESTRICT"])
    };
    if !start.token().is("WITH") {
        return start;
    }
    // Past `WITH` and a name, so that nothing before `start` is taken for the end of a CTE.
    start
        .skip(2)
        .outermost()
        .find(|&place| may_follow_a_cte(place) && !goes_on(place.token()))
        .unwrap_or(start)
}

/// The write that starts at this place in a statement, if one does.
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

/// A CTE ends in `)`, `SEARCH … SET column`, `CYCLE … USING column` or `CYCLE … RESTRICT`.
fn may_follow_a_cte(place: Cursor<'_>) -> bool {
    place.peek(-1) == CLOSE
        || place.peek(-1).is("RESTRICT")
        || place.peek(-2).is_any(&["SET", "USING"])
}

/// Whether what follows shows a verb to be a column, a function or a hint.
fn is_a_namesake(place: Cursor<'_>) -> bool {
    let next = place.peek(1);
    next.is_symbol(b",)=<>!+-*/|:")
        || next.is_any(&["AS", "IS", "IN", "AND", "JOIN", "UNION"])
        // MySQL allows `UPDATE (notes) SET …`.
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
