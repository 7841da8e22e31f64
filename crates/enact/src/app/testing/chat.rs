//! Test helpers for agents: a model that gives scripted replies, and a client that talks to a
//! copilot as a user would.

use std::collections::VecDeque;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::TestApp;
use crate::base::error::{Error, Result};
use crate::core::actions::Actions;
use crate::core::app::App;
use crate::core::caller::Caller;
use crate::surfaces::agent::{Message, Model, Prompt, Reply, Words, send_test_message};

/// A [`Model`] for tests, which gives the replies that the test has queued, in order.
///
/// Clones share the same queue, so you can give one clone to the agent and keep another. A turn
/// fails if it asks for a reply when the queue is empty. The model accepts every kind of attached
/// file.
///
/// ```
/// # use example_notes::*;
/// # #[tokio::main] async fn main() -> enact::Result<()> {
/// use enact::Caller;
/// use enact::agent::{Agent, Copilot};
/// use enact::testing::ScriptedModel;
/// use serde_json::json;
///
/// let model = ScriptedModel::new();
/// let agent_model = model.clone();
/// let app = start_with(move |builder| {
///     let agent = Agent::new("helper", agent_model.clone()).toolset("default");
///     builder.agent(agent).copilot(Copilot::new("/copilot", "helper"))
/// })
/// .await;
///
/// // The model first calls a tool, and then ends the turn with a message.
/// model.calls("count-notes", json!({})).says("You have no notes.");
/// let parts = app.chat("helper", Caller::session(USER)).say("How many notes?").await;
///
/// assert!(parts.iter().any(|part| part["type"] == "text-delta"));
/// assert_eq!(model.take_results(), ["Found.\n---\n0"]);
/// # Ok(()) }
/// ```
#[doc(alias = "mock")]
#[doc(alias = "MockModel")]
#[doc(alias = "FakeModel")]
#[derive(Clone, Debug, Default)]
pub struct ScriptedModel(Arc<Mutex<Script>>);

/// The replies that are still to be given, each with its text, and the prompts received so far.
#[derive(Debug, Default)]
struct Script {
    replies: VecDeque<(String, Reply)>,
    prompts: Vec<Prompt>,
}

impl ScriptedModel {
    /// Creates a model with no queued replies.
    pub fn new() -> Self {
        Self::default()
    }

    /// Queues a text reply, which ends the turn. The text is streamed one word at a time.
    pub fn says(&self, words: &str) -> &Self {
        self.replies(words, Reply::new())
    }

    /// Queues a reply that calls one tool, and has no text.
    pub fn calls(&self, name: &str, arguments: Value) -> &Self {
        self.replies("", Reply::new().call(name, arguments))
    }

    /// Queues a reply that has the text `words` and any tool calls in `reply`.
    pub fn replies(&self, words: &str, reply: Reply) -> &Self {
        self.0.lock().replies.push_back((words.to_owned(), reply));
        self
    }

    /// Removes and returns the prompts that the model has received so far, oldest first.
    pub fn take_prompts(&self) -> Vec<Prompt> {
        std::mem::take(&mut self.0.lock().prompts)
    }

    /// Returns the text that the model read as the result of each tool call in its most recent
    /// prompt, oldest call first. Like [`take_prompts`](Self::take_prompts), this removes all
    /// recorded prompts.
    ///
    /// # Panics
    ///
    /// Panics if the model has received no prompt since the prompts were last taken.
    #[track_caller]
    pub fn take_results(&self) -> Vec<String> {
        let prompt = self.take_prompts().pop().expect("a prompt since this was last asked");
        let calls = prompt.messages.into_iter().flat_map(|message| match message {
            Message::Model { calls, .. } => calls,
            Message::Person { .. } => Vec::new(),
        });
        calls.map(|call| call.result).collect()
    }
}

impl Model for ScriptedModel {
    async fn reply(&self, prompt: &Prompt, words: &mut Words) -> Result<Reply> {
        let mut script = self.0.lock();
        script.prompts.push(prompt.clone());

        let (text, reply) = script
            .replies
            .pop_front()
            .ok_or_else(|| Error::other("the model's script has run out"))?;

        text.split_inclusive(' ').for_each(|piece| words.say(piece));
        Ok(reply)
    }

    fn name(&self) -> &str {
        "scripted"
    }

    fn accepts(&self, _: &str) -> bool {
        true
    }
}

/// A test client for one user's conversation with a copilot.
///
/// Create one with [`TestApp::chat`]. Each method that sends a request returns the parts of the
/// response stream that a browser would receive, as JSON.
///
/// ```
/// # use example_notes::*;
/// # #[tokio::main] async fn main() -> enact::Result<()> {
/// use enact::Caller;
/// use enact::agent::{Agent, Copilot};
/// use enact::testing::ScriptedModel;
///
/// let model = ScriptedModel::new();
/// model.says("Hello, Ada.");
/// let app = start_with(move |builder| {
///     let agent = Agent::new("helper", model.clone()).toolset("default");
///     builder.agent(agent).copilot(Copilot::new("/copilot", "helper"))
/// })
/// .await;
///
/// let chat = app.chat("helper", Caller::session(USER));
/// let parts = chat.say("Hello, I am Ada.").await;
///
/// let text: String = parts.iter().filter_map(|part| part["delta"].as_str()).collect();
/// assert_eq!(text, "Hello, Ada.");
/// # Ok(()) }
/// ```
///
/// # Panics
///
/// The methods that send a request panic if no copilot serves the agent, or if the copilot rejects
/// the request. [`confirm`](Self::confirm), [`decline`](Self::decline) and
/// [`fill_in`](Self::fill_in) also panic if no call in `parts` is waiting for the user.
#[derive(Debug)]
#[must_use]
pub struct Chat<A: App> {
    actions: Actions<A>,
    agent: String,
    caller: Caller<A>,
    subject: Option<String>,
}

impl<A: App> TestApp<A> {
    /// Returns a client that talks, as `caller`, to the copilot that serves the named agent.
    pub fn chat(&self, agent: &str, caller: Caller<A>) -> Chat<A> {
        Chat { actions: self.actions.clone(), agent: agent.to_owned(), caller, subject: None }
    }

    /// Asserts that an agent offers this caller exactly the `expected` tools, in any order.
    ///
    /// Tools that need a confirmation card are included, and so are deferred tools.
    ///
    /// # Panics
    ///
    /// Panics if the tools differ, if there is no such agent, or if the agent does not accept the
    /// caller.
    pub async fn assert_agent_tools<'a>(
        &self,
        agent: &str,
        caller: Caller<A>,
        expected: impl IntoIterator<Item = &'a str>,
    ) {
        let toolbox =
            self.actions.toolbox(agent, caller).await.expect("a caller whom the agent admits");
        let tools = toolbox.with_user_present().tools().await.expect("a tool list");

        let mut actual: Vec<&str> = tools.iter().map(|tool| &*tool.name).collect();
        let mut expected: Vec<&str> = expected.into_iter().collect();
        actual.sort_unstable();
        expected.sort_unstable();

        assert_eq!(actual, expected, "the agent `{agent}` has the left, and not the right");
    }
}

impl<A: App> Chat<A> {
    /// Selects the conversation about the record with this id, for a copilot that keeps a separate
    /// conversation for each record of its [subject](crate::agent::Copilot::subject) type.
    #[doc(alias = "subject")]
    pub fn about(self, subject: impl ToString) -> Self {
        Self { subject: Some(subject.to_string()), ..self }
    }

    /// Sends a message from the user, and returns the parts of the response stream.
    #[doc(alias = "send")]
    pub async fn say(&self, words: &str) -> Vec<Value> {
        self.send(json!({ "role": "user", "parts": [{ "type": "text", "text": words }] })).await
    }

    /// Sends a message that has one attached file, and returns the parts of the response stream.
    /// The copilot must accept [attachments](crate::agent::Copilot::attachments).
    #[doc(alias = "attach")]
    pub async fn say_with_file(&self, words: &str, file_name: &str, content: &[u8]) -> Vec<Value> {
        let url = format!("data:;base64,{}", BASE64_STANDARD.encode(content));
        let file = json!({ "type": "file", "filename": file_name, "url": url });
        self.send(json!({ "role": "user", "parts": [file, { "type": "text", "text": words }] }))
            .await
    }

    /// Approves every confirmation card in `parts`, which is an earlier response stream. Returns
    /// the parts of the stream that follows.
    #[doc(alias = "approve")]
    pub async fn confirm(&self, parts: &[Value]) -> Vec<Value> {
        self.answer(parts, true, Value::Null).await
    }

    /// Declines every confirmation card and form in `parts`, which is an earlier response stream.
    /// Returns the parts of the stream that follows.
    #[doc(alias = "reject")]
    pub async fn decline(&self, parts: &[Value]) -> Vec<Value> {
        self.answer(parts, false, Value::Null).await
    }

    /// Submits `values` to the form in `parts`, which is an earlier response stream. Returns the
    /// parts of the stream that follows.
    #[doc(alias = "elicitation")]
    pub async fn fill_in(&self, parts: &[Value], values: Value) -> Vec<Value> {
        self.answer(parts, true, json!({ "action": "accept", "content": values })).await
    }

    /// Sends the same answer to every call in `parts` that is waiting for the user.
    async fn answer(&self, parts: &[Value], approved: bool, elicitation: Value) -> Vec<Value> {
        let answer = |id| json!({ "state": "approval-responded", "approval": { "id": id, "approved": approved }, "elicitation": elicitation });
        let answers: Vec<_> =
            parts.iter().filter_map(|part| part.get("approvalId")).map(answer).collect();
        assert!(!answers.is_empty(), "no call is waiting in {parts:?}");
        self.send(json!({ "role": "assistant", "parts": answers })).await
    }

    /// Sends one message in the AI SDK's format, and collects the whole response stream.
    async fn send(&self, message: Value) -> Vec<Value> {
        let frames = send_test_message(
            &self.actions,
            &self.agent,
            self.caller.clone(),
            self.subject.as_deref(),
            message,
        )
        .await;

        let frames = frames.expect("a request that the copilot takes");
        frames.iter().map(|frame| serde_json::from_str(frame).expect("a part is JSON")).collect()
    }
}
