//! A model that follows a script, and a person who talks to it.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::TestApp;
use crate::base::error::{Error, Result};
use crate::core::actions::Actions;
use crate::core::app::App;
use crate::core::caller::Caller;
use crate::surfaces::agent::{Message, Model, Prompt, Reply, Words, converse};

/// A [`Model`] that gives the replies that a test has lined up, in order. Its clones share them.
///
/// A turn that asks for one more than it has fails.
#[derive(Clone, Debug, Default)]
pub struct ScriptedModel(Arc<Mutex<Script>>);

#[derive(Debug, Default)]
struct Script {
    replies: VecDeque<(String, Reply)>,
    prompts: Vec<Prompt>,
}

impl ScriptedModel {
    /// A model with nothing to say yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lines up words that end the turn. They are streamed one by one.
    pub fn says(&self, words: &str) -> &Self {
        self.replies(words, Reply::new())
    }

    /// Lines up one tool call.
    pub fn calls(&self, name: &str, arguments: Value) -> &Self {
        self.replies("", Reply::new().call(name, arguments))
    }

    /// Lines up words and any calls.
    pub fn replies(&self, words: &str, reply: Reply) -> &Self {
        self.0.lock().replies.push_back((words.to_owned(), reply));
        self
    }

    /// What it was sent since this was last asked, oldest first.
    pub fn take_prompts(&self) -> Vec<Prompt> {
        std::mem::take(&mut self.0.lock().prompts)
    }

    /// What it read of each call in the newest of those prompts, oldest first.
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
}

/// One person's conversation with a copilot. [`TestApp::chat`] makes one.
///
/// Each method gives the parts of the stream that the browser would get, and panics if the request
/// is turned away.
#[derive(Debug)]
#[must_use]
pub struct Chat<A: App> {
    actions: Actions<A>,
    agent: String,
    caller: Caller<A>,
    subject: Option<String>,
}

impl<A: App> TestApp<A> {
    /// Talks to the copilot that serves this agent.
    pub fn chat(&self, agent: &str, caller: Caller<A>) -> Chat<A> {
        Chat { actions: self.actions.clone(), agent: agent.to_owned(), caller, subject: None }
    }

    /// Asserts that an agent has these tools for this caller and no others, in any order. Those that
    /// need a card count, and so do deferred ones.
    pub async fn assert_agent_tools<'a>(
        &self,
        agent: &str,
        caller: Caller<A>,
        expected: impl IntoIterator<Item = &'a str>,
    ) {
        let toolbox =
            self.actions.toolbox(agent, caller).await.expect("a caller whom the agent admits");
        let tools = toolbox.in_a_conversation().tools().await.expect("a tool list");
        let mut both = [
            tools.iter().map(|tool| &*tool.name).collect::<Vec<_>>(),
            expected.into_iter().map(|it| -> &str { it }).collect(),
        ];
        both.iter_mut().for_each(|names| names.sort_unstable());
        assert_eq!(both[0], both[1], "the agent `{agent}` has the left, and not the right");
    }
}

impl<A: App> Chat<A> {
    /// The conversation about the subject with this key.
    pub fn about(self, subject: impl ToString) -> Self {
        Self { subject: Some(subject.to_string()), ..self }
    }

    /// Sends a message.
    pub async fn say(&self, words: &str) -> Vec<Value> {
        self.send(json!({ "role": "user", "parts": [{ "type": "text", "text": words }] })).await
    }

    /// Confirms every card among the parts of a stream.
    pub async fn confirm(&self, parts: &[Value]) -> Vec<Value> {
        self.answer(parts, true, Value::Null).await
    }

    /// Declines every card and form among them.
    pub async fn decline(&self, parts: &[Value]) -> Vec<Value> {
        self.answer(parts, false, Value::Null).await
    }

    /// Answers the form among them with these values.
    pub async fn fill_in(&self, parts: &[Value], values: Value) -> Vec<Value> {
        self.answer(parts, true, json!({ "action": "accept", "content": values })).await
    }

    async fn answer(&self, parts: &[Value], approved: bool, elicitation: Value) -> Vec<Value> {
        let answer = |id| json!({ "state": "approval-responded", "approval": { "id": id, "approved": approved }, "elicitation": elicitation });
        let answers: Vec<_> =
            parts.iter().filter_map(|part| part.get("approvalId")).map(answer).collect();
        assert!(!answers.is_empty(), "no call is waiting in {parts:?}");
        self.send(json!({ "role": "assistant", "parts": answers })).await
    }

    async fn send(&self, message: Value) -> Vec<Value> {
        let frames = converse(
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
