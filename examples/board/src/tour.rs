//! What stands in for a model when none is set. Its words are a script, and its calls are real.

use enact::Result;
use enact::agent::{Message, Model, Prompt, Reply, ToolCall, Words};
use serde_json::{Value, json};

/// A script that knows a few prompts.
pub struct Tour;

struct Stop {
    prompt: &'static str,
    /// The next call, given those that it has made.
    next: fn(&[&ToolCall]) -> Option<(&'static str, Value)>,
    /// What it says once its last call has gone through.
    moral: &'static str,
}

const STOPS: [Stop; 5] = [
    Stop {
        prompt: "Show the open work by project",
        next: |made| made.is_empty().then(|| ("workload", json!({}))),
        moral: "That table is the output of a Read. A model reads its first rows, and you see them all.",
    },
    Stop {
        prompt: "Chart the tasks per month",
        next: |made| {
            made.is_empty().then(|| {
                (
                    "task-stats",
                    json!({ "measures": ["tasks", "done"], "grain": "month", "since": "-11m" }),
                )
            })
        },
        moral: "That was a question to a dataset. The model names the measures, and Enact writes the SQL.",
    },
    Stop {
        prompt: "Add a task",
        next: |made| made.is_empty().then(|| ("create-task", json!({ "points": 3 }))),
        moral: "The call had no title, so Enact asked you for one. The model never saw what you typed.",
    },
    Stop {
        prompt: "Delete the newest task",
        next: |made| match made {
            [] => Some(("list-tasks", json!({ "limit": 1 }))),
            [listed] => {
                Some(("delete-task", json!({ "task": data(listed)?["tasks"].get(0)?["id"] })))
            }
            _ => None,
        },
        moral: "The app built that card from the task itself, and the call ran only after you had confirmed it.",
    },
    Stop {
        prompt: "Email a report",
        next: |made| {
            made.is_empty().then(|| {
                (
                    "email-report",
                    json!({ "to": "team@acme.test", "message": "Here is where we stand." }),
                )
            })
        },
        moral: "Whatever leaves the app waits for a card too, which shows all that will be sent.",
    },
];

impl Tour {
    /// The prompts that it knows.
    pub fn prompts() -> [&'static str; STOPS.len()] {
        STOPS.map(|stop| stop.prompt)
    }
}

impl Model for Tour {
    async fn reply(&self, prompt: &Prompt, words: &mut Words) -> Result<Reply> {
        let (mut said, mut made) = ("", Vec::new());
        for message in &prompt.messages {
            match message {
                Message::Person { words, .. } => (said, made) = (words.trim(), Vec::new()),
                Message::Model { calls, .. } => made.extend(calls),
                _ => {}
            }
        }
        let Some(stop) = STOPS.iter().find(|stop| stop.prompt.eq_ignore_ascii_case(said)) else {
            words.say("No model is set, so this is a scripted tour. Choose one of its prompts, or start the board with BOARD_MODEL.");
            return Ok(Reply::new());
        };
        let went_through = made
            .last()
            .is_none_or(|call| call.result.starts_with("Done") || call.result.starts_with("Found"));
        match (stop.next)(&made) {
            _ if !went_through => words.say("That call did not run, so nothing has changed."),
            Some((name, input)) if prompt.tools.iter().any(|tool| tool.name == name) => {
                return Ok(Reply::new().call(name, input));
            }
            Some(_) => words.say(
                "Your role here does not allow that, so a model is not even offered the tool.",
            ),
            None if made.last().is_some_and(|call| call.name == "list-tasks") => {
                words.say("There is no task to delete.")
            }
            None => words.say(stop.moral),
        }
        Ok(Reply::new())
    }
}

/// What follows the sentence of a Read's result.
fn data(call: &ToolCall) -> Option<Value> {
    serde_json::from_str(call.result.split_once("\n---\n")?.1).ok()
}
