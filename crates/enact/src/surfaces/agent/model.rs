//! The [`Model`] trait, and the types of the prompts, replies and errors that pass through it.

use std::fmt;
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::base::error::Result;
use crate::base::trace::OtelSpan;
use crate::schema::upload::Upload;

/// The size limit that applies separately to a reply's text, its tool calls and its provider data,
/// so that a model that never stops cannot fill the server's memory.
pub(super) const MAX_REPLY_BYTES: usize = 256 << 10;

/// The maximum number of tool calls in one reply.
pub(super) const MAX_CALLS: usize = 64;

/// Replaces arguments that may be incomplete. It is not valid JSON, so the call does not run, and
/// the model reads why.
pub(super) const UNREADABLE: &str = "{";

/// A language model that an [`Agent`](super::Agent) can use.
///
/// Implement this trait to use an API that `Provider` does not support, or to replace the model
/// with your own code.
///
/// ```
/// # use example_notes::*;
/// # #[tokio::main] async fn main() -> enact::Result<()> {
/// use enact::Caller;
/// use enact::agent::{Agent, Message, Model, Prompt, Reply, Words};
///
/// /// Repeats the user's message.
/// struct Echo;
///
/// impl Model for Echo {
///     async fn reply(&self, prompt: &Prompt, output: &mut Words) -> enact::Result<Reply> {
///         if let Some(Message::Person { words, .. }) = prompt.messages.last() {
///             output.say("You said: ");
///             output.say(words);
///         }
///         Ok(Reply::new())
///     }
/// }
///
/// let app = start_with(|builder| builder.agent(Agent::new("echo", Echo))).await;
///
/// let turn = app.actions().prompt("echo", Caller::session(USER), "Hello").await?;
/// assert_eq!(turn.words(), "You said: Hello");
/// # Ok(()) }
/// ```
#[doc(alias = "llm")]
pub trait Model: Send + Sync + 'static {
    /// Produces the model's reply to `prompt`.
    ///
    /// Pass each piece of text to [`Words::say`] as it arrives. Once the whole reply has arrived,
    /// return its tool calls in a [`Reply`].
    ///
    /// Enact drops the future if the user stops the turn or the turn runs out of time.
    ///
    /// # Errors
    ///
    /// As long as the reply has no text yet, Enact retries after a [`Busy`] error, and retries with
    /// a shorter history after a [`ContextOverflow`] error. Any other error fails the turn, unless
    /// a [fallback](super::Agent::fallback) answers. Enact then logs the error, and shows the user
    /// a fixed message.
    fn reply(
        &self,
        prompt: &Prompt,
        words: &mut Words,
    ) -> impl Future<Output = Result<Reply>> + Send;

    /// Returns the name under which the model's tokens are recorded. The default is `unnamed`.
    fn name(&self) -> &str {
        "unnamed"
    }

    /// Returns whether the model can read an attached file of this media type, which is
    /// `image/png`, `image/jpeg`, `image/gif`, `image/webp` or `application/pdf`. The default is
    /// `false`.
    ///
    /// Such a file arrives in the `files` of a [`Message::Person`]. Every model can read a text
    /// file, because Enact makes it part of the message's text.
    #[doc(alias = "vision", alias = "multimodal")]
    #[allow(unused_variables, reason = "the name documents the method")]
    fn accepts(&self, media_type: &str) -> bool {
        false
    }
}

/// A form of [`Model`] that can be used as a trait object.
pub(super) trait DynModel: Send + Sync {
    fn reply<'a>(
        &'a self,
        prompt: &'a Prompt,
        words: &'a mut Words,
    ) -> BoxFuture<'a, Result<Reply>>;

    fn name(&self) -> &str;

    fn accepts(&self, media_type: &str) -> bool;
}

impl<M: Model> DynModel for M {
    fn reply<'a>(
        &'a self,
        prompt: &'a Prompt,
        words: &'a mut Words,
    ) -> BoxFuture<'a, Result<Reply>> {
        Box::pin(Model::reply(self, prompt, words))
    }

    fn name(&self) -> &str {
        Model::name(self)
    }

    fn accepts(&self, media_type: &str) -> bool {
        Model::accepts(self, media_type)
    }
}

/// Everything that a [`Model`] is sent in one request.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Prompt {
    /// The system prompt.
    pub instructions: String,
    /// The conversation so far, oldest first. The first message is always from the user.
    pub messages: Vec<Message>,
    /// The tools that the model may call.
    pub tools: Vec<ToolSpec>,
}

/// One message of the conversation in a [`Prompt`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Message {
    /// A message from the user.
    #[doc(alias = "user")]
    #[non_exhaustive]
    Person {
        /// The text that the user wrote. If they attached files, it goes on to list those files,
        /// with the content of each text file.
        words: String,
        /// The attached images and PDFs, of the types that the model [accepts](Model::accepts).
        files: Vec<Upload>,
    },
    /// An earlier reply from the model.
    #[doc(alias = "assistant")]
    #[non_exhaustive]
    Model {
        /// The text of the reply.
        words: String,
        /// The tool calls in the reply, each with its result.
        calls: Vec<ToolCall>,
        /// The value that the model passed to [`Reply::carry`], or null if it passed none.
        carry: Value,
    },
}

/// A tool call that the model made in an earlier reply, together with its result. Every call has
/// exactly one result.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ToolCall {
    /// A unique id for the call, which comes from Enact and not from the provider.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// The call's arguments as a JSON object. The object is empty if the model sent anything else.
    pub arguments: Value,
    /// The text that the model reads as the call's result.
    pub result: String,
}

/// The definition of a tool as it is sent to a model.
#[doc(alias = "tool_definition")]
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ToolSpec {
    /// The name by which the model calls the tool.
    pub name: String,
    /// The description of what the tool does.
    pub description: String,
    /// The JSON Schema of the tool's arguments.
    pub schema: Value,
}

/// What a [`Model`] returns once its reply is complete: the tool calls, the token counts and the
/// reason why it stopped. The reply's text is streamed separately, through [`Words`].
///
/// ```
/// # use example_notes::*;
/// # #[tokio::main] async fn main() -> enact::Result<()> {
/// use enact::agent::{Agent, Reply};
/// use enact::{Caller, testing::ScriptedModel};
///
/// let reply = Reply::new().call("add-note", r#"{"text": "Buy milk"}"#).tokens(120, 15);
///
/// let model = ScriptedModel::new();
/// model.replies("I will add that.", reply).says("Done.");
/// let app = start_with(move |builder| {
///     builder.agent(Agent::new("helper", model.clone()).toolset("default"))
/// })
/// .await;
/// app.actions().prompt("helper", Caller::session(USER), "Remind me to buy milk.").await?;
///
/// let note: String = sqlx::query_scalar("select text from notes").fetch_one(app.pool()).await?;
/// assert_eq!(note, "Buy milk");
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Reply {
    /// The tool's name and the arguments' JSON text for each call.
    pub(super) calls: Vec<(String, String)>,
    pub(super) carry: Value,
    pub(super) tokens: Tokens,
    pub(super) stop_reason: StopReason,
}

/// The token counts of one reply.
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
    /// The reply reached its token limit.
    ///
    /// If the reply has tool calls, the last call may be incomplete, so Enact does not run that
    /// call and asks the model again. Otherwise the turn fails, and the user is told why.
    TokenLimit,
    /// The model or a content filter refused to answer.
    ///
    /// None of the reply's calls run, and the user is told why. Enact leaves the turn out of later
    /// prompts, because it would cause them to be refused as well.
    Refused,
}

impl Reply {
    /// Creates a reply with no tool calls. Such a reply ends the turn.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a tool call. `arguments` is the JSON text that the model wrote, and empty text counts
    /// as `{}`.
    pub fn call(mut self, name: impl Into<String>, arguments: impl fmt::Display) -> Self {
        self.calls.push((name.into(), arguments.to_string()));
        self
    }

    /// Attaches data that the provider needs to get back with this reply, such as signed reasoning.
    ///
    /// Enact stores the data with the conversation, and includes it in [`Message::Model`] in later
    /// prompts. The user is never shown it.
    #[doc(alias = "provider_metadata")]
    pub fn carry(self, carry: Value) -> Self {
        Self { carry, ..self }
    }

    /// Sets how many tokens the model read and wrote. `input` includes any cached tokens.
    #[doc(alias = "usage")]
    pub fn tokens(self, input: u64, output: u64) -> Self {
        Self { tokens: Tokens { input, output, ..self.tokens }, ..self }
    }

    /// Sets how many of the input tokens were read from the provider's prompt cache, and how many
    /// were written to that cache.
    pub fn cached_tokens(self, read: u64, written: u64) -> Self {
        Self { tokens: Tokens { cache_read: read, cache_write: written, ..self.tokens }, ..self }
    }

    /// Sets why the model stopped. The default is [`StopReason::Complete`].
    pub fn stop_reason(self, stop_reason: StopReason) -> Self {
        Self { stop_reason, ..self }
    }

    /// Returns the total size of the calls' names and arguments in bytes.
    pub(super) fn size_of_calls(&self) -> usize {
        self.calls.iter().map(|(name, arguments)| name.len() + arguments.len()).sum()
    }
}

/// The output to which a [`Model`] streams the text of its reply. See [`Model`] for an example.
#[doc(alias = "text", alias = "stream", alias = "sink")]
pub struct Words {
    /// The reply's text so far.
    pub(super) text: String,
    /// Cancelled when the text would exceed [`MAX_REPLY_BYTES`].
    pub(super) over_limit: CancellationToken,
    /// The requests for this reply whose tokens have yet to be recorded, oldest first. A request
    /// that the provider has turned away costs nothing, and is removed.
    pub(super) requests: Vec<RequestCost>,
    /// The span of the current request, to which a provider adds what only it knows.
    pub(super) span: OtelSpan,
    listener: Listener,
}

/// What is known about the cost of one request to a model.
#[derive(Default)]
pub(super) struct RequestCost {
    /// The name of the model that was asked.
    pub(super) model: String,
    /// The counts that the provider has reported so far.
    pub(super) tokens: Tokens,
    /// The size of the tool calls and the reasoning that have arrived.
    pub(super) other_bytes: usize,
    /// Whether the reply has arrived to its end, even if Enact could not use it.
    pub(super) is_whole: bool,
}

/// A callback that receives each piece of text, and whether that piece is the first.
type Listener = Box<dyn Fn(&str, bool) + Send + Sync>;

impl Words {
    /// Appends a piece of text to the reply, and streams it to the user.
    ///
    /// The turn fails if the text of one reply exceeds 256 KiB.
    #[doc(alias = "write", alias = "push_str")]
    pub fn say(&mut self, piece: &str) {
        if self.text.len() + piece.len() > MAX_REPLY_BYTES {
            self.over_limit.cancel();
        } else if !piece.is_empty() {
            (self.listener)(piece, self.text.is_empty());
            self.text.push_str(piece);
        }
    }

    /// Returns whether the user has seen no text yet, in which case the request can be retried.
    pub(super) fn is_blank(&self) -> bool {
        self.text.trim_start().is_empty()
    }

    /// Notes that a request is about to be sent to the model with this name.
    pub(super) fn begin_request(&mut self, model: &str) {
        self.requests.push(RequestCost { model: model.to_owned(), ..RequestCost::default() });
    }

    /// Notes that the request has failed, and that the same model is about to get another.
    #[cfg(feature = "providers")]
    pub(super) fn repeat_request(&mut self) {
        let Some(model) = self.requests.last().map(|failed| failed.model.clone()) else { return };
        self.forget_request_if_turned_away();
        self.begin_request(&model);
    }

    /// Updates what is known about the cost of the request that is under way.
    pub(super) fn report_cost(&mut self, tokens: Tokens, other_bytes: usize, is_whole: bool) {
        if let Some(request) = self.requests.last_mut() {
            request.tokens = tokens;
            request.other_bytes = other_bytes;
            request.is_whole = is_whole;
        }
    }

    /// Forgets the request that has just failed, unless the model had begun to answer it.
    pub(super) fn forget_request_if_turned_away(&mut self) {
        let has_text = !self.is_blank();
        self.requests.pop_if(|request| {
            // A gateway can report an outage as a reply that ends at once, without any counts.
            let was_counted = request.is_whole && request.tokens.input > 0;
            !has_text && request.other_bytes == 0 && !was_counted
        });
    }

    pub(super) fn new(listener: impl Fn(&str, bool) + Send + Sync + 'static) -> Self {
        Self {
            text: String::new(),
            over_limit: CancellationToken::new(),
            requests: Vec::new(),
            span: OtelSpan::none(),
            listener: Box::new(listener),
        }
    }
}

impl fmt::Debug for Words {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Words").finish_non_exhaustive()
    }
}

/// The error that a [`Model`] returns for a temporary failure, such as status 429, a 5xx status or
/// a lost connection.
///
/// If the reply has no text yet, Enact retries the request up to three times.
///
/// ```
/// # use example_notes::*;
/// # #[tokio::main] async fn main() -> enact::Result<()> {
/// use std::sync::atomic::{AtomicBool, Ordering};
/// use std::time::Duration;
///
/// use enact::Caller;
/// use enact::agent::{Agent, Busy, Model, Prompt, Reply, Words};
///
/// struct BusyOnce(AtomicBool);
///
/// impl Model for BusyOnce {
///     async fn reply(&self, _: &Prompt, output: &mut Words) -> enact::Result<Reply> {
///         if self.0.swap(false, Ordering::Relaxed) {
///             return Err(Busy::new("status 429", Some(Duration::from_millis(1))).into());
///         }
///         output.say("Hello.");
///         Ok(Reply::new())
///     }
/// }
///
/// let app =
///     start_with(|builder| builder.agent(Agent::new("helper", BusyOnce(true.into())))).await;
///
/// let turn = app.actions().prompt("helper", Caller::session(USER), "Say hello.").await?;
/// assert_eq!(turn.words(), "Hello.");
/// # Ok(()) }
/// ```
#[doc(alias = "transient", alias = "retryable", alias = "rate_limited")]
#[derive(Clone, Debug)]
pub struct Busy {
    cause: String,
    pub(super) retry_after: Option<Duration>,
    /// Whether the server reported an internal error, which a prompt can cause, as opposed to a
    /// lack of capacity.
    pub(super) may_be_the_prompts_fault: bool,
}

impl Busy {
    /// Creates the error. `cause` is logged, and `retry_after` is the wait that the provider asked
    /// for, if it asked for one.
    ///
    /// Without `retry_after`, Enact waits 0.5, 1.5 and 4.5 seconds before the three retries. If
    /// `retry_after` is longer than 30 seconds, the turn fails without a retry.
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

/// The error that a [`Model`] returns when the prompt does not fit its context window.
///
/// Enact then retries with a shorter prompt until the prompt fits. It leaves out the oldest turns
/// first, and then the data in the running turn's tool results. The turn fails if there is nothing
/// more to leave out.
///
/// ```
/// # use example_notes::*;
/// # #[tokio::main] async fn main() -> enact::Result<()> {
/// use enact::Caller;
/// use enact::agent::{Agent, ContextOverflow, Copilot, Model, Prompt, Reply, Words};
///
/// struct Small;
///
/// impl Model for Small {
///     async fn reply(&self, prompt: &Prompt, words: &mut Words) -> enact::Result<Reply> {
///         if prompt.messages.len() > 1 {
///             return Err(ContextOverflow::new("more than one message").into());
///         }
///         words.say("That fits.");
///         Ok(Reply::new())
///     }
/// }
///
/// let app = start_with(|builder| {
///     builder.agent(Agent::new("helper", Small)).copilot(Copilot::new("/copilot", "helper"))
/// })
/// .await;
/// let chat = app.chat("helper", Caller::session(USER));
/// chat.say("Hello.").await;
///
/// // The second turn overflows, so Enact retries it without the first turn.
/// let parts = chat.say("Hello again.").await;
/// assert!(parts.iter().any(|part| part["delta"] == "That fits."));
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct ContextOverflow {
    cause: String,
}

impl ContextOverflow {
    /// Creates the error. `cause` is the provider's own error, which is logged.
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
