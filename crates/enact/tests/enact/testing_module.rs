//! Tests the `enact::testing` module.

use std::time::Duration;

use enact::{Read, Surface, Write};
use serde_json::json;

use crate::action;
use crate::desk::*;

#[tokio::test]
async fn a_fake_runs_instead_of_the_action_and_records_each_call() {
    let desk = start().await;
    let fake = desk.fake::<AddNote>(|note| Ok(note.words.to_uppercase()));
    let outsider = desk.mcp(OUTSIDER).call("add-note", json!({ "words": "direct" })).await;
    assert_eq!(outsider.output(), "DIRECT");
    desk.run(action!(Write, |cx| {
        cx.run(AddNote::of("nested")).await?;
    }))
    .await
    .unwrap();

    let calls = fake.take_calls();
    let calls: Vec<_> =
        calls.iter().map(|it| (&*it.input().words, it.actor(), it.surface())).collect();
    assert_eq!(calls, [("direct", Some("3"), Surface::Mcp), ("nested", Some("1"), Surface::Http)]);
    desk.assert_notes([]).await;
}

#[tokio::test]
async fn a_test_moves_the_clock_that_actions_read() {
    let desk = start().await;
    desk.advance(Duration::from_secs(86_400 * 1000));
    let read = action!(Read, |cx| {
        assert!((cx.now() - chrono::Utc::now()).num_days() > 900);
    });
    desk.run(read).await.unwrap();
}

#[tokio::test]
#[should_panic(expected = "the toolset `default` has")]
async fn a_toolset_with_a_member_that_was_not_expected_fails_the_test() {
    start().await.assert_toolset("default", ["add-note", "list-notes", "read"]);
}
