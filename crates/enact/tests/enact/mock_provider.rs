//! A loopback server that streams replies in each provider's documented format.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use enact::agent::Provider;
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

pub const MODEL: &str = "canary-model";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Api {
    OpenAi,
    Anthropic,
    Gemini,
}

#[derive(Clone, Default)]
pub struct Said {
    pub reasoning: Option<&'static str>,
    pub words: &'static str,
    /// An id, a name, and arguments as JSON.
    pub calls: Vec<(Option<&'static str>, &'static str, String)>,
}

pub struct Received {
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: Value,
}

#[derive(Clone)]
pub struct Mock {
    api: Api,
    url: String,
    responses: Arc<Mutex<VecDeque<Response>>>,
    received: Arc<Mutex<Vec<Received>>>,
}

impl Api {
    pub const ALL: [Self; 3] = [Self::OpenAi, Self::Anthropic, Self::Gemini];

    /// The events of a whole reply. The last two end it.
    pub fn events(self, said: &Said) -> Vec<String> {
        let halves = |text: &str| {
            <[&str; 2]>::from(text.split_at(text.floor_char_boundary(text.len() / 2)))
                .map(str::to_owned)
        };
        let (mut events, Said { reasoning, words, calls }) = (Vec::new(), said);
        let pieces = halves(words).into_iter().filter(|piece| !piece.is_empty());
        match self {
            Self::OpenAi => {
                let delta = |delta: Value| json!({ "object": "chat.completion.chunk", "model": MODEL, "choices": [{ "index": 0, "delta": delta, "finish_reason": null }] });
                events.extend(reasoning.map(|text| delta(json!({ "reasoning_content": text }))));
                events.extend(pieces.map(|piece| delta(json!({ "content": piece }))));
                for (index, (id, name, arguments)) in calls.iter().enumerate() {
                    let mut first = json!({ "index": index, "type": "function", "function": { "name": name, "arguments": "" } });
                    id.iter().for_each(|id| first["id"] = (*id).into());
                    let rest = halves(arguments)
                        .map(|piece| json!({ "index": index, "function": { "arguments": piece } }));
                    events.extend(
                        [first]
                            .into_iter()
                            .chain(rest)
                            .map(|call| delta(json!({ "tool_calls": [call] }))),
                    );
                }
                let reason = if calls.is_empty() { "stop" } else { "tool_calls" };
                events.push(
                    json!({ "choices": [{ "index": 0, "delta": {}, "finish_reason": reason }] }),
                );
                events.push(json!({ "choices": [], "usage": { "prompt_tokens": 11, "completion_tokens": 7, "total_tokens": 18 } }));
                events
                    .iter()
                    .map(|event| format!("data: {event}\n\n"))
                    .chain(["data: [DONE]\n\n".to_owned()])
                    .collect()
            }
            Self::Anthropic => {
                let mut blocks = Vec::new();
                if let Some(text) = reasoning {
                    let deltas = vec![
                        json!({ "type": "thinking_delta", "thinking": text }),
                        json!({ "type": "signature_delta", "signature": "signed" }),
                    ];
                    blocks.push((json!({ "type": "thinking", "thinking": "" }), deltas));
                }
                if !words.is_empty() {
                    blocks.push((
                        json!({ "type": "text", "text": "" }),
                        pieces.map(|text| json!({ "type": "text_delta", "text": text })).collect(),
                    ));
                }
                for (id, name, arguments) in calls {
                    let deltas = halves(arguments)
                        .map(|piece| json!({ "type": "input_json_delta", "partial_json": piece }));
                    blocks.push((json!({ "type": "tool_use", "id": id.unwrap_or(""), "name": name, "input": {} }), deltas.into()));
                }
                events.push(json!({ "type": "message_start", "message": { "role": "assistant", "model": MODEL, "content": [], "usage": { "input_tokens": 11, "output_tokens": 0 } } }));
                for (index, (block, deltas)) in blocks.into_iter().enumerate() {
                    events.push(json!({ "type": "content_block_start", "index": index, "content_block": block }));
                    events.extend(deltas.iter().map(|delta| json!({ "type": "content_block_delta", "index": index, "delta": delta })));
                    events.push(json!({ "type": "content_block_stop", "index": index }));
                }
                let reason = if calls.is_empty() { "end_turn" } else { "tool_use" };
                events.push(json!({ "type": "message_delta", "delta": { "stop_reason": reason }, "usage": { "output_tokens": 7 } }));
                events.push(json!({ "type": "message_stop" }));
                events
                    .iter()
                    .map(|event| {
                        format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap())
                    })
                    .collect()
            }
            Self::Gemini => {
                let part = |part: Value| json!({ "candidates": [{ "content": { "role": "model", "parts": [part] } }], "modelVersion": MODEL });
                events.extend(reasoning.map(|text| part(json!({ "text": text, "thought": true }))));
                events.extend(pieces.map(|text| part(json!({ "text": text }))));
                for (place, (id, name, arguments)) in calls.iter().enumerate() {
                    let mut call = json!({ "functionCall": { "name": name, "args": serde_json::from_str(arguments).unwrap_or(json!({})) } });
                    id.iter().for_each(|id| call["functionCall"]["id"] = (*id).into());
                    reasoning
                        .iter()
                        .filter(|_| place == 0)
                        .for_each(|_| call["thoughtSignature"] = "signed".into());
                    events.push(part(call));
                }
                let mut last = part(json!({ "text": "" }));
                events.push(last.clone());
                last["candidates"][0]["finishReason"] = "STOP".into();
                last["usageMetadata"] = json!({ "promptTokenCount": 11, "candidatesTokenCount": 7, "totalTokenCount": 18 });
                events.iter().chain([&last]).map(|event| format!("data: {event}\r\n\r\n")).collect()
            }
        }
    }
}

impl Mock {
    pub async fn start(api: Api) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let mock = Self { api, url, responses: Arc::default(), received: Arc::default() };
        let served = mock.clone();
        let router =
            axum::Router::new().fallback(async move |uri: Uri, headers: HeaderMap, body: Bytes| {
                served.received.lock().unwrap().push(Received {
                    uri,
                    headers,
                    body: serde_json::from_slice(&body).unwrap(),
                });
                served
                    .responses
                    .lock()
                    .unwrap()
                    .pop_front()
                    .unwrap_or(StatusCode::IM_A_TEAPOT.into_response())
            });
        tokio::spawn(axum::serve(listener, router).into_future());
        mock
    }

    pub fn provider(&self) -> Provider {
        let provider = match self.api {
            Api::OpenAi => Provider::openai(&format!("{MODEL}-medium")),
            Api::Anthropic => Provider::anthropic(MODEL),
            Api::Gemini => Provider::gemini(MODEL),
        };
        provider.url(&self.url).key("canary-key\n")
    }

    pub fn says(&self, said: &Said) -> &Self {
        self.streams(self.api.events(said))
    }

    /// Three bytes at a time, which splits every character of four.
    pub fn streams(&self, events: Vec<String>) -> &Self {
        let chunks: Vec<_> =
            events.concat().as_bytes().chunks(3).map(Bytes::copy_from_slice).collect();
        let chunks = stream::iter(chunks).then(async |chunk| {
            tokio::task::yield_now().await;
            Ok::<_, std::convert::Infallible>(chunk)
        });
        self.responses.lock().unwrap().push_back(
            ([("content-type", "text/event-stream")], Body::from_stream(chunks)).into_response(),
        );
        self
    }

    pub fn fails(&self, status: u16, retry_after: Option<&'static str>) -> &Self {
        let body = json!({ "error": { "message": "canary-provider-error" } }).to_string();
        let response = (
            StatusCode::from_u16(status).unwrap(),
            retry_after.map(|it| [("retry-after", it)]),
            body,
        );
        self.responses.lock().unwrap().push_back(response.into_response());
        self
    }

    pub fn take_received(&self) -> Vec<Received> {
        std::mem::take(&mut self.received.lock().unwrap())
    }
}
