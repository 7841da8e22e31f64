//! One node's reading of the journal, which all its feeds share.

use std::collections::{BTreeSet, HashMap};

use sea_query::{Expr, ExprTrait, Order};

use super::Audience;
use super::position::{self, Position};
use crate::kernel::app::App;
use crate::kernel::journal::{EntryStatus, FEED_WINDOW};
use crate::storage::db::Db;
use crate::storage::journal_rows::{self, Touch};

const BATCH: u32 = 5_000;
pub(super) const GAPS_IN_A_QUERY: usize = 100;

#[derive(Default)]
pub(super) struct Tail {
    pub(super) position: Position,
    read_at: Option<i64>,
}

/// What one reading found.
#[derive(Default)]
pub(super) struct News {
    pub(super) position: Position,
    pub(super) touches: HashMap<Audience, BTreeSet<String>>,
}

impl Tail {
    /// If it fails, nothing counts as read.
    pub(super) async fn catch_up<A: App>(
        &mut self,
        db: &Db<A::Db>,
        now: i64,
    ) -> sqlx::Result<News> {
        let window = FEED_WINDOW.num_milliseconds();
        let position = match self.read_at.filter(|at| (now - at).abs() < window) {
            Some(_) => self.position.clone(),
            None => {
                Position { highest: last_id_before::<A>(db, now - window).await?, gaps: Vec::new() }
            }
        };
        let mut news = News { position, touches: HashMap::new() };
        for gaps in news.position.gaps.clone().chunks(GAPS_IN_A_QUERY).filter_map(position::within)
        {
            news.read::<A>(db, gaps, 0, now).await?;
        }
        news.read::<A>(db, Expr::cust("1 = 1"), news.position.highest, now).await?;
        // By now its transaction was rolled back, or its process has died.
        news.position.gaps.retain(|gap| now - gap.since < window);
        (self.position, self.read_at) = (news.position.clone(), Some(now));
        Ok(news)
    }
}

impl News {
    async fn read<A: App>(
        &mut self,
        db: &Db<A::Db>,
        which: Expr,
        after: i64,
        now: i64,
    ) -> sqlx::Result<()> {
        each::<A>(db, which, after, |row| {
            if row.status != EntryStatus::Started.as_str() {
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
    mut meet: impl FnMut(Touch),
) -> sqlx::Result<()> {
    loop {
        let rows = journal_rows::touches(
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
pub(super) fn keys_of(row: &Touch) -> Vec<String> {
    let keys: Vec<String> = serde_json::from_str(&row.touches).unwrap_or_default();
    match row.status == EntryStatus::Completed.as_str() {
        true if keys.is_empty() => vec!["*".to_owned()],
        true => keys,
        false => Vec::new(),
    }
}

/// Where a node starts, so that it knows of the calls that were in flight before it did.
async fn last_id_before<A: App>(db: &Db<A::Db>, time: i64) -> sqlx::Result<i64> {
    let newest = journal_rows::touches(db, Expr::col("at").lt(time), Order::Desc, 1).await?;
    Ok(newest.first().map_or(0, |row| row.id))
}
