//! Hosted models and compatible servers, through the genai crate.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use genai::adapter::AdapterKind;
use genai::chat::{
    ChatMessage, ChatOptions, ChatRequest, ChatStreamEvent, ContentPart, MessageContent,
    ReasoningEffort, StopReason, StreamEnd, Tool, ToolCall, ToolResponse,
};
use genai::resolver::{AuthData, Endpoint};
use genai::{Client, ModelIden, ServiceTarget};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::OnceCell;

use super::model::{Busy, MOST_BYTES, Message, Model, Prompt, Reply, Words};
use super::thinking::too_long;
use crate::words::error::{Error, Result};

/// What a reason for the end of a reply holds if that reply is not whole. Gemini has
/// `MALFORMED_FUNCTION_CALL`, and gateways have the others.
const FAILURES: [&str; 3] = ["malformed", "error", "abort"];

/// The types of error that stand for a 429 or a 5xx.
const BUSY: [&str; 4] = ["overloaded_error", "rate_limit_error", "api_error", "server_error"];

/// A [`Model`] behind an HTTP API.
///
/// ```
/// use enact::agent::Provider;
///
/// Provider::anthropic("claude-sonnet-4-5"); // with the key in ANTHROPIC_API_KEY
/// Provider::compatible("http://127.0.0.1:11434/v1", "qwen3");
/// ```
#[derive(Clone)]
#[must_use]
pub struct Provider {
    target: ServiceTarget,
    options: ChatOptions,
    client: OnceCell<Client>,
}

/// What a provider must be given back with a reply of its own.
#[derive(Default, Deserialize, Serialize)]
struct Carry {
    /// No other provider can read a signature.
    provider: String,
    thoughts: Vec<Thought>,
    /// Those of each call.
    signatures: Vec<Option<Vec<String>>>,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
enum Thought {
    Signature(String),
    Reasoning(String),
    Redacted(Value),
}

impl Provider {
    /// A model of OpenAI's, by its Chat Completions API, with the key in `OPENAI_API_KEY`.
    pub fn openai(model: &str) -> Self {
        Self::new(
            AdapterKind::OpenAI,
            model,
            "https://api.openai.com/v1/",
            AuthData::from_env("OPENAI_API_KEY"),
        )
    }

    /// A model of Anthropic's, with the key in `ANTHROPIC_API_KEY`.
    pub fn anthropic(model: &str) -> Self {
        Self::new(
            AdapterKind::Anthropic,
            model,
            "https://api.anthropic.com/v1/",
            AuthData::from_env("ANTHROPIC_API_KEY"),
        )
    }

    /// A model of Google's, with the key in `GEMINI_API_KEY`.
    pub fn gemini(model: &str) -> Self {
        let url = "https://generativelanguage.googleapis.com/v1beta/";
        Self::new(AdapterKind::Gemini, model, url, AuthData::from_env("GEMINI_API_KEY"))
    }

    /// A model on a server that speaks OpenAI's API, such as llama.cpp or Ollama. `url` is what comes
    /// before `chat/completions`. No key is read from the environment.
    pub fn compatible(url: &str, model: &str) -> Self {
        Self::new(AdapterKind::OpenAI, model, url, AuthData::from_single("none"))
    }

    /// The API's base URL, such as a gateway's.
    pub fn url(mut self, url: &str) -> Self {
        // Without the slash, joining a path to it would drop its last segment.
        let (base, query) = url.trim().split_at(url.trim().find('?').unwrap_or(url.trim().len()));
        self.target.endpoint =
            Endpoint::from_owned(format!("{}/{query}", base.trim_end_matches('/')));
        self
    }

    /// The API key.
    pub fn key(mut self, key: &str) -> Self {
        self.target.auth = AuthData::from_single(key.trim());
        self
    }

    /// The most tokens in one reply.
    pub fn max_tokens(self, tokens: u32) -> Self {
        Self { options: self.options.with_max_tokens(tokens), ..self }
    }

    /// How freely it samples.
    pub fn temperature(self, temperature: f64) -> Self {
        Self { options: self.options.with_temperature(temperature), ..self }
    }

    fn new(kind: AdapterKind, model: &str, url: &str, auth: AuthData) -> Self {
        let model = ModelIden::new(kind, model.trim().to_owned());
        let target = ServiceTarget { endpoint: Endpoint::from_static(""), auth, model };
        let options = (ChatOptions::default())
            .with_capture_usage(true)
            .with_capture_tool_calls(true)
            // Anthropic needs it back. For Gemini, this would also ask the model for its thoughts.
            .with_capture_reasoning_content(kind == AdapterKind::Anthropic);
        // With no effort, genai takes the end of a name like `mistral-medium` for one. It sends no budget.
        let options = match kind {
            AdapterKind::OpenAI => options.with_reasoning_effort(ReasoningEffort::Budget(0)),
            _ => options,
        };
        Self { target, options, client: OnceCell::new() }.url(url)
    }

    fn kind(&self) -> AdapterKind {
        self.target.model.adapter_kind
    }

    fn request(&self, prompt: &Prompt) -> ChatRequest {
        let messages = prompt.messages.iter().flat_map(|message| self.messages(message));
        let request = ChatRequest::new(messages.collect()).with_system(&prompt.instructions);
        let tools = prompt.tools.iter().map(|tool| {
            Tool::new(tool.name.clone())
                .with_description(&tool.description)
                .with_schema(tool.schema.clone())
        });
        if prompt.tools.is_empty() {
            request
        } else {
            request.with_tools(tools.collect::<Vec<_>>())
        }
    }

    fn messages(&self, message: &Message) -> Vec<ChatMessage> {
        let (words, calls, carry) = match message {
            Message::Person { words } => return vec![ChatMessage::user(words.as_str())],
            Message::Model { words, calls, carry } => (words, calls, carry),
        };
        let carry =
            Carry::deserialize(carry).ok().filter(|it| it.provider == self.kind().as_lower_str());
        let Carry { thoughts, signatures, .. } = carry.unwrap_or_default();
        let thoughts = thoughts.into_iter().map(|thought| match thought {
            Thought::Signature(signature) => ContentPart::ThoughtSignature(signature),
            Thought::Reasoning(reasoning) => ContentPart::ReasoningContent(reasoning),
            Thought::Redacted(block) => {
                ContentPart::from_custom(block, Some(self.target.model.clone()))
            }
        });
        let text = (!words.trim().is_empty()).then(|| ContentPart::from_text(words));
        let made = calls.iter().enumerate().map(|(place, call)| {
            ContentPart::ToolCall(ToolCall {
                call_id: call.id.clone(),
                fn_name: call.name.clone(),
                fn_arguments: call.arguments.clone(),
                thought_signatures: signatures.get(place).cloned().flatten(),
            })
        });
        let results = calls.iter().map(|call| {
            ContentPart::ToolResponse(ToolResponse {
                fn_name: Some(call.name.clone()),
                ..ToolResponse::new(&call.id, &call.result)
            })
        });
        let said = ChatMessage::assistant(MessageContent::from_parts(
            thoughts.chain(text).chain(made).collect::<Vec<_>>(),
        ));
        let results = ChatMessage::tool(MessageContent::from_parts(results.collect::<Vec<_>>()));
        if calls.is_empty() { vec![said] } else { vec![said, results] }
    }

    fn reply_of(&self, end: StreamEnd, sent: &BTreeSet<u64>) -> Result<Reply> {
        // genai ends a Gemini stream that was cut as it does a whole one, but for the reason.
        if end.captured_stop_reason.is_none() && self.kind() == AdapterKind::Gemini {
            return Err(cut());
        }
        let (mut calls, mut thoughts) = (Vec::<ToolCall>::new(), Vec::new());
        for part in end.captured_content.into_iter().flat_map(MessageContent::into_parts) {
            match part {
                ContentPart::ToolCall(call) => calls.push(call),
                ContentPart::ThoughtSignature(signature) => {
                    thoughts.push(Thought::Signature(signature))
                }
                ContentPart::ReasoningContent(reasoning) => {
                    thoughts.push(Thought::Reasoning(reasoning))
                }
                ContentPart::Custom(custom) => thoughts.push(Thought::Redacted(custom.data)),
                _ => {}
            }
        }
        // Where a server skips an index, as by counting from 1, genai fills the gap with a copy.
        let mut indexes = 0..;
        calls.retain(|_| sent.is_empty() || indexes.next().is_some_and(|it| sent.contains(&it)));
        match (&end.captured_stop_reason, calls.last_mut()) {
            (Some(StopReason::ToolCall(_)), None) => {
                return Err(Error::other(
                    "the model's reply ended for tool calls, and none could be read",
                ));
            }
            (Some(StopReason::Other(reason)), _)
                if FAILURES.iter().any(|it| reason.to_lowercase().contains(it)) =>
            {
                return Err(Error::other(format!("the model's reply ended with {reason:?}")));
            }
            (None | Some(StopReason::Other(_)), Some(last)) if last.fn_arguments == "" => {
                return Err(cut());
            }
            // Arguments that had not begun would otherwise pass for none.
            (Some(StopReason::MaxTokens(_) | StopReason::ContentFilter(_)), Some(last)) => {
                last.fn_arguments = "{".into()
            }
            _ => {}
        }
        let signatures = calls.iter().map(|call| call.thought_signatures.clone()).collect();
        let carry = (!thoughts.is_empty()).then(|| Carry {
            provider: self.kind().as_lower_str().to_owned(),
            thoughts,
            signatures,
        });
        let usage = end.captured_usage.unwrap_or_default();
        let [input, output] = [usage.prompt_tokens, usage.completion_tokens]
            .map(|it| it.map_or(0, |it| it.max(0).unsigned_abs().into()));
        let reply = Reply::new().carry(serde_json::to_value(carry)?).tokens(input, output);
        Ok(calls.into_iter().fold(reply, |reply, call| match call.fn_arguments {
            // What genai could not parse, it hands on as a string.
            Value::String(text) => reply.call(call.fn_name, text),
            parsed => reply.call(call.fn_name, parsed),
        }))
    }
}

impl Model for Provider {
    async fn reply(&self, prompt: &Prompt, words: &mut Words) -> Result<Reply> {
        let client = self.client.get_or_try_init(async || Client::builder().build()).await?;
        let indexes = Arc::<Mutex<BTreeSet<u64>>>::default();
        let heard = indexes.clone();
        let options = self
            .options
            .clone()
            .with_raw_frame_fn(move |_, frame| heard.lock().extend(indexes_in(frame.data)));
        let asking =
            client.exec_chat_stream(self.target.clone(), self.request(prompt), Some(&options));
        let mut stream = asking.await.map_err(judged)?.stream;
        let mut reasoning = 0;
        while let Some(event) = stream.next().await {
            match event.map_err(judged)? {
                ChatStreamEvent::ReasoningChunk(chunk) if reasoning <= MOST_BYTES => {
                    reasoning += chunk.content.len()
                }
                // A call's chunk holds all of its arguments so far.
                ChatStreamEvent::ToolCallChunk(chunk) if chunk.tool_call.size() <= MOST_BYTES => {}
                ChatStreamEvent::ReasoningChunk(_) | ChatStreamEvent::ToolCallChunk(_) => {
                    return Err(too_long());
                }
                ChatStreamEvent::Chunk(chunk) => words.say(&chunk.content),
                ChatStreamEvent::End(end) => return self.reply_of(end, &indexes.lock()),
                _ => {}
            }
        }
        Err(cut())
    }
}

/// The indexes of the calls in one chunk of OpenAI's format.
fn indexes_in(chunk: &str) -> Vec<u64> {
    let chunk: Value = serde_json::from_str(chunk).unwrap_or_default();
    let calls = chunk["choices"][0]["delta"]["tool_calls"].as_array().into_iter().flatten();
    calls.filter_map(|call| call["index"].as_u64()).collect()
}

fn cut() -> Error {
    Error::other("the model's stream stopped before its end")
}

fn judged(error: genai::Error) -> Error {
    let cause = match &error {
        genai::Error::WebStream { error: inner, .. } => inner.downcast_ref().unwrap_or(&error),
        _ => &error,
    };
    let is_busy = |status: u64| matches!(status, 429 | 500..=599);
    let is_busy = match cause {
        // It came in the stream, after a 200. For OpenAI's format, genai has taken `error` off.
        genai::Error::ChatResponse { body, .. } => {
            let error = body.get("error").unwrap_or(body);
            BUSY.iter().any(|kind| error["type"] == *kind)
                || error["code"].as_u64().is_some_and(is_busy)
        }
        _ => cause.status().is_some_and(|status| is_busy(status.as_u16().into())),
    };
    let seconds =
        cause.headers().and_then(|all| all.get("retry-after")?.to_str().ok()?.trim().parse().ok());
    if is_busy { Busy::new(cause, seconds.map(Duration::from_secs)).into() } else { error.into() }
}

impl fmt::Debug for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Provider").field("model", &self.target.model).finish_non_exhaustive()
    }
}
