//! Decides which models a turn uses, checks the turn's token budget, and accounts for each reply.

use std::pin::pin;

use super::declare::Usage;
use super::model::{Message, Prompt, Reply, Tokens};
use super::model_choice::ModelChoice;
use super::toolbox::Toolbox;
use crate::base::error::Result;
use crate::base::text::control_characters::plain;
use crate::base::text::shorten::shortened;
use crate::core::app::App;
use crate::core::cx::Cx;
use crate::core::runtime::{catch_panics, log_failure};
use crate::db::Access;
use crate::db::handle::Db;
use crate::features::token_usage::Recording;
use crate::features::token_usage::budget::{ReachedLimit, Spender, TokenBudget};
use crate::features::token_usage::query::UsageTotals;

/// The figures with which tokens are estimated if the provider has not counted them.
const BYTES_PER_TOKEN: usize = 4;
const TOKENS_PER_FILE: usize = 2_000;

/// The length to which a model's name is shortened when it is recorded. A tenant may have typed it.
const MAX_NAME_CHARACTERS: usize = 200;

/// The models that one turn can ask, and the budget within which it can ask them.
pub(super) struct ModelAccess {
    pub(super) models: ModelChoice,
    budget: TokenBudget,
    /// Whether the budget has been checked since the turn last spent any tokens.
    is_budget_checked: bool,
}

impl ModelAccess {
    /// Runs the app's hooks that choose a model and a budget for the caller of `cx`.
    pub(super) async fn choose<A: App>(toolbox: &Toolbox<A>, cx: &Cx<A>) -> Result<Self> {
        let models = choose_models(toolbox, cx).await?;
        let budget = toolbox.runtime.with_call_deadline(pin!(Recording::budget_for(cx))).await?;
        Ok(Self { models, budget, is_budget_checked: false })
    }

    /// Fails if the budget is used up before the turn has done anything. The error says when to try
    /// again.
    pub(super) async fn check_before_turn<A: App>(&mut self, toolbox: &Toolbox<A>) -> Result<()> {
        match self.reached_limit(toolbox).await? {
            Some(limit) => Err(limit.retryable_refusal().into()),
            None => Ok(()),
        }
    }

    /// Fails if the budget does not allow another request to the model.
    pub(super) async fn check_before_request<A: App>(
        &mut self,
        toolbox: &Toolbox<A>,
    ) -> Result<()> {
        match self.reached_limit(toolbox).await? {
            Some(limit) => Err(limit.refusal().into()),
            None => Ok(()),
        }
    }

    /// Records the tokens of one request, if the app records token usage. `reply` is `None` if the
    /// reply was cut off after `text`.
    ///
    /// Missing counts are estimated. Otherwise a user could avoid a budget by stopping each turn
    /// just before its end.
    pub(super) async fn record<A: App>(
        &mut self,
        toolbox: &Toolbox<A>,
        prompt: &Prompt,
        text: &str,
        reply: Option<&Reply>,
    ) -> Result<()> {
        if !Recording::is_on(&toolbox.runtime) {
            return Ok(());
        }
        self.is_budget_checked = false;

        let counted = reply.map(|reply| reply.tokens).filter(|it| it.input > 0 || it.output > 0);
        let tokens = counted.unwrap_or_else(|| estimate(prompt, text, reply));
        let usage = UsageTotals {
            tenant: toolbox.tenant_key.clone(),
            actor: toolbox.caller.actor(),
            agent: toolbox.agent.name.clone(),
            model: shortened(&plain(self.models.current().name()), MAX_NAME_CHARACTERS),
            replies: 1,
            estimated_replies: counted.is_none().into(),
            input_tokens: tokens.input,
            output_tokens: tokens.output,
            cache_read_tokens: tokens.cache_read,
            cache_write_tokens: tokens.cache_write,
        };
        Recording::add(&toolbox.runtime, usage, toolbox.request_id).await
    }

    /// Passes a reply's token counts to the agent's `on_usage` hooks. `reply` is `None` if the
    /// reply was stopped or failed.
    pub(super) async fn run_usage_hooks<A: App>(
        &self,
        toolbox: &Toolbox<A>,
        reply: Option<&Reply>,
    ) {
        let tokens = reply.map(|reply| reply.tokens).unwrap_or_default();
        let usage = Usage {
            agent: toolbox.agent.name.clone(),
            model: self.models.current().name().to_owned(),
            actor: toolbox.caller.actor(),
            tenant: toolbox.tenant_key.clone(),
            request_id: toolbox.request_id,
            input_tokens: tokens.input,
            output_tokens: tokens.output,
            cache_read_tokens: tokens.cache_read,
            cache_write_tokens: tokens.cache_write,
            is_whole: reply.is_some(),
        };

        for hook in &toolbox.agent.usage_hooks {
            let reported = catch_panics(async {
                hook(usage.clone()).await;
                Ok(())
            });
            if let Err(error) = reported.await {
                log_failure(&error, toolbox.request_id);
            }
        }
    }

    async fn reached_limit<A: App>(
        &mut self,
        toolbox: &Toolbox<A>,
    ) -> Result<Option<ReachedLimit>> {
        if self.is_budget_checked {
            return Ok(None);
        }

        let Toolbox { runtime, tenant_key, caller, .. } = toolbox;
        let db = Db::autocommit(&runtime.database, Access::Read);
        let user_key = caller.actor();
        let spender = Spender { tenant: tenant_key.as_deref(), user: user_key.as_deref() };

        let reached = self.budget.reached_limit(&db, spender, runtime.clock.now()).await?;
        self.is_budget_checked = reached.is_none();
        Ok(reached)
    }
}

/// Returns the models for the caller of `cx`, which are the agent's own unless its hook chooses
/// others.
pub(super) async fn choose_models<A: App>(toolbox: &Toolbox<A>, cx: &Cx<A>) -> Result<ModelChoice> {
    let Some(choose) = &toolbox.agent.model_hook else { return Ok(toolbox.agent.models.clone()) };

    let choosing = cx.scope(async { choose(cx.with_db(cx.db().duplicate())).await });
    let chosen = toolbox.runtime.with_call_deadline(pin!(choosing)).await?;
    Ok(chosen.unwrap_or_else(|| toolbox.agent.models.clone()))
}

/// Estimates the tokens of a request from the sizes of its prompt and its reply.
fn estimate(prompt: &Prompt, text: &str, reply: Option<&Reply>) -> Tokens {
    let mut input_bytes = prompt.instructions.len();
    for tool in &prompt.tools {
        input_bytes += tool.name.len() + tool.description.len() + tool.schema.to_string().len();
    }
    for message in &prompt.messages {
        input_bytes += match message {
            Message::Person { words, files } => {
                words.len() + files.len() * TOKENS_PER_FILE * BYTES_PER_TOKEN
            }
            Message::Model { words, calls, .. } => {
                let sizes = calls.iter().map(|it| it.arguments.to_string().len() + it.result.len());
                words.len() + sizes.sum::<usize>()
            }
        };
    }

    let output_bytes = text.len() + reply.map_or(0, Reply::size_of_calls);
    let tokens = |bytes: usize| bytes.div_ceil(BYTES_PER_TOKEN) as u64;
    Tokens { input: tokens(input_bytes), output: tokens(output_bytes), ..Tokens::default() }
}
