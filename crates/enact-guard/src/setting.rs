//! Recognizes the few forms of `SET` and `PRAGMA` that pass the guard.

use crate::name::TableName;
use crate::token::{CLOSE, COMMA, Cursor, OPEN, Token};
use crate::verdict::{Cause, Writes};

const TRANSACTION_MODES: [&[&str]; 9] = [
    &["ISOLATION", "LEVEL", "SERIALIZABLE"],
    &["ISOLATION", "LEVEL", "REPEATABLE", "READ"],
    &["ISOLATION", "LEVEL", "READ", "COMMITTED"],
    &["ISOLATION", "LEVEL", "READ", "UNCOMMITTED"],
    &["ISOLATION", "LEVEL", "SNAPSHOT"],
    &["READ", "ONLY"],
    &["READ", "WRITE"],
    &["DEFERRABLE"],
    &["NOT", "DEFERRABLE"],
];

/// Pragmas that only read even when they have an argument, because the argument says what to report
/// on.
const REPORTS: &[&str] = &[
    "foreign_key_check",
    "foreign_key_list",
    "index_info",
    "index_list",
    "index_xinfo",
    "integrity_check",
    "quick_check",
    "table_info",
    "table_list",
    "table_xinfo",
];

/// Pragmas that pass only without an argument, because an argument could set a new value.
const VALUES: &[&str] = &[
    "application_id",
    "auto_vacuum",
    "busy_timeout",
    "cache_size",
    "collation_list",
    "compile_options",
    "data_version",
    "database_list",
    "encoding",
    "foreign_keys",
    "freelist_count",
    "function_list",
    "journal_mode",
    "module_list",
    "page_count",
    "page_size",
    "pragma_list",
    "query_only",
    "schema_version",
    "synchronous",
    "user_version",
];

/// Checks the tokens after `SET`. Only `SET [LOCAL] TRANSACTION` with a snapshot or with known
/// modes passes.
pub(crate) fn set(mut rest: Cursor<'_>) -> Result<(), Writes> {
    rest.eat(&["LOCAL"]);
    passes_if(rest.eat(&["TRANSACTION"]) && (is_snapshot(rest) || are_modes(rest)))
}

/// Checks the tokens after `PRAGMA`. Only the pragmas in [`REPORTS`] and [`VALUES`] can pass.
pub(crate) fn pragma(mut rest: Cursor<'_>) -> Result<(), Writes> {
    let name = TableName::eat(&mut rest);
    let name = Token::Word(name.as_ref().map_or("", TableName::unqualified));
    passes_if(match rest.rest() {
        [] => name.is_any(REPORTS) || name.is_any(VALUES),
        [OPEN, .., CLOSE] | [Token::Symbol(b'='), _] => name.is_any(REPORTS),
        _ => false,
    })
}

fn is_snapshot(mut rest: Cursor<'_>) -> bool {
    rest.eat(&["SNAPSHOT"]) && rest.rest() == [Token::String]
}

fn are_modes(mut rest: Cursor<'_>) -> bool {
    while TRANSACTION_MODES.iter().any(|mode| rest.eat(mode)) {
        if rest.is_at_end() {
            return true;
        }
        rest.eat_token(COMMA);
    }
    false
}

fn passes_if(harmless: bool) -> Result<(), Writes> {
    if harmless { Ok(()) } else { Err(Writes::new(Cause::Setting, None)) }
}
