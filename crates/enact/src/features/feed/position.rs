//! Tracks which journal rows a reader has seen.
//!
//! A row gets its id before its transaction commits, so a row can appear with a lower id than one
//! that was already seen. A position is therefore the highest id seen, together with the lower ids
//! that have not been seen.

use sea_query::{Expr, ExprTrait};
use serde::{Deserialize, Serialize};

/// The set of journal ids that a reader has seen. It is serialized into cursors, so its field names
/// are a wire format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub(crate) struct Position {
    /// The highest id that has been seen.
    pub(super) highest: i64,
    /// The ranges below `highest` that have not been seen, in ascending order.
    pub(super) gaps: Vec<Gap>,
}

/// An inclusive range of unseen ids, which belong to calls that may still complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub(super) struct Gap {
    pub(super) first: i64,
    pub(super) last: i64,
    /// When the gap was noticed, in milliseconds since the Unix epoch.
    pub(super) since: i64,
}

impl Position {
    /// Marks the row `id` as seen. Rows can be marked in any order.
    pub(crate) fn mark_seen(&mut self, id: i64, now: i64) {
        if id > self.highest {
            self.gaps.extend((id > self.highest + 1).then_some(Gap {
                first: self.highest + 1,
                last: id - 1,
                since: now,
            }));
            self.highest = id;
        }

        // If the id is in a gap, split that gap around it.
        let index = self.gaps.partition_point(|gap| gap.last < id);
        if let Some(&gap) = self.gaps.get(index).filter(|gap| gap.first <= id) {
            let sides = [Gap { last: id - 1, ..gap }, Gap { first: id + 1, ..gap }];
            self.gaps
                .splice(index..=index, sides.into_iter().filter(|side| side.first <= side.last));
        }
    }

    /// Returns a copy of this position that has at most `gaps` gaps, which must be at least 1.
    ///
    /// The oldest gaps are merged into one. The copy never counts an unseen row as seen, and only
    /// the rows between the merged gaps are reported a second time.
    pub(crate) fn with_max_gaps(&self, gaps: usize) -> Self {
        let (oldest, rest) = self.gaps.split_at(self.gaps.len().saturating_sub(gaps - 1));
        let merged = oldest
            .first()
            .zip(oldest.last())
            .map(|(first, last)| Gap { first: first.first, ..*last });
        Self {
            highest: self.highest,
            gaps: merged.into_iter().chain(rest.iter().copied()).collect(),
        }
    }

    /// Returns whether the row `id` has been seen.
    pub(crate) fn has_seen(&self, id: i64) -> bool {
        if id > self.highest {
            return false;
        }

        let index = self.gaps.partition_point(|gap| gap.last < id);
        self.gaps.get(index).is_none_or(|gap| id < gap.first)
    }
}

/// Matches the journal rows in any of these gaps. Returns `None` if there are no gaps.
pub(super) fn rows_in_gaps(gaps: &[Gap]) -> Option<Expr> {
    gaps.iter().map(|gap| Expr::col("id").between(gap.first, gap.last)).reduce(Expr::or)
}
