//! Which statements a handle sends.

use enact_guard::{Guard, Verdict};

use super::Access;

/// How much of a refused statement its error quotes.
const MOST_QUOTED: usize = 500;

#[derive(Clone)]
pub(super) struct Policy {
    pub(super) guard: Guard,
    pub(super) guards_reads: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Admitted {
    Plain,
    /// A Read's write to a table that the app has listed.
    Listed,
}

impl Policy {
    /// Admits a statement of code that has this access, or says why not.
    pub(super) fn admit(&self, sql: &str, access: Access) -> Result<Admitted, String> {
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
