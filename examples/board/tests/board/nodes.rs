//! Tests two board processes that share one PostgreSQL and one Redis, and nothing else.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use reqwest::{Client, Method, RequestBuilder, Response};
use serde_json::{Value, json};
use test_servers::Durability;
use tokio::time::sleep;

use crate::model::Model;
use crate::program::{Board, Server};

const COPILOT: &str = "/teams/acme/copilot";
const CREATE: &str = "/teams/acme/actions/create-task";

struct Pair {
    nodes: [Server; 2],
    board: Board,
    model: Model,
    client: Client,
    cookies: Vec<String>,
    token: String,
    redis: Mutex<test_servers::Server>,
}

impl Pair {
    async fn start(postgres: &test_servers::Server, rate_limit: u32) -> Self {
        let (mut board, model) = (Board::seeded_on(postgres), Model::start().await);
        let (redis, client) = (test_servers::Server::redis().unwrap(), Client::new());
        board.settings = vec![
            ("REDIS_URL", redis.url("0")),
            ("BOARD_MODEL_URL", model.url.clone()),
            ("BOARD_RATE_LIMIT", rate_limit.to_string()),
            ("RUST_LOG", "off".into()),
        ];
        let token =
            board.output("token create --as owner@acme.test --ability actions:read actions:write");
        let nodes = [board.serve(), board.serve()];
        let credentials = json!({ "email": "owner@acme.test", "password": "password" });
        let signed_in =
            client.post(format!("{}/login", nodes[0].url)).json(&credentials).send().await.unwrap();
        let cookies = signed_in.headers().get_all("set-cookie").iter();
        let cookies =
            cookies.map(|it| it.to_str().unwrap().split(';').next().unwrap().to_owned()).collect();
        Self { nodes, board, model, client, cookies, token, redis: redis.into() }
    }

    fn page(&self, node: usize, method: Method, path: &str) -> RequestBuilder {
        let csrf = self.cookies.iter().find_map(|it| it.strip_prefix("XSRF-TOKEN=")).unwrap();
        let request = self.client.request(method, format!("{}{path}", self.nodes[node].url));
        request.header("cookie", self.cookies.join("; ")).header("x-xsrf-token", csrf)
    }

    async fn chat(&self, node: usize, role: &str, part: Value) -> Response {
        let body = json!({ "messages": [{ "role": role, "parts": [part] }] });
        self.page(node, Method::POST, COPILOT).json(&body).send().await.unwrap()
    }

    async fn say(&self, node: usize, words: &str) -> Response {
        self.chat(node, "user", json!({ "type": "text", "text": words })).await
    }

    fn script(&self, node: usize, path: &str, body: Value) -> RequestBuilder {
        let request = self.client.post(format!("{}{path}", self.nodes[node].url));
        request.bearer_auth(&self.token).json(&body)
    }

    async fn create(&self, node: usize, title: &str) -> Response {
        let request = self.script(node, CREATE, json!({ "title": title }));
        request.header("idempotency-key", title).send().await.unwrap()
    }

    async fn mcp(&self, node: usize) -> u16 {
        let list = json!({ "jsonrpc": "2.0", "id": 1, "method": "ping" });
        self.script(node, "/mcp/t/acme", list).send().await.unwrap().status().as_u16()
    }

    async fn titles(&self, like: &str) -> Vec<String> {
        let pool = sqlx::PgPool::connect(&self.board.database_url).await.unwrap();
        let titles = sqlx::query_scalar("select title from tasks where title like $1 order by id");
        titles.bind(like).fetch_all(&pool).await.unwrap()
    }
}

async fn two_nodes() -> Pair {
    Pair::start(&test_servers::POSTGRES, 1_000).await
}

async fn read_until(stream: &mut Response, words: &str) {
    let mut text = String::new();
    while !text.contains(words) {
        let chunk = stream.chunk().await.unwrap().unwrap_or_else(|| panic!("no {words} in {text}"));
        text += &String::from_utf8_lossy(&chunk);
    }
}

#[tokio::test]
async fn a_key_that_reaches_both_nodes_at_once_runs_once() {
    let pair = two_nodes().await;
    let titles: Vec<_> = (0..10).map(|n| format!("Keyed {n}")).collect();
    for title in &titles {
        let (first, second) = tokio::join!(pair.create(0, title), pair.create(1, title));
        assert_eq!([first.status(), second.status()], [200, 200]);
        assert_eq!(first.text().await.unwrap(), second.text().await.unwrap());
    }
    assert_eq!(pair.titles("Keyed %").await, titles);
}

#[tokio::test]
async fn a_card_that_is_approved_on_both_nodes_at_once_runs_once() {
    let pair = two_nodes().await;
    pair.model.calls("email-report", json!({ "to": "ops@acme.test", "message": "Hello" }));
    let stream = pair.say(0, "Mail it.").await.text().await.unwrap();
    let id = stream.split(r#""approvalId":""#).nth(1).unwrap().split('"').next().unwrap();
    pair.model.says("Sent.");
    let answer =
        json!({ "state": "approval-responded", "approval": { "id": id, "approved": true } });
    let approve = async |node| {
        let answered = pair.chat(node, "assistant", answer.clone()).await;
        (answered.status().as_u16(), answered.text().await.unwrap().contains("Sent."))
    };
    let mut outcomes: [_; 2] = tokio::join!(approve(0), approve(1)).into();
    outcomes.sort();
    assert_eq!(outcomes, [(200, true), (409, false)]);
    assert_eq!(std::fs::read_dir(pair.board.directory.path().join("mail")).unwrap().count(), 1);
}

#[tokio::test]
async fn a_running_turn_blocks_a_second_and_resumes_on_the_other_node() {
    let pair = two_nodes().await;
    let cut = pair.say(0, "Take your time.").await;
    assert_eq!(pair.say(1, "And this.").await.status(), 409);
    drop(cut);
    let resumed = pair.page(1, Method::GET, &format!("{COPILOT}/any/stream")).send().await.unwrap();
    pair.model.says("Here at last.");
    let resumed = resumed.text().await.unwrap();
    assert!(resumed.contains("Here at last.") && resumed.contains("[DONE]"), "{resumed}");
}

#[tokio::test]
async fn a_feed_receives_the_other_nodes_write_and_a_revoked_token_stops_on_both() {
    let pair = two_nodes().await;
    for (listening, writing) in [(0, 1), (1, 0)] {
        let feed = pair.page(listening, Method::GET, "/teams/acme/actions/_changes").send();
        let mut feed = feed.await.unwrap();
        read_until(&mut feed, r#""touches":[]"#).await;
        assert_eq!(pair.create(writing, &format!("Heard {writing}")).await.status(), 200);
        read_until(&mut feed, r#""touches":["tasks"]"#).await;
    }
    let listed = pair.board.output("token list");
    let id = listed.split(' ').find(|word| word.parse::<enact::uuid::Uuid>().is_ok()).unwrap();
    pair.board.output(&format!("token revoke {id}"));
    assert_eq!([pair.mcp(0).await, pair.mcp(1).await], [401, 401]);
}

#[tokio::test]
async fn a_user_has_one_rate_limit_across_nodes_and_check_warns_without_redis() {
    let mut pair = Pair::start(&test_servers::POSTGRES, 3).await;
    let (mut mcp, mut copilot) = (Vec::new(), Vec::new());
    for node in [0, 1, 0, 1, 0] {
        mcp.push(pair.mcp(node).await);
        copilot.push(pair.page(node, Method::GET, COPILOT).send().await.unwrap().status().as_u16());
    }
    assert_eq!([mcp, copilot], [[200, 200, 200, 429, 429]; 2]);

    let warns = |board: &Board| {
        String::from_utf8_lossy(&board.run("check --production").stdout)
            .contains("own rate budgets")
    };
    assert!(!warns(&pair.board));
    pair.board.settings.clear();
    assert!(warns(&pair.board));
}

#[tokio::test(flavor = "multi_thread")]
async fn calls_fail_closed_while_postgres_or_redis_is_down_and_recover_with_it() {
    let mut postgres = test_servers::Server::postgres(Durability::Off).unwrap();
    let pair = Pair::start(&postgres, u32::MAX).await;
    let is_over = AtomicBool::new(false);
    // Each title is sent again until a node acknowledges it.
    let load = async |writer: usize| {
        let mut acknowledged = Vec::new();
        while !is_over.load(Ordering::SeqCst) {
            let title = format!("Load {writer} {}", acknowledged.len());
            for node in [0, 1].into_iter().cycle() {
                match (pair.mcp(node).await, pair.create(node, &title).await.status().as_u16()) {
                    (200 | 500 | 503, 200) => break,
                    (200 | 500 | 503, 500 | 503) => sleep(Duration::from_millis(20)).await,
                    other => panic!("{other:?}"),
                }
            }
            acknowledged.push(title);
        }
        assert_eq!(pair.titles(&format!("Load {writer} %")).await, acknowledged);
    };
    let faults = async {
        let on_both = async || [pair.mcp(0).await, pair.mcp(1).await];
        sleep(Duration::from_millis(300)).await;
        postgres.stop().unwrap();
        assert_eq!(on_both().await, [503, 503]);
        // The log must name the cause. A call that had only timed out could not name it.
        let ran = pair
            .board
            .command("run list-tasks --as owner@acme.test --tenant acme")
            .env("RUST_LOG", "error")
            .output();
        let log = String::from_utf8(ran.unwrap().stderr).unwrap();
        assert!(log.contains("the database cannot be reached"), "{log}");
        postgres.start().unwrap();
        while on_both().await != [200, 200] {}

        pair.redis.lock().unwrap().stop().unwrap();
        assert_eq!(on_both().await, [503, 503]);
        assert_eq!(pair.create(0, "Needs no Redis").await.status(), 200);
        pair.redis.lock().unwrap().start().unwrap();
        while on_both().await != [200, 200] {}
        is_over.store(true, Ordering::SeqCst);
    };
    let all = async { tokio::join!(load(0), load(1), load(2), load(3), faults) };
    tokio::time::timeout(Duration::from_secs(120), all).await.unwrap();
}

#[tokio::test]
async fn sigterm_ends_a_node_whose_turn_would_never_end() {
    let mut pair = two_nodes().await;
    let mut turn = pair.say(0, "Never answer.").await;
    read_until(&mut turn, "start-step").await;
    test_servers::signal::send("TERM", pair.nodes[0].process.id()).unwrap();

    let ended = tokio::time::timeout(Duration::from_secs(50), read_until(&mut turn, r#""error""#));
    ended.await.expect("a stream that ends");
    assert!(pair.nodes[0].process.wait().unwrap().success());
}

#[tokio::test]
async fn a_redis_is_reached_over_tls_only_if_its_certificate_is_trusted() {
    let mut board = Board::seeded();
    let request = "req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=redis -keyout key.pem -out own.pem \
                   -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    let mut openssl = std::process::Command::new("openssl");
    let made = openssl.args(request.split_whitespace()).current_dir(&board.directory).output();
    assert!(made.unwrap().status.success());
    let read = |name| std::fs::read_to_string(board.directory.path().join(name)).unwrap();
    let redis = test_servers::Server::redis_with_tls(&read("own.pem"), &read("key.pem")).unwrap();
    let token = board.output("token create --as owner@acme.test --ability actions:read");

    for (trust, status) in [(None, 503), (Some(("SSL_CERT_FILE", "own.pem".into())), 200)] {
        let settings = [("REDIS_URL", redis.url("0")), ("RUST_LOG", "off".into())];
        board.settings = settings.into_iter().chain(trust).collect();
        let server = board.serve();
        let ping = Client::new().post(format!("{}/mcp/t/acme", server.url)).bearer_auth(&token);
        let ping = ping.json(&json!({ "jsonrpc": "2.0", "id": 1, "method": "ping" }));
        assert_eq!(ping.send().await.unwrap().status(), status);
    }
}
