//! Tests the order of the pipeline's steps, and which callers pass the access checks.

use enact::prelude::*;
use enact::{CallErrorKind, Caller, Surface};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::desk::*;
use crate::open_action;
use crate::requests::{post, rpc, tool_call};

/// Write every step down.
#[derive(Deserialize, JsonSchema)]
struct Steps {
    #[schemars(length(max = 8))]
    stop_at: String,
    #[allow(dead_code)]
    project: Id<Project>,
}

impl Action<Desk> for Steps {
    type Effect = Write;
    type Output = ();

    fn declare(action: Declare<Desk, Self>) -> Declare<Desk, Self> {
        action.expose_all()
    }

    async fn available(cx: &Cx<Desk>) -> Result<bool> {
        cx.app().log("available");
        Ok(cx.tenant()?.id != GLOBEX)
    }

    async fn authorize(cx: &Cx<Desk>) -> Result<()> {
        cx.app().log("authorize");
        allow_if(cx.membership()? == "editor")
    }

    fn normalize(input: &mut Map<String, Value>) {
        if let Some(Value::String(text)) = input.get_mut("stop_at") {
            *text = text.trim().to_owned();
        }
    }

    async fn rules(&self, cx: &Cx<Desk>) -> Result<Vec<Rule>> {
        cx.app().log("rules");
        Ok(vec![Rule::that(self.stop_at != "rules", "stop_at", Sentence::new("go-on", "Go on."))])
    }

    async fn authorize_input(&self, cx: &Cx<Desk>) -> Result<()> {
        cx.app().log("input");
        allow_if(self.stop_at != "input")
    }

    async fn handle(self, cx: &Cx<Desk, Write>) -> Result<()> {
        cx.app().log("handle");
        Ok(())
    }
}

#[tokio::test]
async fn the_steps_run_in_order_and_none_runs_after_one_rejects_the_call() {
    use CallErrorKind::*;

    let desk = start_with(|builder| builder.add::<Steps>()).await;
    let all = ["membership write", "available", "authorize", "rules", "input", "handle"];
    for (user, team, stop_at, project, outcome, steps) in [
        (OUTSIDER, ACME, "far too long", 10, Err(NotFound), 1),
        (EDITOR, GLOBEX, "far too long", 10, Err(NotFound), 2),
        (VIEWER, ACME, "far too long", 10, Err(Denied), 3),
        (EDITOR, ACME, "far too long", 30, Err(Invalid), 3),
        (EDITOR, ACME, "rules", 30, Err(NotFound), 3),
        (EDITOR, ACME, "rules", 10, Err(Invalid), 4),
        (EDITOR, ACME, "input", 10, Err(Denied), 5),
        (EDITOR, ACME, "     nowhere     ", 10, Ok(()), 6),
    ] {
        let client = desk.on(Surface::Http, Caller::session(user).in_tenant(team));
        let reply = client.call("steps", json!({ "stop_at": stop_at, "project": project })).await;
        assert_eq!(reply.outcome(), outcome, "{stop_at} {project}");
        assert_eq!(desk.take_log(), all[..steps]);
    }
}

#[tokio::test]
async fn a_caller_is_authorized_before_their_input_is_parsed() {
    let desk = start().await;
    let broken =
        |team| post(&format!("/teams/{team}/actions/add-note")).body("application/json", "{");
    for (user, team, expected) in [
        (EDITOR, "acme", (400, "malformed-json")),
        (VIEWER, "acme", (403, "denied")),
        (EDITOR, "initech", (404, "not-found")),
    ] {
        assert_eq!(desk.signed_in(user, broken(team)).to(&desk.router).await.code(), expected);
    }
}

#[tokio::test]
async fn a_tool_that_the_caller_is_denied_is_not_listed_and_looks_like_an_unknown_tool() {
    let desk = start().await;
    assert_eq!(desk.mcp(VIEWER).tools().await, ["list-notes", "read", "write"]);
    let token = desk.token(&VIEWER, every_ability()).await;
    let call = async |name| {
        tool_call("/mcp/t/acme", name, json!({})).bearer(&token).to(&desk.router).await
    };
    let denied = call("add-note").await;
    assert_eq!(denied.json["error"]["code"], -32602);
    assert_eq!(denied.visible(), call("no-such-tool").await.visible());
}

#[tokio::test]
async fn a_list_asks_for_membership_once_for_each_effect() {
    let desk = start().await;
    assert_eq!(desk.mcp(EDITOR).tools().await.len(), 4);
    assert_eq!(desk.take_log(), ["membership write", "membership read"]);
}

#[tokio::test]
async fn only_the_system_caller_with_no_user_enters_a_tenant_without_membership() {
    let desk = start().await;
    let list =
        async |caller: Caller<Desk>| desk.actions().run(caller.in_tenant(ACME), ListNotes).await;
    list(Caller::system()).await.unwrap();
    for caller in [Caller::system_as(OUTSIDER), Caller::console(None), Caller::guest()] {
        assert_eq!(list(caller).await.unwrap_err().kind(), CallErrorKind::NotFound);
    }
}

#[tokio::test]
async fn a_route_key_that_no_tenant_could_have_is_the_same_not_found() {
    let desk = start().await;
    let call = async |team: &str| {
        let request = post(&format!("/teams/{team}/actions/list-notes"));
        desk.signed_in(EDITOR, request).to(&desk.router).await.visible()
    };
    let unknown = call("nowhere").await;
    assert_eq!(unknown.0, 404);
    for team in ["1", "%00", "%FF", "acme'--", "%F0%9F%8D%B5", &"a".repeat(3000)] {
        assert_eq!(call(team).await, unknown, "{team}");
    }
}

/// Greet anybody.
#[derive(Deserialize, JsonSchema)]
struct Greet;

open_action! {
    Greet: Read => bool, |action| action.expose_all().account_level().admit_guests(),
    async fn handle(self, cx: &Cx<Desk>) -> Result<bool> {
        Ok(cx.is_model_driven())
    }
}

#[tokio::test]
async fn a_model_without_a_user_reaches_only_actions_that_admit_anonymous_callers() {
    let desk = start_with(|builder| builder.add::<Greet>()).await;
    let bot = desk.on(Surface::Agent, Caller::guest());
    assert_eq!(*bot.call("greet", json!({})).await.output(), true);
    assert_eq!(desk.on(Surface::Agent, Caller::system().in_tenant(ACME)).tools().await, ["greet"]);
}

/// Say that the input is checked, and never check it.
#[derive(Deserialize, JsonSchema)]
struct Forgetful;

open_action! {
    Forgetful: Read => (), |action| action.expose_all().authorizes_input(),
    async fn handle(self, _: &Cx<Desk>) -> Result<()> {
        Ok(())
    }
}

#[tokio::test]
async fn input_authorization_that_is_declared_and_not_written_denies_every_call() {
    let desk = start_with(|builder| builder.add::<Forgetful>()).await;
    let reply = desk.http(EDITOR).call("forgetful", json!({})).await;
    assert_eq!(reply.outcome(), Err(CallErrorKind::Denied));
}

#[tokio::test]
async fn an_error_that_the_app_maps_is_a_refusal_and_any_other_is_a_failure() {
    let desk = start_with(|builder| {
        builder.map_error(|error: &sqlx::Error| {
            let taken = error.as_database_error()?.is_unique_violation();
            taken.then(|| Refusal::new("taken", "That is there already."))
        })
    })
    .await;
    desk.run(AddNote::of("once")).await.unwrap();
    assert_eq!(desk.run(AddNote::of("once")).await.unwrap_err().code(), "taken");
    desk.execute("drop table notes").await;
    assert_eq!(desk.run(AddNote::of("once")).await.unwrap_err().code(), "failed");
}

/// Go wrong before it is known to be there, in the way that the caller's role names.
#[derive(Deserialize, JsonSchema)]
struct Shaky;

open_action! {
    Shaky: Read => (), |action| action.expose_all(),
    async fn available(cx: &Cx<Desk>) -> Result<bool> {
        match cx.membership()?.as_str() {
            "deny" => Err(Error::denied()),
            "refuse" => Err(Refusal::new("no-plan", "That takes another plan.").into()),
            "fail" => Err(Error::other("a private cause")),
            _ => raw(cx, "select * from no_such_table").await.map(|()| true),
        }
    }

    async fn handle(self, _: &Cx<Desk>) -> Result<()> {
        Ok(())
    }
}

#[tokio::test]
async fn any_rejection_before_an_action_is_known_to_be_available_is_not_found() {
    let desk = start_with(|builder| builder.add::<Shaky>()).await;
    for role in ["deny", "refuse"] {
        desk.execute(&format!("update memberships set role = '{role}'")).await;
        assert_eq!(desk.http(EDITOR).call("shaky", json!({})).await.error().code(), "not-found");
    }
}

#[tokio::test]
async fn a_check_that_fails_takes_its_own_tool_off_the_list_and_a_statement_fails_the_list() {
    let desk = start_with(|builder| builder.add::<Shaky>()).await;
    let token = desk.token(&EDITOR, every_ability()).await;
    let list = || rpc("/mcp/t/acme", "tools/list", json!({})).bearer(&token).to(&desk.router);
    assert_eq!(list().await.json["error"]["code"], -32603);
    desk.execute("update memberships set role = 'fail'").await;
    assert_eq!(list().await.tool_names(), ["list-notes", "read", "write"]);
}
