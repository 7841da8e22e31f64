use serde_json::Value;

use super::TestApp;
use crate::base::error::call_error::{CallError, CallErrorKind};
use crate::core::actions::Actions;
use crate::core::app::App;
use crate::core::caller::Caller;
use crate::core::model_text::ModelText;
use crate::core::pipeline::{self, Call};
use crate::core::surface::{EntryPoint, Surface};
use crate::schema::input::Input;
use crate::schema::{InputOrigin, json};

/// One caller on one surface. [`TestApp::on`] makes one.
#[derive(Debug)]
#[must_use]
pub struct Client<A: App> {
    actions: Actions<A>,
    entry_point: EntryPoint,
    caller: Caller<A>,
    key: Option<String>,
}

/// What came of a call.
#[derive(Debug)]
#[must_use]
pub struct Called {
    outcome: Result<Value, CallError>,
    model_reads: String,
}

impl<A: App> TestApp<A> {
    /// Makes calls as `caller` on `surface`, through that surface's door.
    ///
    /// `Http` is the generated route, and `Agent` has the `default` toolset. The others reach every
    /// action.
    pub fn on(&self, surface: Surface, mut caller: Caller<A>) -> Client<A> {
        let entry_point = match surface {
            Surface::Http => EntryPoint::GeneratedRoute,
            Surface::Agent => EntryPoint::toolset("default"),
            Surface::Mcp => EntryPoint::Mcp,
            Surface::Console | Surface::Queue | Surface::System => EntryPoint::AppCode,
        };
        caller.surface = surface;
        Client { actions: self.actions.clone(), entry_point, caller, key: None }
    }

    /// Makes calls as an agent that has this toolset and acts for `caller`.
    pub fn in_toolset(&self, toolset: &str, caller: Caller<A>) -> Client<A> {
        Client { entry_point: EntryPoint::toolset(toolset), ..self.on(Surface::Agent, caller) }
    }
}

impl<A: App> Client<A> {
    /// Makes its calls under this idempotency key.
    pub fn with_key(self, key: &str) -> Self {
        Self { key: Some(key.to_owned()), ..self }
    }

    /// Calls the action of this name.
    pub async fn call(&self, name: &str, input: Value) -> Called {
        let (runtime, text) = (&self.actions.runtime, input.to_string());
        let (read, origin): (fn(_, _) -> _, _) = match self.caller.surface {
            Surface::Agent | Surface::Mcp => (json::arguments, InputOrigin::Model),
            Surface::Http | Surface::Console => (json::fields, InputOrigin::Json),
            Surface::Queue | Surface::System => (json::fields, InputOrigin::Code),
        };
        let input = read(text.as_bytes(), &runtime.limits).map(|fields| Input::new(fields, origin));
        let call = Call::new(self.entry_point.clone(), self.caller.clone(), input);
        let call = Call { key: self.key.clone(), ..call };
        let outcome = pipeline::run(runtime, runtime.catalog.named(name), call).await;
        let model_reads = ModelText::of(&outcome, &runtime.limits).text;
        let outcome =
            outcome.map(|done| serde_json::from_str(done.json.get()).expect("an output is JSON"));
        Called { outcome, model_reads }
    }

    /// The names of the actions that this caller is offered here, in order.
    pub async fn tools(&self) -> Vec<String> {
        let listed = pipeline::list(
            &self.actions.runtime,
            self.entry_point.clone(),
            self.caller.clone(),
            None,
        )
        .await;
        listed.expect("a tool list").iter().map(|entry| entry.name.to_string()).collect()
    }

    /// The input schema that this caller is offered for an action.
    ///
    /// # Panics
    ///
    /// If the app has no action of this name.
    #[track_caller]
    pub fn schema(&self, name: &str) -> Value {
        let entry = self.actions.runtime.catalog.named(name).expect("an action of this name");
        entry.schema_at(&self.entry_point).advertised.clone().into()
    }
}

impl Called {
    /// The output.
    ///
    /// # Panics
    ///
    /// If the call did not complete.
    #[track_caller]
    pub fn output(&self) -> &Value {
        self.outcome.as_ref().expect("the call should have completed")
    }

    /// Why the call did not complete.
    ///
    /// # Panics
    ///
    /// If it did.
    #[track_caller]
    pub fn error(&self) -> &CallError {
        self.outcome.as_ref().expect_err("the call should not have completed")
    }

    /// `Ok` if the call completed, and otherwise the kind of its error.
    pub fn outcome(&self) -> Result<(), CallErrorKind> {
        self.outcome.as_ref().map(drop).map_err(CallError::kind)
    }

    /// What a model would read of the call.
    pub fn model_reads(&self) -> &str {
        &self.model_reads
    }
}
