//! Tests the details that Enact logs but does not tell the caller.

use enact::prelude::*;
use enact::{Caller, EffectKind, Grants, Surface};
use serde_json::json;
use tracing::Level;

use crate::desk::*;
use crate::log::Log;

#[tokio::test]
async fn the_log_names_the_step_and_the_reason_of_each_not_found_and_denied() {
    let desk = start().await;
    let log = Log::at(Level::INFO);
    let with = |grants: Grants| Caller::token(EDITOR, grants).in_tenant(ACME);
    for (caller, project, step, reason) in [
        (Caller::guest().in_tenant(ACME), 10, "exposure", "does not admit guests"),
        (Caller::session(EDITOR), 10, "exposure", "needs a tenant"),
        (with(Grants::of([EffectKind::Read])), 10, "grants", "do not include"),
        (with(Grants::all().bound_to(GLOBEX)), 10, "tenant", "bound to a tenant"),
        (Caller::session(EDITOR).in_tenant(99), 10, "tenant", "no such tenant"),
        (Caller::session(OUTSIDER).in_tenant(ACME), 10, "membership", "not a member"),
        (Caller::session(VIEWER).in_tenant(ACME), 10, "authorize", "desk.rs:"),
        (editor(), 30, "id look-up", "a row of `projects`"),
    ] {
        let input = json!({ "words": "a", "project": project });
        let called = desk.on(Surface::Http, caller).call("add-note", input).await;
        log.assert_has(&[r#"action="add-note""#, &format!("step={step:?}"), reason]);
        assert!(!format!("{0} {0:?}", called.error()).contains(reason));
    }
}

#[tokio::test]
async fn a_failure_names_its_action_and_tenant_even_in_a_log_of_errors_alone() {
    let desk = start().await;
    let log = Log::at(Level::ERROR);
    desk.run(AddNote::of("fail")).await.unwrap_err();
    log.assert_has(&[
        r#"action="add-note" tenant="1" actor="1" step="handler""#,
        "a private cause",
    ]);
}

#[tokio::test]
async fn a_tool_that_is_left_off_a_list_is_logged_only_for_debugging() {
    let desk = start().await;
    let log = Log::at(Level::DEBUG);
    desk.mcp(VIEWER).tools().await;
    log.assert_has(&["DEBUG", "not listed", r#"action="add-note" step="authorize""#]);
}

#[tokio::test]
async fn an_absolute_link_to_the_apps_own_host_is_kept_and_any_other_is_logged() {
    crate::inputs! { struct Save { link: String } }
    crate::open_action! {
        Save: Write => String, |action| action.expose_web(),
        async fn handle(self, _: &Cx<Desk, Write>) -> Result<String> {
            Ok(self.link)
        }

        fn link(link: &String, _: &Cx<Desk>) -> Option<String> {
            Some(link.clone())
        }
    }

    let http = enact::http::Http::new().public_url("https://desk.example");
    let desk = start_with(move |builder| builder.add::<Save>().http(http.clone())).await;
    let log = Log::at(Level::WARN);
    for (link, location) in [
        ("https://desk.example/notes/1?a=b", "/notes/1?a=b"),
        ("HTTPS://Desk.Example:443/notes", "/notes"),
        ("http://localhost/of-the-request", "/of-the-request"),
        ("/next?to=https://desk.example/a", "/next?to=https://desk.example/a"),
        ("https://desk.example.evil.test/notes", "/"),
        ("https://desk.example@evil.test/notes", "/"),
        ("https://desk.example//evil.test", "/"),
        ("javascript://desk.example/notes", "/"),
    ] {
        let form = crate::requests::post("/teams/acme/actions/save").header("accept", "text/html");
        let answer =
            desk.signed_in(EDITOR, form.form(format!("link={link}"))).to(&desk.router).await;
        assert_eq!(answer.header("location"), location, "{link}");
    }
    assert_eq!(log.take().matches("`save`: its link was dropped").count(), 1);
}
