use std::env;

use enact::Builder;
use enact::agent::{Agent, Copilot, Provider};

use crate::app::Invoicing;

/// Adds the copilot, if the environment names a model.
pub fn add(builder: Builder<Invoicing>) -> Builder<Invoicing> {
    let (Ok(url), Ok(name)) = (env::var("MODEL_URL"), env::var("MODEL")) else {
        return builder;
    };

    let mut model = Provider::compatible(&url, &name);
    if let Ok(key) = env::var("MODEL_KEY") {
        model = model.key(&key);
    }

    let agent = Agent::new("assistant", model)
        .instructions("You help a company with its invoices. Look an id up, and never guess it.")
        .toolset("default");

    builder.agent(agent).copilot(Copilot::new("/companies/{company}/copilot", "assistant"))
}
