//! Tests when a job runs, and what happens to a job that does not complete.

use std::time::Duration;

use enact::prelude::*;
use enact::{Builder, Job};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

use super::desk::*;
use crate::{action, open_action};

/// Add a note, and fail until the counter is set.
#[derive(Deserialize, Serialize, JsonSchema)]
struct Flaky;

open_action! {
    Flaky: Write => (), |action| action,
    async fn handle(self, cx: &Cx<Desk, Write>) -> Result<()> {
        note(cx, "flaky").await?;
        let total: i64 = sqlx::query_scalar("select total from counters").fetch_one(cx.db()).await?;
        if total == 0 { Err(Error::other("not \u{1b}[2Jyet")) } else { Ok(()) }
    }
}

/// Send, and then fail.
#[derive(Deserialize, Serialize, JsonSchema)]
struct Dispatch;

open_action! {
    Dispatch: External => (), |action| action,
    async fn handle(self, cx: &Cx<Desk, External>) -> Result<()> {
        cx.app().log("sent");
        Err(Error::other("the line went dead"))
    }
}

/// `add-note` as another release declares it.
#[derive(Deserialize, Serialize, JsonSchema)]
struct OtherAddNote {}

open_action! {
    OtherAddNote: Write => (), |action| action.name("add-note"),
    async fn handle(self, cx: &Cx<Desk, Write>) -> Result<()> {
        note(cx, "other").await
    }
}

async fn with_a_known_key() -> Running {
    start_with(|builder| builder.key(KEY.parse().unwrap())).await
}

fn other_release(desk: &Running, key: &str) -> Builder<Desk> {
    Actions::builder(Desk::default(), desk.actions().database().clone()).key(key.parse().unwrap())
}

async fn jobs(desk: &Running) -> Vec<Job> {
    desk.actions().jobs(100).await.unwrap()
}

async fn the_job(desk: &Running) -> Job {
    let [job] = jobs(desk).await.try_into().unwrap();
    job
}

/// Encrypts a job with `KEY`, as a later release would.
fn encrypt_job(msg: &[u8], id: &str) -> String {
    use base64::prelude::*;
    use chacha20poly1305::aead::{Aead, KeyInit, Payload};

    let (mut key, nonce) = ([0; 32], [7; 24]);
    hkdf::Hkdf::<sha2::Sha256>::new(None, &[0; 32]).expand(b"enact jobs 1", &mut key).unwrap();
    let cipher = chacha20poly1305::XChaCha20Poly1305::new(&key.into());
    let sealed = cipher.encrypt(&nonce.into(), Payload { msg, aad: id.as_bytes() }).unwrap();
    format!("1.{}", BASE64_URL_SAFE_NO_PAD.encode([&nonce[..], &sealed].concat()))
}

fn sends(desk: &Running) -> usize {
    desk.take_log().iter().filter(|line| *line == "sent").count()
}

#[tokio::test]
async fn a_job_exists_if_and_only_if_the_call_that_queued_it_commits() {
    let desk = start().await;
    let failing = action!(Write, |cx| {
        cx.queue(AddNote::of("rolled back")).await?;
        allow_if(false)?;
    });
    desk.run(failing).await.unwrap_err();
    let queueing = action!(Write, |cx| {
        cx.queue(AddNote::of("a private word")).await?;
    });
    desk.run(queueing).await.unwrap();
    desk.assert_notes([]).await;
    let stored = desk.stored_text("enact_jobs").await;
    assert!(stored.contains("add-note") && !stored.contains("private"), "{stored}");

    desk.drain().await;
    desk.assert_notes(["a private word"]).await;
    assert_eq!(desk.journal().await, ["write completed", "add-note completed"]);
    assert_eq!(jobs(&desk).await, []);
}

#[tokio::test]
async fn a_job_that_could_never_run_is_not_queued() {
    let desk = start().await;
    let queue = |words| desk.actions().queue(editor(), AddNote::of(words));
    queue("more than twenty characters").await.unwrap_err();
    let unknown = desk.actions().queue(editor(), Flaky).await.unwrap_err();
    assert!(unknown.to_string().contains("add::<Flaky>"), "{unknown}");
    desk.actions().app().open_to_guests.lock().unwrap().push((ACME, enact::EffectKind::Write));
    for caller in [enact::Caller::system(), enact::Caller::guest().in_tenant(ACME)] {
        desk.actions().queue(caller, AddNote::of("nobody's")).await.unwrap_err();
    }
    assert_eq!(jobs(&desk).await, []);
}

#[tokio::test]
async fn a_name_that_no_queue_can_have_is_refused_wherever_it_is_given() {
    let desk = start().await;
    let queued = desk.actions().queue(editor(), ListNotes).on("Slow").await;
    let built = other_release(&desk, KEY).worker(worker().queue("Slow")).build();
    let worked = desk.shell("work --until-empty --queue Slow").await;
    for message in [queued.unwrap_err().to_string(), built.unwrap_err().to_string(), worked.stderr]
    {
        assert!(message.contains(r#""Slow" is not a queue's name"#), "{message}");
    }
}

#[tokio::test]
async fn a_job_waits_for_its_time_and_for_a_worker_of_its_queue() {
    let desk = start_with(|builder| builder.worker(worker().queue("default"))).await;
    let queue = |words| desk.actions().queue(editor(), AddNote::of(words));
    queue("later").after(Duration::from_hours(1)).await.unwrap();
    queue("never").after(Duration::MAX).await.unwrap();
    queue("elsewhere").on("slow").await.unwrap();
    desk.advance(Duration::from_mins(55));
    desk.drain().await;
    desk.assert_notes([]).await;
    desk.advance(Duration::from_mins(5));
    desk.drain().await;
    desk.assert_notes(["later"]).await;
    assert_eq!(desk.shell("work --until-empty --queue slow").await.code, 0);
    desk.assert_notes(["elsewhere", "later"]).await;
}

#[tokio::test]
async fn a_job_that_fails_is_retried_and_then_kept_as_dead() {
    let retrying = worker().attempts(3).back_off(Duration::from_mins(10));
    let desk = start_with(move |builder| builder.add::<Flaky>().worker(retrying.clone())).await;
    let id = desk.actions().queue(editor(), Flaky).await.unwrap();
    for (minutes, failures, dead) in
        [(0, 1, false), (5, 1, false), (5, 2, false), (35, 2, false), (5, 3, true), (999, 3, true)]
    {
        desk.advance(Duration::from_mins(minutes));
        desk.drain().await;
        let job = the_job(&desk).await;
        assert_eq!((job.id, job.failures, job.dead), (id, failures, dead));
    }
    desk.assert_notes([]).await;
    let listed = desk.shell("jobs").await.stdout;
    assert!(listed.contains("dead") && listed.contains("yet") && !listed.contains('\u{1b}'));

    desk.execute("update counters set total = 1").await;
    assert_eq!(desk.shell(&format!("jobs retry {id}")).await.code, 0);
    assert_eq!(desk.shell(&format!("jobs retry {id}")).await.code, 3);
    desk.drain().await;
    desk.assert_notes(["flaky"]).await;
}

#[tokio::test]
async fn a_refused_job_is_kept_with_its_cause_and_is_not_retried() {
    let desk = start().await;
    desk.actions().queue(editor(), AddNote::of("refuse")).await.unwrap();
    let log = crate::log::Log::at(tracing::Level::ERROR);
    desk.drain().await;
    // A refusal's message can quote the input, which is never logged, so the log has only the code.
    log.assert_has(&["a job is dead", r#"cause="refused (full)""#]);
    let job = the_job(&desk).await;
    assert_eq!((job.dead, job.cause.unwrap()), (true, "refused (full): The desk is full.".into()));
    assert!(desk.shell("jobs").await.stdout.contains("The desk is full."));
}

#[tokio::test]
async fn an_external_job_that_says_that_nothing_happened_is_retried() {
    /// Send, once the counter says that the server is up.
    #[derive(Deserialize, Serialize, JsonSchema)]
    struct Mail;
    open_action! {
        Mail: External => (), |action| action,
        async fn handle(self, cx: &Cx<Desk, External>) -> Result<()> {
            let down = Refusal::new("down", "The server is down.");
            let total = sqlx::query_scalar::<_, i64>("select total from counters");
            match total.fetch_one(cx.db()).await? {
                0 => return Err(down.retryable().into()),
                1 => return Err(down.retry_after(Duration::from_hours(2)).into()),
                _ => cx.app().log("sent"),
            }
            Ok(())
        }
    }

    let desk = start_with(|builder| builder.add::<Mail>()).await;
    desk.actions().queue(editor(), Mail).await.unwrap();
    for (minutes, failures) in [(0, 1), (1, 2), (110, 2)] {
        desk.advance(Duration::from_mins(minutes));
        desk.drain().await;
        let job = the_job(&desk).await;
        assert_eq!((job.failures, job.dead, sends(&desk)), (failures, false, 0));
        desk.execute("update counters set total = total + 1").await;
    }
    desk.advance(Duration::from_mins(10));
    desk.drain().await;
    assert_eq!((sends(&desk), jobs(&desk).await), (1, Vec::new()));
}

#[tokio::test]
async fn erasing_a_user_does_not_make_their_system_job_act_twice() {
    crate::scripted_action!(Pays: External, |action| action.safe_to_retry());
    let desk = start_with(|builder| builder.add::<Pays>()).await;
    let times_out = action!(External, |cx| {
        cx.app().log("sent");
        Err(Error::other("no answer"))?;
    });
    let not_due = action!(External, |cx| {
        cx.app().log("sent");
    });
    desk.actions().queue(editor(), Pays(times_out)).as_system().await.unwrap();
    let not_due = desk.actions().queue(editor(), Pays(not_due)).after(Duration::from_hours(1));
    not_due.as_system().await.unwrap();
    desk.drain().await;
    assert_eq!(sends(&desk), 1);

    assert_eq!(desk.actions().forget_user(EDITOR.id).await.unwrap().jobs, 0);
    desk.advance(Duration::from_hours(2));
    desk.drain().await;
    let job = the_job(&desk).await;
    assert_eq!((sends(&desk), job.dead, job.failures, job.actor), (1, true, 1, None));
    assert!(job.cause.unwrap().contains("may have acted"));
}

#[tokio::test]
async fn a_job_with_a_field_or_a_value_that_this_node_does_not_know_waits_for_one_that_does() {
    mod older {
        crate::inputs! {
            pub enum Reach { Mine }
            pub struct Purge { pub reach: Reach, pub filters: Vec<Filter> }
            pub struct Filter {}
        }
    }
    mod newer {
        crate::inputs! {
            pub enum Reach { Mine, All }
            pub struct Purge { pub reach: Reach, pub filters: Vec<Filter>, pub status: Option<String> }
            pub struct Filter { pub before: Option<i64> }
        }
    }
    open_action! {
        older::Purge: Write => (), |action| action,
        async fn handle(self, cx: &Cx<Desk, Write>) -> Result<()> {
            note(cx, "older").await
        }
    }
    open_action! {
        newer::Purge: Write => (), |action| action,
        async fn handle(self, cx: &Cx<Desk, Write>) -> Result<()> {
            note(cx, &format!("newer {}", serde_json::json!(self))).await
        }
    }
    use newer::{Filter, Purge, Reach};

    let desk = start_with(|it| it.key(KEY.parse().unwrap()).add::<older::Purge>()).await;
    let newer = other_release(&desk, KEY).add::<Purge>().build().unwrap();
    let plain =
        || Purge { reach: Reach::Mine, filters: vec![Filter { before: None }], status: None };
    for purge in [
        Purge { status: Some("done".into()), ..plain() },
        Purge { filters: vec![Filter { before: Some(7) }], ..plain() },
        Purge { reach: Reach::All, ..plain() },
        plain(),
    ] {
        newer.queue(editor(), purge).await.unwrap();
    }
    desk.drain().await;
    desk.assert_notes(["older"]).await;
    assert!(jobs(&desk).await.iter().all(|job| !job.dead && job.failures == 0));

    desk.execute("update enact_jobs set due_at = 0").await;
    let all_have_run = async {
        while desk.notes().await.len() < 4 {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), newer.work(all_have_run)).await.unwrap();

    newer.queue(editor(), Purge { status: Some("late".into()), ..plain() }).await.unwrap();
    for _ in 0..2 {
        desk.advance(Duration::from_hours(1));
        desk.drain().await;
    }
    assert_eq!(
        the_job(&desk).await.cause.unwrap(),
        "for an hour, no worker knew its field `status`"
    );
}

#[tokio::test]
async fn a_job_that_cannot_be_read_is_kept_with_its_cause_and_blocks_no_other() {
    let desk = with_a_known_key().await;
    let stranger = other_release(&desk, &KEY.replacen("AAAA", "else", 1)).add::<AddNote>();
    let sealed = stranger.build().unwrap().queue(editor(), AddNote::of("sealed")).await.unwrap();
    let other = other_release(&desk, KEY).add::<OtherAddNote>().build().unwrap();
    let misfit = other.queue(editor(), OtherAddNote {}).await.unwrap();
    let newer = desk.actions().queue(editor(), AddNote::of("newer")).await.unwrap();
    let sealed_job = encrypt_job(br#"{"version":2,"job":{}}"#, &newer.to_string());
    desk.execute(&format!("update enact_jobs set sealed = '{sealed_job}' where id = '{newer}'"))
        .await;
    desk.actions().queue(editor(), AddNote::of("fine")).await.unwrap();

    desk.drain().await;
    desk.assert_notes(["fine"]).await;
    // The other two jobs are not dead yet, because a node with a newer release or a newer key may
    // still run them.
    assert_eq!(jobs(&desk).await.iter().filter(|job| job.dead).count(), 1);
    desk.advance(Duration::from_hours(1));
    desk.drain().await;
    let jobs = jobs(&desk).await;
    for (id, cause) in [
        (sealed, "ENACT_PREVIOUS_KEYS"),
        (misfit, "no longer fits the action: words"),
        (newer, "not a job of version 1"),
    ] {
        let job = jobs.iter().find(|job| job.id == id).unwrap();
        assert!(job.dead && job.cause.as_ref().unwrap().contains(cause), "{job:?}");
    }
}

#[tokio::test]
async fn a_job_for_an_action_that_no_node_has_is_left_for_an_hour() {
    let desk = with_a_known_key().await;
    let newer = other_release(&desk, KEY).add::<Flaky>().build().unwrap();
    newer.queue(editor(), Flaky).await.unwrap();
    for (minutes, dead) in [(0, false), (55, false), (5, true)] {
        desk.advance(Duration::from_mins(minutes));
        desk.drain().await;
        assert_eq!(the_job(&desk).await.dead, dead);
    }
    assert_eq!(the_job(&desk).await.cause.unwrap(), "for an hour, no worker had `flaky`");
}

#[tokio::test]
async fn the_hour_for_an_unknown_action_counts_from_the_last_failure() {
    let desk = with_a_known_key().await;
    let newer = other_release(&desk, KEY).add::<Flaky>().build().unwrap();
    newer.queue(editor(), Flaky).await.unwrap();
    let has_failed = async {
        while the_job(&desk).await.failures == 0 {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    newer.work(has_failed).await;
    desk.advance(Duration::from_hours(2));
    desk.drain().await;
    assert!(!the_job(&desk).await.dead);
}

#[tokio::test]
async fn an_external_job_that_may_have_acted_runs_again_only_when_a_person_says_so() {
    let desk = start_with(|builder| builder.add::<Dispatch>()).await;
    let id = desk.actions().queue(editor(), Dispatch).await.unwrap();
    desk.drain().await;
    assert!(the_job(&desk).await.dead);
    assert_eq!(sends(&desk), 1);

    // Put the rows in the state that a worker leaves when it is killed inside the handler.
    desk.execute("update enact_journal set status = 'started'").await;
    for hours in [1, 48] {
        desk.execute("update enact_jobs set dead = 0, failures = 0, cause = null").await;
        desk.advance(Duration::from_hours(hours));
        desk.drain().await;
        assert!(the_job(&desk).await.cause.unwrap().contains("outcome is unknown"));
        assert_eq!(sends(&desk), 0);
    }

    assert!(desk.actions().retry_job(id).await.unwrap());
    desk.drain().await;
    assert_eq!(sends(&desk), 1);
}

#[tokio::test]
async fn a_failure_after_a_lost_worker_does_not_let_an_external_job_outlive_its_key() {
    let desk = start_with(|builder| builder.add::<Dispatch>()).await;
    desk.actions().queue(editor(), Dispatch).await.unwrap();
    desk.drain().await;
    assert_eq!(sends(&desk), 1);
    desk.execute("update enact_journal set status = 'started'").await;
    desk.execute("update enact_jobs set dead = 0, failures = 0, cause = null").await;

    desk.execute("alter table memberships rename to away").await;
    desk.drain().await;
    let job = the_job(&desk).await;
    assert_eq!((job.failures, job.dead), (1, false));
    desk.execute("alter table away rename to memberships").await;
    desk.advance(Duration::from_hours(48));
    desk.drain().await;
    assert_eq!((sends(&desk), the_job(&desk).await.dead), (0, true));
}

#[tokio::test]
async fn a_worker_that_has_lost_its_job_to_another_commits_nothing() {
    let desk = start().await;
    let overtaken = action!(Write, |cx| {
        note(cx, "twice").await?;
        raw(cx, "update enact_jobs set lease = 'another worker'").await?;
    });
    desk.actions().queue(editor(), overtaken).await.unwrap();
    desk.drain().await;
    desk.assert_notes([]).await;
    assert_eq!(the_job(&desk).await.cause.unwrap(), "another worker has taken the job");
}

#[tokio::test(flavor = "multi_thread")]
async fn workers_that_share_a_queue_run_each_job_once() {
    let desk = start().await;
    let many = action!(Write, |cx| {
        for n in 0..60 {
            cx.queue(AddNote::of(&n.to_string())).await?;
        }
    });
    desk.run(many).await.unwrap();
    tokio::join!(desk.drain(), desk.drain(), desk.drain());
    assert_eq!(desk.notes().await.len(), 60);
    assert_eq!(jobs(&desk).await, []);
}

#[tokio::test]
async fn a_worker_that_is_told_to_stop_finishes_its_running_jobs_and_takes_no_more() {
    // A search for jobs that began before the stop runs to its end, and could find the next job. A
    // worker with one slot does not search while its job runs.
    let desk = start_with(|builder| builder.worker(worker().concurrency(1))).await;
    let ((started, has_started), (go_on, told)) = (oneshot::channel(), oneshot::channel());
    let slow = action!(Write, |cx| {
        started.send(()).unwrap();
        told.await?;
        note(cx, "finished").await?;
        cx.queue(AddNote::of("next")).await?;
    });
    desk.actions().queue(editor(), slow).await.unwrap();
    let stop = async {
        has_started.await.unwrap();
        go_on.send(()).unwrap();
    };
    desk.actions().work(stop).await;
    desk.assert_notes(["finished"]).await;
    assert_eq!(the_job(&desk).await.name, "add-note");
}

#[tokio::test]
async fn pruning_removes_old_dead_jobs_and_forgetting_removes_a_users_jobs() {
    let desk = start_with(|builder| builder.add::<Dispatch>()).await;
    let (actions, day) = (desk.actions(), Duration::from_hours(24));
    actions.queue(editor(), Dispatch).await.unwrap();
    desk.drain().await;
    for (user, team) in [(EDITOR, ACME), (EDITOR, GLOBEX), (VIEWER, ACME)] {
        actions.queue(enact::Caller::session(user).in_tenant(team), ListNotes).await.unwrap();
    }
    assert_eq!(actions.prune(enact::Retention::of(day)).await.unwrap().jobs, 0);
    desk.advance(2 * day);
    assert_eq!(actions.prune(enact::Retention::of(day)).await.unwrap().jobs, 1);
    assert_eq!(actions.forget_tenant(GLOBEX).await.unwrap().jobs, 1);
    assert_eq!(actions.forget_user(EDITOR.id).await.unwrap().jobs, 1);
    assert_eq!(the_job(&desk).await.actor.unwrap(), "2");
}
