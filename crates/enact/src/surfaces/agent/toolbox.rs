//! One agent's tools for one caller: the list, and a call of any.

use std::fmt;
use std::pin::pin;
use std::sync::Arc;

use serde_json::{Map, Value};
use uuid::Uuid;

use super::exchange::{Ending, new_id};
use super::model::ToolSpec;
use super::part::Status;
use super::tool::Tool;
use super::{Agent, Agents};
use crate::base::error::call_error::{CallError, CallErrorKind, ErrorCause};
use crate::base::error::unreadable::Unreadable;
use crate::base::error::{Error, Result};
use crate::base::translations::localizer::Localizer;
use crate::core::app::App;
use crate::core::caller::{Caller, NamedTenant};
use crate::core::catalog::CatalogEntry;
use crate::core::cx::Cx;
use crate::core::effect::{EffectKind, Write};
use crate::core::model_text::ModelText;
use crate::core::pipeline::{self, Call, CompletedCall};
use crate::core::runtime::Runtime;
use crate::core::surface::{EntryPoint, Surface};
use crate::core::tenant::Tenant;
use crate::db::Access;
use crate::db::handle::Db;
use crate::features::forms::{self, Attempt};
use crate::schema::input::{Input, InputSchema};
use crate::schema::{InputOrigin, json};

/// An agent's tools as one caller has them. [`Actions::toolbox`](crate::Actions::toolbox) makes one.
///
/// Each call takes the whole pipeline. Nobody can be asked, so it has no Destructive or External
/// action, and refuses a Write that needs a card.
pub struct Toolbox<A: App> {
    pub(super) runtime: Arc<Runtime<A>>,
    pub(super) agent: Arc<Agent<A>>,
    pub(super) caller: Caller<A>,
    pub(super) localizer: Localizer,
    pub(super) request_id: Uuid,
    pub(super) tenant_key: Option<String>,
    pub(super) instructions: Vec<String>,
    pub(super) fixed: Vec<(String, String)>,
    pub(super) can_ask_user: bool,
}

/// What came of [`Toolbox::call`].
#[derive(Clone, Debug)]
pub struct ToolResult {
    text: String,
    is_error: bool,
}

impl ToolResult {
    /// What the model is to read.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether the call was refused or failed.
    pub fn is_error(&self) -> bool {
        self.is_error
    }
}

/// A tool, and whether the model must search for it first.
pub(super) struct Offer {
    pub(super) spec: ToolSpec,
    pub(super) deferred: bool,
}

impl<A: App> Toolbox<A> {
    /// The agent's instructions, and then Enact's own about results.
    pub fn instructions(&self) -> String {
        self.instructions.join("\n\n")
    }

    /// The tools that the caller may use now, deferred ones included.
    pub async fn tools(&self) -> Result<Vec<ToolSpec>, CallError> {
        Ok(self.offers().await?.into_iter().map(|offer| offer.spec).collect())
    }

    /// Calls a tool with the JSON that the model wrote.
    pub async fn call(&self, name: &str, arguments: &str) -> ToolResult {
        let input = self.arguments(arguments);
        let Ending { status, result, .. } = match self.own_tool(name) {
            Some(tool) => self.run_own(tool, input).await,
            None => self.ending(&self.run(name, input, new_id("call"), None).await),
        };
        ToolResult { text: result, is_error: !matches!(status, Status::Done) }
    }

    /// Admits the caller to the agent. The context is for further checks.
    pub(super) async fn open(
        runtime: &Arc<Runtime<A>>,
        agents: &Agents<A>,
        name: &str,
        mut caller: Caller<A>,
    ) -> Result<(Self, Cx<A>), CallError> {
        caller.surface = Surface::Agent;
        let cx =
            pipeline::enter(runtime, EntryPoint::AppCode, caller.clone(), EffectKind::Read).await?;
        let (localizer, request_id) = (cx.localizer().clone(), cx.request_id());
        let admitted = async {
            let agent = agents.expect(name)?.clone();
            let (for_a_hook, mut instructions) = (|| cx.with_db(cx.db().duplicate()), Vec::new());
            for check in &agent.authorize {
                cx.scope(async { check(for_a_hook()).await }).await?;
            }
            for write in &agent.instructions {
                instructions.push(cx.scope(async { write(for_a_hook()).await }).await?);
            }
            Ok((agent, instructions))
        };
        let failed = |error| {
            CallError::new(runtime.classify_error(error, request_id), localizer.clone(), request_id)
        };
        let (agent, mut instructions) =
            runtime.with_call_deadline(pin!(admitted)).await.map_err(failed)?;
        instructions.push(localizer.message("enact-agent-instructions"));
        // A route key could come to name another tenant while the turn runs.
        let tenant = cx.tenant().ok().map(Tenant::key);
        (caller.tenant, caller.request_id) =
            (tenant.clone().map(NamedTenant::Key), Some(request_id));
        let toolbox = Self {
            runtime: runtime.clone(),
            fixed: agent.presets.clone(),
            tenant_key: tenant.map(|key| key.to_string()),
            can_ask_user: false,
            agent,
            caller,
            localizer,
            request_id,
            instructions,
        };
        Ok((toolbox, cx))
    }

    /// As the copilot's own loop has it, which can wait for the person.
    pub(crate) fn in_a_conversation(self) -> Self {
        Self { can_ask_user: true, ..self }
    }

    pub(super) async fn offers(&self) -> Result<Vec<Offer>, CallError> {
        let listed =
            pipeline::list(&self.runtime, self.entry_point(), self.caller.clone(), None).await?;
        let actions = listed.iter().map(|entry| Offer {
            spec: self.spec_of(entry),
            deferred: !entry
                .exposure
                .toolsets
                .iter()
                .flatten()
                .any(|name| self.agent.toolsets.contains(name)),
        });
        let own = self.own_tools().filter_map(|tool| {
            let input = tool.input.as_ref().ok()?;
            Some(Offer { spec: self.spec(&tool.name, input, input), deferred: false })
        });
        Ok(actions.chain(own).collect())
    }

    pub(super) fn arguments(&self, text: &str) -> Result<Map<String, Value>, Unreadable> {
        json::arguments(text.as_bytes(), &self.runtime.limits)
    }

    pub(super) fn attempt<'a>(&'a self, entry: &'a Arc<CatalogEntry<A>>) -> Attempt<'a, A> {
        Attempt {
            runtime: &self.runtime,
            entry,
            entry_point: self.entry_point(),
            caller: &self.caller,
            fixed: &self.fixed,
        }
    }

    /// The call's id is its idempotency key.
    pub(super) async fn run(
        &self,
        name: &str,
        arguments: Result<Map<String, Value>, Unreadable>,
        id: String,
        confirmation: Option<String>,
    ) -> Result<CompletedCall, CallError> {
        let input = arguments.map(|fields| Input::new(fields, InputOrigin::Model));
        let call = Call::new(self.entry_point(), self.caller.clone(), input);
        let call = Call { fixed: self.fixed.clone(), key: Some(id), confirmation, ..call };
        pipeline::run(&self.runtime, self.runtime.catalog.named(name), call).await
    }

    pub(super) fn ending(&self, outcome: &Result<CompletedCall, CallError>) -> Ending {
        let result = ModelText::of_tool_call(outcome, &self.runtime.limits).text;
        let link =
            outcome.as_ref().ok().and_then(|done| Some(done.link.as_ref()?.as_str().to_owned()));
        Ending { link, ..Ending::new(status(outcome), result) }
    }

    pub(super) fn own_tool(&self, name: &str) -> Option<&Tool<A>> {
        self.own_tools().find(|tool| tool.name == name)
    }

    /// Whether a call of this tool can change anything. Enact cannot know that of a hand-written one.
    pub(super) fn can_change_things(&self, name: &str) -> bool {
        match self.runtime.catalog.named(name) {
            Some(entry) => entry.effect != EffectKind::Read,
            None => self.own_tool(name).is_some(),
        }
    }

    /// A digest of a call's input as its tool would get it, which two spellings of one input share.
    /// Returns `None` if it is not valid.
    pub(super) fn input_digest(&self, name: &str, arguments: &str) -> Option<String> {
        let schema = match self.runtime.catalog.named(name) {
            Some(entry) => entry.model_schema(),
            None => self.own_tool(name)?.input.as_ref().ok()?,
        };
        let mut fields = self.arguments(arguments).ok()?;
        fields.retain(|name, value| !value.is_null() || schema.shape.is_clearable(name));

        let input = Input::new(fields, InputOrigin::Model);
        let valid =
            schema.strip_and_validate(input, &self.fixed, |_| {}, &self.runtime.limits).ok()?;
        Some(valid.digest())
    }

    pub(super) async fn run_own(
        &self,
        tool: &Tool<A>,
        arguments: Result<Map<String, Value>, Unreadable>,
    ) -> Ending {
        let (runtime, limits) = (&self.runtime, &self.runtime.limits);
        let mut has_begun = false;
        let running = async {
            let cx = pipeline::enter(
                runtime,
                self.entry_point_for(false),
                self.caller.clone(),
                EffectKind::Read,
            )
            .await?;
            let input = Input::new(arguments.map_err(ErrorCause::Unreadable)?, InputOrigin::Model);
            let schema = tool.input.as_ref().map_err(|mistake| Error::other(mistake.clone()))?;
            let valid = schema
                .strip_and_validate(input, &self.fixed, |_| {}, limits)
                .map_err(|stop| schema.for_models(stop, false))?;
            let access = if cx.may_write() { Access::Write } else { Access::Read };
            let for_the_tool =
                || cx.with_db::<Write>(Db::autocommit(&runtime.database, access).innermost());
            has_begun = access == Access::Write;
            for_the_tool().scope(async { (tool.run)(valid, for_the_tool()).await }).await
        };
        let outcome = runtime.with_call_deadline(pin!(running)).await;
        let outcome = outcome.map_err(|error| {
            let outcome_is_unknown = has_begun && !error.is_a_refusal();
            self.error(error).with_unknown_outcome(outcome_is_unknown)
        });
        let result = match &outcome {
            Ok(data) => ModelText::of_data(data, &self.localizer, limits),
            Err(error) => ModelText::of(&Err(error.clone()), limits),
        };
        Ending::new(status(&outcome), result.text)
    }

    /// Reports a failure.
    pub(super) fn error(&self, error: Error) -> CallError {
        CallError::new(
            self.runtime.classify_error(error, self.request_id),
            self.localizer.clone(),
            self.request_id,
        )
    }

    fn own_tools(&self) -> impl Iterator<Item = &Tool<A>> {
        self.agent.tools.iter().filter(|_| self.runtime.catalog.switches.agents)
    }

    fn entry_point(&self) -> EntryPoint {
        self.entry_point_for(self.can_ask_user)
    }

    fn entry_point_for(&self, can_ask_user: bool) -> EntryPoint {
        EntryPoint::Agent {
            toolsets: self.agent.toolsets.iter().chain(&self.agent.deferred).cloned().collect(),
            can_ask_user,
        }
    }

    fn spec_of(&self, entry: &CatalogEntry<A>) -> ToolSpec {
        let mut spec = self.spec(&entry.name, entry.model_schema(), &entry.input);
        if self.can_ask_user && forms::form_of(entry).is_some() {
            spec.description = forms::add_form_hint(&spec.description, &self.localizer);
        }
        spec
    }

    /// Its schema leaves out what is fixed.
    fn spec(&self, name: &str, offered: &InputSchema, described: &InputSchema) -> ToolSpec {
        let fixed: Vec<&str> = self.fixed.iter().map(|(field, _)| field.as_str()).collect();
        ToolSpec {
            name: name.to_owned(),
            description: described.description.clone().unwrap_or_default(),
            schema: offered.advertised_without(&fixed),
        }
    }
}

fn status<T>(outcome: &Result<T, CallError>) -> Status {
    match outcome.as_ref().map_err(CallError::kind) {
        Ok(_) => Status::Done,
        Err(CallErrorKind::Failed) => Status::Failed,
        Err(_) => Status::Refused,
    }
}

impl<A: App> fmt::Debug for Toolbox<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Toolbox")
            .field("agent", &self.agent.name)
            .field("caller", &self.caller)
            .finish_non_exhaustive()
    }
}
