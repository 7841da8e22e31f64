//! Decides which SQL statements a database handle may send.

use enact_guard::{Guard, Verdict};

use super::Access;
use super::statement_memo::StatementMemo;

/// The maximum number of bytes of a refused statement that its error quotes.
const MAX_QUOTED_BYTES: usize = 500;

/// The statement guard, with its settings and a cache of its verdicts.
pub(super) struct StatementPolicy {
    guard: Guard,
    /// Whether a Read's statement is refused if it writes or cannot be checked.
    guards_reads: bool,
    /// For each kind of access, the statements that have been admitted.
    admitted: [StatementMemo<Admitted>; 2],
}

/// How a statement that the policy allows has to be run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Admitted {
    /// The statement needs no special treatment.
    Ordinary,
    /// The statement is a Read's write to a table that the app has listed with `reads_may_write`.
    WriteToListedTable,
}

impl StatementPolicy {
    pub(super) fn new(guard: Guard, guards_reads: bool) -> Self {
        Self { guard, guards_reads, admitted: Default::default() }
    }

    pub(super) fn guard(&self) -> Guard {
        self.guard.clone()
    }

    pub(super) fn guards_reads(&self) -> bool {
        self.guards_reads
    }

    /// Checks whether code with this access may send `sql`. The error is the reason for a refusal.
    pub(super) fn admit(&self, sql: &str, access: Access) -> Result<Admitted, String> {
        let memo = &self.admitted[access as usize];
        if let Some(admitted) = memo.get(sql) {
            return Ok(admitted);
        }

        let admitted = self.check_with_guard(sql, access)?;
        memo.insert(sql, admitted);
        Ok(admitted)
    }

    /// Asks the guard about a statement that is not in the cache.
    fn check_with_guard(&self, sql: &str, access: Access) -> Result<Admitted, String> {
        let verdict = (access == Access::Read).then(|| self.guard.check(sql));
        let cause = match verdict {
            Some(Verdict::Reads(reads)) if reads.listed_table().is_some() => {
                return Ok(Admitted::WriteToListedTable);
            }
            Some(Verdict::Reads(_)) => return Ok(Admitted::Ordinary),
            Some(Verdict::Unchecked(reason)) if self.guards_reads => {
                format!("the guard cannot check this statement, since {reason}")
            }
            Some(writes) if self.guards_reads => {
                format!("a Read or a check may only read, and this statement {writes}")
            }
            _ if self.guard.ends_a_transaction(sql) => {
                "this statement would begin, end or rewind the call's transaction, which only \
                 `cx.transaction` may do"
                    .to_owned()
            }
            _ => return Ok(Admitted::Ordinary),
        };

        Err(format!("{cause}: `{}`", &sql[..sql.floor_char_boundary(MAX_QUOTED_BYTES)]))
    }
}

#[cfg(test)]
mod tests {
    use enact_guard::Dialect;

    use super::*;

    fn policy() -> StatementPolicy {
        StatementPolicy::new(Guard::new(Dialect::Sqlite).writable("cache"), true)
    }

    #[test]
    fn verdicts_are_repeatable_and_cached_separately_for_reads_and_writes() {
        let policy = policy();
        for _ in 0..2 {
            assert_eq!(policy.admit("delete from notes", Access::Write), Ok(Admitted::Ordinary));
            assert!(policy.admit("delete from notes", Access::Read).is_err());
            assert_eq!(
                policy.admit("delete from cache", Access::Read),
                Ok(Admitted::WriteToListedTable)
            );
            assert!(policy.admit("commit", Access::Write).is_err());
        }
    }
}
