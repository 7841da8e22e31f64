//! Follows the end of the journal for one node, on behalf of all of that node's feed clients.
//!
//! A gap in the journal's ids belongs either to a call that has not committed yet, or to a call
//! that was rolled back. Most gaps are of the second kind, and a caller can create any number of
//! them. Two rules keep the cost of each read independent of the number of gaps:
//!
//! - A gap that can no longer be filled is read one last time, and then dropped. On PostgreSQL,
//!   Enact can tell at once that a gap is final. On other engines, a gap is tracked for
//!   [`FEED_WINDOW`].
//! - Of the other gaps, each read covers the newest few, and takes a few of the older ones in
//!   rotation.

use std::collections::{BTreeSet, HashMap};

use sea_query::{Expr, ExprTrait, Order};

use super::position::{self, Gap, Position};
use super::reader::Audience;
use crate::core::app::App;
use crate::core::journal::store::{self as journal_store, InvalidationRow};
use crate::core::journal::{EntryStatus, FEED_WINDOW};
use crate::db::handle::Db;

/// The maximum number of journal rows that one query returns.
const BATCH_SIZE: u32 = 5_000;
/// The maximum number of gaps in the condition of one query.
pub(super) const MAX_GAPS_PER_QUERY: usize = 100;

/// The state that a node carries from one read of the journal to the next.
#[derive(Default)]
pub(super) struct JournalTail {
    pub(super) position: Position,
    /// When the journal was last read, in milliseconds since the Unix epoch.
    read_at: Option<i64>,
    /// The transactions that were writing to the journal at the last read. Each maps to a lower
    /// bound: all of that transaction's rows have a higher id.
    writers: HashMap<String, i64>,
    /// The lower bound for any transaction that the last read did not list in `writers`.
    lower_bound: i64,
    /// The id after which the rotation through the older gaps continues.
    rotation_id: i64,
}

/// What one read of the journal found.
#[derive(Default)]
pub(super) struct JournalUpdate {
    /// The position after the read.
    pub(super) position: Position,
    /// The newly invalidated keys, for each audience.
    pub(super) touches: HashMap<Audience, BTreeSet<String>>,
    /// The ids of the rows that were read whose handlers have not finished yet.
    started: BTreeSet<i64>,
}

impl JournalTail {
    /// Reads the journal rows that have appeared since the last read. If this fails, no row is
    /// marked as seen.
    pub(super) async fn catch_up<A: App>(
        &mut self,
        db: &Db<A::Db>,
        now: i64,
    ) -> sqlx::Result<JournalUpdate> {
        let window = FEED_WINDOW.num_milliseconds();
        if self.read_at.is_none_or(|at| (now - at).abs() >= window) {
            let highest = last_id_before::<A>(db, now - window).await?;
            let position = Position { highest, gaps: Vec::new() };
            *self = Self { position, lower_bound: highest, ..Self::default() };
        }
        let mut update =
            JournalUpdate { position: self.position.clone(), ..JournalUpdate::default() };

        // The writers are listed before the gaps are read, so that a writer that commits between
        // the two queries is not missed.
        let writers = self.open_writers::<A>(db).await?;
        let final_up_to = match &writers {
            Some(writers) => writers.values().copied().min().unwrap_or(i64::MAX),
            None => 0,
        };
        let is_final = |gap: &Gap| gap.last <= final_up_to || now - gap.since >= window;
        let (final_gaps, open_gaps): (Vec<Gap>, Vec<Gap>) =
            self.position.gaps.iter().copied().partition(is_final);

        let (sample, rotation_id) = self.sample(&open_gaps);
        let queries = final_gaps.chunks(MAX_GAPS_PER_QUERY).chain([&sample[..]]);
        for gaps in queries.filter_map(position::rows_in_gaps).collect::<Vec<_>>() {
            update.read::<A>(db, gaps, 0, now).await?;
        }
        update.drop_final_gaps(&final_gaps, now - window);
        update.read::<A>(db, Expr::cust("1 = 1"), update.position.highest, now).await?;

        *self = Self {
            lower_bound: self.position.highest,
            position: update.position.clone(),
            read_at: Some(now),
            writers: writers.unwrap_or_default(),
            rotation_id,
        };
        Ok(update)
    }

    /// Lists the transactions that are writing to the journal, each with the lower bound of its
    /// ids. Returns `None` if the engine cannot list them, or if there are no gaps and so no need
    /// to ask.
    async fn open_writers<A: App>(
        &self,
        db: &Db<A::Db>,
    ) -> sqlx::Result<Option<HashMap<String, i64>>> {
        if self.position.gaps.is_empty() {
            return Ok(None);
        }
        let with_lower_bound = |writer: String| {
            let lower_bound = self.writers.get(&writer).copied().unwrap_or(self.lower_bound);
            (writer, lower_bound)
        };
        let writers = journal_store::open_writers(db).await?;
        Ok(writers.map(|writers| writers.into_iter().map(with_lower_bound).collect()))
    }

    /// Chooses the gaps that this read covers. Also returns the id after which the next read
    /// continues the rotation.
    fn sample(&self, gaps: &[Gap]) -> (Vec<Gap>, i64) {
        let (older, newest) = gaps.split_at(gaps.len().saturating_sub(MAX_GAPS_PER_QUERY / 2));
        let waiting = &older[older.partition_point(|gap| gap.last <= self.rotation_id)..];
        let (in_rotation, remaining) = waiting.split_at(waiting.len().min(MAX_GAPS_PER_QUERY / 2));
        let rotation_id =
            in_rotation.last().filter(|_| !remaining.is_empty()).map_or(0, |gap| gap.last);
        ([in_rotation, newest].concat(), rotation_id)
    }
}

impl JournalUpdate {
    /// Drops `gaps`, which have just been read for the last time.
    ///
    /// A row in such a gap whose handler has not finished remains a gap of its own. The exception
    /// is a gap that was noticed before `too_old`, because the handler's process must then have
    /// died.
    fn drop_final_gaps(&mut self, gaps: &[Gap], too_old: i64) {
        let is_final = |gap: &Gap| {
            let found = gaps.get(gaps.partition_point(|other| other.last < gap.first));
            found.is_some_and(|other| other.first <= gap.first)
        };

        let mut kept = Vec::new();
        for gap in std::mem::take(&mut self.position.gaps) {
            if !is_final(&gap) {
                kept.push(gap);
            } else if gap.since > too_old {
                let started = self.started.range(gap.first..=gap.last);
                kept.extend(started.map(|&id| Gap { first: id, last: id, ..gap }));
            }
        }
        self.position.gaps = kept;
    }

    /// Reads the matching rows after the id `after`, marks the finished ones as seen, and collects
    /// their invalidated keys.
    async fn read<A: App>(
        &mut self,
        db: &Db<A::Db>,
        condition: Expr,
        after: i64,
        now: i64,
    ) -> sqlx::Result<()> {
        for_each_row::<A>(db, condition, after, |row| {
            if row.status == EntryStatus::Started.as_str() {
                self.started.insert(row.id);
            } else {
                self.position.mark_seen(row.id, now);
            }

            let keys = invalidated_keys(&row);
            if let Some(audience) =
                Audience::of::<A>(row.tenant_key, row.user_key).filter(|_| !keys.is_empty())
            {
                self.touches.entry(audience).or_default().extend(keys);
            }
        })
        .await
    }
}

/// Calls `visit` for every matching journal row after the id `after`, in the order of their ids.
pub(super) async fn for_each_row<A: App>(
    db: &Db<A::Db>,
    condition: Expr,
    mut after: i64,
    mut visit: impl FnMut(InvalidationRow),
) -> sqlx::Result<()> {
    loop {
        let next_batch = condition.clone().and(Expr::col("id").gt(after));
        let rows =
            journal_store::select_invalidations(db, next_batch, Order::Asc, BATCH_SIZE).await?;
        let is_last_batch = rows.len() < BATCH_SIZE as usize;
        after = rows.last().map_or(after, |row| row.id);

        rows.into_iter().for_each(&mut visit);
        if is_last_batch {
            return Ok(());
        }
    }
}

/// Returns the keys that a journal row invalidates. A completed call that declares no keys
/// invalidates `*`, and a call that has not completed invalidates nothing.
pub(super) fn invalidated_keys(row: &InvalidationRow) -> Vec<String> {
    let keys: Vec<String> = serde_json::from_str(&row.touches).unwrap_or_default();
    match row.status == EntryStatus::Completed.as_str() {
        true if keys.is_empty() => vec!["*".to_owned()],
        true => keys,
        false => Vec::new(),
    }
}

/// Returns the id of the last journal row that was written before `time`.
///
/// A node starts reading from such an earlier row, so that it notices the gaps of calls that were
/// already running when it started.
async fn last_id_before<A: App>(db: &Db<A::Db>, time: i64) -> sqlx::Result<i64> {
    let newest =
        journal_store::select_invalidations(db, Expr::col("at").lt(time), Order::Desc, 1).await?;
    Ok(newest.first().map_or(0, |row| row.id))
}
