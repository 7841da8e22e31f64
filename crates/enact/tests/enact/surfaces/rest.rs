//! Tests REST routes: their methods, statuses and locations, problem details, and the checks of
//! their declarations.

use axum::Router;
use enact::http::Http;
use enact::prelude::*;
use enact::{Builder, Cursor, EffectKind, Grants, Page};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use crate::assert_bad_action;
use crate::desk::*;
use crate::requests::{get, post, request};
use crate::start_up::assert_does_not_start;

#[derive(Serialize, JsonSchema)]
struct Saved {
    words: String,
    hint: Option<String>,
}

/// Create a note.
#[enact::action(post = "/teams/{team}/notes", created = "/teams/{team}/notes/{words}")]
#[enact::action(expose_all, authorize = |cx| allow_if(cx.membership()? == "editor"))]
async fn create_note(cx: &Cx<Desk, Write>, words: String) -> Result<Saved> {
    note(cx, &words).await?;
    Ok(Saved { words, hint: None })
}

/// Repeat a note's words.
#[enact::action(expose_all, get = "/teams/{team}/notes/{words}", authorize = anyone)]
async fn show_note(_: &Cx<Desk>, words: String, times: Option<usize>) -> Result<String> {
    Ok(words.repeat(times.unwrap_or(1)))
}

/// Delete a note.
#[enact::action(expose_web, delete = "/teams/{team}/notes/{words}", authorize = anyone)]
async fn delete_note(cx: &Cx<Desk, Destructive>, words: String) -> Result<()> {
    sqlx::query("delete from notes where words = $1").bind(words).execute(cx.db()).await?;
    Ok(())
}

/// Return an id that a float cannot hold.
#[enact::action(post = "/big", created = "/big/{id}", account_level, authorize = anyone)]
async fn create_big(_: &Cx<Desk, Write>) -> Result<i64> {
    Ok(i64::MAX)
}

/// Accept a message from anyone.
#[enact::action(put = "/inbox", patch = "/inbox", status = 202)]
#[enact::action(account_level, admit_guests, authorize = anyone)]
async fn accept_message(_: &Cx<Desk, Write>) -> Result<&'static str> {
    Ok("queued")
}

fn routes(builder: Builder<Desk>) -> Builder<Desk> {
    builder
        .add::<CreateNote>()
        .add::<ShowNote>()
        .add::<DeleteNote>()
        .add::<CreateBig>()
        .add::<AcceptMessage>()
}

fn create(words: &str) -> crate::requests::TestRequest {
    post("/teams/acme/notes").json(json!({ "words": words }))
}

#[tokio::test]
async fn a_created_record_can_be_read_and_deleted_at_its_location() {
    let desk = start_with(|it| it.add_group(routes)).await;

    let created = desk.send(create("a/b ?#é")).await;
    let location = created.header("location");
    assert_eq!((created.status, location), (201, "/teams/acme/notes/a%2Fb%20%3F%23%C3%A9"));
    assert_eq!(created.json["words"], "a/b ?#é");

    assert_eq!(desk.send(get(location)).await.json, "a/b ?#é");
    assert_eq!(desk.send(get("/teams/acme/notes/ha?times=2")).await.json, "haha");

    let deleted = desk.send(request("DELETE", location)).await;
    assert_eq!((deleted.status, &*deleted.text, deleted.header("content-type")), (204, "", ""));
    desk.assert_notes([]).await;
}

#[tokio::test]
async fn the_generated_route_of_the_same_action_still_responds_with_200() {
    let desk = start_with(routes).await;
    let generated =
        |name: &str| post(&format!("/teams/acme/actions/{name}")).json(json!({ "words": "a" }));

    let created = desk.send(generated("create-note")).await;
    assert_eq!((created.status, created.header("location")), (200, ""));
    let deleted = desk.send(generated("delete-note")).await;
    assert_eq!((deleted.status, &*deleted.text), (200, "{}"));
}

#[tokio::test]
async fn a_retry_gets_the_same_status_and_location() {
    let desk = start_with(routes).await;

    for replayed in ["", "true"] {
        let response = desk.send(create("once").header("idempotency-key", "k")).await;
        assert_eq!((response.status, response.header("location")), (201, "/teams/acme/notes/once"));
        assert_eq!(response.header("idempotent-replayed"), replayed);
    }
}

#[tokio::test]
async fn a_location_keeps_a_large_id_and_the_prefix_of_a_nested_router() {
    let desk = start_with(routes).await;
    let nested = Router::new().nest("/api/v1", desk.actions().http());
    let nested = desk.actions().accept_trailing_slashes(nested);

    for path in ["/api/v1/big", "/api/v1/big/"] {
        let response = desk.signed_in(EDITOR, post(path)).to(&nested).await;
        assert_eq!(response.header("location"), "/api/v1/big/9223372036854775807", "{path}");
    }
}

/// Copy a note.
#[enact::action(post = "/teams/{team}/notes/{words}/copies", authorize = anyone)]
#[enact::action(created = "/teams/{team}/notes/{words}/copies/{words}")]
async fn copy_note(_: &Cx<Desk, Write>, words: String) -> Result<Saved> {
    Ok(Saved { words: format!("{words}-copy"), hint: None })
}

#[tokio::test]
async fn the_last_parameter_of_a_location_names_the_new_record_and_not_the_routes() {
    let desk = start_with(|it| it.add::<CopyNote>()).await;

    let response = desk.send(post("/teams/acme/notes/a/copies")).await;
    assert_eq!(response.header("location"), "/teams/acme/notes/a/copies/a-copy");
}

#[tokio::test]
async fn a_value_that_would_lead_elsewhere_gives_201_without_a_location() {
    let desk = start_with(routes).await;

    let response = desk.send(create("..")).await;
    assert_eq!((response.status, response.header("location")), (201, ""));
}

#[tokio::test]
async fn a_rest_route_takes_every_access_check() {
    let desk = start_with(|it| routes(it).serve_generated_routes(false)).await;
    let reader = desk.token(&EDITOR, Grants::of([EffectKind::Read])).await;

    let cases = [
        (create("a"), 401),
        (create("a").header("cookie", "user=1"), 403),
        (desk.signed_in(VIEWER, create("a")), 403),
        (desk.signed_in(OUTSIDER, create("a")), 404),
        (create("a").bearer(&reader), 404),
        (desk.signed_in(EDITOR, create("a").header("precognition", "true")), 204),
    ];
    for (index, (request, status)) in cases.into_iter().enumerate() {
        assert_eq!(request.to(&desk.router).await.status, status, "case {index}");
    }
    desk.assert_notes([]).await;

    assert_eq!(desk.send(create("a")).await.status, 201);
}

#[tokio::test]
async fn an_action_can_have_several_routes_a_status_of_its_own_and_anonymous_callers() {
    let desk = start_with(routes).await;

    for method in ["PUT", "PATCH"] {
        let response = request(method, "/inbox").to(&desk.router).await;
        assert_eq!((response.status, response.json), (202, json!("queued")));
    }
    let wrong_method = get("/inbox").to(&desk.router).await;
    assert_eq!((wrong_method.status, wrong_method.header("allow")), (405, "PUT,PATCH"));
}

#[tokio::test]
async fn the_list_command_shows_each_rest_route_with_its_method() {
    let listed = start_with(routes).await.shell("list").await.stdout;

    assert!(listed.contains("DELETE /teams/{team}/notes/{words}"), "{listed}");
    assert!(!listed.contains("mounted"), "{listed}");
}

#[tokio::test]
async fn an_error_is_problem_details_if_the_client_asks_for_that() {
    let desk = start_with(routes).await;
    let asking = |accept| desk.send(create("").header("accept", accept));

    let problem = asking("application/json, application/problem+json").await;
    let expected = json!({
        "type": "about:blank",
        "title": "Unprocessable Entity",
        "status": 422,
        "detail": "The input is not valid.",
        "instance": format!("urn:uuid:{}", problem.header("x-request-id")),
        "message": "The input is not valid.",
        "code": "invalid",
        "errors": { "words": ["This field is required."] },
    });
    assert_eq!(
        (problem.header("content-type"), &problem.json),
        ("application/problem+json", &expected)
    );

    for accept in [
        "*/*",
        "application/json",
        "application/problem+json;q=0",
        "application/json, application/problem+json;q=0.1",
    ] {
        let usual = asking(accept).await;
        assert_eq!(
            (usual.header("content-type"), usual.json.get("type")),
            ("application/json", None)
        );
    }
}

#[tokio::test]
async fn an_app_can_send_every_error_as_problem_details() {
    let desk = start_with(|it| routes(it).http(Http::new().problem_details())).await;

    let unauthenticated = create("a").to(&desk.router).await;
    assert_eq!(unauthenticated.header("www-authenticate"), "Bearer");

    let wrong_method = get("/inbox").to(&desk.router).await;
    let unknown_action = desk.send(post("/teams/acme/actions/unknown")).await;
    for (response, status) in [(unauthenticated, 401), (wrong_method, 405), (unknown_action, 404)] {
        assert_eq!(
            (response.header("content-type"), &response.json["status"]),
            ("application/problem+json", &json!(status))
        );
    }
}

#[tokio::test]
async fn a_route_that_could_not_work_stops_start_up() {
    assert_bad_action!("is not a route's path", [get = "notes/:id"], Read() -> ());
    assert_bad_action!("the parameter `{note_id}`, but its input has no such field", [get = "/notes/{note_id}"], Read(note: i64) -> ());
    assert_bad_action!("clashes with", [get = "/notes", get = "/notes"], Read() -> ());
    assert_does_not_start(
        |it| routes(it).mount::<ShowNote>("/teams/{team}/notes/{other}", axum::routing::put),
        "clashes with",
    );

    assert_bad_action!("has no REST route", [expose_web, status = 202], Write() -> ());
    assert_bad_action!("needs a `Location`", [post = "/notes", status = 201], Write() -> ());
    assert_bad_action!("must be 200, 202 or 204", [post = "/notes", status = 404], Write() -> ());
    assert_bad_action!("both `created` and `status`", [post = "/notes", created = "/notes", status = 200], Write() -> ());

    assert_bad_action!("is not a location", [post = "/notes", created = "//elsewhere.test/{words}"], Write() -> Saved);
    assert_bad_action!("`{id}` in its location is neither", [post = "/notes", created = "/notes/{id}"], Write() -> Saved);
    assert_bad_action!("`{hint}` in its location is neither", [post = "/notes", created = "/notes/{hint}"], Write() -> Saved);
    assert_bad_action!("`{a}` in its location is neither", [post = "/notes", created = "/{a}/{b}"], Write() -> i64);
}

#[tokio::test]
async fn an_etag_or_a_cursor_that_could_not_work_stops_start_up() {
    assert_bad_action!("not a required `Id<T>`", [etag = "project"], Write(project: Option<Id<Project>>) -> ());
    assert_bad_action!("not a required `Id<T>`", [etag = "project"], Write(project: i64) -> ());
    assert_bad_action!("holds no transaction", [etag = "project"], External(project: Id<Project>) -> ());
    assert_bad_action!("no ETag to match", [require_if_match], Write() -> ());

    assert_bad_action!("Name the field `cursor`", [], Read(after: Option<Cursor>) -> Page<String>);
    assert_bad_action!("no caller can ask for the next page", [], Read() -> Page<String>);
}
