//! Writes requests and reads streams for Anthropic's Messages API.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::json::{Fields, arguments, elements, text};
use super::output::{Call, Output, Part};
use super::replay::{Replay, SentCall, SentMessage, SentPart, calls_in};
use super::settings::{ReasoningEffort, Settings};
use super::transport::{ReadEvents, Request};
use super::{errors, files};
use crate::base::error::Result;
use crate::schema::upload::Upload;
use crate::surfaces::agent::model::{Tokens, ToolSpec};

/// The token limit to send if the app sets none, because the API requires one. Every current model
/// accepts this value.
const DEFAULT_MAX_TOKENS: u32 = 64_000;

pub(super) fn request(settings: &Settings, replay: &Replay<'_>) -> Request {
    let mut messages = Vec::new();
    for message in replay.messages() {
        match message {
            SentMessage::User(text, files) => {
                let blocks = files.iter().map(file_block).chain([text_block(text)]);
                messages.push(("user", blocks.collect()));
            }
            SentMessage::Assistant(parts) => {
                messages.push(("assistant", parts.iter().map(block).collect()));
                let results: Vec<_> = calls_in(&parts).map(tool_result).collect();
                if !results.is_empty() {
                    messages.push(("user", results));
                }
            }
        }
    }
    let mut tools: Vec<_> = replay.prompt.tools.iter().map(tool).collect();
    let mut system = vec![text_block(&replay.prompt.instructions)];

    // The cache covers the tools, the system prompt and the messages, in that order. With a
    // breakpoint after each, a change to the system prompt still leaves the tools cached.
    mark_for_caching(&mut tools);
    mark_for_caching(&mut system);
    if let Some((_, blocks)) = messages.last_mut() {
        mark_for_caching(blocks);
    }

    let message = |(role, content): (&str, Vec<Value>)| json!({ "role": role, "content": content });
    let mut body = json!({
        "model": settings.model,
        "max_tokens": settings.max_tokens.unwrap_or(DEFAULT_MAX_TOKENS),
        "system": system,
        "messages": messages.into_iter().map(message).collect::<Value>(),
        "stream": true,
    });
    if !tools.is_empty() {
        body["tools"] = tools.into();
    }
    if let Some(temperature) = settings.temperature {
        body["temperature"] = temperature.into();
    }
    match settings.reasoning_effort {
        Some(ReasoningEffort::None) => body["thinking"] = json!({ "type": "disabled" }),
        Some(effort) => body["output_config"] = json!({ "effort": effort.as_str() }),
        None => {}
    }
    Request { path: "/messages".to_owned(), body }
}

fn tool(tool: &ToolSpec) -> Value {
    json!({ "name": tool.name, "description": tool.description, "input_schema": tool.schema })
}

fn text_block(text: &str) -> Value {
    json!({ "type": "text", "text": text })
}

fn file_block(file: &Upload) -> Value {
    json!({
        "type": if files::is_an_image(file) { "image" } else { "document" },
        "source": { "type": "base64", "media_type": files::media_type(file), "data": files::base64(file) },
    })
}

fn block(part: &SentPart<'_>) -> Value {
    match part {
        SentPart::Text { text, .. } => text_block(text),
        SentPart::Reasoning(block) => (*block).clone(),
        SentPart::Call(SentCall { id, call, .. }) => {
            json!({ "type": "tool_use", "id": id, "name": call.name, "input": call.arguments })
        }
    }
}

fn tool_result(SentCall { id, call, .. }: &SentCall<'_>) -> Value {
    json!({ "type": "tool_result", "tool_use_id": id, "content": call.result })
}

fn mark_for_caching(blocks: &mut [Value]) {
    if let Some(last) = blocks.last_mut() {
        last["cache_control"] = json!({ "type": "ephemeral" });
    }
}

/// Collects a reply from the content blocks of its stream.
#[derive(Default)]
pub(super) struct Reader {
    /// For the index of each content block, the position of its part in the output.
    blocks: HashMap<Option<u64>, Block>,
    /// The input tokens that were neither read from the cache nor written to it.
    uncached_tokens: u64,
}

/// A content block that has started in the stream.
struct Block {
    position: usize,
    has_deltas: bool,
}

impl ReadEvents for Reader {
    fn read(&mut self, event: &Value, output: &mut Output<'_>) -> Result<()> {
        let index = event["index"].as_u64();
        match text(&event["type"]) {
            "message_start" => self.read_usage(&event["message"]["usage"], output),
            "content_block_start" => self.start_block(index, &event["content_block"], output)?,
            "content_block_delta" => self.extend_block(index, &event["delta"], output)?,
            "message_delta" => {
                output.set_stop_reason(&event["delta"]["stop_reason"]);
                self.read_usage(&event["usage"], output);
            }
            "message_stop" => output.has_ended = true,
            // A gateway that does not stream sends the message itself.
            "message" => {
                for block in elements(&event["content"]) {
                    self.start_block(None, block, output)?;
                }
                output.set_stop_reason(&event["stop_reason"]);
                self.read_usage(&event["usage"], output);
            }
            _ => {}
        }
        Ok(())
    }
}

impl Reader {
    fn start_block(
        &mut self,
        index: Option<u64>,
        block: &Value,
        output: &mut Output<'_>,
    ) -> Result<()> {
        let part = match text(&block["type"]) {
            "text" => {
                output.add(Part::Text { bytes: 0, fields: Fields::new() })?;
                return output.add_text(text(&block["text"]));
            }
            "thinking" => Part::Reasoning(json!({
                "type": "thinking",
                "thinking": text(&block["thinking"]),
                "signature": text(&block["signature"]),
            })),
            "redacted_thinking" => Part::Reasoning(block.clone()),
            "tool_use" => Part::Call(Call {
                id: text(&block["id"]).to_owned(),
                name: text(&block["name"]).to_owned(),
                // An empty object here is a placeholder for the deltas that follow.
                arguments: match &block["input"] {
                    Value::Object(input) if input.is_empty() => String::new(),
                    input => arguments(input),
                },
                fields: Fields::new(),
            }),
            // The other blocks belong to server-side tools, and none is offered.
            _ => return Ok(()),
        };
        self.blocks.insert(index, Block { position: output.add(part)?, has_deltas: false });
        Ok(())
    }

    fn extend_block(
        &mut self,
        index: Option<u64>,
        delta: &Value,
        output: &mut Output<'_>,
    ) -> Result<()> {
        let field = match text(&delta["type"]) {
            "text_delta" => return output.add_text(text(&delta["text"])),
            "input_json_delta" => "partial_json",
            "thinking_delta" => "thinking",
            "signature_delta" => "signature",
            _ => return Ok(()),
        };
        let piece = arguments(&delta[field]);
        if piece.is_empty() {
            return Ok(());
        }
        output.count(piece.len())?;

        let misplaced = || errors::unreadable("a delta belongs to no block of its kind");
        let block = self.blocks.get_mut(&index).ok_or_else(misplaced)?;
        let is_first = !std::mem::replace(&mut block.has_deltas, true);
        match output.part_mut(block.position) {
            Some(Part::Call(call)) if field == "partial_json" => {
                if is_first {
                    call.arguments.clear();
                }
                call.arguments.push_str(&piece);
            }
            Some(Part::Reasoning(thinking)) => match thinking.get_mut(field) {
                Some(Value::String(so_far)) => so_far.push_str(&piece),
                _ => return Err(misplaced()),
            },
            _ => return Err(misplaced()),
        }
        Ok(())
    }

    /// Records the token counts. They are cumulative, and an event may leave out those that have
    /// not changed.
    fn read_usage(&mut self, usage: &Value, output: &mut Output<'_>) {
        let updated = |name: &str, so_far: u64| usage[name].as_u64().unwrap_or(so_far);
        let cache_read = updated("cache_read_input_tokens", output.tokens.cache_read);
        let cache_write = updated("cache_creation_input_tokens", output.tokens.cache_write);
        self.uncached_tokens = updated("input_tokens", self.uncached_tokens);

        output.tokens = Tokens {
            input: self.uncached_tokens.saturating_add(cache_read).saturating_add(cache_write),
            output: updated("output_tokens", output.tokens.output),
            cache_read,
            cache_write,
        };
    }
}
