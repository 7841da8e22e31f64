//! [`Approvals`], the settings for an app's approval requests.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::view::ApprovalRequest;

/// The text in a page's URL that is replaced by a request's id.
pub(super) const ID_PLACEHOLDER: &str = "{id}";

/// The longest time for which a request can wait or be kept. It stops a date from overflowing.
const LONGEST: Duration = Duration::from_hours(10 * 366 * 24);

type Listener = Arc<dyn Fn(ApprovalRequest) -> BoxFuture<'static, ()> + Send + Sync>;

/// The settings for approval requests. Pass them to [`Builder::approvals`](crate::Builder::approvals).
///
/// ```
/// use std::time::Duration;
///
/// use enact::approval::Approvals;
///
/// let approvals = Approvals::new()
///     .expires_in(Duration::from_hours(24))
///     .on_request(|request| async move {
///         println!("{} Answer at {}", request.card().title(), request.url());
///     });
/// ```
#[derive(Clone)]
#[must_use]
pub struct Approvals {
    pub(super) lifetime: Duration,
    pub(super) retention: Duration,
    pub(super) max_pending: usize,
    pub(super) page: Option<String>,
    pub(super) stylesheet: Option<String>,
    pub(super) listeners: Vec<Listener>,
}

impl Default for Approvals {
    fn default() -> Self {
        Self {
            lifetime: Duration::from_hours(3 * 24),
            retention: Duration::from_hours(30 * 24),
            max_pending: 50,
            page: None,
            stylesheet: None,
            listeners: Vec::new(),
        }
    }
}

impl Approvals {
    /// Creates the default settings. Each method's documentation gives its default.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets how long a request waits for a second person, or for the user of a queued turn. The
    /// default is three days.
    ///
    /// A user who is present, in a copilot or at an MCP client, has
    /// [`Limits::answer_time`](crate::Limits::answer_time) instead.
    #[doc(alias = "ttl", alias = "lifetime")]
    pub fn expires_in(self, lifetime: Duration) -> Self {
        Self { lifetime: lifetime.min(LONGEST), ..self }
    }

    /// Sets how long a request and its result are kept after the request has ended, before
    /// [`Actions::prune`](crate::Actions::prune) deletes them. The default is 30 days.
    #[doc(alias = "retention")]
    pub fn keep_for(self, retention: Duration) -> Self {
        Self { retention: retention.min(LONGEST), ..self }
    }

    /// Sets how many requests of one user can be pending at once. The minimum is 1, and the default
    /// is 50.
    ///
    /// A further call ends with the refusal `enact-too-many-approvals` and the status 429. Callers
    /// without a user share one allowance in each tenant. The cards in a copilot conversation do not
    /// count, because a conversation has a limit of its own.
    pub fn max_pending(self, requests: usize) -> Self {
        Self { max_pending: requests.max(1), ..self }
    }

    /// Replaces Enact's page for a request with a page of your own, such as `/inbox/{id}`.
    ///
    /// `url` is an absolute URL, or a path below the app's public URL. Enact replaces `{id}` in it
    /// with the request's id, and gives the result to callers. Your page reads and answers the
    /// request through the JSON routes.
    pub fn page(self, url: &str) -> Self {
        Self { page: Some(url.trim().to_owned()), ..self }
    }

    /// Adds a stylesheet from your app's own origin to Enact's pages, after their own styles.
    pub fn stylesheet(self, path: &str) -> Self {
        Self { stylesheet: Some(path.trim().to_owned()), ..self }
    }

    /// Registers a listener that receives each request when it starts to wait for a person. Use it
    /// to send an email or a chat message with the request's URL.
    ///
    /// The listener runs in the background after the request has been stored, and is not run again
    /// if it fails or the process dies. It does not receive a repeat of a pending call, or a card
    /// that a copilot is showing.
    #[doc(alias = "notify", alias = "listen", alias = "event")]
    pub fn on_request<F>(
        mut self,
        listener: impl Fn(ApprovalRequest) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        self.listeners.push(Arc::new(move |request| listener(request).boxed()));
        self
    }
}

impl fmt::Debug for Approvals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Approvals")
            .field("expires_in", &self.lifetime)
            .field("keep_for", &self.retention)
            .field("max_pending", &self.max_pending)
            .field("page", &self.page)
            .finish_non_exhaustive()
    }
}
