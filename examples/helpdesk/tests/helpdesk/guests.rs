//! Tests the support bot, which anonymous visitors use.

use enact::Caller;
use serde_json::json;

use crate::browser::Browser;
use crate::desk::Desk;

const CHAT: &str = "/support/chat";

async fn visit(desk: &Desk, slug: &str) -> Browser {
    let mut guest = desk.guest(slug);
    guest.get("/support").await;
    guest
}

#[tokio::test]
async fn an_anonymous_visitor_finds_articles_and_opens_a_ticket_in_the_organisation_that_they_visit()
 {
    let desk = Desk::start().await;
    let mut guest = visit(&desk, "acme").await;
    let ticket = json!({ "email": "customer@shop.test", "subject": "Refund", "body": "Please." });
    desk.model.calls("search-articles", json!({ "words": "refund" }));
    desk.model.calls("open-ticket", ticket).says("I have opened a ticket.");

    assert_eq!(guest.say(CHAT, "I want a refund.").await.status, 200);

    let read = desk.model.take_results();
    assert!(read[0].contains("Acme refunds") && !read[0].contains("Globex"), "{read:?}");
    assert_eq!(desk.still_open("acme").await[0].subject, "Refund");
    assert_eq!(desk.still_open("globex").await, []);

    let acme = desk.app.actions().journal().newest(1).await.unwrap().remove(0);
    let removed = desk.app.actions().forget_tenant(acme.tenant().unwrap().parse().unwrap()).await;
    assert_eq!(removed.unwrap().conversations, 1);
}

#[tokio::test]
async fn an_anonymous_visitor_reaches_no_ticket_and_no_other_visitors_conversation() {
    let desk = Desk::start().await;
    let (mut first, mut second) = (visit(&desk, "acme").await, visit(&desk, "acme").await);
    desk.model.says("Hello.");
    first.say(CHAT, "My order is 1234.").await;

    assert!(first.get(CHAT).await.body.contains("1234"));
    assert_eq!(second.get(CHAT).await.json(), json!({ "messages": [] }));
    assert_eq!(first.post("/actions/list-tickets", json!({})).await.status, 401);
    assert_eq!(first.say("/copilot", "List the tickets.").await.status, 401);
    let tools = ["open-ticket", "search-articles"];
    desk.app.assert_agent_tools("support", Caller::guest().in_tenant_named("acme"), tools).await;
}
