//! Decides what a provider's failure means: try again, shorten the history, or give up.
//!
//! Providers share no error codes, so some of this goes by the wording of their messages.

use std::fmt::{self, Display};
use std::time::Duration;

use chrono::{DateTime, Utc};
use http::{HeaderMap, StatusCode};
use serde_json::Value;

use super::replay::Optional;
use crate::base::error::Error;
use crate::base::text::shorten::shortened;
use crate::surfaces::agent::failure::Failure;
use crate::surfaces::agent::model::{Busy, ContextOverflow};

const MAX_LOGGED_CHARACTERS: usize = 1_000;

/// How servers say that the prompt does not fit the model.
const CONTEXT_OVERFLOW: [&str; 16] = [
    "context length",      // OpenAI, vLLM, Mistral, OpenRouter, LM Studio
    "context window",      // OpenAI's Responses API
    "context size",        // llama.cpp
    "context limit",       // Anthropic
    "prompt is too long",  // Anthropic
    "prompt too long",     // Ollama
    "input is too long",   // Amazon Bedrock
    "input token count",   // Gemini
    "prompt length",       // xAI
    "prompt token count",  // GitHub Copilot
    "model length",        // vLLM
    "model token limit",   // Kimi
    "too many tokens",     // Cohere
    "input tokens exceed", // OpenAI
    "max new tokens",      // Text Generation Inference
    "reduce the length",   // Groq
];

/// How servers say that a content filter has rejected the prompt.
const CONTENT_FILTER: [&str; 7] = [
    "was flagged",
    "content filter",
    "content policy",
    "invalid prompt",
    "bio policy",
    "cyber policy",
    "policy violation",
];

/// The status that an error inside a stream stands for, if it has a name and no number.
const NAMED_STATUSES: [(&str, StatusCode); 8] = [
    ("overloaded", StatusCode::SERVICE_UNAVAILABLE),
    ("rate limit", StatusCode::TOO_MANY_REQUESTS),
    ("authentication", StatusCode::UNAUTHORIZED),
    ("billing", StatusCode::PAYMENT_REQUIRED),
    ("permission", StatusCode::FORBIDDEN),
    ("not found", StatusCode::NOT_FOUND),
    ("invalid request", StatusCode::BAD_REQUEST),
    ("validation", StatusCode::BAD_REQUEST),
];

/// An error with the name of the model that it came from, for an app that has several.
#[derive(Debug)]
struct FromModel {
    model: String,
    error: Error,
}

impl Display for FromModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "model `{}`: {}", self.model, self.error)
    }
}

impl std::error::Error for FromModel {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.error.as_std())
    }
}

/// Adds the model's name to an error.
pub(super) fn from_model(model: &str, error: Error) -> Error {
    FromModel { model: model.to_owned(), error }.into()
}

/// Returns an error after which the request is retried.
pub(super) fn transient(cause: impl Display) -> Error {
    Busy::new(cause, None).into()
}

pub(super) fn stream_stopped() -> Error {
    transient("its stream stopped before its end")
}

pub(super) fn unreadable(cause: impl Display) -> Error {
    transient(format!("its stream could not be read: {cause}"))
}

/// Classifies an error from the HTTP client. Only a request that could not be built is not retried.
pub(super) fn of_connection(error: reqwest::Error) -> Error {
    let is_invalid_request = error.is_builder();
    // The URL may hold a password or a key.
    let error = Error::from(error.without_url());
    if is_invalid_request { error } else { transient(error) }
}

/// Classifies a response whose status is not a success.
pub(super) fn of_response(status: StatusCode, headers: &HeaderMap, body: &str) -> Error {
    let cause = format!("the provider answered {status}: {}", excerpt(body));
    let is_final = headers.get("x-should-retry").is_some_and(|value| value == "false");
    let error = classify(status, body, &cause, retry_after(headers));
    if is_final && error.downcast_ref::<Busy>().is_some() { Error::other(cause) } else { error }
}

/// Returns whether an event of a stream reports an error, in any of the APIs.
pub(super) fn is_an_error(event: &Value) -> bool {
    let is_set = |error: &Value| match error {
        Value::Object(fields) => !fields.is_empty(),
        Value::String(message) => !message.is_empty(),
        _ => false,
    };
    is_set(&event["error"])
        || is_set(&event["response"]["error"])
        || is_set(&event["choices"][0]["error"])
        || event["type"] == "error"
        || event["object"] == "error"
}

/// Returns the JSON of the error in an event or a body, without the reply that may surround it.
pub(super) fn describe(event: &Value) -> String {
    error_in(event).to_string()
}

/// Classifies an error that arrived after the status 200. `error` is the JSON that [`describe`]
/// returns.
pub(super) fn of_event(error: &str) -> Error {
    let json: Value = serde_json::from_str(error).unwrap_or_default();
    let code = &json["code"];
    let number = code.as_u64().or_else(|| code.as_str()?.parse().ok());
    let numbered = number.and_then(|number| StatusCode::from_u16(number.try_into().ok()?).ok());

    let text = normalized(error);
    let named = NAMED_STATUSES.iter().find(|(name, _)| text.contains(name)).map(|(_, it)| *it);

    // The server had accepted the request, so an error of an unknown kind is probably its own.
    let status = numbered.or(named).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    let cause = format!("the provider sent an error in its stream: {}", excerpt(error));
    classify(status, error, &cause, None)
}

/// Classifies a response or an event that is not JSON, such as a web page at a mistyped URL.
pub(super) fn of_text(text: &str) -> Error {
    let cause = format!("the provider's reply is not JSON: {}", excerpt(text));
    classify(StatusCode::BAD_GATEWAY, text, &cause, None)
}

/// Returns the part of a request that an error complains about, if the request can be sent without
/// that part.
pub(super) fn rejected_part(error: &Error) -> Option<Optional> {
    if Failure::of(error) != Failure::Rejected {
        return None;
    }
    let text = normalized(&error.to_string());
    let mentions = |names: &[&str]| names.iter().any(|name| text.contains(name));

    if mentions(&["signature", "thinking", "encrypted"]) {
        Some(Optional::ReasoningSoFar)
    } else if mentions(&["reasoning", "extra content"]) {
        Some(Optional::Reasoning)
    } else if mentions(&["call id", "use id", "use.id"]) {
        Some(Optional::CallIds)
    } else {
        None
    }
}

/// Chooses the kind of error from a status and the wording of the body. `cause` is the text to log,
/// and `wait` is the delay that the response's headers asked for.
fn classify(status: StatusCode, body: &str, cause: &str, wait: Option<Duration>) -> Error {
    let text = normalized(body);
    let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
    let with_advice = |advice: &str| Error::other(format!("{cause} ({advice})"));
    let busy = || {
        let mut busy = Busy::new(cause, wait.or_else(|| retry_delay(body)));
        busy.may_be_the_prompts_fault = status == StatusCode::INTERNAL_SERVER_ERROR;
        Error::from(busy)
    };

    match status.as_u16() {
        // OpenAI answers 429 when the account has no credit left, and no wait helps with that.
        _ if mentions(&["insufficient quota"]) => with_advice("check the account's credit"),
        // OpenAI also answers 429 to one request that has more tokens than a minute's allowance.
        413 | 429 if mentions(&["request too large"]) => ContextOverflow::new(cause).into(),
        408 | 409 | 425 | 429 => busy(),
        401 => with_advice("check the API key"),
        402 => with_advice("check the account's credit"),
        404 => with_advice("check the model's name and the base URL"),
        300..=399 => with_advice("use the address that it redirects to as the base URL"),
        413 => ContextOverflow::new(cause).into(),
        // Groq answers 400 when its model has written a malformed call, and quotes that call.
        _ if mentions(&["tool use failed"]) => busy(),
        _ if mentions(&CONTEXT_OVERFLOW) => ContextOverflow::new(cause).into(),
        _ if mentions(&CONTENT_FILTER) => Failure::Refused.because(cause),
        // llama.cpp answers 500 when the model's chat template rejects the messages, and when the
        // model cannot read images.
        500 if mentions(&["jinja", "image input is not supported"]) => {
            Failure::Rejected.because(cause)
        }
        500..=599 => busy(),
        403 => Failure::access_denied(cause),
        _ => Failure::Rejected.because(cause),
    }
}

/// Returns the wait that the headers ask for, which they give in milliseconds, in seconds or as a
/// date.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name: &str| Some(headers.get(name)?.to_str().ok()?.trim());
    if let Some(thousandfold) = header("retry-after-ms").and_then(seconds) {
        return Some(thousandfold / 1_000);
    }

    let value = header("retry-after")?;
    seconds(value).or_else(|| {
        let date = DateTime::parse_from_rfc2822(value).ok()?;
        Some(date.signed_duration_since(Utc::now()).to_std().unwrap_or_default())
    })
}

/// Returns the wait that Google asks for in the body, as in `"retryDelay": "1.5s"`.
fn retry_delay(body: &str) -> Option<Duration> {
    let body: Value = serde_json::from_str(body).ok()?;
    let details = error_in(&body)["details"].as_array()?;
    details.iter().find_map(|detail| seconds(detail["retryDelay"].as_str()?.strip_suffix('s')?))
}

fn seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.parse().ok()?).ok()
}

/// Returns the error object inside an event, or the whole event if it has none.
fn error_in(event: &Value) -> &Value {
    // Google wraps some errors in an array.
    let places = ["/error", "/0/error", "/response/error", "/choices/0/error"];
    let found = places.iter().filter_map(|place| event.pointer(place)).find(|it| !it.is_null());
    found.unwrap_or(event)
}

/// Converts text to lower case and replaces underscores with spaces, so that one phrase matches
/// both a message and a code such as `context_length_exceeded`.
fn normalized(text: &str) -> String {
    text.to_lowercase().replace('_', " ")
}

fn excerpt(body: &str) -> String {
    shortened(body.trim(), MAX_LOGGED_CHARACTERS)
}
