//! Decides whether the tokens of one reading only read. Any statement that is not known to be a
//! read counts as a write.

use crate::change::Change;
use crate::name::TableName;
use crate::reading::{Reading, SQL_SERVER};
use crate::token::{self, CLOSE, Cursor, OPEN, Token};
use crate::verdict::{Cause, Reads, Writes};
use crate::{Dialect, query, setting, tsql};

/// The settings under which a statement is checked: the dialect, the writable tables and the
/// reading.
#[derive(Clone, Copy)]
pub(crate) struct Rules<'g> {
    pub(crate) dialect: Dialect,
    pub(crate) writable: &'g [TableName],
    pub(crate) reading: &'g Reading,
}

impl Rules<'_> {
    /// Checks the tokens of a whole text. Text that holds more than one statement is always
    /// refused.
    pub(crate) fn judge(self, tokens: &[Token<'_>]) -> Result<Reads, Writes> {
        let mut statements = token::statements(tokens);
        if let (Some(only), None) = (statements.next(), statements.next()) {
            return self.statement(only);
        }
        let mut batch = Writes::new(Cause::Batch, None);
        batch.table = token::statements(tokens).find_map(|one| self.statement(one).err()?.table);
        Err(batch)
    }

    fn statement(self, start: Cursor<'_>) -> Result<Reads, Writes> {
        if start.is_at_end() {
            return Err(Writes::new(Cause::Empty, None));
        }
        if self.dialect == Dialect::SqlServer && tsql::calls_a_procedure(start) {
            return Err(not_a_read(start));
        }
        if let Some(change) = Change::parse(query::main_verb(start), self.dialect) {
            return self.listed_change(start, &change);
        }
        self.read(start).map(|()| Reads { listed_table: None })
    }

    fn read(self, start: Cursor<'_>) -> Result<(), Writes> {
        let mut rest = start;
        let known = if rest.eat(&["SET"]) {
            return setting::set(rest);
        } else if rest.eat(&["PRAGMA"]) {
            setting::pragma(rest).map(|()| true)?
        } else if rest.eat(&["RELEASE", "SAVEPOINT"]) || rest.eat_any(&["SAVEPOINT", "RELEASE"]) {
            TableName::eat(&mut rest).is_some() && rest.is_at_end()
        } else if rest.eat_any(&["EXPLAIN", "DESCRIBE", "DESC"]) {
            // MySQL treats these three keywords as synonyms, so `DESC ANALYZE DELETE …` really
            // deletes.
            let explained = after_explain_options(rest);
            if let Some(change) = Change::parse(query::main_verb(explained), self.dialect) {
                return Err(Writes::new(Cause::Change, change.table.as_ref()));
            }
            let may_describe = self.dialect == Dialect::MySql || !start.token().is("EXPLAIN");
            query::starts_at(explained) || (may_describe && is_table_and_column(rest))
        } else {
            rest.eat(&["SHOW"]) || query::starts_at(start)
        };
        if known {
            self.nothing_hides_in(start.onward(), start.skip(1))
        } else {
            Err(not_a_read(start))
        }
    }

    /// Checks a statement that changes rows. It passes only if its target is listed as writable,
    /// and it cannot change any other table.
    fn listed_change(self, start: Cursor<'_>, change: &Change<'_>) -> Result<Reads, Writes> {
        let table = change.table.as_ref();
        let is_target =
            |listed: &&TableName| table.is_some_and(|it| it.is_surely(listed, self.dialect));
        let Some(listed) = self.writable.iter().find(is_target) else {
            return Err(Writes::new(Cause::Change, table));
        };
        // If a CTE has the target's name, SQL Server changes the table that the CTE reads. Only
        // SQLite and PostgreSQL are certain never to do that.
        let may_name_a_cte = start.token().is("WITH")
            && !matches!(self.dialect, Dialect::Sqlite | Dialect::Postgres);
        let body = change.body(self).filter(|_| !may_name_a_cte);
        let body = body.ok_or_else(|| Writes::new(Cause::Reach, table))?;
        let ctes = start.onward().take_while(|place| place.is_before(change.verb));
        self.nothing_hides_in(ctes.chain(body.onward()), body)?;
        Ok(Reads { listed_table: Some(listed.to_string()) })
    }

    /// Returns an error if a write starts at any of `places`, or if SQL Server could start a second
    /// statement anywhere from `tail` on.
    fn nothing_hides_in<'a>(
        self,
        mut places: impl Iterator<Item = Cursor<'a>>,
        tail: Cursor<'a>,
    ) -> Result<(), Writes> {
        if let Some(writes) = places.find_map(|place| query::write_at(place, self.dialect)) {
            return Err(writes);
        }
        if matches!(self.dialect, Dialect::SqlServer | Dialect::Unknown)
            && let Some(second) = tail.onward().find(|&place| tsql::starts_a_statement(place))
            && self.reading.has(SQL_SERVER)
        {
            let change = Change::parse(second, self.dialect);
            let table = change.map_or_else(|| table_of_ddl(second), |change| change.table);
            return Err(Writes::new(Cause::Batch, table.as_ref()));
        }
        Ok(())
    }
}

fn after_explain_options(mut rest: Cursor<'_>) -> Cursor<'_> {
    if rest.token() == OPEN && rest.peek(1) != OPEN && !query::starts_at(rest) {
        let close = rest.outermost().find(|place| place.token() == CLOSE);
        return close.map_or(rest, |close| close.skip(1));
    }
    loop {
        if rest.token().is("FORMAT") && rest.peek(1).is_symbol(b"=") {
            rest = rest.skip(3);
        } else if !rest.eat_any(&["ANALYZE", "ANALYSE", "VERBOSE", "EXTENDED", "PARTITIONS"])
            && !rest.eat(&["QUERY", "PLAN"])
        {
            return rest;
        }
    }
}

/// Returns `true` if the remaining tokens are valid arguments of `DESCRIBE`: a table, optionally
/// followed by one column or pattern.
fn is_table_and_column(mut rest: Cursor<'_>) -> bool {
    TableName::eat(&mut rest).is_some()
        && (rest.is_at_end()
            || rest.eat_token(Token::String)
            || TableName::eat(&mut rest).is_some())
        && rest.is_at_end()
}

fn not_a_read(start: Cursor<'_>) -> Writes {
    Writes::new(Cause::NotARead, table_of_ddl(start).as_ref())
}

/// Finds the table that a DDL statement names. The name is used only in the verdict's message, and
/// the statement is refused whether or not one is found.
fn table_of_ddl(mut rest: Cursor<'_>) -> Option<TableName> {
    if rest.eat(&["TRUNCATE"]) {
        rest.eat(&["TABLE"]);
    } else {
        rest.eat_any(&["CREATE", "ALTER", "DROP"]).then_some(())?;
        rest.eat_any(&["TEMP", "TEMPORARY", "UNLOGGED", "VIRTUAL"]);
        rest.eat(&["TABLE"]).then_some(())?;
    }
    while rest.eat_any(&["IF", "NOT", "EXISTS", "ONLY"]) {}
    TableName::eat(&mut rest)
}
