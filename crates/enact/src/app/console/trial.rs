//! What one person is offered at one door, and a call that is tried there.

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
use crate::schema::input::Input;
use crate::schema::{InputOrigin, json};

/// What the page's form holds.
#[derive(Default)]
pub(super) struct Choice {
    pub(super) person: String,
    pub(super) tenant: String,
    pub(super) effects: Vec<EffectKind>,
    /// `mcp`, `http`, or `toolset:` and a name.
    pub(super) door: String,
    pub(super) action: String,
    pub(super) input: String,
}

pub(super) struct Trial {
    pub(super) tools: Vec<Tool>,
    pub(super) outcome: Option<Outcome>,
}

pub(super) struct Tool {
    pub(super) name: String,
    pub(super) description: String,
    pub(super) schema: String,
}

pub(super) struct Outcome {
    pub(super) model_reads: String,
    /// The output, or else all that is known of why there is none.
    pub(super) detail: String,
    pub(super) is_a_table: bool,
}

impl Choice {
    pub(super) fn read(form: &[u8]) -> Self {
        let mut choice = Self::default();
        for (name, value) in form_urlencoded::parse(form) {
            let value = value.trim().to_owned();
            match &*name {
                "as" => choice.person = value,
                "tenant" => choice.tenant = value,
                "effect" => choice
                    .effects
                    .extend(EffectKind::ALL.into_iter().find(|it| it.as_str() == value)),
                "door" => choice.door = value,
                "action" => choice.action = value,
                "input" => choice.input = value,
                _ => {}
            }
        }
        if choice.door.is_empty() {
            (choice.door, choice.effects) = ("mcp".to_owned(), EffectKind::ALL.into());
        }
        choice
    }

    fn way_in(&self) -> (Surface, EntryPoint) {
        match self.door.strip_prefix("toolset:") {
            Some(name) => (
                Surface::Agent,
                EntryPoint::Agent { toolsets: [name.to_owned()].into(), can_ask_user: true },
            ),
            None if self.door == "http" => (Surface::Http, EntryPoint::GeneratedRoute),
            None => (Surface::Mcp, EntryPoint::Mcp),
        }
    }
}

impl Trial {
    pub(super) async fn of<A: App>(
        runtime: &Arc<Runtime<A>>,
        choice: &Choice,
        runs: bool,
    ) -> Result<Self, String> {
        let user =
            runtime.find_user_named(&choice.person).await.map_err(|error| error.to_string())?;
        let user = user.ok_or_else(|| format!("There is no person {:?}.", choice.person))?;
        let (mut caller, (surface, door)) =
            (Caller::token(user, Grants::of(choice.effects.clone())), choice.way_in());
        caller.surface = surface;
        if !choice.tenant.is_empty() {
            caller = caller.in_tenant_named(&choice.tenant);
        }
        let listed = pipeline::list(runtime, door.clone(), caller.clone(), None)
            .await
            .map_err(|error| explained(&error))?;
        let tool = |entry: &Arc<CatalogEntry<A>>| Tool {
            name: entry.name.to_string(),
            description: entry.input.description.clone().unwrap_or_default(),
            schema: format!("{:#}", Value::from(entry.schema_at(&door).advertised.clone())),
        };
        let tools = listed.iter().map(tool).collect();
        Ok(Self {
            tools,
            outcome: if runs { Some(run(runtime, choice, door, caller).await) } else { None },
        })
    }
}

async fn run<A: App>(
    runtime: &Arc<Runtime<A>>,
    choice: &Choice,
    door: EntryPoint,
    caller: Caller<A>,
) -> Outcome {
    let (entry, text, limits) =
        (runtime.catalog.named(&choice.action), choice.input.as_bytes(), &runtime.limits);
    let input = match door.is_for_models() {
        true => json::arguments(text, limits).map(|fields| Input::new(fields, InputOrigin::Model)),
        false => json::fields(text, limits).map(|fields| Input::new(fields, InputOrigin::Json)),
    };
    let outcome = pipeline::run(runtime, entry, Call::new(door, caller, input)).await;
    Outcome {
        model_reads: ModelText::of(&outcome, limits).text,
        is_a_table: outcome.is_ok() && entry.is_some_and(|entry| entry.output.is_a_table()),
        detail: match outcome {
            Ok(done) => serde_json::from_str::<Value>(done.json.get())
                .map(|it| format!("{it:#}"))
                .unwrap_or_default(),
            Err(error) => explained(&error),
        },
    }
}

fn explained(error: &CallError) -> String {
    let violations =
        error.violations().into_iter().map(|it| format!("{}: {}", it.field(), it.message()));
    let cause = std::error::Error::source(error).map(ToString::to_string);
    let lines = [format!("{} ({})", error.message(), error.code())]
        .into_iter()
        .chain(violations)
        .chain(cause);
    lines.collect::<Vec<_>>().join("\n")
}
