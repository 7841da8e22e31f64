//! [`TokenUsage`], the query with which an app reads the recorded token counts.

use std::fmt;

use chrono::NaiveDate;
use schemars::JsonSchema;
use sea_query::Expr;
use serde::Serialize;

use super::recording::Recording;
use super::store;
use crate::base::error::{Error, Result};
use crate::core::actions::Actions;
use crate::core::app::App;
use crate::core::cx::Cx;
use crate::core::effect::Effect;
use crate::core::runtime::Runtime;
use crate::core::tenant::{Tenant, TenantKey};
use crate::db::Access;
use crate::db::handle::Db;

/// A query over the tokens that your app's agents have used. [`Actions::token_usage`] and
/// [`Cx::token_usage`] create one.
///
/// ```
/// # use example_notes::*;
/// # #[tokio::main] async fn main() -> enact::Result<()> {
/// use enact::agent::{Agent, Reply};
/// use enact::{Caller, testing::ScriptedModel};
///
/// let model = ScriptedModel::new();
/// model.replies("Hello.", Reply::new().tokens(120, 15));
/// let app = start_with(move |builder| {
///     builder.agent(Agent::new("helper", model.clone())).record_token_usage()
/// })
/// .await;
/// app.actions().prompt("helper", Caller::session(USER), "Say hello.").await?;
///
/// let totals = app.actions().token_usage().by_user(USER.id).totals().await?;
/// assert_eq!((totals[0].input_tokens, totals[0].output_tokens), (120, 15));
/// # Ok(()) }
/// ```
///
/// Each method narrows the query, and none can widen it. Days are counted in UTC.
#[doc(alias = "billing", alias = "spending", alias = "cost")]
#[must_use]
pub struct TokenUsage<A: App> {
    db: Db<A::Db>,
    is_recorded: bool,
    conditions: Vec<Expr>,
}

/// The tokens that one user has spent with one agent and one model, in one tenant.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct UsageTotals {
    /// The tenant's primary key, if the turns ran in a tenant.
    pub tenant: Option<String>,
    /// The user's primary key, unless the caller was not a user or the user has been erased.
    pub actor: Option<String>,
    /// The agent's name.
    pub agent: String,
    /// The model's name.
    pub model: String,
    /// The number of replies from the model.
    pub replies: u64,
    /// How many of the replies were cut off or came without token counts, so that some or all of
    /// their tokens are an estimate.
    pub estimated_replies: u64,
    /// The number of tokens that the model read, including cached tokens.
    pub input_tokens: u64,
    /// The number of tokens that the model wrote, including its reasoning.
    pub output_tokens: u64,
    /// How many of the input tokens came from the provider's prompt cache.
    pub cache_read_tokens: u64,
    /// How many of the input tokens were written to the provider's prompt cache.
    pub cache_write_tokens: u64,
}

impl<A: App> Actions<A> {
    /// Returns a query over the recorded token usage of every tenant. See [`TokenUsage`] for an
    /// example.
    pub fn token_usage(&self) -> TokenUsage<A> {
        TokenUsage::new(&self.runtime, Db::autocommit(self.database(), Access::Read))
    }
}

impl<A: App, E: Effect> Cx<A, E> {
    /// Returns a query over the recorded token usage of this call's tenant. If the call is in no
    /// tenant, the query covers only the user's own usage.
    ///
    /// # Errors
    ///
    /// Returns a "denied" error if the call has neither a tenant nor a user.
    pub fn token_usage(&self) -> Result<TokenUsage<A>> {
        let usage = TokenUsage::new(self.runtime(), self.db().duplicate());
        Ok(match self.tenant() {
            Ok(tenant) => usage.in_tenant(tenant.key()),
            Err(_) => usage.by_user(A::user_key(self.user()?)),
        })
    }
}

impl<A: App> TokenUsage<A> {
    /// Keeps only the usage in this tenant.
    pub fn in_tenant(self, key: TenantKey<A>) -> Self {
        self.only(store::in_tenant(Some(&key.to_string())))
    }

    /// Keeps only this user's usage.
    pub fn by_user(self, key: A::UserKey) -> Self {
        self.only(store::by_user(Some(&key.to_string())))
    }

    /// Keeps only the usage on `day` and later.
    pub fn since(self, day: NaiveDate) -> Self {
        self.only(store::since(day))
    }

    /// Keeps only the usage on `day` and earlier.
    pub fn until(self, day: NaiveDate) -> Self {
        self.only(store::until(day))
    }

    /// Runs the query, and returns one total for each combination of tenant, user, agent and model.
    ///
    /// # Errors
    ///
    /// Fails if the database fails, or if the app does not
    /// [record token usage](crate::Builder::record_token_usage).
    pub async fn totals(self) -> Result<Vec<UsageTotals>> {
        if !self.is_recorded {
            return Err(Error::other(
                "this app does not record token usage. Call `Builder::record_token_usage`",
            ));
        }
        Ok(store::totals(&self.db, self.conditions).await?)
    }

    fn new(runtime: &Runtime<A>, db: Db<A::Db>) -> Self {
        Self { db, is_recorded: Recording::is_on(runtime), conditions: Vec::new() }
    }

    fn only(mut self, condition: Expr) -> Self {
        self.conditions.push(condition);
        self
    }
}

impl<A: App> fmt::Debug for TokenUsage<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TokenUsage").finish_non_exhaustive()
    }
}
