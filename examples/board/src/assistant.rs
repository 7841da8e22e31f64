//! The board's copilot: an agent that can call the board's actions, and the route that serves it.

use enact::agent::{Agent, Copilot, Provider};

use super::app::Board;
use super::tour::Tour;
use crate::settings::Settings;

const NAME: &str = "copilot";

const INSTRUCTIONS: &str = "You help a team with its task board. Answer briefly, in the person's \
    language. Look a task up before you change it, and never guess an id. For counts and trends, \
    use task-stats.";

/// Builds the agent, using the model from the settings. If no model is set, the agent uses the
/// scripted [`Tour`].
pub fn agent(settings: &Settings) -> Agent<Board> {
    let [name, url] = settings.model();
    let agent = match (name, url) {
        (None, None) => Agent::new(NAME, Tour),
        // A server that has only one model, such as llama.cpp, accepts any model name.
        (name, Some(url)) => Agent::new(NAME, Provider::compatible(url, name.unwrap_or("default"))),
        (Some(name), None) if name.starts_with("claude") => {
            Agent::new(NAME, Provider::anthropic(name))
        }
        (Some(name), None) if name.starts_with("gemini") => {
            Agent::new(NAME, Provider::gemini(name))
        }
        (Some(name), None) => Agent::new(NAME, Provider::openai(name)),
    };
    let agent: Agent<Board> = agent.instructions(INSTRUCTIONS).toolset("default");
    agent.instructions_from(async |cx| {
        // The provider caches the prompt until this text changes, so the text gives the time only
        // to the hour.
        let hour = cx.now().format("%A %F, in the hour after %H:00");
        Ok(format!("It is {hour} UTC. The team's zone is {}.", cx.tenant()?.timezone))
    })
}

/// Builds the chat route that serves the agent, with a rate limit for each user.
pub fn copilot(settings: &Settings) -> Copilot<Board> {
    Copilot::new("/teams/{team}/copilot", NAME).budget(settings.rate_limit)
}
