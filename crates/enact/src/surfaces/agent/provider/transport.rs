//! Sends a request and reads its server-sent events, within limits that no server can exceed.

use std::pin::pin;
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream;
use futures_util::{Stream, StreamExt};
use http::header::{ACCEPT, HeaderName, HeaderValue};
use parking_lot::Mutex;
use reqwest::redirect::Policy;
use reqwest::{Client, Response};
use serde_json::{Deserializer, Value};
use sse_stream::SseByteStream;

use super::errors;
use super::output::Output;
use super::settings::{Api, Settings};
use crate::base::error::{Error, Result};
use crate::base::trace::TraceContext;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REDIRECTS: usize = 5;
const ERROR_BODY_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_ERROR_BODY_BYTES: usize = 16 << 10;

/// The last event of the Responses API repeats the whole reply, the instructions and the tools.
const MAX_EVENT_BYTES: usize = 2 << 20;
/// Each token comes wrapped in a few hundred bytes, so this is far more than the longest reply.
const MAX_STREAM_BYTES: usize = 64 << 20;
/// Some servers send an empty event for each token of reasoning that they hide.
const MAX_EMPTY_EVENTS: usize = 100_000;

/// A request in one API's format.
pub(super) struct Request {
    /// The path to append to the base URL, starting with a slash.
    pub(super) path: String,
    pub(super) body: Value,
}

/// Reads one API's events into an [`Output`].
pub(super) trait ReadEvents: Sized {
    fn read(&mut self, event: &Value, output: &mut Output<'_>) -> Result<()>;

    /// Called once, if the stream has ended without an error.
    fn finish(self, _: &mut Output<'_>) -> Result<()> {
        Ok(())
    }
}

/// Builds the HTTP client, which follows redirects only within the same host.
pub(super) fn client() -> Result<Client> {
    // reqwest would send a header such as `x-api-key` on to another host.
    let same_host_only = Policy::custom(|attempt| {
        let is_safe = attempt.previous().last().is_some_and(|from| {
            let to = attempt.url();
            from.origin() == to.origin()
                || (from.host() == to.host() && from.scheme() == "http" && to.scheme() == "https")
        });
        if is_safe && attempt.previous().len() <= MAX_REDIRECTS {
            attempt.follow()
        } else {
            attempt.stop()
        }
    });
    let builder = Client::builder().user_agent("enact").connect_timeout(CONNECT_TIMEOUT);
    Ok(builder.redirect(same_host_only).build()?)
}

/// The client, settings and API key with which one request is sent.
pub(super) struct Connection<'a> {
    client: &'a Client,
    settings: &'a Settings,
    key: String,
}

/// How much of a response has arrived.
#[derive(Default)]
struct Received {
    total_bytes: usize,
    bytes_since_event: usize,
    has_events: bool,
    /// The body up to the first event, in case the response is not an event stream at all.
    body: Vec<u8>,
    /// The newest bytes, in case the stream ends with an error that is not an event.
    tail: Vec<u8>,
    /// Why the response could not be read to its end.
    failure: Option<Error>,
}

impl<'a> Connection<'a> {
    pub(super) fn new(client: &'a Client, settings: &'a Settings) -> Result<Self> {
        // A server with one model, such as llama.cpp, accepts any name.
        if settings.model.is_empty() && settings.api() != Api::ChatCompletions {
            return Err(Error::other("the model's name is empty. Check the app's configuration"));
        }
        Ok(Self { client, settings, key: settings.key()? })
    }

    /// Sends `request`, and gives each event of the response to `reader`.
    pub(super) async fn stream(
        &self,
        request: Request,
        mut reader: impl ReadEvents,
        output: &mut Output<'_>,
    ) -> Result<()> {
        let response = self.send(request).await?;
        let received = Mutex::new(Received::default());
        let mut events = pin!(SseByteStream::new(self.chunks(response, &received)));
        let mut empty_events = 0;

        while let Some(event) = events.next().await {
            let event = event.map_err(|error| {
                let failure = received.lock().failure.take();
                failure.unwrap_or_else(|| errors::unreadable(error))
            })?;

            let size_before = output.size();
            let is_a_ping = matches!(event.event.as_deref(), Some("ping" | "keepalive"));
            if let Some(data) = &event.data {
                received.lock().note_event();
                if !is_a_ping {
                    self.read_data(data, &mut reader, output)?;
                }
            }
            if output.has_ended {
                break;
            }

            empty_events += usize::from(output.size() == size_before);
            if empty_events > MAX_EMPTY_EVENTS {
                return Err(Error::other(format!(
                    "the model's stream has more than {MAX_EMPTY_EVENTS} empty events"
                )));
            }
            // A fast stream must not keep other tasks, or the turn's deadline, from running.
            tokio::task::coop::consume_budget().await;
        }

        if !output.has_stop_reason()
            && let Some(error) = received.lock().error_field()
        {
            return Err(errors::of_event(&self.without_key(&error)));
        }

        // Some servers ignore `stream: true`, and some report an error with the status 200.
        let body = std::mem::take(&mut received.lock().body);
        let body = String::from_utf8_lossy(&body);
        if !body.trim_start().starts_with(':') {
            self.read_data(&body, &mut reader, output)?;
        }
        reader.finish(output)
    }

    async fn send(&self, request: Request) -> Result<Response> {
        let api = self.settings.api();
        let (header, value) = match api {
            Api::ChatCompletions | Api::Responses => {
                ("authorization", format!("Bearer {}", self.key))
            }
            Api::Anthropic => ("x-api-key", self.key.clone()),
            Api::Gemini => ("x-goog-api-key", self.key.clone()),
        };
        let mut value = HeaderValue::try_from(value)
            .map_err(|_| Error::other("the model's API key contains a control character"))?;
        value.set_sensitive(true);

        let builder = self.client.post(self.endpoint(&request.path)?);
        let mut builder = builder
            .header(HeaderName::from_static(header), value)
            .header(ACCEPT, "text/event-stream")
            .json(&request.body);
        if api == Api::Anthropic {
            // The later version 2026-10-21 rejects `temperature`, which apps may have set.
            builder = builder.header("anthropic-version", "2023-06-01");
        }
        for (name, value) in TraceContext::current().iter().flat_map(TraceContext::headers) {
            // A caller's `tracestate` must not be able to make the request fail.
            if let Ok(value) = HeaderValue::from_str(value) {
                builder = builder.header(name, value);
            }
        }

        let response = self.within_read_timeout(builder.send()).await?;
        if response.status().is_success() {
            return Ok(response);
        }
        let (status, headers) = (response.status(), response.headers().clone());
        let body = start_of_body(response).await;
        Err(errors::of_response(status, &headers, &self.without_key(&body)))
    }

    fn endpoint(&self, path: &str) -> Result<reqwest::Url> {
        let mut url = self.settings.endpoint(path)?;
        if self.settings.api() == Api::Gemini {
            url.query_pairs_mut().append_pair("alt", "sse");
        }
        Ok(url)
    }

    /// Returns the body as a stream of chunks. If reading fails, the cause is stored in `received`.
    fn chunks(
        &self,
        response: Response,
        received: &Mutex<Received>,
    ) -> impl Stream<Item = Result<Bytes, std::fmt::Error>> {
        let chunks = stream::try_unfold(response, move |mut response| async move {
            let Some(chunk) = self.within_read_timeout(response.chunk()).await? else {
                return Ok(None);
            };
            received.lock().note_chunk(&chunk)?;
            Ok(Some((chunk, response)))
        });

        // Some servers leave out the blank line that ends the last event.
        let blank_line = stream::iter([Ok(Bytes::from_static(b"\n\n"))]);
        chunks.chain(blank_line).map(move |chunk: Result<Bytes>| {
            chunk.map_err(|error| {
                received.lock().failure = Some(error);
                std::fmt::Error
            })
        })
    }

    async fn within_read_timeout<T>(
        &self,
        reading: impl Future<Output = reqwest::Result<T>>,
    ) -> Result<T> {
        let result = match self.settings.read_timeout {
            Some(timeout) => tokio::time::timeout(timeout, reading)
                .await
                .map_err(|_| errors::transient(format!("it sent nothing for {timeout:?}")))?,
            None => reading.await,
        };
        result.map_err(errors::of_connection)
    }

    /// Reads an event's data. It holds several JSON values if the server left out the blank lines
    /// between its events.
    fn read_data(
        &self,
        data: &str,
        reader: &mut impl ReadEvents,
        output: &mut Output<'_>,
    ) -> Result<()> {
        let before_done = data.trim_end().strip_suffix("[DONE]");

        for event in Deserializer::from_str(before_done.unwrap_or(data)).into_iter::<Value>() {
            let event = match event {
                Ok(event) => event,
                Err(error) if error.is_eof() => return Err(errors::stream_stopped()),
                Err(_) => return Err(errors::of_text(&self.without_key(data))),
            };
            if errors::is_an_error(&event) {
                return Err(errors::of_event(&self.without_key(&errors::describe(&event))));
            }
            reader.read(&event, output)?;
        }

        output.has_ended |= before_done.is_some();
        Ok(())
    }

    /// Removes the API key from `text`. Error messages are logged, and some servers quote the key
    /// that they were sent.
    fn without_key(&self, text: &str) -> String {
        const SHORTEST_SECRET: usize = 8;
        if self.key.len() < SHORTEST_SECRET {
            return text.to_owned();
        }
        text.replace(&self.key, "[the API key]")
    }
}

impl Received {
    fn note_chunk(&mut self, chunk: &[u8]) -> Result<()> {
        self.total_bytes += chunk.len();
        self.bytes_since_event += chunk.len();
        if self.bytes_since_event > MAX_EVENT_BYTES {
            return Err(Error::other("an event in the model's stream is larger than 2 MiB"));
        }
        if self.total_bytes > MAX_STREAM_BYTES {
            return Err(Error::other("the model's stream is larger than 64 MiB"));
        }
        if !self.has_events {
            self.body.extend_from_slice(chunk);
        }
        self.tail.extend_from_slice(chunk);
        if self.tail.len() > 2 * MAX_ERROR_BODY_BYTES {
            self.tail.drain(..self.tail.len() - MAX_ERROR_BODY_BYTES);
        }
        Ok(())
    }

    /// Returns the value of an `error:` field at the end of the stream. Older versions of llama.cpp
    /// report errors in this field, which the parser skips because it is not part of the standard.
    fn error_field(&self) -> Option<String> {
        let tail = String::from_utf8_lossy(&self.tail);
        tail.lines().find_map(|line| Some(line.strip_prefix("error:")?.to_owned()))
    }

    fn note_event(&mut self) {
        self.has_events = true;
        self.bytes_since_event = 0;
        self.body = Vec::new();
    }
}

/// Returns as much of an error response's body as arrives within the limits on time and size. The
/// status alone is enough to classify the error.
async fn start_of_body(mut response: Response) -> String {
    let mut body = Vec::new();
    let reading = async {
        while body.len() < MAX_ERROR_BODY_BYTES
            && let Ok(Some(chunk)) = response.chunk().await
        {
            body.extend_from_slice(&chunk);
        }
    };
    tokio::time::timeout(ERROR_BODY_TIMEOUT, reading).await.ok();
    body.truncate(MAX_ERROR_BODY_BYTES);
    String::from_utf8_lossy(&body).into_owned()
}
