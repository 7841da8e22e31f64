//! An agent on a route, with a stored conversation for each person.

mod conversation;
mod live;
mod page;
pub(super) mod replacement;
pub(crate) mod request;
mod routes;
mod stored_turn;
mod transcript;
mod views;

use std::fmt;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::request::Parts;

#[cfg(feature = "testing")]
pub(crate) use self::conversation::converse;
pub(super) use self::live::Running;
use self::page::Page;
pub(crate) use self::routes::{paths, router};
pub(super) use self::stored_turn::StoredTurn;
use super::part::DataPart;
use crate::base::error::Result;
use crate::core::app::App;
use crate::core::caller::Caller;
use crate::core::id::{Record, RecordIds};
use crate::features::rate_limit::RateLimiter;

/// Guests can make new sessions at will, so together they get this many people's budget.
const PEOPLE_THAT_GUESTS_COUNT_AS: u32 = 10;

type GuestHook = Box<dyn Fn(&Parts) -> Option<String> + Send + Sync>;
type AfterTurn<A> =
    Box<dyn Fn(Caller<A>) -> BoxFuture<'static, Result<Vec<DataPart>>> + Send + Sync>;

/// A route that serves an [`Agent`](super::Agent) to the AI SDK's `useChat`.
/// [`Builder::copilot`](crate::Builder::copilot) adds one.
///
/// | Request | Does |
/// |---|---|
/// | `POST {path}` | takes the person's words or their answers, and streams the turn |
/// | `GET {path}` | gives the transcript |
/// | `DELETE {path}` | starts afresh |
/// | `GET {path}/{any}/stream` | replays a running turn from its start |
/// | `POST {path}/stop` | ends a running turn |
///
/// It takes a session with its CSRF token, and never a bearer token.
#[must_use]
pub struct Copilot<A: App> {
    pub(super) path: String,
    pub(super) agent: String,
    pub(super) subject: Option<Subject>,
    pub(super) guest: Option<GuestHook>,
    pub(super) pages: Vec<Page>,
    after_turn: Vec<AfterTurn<A>>,
    budget: RateLimiter,
    guest_rate_limit: RateLimiter,
    max_characters: usize,
    keep_alive: Duration,
}

pub(super) struct Subject {
    pub(super) parameter: &'static str,
    parse: fn(&str) -> Option<RecordIds>,
}

impl<A: App> Copilot<A> {
    /// Serves the agent of this name at `path`, such as `/teams/{team}/copilot`.
    pub fn new(path: &str, agent: &str) -> Self {
        let copilot = Self {
            path: path.to_owned(),
            agent: agent.to_owned(),
            subject: None,
            guest: None,
            pages: Vec::new(),
            after_turn: Vec::new(),
            budget: RateLimiter::new(0),
            guest_rate_limit: RateLimiter::new(0),
            max_characters: 4_000,
            keep_alive: Duration::from_secs(15),
        };
        copilot.budget(60)
    }

    /// The path's `parameter` is the id of a `T`, as in `/tickets/{ticket}/copilot`.
    ///
    /// It is looked up like any [`Id`](crate::Id), each record has conversations of its own, and the
    /// field of that name is fixed in every tool. The model is told that there is one, and not which.
    pub fn subject<T: Record>(self, parameter: &'static str) -> Self {
        Self { subject: Some(Subject { parameter, parse: RecordIds::parse::<T> }), ..self }
    }

    /// Lets guests in. `session` gives the id of a guest's session, which must be as hard to guess
    /// as any session's. Without one, the guest is told to sign in. In a tenant, that must
    /// [admit guests](crate::Tenant::admits_guests) too.
    pub fn admit_guests(
        self,
        session: impl Fn(&Parts) -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        Self { guest: Some(Box::new(session)), ..self }
    }

    /// A page that a request can say the person is on, with `"page": {"path": …}`.
    ///
    /// The model is told `route` and `component`, and never the values in the path.
    pub fn page(mut self, path: &str, route: &str, component: &str) -> Self {
        self.pages.push(Page {
            path: path.to_owned(),
            route: route.to_owned(),
            component: component.to_owned(),
        });
        self
    }

    /// Adds parts of the app's own at the end of each stream, such as the credit that is left. They
    /// are not stored. If it fails, that is reported and the stream ends without them.
    pub fn after_turn<F>(mut self, parts: impl Fn(Caller<A>) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Vec<DataPart>>> + Send + 'static,
    {
        self.after_turn.push(Box::new(move |caller| parts(caller).boxed()));
        self
    }

    /// How many messages and answers a person may send in a minute, and apart from those, how many
    /// reloads, resumes and deletions. The default is 60. A tenant's guests together get ten times as
    /// many.
    /// Without `Builder::redis`, each process counts for itself.
    pub fn budget(self, requests: u32) -> Self {
        let of_all_guests = RateLimiter::new(requests.saturating_mul(PEOPLE_THAT_GUESTS_COUNT_AS));
        Self { budget: RateLimiter::new(requests), guest_rate_limit: of_all_guests, ..self }
    }

    /// The most characters in one message. The default is 4,000.
    pub fn max_characters(self, characters: usize) -> Self {
        Self { max_characters: characters, ..self }
    }

    /// After how much silence a stream gets a comment, to keep proxies from closing it. The default
    /// is 15 seconds.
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
