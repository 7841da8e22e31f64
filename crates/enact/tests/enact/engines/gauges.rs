//! Tests the metrics that come from queries.

use std::time::Duration;

use enact::prelude::*;
use tokio::sync::oneshot;

use super::desk::*;
use crate::action;
use crate::scrape::Metrics;

#[tokio::test]
async fn each_queue_reports_its_jobs_and_its_age_and_goes_back_to_zero() {
    let metrics = Metrics::start();
    let desk = start().await;
    let actions = desk.actions();
    let jobs = async || {
        actions.update_metrics().await.unwrap();
        let mut series = metrics.series("enact_jobs");
        series.retain(|series| series.starts_with("mail"));
        series
    };

    actions.queue(editor(), AddNote::of("refuse")).on("mail").await.unwrap();
    desk.drain().await;

    let hour = Duration::from_hours(1);
    actions.queue(editor(), AddNote::of("later")).on("mail").after(hour).await.unwrap();
    for words in ["a", "b"] {
        actions.queue(editor(), AddNote::of(words)).on("mail").await.unwrap();
        desk.advance(Duration::from_mins(5));
    }
    assert_eq!(jobs().await, ["mail dead 1", "mail delayed 1", "mail due 2", "mail running 0"]);

    let ages = metrics.series("enact_oldest_due_job_seconds");
    let age: f64 = ages[1].strip_prefix("mail ").unwrap().parse().unwrap();
    assert!(ages[0] == "default 0" && (600.0..900.0).contains(&age), "{ages:?}");

    desk.drain().await;
    let (finish, may_finish) = oneshot::channel();
    let slow = action!(External, |cx| {
        cx.app().log("started");
        may_finish.await?;
    });
    actions.queue(editor(), slow).on("mail").await.unwrap();
    let ((), while_running) = tokio::join!(desk.drain(), async {
        actions.app().wait_for_log("started").await;
        let series = jobs().await;
        finish.send(()).unwrap();
        series
    });
    assert_eq!(while_running, ["mail dead 1", "mail delayed 1", "mail due 0", "mail running 1"]);

    desk.execute("delete from enact_jobs").await;
    assert_eq!(jobs().await, ["mail dead 0", "mail delayed 0", "mail due 0", "mail running 0"]);
}
