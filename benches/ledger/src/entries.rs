//! The ledger's main actions. No database constraint prevents a duplicate or half-written entry, so
//! the crash test sees any that Enact lets through.

use enact::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::app::{Ledger, clerk, sql};

pub const ADD_LEG: &str =
    sql("insert into legs values ($1, $2, $3, $4)", "insert into legs values (?, ?, ?, ?)");

/// Post an entry of two legs, one statement each.
#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Post {
    pub memo: String,
    pub amount: i32,
}

/// Which request posted an entry.
#[derive(Serialize, JsonSchema)]
pub struct Posted {
    pub request_id: String,
}

impl Action<Ledger> for Post {
    type Effect = Write;
    type Output = Posted;

    fn declare(action: Declare<Ledger, Self>) -> Declare<Ledger, Self> {
        action.expose_web().require_idempotency_key()
    }

    async fn authorize(cx: &Cx<Ledger>) -> Result<()> {
        clerk(cx)
    }

    async fn handle(self, cx: &Cx<Ledger, Write>) -> Result<Posted> {
        let request_id = cx.request_id().to_string();
        for sign in [1, -1] {
            let leg = sqlx::query(ADD_LEG).bind(cx.tenant()?.0).bind(&self.memo);
            leg.bind(sign * i64::from(self.amount)).bind(&request_id).execute(cx.db()).await?;
        }
        Ok(Posted { request_id })
    }
}

/// List the memo, amount and request of every leg.
#[derive(Deserialize, JsonSchema)]
pub struct ListLegs;

impl Action<Ledger> for ListLegs {
    type Effect = Read;
    type Output = Vec<(String, i64, String)>;

    fn declare(action: Declare<Ledger, Self>) -> Declare<Ledger, Self> {
        action.expose_web()
    }

    async fn authorize(cx: &Cx<Ledger>) -> Result<()> {
        clerk(cx)
    }

    async fn handle(self, cx: &Cx<Ledger>) -> Result<Self::Output> {
        Ok(sqlx::query_as("select memo, amount, request_id from legs").fetch_all(cx.db()).await?)
    }
}
