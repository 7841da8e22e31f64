//! Test fixtures for the copilot: a desk that has one, actions that need a card or a form, and a
//! stand-in for the browser tab that talks to it.

use std::ops::Deref;
use std::sync::Arc;

use axum::Router;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use enact::Builder;
use enact::agent::{Agent, Copilot, Message, Model, Prompt, Reply, Words};
use enact::prelude::*;
use enact::testing::ScriptedModel;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::watch;

use super::desk::*;
use super::sales::{Sales, make_the_table};
use crate::open_action;
use crate::requests::{TestRequest, TestResponse, request};

pub const PATH: &str = "/teams/acme/copilot";

/// Drop a project.
#[derive(Deserialize, Serialize, JsonSchema)]
pub struct DropProject {
    pub project: Id<Project>,
}

impl Action<Desk> for DropProject {
    type Effect = Destructive;
    type Output = ();

    fn declare(action: Declare<Desk, Self>) -> Declare<Desk, Self> {
        action.expose_web().toolset("default").touches(["projects"]).labels("Dropping", "Dropped")
    }

    async fn authorize(cx: &Cx<Desk>) -> Result<()> {
        allow_if(cx.membership()? == "editor")
    }

    async fn handle(self, cx: &Cx<Desk, Destructive>) -> Result<()> {
        cx.app().log(format!("ran drop {}", cx.load(&self.project).await?.name));
        Ok(())
    }
}

impl Confirm<Desk> for DropProject {
    async fn card(&self, cx: &Cx<Desk>) -> Result<Card> {
        let name = cx.load(&self.project).await?.name;
        if name == "sly" {
            note(cx, "from a card").await.ok();
        }
        Ok(Card::new("Drop this project?").row("Name", name).button("Drop"))
    }

    async fn is_due(&self, _: &Cx<Desk>) -> Result<bool> {
        Ok(false)
    }
}

/// Send a mail. A few bodies make it go wrong.
#[derive(Deserialize, Serialize, JsonSchema)]
pub struct SendMail {
    to: String,
    body: String,
}

open_action! {
    SendMail: External => (), |action| action.toolset("default"),
    async fn handle(self, cx: &Cx<Desk, External>) -> Result<()> {
        cx.app().log(format!("ran mail {}", self.to));
        match self.body.as_str() {
            "hang" => std::future::pending().await,
            "fail" => Err(Error::other("a private cause")),
            "refuse" => Err(Refusal::new("no-credit", "No credit.").into()),
            "drop" => Ok(cx.run(DropProject { project: Id::new(10) }).await?),
            "refund" => Ok(cx.run(Refund { amount: 99 }).await?),
            _ => Ok(()),
        }
    }
}

impl Confirm<Desk> for SendMail {
    async fn card(&self, cx: &Cx<Desk>) -> Result<Card> {
        let version: i64 =
            sqlx::query_scalar("select total from counters").fetch_one(cx.db()).await?;
        Ok(Card::new("Send this?").row("To", &self.to).text(&self.body).fingerprint(version))
    }
}

/// Refund an amount.
#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Refund {
    pub amount: i64,
}

open_action! {
    Refund: Write => (), |action| action.expose_all().confirm(),
    async fn handle(self, cx: &Cx<Desk, Write>) -> Result<()> {
        cx.app().log(format!("ran refund {}", self.amount));
        Ok(())
    }
}

impl Confirm<Desk> for Refund {
    async fn card(&self, _: &Cx<Desk>) -> Result<Card> {
        let rows = if self.amount == 999 { 9 } else { 1 };
        Ok((0..rows).fold(Card::new("Refund this?"), |card, _| card.row("Amount", self.amount)))
    }

    async fn is_due(&self, _: &Cx<Desk>) -> Result<bool> {
        Ok(self.amount > 5)
    }
}

/// Book a room.
#[derive(Deserialize, JsonSchema)]
pub struct Book {
    /// What it is for. See https://example.com/rooms first.
    #[schemars(length(max = 20))]
    title: String,
    #[schemars(range(min = 1, max = 9))]
    seats: u8,
    project: Option<Id<Project>>,
    notes: Option<String>,
}

open_action! {
    Book: Write => String, |action| action.expose_all().ask().share_validation_messages(),
    async fn rules(&self, _: &Cx<Desk>) -> Result<Vec<Rule>> {
        let taken = Sentence::new("taken", format!("{} is taken.", self.title));
        Ok(vec![Rule::that(!self.title.starts_with("taken"), "title", taken)])
    }

    async fn handle(self, cx: &Cx<Desk, Write>) -> Result<String> {
        let Self { title, seats, project, notes } = self;
        if title.starts_with("refuse") {
            return Err(Refusal::new("full", format!("No room for {title}.")).listing(title).into());
        }
        cx.app().log(format!("ran book {title} {seats} {:?} {notes:?}", project.map(Id::into_key)));
        Ok(title)
    }

    fn link(title: &String, _: &Cx<Desk>) -> Option<String> {
        title.starts_with('/').then(|| title.clone())
    }

    fn sentence(title: &String, _: &Cx<Desk>) -> Option<Sentence> {
        Some(format!("Booked {title}.").into())
    }
}

impl Ask<Desk> for Book {
    async fn form(_: &Cx<Desk>) -> Result<Form> {
        let form = Form::new()
            .message("Which room?")
            .prefill("seats", 2)
            .multi_line("notes")
            .review("notes");
        Ok(form.choices("project", [(10, "Site"), (30, "Shop")]))
    }
}

/// A scripted model that a test can pause just before the end of a reply.
#[derive(Clone)]
pub struct Paced {
    script: ScriptedModel,
    may_end: Arc<watch::Sender<bool>>,
    has_spoken: Arc<watch::Sender<bool>>,
}

impl Model for Paced {
    async fn reply(&self, prompt: &Prompt, words: &mut Words) -> Result<Reply> {
        let reply = self.script.reply(prompt, words).await;
        self.has_spoken.send_replace(true);
        self.may_end.subscribe().wait_for(|may| *may).await?;
        reply
    }

    fn name(&self) -> &str {
        self.script.name()
    }

    fn accepts(&self, media_type: &str) -> bool {
        self.script.accepts(media_type)
    }
}

pub struct Assisted {
    desk: Running,
    pub model: ScriptedModel,
    paced: Paced,
}

pub async fn assisted() -> Assisted {
    assisted_with(|agent| agent, |copilot| copilot, |builder| builder).await
}

pub async fn assisted_with(
    agent: impl Fn(Agent<Desk>) -> Agent<Desk> + Send + Sync + 'static,
    copilot: impl Fn(Copilot<Desk>) -> Copilot<Desk> + Send + Sync + 'static,
    more: impl Fn(Builder<Desk>) -> Builder<Desk> + Send + Sync + 'static,
) -> Assisted {
    let model = ScriptedModel::new();
    let [may_end, has_spoken] = [true, false].map(|it| Arc::new(watch::Sender::new(it)));
    let paced = Paced { script: model.clone(), may_end, has_spoken };
    let its_model = paced.clone();
    let desk = start_with(move |builder| {
        let builder = builder
            .name("Desk")
            .key(KEY.parse().unwrap())
            .add::<DropProject>()
            .add::<SendMail>()
            .add::<Refund>()
            .add::<Book>();
        let helper =
            Agent::new("helper", its_model.clone()).instructions("Help.").toolset("default");
        let route = Copilot::new("/teams/{team}/copilot", "helper").budget(u32::MAX);
        more(builder.dataset::<Sales>().agent(agent(helper)).copilot(copilot(route)))
    })
    .await;
    make_the_table(&desk).await;
    Assisted { desk, model, paced }
}

impl Assisted {
    pub fn tab(&self, user: User) -> Tab {
        let token = self.actions().csrf_token(&user).unwrap().to_string();
        Tab {
            router: self.router.clone(),
            path: PATH.to_owned(),
            query: String::new(),
            cookie: format!("user={}", user.id),
            token,
        }
    }

    /// Returns a tab for the editor, on a second node that has only just started.
    pub fn tab_elsewhere(&self) -> Tab {
        Tab { router: self.another_node().http(), ..self.tab(EDITOR) }
    }

    /// Makes the model call one tool, and returns the stream that has the call's card or form.
    pub async fn asked_to(&self, name: &str, arguments: Value) -> Parts {
        self.model.calls(name, arguments);
        self.tab(EDITOR).say("Please.").await.parts()
    }

    /// Returns the handlers that have run since the last call to this method.
    pub fn ran(&self) -> Vec<String> {
        self.take_log()
            .iter()
            .filter_map(|line| Some(line.strip_prefix("ran ")?.to_owned()))
            .collect()
    }

    /// Returns the result of each tool call in the model's latest prompt.
    pub fn results(&self) -> Vec<String> {
        self.model.take_results()
    }

    /// Returns the user's messages in the model's latest prompt.
    pub fn user_messages(&self) -> Vec<String> {
        let messages = self.model.take_prompts().pop().unwrap().messages.into_iter();
        let text_of = |message| match message {
            Message::Person { words, .. } => Some(words),
            _ => None,
        };
        messages.filter_map(text_of).collect()
    }

    /// Sends a message, and returns when the model has sent its text but has not ended its reply.
    pub async fn in_mid_reply(&self, words: &'static str) -> tokio::task::JoinHandle<TestResponse> {
        self.paced.may_end.send_replace(false);
        self.paced.has_spoken.send_replace(false);
        let tab = self.tab(EDITOR);
        let turn = tokio::spawn(async move { tab.say(words).await });
        self.has_spoken().await;
        turn
    }

    pub fn keep_the_model_from_ending(&self) {
        self.paced.may_end.send_replace(false);
        self.paced.has_spoken.send_replace(false);
    }

    pub async fn has_spoken(&self) {
        self.paced.has_spoken.subscribe().wait_for(|has| *has).await.unwrap();
    }

    pub fn let_the_model_end(&self) {
        self.paced.may_end.send_replace(true);
    }
}

impl Deref for Assisted {
    type Target = Running;

    fn deref(&self) -> &Running {
        &self.desk
    }
}

#[derive(Clone)]
pub struct Tab {
    pub router: Router,
    pub path: String,
    /// The query string of every request, with its question mark.
    pub query: String,
    pub cookie: String,
    pub token: String,
}

pub fn words(text: &str) -> Value {
    json!({ "messages": [{ "role": "user", "parts": [{ "type": "text", "text": text }] }] })
}

/// Returns a file part, as `useChat` sends it.
pub fn file(name: &str, media_type: &str, content: &[u8]) -> Value {
    let url = format!("data:{media_type};base64,{}", BASE64_STANDARD.encode(content));
    json!({ "type": "file", "filename": name, "mediaType": media_type, "url": url })
}

pub fn with_files(text: &str, files: impl IntoIterator<Item = Value>) -> Value {
    let mut body = words(text);
    body["messages"][0]["parts"].as_array_mut().unwrap().extend(files);
    body
}

pub fn answer(id: &str, approved: impl Into<Value>) -> Value {
    json!({ "type": "tool-any", "state": "approval-responded", "approval": { "id": id, "approved": approved.into() } })
}

pub fn filled(id: &str, values: Value) -> Value {
    let mut answer = answer(id, true);
    answer["elicitation"] = json!({ "action": "accept", "content": values });
    answer
}

pub fn answers(parts: impl IntoIterator<Item = Value>) -> Value {
    json!({ "messages": [{ "role": "assistant", "parts": parts.into_iter().collect::<Value>() }] })
}

impl Tab {
    pub fn at(self, path: &str) -> Self {
        Self { path: path.to_owned(), ..self }
    }

    pub fn in_conversation(&self, id: &str) -> Self {
        Self { query: format!("?conversation={id}"), ..self.clone() }
    }

    /// Starts a conversation, and returns its id.
    pub async fn start_conversation(&self) -> String {
        let started = self.send("POST", "/conversations").await;
        assert_eq!(started.status, 201, "{}", started.text);
        started.json["id"].as_str().unwrap().to_owned()
    }

    /// Fetches the `url` of a file part in a transcript.
    pub async fn download(&self, url: &Value) -> TestResponse {
        self.request("GET", "").path(url.as_str().unwrap()).to(&self.router).await
    }

    pub fn request(&self, method: &str, rest: &str) -> TestRequest {
        request(method, &format!("{}{rest}{}", self.path, self.query))
            .header("cookie", &self.cookie)
            .header("x-xsrf-token", &self.token)
    }

    pub async fn send(&self, method: &str, rest: &str) -> TestResponse {
        self.request(method, rest).to(&self.router).await
    }

    pub async fn post(&self, body: Value) -> TestResponse {
        self.request("POST", "").json(body).to(&self.router).await
    }

    pub async fn say(&self, text: &str) -> TestResponse {
        self.post(words(text)).await
    }

    pub async fn approve(&self, id: &str) -> TestResponse {
        self.post(answers([answer(id, true)])).await
    }

    /// Loads the transcript, and returns the parts of all of its messages.
    pub async fn reload(&self) -> Parts {
        let transcript = self.send("GET", "").await;
        assert_eq!(transcript.status, 200, "{}", transcript.text);
        let messages = transcript.json["messages"].as_array().unwrap().iter();
        Parts(messages.flat_map(|message| message["parts"].as_array().unwrap().clone()).collect())
    }
}

#[derive(Debug, PartialEq)]
pub struct Parts(pub Vec<Value>);

pub trait Streamed {
    fn parts(&self) -> Parts;
}

impl Streamed for TestResponse {
    #[track_caller]
    fn parts(&self) -> Parts {
        assert_eq!(self.status, 200, "{}", self.text);
        let frames = self.text.strip_suffix("data: [DONE]\n\n").expect("a stream that ends");
        Parts(
            frames
                .lines()
                .filter_map(|line| line.strip_prefix("data: "))
                .map(|it| serde_json::from_str(it).unwrap())
                .collect(),
        )
    }
}

impl Parts {
    pub fn types(&self) -> String {
        self.0.iter().map(|part| part["type"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
    }

    /// Returns the value of `field` in each part whose type is `kind`.
    pub fn each(&self, kind: &str, field: &str) -> Vec<Value> {
        self.0.iter().filter(|part| part["type"] == kind).map(|part| part[field].clone()).collect()
    }

    pub fn data(&self, name: &str) -> Vec<Value> {
        self.each(&format!("data-{name}"), "data")
    }

    pub fn statuses(&self) -> Vec<String> {
        self.data("action").iter().map(|row| row["status"].as_str().unwrap().to_owned()).collect()
    }

    pub fn waiting(&self) -> Vec<String> {
        self.each("tool-approval-request", "approvalId")
            .iter()
            .map(|id| id.as_str().unwrap().to_owned())
            .collect()
    }

    /// Returns the id of the only call that is waiting for the user.
    #[track_caller]
    pub fn id(&self) -> String {
        let [id] = self
            .waiting()
            .try_into()
            .unwrap_or_else(|_| panic!("not one waiting call in {self:?}"));
        id
    }

    pub fn text(&self) -> String {
        let texts = [self.each("text-delta", "delta"), self.each("text", "text")].concat();
        texts.iter().map(|text| text.as_str().unwrap()).collect()
    }
}
