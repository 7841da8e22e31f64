//! Tests the rate limits of single actions.

use std::time::Duration;

use enact::dataset::Question;
use enact::prelude::*;
use enact::testing::TestApp;
use enact::{Builder, CallErrorKind, Caller, RateLimit};
use serde_json::json;
use test_servers::Server;

use crate::assistant::*;
use crate::desk::*;
use crate::requests::{post, tool_call};
use crate::sales::Sales;
use crate::{action, scripted_action};

const MINUTE: Duration = Duration::from_mins(1);

async fn limited<T: Action<Desk>>(limits: &'static [RateLimit]) -> Assisted {
    let add_limits = move |builder: Builder<Desk>| {
        limits.iter().fold(builder, |builder, limit| builder.rate_limit::<T>(*limit))
    };
    assisted_with(|agent| agent, |copilot| copilot, add_limits).await
}

async fn code_of(desk: &Running, caller: Caller<Desk>) -> String {
    let outcome = desk.actions().run(caller, ListNotes).await;
    outcome.map_or_else(|error| error.code().to_owned(), |_| "ok".to_owned())
}

#[tokio::test]
async fn every_surface_counts_against_one_limit_and_says_how_long_to_wait() {
    let desk = limited::<AddNote>(const { &[RateLimit::per_user(5, MINUTE)] }).await;
    let token = desk.token(&EDITOR, every_ability()).await;

    let on_every_surface = async |round: u8| {
        let input = |surface: &str| json!({ "words": format!("{surface} {round}") });
        let http = post("/teams/acme/actions/add-note").json(input("http")).bearer(&token);
        let http = http.to(&desk.router).await;
        let mcp = tool_call("/mcp/t/acme", "add-note", input("mcp")).bearer(&token);
        let mcp = mcp.to(&desk.router).await;
        let cli = desk.shell(&format!("run add-note words=cli{round} --as 1 --tenant acme")).await;

        desk.model.calls("add-note", input("agent")).says("Done.");
        desk.tab(EDITOR).say("Add it.").await.parts();
        desk.actions().queue(editor(), AddNote::of(&format!("job {round}"))).await.unwrap();
        desk.drain().await;

        (http, mcp, cli, desk.model.take_results().pop().unwrap())
    };

    // A command builds the app again, as a new process would, so without Redis it counts by itself.
    on_every_surface(1).await;
    desk.run(AddNote::of("code 1")).await.unwrap();
    assert_eq!(desk.notes().await.len(), 6);

    let (http, mcp, _, told_to_the_model) = on_every_surface(2).await;
    assert_eq!(http.code(), (429, "rate-limited"));
    assert!((1..=60).contains(&http.header("retry-after").parse::<u8>().unwrap()));
    for text in [mcp.tool_text(), &told_to_the_model] {
        assert!(text.starts_with("Not done. Too many requests. Try again in"), "{text}");
    }
    assert_eq!(
        desk.run(AddNote::of("code 2")).await.unwrap_err().kind(),
        CallErrorKind::Unavailable
    );

    let of_round_two =
        async || Vec::from_iter(desk.notes().await.into_iter().filter(|it| it.ends_with(" 2")));
    assert_eq!(of_round_two().await, [""; 0]);

    desk.advance(MINUTE);
    desk.drain().await;
    assert_eq!(of_round_two().await, ["job 2"]);
}

#[tokio::test]
async fn a_retry_gets_its_stored_response_and_a_rejected_call_does_not_use_up_its_key() {
    let desk = limited::<AddNote>(const { &[RateLimit::per_user(1, MINUTE)] }).await;
    let add = async |key| desk.actions().run_once(editor(), key, AddNote::of(key)).await;

    add("first").await.unwrap();
    add("first").await.unwrap();
    assert_eq!(add("second").await.unwrap_err().code(), "rate-limited");

    desk.advance(MINUTE);
    add("second").await.unwrap();
    desk.assert_notes(["first", "second"]).await;
}

#[tokio::test]
async fn a_dataset_can_be_limited() {
    let desk = limited::<Question<_, Sales>>(const { &[RateLimit::per_user(5, MINUTE)] }).await;

    let mut passed = 0;
    for _ in 0..20 {
        let called = desk.http(EDITOR).call("sales", json!({ "measures": ["sales"] })).await;
        passed += usize::from(called.outcome().is_ok());
    }
    assert_eq!(passed, 5);
}

#[tokio::test]
async fn a_user_who_is_over_their_own_limit_uses_up_nothing_of_the_tenants() {
    let limits = const { &[RateLimit::per_tenant(3, MINUTE), RateLimit::per_user(2, MINUTE)] };
    let desk = limited::<ListNotes>(limits).await;
    let in_team = |user, team| Caller::session(user).in_tenant(team);

    let mut codes = Vec::new();
    for (user, team) in [(EDITOR, ACME); 4].into_iter().chain([(VIEWER, ACME); 2]) {
        codes.push(code_of(&desk, in_team(user, team)).await);
    }
    assert_eq!(codes, ["ok", "ok", "rate-limited", "rate-limited", "ok", "rate-limited"]);

    assert_eq!(code_of(&desk, in_team(EDITOR, GLOBEX)).await, "rate-limited");
    assert_eq!(code_of(&desk, in_team(OUTSIDER, 3)).await, "ok");
    assert_eq!(code_of(&desk, Caller::system().in_tenant(ACME)).await, "rate-limited");
}

#[tokio::test]
async fn a_caller_who_may_not_run_the_action_neither_uses_nor_sees_its_limit() {
    let desk = limited::<ListNotes>(const { &[RateLimit::per_tenant(1, MINUTE)] }).await;
    let stranger = || Caller::session(OUTSIDER).in_tenant(ACME);

    assert_eq!(code_of(&desk, stranger()).await, "not-found");
    assert_eq!(code_of(&desk, editor()).await, "ok");
    assert_eq!(code_of(&desk, stranger()).await, "not-found");
}

scripted_action!(Public: Read, |action| action.admit_guests());

#[tokio::test]
async fn anonymous_callers_share_one_limit_and_the_app_itself_has_none() {
    let once = RateLimit::per_user(1, MINUTE);
    let desk = start_with(move |builder| builder.add::<Public>().rate_limit::<Public>(once)).await;
    desk.actions().app().open_to_guests.lock().unwrap().push((ACME, enact::EffectKind::Read));
    let passes = async |caller: Caller<Desk>| {
        desk.actions().run(caller.in_tenant(ACME), Public(action!(Read, |_cx| {}))).await.is_ok()
    };

    assert!(passes(Caller::guest().with_guest_id("one")).await);
    assert!(!passes(Caller::guest().with_guest_id("another")).await);
    assert!(passes(Caller::system()).await && passes(Caller::system()).await);
}

#[tokio::test]
async fn a_call_that_needs_a_card_counts_once_when_it_runs() {
    let desk = limited::<DropProject>(const { &[RateLimit::per_user(1, MINUTE)] }).await;
    let chat = desk.chat("helper", editor());

    for project in [10, 11] {
        desk.model.calls("drop-project", json!({ "project": project })).says("Done.");
        let card = chat.say("Drop it.").await;
        chat.confirm(&card).await;
    }

    let ran = Vec::from_iter(desk.take_log().into_iter().filter(|line| line.starts_with("ran")));
    assert_eq!(ran, ["ran drop site"]);
}

#[tokio::test]
async fn a_nested_call_counts_and_its_limit_never_hides_what_the_outer_handler_did() {
    let desk = limited::<AddNote>(const { &[RateLimit::per_user(1, MINUTE)] }).await;

    let in_a_transaction = action!(Write, |cx| {
        cx.run(AddNote::of("first")).await?;
        cx.run(AddNote::of("second")).await?;
    });
    assert_eq!(desk.run(in_a_transaction).await.unwrap_err().code(), "rate-limited");
    desk.assert_notes([]).await;

    let without_one = action!(External, |cx| {
        cx.run(AddNote::of("third")).await?;
    });
    assert_cause(desk.run(without_one).await, "a nested call's rate limit");
}

#[tokio::test]
async fn a_job_uses_no_attempt_while_it_waits_for_its_own_limit_but_does_for_a_nested_one() {
    let once = RateLimit::per_user(1, MINUTE);
    let desk =
        start_with(move |it| it.worker(worker().attempts(1)).rate_limit::<AddNote>(once)).await;
    for words in ["a", "b", "c"] {
        desk.actions().queue(editor(), AddNote::of(words)).await.unwrap();
    }

    for expected in 1..=3 {
        desk.drain().await;
        assert_eq!(desk.notes().await.len(), expected);
        desk.advance(MINUTE);
    }

    let too_many = action!(Write, |cx| {
        cx.run(AddNote::of("d")).await?;
        cx.run(AddNote::of("e")).await?;
    });
    desk.actions().queue(editor(), too_many).await.unwrap();
    desk.drain().await;
    assert!(desk.actions().jobs(9).await.unwrap()[0].dead);
}

#[tokio::test]
async fn with_redis_all_nodes_and_commands_share_a_limit_and_fail_closed_without_it() {
    let mut redis = Server::redis().unwrap();
    let (url, twice) = (redis.url("0"), RateLimit::per_tenant(2, Duration::from_hours(1)));
    let desk = start_with(move |builder| {
        let builder = builder.key(KEY.parse().unwrap()).report_outages_as_503();
        builder.redis(&url).rate_limit::<AddNote>(twice)
    })
    .await;

    desk.another_node().run(editor(), AddNote::of("a")).await.unwrap();
    assert_eq!(desk.shell("run add-note words=b --as 1 --tenant acme").await.code, 0);
    let refused = desk.signed_in(EDITOR, post("/teams/acme/actions/add-note"));
    let refused = refused.json(json!({ "words": "c" })).to(&desk.router).await;
    assert!(refused.header("retry-after").parse::<u32>().unwrap() > 3000, "{refused:?}");

    redis.stop().unwrap();
    let elsewhere = Caller::session(EDITOR).in_tenant(GLOBEX);
    let error = desk.actions().run(elsewhere, AddNote::of("d")).await.unwrap_err();
    assert_eq!((error.status().as_u16(), error.code()), (503, "enact-unavailable"));
    assert_eq!(desk.run(ListNotes).await.unwrap(), ["a", "b"]);
}

scripted_action!(OfTheAccount: Read, |action| action.account_level());

#[tokio::test]
async fn a_limit_that_could_not_hold_stops_start_up() {
    let app: TestApp<Desk> = TestApp::start(|database| builder(Desk::default(), database)).await;
    let error_of = |change: fn(Builder<Desk>) -> Builder<Desk>| {
        let builder = builder(Desk::default(), app.actions().database().clone());
        change(builder.key(KEY.parse().unwrap())).build().unwrap_err().to_string()
    };

    let missing = error_of(|it| it.rate_limit::<OfTheAccount>(RateLimit::per_user(1, MINUTE)));
    assert!(missing.contains("`.add::<OfTheAccount>()`"), "{missing}");

    let without_a_tenant = error_of(|builder| {
        builder.add::<OfTheAccount>().rate_limit::<OfTheAccount>(RateLimit::per_tenant(1, MINUTE))
    });
    assert!(without_a_tenant.contains("does not run in a tenant"), "{without_a_tenant}");

    let instant = error_of(|it| it.rate_limit::<AddNote>(RateLimit::per_user(1, Duration::ZERO)));
    assert!(instant.contains("a whole number of seconds"), "{instant}");
}
