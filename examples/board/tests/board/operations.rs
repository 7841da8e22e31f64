//! Tests what an operator uses: the health routes, the metrics and the rate limit on reports.

use reqwest::Method;
use serde_json::json;

use crate::browser::Browser;
use crate::program::{Board, Server};

async fn get(server: &Server, path: &str) -> (u16, String) {
    let response = Browser::signed_out(server).request(Method::GET, path).send().await.unwrap();
    (response.status().as_u16(), response.text().await.unwrap())
}

#[tokio::test]
async fn the_health_routes_need_no_sign_in_and_metrics_are_off_by_default() {
    let board = Board::seeded();
    let server = board.serve();

    assert_eq!(get(&server, "/healthz").await.0, 200);
    assert_eq!(get(&server, "/readyz").await.0, 200);
    assert_eq!(get(&server, "/metrics").await.0, 404);
}

#[tokio::test]
async fn prometheus_can_read_the_calls_and_the_gauges() {
    let mut board = Board::seeded();
    board.settings.push(("BOARD_METRICS", "on".into()));
    let server = board.serve();
    let member = Browser::signed_in(&server, "member@acme.test").await;

    member.call("list-tasks", json!({})).await;
    member.call("list-tasks", json!({})).await;
    let (status, metrics) = get(&server, "/metrics").await;

    let calls = metrics
        .lines()
        .find(|line| line.starts_with("enact_calls_total{") && line.contains("list-tasks"));
    assert_eq!(status, 200);
    assert!(calls.is_some_and(|line| line.ends_with("} 2")), "{metrics}");
    assert!(metrics.contains("\nenact_pending_approvals 0\n"), "{metrics}");
}

#[tokio::test]
async fn each_user_has_a_rate_limit_of_their_own_on_reports() {
    let mut board = Board::seeded();
    board.settings.push(("BOARD_RATE_LIMIT", "5".into()));
    let server = board.serve();
    let member = Browser::signed_in(&server, "member@acme.test").await;
    let owner = Browser::signed_in(&server, "owner@acme.test").await;

    let ask = async |browser: &Browser| {
        let request = browser.post("/teams/acme/actions/task-stats");
        let response = request.json(&json!({ "measures": ["tasks"] })).send().await.unwrap();
        response.status().as_u16()
    };
    let mut statuses = Vec::new();
    for _ in 0..7 {
        statuses.push(ask(&member).await);
    }

    assert_eq!(statuses, [200, 200, 200, 200, 200, 429, 429]);
    assert_eq!(ask(&owner).await, 200);
}
