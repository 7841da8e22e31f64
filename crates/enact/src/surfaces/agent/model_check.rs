//! Tries an agent's model with a few short requests, for the `check-model` command.
//!
//! The requests offer a made-up tool, so no action runs and none of the app's data is sent.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::exchange::{arguments_as_object, new_id};
use super::model::{Message, Prompt, Reply, ToolCall, ToolSpec, Words};
use super::model_choice::ModelChoice;
use super::model_request;
use crate::base::text::shorten::shortened;

const INSTRUCTIONS: &str = "You report the weather. Use the tool for it, and answer briefly.";
const TOOL: &str = "get-weather";
/// The made-up tool's result. A model cannot guess this number, so a reply that contains it proves
/// that the model read the result.
const TEMPERATURE: &str = "37";
const MAX_QUOTED_CHARACTERS: usize = 200;

/// The outcome of one request.
pub(crate) struct Check {
    pub(crate) name: &'static str,
    pub(crate) time: Duration,
    /// What went wrong, if anything did.
    pub(crate) problem: Option<String>,
}

/// Sends the test requests, and collects their outcomes.
struct Checker {
    model: ModelChoice,
    max_time: Duration,
    checks: Vec<Check>,
}

/// A reply and its text.
struct Answer {
    text: String,
    reply: Reply,
}

/// Runs the checks in order. A check that depends on a failed one is not run.
pub(super) async fn run(model: ModelChoice, max_time: Duration) -> Vec<Check> {
    let mut checker = Checker { model, max_time, checks: Vec::new() };

    let greeting = vec![user_message("Say hello in one short sentence.")];
    if checker.check("a plain reply", greeting, Answer::expect_text).await.is_none() {
        return checker.checks;
    }

    let mut one_city = vec![user_message("What is the weather in Paris?")];
    let one_call = |answer: &Answer| answer.expect_calls(&["Paris"]);
    let called_once = checker.check("a tool call", one_city.clone(), one_call).await;

    let mut two_cities =
        vec![user_message("What is the weather in Oslo and in Lima? Look both up at once.")];
    let two_calls = |answer: &Answer| answer.expect_calls(&["Oslo", "Lima"]);
    let called_twice = checker.check("two calls at once", two_cities.clone(), two_calls).await;

    // The follow-up sends back the provider's call ids and reasoning, with the results.
    one_city.extend(called_once.map(Answer::into_message));
    two_cities.extend(called_twice.map(Answer::into_message));
    let with_results = [two_cities, one_city].into_iter().find(|messages| messages.len() > 1);
    if let Some(messages) = with_results {
        checker.check("a follow-up", messages, Answer::expect_temperature).await;
    }

    let unanswered =
        vec![user_message("Tell me a story."), user_message("Never mind. Just say hello.")];
    checker.check("a message after a failed turn", unanswered, Answer::expect_text).await;
    checker.checks
}

impl Checker {
    /// Sends `messages` and records the outcome under `name`. Returns the answer if `expect`
    /// accepts it.
    async fn check(
        &mut self,
        name: &'static str,
        messages: Vec<Message>,
        expect: impl Fn(&Answer) -> Result<(), String>,
    ) -> Option<Answer> {
        let started = Instant::now();
        let answer = self.ask(messages).await.and_then(|answer| expect(&answer).map(|()| answer));

        let problem = answer.as_ref().err().cloned();
        self.checks.push(Check { name, time: started.elapsed(), problem });
        answer.ok()
    }

    async fn ask(&mut self, messages: Vec<Message>) -> Result<Answer, String> {
        let prompt =
            Prompt { instructions: INSTRUCTIONS.to_owned(), messages, tools: vec![weather_tool()] };
        let mut words = Words::new(|_, _| {});

        let asking = model_request::reply(&mut self.model, &prompt, "", &mut words);
        let replied = tokio::time::timeout(self.max_time, asking).await;
        let replied = replied.map_err(|_| "no reply came within `Agent::max_time`".to_owned())?;

        let reply = replied.map_err(|error| error.to_string())?;
        model_request::check_stop_reason(&reply).map_err(|error| error.to_string())?;
        Ok(Answer { text: words.text, reply })
    }
}

impl Answer {
    fn expect_text(&self) -> Result<(), String> {
        if self.text.trim().is_empty() { Err(self.instead_of("text")) } else { Ok(()) }
    }

    fn expect_temperature(&self) -> Result<(), String> {
        if self.text.contains(TEMPERATURE) {
            Ok(())
        } else {
            Err(self.instead_of(&format!("the tool's result, {TEMPERATURE} degrees")))
        }
    }

    fn expect_calls(&self, cities: &[&str]) -> Result<(), String> {
        let asks_about = |city: &&str| {
            self.reply.calls.iter().any(|(name, arguments)| {
                let arguments = Value::Object(arguments_as_object(arguments));
                name == TOOL && arguments["city"].as_str().is_some_and(|it| it.contains(city))
            })
        };
        if self.reply.calls.len() == cities.len() && cities.iter().all(asks_about) {
            Ok(())
        } else {
            Err(self.instead_of(&format!("a call of {TOOL} for {}", cities.join(" and one for "))))
        }
    }

    /// Describes how the reply differs from what was `expected`.
    fn instead_of(&self, expected: &str) -> String {
        let calls = self.reply.calls.iter().map(|(name, arguments)| format!("{name}({arguments})"));
        let received = match calls.collect::<Vec<_>>().join(", ") {
            calls if calls.is_empty() => format!("wrote {:?}", self.text),
            calls => format!("called {calls}"),
        };
        let received = shortened(&received, MAX_QUOTED_CHARACTERS);
        format!("the request worked, but the model {received}. Expected {expected}")
    }

    /// Converts the reply to a message for the history, with a made-up result for each call.
    fn into_message(self) -> Message {
        let with_result = |(name, arguments): (String, String)| ToolCall {
            id: new_id("call"),
            name,
            arguments: arguments_as_object(&arguments).into(),
            result: format!("It is {TEMPERATURE} degrees Celsius and cloudy."),
        };
        let calls = self.reply.calls.into_iter().map(with_result).collect();
        Message::Model { words: self.text, calls, carry: self.reply.carry }
    }
}

fn user_message(text: &str) -> Message {
    Message::Person { words: text.to_owned(), files: Vec::new() }
}

fn weather_tool() -> ToolSpec {
    ToolSpec {
        name: TOOL.to_owned(),
        description: "Get the current weather in one city.".to_owned(),
        schema: json!({
            "type": "object",
            "properties": { "city": { "type": "string" } },
            "required": ["city"],
        }),
    }
}
