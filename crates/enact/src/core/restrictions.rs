//! The limits in force around running code. They only ever narrow.

use std::sync::Arc;

use uuid::Uuid;

use super::app::App;
use super::caller::{Caller, CallerKind};
use super::follow_up::FollowUps;
use super::grants::Effects;
use super::surface::EntryPoint;
use super::tenant::TenantKey;
use crate::db::Access;

tokio::task_local! {
    static CURRENT: Restrictions;
}

#[derive(Clone, Debug)]
pub(crate) struct Restrictions {
    pub(crate) effects: Effects,
    pub(crate) binding: Binding,
    /// Where a model drives it from. A job is refused once one of them is switched off.
    pub(crate) by_an_agent: bool,
    pub(crate) over_mcp: bool,
    /// A token signed this call in, or one around it.
    pub(crate) by_token: bool,
    /// The id of that token, where it has one.
    pub(crate) credential: Option<Arc<str>>,
    /// This call, or one around it, has an idempotency key.
    pub(crate) keyed: bool,
    /// Inside a Read, or inside the checks of any call.
    pub(crate) reading: bool,
    /// How many calls surround this code.
    pub(crate) depth: usize,
    pub(crate) request_id: Option<Uuid>,
    /// Those of the handler that is running. They pass to the calls that it makes, and no further.
    pub(crate) follow_ups: Option<FollowUps>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Binding {
    Unbound,
    /// To the tenant whose primary key is written so.
    To(Arc<str>),
    /// To two different tenants, or to a key that no tenant can have.
    Nowhere,
}

impl Restrictions {
    const NONE: Self = Self {
        effects: Effects::ALL,
        binding: Binding::Unbound,
        by_an_agent: false,
        over_mcp: false,
        by_token: false,
        credential: None,
        keyed: false,
        reading: false,
        depth: 0,
        request_id: None,
        follow_ups: None,
    };

    /// The bounds of whatever call is running this code.
    pub(crate) fn current() -> Self {
        CURRENT.try_with(Clone::clone).unwrap_or(Self::NONE)
    }

    /// The bounds that a credential and a door set by themselves.
    pub(crate) fn of<A: App>(caller: &Caller<A>, entry_point: &EntryPoint) -> Self {
        let (grants, by_token) = (&caller.grants, caller.kind == CallerKind::Token);
        // `*` was given before anyone thought of a model holding the token.
        let wildcard = grants.wildcard && *entry_point != EntryPoint::Mcp;
        let binding = match grants.tenant.as_deref().map(str::parse::<TenantKey<A>>) {
            None => Binding::Unbound,
            Some(Ok(key)) => Binding::To(key.to_string().into()),
            Some(Err(_)) => Binding::Nowhere,
        };
        let effects = if wildcard { Effects::ALL } else { grants.named };
        let credential = caller.credential.clone();
        let (by_an_agent, over_mcp) =
            (matches!(entry_point, EntryPoint::Agent { .. }), *entry_point == EntryPoint::Mcp);
        Self { effects, binding, by_an_agent, over_mcp, by_token, credential, ..Self::NONE }
    }

    pub(crate) fn model_driven(&self) -> bool {
        self.by_an_agent || self.over_mcp
    }

    /// What both allow.
    pub(crate) fn and(self, other: Self) -> Self {
        let binding = match (self.binding, other.binding) {
            (Binding::Unbound, binding) | (binding, Binding::Unbound) => binding,
            (one, another) if one == another => one,
            _ => Binding::Nowhere,
        };
        Self {
            effects: self.effects.and(other.effects),
            binding,
            by_an_agent: self.by_an_agent || other.by_an_agent,
            over_mcp: self.over_mcp || other.over_mcp,
            by_token: self.by_token || other.by_token,
            credential: self.credential.or(other.credential),
            keyed: self.keyed || other.keyed,
            reading: self.reading || other.reading,
            depth: self.depth.max(other.depth),
            request_id: self.request_id.or(other.request_id),
            follow_ups: self.follow_ups.or(other.follow_ups),
        }
    }

    pub(crate) fn reading(self) -> Self {
        Self { reading: true, ..self }
    }

    /// The most that a transaction begun within these bounds may do.
    pub(crate) fn access(&self) -> Access {
        if self.reading { Access::Read } else { Access::Write }
    }

    /// Runs `code` with these bounds in force.
    pub(crate) fn scope<F: Future>(self, code: F) -> impl Future<Output = F::Output> {
        CURRENT.scope(self, code)
    }
}
