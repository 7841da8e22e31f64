//! The console's "Try a call" form. It lists the tools that one user is offered on one surface, and
//! runs a call as that user.

use std::sync::Arc;

use serde_json::Value;
use url::form_urlencoded;

use crate::base::error::call_error::CallError;
use crate::core::app::App;
use crate::core::caller::Caller;
use crate::core::catalog::CatalogEntry;
use crate::core::effect::EffectKind;
use crate::core::grants::Grants;
use crate::core::model_text::ModelText;
use crate::core::pipeline::{self, Call};
use crate::core::runtime::Runtime;
use crate::core::surface::{EntryPoint, Surface};

/// The values that the developer entered in the form.
#[derive(Default)]
pub(super) struct FormValues {
    /// The name of the user to act as, from the form field `as`.
    pub(super) user: String,
    pub(super) tenant: String,
    /// The effects that the caller's token is granted.
    pub(super) effects: Vec<EffectKind>,
    /// The surface, from the form field `door`: `mcp`, `http`, or `toolset:` followed by a name.
    pub(super) surface: String,
    pub(super) action: String,
    pub(super) input: String,
}

/// The tools that the chosen user is offered, and the outcome of the call if one was run.
pub(super) struct Trial {
    pub(super) tools: Vec<Tool>,
    pub(super) outcome: Option<Outcome>,
}

/// An action as it is offered to the chosen user.
pub(super) struct Tool {
    pub(super) name: String,
    pub(super) description: String,
    pub(super) schema: String,
}

/// The result of a call, formatted for the page.
pub(super) struct Outcome {
    /// The text that a model would read as the call's result.
    pub(super) model_reads: String,
    /// The call's output, or everything that is known about its error.
    pub(super) detail: String,
    pub(super) is_table: bool,
}

impl FormValues {
    /// Parses a URL-encoded form. If it names no surface, as on the first visit to the page, the
    /// defaults are MCP and every grant.
    pub(super) fn read(form: &[u8]) -> Self {
        let mut choice = Self::default();
        for (name, value) in form_urlencoded::parse(form) {
            let value = value.trim().to_owned();
            match &*name {
                "as" => choice.user = value,
                "tenant" => choice.tenant = value,
                "effect" => choice
                    .effects
                    .extend(EffectKind::ALL.into_iter().find(|it| it.as_str() == value)),
                "door" => choice.surface = value,
                "action" => choice.action = value,
                "input" => choice.input = value,
                _ => {}
            }
        }

        if choice.surface.is_empty() {
            choice.surface = "mcp".to_owned();
            choice.effects = EffectKind::ALL.into();
        }
        choice
    }

    /// Returns the chosen surface, and the entry point through which its calls enter the pipeline.
    fn surface_and_entry_point(&self) -> (Surface, EntryPoint) {
        match self.surface.strip_prefix("toolset:") {
            Some(name) => (
                Surface::Agent,
                EntryPoint::Agent { toolsets: [name.to_owned()].into(), can_ask_user: true },
            ),
            None if self.surface == "http" => (Surface::Http, EntryPoint::GeneratedRoute),
            None => (Surface::Mcp, EntryPoint::Mcp),
        }
    }
}

impl Trial {
    /// Lists the chosen user's tools, and runs the chosen action if `should_run` is set. An error
    /// is a message for the page.
    pub(super) async fn of<A: App>(
        runtime: &Arc<Runtime<A>>,
        choice: &FormValues,
        should_run: bool,
    ) -> Result<Self, String> {
        let user =
            runtime.find_user_named(&choice.user).await.map_err(|error| error.to_string())?;
        let user = user.ok_or_else(|| format!("There is no person {:?}.", choice.user))?;

        let mut caller = Caller::token(user, Grants::of(choice.effects.clone()));
        let (surface, entry_point) = choice.surface_and_entry_point();
        caller.surface = surface;
        if !choice.tenant.is_empty() {
            caller = caller.in_tenant_named(&choice.tenant);
        }

        let listed = pipeline::list(runtime, entry_point.clone(), caller.clone(), None)
            .await
            .map_err(|error| describe_error(&error))?;
        let tool = |entry: &Arc<CatalogEntry<A>>| Tool {
            name: entry.name.to_string(),
            description: entry.input.description.clone().unwrap_or_default(),
            schema: format!("{:#}", Value::from(entry.schema_at(&entry_point).advertised.clone())),
        };
        let tools = listed.iter().map(tool).collect();

        let outcome =
            if should_run { Some(run(runtime, choice, entry_point, caller).await) } else { None };
        Ok(Self { tools, outcome })
    }
}

/// Runs the chosen action. This is a real call, and whatever it writes is committed.
async fn run<A: App>(
    runtime: &Arc<Runtime<A>>,
    choice: &FormValues,
    entry_point: EntryPoint,
    caller: Caller<A>,
) -> Outcome {
    let entry = runtime.catalog.named(&choice.action);

    let limits = &runtime.limits;

    let call = Call::from_json(entry_point, caller, choice.input.clone());
    let outcome = pipeline::run(runtime, entry, call).await;
    Outcome {
        model_reads: ModelText::of(&outcome, limits).text,
        is_table: outcome.is_ok() && entry.is_some_and(|entry| entry.output.is_table()),
        detail: match outcome {
            Ok(completed) => serde_json::from_str::<Value>(completed.json.get())
                .map(|it| format!("{it:#}"))
                .unwrap_or_default(),
            Err(error) => describe_error(&error),
        },
    }
}

/// Describes an error for the developer: its message and code, each invalid field, and its cause.
fn describe_error(error: &CallError) -> String {
    let violations = error
        .violations()
        .into_iter()
        .map(|violation| format!("{}: {}", violation.field(), violation.message()));
    let cause = std::error::Error::source(error).map(ToString::to_string);
    let lines = [format!("{} ({})", error.message(), error.code())]
        .into_iter()
        .chain(violations)
        .chain(cause);
    lines.collect::<Vec<_>>().join("\n")
}
