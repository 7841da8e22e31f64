//! A mock provider on loopback. It enforces one API's rules, and streams scripted replies in that
//! API's format.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::io::Write;
use std::sync::{Arc, Mutex};

use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use enact::agent::Provider;
use futures_util::{Stream, StreamExt, stream};
use serde_json::{Value, json};

use super::formats::{Api, Ending, MODEL, Said};
use super::rules::{self, Issued};

/// The environment variable that names a file to which each request and each scripted reply is
/// appended, so that they can be checked against the vendors' SDKs.
const TRAFFIC: &str = "ENACT_TEST_TRAFFIC";

pub struct Received {
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: Value,
}

#[derive(Clone)]
pub struct Mock {
    pub api: Api,
    pub url: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    script: VecDeque<Scripted>,
    received: Vec<Received>,
    issued: Issued,
    broken_rules: Vec<String>,
    /// The size of the model's context window, in bytes of history.
    window: Option<usize>,
    /// Replaces the API's own error for a history that does not fit.
    overflow_error: Option<Value>,
}

enum Scripted {
    Reply(Said, Ending),
    Response(Response),
}

impl Mock {
    pub async fn start(api: Api) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let mock = Self { api, url, state: Arc::default() };

        let served = mock.clone();
        let router =
            axum::Router::new().fallback(async move |uri: Uri, headers: HeaderMap, body: Bytes| {
                let body: Value = serde_json::from_slice(&body).unwrap();
                let mut state = served.state.lock().unwrap();
                let response = state.respond(api, &body);
                state.received.push(Received { uri, headers, body });
                response
            });
        let listener =
            axum::serve::ListenerExt::tap_io(listener, |it| it.set_nodelay(true).unwrap());
        tokio::spawn(axum::serve(listener, router).into_future());
        mock
    }

    pub fn provider(&self) -> Provider {
        let provider = match self.api {
            Api::ChatCompletions => Provider::compatible("", MODEL),
            Api::Responses => Provider::openai(MODEL).responses_api(),
            Api::Anthropic => Provider::anthropic(MODEL),
            Api::Gemini => Provider::gemini(MODEL),
        };
        provider.url(&self.url).key("canary-key\n")
    }

    pub fn says(&self, said: &Said) -> &Self {
        self.ends(said, Ending::Complete)
    }

    pub fn ends(&self, said: &Said, ending: Ending) -> &Self {
        self.state.lock().unwrap().script.push_back(Scripted::Reply(said.clone(), ending));
        self
    }

    pub fn responds(&self, response: impl IntoResponse) -> &Self {
        self.state.lock().unwrap().script.push_back(Scripted::Response(response.into_response()));
        self
    }

    /// Queues a reply that is sent three bytes at a time, which splits every four-byte character.
    pub fn streams(&self, frames: Vec<String>) -> &Self {
        let chunks: Vec<_> =
            frames.concat().as_bytes().chunks(3).map(Bytes::copy_from_slice).collect();
        self.responds(event_stream(stream::iter(chunks).then(async |chunk| {
            tokio::task::yield_now().await;
            chunk
        })))
    }

    /// Queues a reply that sends these frames and then hangs for ever.
    pub fn hangs_after(&self, frames: &[String]) -> &Self {
        self.responds(event_stream(stream::iter([frames.concat().into()]).chain(stream::pending())))
    }

    pub fn fails(&self, status: u16, retry_after: Option<&'static str>) -> &Self {
        let body = json!({ "error": { "message": "canary-provider-error" } }).to_string();
        let status = StatusCode::from_u16(status).unwrap();
        self.responds((status, retry_after.map(|it| [("retry-after", it)]), body))
    }

    pub fn fails_with(&self, status: u16, body: Value) -> &Self {
        self.responds((StatusCode::from_u16(status).unwrap(), axum::Json(body)))
    }

    pub fn set_window(&self, bytes: usize, overflow_error: Option<Value>) {
        let mut state = self.state.lock().unwrap();
        (state.window, state.overflow_error) = (Some(bytes), overflow_error);
    }

    /// Invalidates the signatures that the mock has issued, as a change of API key does.
    pub fn forget_signatures(&self) {
        self.state.lock().unwrap().issued.signatures.clear();
    }

    pub fn clear_script(&self) {
        self.state.lock().unwrap().script.clear();
    }

    pub fn has_run_its_script(&self) -> bool {
        self.state.lock().unwrap().script.is_empty()
    }

    pub fn take_broken_rules(&self) -> Vec<String> {
        std::mem::take(&mut self.state.lock().unwrap().broken_rules)
    }

    /// Returns the requests since the last call to this method. Panics if any of them broke a rule.
    #[track_caller]
    pub fn take_received(&self) -> Vec<Received> {
        assert_eq!(self.take_broken_rules(), [""; 0], "{:?}", self.api);
        std::mem::take(&mut self.state.lock().unwrap().received)
    }

    #[track_caller]
    pub fn last_body(&self) -> Value {
        self.take_received().pop().unwrap().body
    }
}

impl State {
    fn respond(&mut self, api: Api, body: &Value) -> Response {
        let bad_request =
            |error: Value| (StatusCode::BAD_REQUEST, axum::Json(error)).into_response();
        record(api, "request", body);

        if let Err(rule) = rules::check(api, body, &self.issued) {
            self.broken_rules.push(format!("{rule}: {body}"));
            return bad_request(json!({ "error": { "message": rule } }));
        }
        let history = [&body["messages"], &body["input"], &body["contents"]];
        if self.window.is_some_and(|window| json!(history).to_string().len() > window) {
            return bad_request(self.overflow_error.clone().unwrap_or_else(|| overflow_error(api)));
        }

        match self.script.pop_front() {
            None => StatusCode::IM_A_TEAPOT.into_response(),
            Some(Scripted::Response(response)) => response,
            Some(Scripted::Reply(said, ending)) => {
                let signature = match api {
                    Api::Anthropic => {
                        rules::anthropic_signature(body, body["messages"].as_array().unwrap().len())
                    }
                    _ => format!("{:016x}", fastrand::u64(..)),
                };
                let events = api.events(&said, ending, &signature);
                events.iter().for_each(|event| record(api, "event", event));

                self.issued.signatures.insert(signature);
                self.issued.reasoning.extend(said.reasoning.map(str::to_owned));
                event_stream(stream::iter([api.frames(&events).concat().into()]))
            }
        }
    }
}

pub fn event_stream(chunks: impl Stream<Item = Bytes> + Send + 'static) -> Response {
    let body = Body::from_stream(chunks.map(Ok::<_, Infallible>));
    ([("content-type", "text/event-stream")], body).into_response()
}

fn overflow_error(api: Api) -> Value {
    let error = match api {
        Api::ChatCompletions | Api::Responses => {
            json!({ "type": "invalid_request_error", "code": "context_length_exceeded", "message": "Too long." })
        }
        Api::Anthropic => {
            json!({ "type": "invalid_request_error", "message": "prompt is too long: 9 tokens > 8 maximum" })
        }
        Api::Gemini => {
            json!({ "code": 400, "status": "INVALID_ARGUMENT", "message": "The input token count (9) exceeds the maximum number of tokens allowed (8)." })
        }
    };
    json!({ "error": error })
}

fn record(api: Api, kind: &str, value: &Value) {
    let Some(path) = std::env::var_os(TRAFFIC) else { return };
    let line =
        json!({ "api": format!("{api:?}"), "kind": kind, "value": value }).to_string() + "\n";
    let mut file = std::fs::OpenOptions::new().create(true).append(true).open(path).unwrap();
    file.write_all(line.as_bytes()).unwrap();
}
