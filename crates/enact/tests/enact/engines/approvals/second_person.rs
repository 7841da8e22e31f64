//! Tests that a call which needs a second person waits, whoever makes it and however it arrives.

use enact::dispatch::{DrivenBy, Outcome};
use enact::{CallErrorKind, EffectKind, EventStatus, Grants};
use futures_util::future::join_all;

use super::*;
use crate::action;
use crate::requests::{request, tool_call};

#[tokio::test]
async fn a_call_waits_only_if_its_input_requires_that_and_then_runs_as_the_requester() {
    let office = office().await;
    assert_eq!(office.run(PayOut::of(1_000)).await.unwrap(), 1_000);
    office.take_events();

    let response = office.send(EDITOR, pay(1_001)).await;
    let id = accepted(&response);
    assert_eq!(response.json["approval"]["url"], page_of(id));
    assert_eq!(response.header("location"), page_of(id));
    assert_eq!(office.total().await, 1_000);
    assert_eq!(office.take_events()[0].status(), EventStatus::AwaitingApproval);

    let answered = office.send(BOSS, answer_to(id, true)).await;
    assert_eq!(answered.json["approval"]["state"], "done");
    assert_eq!(office.total().await, 2_001);

    let entry = &office.actions().journal().newest(1).await.unwrap()[0];
    assert_eq!(
        (entry.action(), entry.actor(), entry.approver()),
        ("pay-out", Some("1"), Some("4"))
    );
    assert_eq!((entry.surface().as_str(), entry.records().count()), ("http", 0));
    assert_eq!(entry.request_id().to_string(), response.header("x-request-id"));
}

#[tokio::test]
async fn the_rule_holds_on_every_surface() {
    let office = office().await;
    let token = office.token(&EDITOR, every_ability()).await;
    let input = |amount: i64| json!({ "amount": amount });

    let rest = request("PATCH", "/teams/acme/payments").json(input(2_001));
    accepted(
        &rest.bearer(&token).header("accept", "application/problem+json").to(&office.router).await,
    );

    let form =
        post("/teams/acme/actions/pay-out").form("amount=2002").header("accept", "text/html");
    let redirect = office.send(EDITOR, form).await;
    assert_eq!(redirect.header("location"), page_of(office.inbox(BOSS).await[0]));
    assert_eq!(redirect.status, 303);

    let printed = office.shell("run pay-out amount=2003 --as 1 --tenant acme").await;
    assert_eq!((printed.code, printed.stdout.trim()), (5, &*page_of(office.inbox(BOSS).await[0])));
    assert!(printed.stderr.contains("Nothing has run yet"), "{printed:?}");

    let tool =
        tool_call("/mcp/t/acme", "pay-out", input(2_004)).bearer(&token).to(&office.router).await;
    assert!(tool.tool_text().starts_with("Nothing has run yet. Another person must first approve"));

    let toolbox = office.actions().toolbox("helper", editor()).await.unwrap();
    assert!(toolbox.call("pay-out", r#"{"amount": 2005}"#).await.is_error());

    let dispatcher = office.actions().dispatcher(DrivenBy::Person).unwrap();
    let Outcome::Finished(call) = dispatcher.call(editor(), "pay-out", r#"{"amount": 2006}"#).await
    else {
        panic!("a person's call has no card to confirm");
    };
    assert_eq!(call.result().unwrap_err().kind(), CallErrorKind::AwaitingApproval);

    waiting(office.actions().run(Caller::system().in_tenant(ACME), PayOut::of(2_007)).await);

    office.actions().queue(editor(), PayOut::of(2_008)).await.unwrap();
    office.drain().await;
    assert_eq!(office.actions().jobs(9).await.unwrap(), []);

    assert_eq!((office.total().await, office.ran()), (0, vec![]));
    let requests = office.inbox(BOSS).await;
    assert_eq!(requests.len(), 8);
    for id in requests {
        assert_eq!(office.approve(BOSS, id).await.unwrap().state().as_str(), "done");
    }
    assert_eq!(office.total().await, (2_001..=2_008).sum::<i64>());
}

/// Pay a large amount, with the rights of a follow-up action.
#[derive(Deserialize, Serialize, JsonSchema)]
struct PayThroughAFollowUp {}

open_action! {
    PayThroughAFollowUp: Write => i64, |action| action.follow_up::<PayOut>(),
    async fn handle(self, cx: &Cx<Desk, Write>) -> Result<i64> {
        Ok(cx.run(PayOut::of(5_000)).await?)
    }
}

#[tokio::test]
async fn a_nested_call_cannot_get_round_the_rule() {
    let office = office_with(|it| it, |it| it, |it| it.add::<PayThroughAFollowUp>()).await;

    let in_a_transaction = action!(Write, |cx| {
        cx.run(PayOut::of(5_000)).await?;
    });
    let as_the_system = action!(External, |cx| {
        cx.run_as(Caller::system().in_tenant(ACME), PayOut::of(5_000)).await?;
    });
    let errors = [
        office.run(in_a_transaction).await.unwrap_err(),
        office.run(as_the_system).await.unwrap_err(),
        office.run(PayThroughAFollowUp {}).await.unwrap_err(),
    ];

    assert_eq!(errors.each_ref().map(CallError::code), ["enact-needs-approval"; 3]);
    assert_eq!((office.total().await, office.inbox(BOSS).await), (0, vec![]));
}

#[tokio::test]
async fn the_requester_can_never_approve_their_own_request() {
    let office = office().await;
    let direct = office.ask(2_000).await;

    office.actions().queue(editor(), PayOut::of(3_000)).as_system().await.unwrap();
    office.drain().await;
    let as_the_system = office.inbox(BOSS).await[0];

    let approve = async |id| office.send(EDITOR, answer_to(id, true)).await;
    assert_eq!(approve(direct).await.code(), (403, "enact-own-request"));
    assert_eq!(approve(as_the_system).await.status, 404);
    assert_eq!((office.total().await, office.inbox(EDITOR).await), (0, vec![]));
}

#[tokio::test]
async fn the_request_of_a_system_job_belongs_to_the_system_and_outlives_the_user_who_queued_it() {
    let office = office().await;
    let actions = office.actions();
    actions.queue(editor(), PayOut::of(3_000)).as_system().await.unwrap();
    office.drain().await;
    let [id] = office.inbox(BOSS).await.try_into().unwrap();

    assert!(actions.approval_request(editor(), id).await.is_err());
    assert!(actions.withdraw_approval_request(editor(), id).await.is_err());
    let read = async || actions.approval_request(Caller::system(), id).await.unwrap();
    assert_eq!(read().await.requester(), Some("1"));

    assert_eq!(actions.forget_user(EDITOR.id).await.unwrap().approval_requests, 0);
    assert_eq!(read().await.requester(), None);
    office.approve(BOSS, id).await.unwrap();
    assert_eq!(office.total().await, 3_000);
}

#[tokio::test]
async fn each_job_gets_a_request_of_its_own_and_waits_while_the_user_has_too_many() {
    let office = office_with(|approvals| approvals.max_pending(2), |it| it, |it| it).await;
    for _instalment in 0..3 {
        office.actions().queue(editor(), PayOut::of(2_000)).await.unwrap();
    }

    for expected in [2, 1] {
        office.drain().await;
        let requests = office.inbox(BOSS).await;
        assert_eq!(requests.len(), expected);

        for id in requests {
            office.approve(BOSS, id).await.unwrap();
        }
        office.advance(Duration::from_mins(1));
    }
    assert_eq!(office.total().await, 6_000);
}

#[tokio::test]
async fn the_action_says_who_may_approve_from_their_membership_and_the_input() {
    let office = office().await;
    let [small, large] = [office.ask(2_000).await, office.ask(200_000).await];

    assert_eq!(office.inbox(BOSS).await, [large, small]);
    assert_eq!(office.inbox(DEPUTY).await, [small]);
    assert!(office.inbox(VIEWER).await.is_empty());

    waiting(office.actions().run(office.caller(BOSS), PayOut::of(2_000)).await);
    assert_eq!(office.inbox(DEPUTY).await, [small]);

    // A person who may not answer cannot tell the request from one that does not exist.
    let missing = office.send(DEPUTY, answer_to(Uuid::now_v7(), true)).await;
    for (user, id) in [(DEPUTY, large), (VIEWER, small)] {
        assert_eq!(office.send(user, answer_to(id, true)).await.visible(), missing.visible());
        assert_eq!(office.send(user, answer_to(id, false)).await.status, 404);
        assert_eq!(office.send(user, get(&format!("{INBOX}/{id}"))).await.status, 404);
    }

    let without_a_tenant = answer_to(small, true).path(&format!("/actions/_approvals/{small}"));
    assert_eq!(office.send(OUTSIDER, without_a_tenant).await.status, 404);
    let in_their_own_tenant =
        answer_to(small, true).path(&format!("/teams/initech/actions/_approvals/{small}"));
    assert_eq!(office.send(OUTSIDER, in_their_own_tenant).await.status, 404);
    assert!(
        ids_in(&office.send(OUTSIDER, get("/teams/initech/actions/_approvals")).await).is_empty()
    );
    assert_eq!(office.total().await, 0);
}

#[tokio::test]
async fn an_anonymous_caller_cannot_make_a_request() {
    let office = office().await;
    office.actions().app().open_to_guests.lock().unwrap().push((ACME, EffectKind::Write));
    let guest = Caller::guest().in_tenant(ACME);

    assert_eq!(office.actions().run(guest.clone(), PayOut::of(5)).await.unwrap(), 5);
    let error = office.actions().run(guest, PayOut::of(5_000)).await.unwrap_err();
    assert_eq!((error.code(), office.inbox(BOSS).await), ("enact-needs-approval", vec![]));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_repeat_finds_the_same_pending_request_even_on_another_node_at_the_same_moment() {
    let office = office().await;
    let nodes = [office.actions().clone(), office.another_node()];

    let calls = (0..8).map(|index| nodes[index % 2].run(editor(), PayOut::of(2_000)));
    let ids: Vec<Uuid> = join_all(calls).await.into_iter().map(waiting).collect();
    assert_eq!(ids, [ids[0]; 8]);
    assert_eq!(office.inbox(BOSS).await, [ids[0]]);

    // Another input, another user and another credential each make another request.
    let token = office.token(&EDITOR, Grants::parse(["money:pay"]).unwrap()).await;
    office.ask(2_001).await;
    waiting(office.actions().run(office.caller(DEPUTY), PayOut::of(2_000)).await);
    accepted(&pay(2_000).bearer(&token).to(&office.router).await);
    assert_eq!(office.inbox(BOSS).await.len(), 4);

    // Once the request has ended, the same call is a new operation.
    office.approve(BOSS, ids[0]).await.unwrap();
    assert_ne!(office.ask(2_000).await, ids[0]);
}

#[tokio::test]
async fn a_retry_with_an_idempotency_key_gets_the_request_and_later_its_result() {
    let office = office().await;

    for action in ["pay-out", "wire"] {
        let send = async |key| {
            let call = pay(2_000).path(&format!("/teams/acme/actions/{action}"));
            office.send(EDITOR, call.header("idempotency-key", key)).await
        };
        let id = accepted(&send("first").await);
        assert_eq!(accepted(&send("first").await), id);
        assert_ne!(accepted(&send("second").await), id);

        office.approve(BOSS, id).await.unwrap();
        let retried = send("first").await;
        assert_eq!((retried.status, retried.text.as_str()), (200, "2000"));
    }
    assert_eq!(office.ran(), ["pay 2000", "wire 2000"]);
}

#[tokio::test]
async fn a_retry_with_an_idempotency_key_does_not_revive_a_call_that_a_person_has_stopped() {
    let office = office().await;
    let send = async |key| office.send(EDITOR, pay(2_000).header("idempotency-key", key)).await;

    office.decline(BOSS, accepted(&send("first").await)).await.unwrap();
    assert_eq!(send("first").await.code(), (409, "enact-approval-declined"));

    let second = accepted(&send("second").await);
    office.actions().withdraw_approval_request(editor(), second).await.unwrap();
    assert_eq!(send("second").await.code(), (409, "enact-approval-withdrawn"));
    assert!(office.inbox(BOSS).await.is_empty());
}

#[tokio::test]
async fn a_repeat_whose_card_has_changed_replaces_the_request_that_could_no_longer_run() {
    let office = office().await;
    let call = || PayOut { project: Some(Id::new(10)), ..PayOut::of(2_000) };
    let stale = waiting(office.run(call()).await);

    office.execute("update projects set name = 'renamed' where id = 10").await;
    let fresh = waiting(office.run(call()).await);

    assert_eq!(office.inbox(BOSS).await, [fresh]);
    assert_eq!(office.state(stale).await, "failed enact-approval-replaced");
}

#[tokio::test(flavor = "multi_thread")]
async fn pending_requests_are_capped_for_each_person_even_if_they_arrive_at_once() {
    let office = office_with(|approvals| approvals.max_pending(3), |it| it, |it| it).await;

    let responses = join_all((0..8).map(|index| office.send(EDITOR, pay(2_000 + index)))).await;
    let (stored, refused): (Vec<_>, Vec<_>) = responses.iter().partition(|it| it.status == 202);
    assert_eq!((stored.len(), refused[0].code()), (3, (429, "enact-too-many-approvals")));
    assert!(refused[0].text.contains("already have 3 requests"), "{}", refused[0].text);

    // The cap is for one person, and counts neither a withdrawn request nor an expired one.
    accepted(&office.send(DEPUTY, pay(2_000)).await);
    office.actions().withdraw_approval_request(editor(), accepted(stored[0])).await.unwrap();
    accepted(&office.send(EDITOR, pay(3_000)).await);
    assert_eq!(office.send(EDITOR, pay(3_001)).await.status, 429);
    office.advance(3 * DAY);
    accepted(&office.send(EDITOR, pay(3_001)).await);
}

#[tokio::test]
async fn the_listener_hears_of_each_new_request_once_and_open_pages_are_told() {
    let office = office().await;
    let poll = async |since: &Value| {
        let changes = post("/teams/acme/actions/_changes").json(json!({ "since": since }));
        office.send(BOSS, changes).await.json
    };
    let start = poll(&Value::Null).await;

    let id = office.ask(2_000).await;
    office.ask(2_000).await;
    assert!(poll(&start["cursor"]).await.to_string().contains("_approvals"));

    let [request] = office.announced().await.try_into().unwrap();
    assert_eq!((request.id(), request.url(), request.action()), (id, &*page_of(id), "pay-out"));
    assert_eq!((request.requester(), request.tenant()), (Some("1"), Some("1")));
    assert_eq!(request.card().to_string(), "Pay this?\nAmount: 2000");
    assert!(request.is_for_second_person() && !request.is_model_driven());
}
