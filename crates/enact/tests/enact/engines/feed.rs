//! Tests the change feed, both polled and streamed.

use std::time::Duration;

use axum::body::BodyDataStream;
use enact::{Caller, Grants, Write};
use futures_util::StreamExt;
use serde_json::{Value, json};

use super::desk::*;
use crate::action;
use crate::requests::{get, post};

const ACMES: &str = "/teams/acme/actions/_changes";

/// A stand-in for an open web page that polls the change feed.
pub struct Page<'a> {
    desk: &'a Running,
    user: User,
    path: &'static str,
    cursor: Value,
}

impl<'a> Page<'a> {
    pub async fn of_acme(desk: &'a Running) -> Self {
        Self::open(desk, VIEWER, ACMES).await
    }

    async fn open(desk: &'a Running, user: User, path: &'static str) -> Self {
        let mut page = Self { desk, user, path, cursor: Value::Null };
        assert_eq!(page.poll().await, json!([]));
        page
    }

    pub async fn poll(&mut self) -> Value {
        let request = post(self.path).json(json!({ "since": self.cursor }));
        let mut answer = self.desk.signed_in(self.user, request).to(&self.desk.router).await;
        assert_eq!(answer.status, 200, "{}", answer.text);
        self.cursor = answer.json["cursor"].take();
        answer.json["touches"].take()
    }
}

/// Returns the id of the stream's next event, and the keys that the event invalidates.
async fn next_event(stream: &mut BodyDataStream) -> (String, Value) {
    let frame = tokio::time::timeout(Duration::from_secs(14), stream.next()).await.unwrap();
    let frame = String::from_utf8(frame.unwrap().unwrap().into()).unwrap();
    let field = |name| frame.lines().find_map(|line| line.strip_prefix(name)).unwrap();
    let mut data: Value = serde_json::from_str(field("data: ")).unwrap();
    assert_eq!(data["cursor"], field("id: "));
    (field("id: ").to_owned(), data["touches"].take())
}

#[tokio::test]
async fn a_page_receives_the_keys_of_its_own_tenants_completed_writes_once() {
    let desk = start().await;
    desk.run(AddNote::of("before")).await.unwrap();
    let mut page = Page::of_acme(&desk).await;
    desk.run(ListNotes).await.unwrap();
    desk.run(AddNote::of("refuse")).await.unwrap_err();
    let elsewhere = Caller::session(EDITOR).in_tenant(GLOBEX);
    desk.actions().run(elsewhere, AddNote::of("theirs")).await.unwrap();
    assert_eq!(page.poll().await, json!([]));

    desk.another_node().run(editor(), AddNote::of("ours")).await.unwrap();
    desk.actions().touch(ACME, &["billing"]).await.unwrap();
    assert_eq!(page.poll().await, json!(["billing", "notes"]));
    desk.run(action!(Write, |_cx| {})).await.unwrap();
    assert_eq!(page.poll().await, json!(["*"]));
    assert_eq!(page.poll().await, json!([]));
}

#[tokio::test]
async fn an_account_level_invalidation_reaches_only_its_user() {
    let desk = start().await;
    let mut own = Page::open(&desk, EDITOR, "/actions/_changes").await;
    let mut others = Page::open(&desk, VIEWER, "/actions/_changes").await;
    desk.actions().touch_account(EDITOR.id, &["profile"]).await.unwrap();
    desk.run(AddNote::of("a team's")).await.unwrap();
    assert_eq!([own.poll().await, others.poll().await], [json!(["profile"]), json!([])]);
}

#[tokio::test]
async fn a_cursor_that_is_old_unreadable_or_another_tenants_invalidates_everything() {
    let desk = start().await;
    let mut page = Page::of_acme(&desk).await;
    let theirs = Page::open(&desk, EDITOR, "/teams/globex/actions/_changes").await.cursor;
    for cursor in [json!("nonsense"), json!(7), theirs] {
        page.cursor = cursor;
        assert_eq!(page.poll().await, json!(["*"]));
    }
    for (minutes, touches) in [(9, json!([])), (10, json!(["*"]))] {
        desk.advance(Duration::from_mins(minutes));
        assert_eq!(page.poll().await, touches);
    }
}

#[tokio::test]
async fn the_feed_accepts_only_a_members_session() {
    let desk = start().await;
    let token = desk.token(&EDITOR, Grants::all()).await;
    for request in [|| get(ACMES), || post(ACMES).json(json!({}))] {
        for (request, status) in [
            (request(), 401),
            (request().bearer(&token), 404),
            (desk.signed_in(OUTSIDER, request()), 404),
            (desk.signed_in(VIEWER, request()), 200),
        ] {
            assert_eq!(request.begin(&desk.router).await.status(), status);
        }
    }
}

#[tokio::test]
async fn a_stream_receives_another_nodes_write_ends_with_its_server_and_resumes_elsewhere() {
    let desk = start().await;
    let request = || desk.signed_in(VIEWER, get(ACMES));
    let mut stream = request().begin(&desk.router).await.into_body().into_data_stream();
    assert_eq!(next_event(&mut stream).await.1, json!([]));
    desk.actions().touch(GLOBEX, &["theirs"]).await.unwrap();
    desk.another_node().run(editor(), AddNote::of("one")).await.unwrap();
    let (id, touches) = next_event(&mut stream).await;
    assert_eq!(touches, json!(["notes"]));
    desk.actions().finish().await;
    assert!(stream.next().await.is_none());

    desk.actions().touch(ACME, &["missed"]).await.unwrap();
    let in_the_query = desk.signed_in(VIEWER, get(&format!("{ACMES}?since={id}")));
    for resuming in [request().header("last-event-id", &id), in_the_query] {
        let resumed = resuming.begin(&desk.another_node().http()).await;
        let (_, touches) = next_event(&mut resumed.into_body().into_data_stream()).await;
        assert_eq!(touches, json!(["missed"]));
    }
}

#[tokio::test]
async fn an_invalidation_inside_a_call_is_rolled_back_with_it() {
    let desk = start().await;
    let (mut page, actions) = (Page::of_acme(&desk).await, desk.actions().clone());
    let failing = action!(Write, |_cx| {
        actions.touch(ACME, &["undone"]).await?;
        enact::prelude::allow_if(false)?;
    });
    assert_eq!(desk.run(failing).await.unwrap_err().kind(), enact::CallErrorKind::Denied);
    assert_eq!(page.poll().await, json!([]));
}

#[tokio::test]
async fn neither_pruning_nor_forgetting_removes_an_invalidation_that_a_page_has_yet_to_receive() {
    let desk = start().await;
    let mut page = Page::of_acme(&desk).await;
    desk.run(AddNote::of("pruned")).await.unwrap();
    desk.advance(Duration::from_mins(5));
    desk.actions().prune(enact::Retention::of(Duration::ZERO)).await.unwrap();
    assert_eq!(page.poll().await, json!(["notes"]));
    desk.run(AddNote::of("forgotten")).await.unwrap();
    desk.actions().forget_user(EDITOR.id).await.unwrap();
    assert_eq!(page.poll().await, json!(["*"]));
}
