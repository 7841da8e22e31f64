//! A copilot whose model replies immediately, and two actions that need a confirmation card.

use std::marker::PhantomData;
use std::time::Duration;

use enact::agent::{Agent, Copilot, Message, Model, Prompt, Reply, TokenBudget, Words};
use enact::prelude::*;
use enact::{Builder, Effect};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::Barrier;

use super::app::{Ledger, clerk};
use super::entries::ADD_LEG;

/// The model holds back each turn whose message is `together` until this many are waiting.
const TOGETHER: usize = 500;

pub fn add(mut builder: Builder<Ledger>) -> Builder<Ledger> {
    let agent = Agent::new("teller", Teller(Barrier::new(TOGETHER))).toolset("payments");
    let mut copilot = Copilot::new("/teams/{team}/teller", "teller").budget(u32::MAX);

    if std::env::var_os("LEDGER_FULL_COPILOT").is_some() {
        copilot = copilot.several_conversations().attachments();
        let budget = TokenBudget::new().tenant_per_month(u64::MAX).user_per_day(u64::MAX);
        builder = builder.token_budget(move |_| async move { Ok(budget) });
    }
    builder.add::<Pay<Destructive>>().add::<Pay<External>>().agent(agent).copilot(copilot)
}

/// Pay the person.
#[derive(Deserialize, JsonSchema)]
#[schemars(bound = "", rename = "Pay")]
struct Pay<E> {
    #[serde(skip)]
    effect: PhantomData<E>,
}

macro_rules! pay {
    ($effect:ty) => {
        impl Action<Ledger> for Pay<$effect> {
            type Effect = $effect;
            type Output = ();

            fn declare(action: Declare<Ledger, Self>) -> Declare<Ledger, Self> {
                action.name(<$effect>::KIND.as_str()).toolset("payments")
            }

            async fn authorize(cx: &Cx<Ledger>) -> Result<()> {
                clerk(cx)
            }

            async fn handle(self, cx: &Cx<Ledger, $effect>) -> Result<()> {
                let leg = sqlx::query(ADD_LEG).bind(cx.tenant()?.0).bind(cx.user()?.to_string());
                leg.bind(1_i64).bind(cx.request_id().to_string()).execute(cx.db()).await?;
                // Leave time for the process to be killed after the effect but before Enact records
                // it.
                tokio::time::sleep(Duration::from_millis(5)).await;
                Ok(())
            }
        }

        impl Confirm<Ledger> for Pay<$effect> {
            async fn card(&self, _: &Cx<Ledger>) -> Result<Card> {
                Ok(Card::new("Pay?"))
            }
        }
    };
}

pay!(Destructive);
pay!(External);

struct Teller(Barrier);

impl Model for Teller {
    async fn reply(&self, prompt: &Prompt, words: &mut Words) -> Result<Reply> {
        match prompt.messages.last() {
            Some(Message::Person { words: tool, .. })
                if prompt.tools.iter().any(|it| it.name == *tool) =>
            {
                return Ok(Reply::new().call(tool, "{}"));
            }
            Some(Message::Person { words: said, .. }) if said == "together" => {
                words.say("Wait. ");
                self.0.wait().await;
            }
            Some(Message::Person { words: said, .. }) if said == "stall" => {
                words.say("Wait. ");
                std::future::pending::<()>().await;
            }
            Some(Message::Person { words: said, .. }) if said == "results" => {
                let calls = prompt.messages.iter().flat_map(|it| {
                    if let Message::Model { calls, .. } = it { &calls[..] } else { &[] }
                });
                words.say(&json!(calls.map(|call| &call.result).collect::<Vec<_>>()).to_string());
                return Ok(Reply::new());
            }
            _ => {}
        }
        (0..40).for_each(|_| words.say("Certainly. "));
        Ok(Reply::new())
    }
}
