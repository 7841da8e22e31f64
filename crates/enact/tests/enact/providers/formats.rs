//! Builds the events with which each provider's API streams a reply.
//!
//! `cargo xtask test models` checks these events against the types in the vendors' own SDKs.

use serde_json::{Value, json};

pub const MODEL: &str = "canary-model";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Api {
    ChatCompletions,
    Responses,
    Anthropic,
    Gemini,
}

#[derive(Clone, Default)]
pub struct Said {
    pub reasoning: Option<&'static str>,
    pub words: &'static str,
    /// The tool calls. Each has an id, a name, and its arguments as JSON.
    pub calls: Vec<(Option<&'static str>, &'static str, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Complete,
    TokenLimit,
    Refused,
}

impl Api {
    pub const ALL: [Self; 4] =
        [Self::ChatCompletions, Self::Responses, Self::Anthropic, Self::Gemini];

    /// Returns the events of a reply. Every reply reports 11 input tokens, of which 5 are cached,
    /// and 7 output tokens.
    pub fn events(self, said: &Said, ending: Ending, signature: &str) -> Vec<Value> {
        match self {
            Self::ChatCompletions => chat_completions(said, ending),
            Self::Responses => responses(said, ending, signature),
            Self::Anthropic => anthropic(said, ending, signature),
            Self::Gemini => gemini(said, ending, signature),
        }
    }

    /// Encodes events as they are sent over the wire.
    pub fn frames(self, events: &[Value]) -> Vec<String> {
        let frames = events.iter().map(|event| match self {
            Self::ChatCompletions => format!("data: {event}\n\n"),
            Self::Gemini => format!("data: {event}\r\n\r\n"),
            _ => format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap()),
        });
        let done = (self == Self::ChatCompletions).then(|| "data: [DONE]\n\n".to_owned());
        frames.chain(done).collect()
    }

    pub fn whole(self, said: &Said) -> Vec<String> {
        self.frames(&self.events(said, Ending::Complete, "signed"))
    }
}

fn halves(text: &str) -> impl Iterator<Item = &str> {
    let (first, second) = text.split_at(text.floor_char_boundary(text.len() / 2));
    [first, second].into_iter().filter(|half| !half.is_empty())
}

fn chat_completions(Said { reasoning, words, calls }: &Said, ending: Ending) -> Vec<Value> {
    let chunk = |choices: Value| json!({ "id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": MODEL, "choices": choices });
    let delta =
        |delta: Value| chunk(json!([{ "index": 0, "delta": delta, "finish_reason": null }]));

    let mut events = vec![delta(json!({ "role": "assistant" }))];
    let reasoning = reasoning.iter().flat_map(|text| halves(text));
    events.extend(reasoning.map(|piece| delta(json!({ "reasoning_content": piece }))));
    events.extend(halves(words).map(|piece| delta(json!({ "content": piece }))));

    for (index, (id, name, arguments)) in calls.iter().enumerate() {
        let first = json!({ "index": index, "id": id, "type": "function", "function": { "name": name, "arguments": "" } });
        let rest = halves(arguments)
            .map(|piece| json!({ "index": index, "function": { "arguments": piece } }));
        let deltas = [first].into_iter().chain(rest);
        events.extend(deltas.map(|call| delta(json!({ "tool_calls": [call] }))));
    }

    let reason = match ending {
        Ending::Complete if calls.is_empty() => "stop",
        Ending::Complete => "tool_calls",
        Ending::TokenLimit => "length",
        Ending::Refused => "content_filter",
    };
    events.push(chunk(json!([{ "index": 0, "delta": {}, "finish_reason": reason }])));
    let mut last = chunk(json!([]));
    last["usage"] = json!({ "prompt_tokens": 11, "completion_tokens": 7, "total_tokens": 18, "prompt_tokens_details": { "cached_tokens": 5 } });
    events.push(last);
    events
}

fn responses(
    Said { reasoning, words, calls }: &Said,
    ending: Ending,
    signature: &str,
) -> Vec<Value> {
    // For each item: its initial state, its deltas, and its final state.
    let mut items: Vec<(Value, Vec<Value>, Value)> = Vec::new();
    if let Some(text) = reasoning {
        let begun = json!({ "type": "reasoning", "id": format!("rs_{signature}"), "summary": [] });
        let mut done = begun.clone();
        done["encrypted_content"] = format!("{signature}:{text}").into();
        items.push((begun, Vec::new(), done));
    }
    if !words.is_empty() {
        let item = |status: &str, content: Value| json!({ "type": "message", "id": format!("msg_{signature}"), "role": "assistant", "phase": "commentary", "status": status, "content": content });
        let delta = |piece| json!({ "type": "response.output_text.delta", "content_index": 0, "delta": piece, "logprobs": [] });
        let text = json!([{ "type": "output_text", "text": words, "annotations": [] }]);
        let deltas = halves(words).map(delta).collect();
        items.push((item("in_progress", json!([])), deltas, item("completed", text)));
    }
    for (index, (id, name, arguments)) in calls.iter().enumerate() {
        let item = |status: &str, arguments: &str| json!({ "type": "function_call", "id": format!("fc_{signature}_{index}"), "call_id": id.unwrap_or(""), "name": name, "status": status, "arguments": arguments });
        let delta =
            |piece| json!({ "type": "response.function_call_arguments.delta", "delta": piece });
        let deltas = halves(arguments).map(delta).collect();
        items.push((item("in_progress", ""), deltas, item("completed", arguments)));
    }

    let response = |status: &str, output: Value| json!({ "id": "resp_1", "object": "response", "created_at": 1, "model": MODEL, "status": status, "error": null, "output": output, "parallel_tool_calls": true, "tool_choice": "auto", "tools": [] });
    let mut events =
        vec![json!({ "type": "response.created", "response": response("in_progress", json!([])) })];
    for (index, (begun, deltas, done)) in items.iter().enumerate() {
        events.push(
            json!({ "type": "response.output_item.added", "output_index": index, "item": begun }),
        );
        events.extend(deltas.iter().cloned().map(|mut delta| {
            (delta["output_index"], delta["item_id"]) = (index.into(), begun["id"].clone());
            delta
        }));
        events.push(
            json!({ "type": "response.output_item.done", "output_index": index, "item": done }),
        );
    }

    let status = if ending == Ending::Complete { "completed" } else { "incomplete" };
    let mut last = response(status, items.into_iter().map(|(_, _, done)| done).collect());
    last["incomplete_details"] = match ending {
        Ending::Complete => Value::Null,
        Ending::TokenLimit => json!({ "reason": "max_output_tokens" }),
        Ending::Refused => json!({ "reason": "content_filter" }),
    };
    last["usage"] = json!({
        "input_tokens": 11,
        "input_tokens_details": { "cached_tokens": 5, "cache_write_tokens": 2 },
        "output_tokens": 7,
        "output_tokens_details": { "reasoning_tokens": 3 },
        "total_tokens": 18,
    });
    events.push(json!({ "type": format!("response.{status}"), "response": last }));
    for (number, event) in events.iter_mut().enumerate() {
        event["sequence_number"] = number.into();
    }
    events
}

fn anthropic(
    Said { reasoning, words, calls }: &Said,
    ending: Ending,
    signature: &str,
) -> Vec<Value> {
    let mut blocks: Vec<(Value, Vec<Value>)> = Vec::new();
    if let Some(text) = reasoning {
        let deltas = halves(text)
            .map(|piece| json!({ "type": "thinking_delta", "thinking": piece }))
            .chain([json!({ "type": "signature_delta", "signature": signature })]);
        let block = json!({ "type": "thinking", "thinking": "", "signature": "" });
        blocks.push((block, deltas.collect()));
    }
    if !words.is_empty() {
        let deltas = halves(words).map(|text| json!({ "type": "text_delta", "text": text }));
        blocks.push((json!({ "type": "text", "text": "" }), deltas.collect()));
    }
    for (id, name, arguments) in calls {
        let deltas = halves(arguments)
            .map(|piece| json!({ "type": "input_json_delta", "partial_json": piece }));
        let block =
            json!({ "type": "tool_use", "id": id.unwrap_or(""), "name": name, "input": {} });
        blocks.push((block, deltas.collect()));
    }

    let usage = json!({ "input_tokens": 4, "cache_read_input_tokens": 5, "cache_creation_input_tokens": 2, "output_tokens": 1 });
    let message = json!({ "id": "msg_1", "type": "message", "role": "assistant", "model": MODEL, "content": [], "usage": usage });
    let mut events = vec![json!({ "type": "message_start", "message": message })];
    for (index, (block, deltas)) in blocks.into_iter().enumerate() {
        events
            .push(json!({ "type": "content_block_start", "index": index, "content_block": block }));
        let delta =
            |delta| json!({ "type": "content_block_delta", "index": index, "delta": delta });
        events.extend(deltas.into_iter().map(delta));
        events.push(json!({ "type": "content_block_stop", "index": index }));
    }

    let reason = match ending {
        Ending::Complete if calls.is_empty() => "end_turn",
        Ending::Complete => "tool_use",
        Ending::TokenLimit => "max_tokens",
        Ending::Refused => "refusal",
    };
    events.push(json!({ "type": "message_delta", "delta": { "stop_reason": reason }, "usage": { "output_tokens": 7 } }));
    events.push(json!({ "type": "message_stop" }));
    events
}

fn gemini(Said { reasoning, words, calls }: &Said, ending: Ending, signature: &str) -> Vec<Value> {
    let part = |part: Value| json!({ "candidates": [{ "content": { "role": "model", "parts": [part] } }], "modelVersion": MODEL });

    let mut events = Vec::new();
    events.extend(reasoning.map(|text| part(json!({ "text": text, "thought": true }))));
    events.extend(halves(words).map(|text| part(json!({ "text": text }))));

    // The signature goes on the first call, or on the last part if there are no calls.
    let mut signature = Some(signature);
    for (id, name, arguments) in calls {
        let args = serde_json::from_str(arguments).unwrap_or(json!({}));
        let mut call = json!({ "functionCall": { "name": name, "args": args } });
        id.iter().for_each(|id| call["functionCall"]["id"] = (*id).into());
        signature.take().iter().for_each(|it| call["thoughtSignature"] = (*it).into());
        events.push(part(call));
    }
    let mut last = json!({ "text": "" });
    signature.iter().for_each(|it| last["thoughtSignature"] = (*it).into());

    let mut last = part(last);
    last["candidates"][0]["finishReason"] = match ending {
        Ending::Complete => "STOP".into(),
        Ending::TokenLimit => "MAX_TOKENS".into(),
        Ending::Refused => "SAFETY".into(),
    };
    last["usageMetadata"] = json!({ "promptTokenCount": 11, "cachedContentTokenCount": 5, "candidatesTokenCount": 4, "thoughtsTokenCount": 3, "totalTokenCount": 18 });
    events.push(last);
    events
}
