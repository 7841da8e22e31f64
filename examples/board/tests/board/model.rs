//! A mock of OpenAI's API, which sends each reply when the test supplies it.

use std::convert::Infallible;
use std::sync::Arc;

use axum::response::sse::{Event, Sse};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::sync::{Mutex, mpsc};

pub struct Model {
    pub url: String,
    replies: mpsc::UnboundedSender<Value>,
}

impl Model {
    pub async fn start() -> Self {
        let (replies, receiver) = mpsc::unbounded_channel::<Value>();
        let receiver = Arc::new(Mutex::new(receiver));
        let reply = async move |_: String| {
            let choice = receiver.lock().await.recv().await;
            let frames = [json!({ "choices": [choice] }).to_string(), "[DONE]".into()];
            Sse::new(stream::iter(frames).map(|it| Ok::<_, Infallible>(Event::default().data(it))))
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/v1/", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(reply)).into_future());
        Self { url, replies }
    }

    pub fn says(&self, words: &str) {
        self.replies
            .send(json!({ "delta": { "content": words }, "finish_reason": "stop" }))
            .unwrap();
    }

    pub fn calls(&self, name: &str, input: Value) {
        let call = json!({ "index": 0, "id": "call", "function": { "name": name, "arguments": input.to_string() } });
        self.replies
            .send(json!({ "delta": { "tool_calls": [call] }, "finish_reason": "tool_calls" }))
            .unwrap();
    }
}
