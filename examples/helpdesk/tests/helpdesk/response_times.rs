//! Tests the `response-times` dataset.

use sea_orm::ConnectionTrait;
use serde_json::json;

use crate::desk::Desk;

async fn reply_after(desk: &Desk, slug: &str, minutes: u32) {
    let ticket = desk.open_ticket(slug, "Late parcel").await;
    let db = desk.inside(slug).await;
    let earlier = format!("opened_at - interval '{minutes} minutes'");
    let backdate = format!("update tickets set opened_at = {earlier} where id = '{ticket}'");
    db.execute_unprepared(&backdate).await.unwrap();
    db.commit().await.unwrap();
    let reply = json!({ "ticket": ticket, "body": "It ships today." });
    assert_eq!(desk.agent(slug).await.post("/actions/send-reply", reply).await.status, 200);
}

#[tokio::test]
async fn response_times_are_the_waits_for_a_first_reply_in_ones_own_organisation() {
    let desk = Desk::start().await;
    reply_after(&desk, "acme", 30).await;
    reply_after(&desk, "acme", 90).await;
    reply_after(&desk, "globex", 600).await;
    desk.open_ticket("acme", "Wrong size").await;

    let question = json!({ "measures": ["unanswered", "average_minutes"], "by": ["agent"] });
    let table = desk.agent("acme").await.post("/actions/response-times", question).await.json();

    let rows = json!([
        { "agent": null, "unanswered": 1, "average_minutes": null },
        { "agent": "agent@acme.test", "unanswered": 0, "average_minutes": 60 },
    ]);
    assert_eq!(table["rows"], rows, "{table}");
}
