//! Tests how much of a request body Enact reads, and for which callers.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use axum::body::{Body, Bytes};
use enact::Limits;
use enact::prelude::*;
use futures_util::future::join_all;
use futures_util::{FutureExt, StreamExt, stream};
use serde_json::json;
use tokio::sync::watch;

use crate::action;
use crate::assistant::*;
use crate::desk::*;
use crate::requests::{TestRequest, post};

/// Returns a body with no declared length, which adds the bytes that are read from it to `taken`.
fn counted(bytes: impl Into<Bytes>, taken: &Arc<AtomicUsize>) -> Body {
    let (bytes, taken): (Bytes, _) = (bytes.into(), taken.clone());
    let chunks: Vec<Bytes> = bytes.chunks(1024).map(|chunk| bytes.slice_ref(chunk)).collect();
    Body::from_stream(stream::iter(chunks).map(move |chunk| {
        taken.fetch_add(chunk.len(), Ordering::SeqCst);
        std::io::Result::Ok(chunk)
    }))
}

#[tokio::test]
async fn no_byte_of_a_large_body_is_read_for_a_caller_who_may_not_make_the_call() {
    let desk = assisted().await;
    let taken = Arc::default();
    let (multipart, json) = ("multipart/form-data; boundary=edge", "application/json");
    for (user, path, media, status) in [
        (VIEWER, "/teams/acme/actions/add-note", multipart, 403),
        (VIEWER, "/teams/acme/actions/add-note", json, 403),
        (OUTSIDER, "/teams/acme/actions/add-note", json, 404),
        (EDITOR, "/teams/acme/actions/no-such-action", json, 404),
        (OUTSIDER, "/teams/acme/actions/_changes", json, 404),
        (OUTSIDER, "/teams/acme/copilot", json, 404),
        (OUTSIDER, "/teams/acme/actions/_views/any", json, 404),
    ] {
        let request = post(path).body(media, counted(vec![b' '; 100_000], &taken));
        let answer = desk.signed_in(user, request).to(&desk.router).await;
        assert_eq!((answer.status, taken.load(Ordering::SeqCst)), (status, 0), "{path}");
    }
    let statuses: Vec<_> = desk.take_events().iter().map(|it| it.status().as_str()).collect();
    assert_eq!(statuses, ["refused"; 3]);

    let forged =
        desk.signed_in(EDITOR, post("/teams/acme/actions/add-note")).without("x-xsrf-token");
    let answer = forged.body(json, counted(vec![b' '; 100_000], &taken)).to(&desk.router).await;
    assert_eq!((answer.code(), taken.load(Ordering::SeqCst)), ((403, "csrf"), 0));
}

#[tokio::test]
async fn a_large_form_still_has_its_csrf_token_checked_and_makes_one_event() {
    let desk = start().await;
    let token = desk.actions().csrf_token(&EDITOR).unwrap().to_string();
    for (token, status) in [("forged", 403), (&token, 200)] {
        let form = format!("words=long&padding={}&_token={token}", "x".repeat(100_000));
        let request = post("/teams/acme/actions/add-note").header("cookie", "user=1").form(form);
        assert_eq!(request.to(&desk.router).await.status, status);
    }
    assert_eq!(desk.take_events().len(), 1);
}

#[tokio::test]
async fn bodies_wait_unread_while_their_senders_share_of_the_memory_is_in_use() {
    const SIZE: usize = 100 << 10;
    // Half of the memory is for raw bodies, and one user may have a quarter of that half. That is
    // enough for two bodies of `SIZE`.
    let limits = Limits::new().body_bytes(SIZE).upload_bytes(0).request_memory(16 * SIZE);
    let desk = start_with(move |builder| builder.limits(limits.clone())).await;
    let (taken, may_end) = (Arc::default(), watch::Sender::new(false));
    let running = watch::Sender::new(0);
    let padded = |mut input: serde_json::Value, path: &str| {
        input["padding"] = "x".repeat(SIZE - 100).into();
        post(path).body("application/json", counted(input.to_string(), &taken))
    };
    let holding = || -> TestRequest {
        let (mut may_end, running) = (may_end.subscribe(), running.clone());
        let holds = action!(Read, |_cx| {
            running.send_modify(|count| *count += 1);
            may_end.wait_for(|may| *may).await?;
        });
        desk.signed_in(EDITOR, padded(holds.input(), "/teams/acme/actions/read"))
    };

    let theirs = join_all((0..6).map(|_| holding().to(&desk.router)));
    let others = async {
        running.subscribe().wait_for(|count| *count > 0).await.unwrap();
        let list = padded(json!({}), "/teams/acme/actions/list-notes");
        assert_eq!(desk.signed_in(VIEWER, list).to(&desk.router).await.status, 200);
        tokio::time::sleep(Duration::from_millis(300)).await;
        let taken = taken.load(Ordering::SeqCst);
        may_end.send_replace(true);
        taken
    };
    let (answers, taken) = tokio::join!(theirs, others);
    assert!(taken < 4 * SIZE, "{taken} bytes were read");
    assert!(answers.iter().all(|answer| answer.status == 200));
}

#[tokio::test]
async fn a_sender_that_stalls_gives_its_memory_up_to_a_body_that_waits_for_it() {
    const SIZE: usize = 100 << 10;
    let limits = Limits::new().body_bytes(SIZE).upload_bytes(0).request_memory(8 * SIZE);
    let limits = limits.body_time(Duration::from_hours(1));
    let desk = start_with(move |builder| builder.limits(limits.clone())).await;
    let send = async |body| {
        let request = post("/teams/acme/actions/list-notes").body("application/json", body);
        desk.signed_in(EDITOR, request).to(&desk.router).await.status
    };

    let taken = Arc::<AtomicUsize>::default();
    let half = counted(vec![b' '; SIZE / 2], &taken).into_data_stream();
    let has_ended = AtomicBool::new(false);
    let stalls = send(Body::from_stream(half.chain(stream::pending())));
    let stalls = stalls.inspect(|_| has_ended.store(true, Ordering::SeqCst));
    let waits = async {
        while taken.load(Ordering::SeqCst) < SIZE / 2 {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        // While no other request is waiting for memory, the stalled sender is not timed out early.
        tokio::time::sleep(Duration::from_secs(11)).await;
        assert!(!has_ended.load(Ordering::SeqCst));
        send(json!({ "padding": "x".repeat(SIZE / 2) }).to_string().into()).await
    };
    let both = tokio::time::timeout(Duration::from_mins(2), async { tokio::join!(stalls, waits) });
    assert_eq!(both.await.unwrap(), (408, 200));
}

#[tokio::test]
async fn a_body_that_parses_into_far_more_than_its_size_is_counted_as_that() {
    let limits =
        Limits::new().upload_bytes(0).request_memory(16 << 20).body_time(Duration::from_secs(2));
    let desk = start_with(move |builder| builder.limits(limits.clone())).await;
    let may_end = watch::Sender::new(false);
    let send = async || {
        let mut told = may_end.subscribe();
        let holds = action!(Read, |_cx| {
            told.wait_for(|may| *may).await?;
        });
        let mut input = holds.input();
        input["padding"] = vec![json!({ "": 0 }); 5_000].into();
        let request = desk.signed_in(EDITOR, post("/teams/acme/actions/read").json(input));
        let answer = request.to(&desk.router).await;
        may_end.send_replace(true);
        answer.status
    };
    let mut statuses = join_all([send(), send()]).await;
    statuses.sort_unstable();
    assert_eq!(statuses, [200, 503]);
}

#[tokio::test]
async fn the_name_of_a_file_counts_against_the_limit_on_a_body() {
    let desk = start().await;
    let disposition = format!(r#"name="file"; filename="{}""#, "n".repeat(2 << 20));
    let request = post("/teams/acme/actions/add-note").multipart(&[(&disposition, b"a")]);
    assert_eq!(desk.signed_in(EDITOR, request).to(&desk.router).await.code(), (413, "too-large"));
}
