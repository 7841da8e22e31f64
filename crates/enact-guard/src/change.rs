//! Parses statements that change rows, to find which table they name and whether they could also
//! change another table.

use crate::Dialect;
use crate::name::TableName;
use crate::reading::SQL_SERVER;
use crate::statement::Rules;
use crate::token::{CLOSE, Cursor, OPEN, Token};

const VERBS: [&str; 5] = ["INSERT", "REPLACE", "UPDATE", "DELETE", "MERGE"];

/// The start of an `INSERT`, `REPLACE`, `UPDATE`, `DELETE` or `MERGE`, parsed as far as the name of
/// its target table.
pub(crate) struct Change<'a> {
    pub(crate) verb: Cursor<'a>,
    pub(crate) table: Option<TableName>,
    after_table: Cursor<'a>,
    /// Whether `INTO` or `FROM` comes before the table's name.
    has_preposition: bool,
    /// Whether the parser skipped a modifier, such as `IGNORE` or `ONLY`, that another engine would
    /// take for the table's name.
    has_modifier: bool,
}

impl<'a> Change<'a> {
    /// Parses the change whose first keyword is at `verb`. Returns `None` if that token is not one
    /// of [`VERBS`].
    pub(crate) fn parse(verb: Cursor<'a>, dialect: Dialect) -> Option<Self> {
        let mut rest = verb;
        rest.eat_any(&VERBS).then_some(())?;
        if rest.eat(&["OR"]) {
            rest.eat_any(&["ROLLBACK", "ABORT", "REPLACE", "FAIL", "IGNORE"]);
        }
        // A word that is a modifier on one engine can be a table's name on another. For example, on
        // PostgreSQL `UPDATE ignore cache SET …` changes the table `ignore`.
        let may_be = |engine| dialect == engine || dialect == Dialect::Unknown;
        let before_modifiers = rest;
        if may_be(Dialect::MySql) {
            while rest.eat_any(&["LOW_PRIORITY", "HIGH_PRIORITY", "DELAYED", "IGNORE"])
                || (verb.token().is("DELETE") && rest.eat(&["QUICK"]))
            {}
        }
        if may_be(Dialect::SqlServer)
            && let [top, OPEN, Token::Value | Token::Word(_), CLOSE, ..] = *rest.rest()
            && top.is("TOP")
        {
            rest = rest.skip(4);
        }
        // `INTO` is a reserved word, so no engine takes a modifier before it for the table. That is
        // not true of a modifier before `FROM`.
        let has_modifier = before_modifiers.is_before(rest) && !rest.token().is("INTO");
        let has_preposition = rest.eat_any(&["INTO", "FROM"]);
        let has_only = may_be(Dialect::Postgres)
            && verb.token().is_any(&["UPDATE", "DELETE", "MERGE"])
            && rest.eat(&["ONLY"]);
        let has_modifier = has_modifier || has_only;
        let table = TableName::eat(&mut rest);
        Some(Self { verb, table, after_table: rest, has_preposition, has_modifier })
    }

    /// Returns the position after the target table, if the target is certain to be the only table
    /// that the statement changes. Otherwise returns `None`.
    pub(crate) fn body(&self, rules: Rules<'_>) -> Option<Cursor<'a>> {
        let mut rest = self.after_table;
        // Any other token after the name could be more of the name, as in `U&"notes"`, or could
        // introduce a second table.
        let name_ends = rest.is_at_end() || matches!(rest.token(), Token::Word(_) | OPEN);
        if !name_ends || (self.has_modifier && rules.dialect == Dialect::Unknown) {
            return None;
        }
        let may_rebind_target = |rest| has_clause(rest, "FROM") && rules.reading.has(SQL_SERVER);
        let verb = self.verb.token();
        let alone = if verb.is("UPDATE") {
            // Require `SET` straight after the table and its alias, because MySQL allows a list or
            // a join of further target tables there.
            eat_alias(&mut rest);
            rest.eat(&["SET"]) && !may_rebind_target(rest)
        } else if verb.is("DELETE") {
            // In MySQL's `DELETE a FROM …` and `DELETE FROM a USING …`, `a` may be an alias for a
            // different table.
            (self.has_preposition || rules.dialect == Dialect::SqlServer)
                && (rules.dialect == Dialect::Postgres || !has_clause(rest, "USING"))
                && !may_rebind_target(rest)
        } else {
            verb.is_any(&["INSERT", "REPLACE"])
        };
        alone.then_some(rest)
    }
}

fn eat_alias(rest: &mut Cursor<'_>) {
    rest.eat(&["AS"]);
    if matches!(rest.token(), Token::Word(_) | Token::Quoted(_)) && !rest.token().is("SET") {
        *rest = rest.skip(1);
    }
}

/// Returns `true` if the rest of the statement has a clause that starts with `keyword`, outside any
/// parentheses. Such a clause can make the target's name refer to another table, as in `… FROM
/// notes AS cache`.
fn has_clause(rest: Cursor<'_>, keyword: &str) -> bool {
    let is_operator =
        |place: Cursor<'_>| place.peek(-1).is("DISTINCT") && place.peek(-2).is_any(&["IS", "NOT"]);
    rest.outermost().any(|place| place.token().is(keyword) && !is_operator(place))
}
