//! What the loop needs of a model.

use std::fmt;
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::base::error::Result;

/// A model that runs on and on must not fill the server's memory.
pub(super) const MOST_BYTES: usize = 256 << 10;

/// The most tool calls in one reply.
pub(super) const MAX_CALLS: usize = 64;

/// Replaces arguments that may be incomplete. It is not valid JSON, so the call does not run, and
/// the model reads why.
pub(super) const UNREADABLE: &str = "{";

/// A language model, or anything that stands in for one.
///
/// ```
/// use enact::agent::{Model, Prompt, Reply, Words};
///
/// struct Unavailable;
///
/// impl Model for Unavailable {
///     async fn reply(&self, _: &Prompt, words: &mut Words) -> enact::Result<Reply> {
///         words.say("No model is set up.");
///         Ok(Reply::new())
///     }
/// }
/// ```
pub trait Model: Send + Sync + 'static {
    /// Says its words as they come, and then gives the tool calls of a reply that arrived whole.
    ///
    /// Before the first word, a [`Busy`] error is tried again, and a [`ContextOverflow`] is tried
    /// again with a shorter history. The future is dropped when the person stops the turn or its
    /// time is up.
    fn reply(
        &self,
        prompt: &Prompt,
        words: &mut Words,
    ) -> impl Future<Output = Result<Reply>> + Send;
}

pub(super) trait AnyModel: Send + Sync {
    fn reply<'a>(
        &'a self,
        prompt: &'a Prompt,
        words: &'a mut Words,
    ) -> BoxFuture<'a, Result<Reply>>;
}

impl<M: Model> AnyModel for M {
    fn reply<'a>(
        &'a self,
        prompt: &'a Prompt,
        words: &'a mut Words,
    ) -> BoxFuture<'a, Result<Reply>> {
        Box::pin(Model::reply(self, prompt, words))
    }
}

/// All that a model is sent.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Prompt {
    /// The system prompt.
    pub instructions: String,
    /// Oldest first. The first is the person's.
    pub messages: Vec<Message>,
    /// What it may call.
    pub tools: Vec<ToolSpec>,
}

/// One message of a conversation.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Message {
    /// The person's.
    #[non_exhaustive]
    Person {
        /// What they said.
        words: String,
    },
    /// An earlier reply.
    #[non_exhaustive]
    Model {
        /// What it said.
        words: String,
        /// What it called, each with its result.
        calls: Vec<ToolCall>,
        /// What it asked to be [given back](Reply::carry).
        carry: Value,
    },
}

/// A call that a model made, and the one result that it has.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ToolCall {
    /// Enact's own id, which no other call has.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// An object, which is empty if the model sent anything else.
    pub arguments: Value,
    /// What the model reads of it.
    pub result: String,
}

/// A tool, as a model is told of it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ToolSpec {
    /// Its name.
    pub name: String,
    /// What it does.
    pub description: String,
    /// The JSON Schema of its arguments.
    pub schema: Value,
}

/// The end of a model's reply.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Reply {
    pub(super) calls: Vec<(String, String)>,
    pub(super) carry: Value,
    pub(super) tokens: Tokens,
    pub(super) stop_reason: StopReason,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tokens {
    /// All of the prompt's tokens, including those that the cache read or wrote.
    pub(super) input: u64,
    pub(super) output: u64,
    pub(super) cache_read: u64,
    pub(super) cache_write: u64,
}

/// Why a model stopped writing its [`Reply`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum StopReason {
    /// The model had finished its answer or its tool calls.
    #[default]
    Complete,
    /// The reply reached its limit of tokens.
    ///
    /// If it has calls, the last one may be incomplete, so that one does not run and the model is
    /// asked again. Otherwise the turn fails, and the person reads why.
    TokenLimit,
    /// The model or a content filter refused to answer.
    ///
    /// None of the reply's calls run, and the person reads why. The turn is left out of later
    /// prompts, because it would get them refused as well.
    Refused,
}

impl Reply {
    /// A reply that calls nothing, and so ends the turn.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a call, with its arguments as the JSON that the model wrote. No text at all is `{}`.
    pub fn call(mut self, name: impl Into<String>, arguments: impl fmt::Display) -> Self {
        self.calls.push((name.into(), arguments.to_string()));
        self
    }

    /// What the provider needs back with this reply in later prompts, such as signed reasoning. It
    /// is stored, and never shown.
    pub fn carry(self, carry: Value) -> Self {
        Self { carry, ..self }
    }

    /// How many tokens it read and wrote. `input` includes any cached tokens.
    pub fn tokens(self, input: u64, output: u64) -> Self {
        Self { tokens: Tokens { input, output, ..self.tokens }, ..self }
    }

    /// How many of the input tokens were read from the provider's prompt cache, and how many were
    /// written to it.
    pub fn cached_tokens(self, read: u64, written: u64) -> Self {
        Self { tokens: Tokens { cache_read: read, cache_write: written, ..self.tokens }, ..self }
    }

    /// Why the model stopped. The default is [`StopReason::Complete`].
    pub fn stop_reason(self, stop_reason: StopReason) -> Self {
        Self { stop_reason, ..self }
    }
}

/// Where a model's words go, piece by piece.
pub struct Words {
    pub(super) text: String,
    pub(super) too_many: CancellationToken,
    listener: Listener,
}

/// Told of each piece, and whether it is the first.
type Listener = Box<dyn Fn(&str, bool) + Send + Sync>;

impl Words {
    /// Shows the person the next piece. Past 256 KiB in all, the turn fails.
    pub fn say(&mut self, piece: &str) {
        if self.text.len() + piece.len() > MOST_BYTES {
            self.too_many.cancel();
        } else if !piece.is_empty() {
            (self.listener)(piece, self.text.is_empty());
            self.text.push_str(piece);
        }
    }

    /// Whether the person has seen nothing yet, so that the request can be sent again.
    pub(super) fn is_blank(&self) -> bool {
        self.text.trim_start().is_empty()
    }

    pub(super) fn new(listener: impl Fn(&str, bool) + Send + Sync + 'static) -> Self {
        Self {
            text: String::new(),
            too_many: CancellationToken::new(),
            listener: Box::new(listener),
        }
    }
}

impl fmt::Debug for Words {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Words").finish_non_exhaustive()
    }
}

/// The error of a provider that is worth asking again, as after a 429, a 5xx or a lost connection.
#[derive(Clone, Debug)]
pub struct Busy {
    cause: String,
    pub(super) retry_after: Option<Duration>,
    /// The server reported an internal error, which a prompt can cause, and not a lack of capacity.
    pub(super) may_be_the_prompts_fault: bool,
}

impl Busy {
    /// With the wait that the provider asked for, if it did.
    pub fn new(cause: impl fmt::Display, retry_after: Option<Duration>) -> Self {
        Self { cause: cause.to_string(), retry_after, may_be_the_prompts_fault: false }
    }
}

impl fmt::Display for Busy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the model's provider is busy or unavailable: {}", self.cause)
    }
}

impl std::error::Error for Busy {}

/// The error of a [`Model`] whose context window is too small for the prompt.
///
/// Enact leaves out the oldest turns, and then the data in this turn's tool results, until the
/// prompt fits.
///
/// ```
/// use enact::agent::{ContextOverflow, Model, Prompt, Reply, Words};
///
/// struct Small;
///
/// impl Model for Small {
///     async fn reply(&self, prompt: &Prompt, words: &mut Words) -> enact::Result<Reply> {
///         if prompt.messages.len() > 10 {
///             return Err(ContextOverflow::new("more than 10 messages").into());
///         }
///         words.say("That fits.");
///         Ok(Reply::new())
///     }
/// }
/// ```
#[derive(Clone, Debug)]
pub struct ContextOverflow {
    cause: String,
}

impl ContextOverflow {
    /// With the provider's own error, for the log.
    pub fn new(cause: impl fmt::Display) -> Self {
        Self { cause: cause.to_string() }
    }
}

impl fmt::Display for ContextOverflow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the prompt does not fit the model's context window: {}", self.cause)
    }
}

impl std::error::Error for ContextOverflow {}
