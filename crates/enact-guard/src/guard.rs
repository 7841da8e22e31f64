//! Defines [`Guard`], which checks a statement in each reading (each way to split it into tokens)
//! and combines the results into one [`Verdict`].

use crate::Dialect;
use crate::lexer::{Flaw, lex};
use crate::name::TableName;
use crate::reading::{self, DOUBLE_ESCAPES, Reading, SINGLE_ESCAPES};
use crate::statement::Rules;
use crate::transaction;
use crate::verdict::{Doubt, Reads, Unchecked, Verdict, Writes};

/// Checks whether SQL statements only read, for one [`Dialect`] and one list of writable tables.
///
/// A guard has no connection and no state that changes, so you can create it once and use it for
/// every statement.
///
/// ```
/// use enact_guard::{Dialect, Guard};
///
/// let guard = Guard::new(Dialect::Sqlite);
///
/// // Here `replace` is a function, and not the `REPLACE` statement.
/// assert!(guard.check("SELECT replace(title, '-', ' ') FROM notes").passes());
///
/// assert!(!guard.check("COMMIT; DROP TABLE notes").passes());
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Guard {
    dialect: Dialect,
    writable: Vec<TableName>,
}

/// The combined results of the readings of one statement that have been checked so far.
#[derive(Default)]
struct Findings {
    reads: Option<Reads>,
    targets_differ: bool,
    writes: Option<Writes>,
}

impl Guard {
    /// Creates a guard that lets no statement write to any table.
    ///
    /// To allow changes to a particular table, call [`writable`](Self::writable) on the result.
    ///
    /// ```
    /// use enact_guard::{Dialect, Guard};
    ///
    /// let guard = Guard::new(Dialect::Postgres);
    ///
    /// assert!(guard.check("SELECT * FROM notes").passes());
    /// assert!(!guard.check("DELETE FROM notes").passes());
    /// ```
    pub fn new(dialect: Dialect) -> Self {
        Self { dialect, writable: Vec::new() }
    }

    /// Adds a table to the list of tables that statements may change.
    ///
    /// A single `INSERT`, `REPLACE`, `UPDATE` or `DELETE` of this table then passes, provided that
    /// the statement cannot change any other table.
    ///
    /// Write the table's name as you would in SQL: `cache`, `other.cache` or `"Page Cache"`. A
    /// statement must name the table with the same number of parts, so listing `cache` does not
    /// allow a change to `other.cache`. The guard ignores case only where the engine is certain to
    /// ignore it: always on SQLite, and in unquoted names on PostgreSQL.
    ///
    /// The guard cannot see the table's triggers and cascades, or what the functions in a statement
    /// do. A change needs a transaction that can write, so the database will not stop those writes
    /// either.
    ///
    /// ```
    /// use enact_guard::{Dialect, Guard};
    ///
    /// let guard = Guard::new(Dialect::MySql).writable("cache");
    /// assert!(guard.check("REPLACE INTO `cache` VALUES (?, ?)").passes());
    ///
    /// // This may be a different table, in another schema.
    /// assert!(!guard.check("DELETE FROM other.cache").passes());
    ///
    /// // Here `cache` is an alias for `notes`.
    /// assert!(!guard.check("DELETE cache FROM notes AS cache").passes());
    ///
    /// // `TRUNCATE` is refused even for a writable table.
    /// assert!(!guard.check("TRUNCATE cache").passes());
    /// ```
    #[doc(alias = "allow")]
    #[doc(alias = "allowlist")]
    pub fn writable(mut self, table: &str) -> Self {
        self.writable.push(TableName::listed(table));
        self
    }

    /// Decides whether a statement only reads, writes, or cannot be checked.
    ///
    /// The guard tries every [reading](crate#readings) of the statement, meaning every way in which
    /// a server might split it into tokens. If any reading cannot be checked, the verdict is
    /// [`Verdict::Unchecked`]. Otherwise, if any reading writes, the verdict is
    /// [`Verdict::Writes`].
    ///
    /// ```
    /// use enact_guard::{Dialect, Guard, Verdict};
    ///
    /// let guard = Guard::new(Dialect::MySql);
    ///
    /// // With MySQL's default settings, this selects one string. With `NO_BACKSLASH_ESCAPES`,
    /// // it is two statements, and the second one deletes.
    /// let sql = r"SELECT 'a\'; DELETE FROM notes -- '";
    /// assert!(matches!(guard.check(sql), Verdict::Writes(_)));
    /// ```
    #[doc(alias = "is_read_only")]
    pub fn check(&self, sql: &str) -> Verdict {
        let mut findings = Findings::default();
        let readings = reading::conceivable(self.dialect);
        reading::visit_distinct(readings, |reading| self.check_as(sql, reading, &mut findings))
            .map_or_else(Verdict::Unchecked, |()| findings.verdict())
    }

    /// Returns `true` if any statement in the text begins, commits or rolls back a transaction, or
    /// works with a savepoint.
    ///
    /// Use this check for code that may write to any table, but must commit all of its work or none
    /// of it.
    ///
    /// On MySQL, it also returns `true` for a statement that commits implicitly, such as DDL, and
    /// for one that could hide a commit: `EXECUTE`, a compound statement or an executable comment.
    /// It cannot see a commit inside a stored procedure.
    ///
    /// Unlike [`check`](Self::check), this method tries only the [readings](crate#readings) that
    /// the dialect's engine can really have.
    ///
    /// ```
    /// use enact_guard::{Dialect, Guard};
    ///
    /// let postgres = Guard::new(Dialect::Postgres);
    /// assert!(postgres.ends_a_transaction("DELETE FROM notes; COMMIT"));
    ///
    /// // This `BEGIN` and `END` enclose a block of code, and not a transaction.
    /// assert!(!postgres.ends_a_transaction("DO $$ BEGIN DELETE FROM notes; END $$"));
    ///
    /// // `TRUNCATE` commits implicitly on MySQL, but not on PostgreSQL.
    /// let mysql = Guard::new(Dialect::MySql);
    /// assert!(mysql.ends_a_transaction("TRUNCATE notes"));
    /// assert!(!postgres.ends_a_transaction("TRUNCATE notes"));
    /// ```
    #[doc(alias = "commits")]
    #[doc(alias = "transaction_control")]
    #[must_use]
    pub fn ends_a_transaction(&self, sql: &str) -> bool {
        let stays = |reading: &_| if transaction::ends(sql, reading) { Err(()) } else { Ok(()) };
        reading::visit_distinct(reading::real(self.dialect), stays).is_err()
    }

    /// Checks the statement in one reading, and adds the result to `into`. Returns an error if the
    /// statement cannot be checked in that reading.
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

    /// Checks, for the tests and the fuzzer, that the guard's shortcut of skipping equivalent
    /// readings is safe for this statement.
    ///
    /// # Panics
    ///
    /// Panics if trying every reading gives a different result from the shortcut.
    #[cfg(any(test, fuzzing))]
    #[doc(hidden)]
    pub fn assert_no_reading_is_missed(&self, sql: &str) {
        let mut findings = Findings::default();
        let thorough = reading::every(reading::conceivable(self.dialect))
            .try_for_each(|reading| self.check_as(sql, &reading, &mut findings))
            .map_or_else(Verdict::Unchecked, |()| findings.verdict());
        // Compare only the kind of verdict for a refused statement, because the reason that is
        // reported depends on the order in which the readings are tried.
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
