//! Actions that post ledger entries from jobs.

use std::time::Duration;

use enact::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::app::{Ledger, clerk};
use super::entries::{ADD_LEG, Post};

/// Queue jobs whose memos count from 0. Every fourth is a wire, and the others are entries.
#[derive(Deserialize, JsonSchema)]
pub struct QueueJobs {
    count: u32,
}

impl Action<Ledger> for QueueJobs {
    type Effect = Write;
    type Output = ();

    async fn authorize(cx: &Cx<Ledger>) -> Result<()> {
        clerk(cx)
    }

    async fn handle(self, cx: &Cx<Ledger, Write>) -> Result<()> {
        for number in 0..self.count {
            let memo = number.to_string();
            match number % 4 {
                0 => cx.queue(Wire { memo }).await?,
                _ => cx.queue(Post { memo, amount: 5 }).await?,
            };
        }
        Ok(())
    }
}

/// Add one leg outside any transaction, as a call to a bank would.
#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Wire {
    memo: String,
}

impl Action<Ledger> for Wire {
    type Effect = External;
    type Output = ();

    async fn authorize(cx: &Cx<Ledger>) -> Result<()> {
        clerk(cx)
    }

    async fn handle(self, cx: &Cx<Ledger, External>) -> Result<()> {
        let leg = sqlx::query(ADD_LEG).bind(cx.tenant()?.0).bind(self.memo);
        leg.bind(1_i64).bind(cx.request_id().to_string()).execute(cx.db()).await?;
        // Leave time for the process to be killed after the effect but before Enact records it.
        tokio::time::sleep(Duration::from_millis(20)).await;
        Ok(())
    }
}

/// Add one leg, as the smallest Write there is.
#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Jot;

impl Action<Ledger> for Jot {
    type Effect = Write;
    type Output = ();

    async fn authorize(cx: &Cx<Ledger>) -> Result<()> {
        clerk(cx)
    }

    async fn handle(self, cx: &Cx<Ledger, Write>) -> Result<()> {
        let leg = sqlx::query(ADD_LEG).bind(cx.tenant()?.0).bind("").bind(1_i64).bind("");
        Ok(leg.execute(cx.db()).await.map(drop)?)
    }
}

/// Queue so many of those.
#[derive(Deserialize, JsonSchema)]
pub struct QueueJots {
    count: u32,
}

impl Action<Ledger> for QueueJots {
    type Effect = Write;
    type Output = ();

    fn declare(action: Declare<Ledger, Self>) -> Declare<Ledger, Self> {
        action.expose_web()
    }

    async fn authorize(cx: &Cx<Ledger>) -> Result<()> {
        clerk(cx)
    }

    async fn handle(self, cx: &Cx<Ledger, Write>) -> Result<()> {
        for _ in 0..self.count {
            cx.queue(Jot).await?;
        }
        Ok(())
    }
}

pub async fn jot(actions: &Actions<Ledger>, count: u32) -> Result<()> {
    const AT_ONCE: u32 = 8;
    let writer = |actions: Actions<Ledger>| async move {
        for _ in 0..count / AT_ONCE {
            actions.run(enact::Caller::session(1).in_tenant(1), Jot).await?;
        }
        Ok(())
    };
    let writers: tokio::task::JoinSet<_> = (0..AT_ONCE).map(|_| writer(actions.clone())).collect();
    writers.join_all().await.into_iter().collect()
}
