//! Two actions that need a second person, which the crash test approves. The app has them only if
//! `LEDGER_APPROVALS` is set, so that the benchmarks measure an app without approval requests.

use std::marker::PhantomData;
use std::time::Duration;

use enact::approval::Approvals;
use enact::prelude::*;
use enact::{Builder, Effect};
use schemars::JsonSchema;
use serde::Deserialize;

use super::app::{Ledger, clerk};
use super::entries::ADD_LEG;

pub fn add(builder: Builder<Ledger>) -> Builder<Ledger> {
    if std::env::var_os("LEDGER_APPROVALS").is_none() {
        return builder;
    }

    let builder = builder.approvals(Approvals::new().max_pending(1_000));
    builder.add::<Refund<Write>>().add::<Refund<External>>()
}

/// Refund one unit.
#[derive(Deserialize, JsonSchema)]
#[schemars(bound = "", rename = "Refund")]
struct Refund<E> {
    memo: String,
    #[serde(skip)]
    effect: PhantomData<E>,
}

macro_rules! refund {
    ($effect:ty) => {
        impl Action<Ledger> for Refund<$effect> {
            type Effect = $effect;
            type Output = ();

            fn declare(action: Declare<Ledger, Self>) -> Declare<Ledger, Self> {
                action.name(format!("refund-{}", <$effect>::KIND)).expose_web().second_approval()
            }

            async fn authorize(cx: &Cx<Ledger>) -> Result<()> {
                clerk(cx)
            }

            async fn handle(self, cx: &Cx<Ledger, $effect>) -> Result<()> {
                let leg = sqlx::query(ADD_LEG).bind(cx.tenant()?.0).bind(&self.memo);
                leg.bind(1_i64).bind(cx.request_id().to_string()).execute(cx.db()).await?;

                // Leave time for the process to be killed after the effect but before Enact records
                // it.
                tokio::time::sleep(Duration::from_millis(5)).await;
                Ok(())
            }
        }

        impl Confirm<Ledger> for Refund<$effect> {
            async fn card(&self, _: &Cx<Ledger>) -> Result<Card> {
                Ok(Card::new("Refund?").row("Memo", &self.memo))
            }
        }

        impl SecondApproval<Ledger> for Refund<$effect> {
            async fn may_approve(&self, approver: &Cx<Ledger>, _: Option<&i64>) -> Result<bool> {
                Ok(clerk(approver).is_ok())
            }
        }
    };
}

refund!(Write);
refund!(External);
