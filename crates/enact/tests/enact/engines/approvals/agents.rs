//! Tests approval requests in a copilot's conversation and in a queued turn.

use enact::agent::Reply;

use super::super::assistant::{Streamed, answer, answers, filled};
use super::*;

async fn with_a_background_agent() -> Office {
    office_with(|it| it, Agent::request_approvals, |it| it).await
}

impl Office {
    /// Queues a turn for the editor, and runs it until it pauses or ends.
    async fn start_queued_turn(&self) {
        self.actions().queue_prompt("helper", editor(), "Tidy up.").on("agents").await.unwrap();
        self.drain().await;
    }
}

#[tokio::test]
async fn a_card_is_a_request_that_runs_once_and_names_its_approver() {
    let office = office().await;
    let card = office.asked_to("shred", json!({ "project": 10 })).await;
    let [id] = office.inbox(EDITOR).await.try_into().unwrap();
    assert!(office.inbox(BOSS).await.is_empty());

    office.model.says("Gone.");
    let answered = office.tab(EDITOR).approve(&card.id()).await.parts();
    assert_eq!(
        (answered.statuses(), office.results()),
        (vec!["running".into(), "done".into()], vec!["Done.".to_owned()])
    );

    assert_eq!(office.approve(EDITOR, id).await.unwrap().state().as_str(), "done");
    assert_eq!(
        (office.ran(), office.journal().await),
        (vec!["shred site".to_owned()], vec!["shred completed".to_owned()])
    );
    assert_eq!(office.actions().journal().newest(1).await.unwrap()[0].approver(), Some("1"));
    assert!(office.announced().await.is_empty());
}

#[tokio::test]
async fn a_card_that_is_answered_in_the_inbox_is_not_run_again_by_its_conversation() {
    for approved_in_the_chat in [true, false] {
        let office = office().await;
        let tab = office.tab(EDITOR);
        let card = office.asked_to("send-mail", json!({ "to": "ann", "body": "Hi" })).await;
        office.approve(EDITOR, office.inbox(EDITOR).await[0]).await.unwrap();
        assert!(tab.reload().await.waiting().is_empty());

        office.model.says("Sent.");
        tab.post(answers([answer(&card.id(), approved_in_the_chat)])).await.parts();
        assert_eq!(
            (office.ran(), office.results()),
            (vec!["mail ann".to_owned()], vec!["Done.".to_owned()])
        );
    }
}

#[tokio::test]
async fn a_card_that_its_conversation_has_closed_cannot_be_approved_in_the_inbox() {
    let office = office().await;
    let tab = office.tab(EDITOR);

    for (way, expected) in
        [("decline", "declined"), ("move on", "withdrawn"), ("delete", "withdrawn")]
    {
        let card = office.asked_to("shred", json!({ "project": 10 })).await;
        let [id] = office.inbox(EDITOR).await.try_into().unwrap();

        office.model.says("As you wish.");
        match way {
            "decline" => tab.post(answers([answer(&card.id(), false)])).await,
            "move on" => tab.say("Never mind.").await,
            _ => tab.send("DELETE", "").await,
        };

        assert_eq!(office.read(EDITOR, id).await["state"], expected);
        assert_eq!(office.approve(EDITOR, id).await.unwrap_err().code(), "not-waiting");
    }
    assert!(office.ran().is_empty());
}

#[tokio::test]
async fn a_copilot_shows_that_it_is_waiting_for_someone_else_and_later_shows_the_outcome() {
    let office = office().await;
    let tab = office.tab(EDITOR);
    let reload = async || {
        let transcript = tab.send("GET", "?details=true").await.json;
        super::super::assistant::Parts(
            transcript["messages"][1]["parts"].as_array().unwrap().clone(),
        )
    };

    let card = office.asked_to("shred", json!({ "project": 11 })).await;
    office.model.says("A colleague must approve.");
    let answered = tab.approve(&card.id()).await.parts();
    let [id] = office.inbox(BOSS).await.try_into().unwrap();

    assert_eq!(answered.data("action").last().unwrap()["outcome"], "awaiting-approval");
    assert!(office.results()[0].ends_with(&page_of(id)));
    let details = &reload().await.data("enact-call")[0];
    assert_eq!(details["approval"], json!({ "id": id, "url": page_of(id) }));
    assert_eq!(
        [&details["reason"], &details["question"]["state"]],
        ["awaiting-approval", "accepted"]
    );
    assert!(office.ran().is_empty());

    office.approve(BOSS, id).await.unwrap();
    assert_eq!(
        (reload().await.statuses(), office.ran()),
        (vec!["done".to_owned()], vec!["shred app".to_owned()])
    );

    // The model learns the outcome with the next message, and the conversation then keeps it.
    office.model.says("Yes.");
    tab.say("Is it gone?").await.parts();
    assert_eq!(office.results(), ["Done."]);
    office.execute("delete from enact_approvals").await;
    assert_eq!(reload().await.statuses(), ["done"]);
}

#[tokio::test]
async fn a_model_that_repeats_a_call_in_a_conversation_does_not_ask_the_second_person_twice() {
    let office = office().await;
    let tab = office.tab(EDITOR);

    for _repeat in 0..2 {
        office.model.calls("pay-out", json!({ "amount": 2_000 })).says("Waiting.");
        tab.say("Pay.").await.parts();

        let card = office.asked_to("shred", json!({ "project": 11 })).await;
        office.model.says("Waiting.");
        tab.approve(&card.id()).await.parts();
    }
    assert_eq!(office.inbox(BOSS).await.len(), 2);
}

#[tokio::test]
async fn a_queued_turn_pauses_at_a_card_and_resumes_when_the_user_answers() {
    let office = with_a_background_agent().await;
    let calls = Reply::new().call("shred", r#"{"project": 10}"#).call("refund", r#"{"amount": 9}"#);
    office.model.replies("", calls).says("Tidy.");

    office.start_queued_turn().await;
    let [refund, shred] = office.inbox(EDITOR).await.try_into().unwrap();
    assert_eq!((office.model.take_prompts().len(), office.ran()), (1, vec![]));
    assert_eq!(office.actions().jobs(9).await.unwrap()[0].queue, "agents");

    // The user is not at hand, so the requests outlast a card.
    office.advance(DAY);
    office.approve(EDITOR, shred).await.unwrap();
    office.drain().await;
    assert!(office.model.take_prompts().is_empty());

    office.decline(EDITOR, refund).await.unwrap();
    office.drain().await;
    assert_eq!(office.results(), ["Done.", "Not done. The request was declined, so nothing ran."]);
    assert_eq!(
        (office.ran(), office.actions().jobs(9).await.unwrap()),
        (vec!["shred site".to_owned()], vec![])
    );
    assert_eq!(office.announced().await.len(), 2);
}

#[tokio::test]
async fn a_paused_turn_waits_through_a_second_person_and_resumes_when_the_request_expires() {
    let office = with_a_background_agent().await;
    office.model.calls("shred", json!({ "project": 11 })).says("Nobody answered.");
    office.start_queued_turn().await;
    office.model.take_prompts();

    office.advance(2 * DAY);
    office.approve(EDITOR, office.inbox(EDITOR).await[0]).await.unwrap();
    office.advance(2 * DAY);
    office.drain().await;
    assert!(office.model.take_prompts().is_empty());

    office.advance(DAY);
    office.drain().await;
    assert_eq!(
        office.results(),
        ["Not done. Nobody answered the request in time, so nothing ran."]
    );
    assert_eq!((office.ran(), office.actions().jobs(9).await.unwrap()), (vec![], vec![]));
}

#[tokio::test]
async fn a_queued_turn_asks_the_user_only_if_its_agent_has_opted_in() {
    let office = office().await;
    let calls =
        Reply::new().call("shred", r#"{"project": 10}"#).call("pay-out", r#"{"amount": 2000}"#);
    office.model.replies("", calls).says("Paid.");

    office.start_queued_turn().await;
    assert!(office.inbox(EDITOR).await.is_empty());

    office.approve(BOSS, office.inbox(BOSS).await[0]).await.unwrap();
    office.drain().await;
    assert_eq!(office.results(), ["Not done. It was not found.", "Done."]);
}

#[tokio::test]
async fn pauses_do_not_give_a_turn_more_steps() {
    let office =
        office_with(|it| it, |agent| agent.request_approvals().max_steps(2), |it| it).await;
    for _ in 0..3 {
        office.model.calls("shred", json!({ "project": 10 }));
    }

    office.start_queued_turn().await;
    for _ in 0..2 {
        office.decline(EDITOR, office.inbox(EDITOR).await[0]).await.unwrap();
        office.drain().await;
    }

    assert!(office.inbox(EDITOR).await.is_empty());
    assert!(
        office.actions().jobs(9).await.unwrap()[0]
            .cause
            .as_ref()
            .unwrap()
            .contains("all its steps")
    );
}

/// Publish a note.
#[enact::action(expose_all, ask, share_output, second_approval, authorize = editors)]
async fn publish(_: &Cx<Desk, Write>, words: String) -> Result<String> {
    Ok(words)
}

impl Ask<Desk> for Publish {}

impl Confirm<Desk> for Publish {
    async fn card(&self, _: &Cx<Desk>) -> Result<Card> {
        Ok(Card::new("Publish this?").text(&self.words))
    }
}

impl SecondApproval<Desk> for Publish {
    async fn may_approve(&self, _: &Cx<Desk>, _: Option<&User>) -> Result<bool> {
        Ok(true)
    }
}

#[tokio::test]
async fn what_a_user_typed_in_a_form_does_not_reach_the_model_through_an_approved_call() {
    let office = office_with(|it| it, |it| it, Builder::add::<Publish>).await;
    let tab = office.tab(EDITOR);

    let form = office.asked_to("publish", json!({})).await;
    office.model.says("A colleague must approve.");
    tab.post(answers([filled(&form.id(), json!({ "words": "private" }))])).await.parts();
    let [id] = office.inbox(BOSS).await.try_into().unwrap();
    assert!(office.approve(BOSS, id).await.unwrap().card().to_string().contains("private"));

    office.model.says("Yes.");
    tab.say("Is it published?").await.parts();
    let result = office.results().concat();
    assert!(result.starts_with("Done.") && !result.contains("private"), "{result}");
}
