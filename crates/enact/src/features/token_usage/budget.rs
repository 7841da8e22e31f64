//! [`TokenBudget`], and the check that compares one with the recorded usage.

use chrono::{DateTime, Days, Months, NaiveDate, NaiveTime, Utc};
use sea_query::ExprTrait;
use serde_json::json;

use super::store;
use super::table::first_of_month;
use crate::base::error::Result;
use crate::base::error::refusal::Refusal;
use crate::base::translations::sentence::Sentence;
use crate::db::engine::Engine;
use crate::db::handle::Db;

/// The code of the refusal for a turn that has no budget left, which is also the id of its message.
pub(crate) const BUDGET_EXCEEDED: &str = "enact-token-budget-exceeded";

/// How many tokens a tenant, and each user in that tenant, can spend on your app's agents.
/// [`Builder::token_budget`](crate::Builder::token_budget) chooses a budget for each turn.
///
/// ```
/// # use example_notes::*;
/// # #[tokio::main] async fn main() -> enact::Result<()> {
/// use enact::agent::{Agent, Reply, TokenBudget};
/// use enact::{Caller, testing::ScriptedModel};
///
/// let model = ScriptedModel::new();
/// model.replies("Hello.", Reply::new().tokens(900, 100));
/// let app = start_with(move |builder| {
///     builder
///         .agent(Agent::new("helper", model.clone()))
///         .token_budget(async |_cx| Ok(TokenBudget::new().user_per_day(1_000)))
/// })
/// .await;
///
/// let say_hello = || app.actions().prompt("helper", Caller::session(USER), "Say hello.");
/// say_hello().await?;
///
/// assert_eq!(say_hello().await.unwrap_err().code(), "enact-token-budget-exceeded");
/// # Ok(()) }
/// ```
///
/// A budget counts the input and output tokens of every agent and model, including cached tokens.
/// Days and months begin at midnight UTC. Enact checks the budget before each request to a model,
/// so the replies that are under way when it runs out can exceed it.
#[doc(alias = "quota", alias = "spending_limit", alias = "credit")]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct TokenBudget {
    tenant_per_day: Option<u64>,
    tenant_per_month: Option<u64>,
    user_per_day: Option<u64>,
    user_per_month: Option<u64>,
}

/// The tenant and the user whose budget a turn spends, by their primary keys.
#[derive(Clone, Copy)]
pub(crate) struct Spender<'a> {
    pub(crate) tenant: Option<&'a str>,
    pub(crate) user: Option<&'a str>,
}

/// One limit of a budget that has been used up.
#[derive(Clone, Copy)]
pub(crate) struct ReachedLimit {
    scope: Scope,
    period: Period,
    checked_at: DateTime<Utc>,
}

#[derive(Clone, Copy)]
enum Scope {
    Tenant,
    User,
}

#[derive(Clone, Copy)]
enum Period {
    Day,
    Month,
}

impl TokenBudget {
    /// Creates a budget that has no limits.
    pub fn new() -> Self {
        Self::default()
    }

    /// Limits the tokens that all of a tenant's callers together can use in a day. The turns that
    /// run in no tenant share one such limit.
    pub fn tenant_per_day(self, tokens: u64) -> Self {
        Self { tenant_per_day: Some(tokens), ..self }
    }

    /// Like [`tenant_per_day`](Self::tenant_per_day), but for a calendar month.
    pub fn tenant_per_month(self, tokens: u64) -> Self {
        Self { tenant_per_month: Some(tokens), ..self }
    }

    /// Limits the tokens that each user can use in one tenant in a day. The callers that are not
    /// users, such as anonymous visitors, share one such limit.
    pub fn user_per_day(self, tokens: u64) -> Self {
        Self { user_per_day: Some(tokens), ..self }
    }

    /// Like [`user_per_day`](Self::user_per_day), but for a calendar month.
    pub fn user_per_month(self, tokens: u64) -> Self {
        Self { user_per_month: Some(tokens), ..self }
    }

    /// Returns a limit that `spender` has used up, if there is one. This makes one query for each
    /// limit.
    pub(crate) async fn reached_limit<E: Engine>(
        &self,
        db: &Db<E>,
        spender: Spender<'_>,
        now: DateTime<Utc>,
    ) -> Result<Option<ReachedLimit>> {
        // The months come first, so that nobody is told to come back tomorrow in vain.
        let limits = [
            (Scope::Tenant, Period::Month, self.tenant_per_month),
            (Scope::User, Period::Month, self.user_per_month),
            (Scope::Tenant, Period::Day, self.tenant_per_day),
            (Scope::User, Period::Day, self.user_per_day),
        ];

        for (scope, period, limit) in limits {
            let Some(limit) = limit else { continue };

            let mut rows =
                store::in_tenant(spender.tenant).and(store::since(period.first_day(now)));
            if let Scope::User = scope {
                rows = rows.and(store::by_user(spender.user));
            }
            if store::tokens(db, rows).await? >= limit {
                return Ok(Some(ReachedLimit { scope, period, checked_at: now }));
            }
        }
        Ok(None)
    }
}

impl ReachedLimit {
    /// Returns the refusal for a turn that has already done something, and so must not be retried.
    pub(crate) fn refusal(self) -> Refusal {
        let scope = match self.scope {
            Scope::Tenant => "tenant",
            Scope::User => "user",
        };
        let period = match self.period {
            Period::Day => "day",
            Period::Month => "month",
        };

        let sentence =
            Sentence::built_in(BUDGET_EXCEEDED).with("scope", scope).with("period", period);
        let details = json!({ "scope": scope, "period": period, "resets_at": self.resets_at() });
        Refusal::of(sentence).status(429).details(details)
    }

    /// Returns the refusal for a turn that has not started, which says when to try again.
    pub(crate) fn retryable_refusal(self) -> Refusal {
        let wait = (self.resets_at() - self.checked_at).to_std().unwrap_or_default();
        self.refusal().retry_after(wait)
    }

    fn resets_at(self) -> DateTime<Utc> {
        let first_day = self.period.first_day(self.checked_at);
        let next = match self.period {
            Period::Day => first_day.checked_add_days(Days::new(1)),
            Period::Month => first_day.checked_add_months(Months::new(1)),
        };
        next.unwrap_or(NaiveDate::MAX).and_time(NaiveTime::MIN).and_utc()
    }
}

impl Period {
    /// Returns the first day of the period that contains `time`.
    fn first_day(self, time: DateTime<Utc>) -> NaiveDate {
        match self {
            Self::Day => time.date_naive(),
            Self::Month => first_of_month(time),
        }
    }
}
