//! One real turn with a tool call, against a server that speaks OpenAI's API.
//!
//! ```sh
//! cargo run -p enact --example real_model -- http://127.0.0.1:8080/v1/ MODEL
//! ```
//!
//! It proves the wire, and not the quality of a model. Two scripted turns come first, since a very
//! small model calls a tool only after it has seen that done.

use std::sync::atomic::{AtomicUsize, Ordering};

use enact::Caller;
use enact::agent::{Agent, Copilot, Model, Prompt, Provider, Reply, Words};
use enact::prelude::*;
use enact::testing::{ScriptedModel, TestApp};
use serde_json::json;

const EXAMPLES: [&str; 2] = ["Buy milk", "Call the bank"];

struct Notes;

impl App for Notes {
    type Db = sqlx::Sqlite;
    type User = i64;
    type UserKey = i64;
    type Tenant = NoTenant;

    fn user_key(user: &i64) -> i64 {
        *user
    }

    async fn find_user(&self, _: &Db<Self::Db>, id: i64) -> Result<Option<i64>> {
        Ok(Some(id))
    }
}

/// Add a note.
#[derive(serde::Deserialize, schemars::JsonSchema)]
struct AddNote {
    text: String,
}

impl Action<Notes> for AddNote {
    type Effect = Write;
    type Output = ();

    fn declare(action: Declare<Notes, Self>) -> Declare<Notes, Self> {
        action.toolset("default")
    }

    async fn authorize(cx: &Cx<Notes>) -> Result<()> {
        cx.user().map(drop)
    }

    async fn handle(self, cx: &Cx<Notes, Write>) -> Result<()> {
        sqlx::query("insert into notes values ($1)").bind(self.text).execute(cx.db()).await?;
        Ok(())
    }
}

/// Follows the script, which has two replies for each example, and then asks the server.
struct Primed {
    script: ScriptedModel,
    replies: AtomicUsize,
    provider: Provider,
}

impl Model for Primed {
    async fn reply(&self, prompt: &Prompt, words: &mut Words) -> Result<Reply> {
        match self.replies.fetch_add(1, Ordering::Relaxed) < 2 * EXAMPLES.len() {
            true => self.script.reply(prompt, words).await,
            false => self.provider.reply(prompt, words).await,
        }
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let [_, url, model] = <[String; 3]>::try_from(Vec::from_iter(std::env::args()))
        .map_err(|_| Error::other("give the server's base URL and a model's name"))?;
    let (script, provider) =
        (ScriptedModel::new(), Provider::compatible(&url, &model).temperature(0.0).max_tokens(100));
    for text in EXAMPLES {
        script.calls("add-note", json!({ "text": text })).says("I added the note.");
    }
    let app = TestApp::start(move |database| {
        let model =
            Primed { script: script.clone(), replies: 0.into(), provider: provider.clone() };
        let agent = Agent::new("helper", model)
            .toolset("default")
            .on_usage(async |usage| println!("{usage:?}"));
        Actions::builder(Notes, database)
            .add::<AddNote>()
            .agent(agent)
            .copilot(Copilot::new("/chat", "helper"))
    })
    .await;
    sqlx::query("create table notes (text text)").execute(app.pool()).await?;

    let (chat, mut parts) = (app.chat("helper", Caller::session(1)), Vec::new());
    for text in EXAMPLES.into_iter().chain(["Water the plants"]) {
        parts = chat.say(&format!("Add a note: {text}")).await;
    }
    parts.iter().for_each(|part| println!("{part}"));
    let notes: Vec<String> =
        sqlx::query_scalar("select text from notes").fetch_all(app.pool()).await?;
    println!("The notes are now {notes:?}.");
    let finished = parts.last().is_some_and(|part| part["type"] == "finish");
    if notes.len() > EXAMPLES.len() && finished {
        Ok(())
    } else {
        Err(Error::other("the turn did not call the tool and finish"))
    }
}
