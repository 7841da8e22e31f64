//! Tests the development console, which can act as any user.

use std::net::SocketAddr;

use axum::extract::ConnectInfo;
use enact::{Cx, Environment, Refusal, Result};
use serde_json::{Value, json};

use crate::desk::*;
use crate::requests::{TestRequest, TestResponse, get, post, tool_call};

fn from(peer: &str, request: TestRequest) -> TestRequest {
    request.extension(ConnectInfo(peer.parse::<SocketAddr>().unwrap()))
}

fn adding() -> TestRequest {
    post("/_enact")
        .form("as=1&tenant=acme&door=mcp&effect=write&action=add-note&input={\"words\":\"<i>\"}")
}

async fn send(desk: &Running, request: TestRequest) -> TestResponse {
    from("127.0.0.1:1", request).to(&desk.actions().console()).await
}

/// Presses Run on the page that has the id `page`, and follows the redirect.
async fn press_run(desk: &Running, page: &str, form: &str) -> TestResponse {
    let submitted = send(desk, post("/_enact").form(format!("{form}&run={page}"))).await;
    send(desk, get(&outcome_path(&submitted))).await
}

#[track_caller]
fn outcome_path(submitted: &TestResponse) -> String {
    assert_eq!(submitted.status, 303);
    format!("/_enact{}", submitted.header("location").trim_end_matches("#outcome"))
}

/// Returns the text between `start` and the next `end`, with its quotes unescaped.
#[track_caller]
fn between(page: &TestResponse, start: &str, end: &str) -> String {
    let (_, rest) = page.text.split_once(start).unwrap_or_else(|| panic!("{start} in {page:?}"));
    rest.split(end).next().unwrap().replace("&#34;", "\"").replace("&#39;", "'")
}

#[track_caller]
fn block(page: &TestResponse, id: &str) -> String {
    between(page, &format!(r#"id="{id}" tabindex="0">"#), "</pre>")
}

fn page_id(page: &TestResponse) -> String {
    between(page, r#"name="run" value=""#, "\"")
}

/// Refuse before the caller may know that the action exists.
#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Locked;

impl enact::Action<Desk> for Locked {
    type Effect = enact::Read;
    type Output = ();

    fn declare(action: enact::Declare<Desk, Self>) -> enact::Declare<Desk, Self> {
        action.expose_all()
    }

    async fn available(_: &Cx<Desk>) -> Result<bool> {
        Err(Refusal::new("unpaid", "The plan has not been paid.").into())
    }

    async fn authorize(_: &Cx<Desk>) -> Result<()> {
        Ok(())
    }

    async fn handle(self, _: &Cx<Desk>) -> Result<()> {
        Ok(())
    }
}

#[tokio::test]
async fn the_console_is_not_served_in_production() {
    let desk = start_with(|builder| builder.environment(Environment::Production)).await;
    for request in [get("/_enact"), adding()] {
        assert_eq!(from("127.0.0.1:1", request).to(&desk.actions().console()).await.status, 404);
    }
}

#[tokio::test]
async fn the_console_accepts_requests_only_from_this_machine_and_its_own_page() {
    let desk = start().await;
    let (console, local) = (desk.actions().console(), |request| from("127.0.0.1:1", request));
    for refused in [
        adding(),
        from("192.0.2.1:1", adding()),
        local(adding()).header("x-forwarded-for", "192.0.2.1"),
        local(adding()).header("host", "rebound.test"),
        local(get("/_enact")).header("host", "localhost.rebound.test"),
        local(adding()).header("origin", "http://other.test"),
        local(adding()).header("origin", "http://localhost:8080"),
        local(adding()).header("origin", "null"),
        local(adding()).header("sec-fetch-site", "same-site"),
    ] {
        assert_eq!(refused.to(&console).await.status, 403);
    }
    let linked =
        get("/_enact?as=1&tenant=acme&action=add-note&input=%7B%22words%22:%22linked%22%7D");
    assert_eq!(local(linked).to(&console).await.status, 200);
    desk.assert_notes([]).await;

    let page = from("[::1]:1", adding()).header("origin", "http://localhost").to(&console).await;
    assert!(page.text.contains(">Done.</pre>") && !page.text.contains("<i>"), "{}", page.text);
    assert!(page.header("content-security-policy").contains("frame-ancestors 'none'"));
    desk.assert_notes(["<i>"]).await;
}

#[tokio::test]
async fn the_console_shows_a_users_tools_and_why_an_action_is_not_exposed_on_a_surface() {
    let desk = start().await;
    for (query, words) in [
        ("", "Closed: it is Destructive"),
        ("", "actions.exposure.json does not exist"),
        ("as=1&tenant=acme", "Tools offered: 4"),
        ("as=2&tenant=acme", "Tools offered: 3"),
        ("as=1&tenant=acme&door=toolset:default&effect=read", "Tools offered: 2"),
        ("as=1&tenant=acme&door=http&effect=destructive", "Tools offered: 1"),
        ("as=3&tenant=acme", "Tools offered: 0"),
        ("as=1&tenant=acne", "<code>add-note</code> <small>tenant: there is no such tenant"),
        ("as=9", "There is no person"),
    ] {
        let page = from("127.0.0.1:1", get(&format!("/_enact?{query}")))
            .to(&desk.actions().console())
            .await;
        assert!(
            page.text.to_lowercase().contains(&words.to_lowercase()),
            "{words} in {}",
            page.text
        );
    }
}

#[tokio::test]
async fn a_double_click_or_a_reload_does_not_run_a_call_again() {
    let desk = start().await;
    let form = r#"as=1&tenant=acme&action=add-note&input={"words":"once"}"#;
    let id = page_id(&send(&desk, get("/_enact")).await);

    let submit = || send(&desk, post("/_enact").form(format!("{form}&run={id}")));
    let (first, second) = tokio::join!(submit(), submit());

    for submitted in [&first, &second, &first] {
        let page = send(&desk, get(&outcome_path(submitted))).await;
        assert_eq!(block(&page, "model-reads"), "Done.");
    }
    let page = press_run(&desk, &id, form).await;
    assert_eq!(desk.take_events().len(), 1);

    // Other values are another call, and so are the same values on the next page.
    press_run(&desk, &id, &form.replace("once", "twice")).await;
    press_run(&desk, &page_id(&page), form).await;
    assert_eq!(desk.take_events().len(), 2);
}

#[tokio::test]
async fn after_a_restart_a_reload_keeps_the_input_and_runs_nothing() {
    let form = r#"as=1&tenant=acme&action=add-note&input={"words":"once"}&run=a"#;
    let path = outcome_path(&send(&start().await, post("/_enact").form(form)).await);

    let restarted = start().await;
    let page = send(&restarted, get(&path)).await;

    assert!(page.text.contains("Nothing was run again."));
    assert_eq!(between(&page, r#"placeholder="{}">"#, "</textarea>"), r#"{"words":"once"}"#);
    restarted.assert_notes([]).await;
}

#[tokio::test]
async fn the_console_keeps_the_form_after_a_typo() {
    let desk = start().await;
    let long = "a".repeat(100_000);

    for (who, input) in
        [("as=9&tenant=acme", "{}"), ("as=1&tenant=acne", "{}"), ("as=1&tenant=acme", &long)]
    {
        let page = press_run(&desk, "a", &format!("{who}&action=list-notes&input={input}")).await;

        assert_eq!(between(&page, r#"placeholder="{}">"#, "</textarea>"), input);
        assert!(page.text.contains("<option selected>list-notes</option>"), "{who}");
    }
}

#[tokio::test]
async fn the_console_names_the_check_behind_each_not_found() {
    let desk = start_with(|builder| builder.add::<Locked>()).await;

    for (form, check) in [
        ("as=1&tenant=acme&action=nothing", "exposure: no action of that name"),
        ("as=1&tenant=acme&action=destructive", "exposure: the action is not exposed"),
        ("as=1&action=add-note", "exposure: the action needs a tenant"),
        ("as=1&tenant=acme&door=mcp&effect=read&action=add-note", "grants: the caller's grants"),
        ("as=1&tenant=acne&action=add-note", "tenant: there is no such tenant"),
        ("as=1&tenant=initech&action=add-note", "membership: the person is not a member"),
        ("as=1&tenant=acme&action=locked", "available: the code refused with `unpaid`"),
        ("as=2&tenant=acme&action=add-note", "authorize: the code at "),
        (
            r#"as=1&tenant=acme&action=add-note&input={"words":"a","project":30}"#,
            "id look-up: a row of `projects`",
        ),
    ] {
        let shown = block(&press_run(&desk, "a", form).await, "failed-check");
        assert!(shown.starts_with(check), "{form} gave {shown}");
    }
}

#[tokio::test]
async fn for_a_tool_that_is_not_offered_the_console_shows_what_a_real_caller_gets() {
    let desk = start().await;

    for (user, action) in [(EDITOR, "destructive"), (VIEWER, "add-note")] {
        let token = desk.token(&user, every_ability()).await;
        let real =
            tool_call("/mcp/t/acme", action, json!({})).bearer(&token).to(&desk.router).await;

        let form = format!("as={}&tenant=acme&action={action}", user.id);
        let shown = block(&press_run(&desk, "a", &form).await, "model-reads");
        assert_eq!(serde_json::from_str::<Value>(&shown).unwrap(), real.json["error"]);
    }

    // An agent's model is not told that the viewer was denied.
    let form = "as=2&tenant=acme&door=toolset:default&effect=write&action=add-note";
    let shown = block(&press_run(&desk, "a", form).await, "model-reads");
    assert_eq!(shown, "Not done. It was not found.");
}

#[tokio::test]
async fn recent_calls_show_the_typed_name_or_else_the_label_or_else_the_key() {
    let desk = start().await;
    let in_globex = enact::Caller::session(EDITOR).in_tenant(GLOBEX);
    desk.actions().run(in_globex, AddNote::of("elsewhere")).await.unwrap();

    press_run(&desk, "a", r#"as=1&tenant=acme&action=add-note&input={"words":"here"}"#).await;
    let page = send(&desk, get("/_enact")).await;

    let names: Vec<_> =
        page.text.split("<bdi>").skip(1).map(|it| it.split('<').next().unwrap()).collect();
    let editor = "&#60;i&#62;user\u{202e}1";
    let in_each_table = [editor, "acme", editor, "2"];
    assert_eq!(names, [in_each_table, in_each_table].concat());
}
