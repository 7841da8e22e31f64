//! Tests the limits on connections, over real sockets. The tests do not call `Actions::serve`,
//! because it would install signal handlers for the whole test process.

use std::net::SocketAddr;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::routing::{get, post};
use futures_util::{StreamExt, stream};
use http::StatusCode;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};

use super::listener::{LimitedListener, MakeConnectionService};
use crate::base::limits::Limits;

const SHORT: Duration = Duration::from_millis(300);
const NEVER: Duration = Duration::from_hours(1);
/// How long a test waits for the server to close a connection.
const TEST_TIMEOUT: Duration = Duration::from_secs(30);
const REQUEST_WITHOUT_BODY: &str = "POST /echo HTTP/1.1\r\nContent-Length: 8\r\n\r\n";

/// Starts a server with these limits on a free local port, and returns its address.
async fn serve(limits: Limits) -> SocketAddr {
    let slow = async || {
        let late = stream::once(async {
            sleep(SHORT * 3).await;
            std::io::Result::Ok("late")
        });
        Body::from_stream(late)
    };
    let endless = async || {
        Body::from_stream(stream::repeat_with(|| {
            std::io::Result::Ok(Bytes::from(vec![0; 1 << 16]))
        }))
    };
    let duplex = async |body: Body| {
        let ticks = stream::iter("ticking.".chars()).then(|tick| async move {
            sleep(SHORT).await;
            Ok(Bytes::from(tick.to_string()))
        });
        Body::from_stream(stream::select(body.into_data_stream(), ticks))
    };

    let app = Router::new()
        .route("/duplex", post(duplex))
        .route("/", get(async || "hello"))
        .route("/slow", get(slow))
        .route("/endless", get(endless))
        .route("/echo", post(async |text: String| text))
        .route("/refuses", post(async || StatusCode::FORBIDDEN));

    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(
        axum::serve(LimitedListener::new(listener, &limits), MakeConnectionService(app))
            .into_future(),
    );
    address
}

async fn send(address: SocketAddr, text: &str) -> TcpStream {
    let mut client = TcpStream::connect(address).await.unwrap();
    client.write_all(text.as_bytes()).await.unwrap();
    client
}

/// Returns everything that the server sends before it closes the connection.
async fn until_closed(mut client: TcpStream) -> String {
    let mut received = Vec::new();
    timeout(TEST_TIMEOUT, client.read_to_end(&mut received))
        .await
        .expect("a closed connection")
        .ok();
    String::from_utf8_lossy(&received).into_owned()
}

#[tokio::test]
async fn a_client_that_does_not_finish_its_headers_is_cut_off() {
    let address = serve(Limits::new().header_time(SHORT).idle_time(NEVER)).await;
    assert_eq!(until_closed(send(address, "").await).await, "");

    // The timeout also applies to a connection's second request, even if bytes keep arriving.
    let mut client = send(address, "GET / HTTP/1.1\r\n\r\n").await;
    assert!(client.read(&mut [0; 512]).await.unwrap() > 0);
    client.write_all(b"GET / HTTP/1.1\r\nSlow: ").await.unwrap();
    let trickle = async {
        while client.write_all(b"a").await.is_ok() {
            sleep(SHORT / 6).await;
        }
    };
    timeout(TEST_TIMEOUT, trickle).await.expect("a closed connection");
}

#[tokio::test]
async fn an_idle_connection_is_closed_but_not_while_its_response_is_slow() {
    let address = serve(Limits::new().header_time(NEVER).idle_time(SHORT)).await;
    let received = until_closed(send(address, "GET /slow HTTP/1.1\r\n\r\n").await).await;
    assert!(received.contains("late"), "{received}");
    let received = until_closed(send(address, "GET / HTTP/1.1\r\n\r\n").await).await;
    assert!(received.contains("content-length: 5"), "{received}");
}

#[tokio::test]
async fn a_body_for_the_apps_own_route_may_come_slowly_but_must_not_stop() {
    let address = serve(Limits::new().header_time(NEVER).idle_time(SHORT * 6)).await;
    let received = until_closed(send(address, REQUEST_WITHOUT_BODY).await).await;
    assert!(!received.starts_with("HTTP/1.1 200"), "{received}");

    let mut client = send(address, REQUEST_WITHOUT_BODY).await;
    for byte in b"steadily" {
        sleep(SHORT).await;
        client.write_all(&[*byte]).await.unwrap();
    }
    assert!(until_closed(client).await.ends_with("steadily"));
}

#[tokio::test]
async fn a_quiet_body_does_not_end_a_response_that_is_flowing() {
    let address = serve(Limits::new().header_time(NEVER).idle_time(SHORT * 6)).await;
    let received =
        until_closed(send(address, &REQUEST_WITHOUT_BODY.replace("echo", "duplex")).await);
    assert!(received.await.contains("\r\n.\r\n"));
}

#[tokio::test]
async fn a_full_server_closes_a_connection_that_is_silent_or_does_not_read_to_serve_a_new_one() {
    for blocking_request in ["", "GET /endless HTTP/1.1\r\n\r\n", REQUEST_WITHOUT_BODY] {
        let address = serve(Limits::new().header_time(NEVER).idle_time(NEVER).connections(1)).await;
        let first = send(address, blocking_request).await;
        let second = send(address, "GET / HTTP/1.1\r\nConnection: close\r\n\r\n").await;
        assert!(until_closed(second).await.ends_with("hello"));
        until_closed(first).await;
    }
}

#[tokio::test]
async fn a_client_that_sends_all_of_a_rejected_upload_still_gets_the_response() {
    let address = serve(Limits::new()).await;
    let size = 20 << 20;
    let head = format!("POST /refuses HTTP/1.1\r\nContent-Length: {size}\r\n\r\n");
    let mut client = send(address, &head).await;
    client.write_all(&vec![0; size]).await.unwrap();
    assert!(until_closed(client).await.starts_with("HTTP/1.1 403"));
}
