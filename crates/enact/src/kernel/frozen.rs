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
use super::grants::Grants;
use super::runtime::Runtime;
use super::surface::{Door, Surface};
use crate::storage::job_rows::JobRow;
use crate::words::error::{Error, Result};

const VERSION: u32 = 1;

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Task {
    Action(Map<String, Value>),
    /// An agent's turn, with its words.
    Turn(String),
}

/// What a job's row keeps sealed.
#[derive(Deserialize, Serialize)]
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
        bounds: Bounds,
    ) -> Result<Self> {
        let effects = EffectKind::ALL.into_iter().filter(|effect| bounds.effects.has(*effect));
        Ok(Self {
            name,
            task,
            user: cx.caller().actor(),
            tenant: cx.tenant_key(),
            kind: cx.caller().kind.as_str().to_owned(),
            locale: cx.locale().to_string(),
            facts: cx.caller().facts.0.clone(),
            abilities: effects.map(|effect| effect.ability().to_owned()).collect(),
            binding: match bounds.binding {
                Binding::Unbound => None,
                Binding::To(tenant) => Some(tenant.to_string()),
                Binding::Nowhere => return Err(Error::not_found()),
            },
            by_token: bounds.by_token,
            credential: bounds.credential.as_deref().map(str::to_owned),
            by_an_agent: bounds.by_an_agent,
            over_mcp: bounds.over_mcp,
            request_id: cx.request_id(),
        })
    }

    pub(super) fn seal<A: App>(&self, runtime: &Runtime<A>, id: &str) -> Result<String> {
        runtime.jobs.seal(&serde_json::to_vec(&Versioned { version: VERSION, job: self })?, id)
    }

    /// The error is the cause with which the job is kept as dead.
    pub(crate) fn open<A: App>(runtime: &Runtime<A>, row: &JobRow) -> Result<Self, String> {
        let bytes = runtime.jobs.open(&row.sealed, &row.id);
        let bytes = bytes.ok_or("it was sealed with a key that this app does not have. Add that key to ENACT_PREVIOUS_KEYS")?;
        let read = serde_json::from_slice::<Versioned<Self>>(&bytes)
            .ok()
            .filter(|it| it.version == VERSION);
        read.map(|it| it.job)
            .ok_or_else(|| format!("it is not a job of version {VERSION}. Upgrade this app"))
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
        let bounds = Bounds {
            by_token: self.by_token,
            by_an_agent: self.by_an_agent,
            over_mcp: self.over_mcp,
            keyed: true,
            ..Bounds::of(&caller, &Door::Own)
        };
        Some((caller, bounds))
    }
}
