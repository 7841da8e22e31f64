//! Which statements a handle sends.

use std::collections::HashSet;

use enact_guard::{Guard, Verdict};
use parking_lot::RwLock;

use super::Access;

/// How much of a refused statement its error quotes.
const MOST_QUOTED: usize = 500;

/// How many statements are remembered for each kind of access, and how long each may be.
const MOST_REMEMBERED: usize = 512;
const LONGEST_REMEMBERED: usize = 2048;

pub(super) struct StatementPolicy {
    guard: Guard,
    guards_reads: bool,
    /// For each kind of access, statements that were found plain. An app sends the same few again
    /// and again, and the verdict depends on nothing but their text.
    plain: [RwLock<HashSet<Box<str>>>; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Admitted {
    Plain,
    /// A Read's write to a table that the app has listed.
    Listed,
}

impl StatementPolicy {
    pub(super) fn new(guard: Guard, guards_reads: bool) -> Self {
        Self { guard, guards_reads, plain: Default::default() }
    }

    pub(super) fn guard(&self) -> Guard {
        self.guard.clone()
    }

    pub(super) fn guards_reads(&self) -> bool {
        self.guards_reads
    }

    /// Admits a statement of code that has this access, or says why not.
    pub(super) fn admit(&self, sql: &str, access: Access) -> Result<Admitted, String> {
        let plain = &self.plain[access as usize];
        if plain.read().contains(sql) {
            return Ok(Admitted::Plain);
        }
        let admitted = self.judge(sql, access)?;
        if admitted == Admitted::Plain && sql.len() <= LONGEST_REMEMBERED {
            let mut plain = plain.write();
            if plain.len() >= MOST_REMEMBERED {
                plain.clear();
            }
            plain.insert(sql.into());
        }
        Ok(admitted)
    }

    fn judge(&self, sql: &str, access: Access) -> Result<Admitted, String> {
        let verdict = (access == Access::Read).then(|| self.guard.check(sql));
        let cause = match verdict {
            Some(Verdict::Reads(reads)) if reads.listed_table().is_some() => {
                return Ok(Admitted::Listed);
            }
            Some(Verdict::Reads(_)) => return Ok(Admitted::Plain),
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
            _ => return Ok(Admitted::Plain),
        };
        Err(format!("{cause}: `{}`", &sql[..sql.floor_char_boundary(MOST_QUOTED)]))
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
    fn a_statement_gets_the_same_verdict_every_time_and_a_writes_is_not_a_reads() {
        let policy = policy();
        for _ in 0..2 {
            assert_eq!(policy.admit("delete from notes", Access::Write), Ok(Admitted::Plain));
            assert!(policy.admit("delete from notes", Access::Read).is_err());
            assert_eq!(policy.admit("delete from cache", Access::Read), Ok(Admitted::Listed));
            assert!(policy.admit("commit", Access::Write).is_err());
        }
    }

    #[test]
    fn what_is_remembered_is_bounded() {
        let policy = policy();
        policy.admit(&format!("select 1{}", " ".repeat(LONGEST_REMEMBERED)), Access::Read).unwrap();
        assert!(policy.plain[Access::Read as usize].read().is_empty());
        for n in 0..=MOST_REMEMBERED {
            policy.admit(&format!("select {n}"), Access::Read).unwrap();
        }
        assert_eq!(policy.plain[Access::Read as usize].read().len(), 1);
    }
}
