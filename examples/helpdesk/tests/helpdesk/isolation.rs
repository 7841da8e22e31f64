//! Tests that one organisation cannot reach another organisation's rows.

use serde_json::json;

use crate::desk::Desk;

#[tokio::test]
async fn row_level_security_alone_keeps_another_organisations_tickets_off_a_list() {
    let desk = Desk::start().await;
    let own = desk.open_ticket("acme", "Late parcel").await;
    desk.open_ticket("globex", "Merger").await;
    let mut agent = desk.agent("acme").await;

    // The service's query has no organisation filter, so this relies on row-level security alone.
    let listed = agent.post("/actions/list-tickets", json!({})).await.json();

    assert_eq!(listed.as_array().unwrap().len(), 1);
    assert_eq!(listed[0]["id"], json!(own));
    assert_eq!(listed, agent.get("/tickets").await.json());
}

#[tokio::test]
async fn another_organisations_ticket_is_not_found_by_its_id_or_on_its_subdomain() {
    let desk = Desk::start().await;
    let own = desk.open_ticket("acme", "Late parcel").await;
    let foreign = desk.open_ticket("globex", "Merger").await;
    let mut agent = desk.agent("acme").await;

    let both = json!({ "tickets": [own, foreign] });
    assert_eq!(agent.post("/actions/close-tickets", both).await.status, 404);
    assert_eq!(desk.still_open("acme").await.len(), 1);
    assert_eq!(agent.say(&format!("/tickets/{foreign}/copilot"), "Read it.").await.status, 404);

    agent.host = desk.guest("globex").host;
    assert_eq!(agent.post("/actions/list-tickets", json!({})).await.status, 404);
}
