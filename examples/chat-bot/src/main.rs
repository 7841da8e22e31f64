//! A chat bot for the example board, built on `enact::dispatch`. See `README.md`.
//!
//! The chat and the model are mocks. Each line of standard input is a message, written as
//! `sender: text`, and the "model" calls whichever tool the message names.

use std::collections::HashMap;

use board::actions::{CreateTask, DeleteTask, ListTasks, PurgeDone};
use board::app::Board;
use enact::dispatch::{ActionInfo, Dispatcher, DrivenBy, FinishedCall, Outcome, PendingCall};
use enact::{Actions, Caller, Database, Result};

/// A real app sets `ENACT_KEY` instead. This key protects only the throwaway database.
const THROWAWAY_KEY: &str = "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=";

struct Bot {
    actions: Actions<Board>,
    /// Serves slash commands, which a person types.
    commands: Dispatcher<Board>,
    /// Serves the calls that the model chooses.
    tools: Dispatcher<Board>,
    /// The call that each sender has been asked to confirm.
    pending: HashMap<String, PendingCall<Board>>,
}

impl Bot {
    fn new(actions: Actions<Board>) -> Result<Self> {
        Ok(Self {
            commands: actions.dispatcher(DrivenBy::Person)?,
            tools: actions.dispatcher(DrivenBy::Model { toolset: "default" })?,
            pending: HashMap::new(),
            actions,
        })
    }

    async fn reply_to(&mut self, sender: &str, text: &str) -> Result<String> {
        let Some(caller) = self.authenticate(sender).await? else {
            return Ok("I do not know you.".to_owned());
        };

        // Any answer other than "yes" drops the pending call, which declines it.
        if let Some(pending) = self.pending.remove(sender) {
            return Ok(match text {
                "yes" => pending.confirm(caller).await.text_for_model().to_owned(),
                _ => "Declined.".to_owned(),
            });
        }

        let (outcome, show): (_, fn(&FinishedCall) -> String) = match text.strip_prefix('/') {
            Some(command) => {
                let (name, input) = command.split_once(' ').unwrap_or((command, "{}"));
                (self.commands.call(caller, name, input).await, show_to_a_person)
            }
            None => {
                let tools = self.tools.list(caller.clone()).await?;
                let Some((name, input)) = mock_model(text, &tools) else {
                    let names: Vec<&str> = tools.iter().map(ActionInfo::name).collect();
                    return Ok(format!("My tools are: {}.", names.join(", ")));
                };
                // A real bot would give this text to the model, and post the model's next reply.
                (self.tools.call(caller, name, input).await, |call| {
                    call.text_for_model().to_owned()
                })
            }
        };

        match outcome {
            Outcome::Finished(call) => Ok(show(&call)),
            Outcome::NeedsConfirmation(pending) => {
                let question = format!("{}\nAnswer yes or no.", pending.card());
                self.pending.insert(sender.to_owned(), pending);
                Ok(question)
            }
            _ => Ok("I cannot do that here.".to_owned()),
        }
    }

    /// A real bot would verify the platform's signature, and then look up the linked account.
    async fn authenticate(&self, email: &str) -> Result<Option<Caller<Board>>> {
        let select = sqlx::query_as("select id, name from users where email = $1").bind(email);
        let user = select.fetch_optional(self.actions.database().pool()).await?;
        Ok(user.map(|user| Caller::session(user).in_tenant_named("acme")))
    }
}

/// Stands in for a model. It reads `please NAME JSON` as a tool call, and otherwise calls nothing.
/// Like a real model, it can name a tool that it was not offered.
fn mock_model<'a>(message: &'a str, _tools: &[ActionInfo]) -> Option<(&'a str, &'a str)> {
    let call = message.strip_prefix("please ")?;
    Some(call.split_once(' ').unwrap_or((call, "{}")))
}

fn show_to_a_person(call: &FinishedCall) -> String {
    match call.result() {
        Ok(output) => output.to_owned(),
        Err(error) => error.message(),
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    // The example runs on a throwaway copy of the board's sample data.
    let directory = tempfile::tempdir()?;
    let database = Database::open(&format!("sqlite://{}/board.db", directory.path().display()))?;
    board::seed::seed(&database).await?;

    let actions = Actions::builder(Board::default(), database)
        .key(THROWAWAY_KEY.parse()?)
        // The board's actions name these scopes and offer themselves over MCP. The bot uses neither.
        .scope("tasks:read", "See tasks")
        .scope("tasks:write", "Add and change tasks")
        .scope("tasks:delete", "Delete tasks")
        .serve_mcp(false)
        .add::<CreateTask>()
        .add::<DeleteTask>()
        // The card of `DeleteTask` counts the rows that it would delete, so those must be tracked.
        .add_group(board::records::protect_and_track)
        .add::<ListTasks>()
        .add::<PurgeDone>()
        .build()?;
    let mut bot = Bot::new(actions)?;

    for line in std::io::stdin().lines() {
        let line = line?;
        let reply = match line.split_once(':') {
            Some((sender, text)) => bot.reply_to(sender.trim(), text.trim()).await?,
            None => "Write a message as `sender: text`.".to_owned(),
        };
        println!("{reply}");
    }
    Ok(())
}
