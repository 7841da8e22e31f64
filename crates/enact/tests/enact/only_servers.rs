//! What only engines with several writers can show.

use enact::Write;
use serde_json::json;
use tokio::sync::oneshot;

use super::engines::desk::*;
use super::engines::feed::Page;
use crate::action;

#[tokio::test]
async fn no_touch_is_lost_when_transactions_commit_out_of_order() {
    let desk = start().await;
    let mut early = Page::of_acme(&desk).await;
    let ((started, has_started), (go_on, told)) = (oneshot::channel(), oneshot::channel());
    // Its key puts its entry in the journal before its handler runs.
    let slow = action!(Write, |_cx| {
        started.send(()).unwrap();
        told.await?;
    });
    let overtake = async {
        has_started.await.unwrap();
        desk.run(AddNote::of("overtakes")).await.unwrap();
        assert_eq!(early.poll().await, json!(["notes"]));
        let late = Page::of_acme(&desk).await;
        go_on.send(()).unwrap();
        late
    };
    let client = desk.http(EDITOR).with_key("k");
    let (_, mut late) = tokio::join!(client.call("write", slow.input()), overtake);
    assert_eq!(desk.journal().await, ["write completed", "add-note completed"]);
    assert_eq!([early.poll().await, late.poll().await], [json!(["*"]), json!(["*"])]);
    assert_eq!(early.poll().await, json!([]));
}
