//! Tests that each call produces one event and one tracing span.

use std::sync::{Arc, OnceLock};

use enact::prelude::*;
use enact::{Event, EventStatus, Surface};
use serde_json::json;

use super::desk::*;
use crate::action;

fn summary(events: Vec<Event>) -> Vec<String> {
    events.iter().map(|it| format!("{} {}", it.action(), it.status().as_str())).collect()
}

#[tokio::test]
async fn each_call_has_one_event_that_contains_no_input_and_no_error() {
    let desk = start().await;
    for (words, status) in [
        ("private words", EventStatus::Completed),
        ("refuse", EventStatus::Refused),
        ("private words that are too many", EventStatus::Refused),
        ("fail", EventStatus::Failed),
        ("panic", EventStatus::Failed),
    ] {
        drop(desk.mcp(EDITOR).call("add-note", json!({ "words": words })).await);
        let [event] = &desk.take_events()[..] else { panic!("not one event") };
        assert_eq!((event.status(), event.surface()), (status, Surface::Mcp));
        assert_eq!((event.actor(), event.tenant()), (Some("1"), Some("1")));
        assert!(event.is_model_driven());
        assert_eq!(event.touches().len(), usize::from(status == EventStatus::Completed));
        assert!(!format!("{event:?}").contains("private"));
    }
}

#[tokio::test]
async fn a_nested_call_that_was_rolled_back_never_reports_completed() {
    let desk = start().await;
    let outer = |words, allowed| {
        action!(Write, |cx| {
            cx.run(AddNote::of(words)).await?;
            allow_if(allowed)?;
        })
    };
    desk.run(outer("undone", false)).await.unwrap_err();
    assert_eq!(summary(desk.take_events()), ["add-note refused", "write refused"]);
    desk.run(outer("kept", true)).await.unwrap();
    let events = desk.take_events();
    assert_eq!(events[0].request_id(), events[1].request_id());
    assert_eq!(summary(events), ["add-note completed", "write completed"]);
}

#[tokio::test]
async fn a_listener_runs_after_the_outermost_commit_and_outside_the_calls_restrictions() {
    let actions = Arc::new(OnceLock::<Actions<Desk>>::new());
    let shared = actions.clone();
    let desk = start_with(move |builder| {
        let actions = shared.clone();
        builder.listen(|_| async { panic!("a listener's own trouble") }).listen(move |event| {
            let actions = actions.get().unwrap().clone();
            async move {
                if event.action() == "list-notes" {
                    let echo = action!(Destructive, |cx| {
                        let notes = sqlx::query("select words from notes").fetch_all(cx.db());
                        note(cx, &format!("heard {}", notes.await?.len())).await?;
                    });
                    actions.run(editor(), echo).await.unwrap();
                }
            }
        })
    })
    .await;
    actions.set(desk.actions().clone()).unwrap();
    let tool = action!(Write, |cx| {
        cx.run(ListNotes).await?;
        note(cx, "after the Read").await?;
    });
    assert_eq!(desk.mcp(EDITOR).call("write", tool.input()).await.outcome(), Ok(()));
    desk.assert_notes(["after the Read", "heard 1"]).await;
}

#[tokio::test]
async fn a_failure_is_reported_once_with_its_cause_in_a_span_that_has_the_events_fields() {
    let desk = start().await;
    let log = crate::log::Log::at(tracing::Level::INFO);
    let error = desk
        .run(action!(Write, |cx| {
            cx.run(AddNote::of("fail")).await?;
        }))
        .await;

    let log = log.take();
    assert_eq!(log.matches("a private cause").count(), 1, "{log}");
    let fields = r#"action="add-note" effect="write" surface="http" model_driven=false actor="1""#;
    let id = format!("request_id={}", error.unwrap_err().request_id());
    for expected in [fields, &id, r#"tenant="1" status="failed" duration_ms="#] {
        assert!(log.contains(expected), "{expected} is not in {log}");
    }
}
