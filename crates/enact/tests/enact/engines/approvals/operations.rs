//! Tests approval requests together with rate limits and metrics.

use enact::RateLimit;

use super::*;
use crate::scrape::Metrics;

#[tokio::test]
async fn an_approved_call_counts_once_and_waits_if_its_rate_limit_is_used_up() {
    let metrics = Metrics::start();
    let once_an_hour = RateLimit::per_tenant(1, Duration::from_hours(1));
    let limited = move |builder: Builder<Desk>| builder.rate_limit::<PayOut>(once_an_hour);
    let office = office_with(|approvals| approvals, |agent| agent, limited).await;
    let pending = async || {
        office.actions().update_metrics().await.unwrap();
        metrics.series("enact_pending_approvals")
    };

    let first = accepted(&office.send(EDITOR, pay(2_000)).await);
    let second = accepted(&office.send(EDITOR, pay(3_000)).await);
    assert_eq!(pending().await, ["2"]);

    for id in [first, second] {
        office.send(BOSS, answer_to(id, true)).await;
    }
    assert_eq!((office.total().await, pending().await), (2_000, vec!["0".to_owned()]));

    office.advance(Duration::from_mins(61));
    office.drain().await;
    assert_eq!(office.total().await, 5_000);
}
