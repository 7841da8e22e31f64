//! A mock of an OpenAI-compatible server, whose model finds the Town Hall invoice and deletes it.

use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::post;
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::runtime::Runtime;

pub struct Model {
    pub url: String,
    _runtime: Runtime,
}

impl Model {
    pub fn start() -> Self {
        let runtime = Runtime::new().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());

        let router = Router::new().route("/v1/chat/completions", post(reply));
        runtime.spawn(axum::serve(listener, router).into_future());

        Self { url, _runtime: runtime }
    }
}

/// Chooses each reply from the tool results so far, so that a wrong result changes the output.
async fn reply(Json(request): Json<Value>) -> impl IntoResponse {
    let messages = request["messages"].as_array().unwrap();
    let results: Vec<&str> = messages
        .iter()
        .filter(|message| message["role"] == "tool")
        .map(|message| message["content"].as_str().unwrap())
        .collect();

    let choice = match results[..] {
        [] => call("list-invoices", json!({ "search": "Town Hall" })),
        [found] => {
            let (_, data) = found.split_once("---\n").unwrap();
            let page: Value = serde_json::from_str(data).unwrap();
            call("delete-invoice", json!({ "invoice": page["items"][0]["id"] }))
        }
        [_, "Done."] => say("I have deleted the Town Hall invoice."),
        _ => say(&format!("The tools' results were {results:?}.")),
    };

    let events = format!("data: {}\n\ndata: [DONE]\n\n", json!({ "choices": [choice] }));
    ([(CONTENT_TYPE, "text/event-stream")], events)
}

fn call(tool: &str, input: Value) -> Value {
    let function = json!({ "name": tool, "arguments": input.to_string() });
    let call = json!({ "index": 0, "id": tool, "function": function });

    json!({ "delta": { "tool_calls": [call] }, "finish_reason": "tool_calls" })
}

fn say(text: &str) -> Value {
    json!({ "delta": { "content": text }, "finish_reason": "stop" })
}
