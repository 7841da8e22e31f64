//! One node's reading of the journal, which all its feeds share.
//!
//! A gap in the journal's ids belongs to a call that has yet to commit, or to one that was rolled back.
//! Most are of the second kind, and a caller can make any number of them. So a reading costs the same
//! however many there are:
//!
//! - A gap that can no longer be filled is read one last time, and then forgotten. PostgreSQL can tell
//!   that at once. On other engines a gap is kept for [`FEED_WINDOW`].
//! - Of the other gaps, each reading covers the newest few, and a few of the rest in turn.

use std::collections::{BTreeSet, HashMap};

use sea_query::{Expr, ExprTrait, Order};

use super::position::{self, Gap, Position};
use super::reader::Audience;
use crate::core::app::App;
use crate::core::journal::store::{self as journal_store, InvalidationRow};
use crate::core::journal::{EntryStatus, FEED_WINDOW};
use crate::db::handle::Db;

const BATCH: u32 = 5_000;
pub(super) const GAPS_IN_A_QUERY: usize = 100;

#[derive(Default)]
pub(super) struct Tail {
    pub(super) position: Position,
    read_at: Option<i64>,
    /// The transactions that were writing to the journal at the last reading. Each has the id above
    /// which all of its rows are.
    writers: HashMap<String, i64>,
    /// The id above which all rows are of a transaction that the last reading did not know of.
    floor: i64,
    /// The id after which the turn through the older gaps goes on.
    turn: i64,
}

/// What one reading found.
#[derive(Default)]
pub(super) struct News {
    pub(super) position: Position,
    pub(super) touches: HashMap<Audience, BTreeSet<String>>,
    /// The ids of the rows that were met of handlers which have yet to end.
    started: BTreeSet<i64>,
}

impl Tail {
    /// If it fails, nothing counts as read.
    pub(super) async fn catch_up<A: App>(
        &mut self,
        db: &Db<A::Db>,
        now: i64,
    ) -> sqlx::Result<News> {
        let window = FEED_WINDOW.num_milliseconds();
        if self.read_at.is_none_or(|at| (now - at).abs() >= window) {
            let highest = last_id_before::<A>(db, now - window).await?;
            let position = Position { highest, gaps: Vec::new() };
            *self = Self { position, floor: highest, ..Self::default() };
        }
        let mut news = News { position: self.position.clone(), ..News::default() };

        // The writers are listed before the gaps are read, so that one which ends between is not missed.
        let writers = self.open_writers::<A>(db).await?;
        let final_up_to = match &writers {
            Some(writers) => writers.values().copied().min().unwrap_or(i64::MAX),
            None => 0,
        };
        let is_final = |gap: &Gap| gap.last <= final_up_to || now - gap.since >= window;
        let (final_gaps, open_gaps): (Vec<Gap>, Vec<Gap>) =
            self.position.gaps.iter().copied().partition(is_final);

        let (sample, turn) = self.sample(&open_gaps);
        let queries = final_gaps.chunks(GAPS_IN_A_QUERY).chain([&sample[..]]);
        for gaps in queries.filter_map(position::within).collect::<Vec<_>>() {
            news.read::<A>(db, gaps, 0, now).await?;
        }
        news.forget(&final_gaps, now - window);
        news.read::<A>(db, Expr::cust("1 = 1"), news.position.highest, now).await?;

        *self = Self {
            floor: self.position.highest,
            position: news.position.clone(),
            read_at: Some(now),
            writers: writers.unwrap_or_default(),
            turn,
        };
        Ok(news)
    }

    /// `None` if the engine cannot tell. With no gaps there is no need to ask.
    async fn open_writers<A: App>(
        &self,
        db: &Db<A::Db>,
    ) -> sqlx::Result<Option<HashMap<String, i64>>> {
        if self.position.gaps.is_empty() {
            return Ok(None);
        }
        let with_its_floor = |writer: String| {
            let floor = self.writers.get(&writer).copied().unwrap_or(self.floor);
            (writer, floor)
        };
        let writers = journal_store::open_writers(db).await?;
        Ok(writers.map(|writers| writers.into_iter().map(with_its_floor).collect()))
    }

    /// The gaps that this reading covers, and where the next one goes on.
    fn sample(&self, gaps: &[Gap]) -> (Vec<Gap>, i64) {
        let (older, newest) = gaps.split_at(gaps.len().saturating_sub(GAPS_IN_A_QUERY / 2));
        let waiting = &older[older.partition_point(|gap| gap.last <= self.turn)..];
        let (in_turn, left) = waiting.split_at(waiting.len().min(GAPS_IN_A_QUERY / 2));
        let turn = in_turn.last().filter(|_| !left.is_empty()).map_or(0, |gap| gap.last);
        ([in_turn, newest].concat(), turn)
    }
}

impl News {
    /// Forgets gaps that have just been read for the last time. A row in one whose handler has yet to end
    /// stays a gap by itself, unless it was noticed before `too_old`: then its process has died.
    fn forget(&mut self, gaps: &[Gap], too_old: i64) {
        let is_among_them = |gap: &Gap| {
            let found = gaps.get(gaps.partition_point(|it| it.last < gap.first));
            found.is_some_and(|it| it.first <= gap.first)
        };
        let mut kept = Vec::new();
        for gap in std::mem::take(&mut self.position.gaps) {
            if !is_among_them(&gap) {
                kept.push(gap);
            } else if gap.since > too_old {
                let started = self.started.range(gap.first..=gap.last);
                kept.extend(started.map(|&id| Gap { first: id, last: id, ..gap }));
            }
        }
        self.position.gaps = kept;
    }

    async fn read<A: App>(
        &mut self,
        db: &Db<A::Db>,
        which: Expr,
        after: i64,
        now: i64,
    ) -> sqlx::Result<()> {
        each::<A>(db, which, after, |row| {
            if row.status == EntryStatus::Started.as_str() {
                self.started.insert(row.id);
            } else {
                self.position.hear(row.id, now);
            }
            let keys = keys_of(&row);
            if let Some(audience) =
                Audience::of::<A>(row.tenant_key, row.user_key).filter(|_| !keys.is_empty())
            {
                self.touches.entry(audience).or_default().extend(keys);
            }
        })
        .await
    }
}

/// Meets every row after the id `after` that meets a condition.
pub(super) async fn each<A: App>(
    db: &Db<A::Db>,
    which: Expr,
    mut after: i64,
    mut meet: impl FnMut(InvalidationRow),
) -> sqlx::Result<()> {
    loop {
        let rows = journal_store::touches(
            db,
            which.clone().and(Expr::col("id").gt(after)),
            Order::Asc,
            BATCH,
        )
        .await?;
        let is_the_last = rows.len() < BATCH as usize;
        after = rows.last().map_or(after, |row| row.id);
        rows.into_iter().for_each(&mut meet);
        if is_the_last {
            return Ok(());
        }
    }
}

/// A completed call that declares no keys touches `*`.
pub(super) fn keys_of(row: &InvalidationRow) -> Vec<String> {
    let keys: Vec<String> = serde_json::from_str(&row.touches).unwrap_or_default();
    match row.status == EntryStatus::Completed.as_str() {
        true if keys.is_empty() => vec!["*".to_owned()],
        true => keys,
        false => Vec::new(),
    }
}

/// Where a node starts, so that it knows of the calls that were in flight before it did.
async fn last_id_before<A: App>(db: &Db<A::Db>, time: i64) -> sqlx::Result<i64> {
    let newest = journal_store::touches(db, Expr::col("at").lt(time), Order::Desc, 1).await?;
    Ok(newest.first().map_or(0, |row| row.id))
}
