use crate::Dialect;
use crate::lexer::{Flaw, lex};
use crate::name::TableName;
use crate::reading::{self, DOUBLE_ESCAPES, Reading, SINGLE_ESCAPES};
use crate::statement::Rules;
use crate::transaction;
use crate::verdict::{Doubt, Reads, Unchecked, Verdict, Writes};

/// Checks statements for one dialect and one list of writable tables.
///
/// ```
/// use enact_guard::{Dialect, Guard};
///
/// let guard = Guard::new(Dialect::Sqlite);
/// assert!(guard.check("SELECT replace(title, '-', ' ') FROM notes").passes());
/// assert!(!guard.check("COMMIT; DROP TABLE notes").passes());
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Guard {
    dialect: Dialect,
    writable: Vec<TableName>,
}

/// What the readings so far have found.
#[derive(Default)]
struct Findings {
    reads: Option<Reads>,
    targets_differ: bool,
    writes: Option<Writes>,
}

impl Guard {
    /// A guard under which no table may be written.
    pub fn new(dialect: Dialect) -> Self {
        Self { dialect, writable: Vec::new() }
    }

    /// Lets a single `INSERT`, `REPLACE`, `UPDATE` or `DELETE` of this table pass, as long as it
    /// can reach no other.
    ///
    /// Name the table as SQL does: `cache`, `other.cache`, `"Page Cache"`. A statement must name
    /// it with as many parts. Case is ignored only where the engine surely ignores it: always on
    /// SQLite, and outside quotes on PostgreSQL.
    ///
    /// The guard cannot see the table's triggers and cascades, or the functions that the statement
    /// calls, and a transaction that can write will not stop them.
    ///
    /// ```
    /// use enact_guard::{Dialect, Guard};
    ///
    /// let guard = Guard::new(Dialect::MySql).writable("cache");
    /// assert!(guard.check("REPLACE INTO `cache` VALUES (?, ?)").passes());
    /// assert!(!guard.check("DELETE FROM other.cache").passes());
    /// assert!(!guard.check("DELETE cache FROM notes AS cache").passes());
    /// assert!(!guard.check("TRUNCATE cache").passes());
    /// ```
    pub fn writable(mut self, table: &str) -> Self {
        self.writable.push(TableName::listed(table));
        self
    }

    /// Whether a statement reads, writes, or cannot be checked.
    ///
    /// If any reading cannot be checked, that is the answer. Otherwise it writes if any reading
    /// does.
    ///
    /// ```
    /// use enact_guard::{Dialect, Guard, Verdict};
    ///
    /// // One string to a MySQL with its defaults. Under `NO_BACKSLASH_ESCAPES`, two statements.
    /// let sql = r"SELECT 'a\'; DELETE FROM notes -- '";
    /// assert!(matches!(Guard::new(Dialect::MySql).check(sql), Verdict::Writes(_)));
    /// ```
    pub fn check(&self, sql: &str) -> Verdict {
        let mut findings = Findings::default();
        let readings = reading::conceivable(self.dialect);
        reading::visit_distinct(readings, |reading| self.check_as(sql, reading, &mut findings))
            .map_or_else(Verdict::Unchecked, |()| findings.verdict())
    }

    /// Whether any statement in the text begins, ends or rewinds a transaction.
    ///
    /// This is for code that may write anything, but must do all of it or none. On MySQL it is
    /// also true of what commits implicitly, such as DDL, and of what could hide a commit:
    /// `EXECUTE`, a compound statement, an executable comment. It cannot see inside a procedure.
    ///
    /// Only the readings that the dialect's engine can really have are tried.
    ///
    /// ```
    /// use enact_guard::{Dialect, Guard};
    ///
    /// let postgres = Guard::new(Dialect::Postgres);
    /// assert!(postgres.ends_a_transaction("DELETE FROM notes; COMMIT"));
    /// assert!(!postgres.ends_a_transaction("DO $$ BEGIN DELETE FROM notes; END $$"));
    /// assert!(!postgres.ends_a_transaction("TRUNCATE notes"));
    /// assert!(Guard::new(Dialect::MySql).ends_a_transaction("TRUNCATE notes"));
    /// ```
    #[must_use]
    pub fn ends_a_transaction(&self, sql: &str) -> bool {
        let stays = |reading: &_| if transaction::ends(sql, reading) { Err(()) } else { Ok(()) };
        reading::visit_distinct(reading::real(self.dialect), stays).is_err()
    }

    fn check_as(&self, sql: &str, reading: &Reading, into: &mut Findings) -> Result<(), Unchecked> {
        if sql.contains('\0') {
            return Err(Unchecked(Doubt::Nul));
        }
        let lexed = lex(sql, reading);
        match lexed.flaw {
            Some(Flaw::OpenQuote) if reading.was_asked_about(SINGLE_ESCAPES | DOUBLE_ESCAPES) => {
                return Err(Unchecked(Doubt::Backslash));
            }
            Some(flaw) => return Err(Unchecked(Doubt::Flaw(flaw))),
            None => {}
        }
        let rules = Rules { dialect: self.dialect, writable: &self.writable, reading };
        into.add(rules.judge(&lexed.tokens));
        Ok(())
    }

    /// Panics unless leaving readings out gives the answers that lexing every one does.
    #[cfg(any(test, fuzzing))]
    #[doc(hidden)]
    pub fn assert_no_reading_is_missed(&self, sql: &str) {
        let mut findings = Findings::default();
        let thorough = reading::every(reading::conceivable(self.dialect))
            .try_for_each(|reading| self.check_as(sql, &reading, &mut findings))
            .map_or_else(Verdict::Unchecked, |()| findings.verdict());
        // The reason given for a refusal depends on the order of the readings.
        match (self.check(sql), thorough) {
            (Verdict::Writes(_), Verdict::Writes(_))
            | (Verdict::Unchecked(_), Verdict::Unchecked(_)) => {}
            (quick, thorough) => assert_eq!(quick, thorough, "{}: {sql:?}", self.dialect),
        }
        let ends = reading::every(reading::real(self.dialect))
            .any(|reading| transaction::ends(sql, &reading));
        assert_eq!(self.ends_a_transaction(sql), ends, "{}: {sql:?}", self.dialect);
    }
}

impl Findings {
    fn add(&mut self, finding: Result<Reads, Writes>) {
        match finding {
            Ok(reads) => {
                self.targets_differ |= self.reads.as_ref().is_some_and(|other| *other != reads);
                self.reads = Some(reads);
            }
            Err(writes) => drop(self.writes.get_or_insert(writes)),
        }
    }

    fn verdict(self) -> Verdict {
        match (self.reads, self.writes) {
            (reads, Some(mut writes)) => {
                writes.disputed = reads.is_some();
                Verdict::Writes(writes)
            }
            (Some(reads), None) if !self.targets_differ => Verdict::Reads(reads),
            _ => Verdict::Unchecked(Unchecked(Doubt::Target)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn leaving_out_readings_that_lex_alike_changes_no_answer() {
        let pieces: Vec<_> = "'|'|\"|`|[|]|]]|$$|$a(|)|\\|E'|--|-- |#|/*|*/|\r|\n|;| |1|é|@\
                              |;COMMIT| DELETE FROM cache "
            .split('|')
            .collect();
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let mut sql = ["SELECT ", "DELETE FROM cache ", ""][rng.usize(..3)].to_owned();
            sql.extend((0..rng.usize(..9)).map(|_| pieces[rng.usize(..pieces.len())]));
            for dialect in ["sqlite", "postgres", "mysql", "sqlserver", "unknown"] {
                let guard = Guard::new(dialect.parse().unwrap()).writable("cache");
                guard.assert_no_reading_is_missed(&sql);
            }
        }
    }
}
