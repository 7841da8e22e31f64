use std::fmt;
use std::sync::Arc;

/// Where a call arrives. A nested call keeps the surface of the call that made it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Surface {
    /// A route, generated or the app's own.
    Http,
    /// The command line.
    Console,
    /// A queued run.
    Queue,
    /// The app itself: a webhook, a schedule.
    System,
    /// A tool call of one of the app's agents.
    Agent,
    /// A tool call of an MCP client.
    Mcp,
}

impl Surface {
    pub(crate) const ALL: [Self; 6] =
        [Self::Http, Self::Console, Self::Queue, Self::System, Self::Agent, Self::Mcp];

    /// The surface's name in lower case.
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

/// The way in that a call took, which decides what the action must have exposed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum EntryPoint {
    /// The app's own code, its own routes and the command line, which reach every action.
    AppCode,
    GeneratedRoute,
    Agent {
        toolsets: Arc<[String]>,
        /// It is Enact's own loop, in a conversation that a person is watching.
        can_ask_user: bool,
    },
    Mcp,
}

impl EntryPoint {
    pub(crate) fn is_for_models(&self) -> bool {
        matches!(self, Self::Agent { .. } | Self::Mcp)
    }

    pub(crate) fn can_ask_user(&self) -> bool {
        matches!(self, Self::Agent { can_ask_user: true, .. })
    }

    #[cfg(feature = "testing")]
    pub(crate) fn toolset(name: &str) -> Self {
        Self::Agent { toolsets: [name.to_owned()].into(), can_ask_user: false }
    }
}
