use std::fmt;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use uuid::Uuid;

use super::model::{AnyModel, Model};
use super::tool::Tool;
use crate::base::error::Result;
use crate::core::app::App;
use crate::core::cx::Cx;

type Hook<A, T> = Box<dyn Fn(Cx<A>) -> BoxFuture<'static, Result<T>> + Send + Sync>;
type Meter = Box<dyn Fn(Usage) -> BoxFuture<'static, ()> + Send + Sync>;

/// Instructions, a model and tools. [`Builder::agent`](crate::Builder::agent) adds one.
///
/// It has no tools until it is given some, and then only those that the caller could run.
#[must_use]
pub struct Agent<A: App> {
    pub(super) name: String,
    pub(super) model: Box<dyn AnyModel>,
    pub(super) instructions: Vec<Hook<A, String>>,
    pub(super) authorize: Vec<Hook<A, ()>>,
    pub(super) toolsets: Vec<String>,
    pub(super) deferred: Vec<String>,
    pub(super) tools: Vec<Tool<A>>,
    pub(super) presets: Vec<(String, String)>,
    pub(super) meters: Vec<Meter>,
    pub(super) steps: usize,
    pub(super) time: Duration,
    pub(super) history_turns: usize,
    pub(super) history_bytes: usize,
}

/// What one reply of a model cost, as its provider counts. A count that it does not give is 0.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Usage {
    /// The agent's name.
    pub agent: String,
    /// The person's primary key.
    pub actor: Option<String>,
    /// The tenant's primary key.
    pub tenant: Option<String>,
    /// The id that the turn's calls share.
    pub request_id: Uuid,
    /// Tokens that the model read, including cached ones.
    pub input_tokens: u64,
    /// Tokens that the model wrote, including its reasoning.
    pub output_tokens: u64,
    /// How many of the input tokens came from the provider's prompt cache. They cost less.
    pub cache_read_tokens: u64,
    /// How many of the input tokens were written to that cache. Some providers charge more for them.
    pub cache_write_tokens: u64,
    /// If not, the reply was stopped or failed. The counts are then 0, though it may be charged for.
    pub is_whole: bool,
}

impl<A: App> Agent<A> {
    /// An agent with a name like an action's.
    pub fn new(name: impl Into<String>, model: impl Model) -> Self {
        Self {
            name: name.into(),
            model: Box::new(model),
            instructions: Vec::new(),
            authorize: Vec::new(),
            toolsets: Vec::new(),
            deferred: Vec::new(),
            tools: Vec::new(),
            presets: Vec::new(),
            meters: Vec::new(),
            steps: 12,
            time: Duration::from_mins(5),
            history_turns: 25,
            history_bytes: 256 << 10,
        }
    }

    /// Adds a paragraph to what the model is told.
    pub fn instructions(self, text: impl Into<String>) -> Self {
        let text = text.into();
        self.instructions_from(move |_| std::future::ready(Ok(text.clone())))
    }

    /// Adds a paragraph that is written anew for each turn, such as the day's date.
    ///
    /// The model takes it as the app's own words, so keep text that people wrote out of it.
    ///
    /// Each time the text changes, the provider's prompt cache no longer covers the conversation.
    /// So give the date, say, and not the time to the minute.
    pub fn instructions_from<F>(
        mut self,
        write: impl Fn(Cx<A>) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<String>> + Send + 'static,
    {
        self.instructions.push(Box::new(move |cx| write(cx).boxed()));
        self
    }

    /// Who may use the agent at all, as by the credit that their tenant has left. By default every
    /// member may, and each tool decides for itself.
    pub fn authorize<F>(mut self, check: impl Fn(Cx<A>) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        self.authorize.push(Box::new(move |cx| check(cx).boxed()));
        self
    }

    /// Offers the actions of a toolset. Those that say `expose_all` are in `default`.
    pub fn toolset(mut self, name: impl Into<String>) -> Self {
        self.toolsets.push(name.into());
        self
    }

    /// Like [`toolset`](Self::toolset), but the model is told of an action only once it has found it
    /// with a search tool. Use it past 20 tools.
    pub fn deferred_toolset(mut self, name: impl Into<String>) -> Self {
        self.deferred.push(name.into());
        self
    }

    /// Offers a tool that is not an action.
    pub fn tool(mut self, tool: Tool<A>) -> Self {
        self.tools.push(tool);
        self
    }

    /// Fixes this field in every tool that has it. The model is not offered the field, and cannot
    /// change it.
    pub fn preset(mut self, field: impl Into<String>, value: impl fmt::Display) -> Self {
        self.presets.push((field.into(), value.to_string()));
        self
    }

    /// Hears the cost of each reply, whole or not. The turn waits for it, and goes on if it panics.
    pub fn on_usage<F>(mut self, meter: impl Fn(Usage) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        self.meters.push(Box::new(move |usage| meter(usage).boxed()));
        self
    }

    /// How often the model may reply in a turn before the turn fails. The default is 12.
    pub fn max_steps(self, steps: usize) -> Self {
        Self { steps, ..self }
    }

    /// How long a turn may take before it fails, up to a day. A tool that is running is never cut
    /// short. The default is five minutes.
    pub fn max_time(self, time: Duration) -> Self {
        Self { time: time.min(Duration::from_hours(24)), ..self }
    }

    /// How many of a conversation's newest turns the model is sent. The default is 25.
    pub fn history_turns(self, turns: usize) -> Self {
        Self { history_turns: turns, ..self }
    }

    /// How many bytes those may have. The default is 256 KiB.
    ///
    /// The running turn, and the one before it, are each held to this by leaving out the data of their
    /// oldest results.
    pub fn history_bytes(self, bytes: usize) -> Self {
        Self { history_bytes: bytes, ..self }
    }
}

impl<A: App> fmt::Debug for Agent<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Agent")
            .field("name", &self.name)
            .field("toolsets", &self.toolsets)
            .finish_non_exhaustive()
    }
}
