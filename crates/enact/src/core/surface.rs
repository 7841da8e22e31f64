//! The ways in which a call can arrive: the [`Surface`] that is reported for the call, and the
//! [`EntryPoint`] that decides which actions it can reach.

use std::fmt;
use std::sync::Arc;

/// The way in which a call reached your app, such as HTTP, MCP or the command line.
///
/// A call has the surface of its [`Caller`](crate::Caller). A nested call from
/// [`Cx::run`](crate::Cx::run) reuses the outer call's caller, and so keeps its surface. A caller
/// that you build has `System` if it comes from `Caller::system` or `Caller::system_as`, `Console`
/// if it comes from `Caller::console`, and otherwise `Http`, even in a nested call.
///
/// ```
/// # use example_notes::*;
/// # #[tokio::main] async fn main() -> enact::Result<()> {
/// # let app = start().await; let actions = app.actions();
/// use enact::{Caller, Surface};
///
/// actions.run(Caller::system(), CountNotes {}).await?;
///
/// # let event = app.take_events().remove(0);
/// // A listener receives the call's event.
/// assert_eq!(event.surface(), Surface::System);
/// assert_eq!(event.surface().as_str(), "system");
/// # Ok(()) }
/// ```
#[doc(alias = "transport")]
#[doc(alias = "channel")]
#[doc(alias = "interface")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Surface {
    /// An HTTP request, to a generated route or to one of your app's own routes. A caller from
    /// `Caller::session`, `Caller::token` or `Caller::guest` also has this surface.
    Http,
    /// A command on the command line. The name is unrelated to the development console.
    #[doc(alias = "cli")]
    Console,
    /// A job that a worker has taken from the queue.
    #[doc(alias = "job")]
    Queue,
    /// A call by the app itself, for example from a webhook handler or a scheduled task.
    System,
    /// A tool call by one of your app's agents.
    Agent,
    /// A tool call by an MCP client.
    Mcp,
}

impl Surface {
    pub(crate) const ALL: [Self; 6] =
        [Self::Http, Self::Console, Self::Queue, Self::System, Self::Agent, Self::Mcp];

    /// Returns the surface's name in lower case, such as `http`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Http => "http",
            Self::Console => "console",
            Self::Queue => "queue",
            Self::System => "system",
            Self::Agent => "agent",
            Self::Mcp => "mcp",
        }
    }
}

impl fmt::Display for Surface {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// How a call entered the pipeline. This decides where the action must be exposed for the call to
/// pass the exposure check.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum EntryPoint {
    /// The app's own code, its custom routes and the command line, which can reach every action.
    AppCode,
    /// The HTTP route that Enact generates for an action.
    GeneratedRoute,
    /// A tool call by an agent.
    Agent {
        /// The agent's toolsets. The action must be in one of them.
        toolsets: Arc<[String]>,
        /// Whether a user is present who can be shown a confirmation card, as in a conversation
        /// that Enact's own agent loop is running.
        can_ask_user: bool,
    },
    /// A tool call by an MCP client.
    Mcp,
    /// An MCP client's request for a resource or a prompt.
    McpContent,
    /// A REST route that the action declares.
    RestRoute,
}

impl EntryPoint {
    /// Returns `true` if the call comes from an MCP client.
    pub(crate) fn is_mcp(&self) -> bool {
        matches!(self, Self::Mcp | Self::McpContent)
    }

    /// Returns whether a model writes the input of calls that enter this way.
    pub(crate) fn is_for_models(&self) -> bool {
        matches!(self, Self::Agent { .. }) || self.is_mcp()
    }

    /// Returns whether a user is present who can be shown a confirmation card.
    pub(crate) fn can_ask_user(&self) -> bool {
        matches!(self, Self::Agent { can_ask_user: true, .. })
    }

    /// Returns the entry point of an agent that has one toolset and no user to ask.
    #[cfg(feature = "testing")]
    pub(crate) fn toolset(name: &str) -> Self {
        Self::Agent { toolsets: [name.to_owned()].into(), can_ask_user: false }
    }
}
