//! Statements that change rows: which table they name, and whether they can reach another.

use crate::Dialect;
use crate::name::TableName;
use crate::reading::SQL_SERVER;
use crate::statement::Rules;
use crate::token::{CLOSE, Cursor, OPEN, Token};

const VERBS: [&str; 5] = ["INSERT", "REPLACE", "UPDATE", "DELETE", "MERGE"];

pub(crate) struct Change<'a> {
    pub(crate) verb: Cursor<'a>,
    pub(crate) table: Option<TableName>,
    after_table: Cursor<'a>,
    /// `INTO` or `FROM` comes before the table.
    has_preposition: bool,
    /// A word was passed over that some other engine would take for the table.
    has_modifier: bool,
}

impl<'a> Change<'a> {
    /// The change whose verb is here, if there is one.
    pub(crate) fn parse(verb: Cursor<'a>, dialect: Dialect) -> Option<Self> {
        let mut rest = verb;
        rest.eat_any(&VERBS).then_some(())?;
        if rest.eat(&["OR"]) {
            rest.eat_any(&["ROLLBACK", "ABORT", "REPLACE", "FAIL", "IGNORE"]);
        }
        // One engine's modifier is another's table, so that in `UPDATE ignore cache SET …`
        // PostgreSQL changes `ignore`.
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
        // `INTO` is reserved, so what comes before it is no table. Not so with `FROM`.
        let has_modifier = before_modifiers.is_before(rest) && !rest.token().is("INTO");
        let has_preposition = rest.eat_any(&["INTO", "FROM"]);
        let has_only = may_be(Dialect::Postgres)
            && verb.token().is_any(&["UPDATE", "DELETE", "MERGE"])
            && rest.eat(&["ONLY"]);
        let has_modifier = has_modifier || has_only;
        let table = TableName::eat(&mut rest);
        Some(Self { verb, table, after_table: rest, has_preposition, has_modifier })
    }

    /// What follows the target, provided that the target is surely the one table that changes.
    pub(crate) fn body(&self, rules: Rules<'_>) -> Option<Cursor<'a>> {
        let mut rest = self.after_table;
        // Anything else could be more of the name, as in `U&"notes"`, or a second table.
        let name_ends = rest.is_at_end() || matches!(rest.token(), Token::Word(_) | OPEN);
        if !name_ends || (self.has_modifier && rules.dialect == Dialect::Unknown) {
            return None;
        }
        let may_rebind_target = |rest| has_clause(rest, "FROM") && rules.reading.has(SQL_SERVER);
        let verb = self.verb.token();
        let alone = if verb.is("UPDATE") {
            // MySQL lists or joins further targets before `SET`.
            eat_alias(&mut rest);
            rest.eat(&["SET"]) && !may_rebind_target(rest)
        } else if verb.is("DELETE") {
            // In MySQL's `DELETE a FROM …` and `DELETE FROM a USING …`, `a` may be an alias.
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

/// Such a clause can bind the target's name to another table: `… FROM notes AS cache`.
fn has_clause(rest: Cursor<'_>, keyword: &str) -> bool {
    let is_operator =
        |place: Cursor<'_>| place.peek(-1).is("DISTINCT") && place.peek(-2).is_any(&["IS", "NOT"]);
    rest.outermost().any(|place| place.token().is(keyword) && !is_operator(place))
}
