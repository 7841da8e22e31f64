//! A scripted model that the copilot uses when no real model is set. Its replies are fixed text,
//! but its tool calls run the real actions.

use enact::Result;
use enact::agent::{Message, Model, Prompt, Reply, ToolCall, Words};
use serde_json::{Value, json};

use super::app::Role;

/// A [`Model`] that responds to a few fixed prompts by following a script.
pub struct Tour;

/// One step of the tour: a prompt, and how the script responds to it.
struct Step {
    prompt: &'static str,
    /// The lowest role that may make the step's calls.
    role: Role,
    /// Returns the next tool call, given the calls made so far, or `None` when there are no more.
    next: fn(&[&ToolCall]) -> Option<(&'static str, Value)>,
    /// The text that the script replies with after its last call has succeeded.
    explanation: &'static str,
}

const STEPS: [Step; 5] = [
    Step {
        prompt: "Show the open work by project",
        role: Role::Viewer,
        next: |made| made.is_empty().then(|| ("workload", json!({}))),
        explanation: "That table is the output of a Read. A model reads its first rows, and you see them all.",
    },
    Step {
        prompt: "Chart the tasks per month",
        role: Role::Viewer,
        next: |made| {
            made.is_empty().then(|| {
                (
                    "task-stats",
                    json!({ "measures": ["tasks", "done"], "grain": "month", "since": "-11m" }),
                )
            })
        },
        explanation: "That was a question to a dataset. The model names the measures, and Enact writes the SQL.",
    },
    Step {
        prompt: "Add a task",
        role: Role::Member,
        next: |made| made.is_empty().then(|| ("create-task", json!({ "points": 3 }))),
        explanation: "The call had no title, so Enact asked you for one. The model never saw what you typed.",
    },
    Step {
        prompt: "Delete the newest task",
        role: Role::Owner,
        next: |made| match made {
            [] => Some(("list-tasks", json!({ "limit": 1 }))),
            [listed] => {
                Some(("delete-task", json!({ "task": data(listed)?["tasks"].get(0)?["id"] })))
            }
            _ => None,
        },
        explanation: "The app built that card from the task itself, and the call ran only after you had confirmed it.",
    },
    Step {
        prompt: "Email a report",
        role: Role::Owner,
        next: |made| {
            made.is_empty().then(|| {
                (
                    "email-report",
                    json!({ "to": "team@acme.test", "message": "Here is where we stand." }),
                )
            })
        },
        explanation: "Whatever leaves the app waits for a card too, which shows all that will be sent.",
    },
];

impl Tour {
    /// Returns the prompts that the script can carry out for a user who has this role.
    pub fn prompts(role: Role) -> Vec<&'static str> {
        STEPS.iter().filter(|step| step.role <= role).map(|step| step.prompt).collect()
    }
}

impl Model for Tour {
    fn name(&self) -> &str {
        "tour"
    }

    async fn reply(&self, prompt: &Prompt, words: &mut Words) -> Result<Reply> {
        let (mut said, mut made) = ("", Vec::new());
        for message in &prompt.messages {
            match message {
                Message::Person { words, .. } => (said, made) = (words.trim(), Vec::new()),
                Message::Model { calls, .. } => made.extend(calls),
                _ => {}
            }
        }
        let Some(step) = STEPS.iter().find(|step| step.prompt.eq_ignore_ascii_case(said)) else {
            words.say("No model is set, so this is a scripted tour. Choose one of its prompts, or start the board with BOARD_MODEL.");
            return Ok(Reply::new());
        };

        if let Some(explanation) = made.last().and_then(|call| explain_failure(call)) {
            words.say(&explanation);
            return Ok(Reply::new());
        }

        match (step.next)(&made) {
            Some((name, input)) if prompt.tools.iter().any(|tool| tool.name == name) => {
                return Ok(Reply::new().call(name, input));
            }
            Some(_) => words.say(
                "Your role here does not allow that, so a model is not even offered the tool.",
            ),
            None if made.last().is_some_and(|call| call.name == "list-tasks") => {
                words.say("There is no task to delete.")
            }
            None => words.say(step.explanation),
        }
        Ok(Reply::new())
    }
}

/// Returns what to tell the user about a call, unless its result says that it succeeded.
fn explain_failure(call: &ToolCall) -> Option<String> {
    // The lines after the first are data, which may be text that users wrote.
    let result = call.result.lines().next().unwrap_or_default();
    if result.starts_with("Done") || result.starts_with("Found") {
        return None;
    }

    Some(match result.strip_prefix("Not done. ") {
        Some(reason) if reason.starts_with("The person declined") => {
            "That call did not run, because you declined it.".to_owned()
        }
        Some(reason) if reason.starts_with("The person did not confirm") => {
            "That call did not run, because it was not confirmed.".to_owned()
        }
        Some(reason) => format!("That call did not go through. {reason}"),
        // The outcome is unknown, or the result is in another language. The call may have taken
        // effect in either case, so the script adds no claim of its own.
        None => result.to_owned(),
    })
}

/// Parses the JSON in a Read's tool result, which follows the message and a `---` line.
fn data(call: &ToolCall) -> Option<Value> {
    serde_json::from_str(call.result.split_once("\n---\n")?.1).ok()
}
