//! A test client that calls actions by name, as a chosen caller on a chosen surface.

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

/// A test client that calls actions as one caller on one surface.
///
/// Create one with [`TestApp::on`] or [`TestApp::in_toolset`].
///
/// ```
/// # use example_notes::*;
/// # #[tokio::main] async fn main() -> enact::Result<()> {
/// # let app = start().await;
/// use enact::{Caller, EffectKind, Grants, Surface};
/// use serde_json::json;
///
/// let reader = Caller::token(USER, Grants::of([EffectKind::Read]));
/// let client = app.on(Surface::Mcp, reader);
///
/// assert_eq!(client.tools().await, ["count-notes"]);
/// assert_eq!(client.call("count-notes", json!({})).await.output(), 0);
/// # Ok(()) }
/// ```
#[derive(Debug)]
#[must_use]
pub struct Client<A: App> {
    actions: Actions<A>,
    entry_point: EntryPoint,
    caller: Caller<A>,
    key: Option<String>,
}

/// The result of a call that a test made with [`Client::call`].
///
/// ```
/// # use example_notes::*;
/// # #[tokio::main] async fn main() -> enact::Result<()> {
/// # let app = start().await;
/// use enact::{CallErrorKind, Caller, Surface};
/// use serde_json::json;
///
/// let client = app.on(Surface::Http, Caller::session(USER));
/// let response = client.call("add-note", json!({ "text": "" })).await;
///
/// assert_eq!(response.outcome(), Err(CallErrorKind::Invalid));
/// assert_eq!(response.error().violations()[0].field(), "text");
/// # Ok(()) }
/// ```
#[doc(alias = "Response")]
#[doc(alias = "CallResult")]
#[derive(Debug)]
#[must_use]
pub struct Called {
    outcome: Result<Value, CallError>,
    model_reads: String,
}

impl<A: App> TestApp<A> {
    /// Returns a client that makes calls as `caller` on `surface`, with that surface's exposure
    /// check.
    ///
    /// [`Surface::Http`] reaches the actions that have a generated route, [`Surface::Mcp`] those
    /// that are exposed over MCP, and [`Surface::Agent`] those in the `default` toolset. The other
    /// surfaces reach every action.
    ///
    /// The client cannot approve a confirmation card. To test a model's call that needs one, use
    /// `TestApp::chat` or a [dispatcher](crate::dispatch).
    #[doc(alias = "client")]
    #[doc(alias = "acting_as")]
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

    /// Returns a client that makes calls as an agent that has this toolset and acts for `caller`.
    pub fn in_toolset(&self, toolset: &str, caller: Caller<A>) -> Client<A> {
        Client { entry_point: EntryPoint::toolset(toolset), ..self.on(Surface::Agent, caller) }
    }
}

impl<A: App> Client<A> {
    /// Makes the client send this idempotency key with each of its calls.
    #[doc(alias = "idempotency_key")]
    pub fn with_key(self, key: &str) -> Self {
        Self { key: Some(key.to_owned()), ..self }
    }

    /// Calls the action with this name, through the whole pipeline.
    pub async fn call(&self, name: &str, input: Value) -> Called {
        let runtime = &self.actions.runtime;
        let text = input.to_string();

        let (parse, origin): (fn(_, _) -> _, _) = match self.caller.surface {
            Surface::Agent | Surface::Mcp => (json::arguments, InputOrigin::Model),
            Surface::Http | Surface::Console => (json::fields, InputOrigin::Json),
            Surface::Queue | Surface::System => (json::fields, InputOrigin::Code),
        };
        let input =
            parse(text.as_bytes(), &runtime.limits).map(|fields| Input::new(fields, origin));

        let call = Call::new(self.entry_point.clone(), self.caller.clone(), input);
        let call = Call { key: self.key.clone(), ..call };
        let outcome = pipeline::run(runtime, runtime.catalog.named(name), call).await;

        let model_reads = ModelText::of(&outcome, &runtime.limits).text;
        let outcome = outcome.map(|completed| {
            serde_json::from_str(completed.json.get()).expect("an output is JSON")
        });
        Called { outcome, model_reads }
    }

    /// Returns the names of the actions that the caller is offered on this surface, sorted by name.
    ///
    /// # Panics
    ///
    /// Panics if the actions cannot be listed for this caller.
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

    /// Returns the input schema that the caller is offered for an action on this surface.
    ///
    /// # Panics
    ///
    /// Panics if the app has no action with this name.
    #[track_caller]
    pub fn schema(&self, name: &str) -> Value {
        let entry = self.actions.runtime.catalog.named(name).expect("an action of this name");
        entry.schema_at(&self.entry_point).advertised.clone().into()
    }
}

impl Called {
    /// Returns the action's output as JSON.
    ///
    /// # Panics
    ///
    /// Panics if the call did not complete.
    #[track_caller]
    pub fn output(&self) -> &Value {
        self.outcome.as_ref().expect("the call should have completed")
    }

    /// Returns the error that the call ended with.
    ///
    /// # Panics
    ///
    /// Panics if the call completed.
    #[track_caller]
    pub fn error(&self) -> &CallError {
        self.outcome.as_ref().expect_err("the call should not have completed")
    }

    /// Returns whether the call completed, in a form that suits `assert_eq!`.
    ///
    /// # Errors
    ///
    /// Returns the kind of the call's error if the call did not complete.
    pub fn outcome(&self) -> Result<(), CallErrorKind> {
        self.outcome.as_ref().map(drop).map_err(CallError::kind)
    }

    /// Returns the text that a model would read as the result of this call.
    ///
    /// The exception is a call that the action's `authorize` denies or refuses. This text then says
    /// so, whereas a real agent or MCP client is told that the tool was not found.
    #[doc(alias = "tool_result")]
    pub fn model_reads(&self) -> &str {
        &self.model_reads
    }
}
