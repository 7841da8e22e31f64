//! Writes requests and reads streams for OpenAI's Chat Completions API, as OpenAI and compatible
//! servers implement it.

use serde_json::{Value, json};

use super::files;
use super::json::{Fields, count, elements, pick, size_of_fields, text};
use super::output::{Output, Part};
use super::replay::{Replay, SentCall, SentMessage, SentPart, calls_in};
use super::settings::Settings;
use super::tool_call_deltas::ToolCallDeltas;
use super::transport::{ReadEvents, Request};
use crate::base::error::Result;
use crate::schema::upload::Upload;
use crate::surfaces::agent::model::{Tokens, ToolSpec};

/// The names under which servers stream reasoning as text.
const REASONING_TEXT: [&str; 4] =
    ["reasoning_content", "reasoning", "reasoning_text", "reasoning_opaque"];
/// The names under which OpenRouter and LiteLLM stream reasoning as a list of blocks.
const REASONING_BLOCKS: [&str; 2] = ["reasoning_details", "thinking_blocks"];
/// The fields of such a block that arrive in pieces.
const BLOCK_TEXT: [&str; 3] = ["text", "summary", "thinking"];
/// The name under which Mistral's reasoning is stored. It goes back as a chunk of the content.
const THINKING_CHUNK: &str = "thinking_chunk";

pub(super) fn request(settings: &Settings, replay: &Replay<'_>) -> Request {
    let mut messages = vec![json!({ "role": "system", "content": replay.prompt.instructions })];
    for message in replay.messages() {
        match message {
            SentMessage::User(text, []) => {
                messages.push(json!({ "role": "user", "content": text }))
            }
            SentMessage::User(text, files) => {
                let text = json!({ "type": "text", "text": text });
                let content: Value = files.iter().map(file_part).chain([text]).collect();
                messages.push(json!({ "role": "user", "content": content }));
            }
            SentMessage::Assistant(parts) => {
                messages.push(assistant_message(&parts));
                messages.extend(calls_in(&parts).map(|SentCall { id, call, .. }| {
                    json!({ "role": "tool", "tool_call_id": id, "content": call.result })
                }));
            }
        }
    }
    fill_in_missing_reasoning(&mut messages);

    let mut body = json!({
        "model": settings.model,
        "messages": messages,
        "stream": true,
        "stream_options": { "include_usage": true },
    });
    if !replay.prompt.tools.is_empty() {
        body["tools"] = replay.prompt.tools.iter().map(tool).collect();
    }
    if let Some(tokens) = settings.max_tokens {
        body[max_tokens_field(&settings.model)] = tokens.into();
    }
    if let Some(temperature) = settings.temperature {
        body["temperature"] = temperature.into();
    }
    if let Some(effort) = settings.reasoning_effort {
        body["reasoning_effort"] = effort.as_str().into();
    }
    Request { path: "/chat/completions".to_owned(), body }
}

fn tool(tool: &ToolSpec) -> Value {
    json!({
        "type": "function",
        "function": { "name": tool.name, "description": tool.description, "parameters": tool.schema },
    })
}

fn file_part(file: &Upload) -> Value {
    let url = files::data_url(file);
    match files::is_an_image(file) {
        true => json!({ "type": "image_url", "image_url": { "url": url } }),
        false => {
            json!({ "type": "file", "file": { "filename": files::pdf_name(file), "file_data": url } })
        }
    }
}

fn assistant_message(parts: &[SentPart<'_>]) -> Value {
    let mut message = Fields::new();
    let (mut content, mut tool_calls) = (String::new(), Vec::new());

    for part in parts {
        match part {
            SentPart::Text { text, .. } => content.push_str(text),
            SentPart::Reasoning(fields) => {
                message.extend(fields.as_object().cloned().unwrap_or_default());
            }
            SentPart::Call(SentCall { id, call, fields, .. }) => {
                let mut tool_call = Value::Object(fields.clone());
                tool_call["id"] = id.as_str().into();
                tool_call["type"] = "function".into();
                tool_call["function"] =
                    json!({ "name": call.name, "arguments": call.arguments.to_string() });
                tool_calls.push(tool_call);
            }
        }
    }

    let text_chunk = |text: Value| json!({ "type": "text", "text": text });
    let content = match message.shift_remove(THINKING_CHUNK) {
        Some(thinking) => {
            let thinking = json!({ "type": "thinking", "thinking": [text_chunk(thinking)] });
            let text = (!content.is_empty()).then(|| text_chunk(content.into()));
            [thinking].into_iter().chain(text).collect()
        }
        None => Value::String(content),
    };

    let mut message = Value::Object(message);
    message["role"] = "assistant".into();
    message["content"] = content;
    if !tool_calls.is_empty() {
        message["tool_calls"] = tool_calls.into();
    }
    message
}

/// Adds `reasoning_content` to the assistant messages that lack it. A server that wants this field
/// back, such as DeepSeek's, wants it on every assistant message, including those from another
/// model and those of an interrupted turn.
fn fill_in_missing_reasoning(messages: &mut [Value]) {
    if !messages.iter().any(|message| message["reasoning_content"].is_string()) {
        return;
    }
    for message in messages {
        if message["role"] == "assistant" && message["reasoning_content"].is_null() {
            // Some of those servers take an empty string for a missing one.
            message["reasoning_content"] = " ".into();
        }
    }
}

/// Returns the name of the field that limits a reply's tokens. OpenAI's reasoning models reject
/// `max_tokens`, and many other servers know no other name.
fn max_tokens_field(model: &str) -> &'static str {
    let version_after = |family: &str| {
        let rest = model.strip_prefix(family)?;
        rest.split(|c: char| !c.is_ascii_digit()).next()?.parse::<u32>().ok()
    };
    // Azure calls GPT-3.5 `gpt-35`.
    let is_new_gpt = version_after("gpt-").is_some_and(|version| version >= 5 && version != 35);
    if is_new_gpt || version_after("o").is_some() { "max_completion_tokens" } else { "max_tokens" }
}

/// Collects a reply's tool calls and reasoning from the deltas of its stream.
pub(super) struct Reader<'a> {
    calls: ToolCallDeltas<'a>,
    /// The fields that go back with the assistant's message.
    reasoning: Fields,
}

impl<'a> Reader<'a> {
    pub(super) fn new(tools: &'a [ToolSpec]) -> Self {
        Self { calls: ToolCallDeltas::new(tools), reasoning: Fields::new() }
    }

    fn read_delta(&mut self, delta: &Value, output: &mut Output<'_>) -> Result<()> {
        self.read_reasoning(delta, output)?;

        // Mistral's reasoning models send a list of typed chunks in place of a string.
        for content in elements(&delta["content"]) {
            for thought in elements(&content["thinking"]) {
                output.count(text(&thought["text"]).len())?;
                append(&mut self.reasoning, THINKING_CHUNK, text(&thought["text"]));
            }
            output.add_text(content.as_str().unwrap_or_else(|| text(&content["text"])))?;
        }

        let refusal = text(&delta["refusal"]);
        output.is_refusal |= !refusal.is_empty();
        output.add_text(refusal)?;
        self.read_calls(delta, output)
    }

    fn read_calls(&mut self, delta: &Value, output: &mut Output<'_>) -> Result<()> {
        // `function_call` is the older form, with one call and no id.
        let calls = match elements(&delta["tool_calls"]) {
            [] => elements(&delta["function_call"]),
            calls => calls,
        };
        calls.iter().try_for_each(|call| self.calls.read(call, output))
    }

    fn read_reasoning(&mut self, delta: &Value, output: &mut Output<'_>) -> Result<()> {
        for name in REASONING_TEXT {
            if let Some(piece) = delta[name].as_str() {
                output.count(piece.len())?;
                append(&mut self.reasoning, name, piece);
            }
        }

        for name in REASONING_BLOCKS {
            for block in elements(&delta[name]).iter().filter_map(Value::as_object) {
                if let Value::Array(blocks) = self.reasoning.entry(name).or_insert(json!([])) {
                    output.count(add_block(blocks, block))?;
                }
            }
        }

        // Gemini's compatible endpoint puts a signature here.
        let extra = pick(delta, &["extra_content"]);
        output.count(size_of_fields(&extra))?;
        self.reasoning.extend(extra);
        Ok(())
    }
}

impl ReadEvents for Reader<'_> {
    fn read(&mut self, event: &Value, output: &mut Output<'_>) -> Result<()> {
        // One choice is asked for, but some gateways put the text and the calls in two.
        for choice in elements(&event["choices"]) {
            self.read_delta(&choice["delta"], output)?;

            // A server that does not stream sends a whole `message`. Others send one at the end,
            // with or without the same calls in deltas before it.
            let message = &choice["message"];
            if message.is_object() && self.calls.is_empty() {
                if output.has_text() {
                    self.read_calls(message, output)?;
                } else {
                    self.read_delta(message, output)?;
                }
            }
            output.set_stop_reason(&choice["finish_reason"]);
        }

        let usage = &event["usage"];
        if usage["prompt_tokens"].is_u64() {
            let details = &usage["prompt_tokens_details"];
            output.tokens = Tokens {
                input: count(&usage["prompt_tokens"]),
                output: count(&usage["completion_tokens"]),
                cache_read: count(&details["cached_tokens"])
                    .max(count(&usage["prompt_cache_hit_tokens"])),
                cache_write: count(&details["cache_write_tokens"]),
            };
        }
        Ok(())
    }

    fn finish(self, output: &mut Output<'_>) -> Result<()> {
        if !self.reasoning.is_empty() {
            output.add(Part::Reasoning(self.reasoning.into()))?;
        }
        for call in self.calls.finish()? {
            output.add(Part::Call(call))?;
        }
        Ok(())
    }
}

/// Adds a streamed block of reasoning, or joins it to the last block if it continues that one.
/// Returns how many bytes that added.
fn add_block(blocks: &mut Vec<Value>, block: &Fields) -> usize {
    let has_text = |block: &Fields| BLOCK_TEXT.iter().any(|name| block.contains_key(*name));
    let is_signed = |block: &Fields| block.get("signature").is_some_and(|it| !text(it).is_empty());
    let continued = blocks.last_mut().and_then(Value::as_object_mut).filter(|last| {
        let is_same_block =
            ["type", "index"].iter().all(|name| last.get(*name) == block.get(*name));
        is_same_block && has_text(last) && !is_signed(last)
    });
    let Some(last) = continued else {
        blocks.push(block.clone().into());
        // An empty block takes memory too.
        return size_of_fields(block) + size_of::<Value>();
    };

    let mut added = 0;
    for (name, value) in block.iter().filter(|(_, value)| !value.is_null()) {
        if BLOCK_TEXT.contains(&name.as_str()) {
            append(last, name, text(value));
            added += text(value).len();
        } else if last.get(name) != Some(value) {
            last.insert(name.clone(), value.clone());
            added += name.len() + value.to_string().len();
        }
    }
    added
}

fn append(fields: &mut Fields, name: &str, piece: &str) {
    match fields.get_mut(name) {
        Some(Value::String(so_far)) => so_far.push_str(piece),
        _ => drop(fields.insert(name.to_owned(), piece.into())),
    }
}
