//! How far into the journal somebody has heard.
//!
//! Ids are given out before their transactions commit, so a row can appear below one that was
//! already seen. A position is therefore the highest id seen, and the ids below it that were not.

use sea_query::{Expr, ExprTrait};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub(crate) struct Position {
    pub(super) highest: i64,
    /// In order.
    pub(super) gaps: Vec<Gap>,
}

/// The ids `first` to `last`, of calls that may yet complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub(super) struct Gap {
    pub(super) first: i64,
    pub(super) last: i64,
    /// When it was noticed.
    pub(super) since: i64,
}

impl Position {
    /// Notes that the row `id` has been heard, as rows are met in any order.
    pub(crate) fn hear(&mut self, id: i64, now: i64) {
        if id > self.highest {
            self.gaps.extend((id > self.highest + 1).then_some(Gap {
                first: self.highest + 1,
                last: id - 1,
                since: now,
            }));
            self.highest = id;
        }
        let place = self.gaps.partition_point(|gap| gap.last < id);
        if let Some(&gap) = self.gaps.get(place).filter(|gap| gap.first <= id) {
            let sides = [Gap { last: id - 1, ..gap }, Gap { first: id + 1, ..gap }];
            self.gaps
                .splice(place..=place, sides.into_iter().filter(|side| side.first <= side.last));
        }
    }

    /// A position with at most so many gaps, which has heard no more than this one. The oldest gaps
    /// become one, so only the rows between those are heard again.
    pub(crate) fn with_at_most(&self, gaps: usize) -> Self {
        let (oldest, rest) = self.gaps.split_at(self.gaps.len().saturating_sub(gaps - 1));
        let merged =
            oldest.first().zip(oldest.last()).map(|(it, last)| Gap { first: it.first, ..*last });
        Self {
            highest: self.highest,
            gaps: merged.into_iter().chain(rest.iter().copied()).collect(),
        }
    }

    pub(crate) fn has_heard(&self, id: i64) -> bool {
        id <= self.highest
            && self
                .gaps
                .get(self.gaps.partition_point(|gap| gap.last < id))
                .is_none_or(|gap| id < gap.first)
    }
}

/// The rows in any of these gaps.
pub(super) fn within(gaps: &[Gap]) -> Option<Expr> {
    gaps.iter().map(|gap| Expr::col("id").between(gap.first, gap.last)).reduce(Expr::or)
}
