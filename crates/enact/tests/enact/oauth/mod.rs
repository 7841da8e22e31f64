//! Tests the OAuth protocol. The tests that depend on the database engine are in
//! `engines/connections.rs`.

mod accounts;
mod choice;
mod client_secrets;
mod clients;
mod consent;
mod cors;
mod discovery;
mod provider;
mod repeated_answers;
mod scopes;
mod spellings;
mod tokens;

/// Serves a mock on loopback, and returns its origin.
async fn mock(router: axum::Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    origin
}
