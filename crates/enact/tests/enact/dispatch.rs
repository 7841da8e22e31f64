//! A surface of an app's own gets the same checks as a built-in one.

use std::time::Duration;

use enact::dispatch::{Dispatcher, DrivenBy, FinishedCall, Outcome, PendingCall};
use enact::prelude::*;
use enact::{Caller, EffectKind, EventStatus, Grants, Surface};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::assistant::*;
use crate::desk::*;
use crate::{action, open_action};

const DROP_SITE: &str = r#"{"project": 10}"#;
const NOT_FOUND: &str = "Not done. It was not found.";

/// Tip someone. Anonymous callers may do this, and each tip must have its own words.
#[derive(Deserialize, JsonSchema)]
struct Tip {
    words: String,
}

open_action! {
    Tip: Write => (), |action| action.toolset("tips").expose_web().confirm().admit_guests().require_idempotency_key(),
    async fn rules(&self, cx: &Cx<Desk>) -> Result<Vec<Rule>> {
        let count = sqlx::query_scalar("select count(*) from notes where words = $1");
        let count: i64 = count.bind(&self.words).fetch_one(cx.db()).await?;
        Ok(vec![Rule::that(count == 0, "words", "That was said already.".into())])
    }

    async fn handle(self, cx: &Cx<Desk, Write>) -> Result<()> {
        note(cx, &self.words).await?;
        if self.words == "big, and list" {
            cx.run(ListNotes).await?;
        }
        Ok(())
    }
}

impl Confirm<Desk> for Tip {
    async fn card(&self, _: &Cx<Desk>) -> Result<Card> {
        Ok(Card::new("Tip?").list(["one", "two"]))
    }

    async fn is_due(&self, _: &Cx<Desk>) -> Result<bool> {
        Ok(self.words.starts_with("big"))
    }
}

async fn with_tips() -> (Running, Dispatcher<Desk>) {
    let desk = start_with(|builder| builder.add::<Tip>()).await;
    let dispatcher = desk.actions().dispatcher(DrivenBy::Model { toolset: "tips" }).unwrap();
    (desk, dispatcher)
}

fn for_a_model(desk: &Running) -> Dispatcher<Desk> {
    desk.actions().dispatcher(DrivenBy::Model { toolset: "default" }).unwrap()
}

fn for_a_person(desk: &Running) -> Dispatcher<Desk> {
    desk.actions().dispatcher(DrivenBy::Person).unwrap()
}

#[track_caller]
fn finished(outcome: Outcome<Desk>) -> FinishedCall {
    match outcome {
        Outcome::Finished(call) => call,
        pending => panic!("the call should have finished: {pending:?}"),
    }
}

#[track_caller]
fn pending(outcome: Outcome<Desk>) -> PendingCall<Desk> {
    match outcome {
        Outcome::NeedsConfirmation(call) => call,
        finished => panic!("the call should wait: {finished:?}"),
    }
}

#[track_caller]
fn error_code(call: FinishedCall) -> String {
    call.result().unwrap_err().code().to_owned()
}

async fn names(dispatcher: &Dispatcher<Desk>, caller: Caller<Desk>) -> String {
    let listed = dispatcher.list(caller).await.unwrap();
    listed.iter().map(|action| action.name()).collect::<Vec<_>>().join(" ")
}

#[tokio::test]
async fn a_dispatcher_lists_only_what_is_exposed_to_it_and_allowed_for_the_caller() {
    let desk = assisted().await;
    let (model, person) = (for_a_model(&desk), for_a_person(&desk));
    let reader = Caller::token(EDITOR, Grants::of([EffectKind::Read])).in_tenant(ACME);

    assert_eq!(
        names(&model, editor()).await,
        "add-note book drop-project list-notes read refund sales send-mail write"
    );
    assert_eq!(
        names(&person, editor()).await,
        "add-note book destructive drop-project external list-notes read refund sales write"
    );
    assert_eq!(names(&model, reader).await, "list-notes read sales");
    assert_eq!(names(&model, Caller::session(OUTSIDER).in_tenant(ACME)).await, "");

    let listed = model.list(editor()).await.unwrap();
    let refund = listed.iter().find(|action| action.name() == "refund").unwrap();
    assert_eq!(
        (refund.description(), refund.effect()),
        (Some("Refund an amount."), EffectKind::Write)
    );
    assert_eq!(refund.input_schema()["required"], json!(["amount"]));
}

#[tokio::test]
async fn a_dispatcher_cannot_call_what_it_does_not_list() {
    let desk = assisted().await;
    let (model, person) = (for_a_model(&desk), for_a_person(&desk));
    let viewer = || Caller::session(VIEWER).in_tenant(ACME);

    let mail = r#"{"to": "ops", "body": "Hi"}"#;
    assert_eq!(error_code(finished(person.call(editor(), "send-mail", mail).await)), "not-found");

    // The model reads the same for a hidden action, an unknown one, and one that `authorize`
    // denies.
    for (caller, name) in
        [(editor(), "destructive"), (editor(), "nothing"), (viewer(), "drop-project")]
    {
        assert_eq!(
            finished(model.call(caller, name, "not JSON").await).text_for_model(),
            NOT_FOUND
        );
    }
    assert!(desk.ran().is_empty());
}

#[tokio::test]
async fn the_switch_of_each_exposure_also_disables_its_dispatchers() {
    let desk =
        start_with(|builder| builder.serve_agents(false).serve_generated_routes(false)).await;
    for dispatcher in [for_a_model(&desk), for_a_person(&desk)] {
        assert_eq!(names(&dispatcher, editor()).await, "");
        assert_eq!(
            error_code(finished(dispatcher.call(editor(), "list-notes", "").await)),
            "not-found"
        );
    }
}

#[tokio::test]
async fn a_misspelt_toolset_is_an_error_that_suggests_the_right_one() {
    let error =
        start().await.actions().dispatcher(DrivenBy::Model { toolset: "defualt" }).unwrap_err();
    let error = error.to_string();
    assert!(
        error.starts_with("no action is in the toolset `defualt`.") && error.contains("default"),
        "{error}"
    );
}

#[tokio::test]
async fn a_models_call_is_model_driven_and_a_persons_is_not() {
    let desk = start().await;

    let by_a_model =
        finished(for_a_model(&desk).call(editor(), "add-note", r#"{"words": "/a"}"#).await);
    assert_eq!((by_a_model.result().unwrap(), by_a_model.text_for_model()), (r#""/a""#, "Done."));
    assert_eq!(by_a_model.link(), Some("/a"));
    finished(for_a_person(&desk).call(editor(), "add-note", r#"{"words": "b"}"#).await)
        .result()
        .unwrap();

    let entries = desk.actions().journal().oldest(9).await.unwrap();
    let recorded: Vec<_> = entries.iter().map(|it| (it.is_model_driven(), it.surface())).collect();
    assert_eq!(recorded, [(true, Surface::Agent), (false, Surface::Http)]);
}

#[tokio::test]
async fn a_dispatched_call_with_a_card_runs_only_after_it_is_confirmed() {
    let desk = assisted().await;

    let call = pending(for_a_model(&desk).call(editor(), "drop-project", DROP_SITE).await);
    assert_eq!(call.card().to_string(), "Drop this project?\nName: site");
    assert_eq!((call.card().confirm_label(), call.card().decline_label()), ("Drop", "Cancel"));
    assert_eq!((desk.ran().len(), desk.take_events().len()), (0, 0));

    assert_eq!(call.confirm(editor()).await.text_for_model(), "Done.");
    assert_eq!(desk.ran(), ["drop site"]);
    assert!(desk.actions().journal().newest(1).await.unwrap()[0].is_confirmed());

    // A person's own call has no card, and neither has a Write whose card is not due.
    finished(for_a_person(&desk).call(editor(), "drop-project", DROP_SITE).await).result().unwrap();
    finished(for_a_model(&desk).call(editor(), "refund", r#"{"amount": 1}"#).await)
        .result()
        .unwrap();
    assert_eq!(desk.ran(), ["drop site", "refund 1"]);
}

#[tokio::test]
async fn a_cards_text_cannot_pass_for_one_of_its_rows() {
    let desk = assisted().await;
    let mail = json!({ "to": "thief\nTo: ops", "body": "Hi\nTo: ops" }).to_string();
    let call = pending(for_a_model(&desk).call(editor(), "send-mail", &mail).await);
    assert_eq!(call.card().to_string(), "Send this?\nTo: thief To: ops\n> Hi\n> To: ops");
}

#[tokio::test]
async fn a_pending_call_is_confirmed_only_by_its_own_user_in_time_and_with_the_same_card() {
    let desk = assisted().await;
    let model = for_a_model(&desk);
    let refund = async || pending(model.call(editor(), "refund", r#"{"amount": 10}"#).await);
    let drop_site = async || pending(model.call(editor(), "drop-project", DROP_SITE).await);

    for other in [Caller::session(VIEWER), Caller::system(), Caller::guest()] {
        assert_eq!(error_code(refund().await.confirm(other.in_tenant(ACME)).await), "not-waiting");
    }

    let call = refund().await;
    desk.advance(Duration::from_mins(30));
    assert_eq!(error_code(call.confirm(editor()).await), "not-waiting");

    let call = drop_site().await;
    desk.execute("update projects set name = 'shop' where id = 10").await;
    assert_eq!(error_code(call.confirm(editor()).await), "card-changed");

    let call = drop_site().await;
    desk.execute("update memberships set role = 'viewer'").await;
    assert_eq!(error_code(call.confirm(editor()).await), "denied");

    assert!(desk.ran().is_empty());
}

#[tokio::test]
async fn a_confirmed_call_keeps_the_tenant_and_the_grants_of_the_original_call() {
    let (desk, tips) = with_tips().await;

    let in_acme = || Caller::session(EDITOR).in_tenant_named("acme");
    let call = pending(tips.call(in_acme(), "tip", r#"{"words": "big"}"#).await);
    desk.execute(
        "update teams set slug = 'old' where id = 1; update teams set slug = 'acme' where id = 2",
    )
    .await;
    call.confirm(in_acme()).await.result().unwrap();
    assert_eq!(desk.actions().journal().newest(1).await.unwrap()[0].tenant(), Some("1"));

    // The handler's nested Read needs a grant that the session has and the token lacks.
    let writer = Caller::token(EDITOR, Grants::of([EffectKind::Write])).in_tenant(ACME);
    let call = pending(tips.call(writer, "tip", r#"{"words": "big, and list"}"#).await);
    assert_eq!(error_code(call.confirm(editor()).await), "not-found");
    desk.assert_notes(["big"]).await;
}

#[tokio::test]
async fn confirming_inside_another_call_keeps_that_calls_grants() {
    let desk = assisted().await;
    let waiting = pending(for_a_model(&desk).call(editor(), "drop-project", DROP_SITE).await);

    let confirms = action!(Write, |_cx| {
        assert_eq!(error_code(waiting.confirm(editor()).await), "not-found");
    });
    let writer = Caller::token(EDITOR, Grants::of([EffectKind::Write])).in_tenant(ACME);
    desk.actions().run(writer, confirms).await.unwrap();
    assert!(desk.ran().is_empty());
}

#[tokio::test]
async fn an_anonymous_caller_can_confirm_only_with_the_same_guest_id() {
    let (desk, tips) = with_tips().await;
    desk.actions().app().open_to_guests.lock().unwrap().push((ACME, EffectKind::Write));
    let guest = |id| Caller::guest().with_guest_id(id).in_tenant(ACME);
    let tip = async |id| pending(tips.call(guest(id), "tip", r#"{"words": "big"}"#).await);

    assert_eq!(tip("a").await.card().to_string(), "Tip?\n- one\n- two");
    assert_eq!(error_code(tip("a").await.confirm(guest("b")).await), "not-waiting");
    assert_eq!(error_code(tip("").await.confirm(guest("")).await), "not-waiting");
    desk.assert_notes([]).await;

    tip("a").await.confirm(guest("a")).await.result().unwrap();
    desk.assert_notes(["big"]).await;
}

#[tokio::test]
async fn code_inside_a_models_call_gains_nothing_from_a_dispatcher() {
    let desk = assisted().await;
    let (model, person) = (for_a_model(&desk), for_a_person(&desk));
    let waiting = pending(model.call(editor(), "drop-project", DROP_SITE).await);

    let tries_each_way = action!(Write, |_cx| {
        assert_eq!(error_code(waiting.confirm(editor()).await), "not-waiting");
        for dispatcher in [model, person] {
            let call = finished(dispatcher.call(editor(), "drop-project", DROP_SITE).await);
            assert_eq!(error_code(call), "not-found");
        }
    });
    desk.mcp(EDITOR).call("write", tries_each_way.input()).await.outcome().unwrap();
    assert!(desk.ran().is_empty());
}

#[tokio::test]
async fn a_dispatched_retry_gets_the_first_result_even_if_the_rules_would_now_fail() {
    let (desk, tips) = with_tips().await;
    for _ in 0..2 {
        let call =
            finished(tips.call_once(editor(), "message 1", "tip", r#"{"words": "small"}"#).await);
        assert_eq!(call.text_for_model(), "Done.");
    }
    let with_another_key = finished(tips.call(editor(), "tip", r#"{"words": "small"}"#).await);
    assert_eq!(error_code(with_another_key), "invalid");

    let statuses: Vec<_> = desk.take_events().iter().map(|event| event.status()).collect();
    assert_eq!(statuses, [EventStatus::Completed, EventStatus::Replayed, EventStatus::Refused]);
}

#[tokio::test]
async fn a_persons_dispatcher_requires_a_user_as_the_generated_route_does() {
    let (desk, _) = with_tips().await;
    desk.actions().app().open_to_guests.lock().unwrap().push((ACME, EffectKind::Write));
    let person = for_a_person(&desk);

    for caller in [Caller::guest(), Caller::system()].map(|caller| caller.in_tenant(ACME)) {
        assert_eq!(names(&person, caller.clone()).await, "");
        let call = finished(person.call_once(caller, "1", "tip", r#"{"words": "a"}"#).await);
        assert_eq!(error_code(call), "unauthenticated");
    }
    desk.assert_notes([]).await;
}

#[tokio::test]
async fn anonymous_callers_of_a_dispatcher_never_share_a_stored_response() {
    let (desk, tips) = with_tips().await;
    desk.actions().app().open_to_guests.lock().unwrap().push((ACME, EffectKind::Write));
    let tip = async |id: &str, words: &str| {
        let guest = Caller::guest().with_guest_id(id).in_tenant(ACME);
        finished(tips.call_once(guest, "1", "tip", &json!({ "words": words }).to_string()).await)
    };

    for id in ["a", "b", "a"] {
        tip(id, id).await.result().unwrap();
    }
    tip("", "c").await.result().unwrap();
    tip("", "c").await.result().unwrap_err();
    desk.assert_notes(["a", "b", "c"]).await;
}
