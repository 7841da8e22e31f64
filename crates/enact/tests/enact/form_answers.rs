//! Tests that a form is marked as used only by an answer with which the call can run.

use enact::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::assistant::*;
use crate::desk::*;
use crate::forms::{client, fields};
use crate::open_action;
use crate::requests::{post, rpc};

/// File a report.
#[derive(Deserialize, JsonSchema)]
struct File {
    title: String,
    project: Option<Id<Project>>,
    shelf: Option<String>,
    copies: Option<u8>,
    confirmation: Option<String>,
}

open_action! {
    File: Write => (), |action| action.expose_all().ask(),
    async fn rules(&self, _: &Cx<Desk>) -> Result<Vec<Rule>> {
        let is_right = self.confirmation.as_deref().is_none_or(|it| it == "hunter2");
        let too_many = Sentence::new("too-many", "That is too many.");
        let most = if self.title == "Draft" { 1 } else { 8 };
        Ok(vec![
            Rule::that(is_right, "confirmation", Sentence::new("wrong", "The password is wrong.")),
            Rule::that(self.copies.is_none_or(|it| it <= most), "copies", too_many),
        ])
    }

    async fn handle(self, cx: &Cx<Desk, Write>) -> Result<()> {
        let Self { title, project, shelf, .. } = self;
        cx.app().log(format!("ran file {title} {:?} {shelf:?}", project.map(Id::into_key)));
        Ok(())
    }
}

impl Ask<Desk> for File {
    async fn form(cx: &Cx<Desk>) -> Result<Form> {
        let shelves = cx.run(ListNotes).await?;
        Ok(Form::new().choices("shelf", shelves.into_iter().map(|it| (it.clone(), it))))
    }
}

async fn filing() -> Assisted {
    assisted_with(|it| it, |it| it, |builder| builder.add::<File>()).await
}

fn names(fields: &Value) -> Vec<&str> {
    fields.as_object().unwrap().keys().map(String::as_str).collect()
}

fn accepting(content: Value) -> Value {
    json!({ "action": "accept", "content": content })
}

fn params(asked: &Value) -> &Value {
    &asked["result"]["inputRequests"]["form"]["params"]
}

#[tokio::test]
async fn an_id_that_is_not_in_scope_leaves_the_copilots_form_waiting() {
    let desk = filing().await;
    let id = desk.asked_to("file", json!({ "project": "x" })).await.id();
    let tab = desk.tab(EDITOR);
    for project in [99_999, 30] {
        let values = json!({ "title": "Tea", "project": project });
        let refused = tab.post(answers([filled(&id, values)])).await;
        let errors = json!({ "project": ["There is no such record."] });
        assert_eq!((refused.status, &refused.json["errors"]), (422, &errors));
    }
    desk.model.says("Filed.");
    tab.post(answers([filled(&id, json!({ "title": "Tea", "project": 10 }))])).await.parts();
    assert_eq!(desk.ran(), ["file Tea Some(10) None"]);
}

#[tokio::test]
async fn over_mcp_a_wrong_answer_gets_the_form_again_with_what_was_typed_and_any_field_at_fault() {
    let desk = filing().await;
    let (client, arguments) = (client(&desk).await, || json!({ "project": "x", "copies": 2 }));
    let mut asked = client.call("file", arguments(), None).await;
    for (values, message, fields) in [
        (
            json!({ "title": "Tea", "project": 99_999 }),
            "Project: There is no such record.",
            &["title", "project"][..],
        ),
        (json!({ "title": "Draft" }), "Copies: That is too many.", &["title", "project", "copies"]),
    ] {
        asked = client.call("file", arguments(), Some((&asked, accepting(values.clone())))).await;
        assert!(params(&asked)["message"].as_str().unwrap().ends_with(message), "{asked}");
        let properties = &params(&asked)["requestedSchema"]["properties"];
        assert_eq!(
            (names(properties), &properties["title"]["default"]),
            (fields.into(), &values["title"])
        );
    }
    client.call("file", arguments(), Some((&asked, accepting(json!({ "title": "Draft" }))))).await;
    assert_eq!(desk.ran(), ["file Draft None None"]);
}

#[tokio::test]
async fn the_models_own_unknown_id_or_broken_rule_is_asked_for_in_the_same_form() {
    let desk = filing().await;
    let asked = fields(&desk.asked_to("file", json!({ "project": 99_999, "copies": 50 })).await);
    assert_eq!(names(&asked), ["title", "project", "copies"]);
    let asked = fields(&desk.asked_to("file", json!({ "project": 10, "copies": 5 })).await);
    assert_eq!(names(&asked), ["title"]);
}

#[tokio::test]
async fn a_choice_that_has_been_withdrawn_is_refused_and_is_gone_after_a_reload() {
    let desk = filing().await;
    desk.execute("insert into notes values (1, 'low'), (1, 'top')").await;
    let (id, tab) = (desk.asked_to("file", json!({ "shelf": 7 })).await.id(), desk.tab(EDITOR));
    let on = |shelf| answers([filled(&id, json!({ "title": "Tea", "shelf": shelf }))]);

    desk.execute("update notes set words = 'new' where words = 'top'").await;
    let refused = tab.post(on("top")).await;
    assert_eq!(refused.json["errors"], json!({ "shelf": ["This must be one of: low, new."] }));
    assert_eq!(fields(&tab.reload().await)["shelf"]["oneOf"][1]["const"], "new");

    desk.execute("delete from notes").await;
    assert_eq!(tab.post(on("low")).await.status, 422);
    assert!(desk.ran().is_empty());
}

#[tokio::test]
async fn a_field_whose_rule_checks_a_password_is_never_asked_for_whatever_its_name() {
    let desk = filing().await;
    desk.model.calls("file", json!({ "confirmation": 7 })).says("No.");
    assert_eq!(desk.tab(EDITOR).say("Go.").await.parts().statuses(), ["refused"]);
    let answer = client(&desk).await.call("file", json!({ "confirmation": 7 }), None).await;
    assert_eq!(answer["result"]["isError"], true, "{answer}");
}

#[tokio::test]
async fn a_password_field_that_is_discovered_only_after_an_answer_ends_the_call() {
    let desk = filing().await;
    let client = client(&desk).await;
    let arguments =
        || json!({ "title": "Draft", "project": "x", "copies": 2, "confirmation": "?" });
    let asked = client.call("file", arguments(), None).await;
    assert_eq!(params(&asked)["mode"], "form", "{asked}");
    desk.take_events();
    let still_too_many = accepting(json!({ "copies": 2 }));
    let answer = client.call("file", arguments(), Some((&asked, still_too_many))).await;
    assert_eq!(answer["result"]["isError"], true, "{answer}");
    assert!(desk.ran().is_empty());
    let events = desk.take_events();
    let of_the_call = events.iter().filter(|event| event.action() == "file");
    assert_eq!(of_the_call.map(|event| event.status().as_str()).collect::<Vec<_>>(), ["refused"]);
}

#[tokio::test]
async fn a_tool_that_can_ask_says_so_wherever_a_form_can_be_shown() {
    const HINT: &str = "Leave out any field";
    let desk = filing().await;
    desk.model.says("Hello.");
    desk.tab(EDITOR).say("Hi.").await.parts();
    let prompt = desk.model.take_prompts().remove(0);
    let hinted = prompt.tools.iter().filter(|tool| tool.description.contains(HINT));
    assert_eq!(hinted.map(|tool| &*tool.name).collect::<Vec<_>>(), ["book", "file"]);
    let without_a_user = desk.actions().toolbox("helper", editor()).await.unwrap();
    assert!(without_a_user.tools().await.unwrap().iter().all(|it| !it.description.contains(HINT)));

    let token = desk.token(&EDITOR, every_ability()).await;
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": { "elicitation": {} },
    });
    let list =
        json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/list", "params": { "_meta": meta } });
    let with_forms = post("/mcp/t/acme").header("mcp-protocol-version", "2026-07-28");
    let with_forms = with_forms.header("mcp-method", "tools/list").json(list);
    for (request, hints) in [(with_forms, 2), (rpc("/mcp/t/acme", "tools/list", json!({})), 0)] {
        assert_eq!(request.bearer(&token).to(&desk.router).await.text.matches(HINT).count(), hints);
    }
}
