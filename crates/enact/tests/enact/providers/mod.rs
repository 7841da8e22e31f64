//! Tests the clients for hosted models and for OpenAI-compatible servers.

mod check_model;
mod endings;
mod fallbacks;
mod files;
mod formats;
mod histories;
mod limits;
mod llama;
mod mock;
mod requests;
mod rules;
mod streams;
mod token_usage;

use std::sync::{Arc, Mutex};

use enact::CallError;
use enact::agent::{Agent, Copilot, Provider, Usage};
use enact::prelude::*;
use serde_json::{Value, json};

pub use self::formats::{Api, Said};
pub use self::mock::Mock;
use crate::assistant::*;
use crate::desk::*;

/// Search the archive.
#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Archive;

crate::open_action! {
    Archive: Read => (), |action| action.toolset("rare"),
    async fn handle(self, _: &Cx<Desk>) -> Result<()> {
        Ok(())
    }
}

/// A desk whose copilot uses a mock provider.
struct MockedDesk {
    desk: Assisted,
    mock: Mock,
    usages: Arc<Mutex<Vec<Usage>>>,
}

async fn start_mocked(api: Api) -> MockedDesk {
    start_mocked_with(api, |provider| provider, |agent| agent).await
}

async fn start_mocked_with(
    api: Api,
    configure_provider: impl FnOnce(Provider) -> Provider,
    configure_agent: impl Fn(Agent<Desk>) -> Agent<Desk> + Send + Sync + 'static,
) -> MockedDesk {
    let (mock, usages) = (Mock::start(api).await, Arc::<Mutex<Vec<_>>>::default());
    let (provider, recorded) = (configure_provider(mock.provider()), usages.clone());

    let agent = move |_| {
        let recorded = recorded.clone();
        let agent = Agent::new("helper", provider.clone()).instructions("Help.").toolset("default");
        configure_agent(agent.on_usage(move |usage| {
            recorded.lock().unwrap().push(usage);
            async {}
        }))
    };
    let page = |copilot: Copilot<Desk>| copilot.page("/settings", "settings", "SettingsPage");
    MockedDesk {
        desk: assisted_with(agent, page, |builder| builder.add::<Archive>()).await,
        mock,
        usages,
    }
}

impl MockedDesk {
    /// Runs a turn from code and not over HTTP, so that the test can see the cause of a failure.
    async fn prompt(&self) -> Result<String, CallError> {
        self.desk.actions().prompt("helper", editor(), "Go.").await.map(|it| it.words().to_owned())
    }

    async fn say(&self, text: &str) -> Parts {
        self.desk.tab(EDITOR).say(text).await.parts()
    }

    /// Asserts that the next turn works, and returns its last request as text.
    async fn assert_next_turn_works(&self) -> String {
        self.mock.says(&saying("It works."));
        assert_eq!(self.say("Hi.").await.text(), "It works.", "{:?}", self.mock.api);
        self.mock.last_body().to_string()
    }
}

fn saying(words: &'static str) -> Said {
    Said { words, ..Said::default() }
}

fn calling(name: &'static str, arguments: Value) -> Said {
    Said { calls: vec![(Some("aB3dE5gH7"), name, arguments.to_string())], ..Said::default() }
}

fn adding(notes: &[(Option<&'static str>, &str)]) -> Said {
    let call = |(id, words): &(_, &str)| (*id, "add-note", json!({ "words": words }).to_string());
    Said { calls: notes.iter().map(call).collect(), ..Said::default() }
}

/// Returns the text of the error that ends a stream.
#[track_caller]
fn error_text(parts: &Parts) -> String {
    assert!(parts.types().ends_with("error"), "{parts:?}");
    parts.each("error", "errorText")[0].as_str().unwrap().to_owned()
}

/// Returns every value that has this key, at any depth.
fn under(key: &str, value: &Value) -> Vec<Value> {
    match value {
        Value::Object(fields) => fields
            .iter()
            .flat_map(|(name, it)| if name == key { vec![it.clone()] } else { under(key, it) })
            .collect(),
        Value::Array(items) => items.iter().flat_map(|item| under(key, item)).collect(),
        _ => Vec::new(),
    }
}
