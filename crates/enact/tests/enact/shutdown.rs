//! Tests what happens to work that is still running when a shutdown times out.

use std::future::pending;
use std::time::Duration;

use enact::Limits;
use enact::prelude::*;
use tokio::sync::mpsc::unbounded_channel;

use crate::action;
use crate::assistant::*;
use crate::desk::*;
use crate::requests::post;

async fn impatient() -> Assisted {
    let limits = Limits::new().shutdown_time(Duration::from_millis(100));
    assisted_with(|it| it, |it| it, move |builder| builder.limits(limits.clone())).await
}

#[tokio::test]
async fn a_cancelled_write_is_rolled_back_and_only_it_says_that_nothing_was_done() {
    let desk = impatient().await;
    let (started, mut has_started) = unbounded_channel();
    let also_started = started.clone();
    let sends = action!(External, |_cx| {
        also_started.send(())?;
        pending::<()>().await;
    });
    let writes = action!(Write, |cx| {
        note(cx, "half").await?;
        started.send(())?;
        pending::<()>().await;
    });
    let mut calls = Vec::new();
    for (name, input) in [("external", sends.input()), ("write", writes.input())] {
        let request = desk.signed_in(EDITOR, post(&format!("/teams/acme/actions/{name}")));
        let router = desk.router.clone();
        calls.push(tokio::spawn(async move { request.json(input).to(&router).await.status }));
        has_started.recv().await.unwrap();
    }

    desk.actions().shut_down().await;
    let statuses = futures_util::future::try_join_all(calls).await.unwrap();
    assert_eq!(statuses, [500, 503]);
    desk.assert_notes([]).await;
}

#[tokio::test]
async fn a_cancelled_job_does_not_count_as_failed() {
    let desk = impatient().await;
    let (started, mut has_started) = unbounded_channel();
    let hangs = action!(Write, |_cx| {
        started.send(())?;
        pending::<()>().await;
    });
    desk.actions().queue(editor(), hangs).await.unwrap();
    let shut_down = async {
        has_started.recv().await.unwrap();
        desk.actions().shut_down().await;
    };
    desk.actions().work(shut_down).await;
    let [job] = desk.actions().jobs(9).await.unwrap().try_into().unwrap();
    assert_eq!((job.dead, job.failures), (false, 0));
}

#[tokio::test]
async fn a_cancelled_turn_ends_its_stream_and_releases_its_conversation() {
    let desk = impatient().await;
    desk.model.says("Once upon a time");
    let turn = desk.in_mid_reply("Tell me a story.").await;
    desk.actions().shut_down().await;
    let parts = turn.await.unwrap().parts();
    assert!(parts.types().ends_with("error"), "{parts:?}");

    desk.let_the_model_end();
    desk.model.says("The end.");
    assert_eq!(desk.tab_elsewhere().say("Go on.").await.parts().text(), "The end.");
}
