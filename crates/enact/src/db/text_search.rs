//! A search for text that ignores case in every alphabet, and gives the same result on every engine.
//!
//! `LOWER` and `LIKE` fold only ASCII letters on SQLite, and on the other engines they depend on the
//! collation. So the pattern itself lists the cases of each letter: `ét` becomes `[Éé][Tt]`.

use std::collections::BTreeSet;

use enact_guard::Dialect;
use sea_query::{BinOper, Expr, ExprTrait};

/// Letters whose cases are linked by case conversion in only one direction, or only in Turkish.
const RELATED_LETTERS: [&str; 3] = ["Σσς", "ẞß", "İiIı"];

/// Returns the condition that at least one of `columns` contains `text`.
pub(crate) fn any_contains(
    columns: impl Iterator<Item = Expr>,
    text: &str,
    dialect: Dialect,
) -> Expr {
    let pattern: String = text.chars().map(|character| pattern_for(character, dialect)).collect();

    let contains = |column: Expr| match dialect {
        // SQLite would plan the query again for each pattern that is bound directly.
        Dialect::Sqlite => {
            let anywhere = Expr::cust_with_values("('*' || ? || '*')", [pattern.as_str()]);
            column.binary(BinOper::Custom("GLOB"), anywhere)
        }
        Dialect::Postgres => column.cast_as("text").binary(BinOper::Custom("~"), pattern.as_str()),
        _ => Expr::cust_with_expr("CONVERT(? USING utf8mb4) COLLATE utf8mb4_bin", column)
            .binary(BinOper::Custom("REGEXP"), pattern.as_str()),
    };
    columns.map(contains).reduce(Expr::or).unwrap_or_else(|| Expr::cust("1 = 0"))
}

/// Returns the part of a glob pattern or a regular expression that matches one character.
fn pattern_for(character: char, dialect: Dialect) -> String {
    let cases = cases_of(character);
    let is_glob = dialect == Dialect::Sqlite;

    match character {
        _ if cases.len() > 1 => format!("[{}]", String::from_iter(cases)),
        '*' | '?' | '[' if is_glob => format!("[{character}]"),
        _ if character.is_ascii_punctuation() && !is_glob => format!("\\{character}"),
        _ => character.to_string(),
    }
}

fn cases_of(character: char) -> BTreeSet<char> {
    let mut cases = BTreeSet::from([character]);
    cases.extend(character.to_lowercase().next());

    // The capital of `ß` is the two letters `SS`, which one position cannot match.
    if character.to_uppercase().len() == 1 {
        cases.extend(character.to_uppercase());
    }

    let related = RELATED_LETTERS.iter().filter(|letters| letters.contains(character));
    cases.extend(related.flat_map(|letters| letters.chars()));
    cases
}
