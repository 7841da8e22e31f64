//! The rate limits that an app sets on single actions. The pipeline checks them, so they hold on every
//! surface.

use std::any::TypeId;
use std::collections::HashMap;
use std::time::Duration;

use chrono::TimeDelta;
use futures_util::future::BoxFuture;

use super::{RateLimiter, production_warning};
use crate::base::crypto::app_key::AppKey;
use crate::base::error::Result;
use crate::base::error::setup_error::SetupError;
use crate::base::limits::LONGEST_TIME;
use crate::core::action::Action;
use crate::core::app::App;
use crate::core::builder::Builder;
use crate::core::caller::CallerKind;
use crate::core::catalog::Catalog;
use crate::core::checked_app::CheckedApp;
use crate::core::extension::{Extension, RuntimeAdditions};
use crate::core::finding::{Finding, Severity};
use crate::core::id::short_name;
use crate::core::pipeline::{CountedCall, RateLimitHook};
use crate::core::runtime::Runtime;

/// How many calls to an action each user, or each tenant, may make in a period. Pass it to
/// [`Builder::rate_limit`].
///
/// ```
/// # use example_notes::*;
/// # #[tokio::main] async fn main() -> enact::Result<()> {
/// use std::time::Duration;
///
/// use enact::{Caller, RateLimit};
///
/// let once_an_hour = RateLimit::per_user(1, Duration::from_hours(1));
/// let app = start_with(move |builder| builder.rate_limit::<CountNotes>(once_an_hour)).await;
///
/// app.actions().run(Caller::session(USER), CountNotes {}).await?;
///
/// let error = app.actions().run(Caller::session(USER), CountNotes {}).await.unwrap_err();
/// assert_eq!(error.code(), "rate-limited");
/// # Ok(()) }
/// ```
///
/// A period starts with the first call, and the whole allowance returns when the period ends. The period
/// must be a whole number of seconds, from one second to one week.
#[doc(alias = "throttle", alias = "quota")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct RateLimit {
    counted_per: CountedPer,
    calls: u32,
    period: Duration,
}

/// The order of the variants is the order in which an action's limits are checked. A call that a user's
/// own limit rejects therefore uses up nothing of the tenant's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum CountedPer {
    User,
    Tenant,
}

impl RateLimit {
    /// Allows each user this many calls in each period, in all their tenants together.
    ///
    /// All the anonymous callers in a tenant count as one user, because one client could pose as any
    /// number of them. A call that the app makes by itself, for no user, is not counted.
    pub const fn per_user(calls: u32, period: Duration) -> Self {
        Self { counted_per: CountedPer::User, calls, period }
    }

    /// Allows each tenant this many calls in each period, whoever makes them.
    pub const fn per_tenant(calls: u32, period: Duration) -> Self {
        Self { counted_per: CountedPer::Tenant, calls, period }
    }

    /// Returns the name under which this limit counts `call`, or `None` if it does not apply.
    fn key_of<A: App>(&self, call: &CountedCall<'_, A>) -> Option<String> {
        let tenant = call.tenant_key.as_deref().filter(|_| call.entry.tenant_scoped);

        let who = match (self.counted_per, &call.user_key) {
            (CountedPer::Tenant, _) => format!("tenant {}", tenant?),
            (CountedPer::User, Some(user)) => format!("user {user}"),
            (CountedPer::User, None) if call.caller_kind == CallerKind::Guest => {
                format!("guests {}", tenant.unwrap_or_default())
            }
            (CountedPer::User, None) => return None,
        };
        Some(format!("action {} {} {who}", call.entry.name, self.period.as_secs()))
    }
}

impl<A: App> Builder<A> {
    /// Limits how often the action `T` can be called. [`RateLimit`] has an example.
    ///
    /// Calls from every surface count against the same limit, and so do nested calls. A call that is over
    /// the limit gets the error `rate-limited`, which over HTTP is 429 with `Retry-After`. A job waits
    /// until the limit allows it.
    ///
    /// An action can have several limits, such as one for each user and one for each tenant. A second
    /// limit of the same kind and period replaces the first. For a dataset `D`, the action is
    /// `Question<_, D>`.
    ///
    /// Each process counts separately, unless the app has [Redis](Self::redis).
    #[doc(alias = "throttle")]
    pub fn rate_limit<T: Action<A>>(mut self, limit: RateLimit) -> Self {
        let limits = &mut self.extensions.get_mut::<RateLimitExtension>().limits;
        let new = ActionLimit { action: TypeId::of::<T>(), type_name: short_name::<T>(), limit };

        limits.retain(|earlier| (earlier.action, earlier.rank()) != (new.action, new.rank()));
        limits.push(new);
        limits.sort_by_key(ActionLimit::rank);
        self
    }
}

pub(crate) fn install<A: App>(builder: &mut Builder<A>) {
    builder.extensions.install(RateLimitExtension { limits: Vec::new() });
}

struct RateLimitExtension {
    limits: Vec<ActionLimit>,
}

struct ActionLimit {
    action: TypeId,
    type_name: &'static str,
    limit: RateLimit,
}

/// The limits of each action that has any, in the order in which they are checked.
struct Limiters(HashMap<TypeId, Vec<(RateLimit, RateLimiter)>>);

impl ActionLimit {
    /// Shorter periods come first, so that a burst which is rejected does not use up a whole day's calls.
    fn rank(&self) -> (CountedPer, Duration) {
        (self.limit.counted_per, self.limit.period)
    }

    fn config_error<A: App>(&self, catalog: &Catalog<A>) -> Option<Finding> {
        let Self { action, type_name, limit } = self;
        let Some(entry) = catalog.of_type(*action) else {
            return Some(Finding::fatal(format!(
                "`{type_name}` has a rate limit, but is not in the app. Add it with `.add::<{type_name}>()`."
            )));
        };

        let is_valid_period = limit.period.subsec_nanos() == 0
            && (Duration::from_secs(1)..=LONGEST_TIME).contains(&limit.period);
        let text = match limit.counted_per {
            _ if !is_valid_period => format!(
                "its rate limit has the period {:?}. Give a whole number of seconds, from one second \
                 to one week.",
                limit.period
            ),
            CountedPer::Tenant if !entry.tenant_scoped => {
                "it has a rate limit for each tenant, but does not run in a tenant. Use \
                 `RateLimit::per_user`."
                    .to_owned()
            }
            _ => return None,
        };
        Some(Finding::for_action(&entry.name, Severity::Fatal, &text))
    }
}

impl<A: App> Extension<A> for RateLimitExtension {
    fn check(&self, app: &CheckedApp<A>) -> Vec<Finding> {
        self.limits.iter().filter_map(|limit| limit.config_error(&app.runtime.catalog)).collect()
    }

    fn production_warnings(&self, app: &CheckedApp<A>) -> Vec<String> {
        Vec::from_iter(production_warning(app).filter(|_| !self.limits.is_empty()))
    }

    fn prepare(
        &self,
        _: &CheckedApp<A>,
        _: &AppKey,
        additions: &mut RuntimeAdditions,
    ) -> Result<(), SetupError> {
        let mut limiters = HashMap::<_, Vec<_>>::new();
        for ActionLimit { action, limit, .. } in &self.limits {
            let window = TimeDelta::seconds(limit.period.as_secs().cast_signed());
            limiters
                .entry(*action)
                .or_default()
                .push((*limit, RateLimiter::with_window(limit.calls, window)));
        }

        if !limiters.is_empty() {
            additions.state.insert(Limiters(limiters));
            additions.state.insert(RateLimitHook::<A>(count));
        }
        Ok(())
    }
}

fn count<'a, A: App>(
    runtime: &'a Runtime<A>,
    call: CountedCall<'a, A>,
) -> BoxFuture<'a, Result<()>> {
    Box::pin(async move {
        let Limiters(by_action) = runtime.state.require();

        for (limit, limiter) in by_action.get(&call.entry.type_id).into_iter().flatten() {
            if let Some(key) = limit.key_of(&call) {
                limiter.check(runtime, key).await?;
            }
        }
        Ok(())
    })
}
