//! Decides which models a turn uses, checks the turn's token budget, and runs its usage hooks.

use std::pin::pin;

use super::declare::Usage;
use super::meter::Meter;
use super::model::Reply;
use super::model_choice::ModelChoice;
use super::toolbox::Toolbox;
use crate::base::error::Result;
use crate::core::app::App;
use crate::core::cx::Cx;
use crate::core::runtime::{catch_panics, log_failure};
use crate::db::Access;
use crate::db::handle::Db;
use crate::features::token_usage::budget::{ReachedLimit, Spender, TokenBudget};
use crate::features::token_usage::recording::Recording;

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

    /// Records the tokens that `meter` has measured, which then count towards the budget.
    pub(super) async fn record<A: App>(&mut self, meter: Meter<'_, A>) -> Result<()> {
        if meter.record().await? {
            self.is_budget_checked = false;
        }
        Ok(())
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
