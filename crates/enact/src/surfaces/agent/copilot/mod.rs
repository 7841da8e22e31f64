//! The copilot, which serves an agent over HTTP and stores each user's conversations.
//!
//! `routes` passes a request to `handler`, and `request` and `sent_files` parse its body.
//! `conversation` and `list` open the conversation that the request names. `turn_start` checks the
//! request against that conversation and takes its lease. `stored_turn` then runs and saves the
//! turn, while `turn_stream` delivers its output to the browser. `transcript` shows a stored
//! conversation again after a page reload, and `ending` explains a turn that did not finish.

mod answers;
mod conversation;
mod ending;
mod handler;
mod list;
mod page;
pub(super) mod replacement;
pub(crate) mod request;
mod routes;
mod sent_files;
mod stored_turn;
mod transcript;
mod turn_start;
mod turn_stream;
mod views;

use std::fmt;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::request::Parts;

#[cfg(feature = "testing")]
pub(crate) use self::conversation::send_test_message;
use self::page::Page;
pub(crate) use self::routes::{paths, router};
pub(super) use self::stored_turn::StoredTurn;
pub(super) use self::turn_stream::RunningTurns;
use super::part::DataPart;
use crate::base::error::Result;
use crate::core::app::App;
use crate::core::caller::Caller;
use crate::core::id::{Record, RecordIds};
use crate::features::rate_limit::RateLimiter;

/// Anonymous callers can create new sessions at will, so they also share one rate limit, which is
/// this many times the limit for one user.
const GUEST_RATE_LIMIT_FACTOR: u32 = 10;

/// A function that returns the session id of an anonymous caller.
type GuestHook = Box<dyn Fn(&Parts) -> Option<String> + Send + Sync>;
/// A function that was passed to [`Copilot::after_turn`].
type AfterTurn<A> =
    Box<dyn Fn(Caller<A>) -> BoxFuture<'static, Result<Vec<DataPart>>> + Send + Sync>;

/// A chat assistant's HTTP routes, which serve an [`Agent`](super::Agent) to the AI SDK's `useChat`
/// hook and store each user's conversation. [`Builder::copilot`](crate::Builder::copilot) adds a
/// copilot to the app.
///
/// ```
/// # use example_notes::*;
/// # #[tokio::main] async fn main() -> enact::Result<()> {
/// use enact::agent::{Agent, Copilot};
/// use enact::{Caller, testing::ScriptedModel};
///
/// let model = ScriptedModel::new();
/// model.says("Hello.");
///
/// let app = start_with(move |builder| {
///     builder
///         .agent(Agent::new("helper", model.clone()).toolset("default"))
///         .copilot(Copilot::new("/copilot", "helper"))
/// })
/// .await;
///
/// // `chat` returns the parts of the stream that a browser would receive.
/// let parts = app.chat("helper", Caller::session(USER)).say("Say hello.").await;
/// assert!(parts.iter().any(|part| part["delta"] == "Hello."));
/// # Ok(()) }
/// ```
///
/// | Request | What the request does |
/// |---|---|
/// | `POST {path}` | Sends the user's message, or answers to confirmation cards and forms. The response streams the turn. |
/// | `GET {path}` | Returns the conversation's messages. |
/// | `DELETE {path}` | Deletes the conversation, so that the next message starts a new one. |
/// | `GET {path}/{any}/stream` | Replays the running turn from its start. |
/// | `POST {path}/stop` | Ends the running turn. |
///
/// [`several_conversations`](Self::several_conversations) and [`attachments`](Self::attachments)
/// add more routes. All of them accept a session together with its CSRF token. They never accept a
/// bearer token.
#[doc(alias = "chat", alias = "chatbot", alias = "assistant")]
#[must_use]
pub struct Copilot<A: App> {
    pub(super) path: String,
    pub(super) agent: String,
    pub(super) subject: Option<Subject>,
    /// The hook that identifies anonymous callers, if the copilot admits them.
    pub(super) guest: Option<GuestHook>,
    pub(super) pages: Vec<Page>,
    /// Whether a user can have conversations besides the default one.
    pub(super) has_list: bool,
    pub(super) accepts_attachments: bool,
    after_turn: Vec<AfterTurn<A>>,
    /// The rate limit for each user or anonymous session.
    user_rate_limit: RateLimiter,
    /// The rate limit that all the anonymous callers in a tenant share.
    guest_rate_limit: RateLimiter,
    max_characters: usize,
    keep_alive: Duration,
}

/// The kind of record that a copilot's conversations are about. See [`Copilot::subject`].
pub(super) struct Subject {
    /// The name of the path parameter that contains the record's id.
    pub(super) parameter: &'static str,
    parse: fn(&str) -> Option<RecordIds>,
}

impl<A: App> Copilot<A> {
    /// Creates a copilot that serves the agent named `agent` at `path`, such as
    /// `/teams/{team}/copilot`.
    pub fn new(path: &str, agent: &str) -> Self {
        let copilot = Self {
            path: path.to_owned(),
            agent: agent.to_owned(),
            subject: None,
            guest: None,
            pages: Vec::new(),
            has_list: false,
            accepts_attachments: false,
            after_turn: Vec::new(),
            user_rate_limit: RateLimiter::new(0),
            guest_rate_limit: RateLimiter::new(0),
            max_characters: 4_000,
            keep_alive: Duration::from_secs(15),
        };
        copilot.budget(60)
    }

    /// Lets each user have several conversations, each with a title. By default, a user has one.
    ///
    /// | Request | What the request does |
    /// |---|---|
    /// | `GET {path}/conversations` | Lists the user's conversations. `?search=` filters them by title. |
    /// | `POST {path}/conversations` | Starts a conversation, and returns its id. |
    /// | `PATCH {path}/conversations/{id}` | Changes a conversation's `title`. |
    /// | `DELETE {path}/conversations/{id}` | Deletes a conversation. |
    ///
    /// A request to the copilot's other routes names a conversation with `?conversation={id}`, and
    /// otherwise uses the user's default conversation. This adds two columns to one of Enact's
    /// tables.
    #[doc(alias = "threads", alias = "history", alias = "chats")]
    pub fn several_conversations(self) -> Self {
        Self { has_list: true, ..self }
    }

    /// Lets a user attach images, PDFs and text files to a message. By default, files are ignored.
    ///
    /// A message can have five files of up to 5 MiB each, and 10 MiB in all. A file that the model
    /// does not [accept](super::Model::accepts) is refused. The model can pass an attached file to
    /// an action that has an [`Upload`](crate::Upload) field, if that action names one of the
    /// agent's [toolsets](crate::Declare::toolset).
    ///
    /// Anyone may have written a file, so a conversation that has one is treated as if it had read
    /// [untrusted output](crate::Declare::untrusted_output).
    ///
    /// This adds the table `enact_attachments` and the route `GET {path}/attachments/{id}`.
    #[doc(alias = "files", alias = "uploads", alias = "images")]
    pub fn attachments(self) -> Self {
        Self { accepts_attachments: true, ..self }
    }

    /// Ties each conversation to one record of the type `T`, whose id is the path parameter named
    /// `parameter`, as in `/tickets/{ticket}/copilot`.
    ///
    /// Enact looks the id up like any [`Id`](crate::Id), so the user must be allowed to use the
    /// record. Each record has separate conversations. In every tool that has an input field named
    /// `parameter`, Enact sets that field to the record's id. The model is told that the
    /// conversation has a subject, but not which record it is.
    pub fn subject<T: Record>(self, parameter: &'static str) -> Self {
        Self { subject: Some(Subject { parameter, parse: RecordIds::parse::<T> }), ..self }
    }

    /// Lets anonymous callers use the copilot, with a separate conversation for each anonymous
    /// session.
    ///
    /// `session` returns the id of the request's anonymous session, which must be as hard to guess
    /// as any other session id. If it returns `None`, the caller is told to sign in. If the copilot
    /// runs in a tenant, the tenant must [admit anonymous callers](crate::Tenant::admits_guests)
    /// too.
    #[doc(alias = "anonymous")]
    pub fn admit_guests(
        self,
        session: impl Fn(&Parts) -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        Self { guest: Some(Box::new(session)), ..self }
    }

    /// Declares a page of your app, so that the model can be told when the user is on that page.
    ///
    /// `path` is the page's pattern, such as `/teams/{team}/tasks/{task}`. `route` is your name for
    /// the page, such as `task-details`, and `component` names what the page shows, such as
    /// `TaskEditor`.
    ///
    /// A request reports the user's page with `"page": {"path": …}` in its body. If that path
    /// matches the pattern, the model is told "The person is on the page task-details, which shows
    /// TaskEditor." The model never gets the values in the path. The tenant's parameter matches
    /// only the request's own tenant. If the request also sends `page.component`, that must equal
    /// `component`.
    pub fn page(mut self, path: &str, route: &str, component: &str) -> Self {
        self.pages.push(Page {
            path: path.to_owned(),
            route: route.to_owned(),
            component: component.to_owned(),
        });
        self
    }

    /// Adds your own [`DataPart`]s to the end of each turn's stream, such as the user's remaining
    /// credit.
    ///
    /// The parts are not stored with the conversation. If `parts` returns an error, Enact logs the
    /// error and ends the stream without those parts.
    pub fn after_turn<F>(mut self, parts: impl Fn(Caller<A>) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Vec<DataPart>>> + Send + 'static,
    {
        self.after_turn.push(Box::new(move |caller| parts(caller).boxed()));
        self
    }

    /// Sets the rate limit, in requests per minute for each user. The default is 60.
    ///
    /// The limit applies to messages and answers, and separately to downloads of attached files and
    /// to all other requests. All the anonymous callers in a tenant together get ten times the
    /// limit. Unless you use `Builder::redis`, each process counts requests separately.
    #[doc(alias = "rate_limit", alias = "throttle")]
    pub fn budget(self, requests: u32) -> Self {
        let requests_of_all_guests = requests.saturating_mul(GUEST_RATE_LIMIT_FACTOR);
        let guest_rate_limit = RateLimiter::new(requests_of_all_guests);
        Self { user_rate_limit: RateLimiter::new(requests), guest_rate_limit, ..self }
    }

    /// Sets the maximum number of characters in one message from the user. The default is 4,000.
    pub fn max_characters(self, characters: usize) -> Self {
        Self { max_characters: characters, ..self }
    }

    /// Sets how long a stream may be silent before Enact sends a server-sent events comment, so
    /// that proxies do not close the connection.
    ///
    /// The default is 15 seconds. The value is clamped to between 1 millisecond and 1 hour.
    #[doc(alias = "heartbeat")]
    pub fn keep_alive(self, silence: Duration) -> Self {
        Self {
            keep_alive: silence.clamp(Duration::from_millis(1), Duration::from_hours(1)),
            ..self
        }
    }
}

impl<A: App> fmt::Debug for Copilot<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Copilot")
            .field("path", &self.path)
            .field("agent", &self.agent)
            .finish_non_exhaustive()
    }
}
