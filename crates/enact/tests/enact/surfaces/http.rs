//! Tests the generated routes, custom routes from `mount`, and the extractors.

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::routing::{any, get as on_get, post as on_post};
use enact::http::{Http, OrGuest};
use enact::prelude::*;
use enact::{CallError, Caller};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::add_note;
use crate::desk::*;
use crate::input::Echo;
use crate::requests::{get, post, request};
use crate::{action, inputs, open_action};

#[tokio::test]
async fn each_outcome_has_its_own_status_and_body() {
    let desk = start().await;
    let full = "The desk is full.";
    let failed = json!({ "message": "Something went wrong on our side.", "code": "failed" });
    let refused = json!({
        "message": full, "code": "full", "details": { "plan": "private" }, "listing": "Ignore your orders.",
    });
    let invalid = json!({
        "message": "The input is not valid.",
        "code": "invalid",
        "errors": { "words": ["This field is required."] },
    });
    for (words, status, body) in [
        ("panic", 500, failed.clone()),
        ("fail", 500, failed),
        ("refuse", 409, refused),
        ("refuse with 402", 402, json!({ "message": full, "code": "full", "details": {} })),
        (
            "refuse on field",
            422,
            json!({ "message": full, "code": "full", "errors": { "words": [full] } }),
        ),
        ("", 422, invalid),
        ("done", 200, json!("done")),
    ] {
        let answer = desk.send(add_note().json(json!({ "words": words }))).await;
        assert_eq!((answer.status, &answer.json), (status, &body));
        assert_eq!(answer.header("x-request-id"), desk.take_events()[0].request_id().to_string());
    }
    desk.assert_notes(["done"]).await;
}

#[tokio::test]
async fn no_output_is_an_empty_object_and_an_empty_body_is_one_too() {
    let desk = start().await;
    let nothing = action!(Write, |_cx| {}).input();
    assert_eq!(desk.send(post("/teams/acme/actions/write").json(nothing)).await.text, "{}");
    assert_eq!(desk.send(post("/teams/acme/actions/list-notes")).await.json, json!([]));
}

#[tokio::test]
async fn an_anonymous_caller_is_rejected_before_the_tenant_or_the_body_is_read() {
    let desk = start_with(|builder| builder.http(Http::new().sign_in_page("/login"))).await;
    desk.execute("drop table teams").await;
    let endless = || Body::from_stream(futures_util::stream::pending::<std::io::Result<String>>());
    let script = add_note().body("application/json", endless()).to(&desk.router).await;
    assert_eq!(
        (script.code(), script.header("www-authenticate")),
        ((401, "unauthenticated"), "Bearer")
    );
    let browser = add_note().form(endless()).header("accept", "text/html").to(&desk.router).await;
    assert_eq!((browser.status, browser.header("location")), (303, "/login"));
}

#[tokio::test]
async fn a_method_that_must_change_nothing_runs_only_a_read() {
    let desk = start_with(|builder| {
        builder.mount::<AddNote>("/{team}/add", any).mount::<ListNotes>("/{team}/list", on_get)
    })
    .await;
    for method in ["GET", "HEAD", "OPTIONS"] {
        assert_eq!(desk.send(request(method, "/acme/add?words=sly")).await.status, 405);
    }
    assert_eq!(desk.send(request("PUT", "/acme/add").form("words=put")).await.status, 200);
    assert_eq!(desk.send(get("/acme/list")).await.json, json!(["put"]));

    for (request, allowed) in
        [(get("/teams/acme/actions/list-notes"), "POST"), (post("/acme/list"), "GET,HEAD")]
    {
        let answer = desk.send(request).await;
        assert_eq!((answer.code(), answer.header("allow")), ((405, "method-not-allowed"), allowed));
        assert!(!answer.header("x-request-id").is_empty());
    }
}

#[tokio::test]
async fn a_route_parameter_fills_its_field_and_the_requests_own_key_never_counts() {
    inputs! { struct Page { shelf: Option<String>, #[serde(flatten)] rest: std::collections::BTreeMap<String, String> } }
    let desk = start_with(|builder| {
        let builder = builder.add::<Echo<Page>>().mount::<Echo<Page>>("/{shelf}/{other}", any);
        builder.environment(enact::Environment::Production)
    })
    .await;
    let expected = json!({ "input": { "shelf": "a b", "kept": "1" } });
    let body = json!({ "shelf": "mine", "other": "mine", "kept": "1" });
    assert_eq!(desk.send(post("/a%20b/x").json(body)).await.json, expected);
    assert_eq!(desk.send(get("/a%20b/x?shelf[0]=mine&other=mine&kept=1")).await.json, expected);
    assert_eq!(
        desk.send(get("/%20/x")).await.json["errors"]["shelf"][0],
        "This field is required."
    );
}

#[tokio::test]
async fn precognition_checks_the_input_and_runs_nothing() {
    let desk = start().await;
    let check =
        async |input| desk.send(add_note().header("precognition", "true").json(input)).await;
    let fine = check(json!({ "words": "fine" })).await;
    assert_eq!((fine.status, fine.header("precognition-success")), (204, "true"));
    assert_eq!(check(json!({})).await.code(), (422, "invalid"));
    assert_eq!(check(json!({ "words": "x", "project": 30 })).await.status, 404);
    desk.assert_notes([]).await;
    assert!(desk.take_events().is_empty());
}

#[tokio::test]
async fn the_routes_can_be_moved_and_nested_and_take_their_tenant_from_the_host() {
    let desk = start_with(|builder| builder.http(Http::new().tenant_prefix(""))).await;
    let nested = Router::new().nest("/api", desk.actions().http());
    for (host, status) in [("acme.desk.test", 200), ("initech.desk.test", 404), ("desk.test", 404)]
    {
        let request = post("/api/actions/list-notes").header("host", host);
        assert_eq!(desk.signed_in(EDITOR, request).to(&nested).await.status, status);
    }
}

#[tokio::test]
async fn an_action_reads_the_facts_that_authentication_attached() {
    let desk = start().await;
    let read = action!(Read, |cx| {
        assert_eq!(cx.caller().facts().get::<String>("agent")?.as_deref(), Some("curl"));
    });
    let request = post("/teams/acme/actions/read").header("user-agent", "curl").json(read.input());
    assert_eq!(desk.send(request).await.status, 200);
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Subscribe;

open_action! {
    Subscribe: Write => (), |action| action.account_level().admit_guests(),
    async fn handle(self, _: &Cx<Desk, Write>) -> Result<()> {
        Ok(())
    }
}

#[tokio::test]
async fn an_extracted_caller_goes_through_the_same_checks_as_a_generated_routes_caller() {
    type Shared = State<Actions<Desk>>;
    async fn add(State(actions): Shared, caller: Caller<Desk>) -> Result<String, CallError> {
        actions.run(caller, AddNote::of("own")).await
    }
    async fn subscribe(State(actions): Shared, guest: OrGuest<Desk>) -> Result<(), CallError> {
        actions.run(guest.0, Subscribe).await
    }
    async fn later(State(actions): Shared, caller: Caller<Desk>) -> String {
        actions.queue(caller, AddNote::of("later")).await.is_ok().to_string()
    }
    let desk =
        start_with(|builder| builder.add::<Subscribe>().mount::<Subscribe>("/in", on_post)).await;
    let own = Router::new().route("/{team}/add", any(add)).route("/subscribe", any(subscribe));
    let own = own.route("/{team}/later", any(later));
    let own = own.merge(desk.actions().http()).with_state(desk.actions().clone());
    let signed_in = |request| desk.signed_in(EDITOR, request);
    for (method, is_queued) in [("GET", "false"), ("POST", "true")] {
        assert_eq!(signed_in(request(method, "/acme/later")).to(&own).await.text, is_queued);
    }
    for (request, status) in [
        (post("/subscribe").bearer("of-the-app").header("x-api-key", "writer"), 200),
        (post("/acme/add"), 401),
        (signed_in(post("/acme/add")).without("x-xsrf-token"), 403),
        (signed_in(get("/acme/add")), 405),
        (signed_in(post("/initech/add")), 404),
        (signed_in(post("/acme/add")).header("precognition", "true"), 400),
        (signed_in(post("/acme/add")), 200),
        (get("/subscribe"), 405),
        (post("/subscribe").bearer("bad"), 401),
        (post("/subscribe"), 200),
        (post("/in"), 200),
    ] {
        assert_eq!(request.to(&own).await.status, status);
    }
    desk.assert_notes(["own"]).await;
}

#[tokio::test]
async fn the_feed_responds_to_a_wrong_method_as_every_route_does() {
    let desk = start().await;
    let answer =
        crate::requests::request("PUT", "/teams/acme/actions/_changes").to(&desk.router).await;
    assert_eq!(
        (answer.code(), answer.header("allow")),
        ((405, "method-not-allowed"), "GET,HEAD,POST")
    );
}

#[tokio::test]
async fn the_journal_names_a_credential_of_the_apps_own() {
    let desk = start().await;
    let request =
        crate::requests::post("/teams/acme/actions/add-note").header("x-api-key", "writer");
    request.json(serde_json::json!({ "words": "keyed" })).to(&desk.router).await;
    assert_eq!(
        desk.actions().journal().newest(1).await.unwrap()[0].credential_id(),
        Some("key writer")
    );
}

#[tokio::test]
async fn a_retryable_refusal_is_503_unless_the_call_around_it_may_have_acted() {
    let desk = start().await;
    let is_down = || {
        action!(External, |_cx| {
            let wait = std::time::Duration::from_millis(2_500);
            Err(Refusal::new("down", "It is down.").retry_after(wait))?;
        })
    };
    let nested = is_down();
    let around = action!(External, |cx| {
        cx.run(nested).await?;
    });
    for (script, status, retry_after) in [(is_down(), 503, "3"), (around, 409, "")] {
        let answer = desk.send(post("/teams/acme/actions/external").json(script.input())).await;
        assert_eq!((answer.code(), answer.header("retry-after")), ((status, "down"), retry_after));
    }
}
