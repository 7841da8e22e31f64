//! The board's copilot: an agent that can call the board's actions, and the route that serves it.

use enact::Builder;
use enact::agent::{Agent, Copilot, Provider, TokenBudget};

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
    let agent = match provider(settings) {
        Some(provider) => Agent::new(NAME, provider),
        None => Agent::new(NAME, Tour),
    };

    let agent: Agent<Board> =
        agent.instructions(INSTRUCTIONS).toolset("default").summarize_history();
    agent.instructions_from(async |cx| {
        // The provider caches the prompt until this text changes, so the text gives the time only
        // to the hour.
        let hour = cx.now().format("%A %F, in the hour after %H:00");
        Ok(format!("It is {hour} UTC. The team's zone is {}.", cx.tenant()?.timezone))
    })
}

/// Returns the provider that the settings name, if they name one.
fn provider(settings: &Settings) -> Option<Provider> {
    let [name, url] = settings.model();
    Some(match (name, url) {
        (None, None) => return None,
        // A server that has only one model, such as llama.cpp, accepts any model name.
        (name, Some(url)) => Provider::compatible(url, name.unwrap_or("default"))
            .media_types(settings.model_media_types.split(',')),
        (Some(name), None) if name.starts_with("claude") => Provider::anthropic(name),
        (Some(name), None) if name.starts_with("gemini") => Provider::gemini(name),
        (Some(name), None) => Provider::openai(name),
    })
}

/// Records the tokens that each team uses, and limits them if the settings have a budget.
pub fn with_budget(builder: Builder<Board>, settings: &Settings) -> Builder<Board> {
    match settings.daily_tokens {
        Some(tokens) => {
            let budget = TokenBudget::new().tenant_per_day(tokens);
            builder.token_budget(move |_| async move { Ok(budget) })
        }
        None => builder.record_token_usage(),
    }
}

/// Builds the chat route that serves the agent, with a rate limit for each user.
pub fn copilot(settings: &Settings) -> Copilot<Board> {
    Copilot::new("/teams/{team}/copilot", NAME)
        .several_conversations()
        .attachments()
        .budget(settings.rate_limit)
}
