//! A job as it is stored: a caller and its limits, beside the input.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use uuid::Uuid;

use super::app::App;
use super::bounds::{Binding, Bounds};
use super::caller::{Caller, CallerKind};
use super::cx::Cx;
use super::effect::EffectKind;
use super::facts::Facts;
use super::follow_up::{Cover, FollowUps};
use super::grants::Grants;
use super::runtime::Runtime;
use super::surface::{Door, Surface};
use crate::storage::job_rows::JobRow;
use crate::words::error::{Error, Result};

/// Version 2 adds `on_behalf_of` and `follow_up`. A job that needs neither is still stored as version
/// 1, so that older workers can run it.
const VERSIONS: [u32; 2] = [1, 2];

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Task {
    Action(Map<String, Value>),
    /// An agent's turn, with its words.
    Turn(String),
}

/// What a job's row keeps sealed.
///
/// An unknown field could narrow what the job may do, so a job that has one is left to a newer node.
#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Frozen {
    pub(crate) name: String,
    pub(crate) task: Task,
    pub(crate) user: Option<String>,
    pub(super) tenant: Option<String>,
    kind: String,
    locale: String,
    facts: BTreeMap<String, String>,
    /// What was in force, which can be less than the credential's own grants.
    abilities: Vec<String>,
    binding: Option<String>,
    by_token: bool,
    credential: Option<String>,
    pub(crate) by_an_agent: bool,
    pub(crate) over_mcp: bool,
    request_id: Uuid,
    /// The person for whom the job runs as the system.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) on_behalf_of: Option<String>,
    /// Present if the job can run only because it was declared as a follow-up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    follow_up: Option<Cover>,
}

#[derive(Deserialize, Serialize)]
struct Versioned<T> {
    version: u32,
    job: T,
}

impl Frozen {
    pub(super) fn new<A: App>(
        name: String,
        task: Task,
        cx: &Cx<A>,
        caller: &Caller<A>,
        follow_up: Option<Cover>,
    ) -> Result<Self> {
        let bounds = cx.bounds_in_force();
        let effects = EffectKind::ALL.into_iter().filter(|effect| bounds.effects.has(*effect));
        Ok(Self {
            name,
            task,
            user: caller.actor(),
            tenant: cx.tenant_key(),
            kind: caller.kind.as_str().to_owned(),
            locale: cx.locale().to_string(),
            facts: caller.facts.0.clone(),
            abilities: effects.map(|effect| effect.ability().to_owned()).collect(),
            binding: match bounds.binding {
                Binding::Unbound => None,
                Binding::To(tenant) => Some(tenant.to_string()),
                Binding::Nowhere => {
                    return Err(Error::not_found_because("the caller is bound to two tenants"));
                }
            },
            by_token: bounds.by_token,
            credential: bounds.credential.as_deref().map(str::to_owned),
            by_an_agent: bounds.by_an_agent,
            over_mcp: bounds.over_mcp,
            request_id: cx.request_id(),
            on_behalf_of: caller.on_behalf_of.as_deref().map(str::to_owned),
            follow_up,
        })
    }

    pub(super) fn seal<A: App>(&self, runtime: &Runtime<A>, id: &str) -> Result<String> {
        let version = if self.on_behalf_of.is_some() || self.follow_up.is_some() { 2 } else { 1 };
        runtime.jobs.seal(&serde_json::to_vec(&Versioned { version, job: self })?, id)
    }

    /// The error is the cause with which the job is kept as dead.
    pub(crate) fn open<A: App>(runtime: &Runtime<A>, row: &JobRow) -> Result<Self, String> {
        let bytes = runtime.jobs.open(&row.sealed, &row.id);
        let bytes = bytes.ok_or("it was sealed with a key that this app does not have. Add that key to ENACT_PREVIOUS_KEYS")?;
        let read = serde_json::from_slice::<Versioned<Self>>(&bytes)
            .ok()
            .filter(|it| VERSIONS.contains(&it.version));
        read.map(|it| it.job)
            .ok_or_else(|| "it is not a job of version 1 or 2. Upgrade this app".to_owned())
    }

    /// The stored form of a job that runs as the system, without the person for whom it does. It is
    /// `None` for any other job.
    pub(crate) fn without_its_person<A: App>(
        runtime: &Runtime<A>,
        row: &JobRow,
    ) -> Result<Option<String>> {
        let job = Self::open(runtime, row).ok().filter(|job| job.on_behalf_of.is_some());
        let anonymous =
            |job| Self { on_behalf_of: None, credential: None, facts: BTreeMap::new(), ..job };
        job.map(|job| anonymous(job).seal(runtime, &row.id)).transpose()
    }

    /// The caller, and the limits that are in force around all that the job does.
    pub(crate) fn thaw<A: App>(&self, user: Option<A::User>) -> Option<(Caller<A>, Bounds)> {
        let kind = CallerKind::ALL.into_iter().find(|kind| kind.as_str() == self.kind)?;
        let mut caller = Caller::<A>::new(kind, Surface::Queue, user)
            .with_locale(self.locale.parse().ok()?)
            .with_facts(Facts(self.facts.clone()));
        if let Some(tenant) = &self.tenant {
            caller = caller.in_tenant(tenant.parse().ok()?);
        }
        caller.grants =
            Grants { tenant: self.binding.clone(), ..Grants::parse(&self.abilities).ok()? };
        (caller.credential, caller.request_id) =
            (self.credential.as_deref().map(Into::into), Some(self.request_id));
        caller.on_behalf_of = self.on_behalf_of.as_deref().map(Into::into);
        let follow_ups =
            self.follow_up.map(|cover| FollowUps { names: [self.name.clone()].into(), cover });
        let bounds = Bounds {
            follow_ups,
            by_token: self.by_token,
            by_an_agent: self.by_an_agent,
            over_mcp: self.over_mcp,
            keyed: true,
            ..Bounds::of(&caller, &Door::Own)
        };
        Some((caller, bounds))
    }
}
