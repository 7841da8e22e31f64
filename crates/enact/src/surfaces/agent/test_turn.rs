//! Runs one turn for the evaluations of the `testing` module, and reports what the model did.

use serde_json::{Map, Value, json};

use super::exchange::{Exchange, StoredCall, ToolCallState, arguments_as_object};
use super::model_choice::ModelChoice;
use super::part::Status;
use super::toolbox::Toolbox;
use super::turn::Turn;
use crate::base::crypto::secret::hash;
use crate::base::error::Result;
use crate::core::actions::Actions;
use crate::core::app::App;
use crate::core::caller::Caller;

/// A turn that has not run yet. It is offered the same tools as in a copilot, and ends at its first
/// confirmation card or form.
pub(crate) struct TestTurn<A: App>(Turn<A>);

/// One reply from the model in a [`TestTurn`].
pub(crate) struct ObservedReply {
    pub(crate) text: String,
    pub(crate) calls: Vec<ObservedCall>,
}

/// One tool call in a [`TestTurn`].
pub(crate) struct ObservedCall {
    pub(crate) name: String,
    /// The arguments as the model wrote them.
    pub(crate) arguments_text: String,
    pub(crate) arguments: Map<String, Value>,
    /// Whether the tool is one that may change something.
    pub(crate) can_change_things: bool,
    /// What the model was told, unless the call has completed or is waiting for a person.
    pub(crate) problem: Option<String>,
}

impl<A: App> TestTurn<A> {
    pub(crate) async fn new(
        actions: &Actions<A>,
        agent: &str,
        caller: Caller<A>,
        message: &str,
    ) -> Result<Self> {
        let (toolbox, cx) =
            Toolbox::open(&actions.runtime, actions.agents(), agent, caller).await?;
        let toolbox = toolbox.with_user_present();
        Ok(Self(Turn::without_conversation(toolbox, &cx, Exchange::new(message)).await?))
    }

    /// Returns a hash of the instructions and the tools that the model would be sent.
    pub(crate) async fn prompt_digest(&self) -> Result<String> {
        let toolbox = &self.0.toolbox;
        let tools = toolbox.tools().await?.into_iter();
        let tools: Value =
            tools.map(|tool| json!([tool.name, tool.description, tool.schema])).collect();
        Ok(hash(&json!([toolbox.instructions(), tools]).to_string()))
    }

    pub(crate) fn replace_model(&mut self, models: ModelChoice) {
        self.0.access.models = models;
    }

    /// Runs the turn, and returns the model's replies. A model that uses up all its steps has
    /// answered badly, but that is not an error here.
    pub(crate) async fn run(mut self) -> Result<Vec<ObservedReply>> {
        let result = self.0.run(Vec::new()).await;
        let Turn { toolbox, exchange, .. } = &self.0;

        let is_out_of_steps = exchange.steps.len() == toolbox.agent.max_steps
            && exchange.steps.last().is_some_and(|step| !step.calls.is_empty());
        if !is_out_of_steps {
            result?;
        }

        let replies = exchange.steps.iter().map(|step| ObservedReply {
            text: step.text.clone(),
            calls: step.calls.iter().map(|call| observe(call, toolbox)).collect(),
        });
        Ok(replies.collect())
    }
}

fn observe<A: App>(call: &StoredCall, toolbox: &Toolbox<A>) -> ObservedCall {
    let is_done = matches!(&call.state, ToolCallState::Ended(it) if it.status == Status::Done);
    let is_accepted = is_done || call.is_waiting() || call.is_awaiting_approval();

    ObservedCall {
        name: call.name.clone(),
        arguments_text: call.arguments.clone(),
        arguments: arguments_as_object(&call.arguments),
        can_change_things: toolbox.can_change_things(&call.name),
        problem: (!is_accepted).then(|| call.to_tool_call(&toolbox.localizer).result),
    }
}
