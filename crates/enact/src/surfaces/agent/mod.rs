//! Agents: a model that acts as one person, with that person's actions as its tools.
//!
//! | To | See |
//! |---|---|
//! | describe one | [`Agent`], [`Tool`] |
//! | give it a model | `Provider` with the `providers` feature, or a [`Model`] of your own |
//! | serve it to the AI SDK's `useChat` | [`Copilot`] |
//! | prompt it from code | [`Actions::prompt`] |
//! | use its tools in a loop of your own | [`Actions::toolbox`] |
//!
//! ```
//! # mod notes { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/notes.rs")); } use notes::*;
//! use enact::agent::{Agent, Copilot, Provider};
//!
//! # fn add(builder: enact::Builder<Notes>) -> enact::Builder<Notes> {
//! let model = Provider::compatible("http://127.0.0.1:8080/v1/", "my-model");
//! let helper = Agent::new("helper", model).instructions("You keep the notes tidy.").toolset("default");
//! builder.agent(helper).copilot(Copilot::new("/copilot", "helper"))
//! # }
//! ```

// What an app declares, and the check of it.
mod declare;
mod model;
#[cfg(feature = "providers")]
mod provider;
mod tool;
mod validation;

// The loop.
mod exchange;
mod failure;
mod history;
mod model_request;
mod part;
mod search;
mod toolbox;
mod turn;

#[cfg(feature = "cli")]
pub(crate) mod check_model_command;
pub(crate) mod copilot;
#[cfg(feature = "cli")]
mod model_check;
mod queued_turn;

use std::sync::Arc;

use serde_json::{Map, Value};

pub use self::copilot::Copilot;
#[cfg(feature = "testing")]
pub(crate) use self::copilot::converse;
pub use self::declare::{Agent, Usage};
pub use self::model::{
    Busy, ContextOverflow, Message, Model, Prompt, Reply, StopReason, ToolCall, ToolSpec, Words,
};
pub use self::part::DataPart;
#[cfg(feature = "providers")]
pub use self::provider::{Provider, ReasoningEffort};
pub use self::tool::Tool;
pub use self::toolbox::{ToolResult, Toolbox};
pub use self::turn::Prompted;
use self::turn::Turn;
use crate::base::error::Error;
use crate::base::error::call_error::CallError;
use crate::core::actions::Actions;
use crate::core::app::App;
use crate::core::builder::Builder;
use crate::core::caller::Caller;
use crate::core::checked_app::CheckedApp;
use crate::core::extension::Extension;
use crate::core::finding::Finding;
use crate::features::rate_limit;
use crate::web::routes::RouteSource;

pub(crate) fn install<A: App>(builder: &mut Builder<A>) {
    builder.extensions.install(Agents::<A>::default());
    builder.add_routes(RouteSource { paths: copilot::paths, router: Some(copilot::router) });
    queued_turn::job_kind().register(builder);
}

/// All of an app's agents, and the routes that serve them.
pub(crate) struct Agents<A: App> {
    agents: Vec<Arc<Agent<A>>>,
    pub(crate) copilots: Vec<Arc<Copilot<A>>>,
    running: Arc<copilot::Running>,
}

impl<A: App> Agents<A> {
    pub(crate) fn expect(&self, name: &str) -> Result<&Arc<Agent<A>>, Error> {
        self.named(name).ok_or_else(|| {
            Error::other(format!("there is no agent `{name}`. Add it with `.agent(…)`"))
        })
    }

    #[cfg(feature = "cli")]
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.agents.iter().map(|agent| agent.name.as_str())
    }

    fn named(&self, name: &str) -> Option<&Arc<Agent<A>>> {
        self.agents.iter().find(|agent| agent.name == name)
    }
}

impl<A: App> Extension<A> for Agents<A> {
    fn check(&self, app: &CheckedApp<A>) -> Vec<Finding> {
        self.review(&app.runtime.catalog, &app.runtime.catalog.settings)
    }

    fn production_warnings(&self, app: &CheckedApp<A>) -> Vec<String> {
        let has_rate_limits = !self.copilots.is_empty();
        rate_limit::production_warning(app).filter(|_| has_rate_limits).into_iter().collect()
    }

    fn record_exposure(&self, snapshot: &mut Map<String, Value>) {
        snapshot.insert("agents".to_owned(), self.exposure().into());
    }
}

impl<A: App> Default for Agents<A> {
    fn default() -> Self {
        Self { agents: Vec::new(), copilots: Vec::new(), running: Arc::default() }
    }
}

impl<A: App> Builder<A> {
    /// Adds an agent.
    pub fn agent(mut self, agent: Agent<A>) -> Self {
        self.extensions.get_mut::<Agents<A>>().agents.push(Arc::new(agent));
        self
    }

    /// Serves an agent on a route, among those of [`Actions::http`].
    pub fn copilot(mut self, copilot: Copilot<A>) -> Self {
        self.extensions.get_mut::<Agents<A>>().copilots.push(Arc::new(copilot));
        self
    }
}

impl<A: App> Actions<A> {
    /// Runs one turn of an agent as `caller`.
    ///
    /// Nothing is stored and nobody can be asked, so it has no tool that needs a card, and shows no
    /// form.
    pub async fn prompt(
        &self,
        agent: &str,
        caller: Caller<A>,
        words: &str,
    ) -> Result<Prompted, CallError> {
        Turn::alone(self.toolbox(agent, caller).await?, words).await
    }

    /// An agent's tools as `caller` has them, for a loop of the app's own.
    pub async fn toolbox(&self, agent: &str, caller: Caller<A>) -> Result<Toolbox<A>, CallError> {
        Ok(Toolbox::open(&self.runtime, self.agents(), agent, caller).await?.0)
    }

    fn agents(&self) -> &Agents<A> {
        self.extensions.get()
    }
}
