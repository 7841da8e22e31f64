//! The rules that each API has for a request's history, taken from its documentation and its error
//! messages.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Value, json};

use super::formats::Api;
use super::under;

macro_rules! require {
    ($condition:expr, $rule:literal) => {
        if !$condition {
            return Err($rule);
        }
    };
}

type Checked = Result<(), &'static str>;

/// The values that the server has issued, and expects to get back unchanged.
#[derive(Default)]
pub struct Issued {
    pub signatures: HashSet<String>,
    pub reasoning: HashSet<String>,
}

pub fn check(api: Api, body: &Value, issued: &Issued) -> Checked {
    match api {
        Api::ChatCompletions => chat_completions(list(&body["messages"]), issued),
        Api::Responses => responses(body, issued),
        Api::Anthropic => anthropic(body),
        Api::Gemini => gemini(list(&body["contents"]), issued),
    }
}

/// Computes a thinking block's signature. Anthropic's signature covers the system prompt, the
/// tools, the earlier messages and the previous thinking block. It ignores cache markers.
pub fn anthropic_signature(body: &Value, messages_before: usize) -> String {
    fn plain(value: &Value) -> Value {
        match value {
            Value::Array(items) => {
                items.iter().filter(|item| item["type"] != "thinking").map(plain).collect()
            }
            Value::Object(fields) => (fields.iter())
                .filter(|(name, _)| *name != "cache_control")
                .map(|(name, value)| (name.clone(), plain(value)))
                .collect(),
            other => other.clone(),
        }
    }
    let messages = json!(list(&body["messages"])[..messages_before]);
    let previous = under("signature", &messages).pop();

    let mut hasher = DefaultHasher::new();
    plain(&json!([body["system"], body["tools"], messages, previous]))
        .to_string()
        .hash(&mut hasher);
    format!("{:x}", hasher.finish())
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Checks the rules of both Mistral's chat templates and DeepSeek's API.
fn chat_completions(messages: &[Value], issued: &Issued) -> Checked {
    require!(messages[0]["role"] == "system", "the system message comes first");
    let has_reasoning = !under("reasoning_content", &json!(messages)).is_empty();
    let (mut ids, mut unanswered, mut expects_user) = (HashSet::new(), Vec::new(), true);

    for message in &messages[1..] {
        if message["role"] == "tool" {
            let is_next = unanswered.pop() == Some(text(&message["tool_call_id"]));
            require!(is_next, "a result must follow its call");
            continue;
        }
        require!(unanswered.is_empty(), "every call needs a result");

        let calls = list(&message["tool_calls"]);
        if calls.is_empty() {
            require!((message["role"] == "user") == expects_user, "roles must alternate");
            let has_content = !text(&message["content"]).trim().is_empty()
                || (expects_user && !list(&message["content"]).is_empty());
            require!(has_content, "a message must have content");
            expects_user = !expects_user;
        } else {
            require!(!expects_user, "calls must follow a user message");
        }
        for call in calls.iter().rev() {
            let id = text(&call["id"]);
            let is_valid = id.len() == 9 && id.bytes().all(|c| c.is_ascii_alphanumeric());
            require!(is_valid, "Tool call IDs should be alphanumeric strings with length 9!");
            require!(ids.insert(id), "two calls have one identifier");
            let arguments = serde_json::from_str::<Value>(text(&call["function"]["arguments"]));
            require!(arguments.is_ok_and(|it| it.is_object()), "arguments must be a JSON object");
            unanswered.push(id);
        }

        if message["role"] == "assistant" && has_reasoning {
            let reasoning = text(&message["reasoning_content"]);
            let is_known = reasoning == " " || issued.reasoning.contains(reasoning);
            require!(is_known, "the reasoning_content must be passed back");
        }
    }
    require!(unanswered.is_empty(), "every call needs a result");
    require!(!expects_user, "the last message must be a user's or a tool's");
    Ok(())
}

fn responses(body: &Value, issued: &Issued) -> Checked {
    require!(body["store"] == false, "nothing may be stored");
    let items = list(&body["input"]);
    let (mut ids, mut unanswered, mut reasoning) = (HashSet::new(), HashSet::new(), "");

    for (position, item) in items.iter().enumerate() {
        let id = text(&item["id"]);
        require!(id.is_empty() || ids.insert(id), "an item is there twice");

        match text(&item["type"]) {
            "reasoning" => {
                reasoning = text(&item["encrypted_content"]).split(':').next().unwrap();
                require!(issued.signatures.contains(reasoning), "the encrypted content is invalid");
                let next = items.get(position + 1).map_or("", |next| text(&next["id"]));
                require!(next.contains(reasoning), "a reasoning item lacks its following item");
            }
            "function_call" => {
                let call_id = text(&item["call_id"]);
                require!((1..=64).contains(&call_id.len()), "a call needs a call_id");
                require!(ids.insert(call_id), "two calls have one identifier");
                unanswered.insert(call_id);
            }
            "function_call_output" => {
                require!(unanswered.remove(text(&item["call_id"])), "an output has no call");
            }
            _ => {}
        }
        let has_its_reasoning = id.is_empty() || (!reasoning.is_empty() && id.contains(reasoning));
        require!(has_its_reasoning, "an item with an id lacks its reasoning item");
    }
    require!(unanswered.is_empty(), "every call needs an output");
    Ok(())
}

fn anthropic(body: &Value) -> Checked {
    require!(under("cache_control", body).len() <= 4, "at most 4 blocks may have cache_control");
    let messages = list(&body["messages"]);
    require!(messages.len() % 2 == 1, "the last message must be a user's");
    let (mut ids, mut unanswered) = (HashSet::new(), Vec::new());

    for (position, message) in messages.iter().enumerate() {
        require!((message["role"] == "user") == (position % 2 == 0), "roles must alternate");
        let blocks = list(&message["content"]);
        require!(!blocks.is_empty(), "a message must have content");
        let results = under("tool_use_id", &message["content"]);
        require!(results == std::mem::take(&mut unanswered), "results must follow their calls");

        for block in blocks {
            match text(&block["type"]) {
                "text" => require!(!text(&block["text"]).trim().is_empty(), "text is blank"),
                "thinking" => require!(
                    block["signature"] == anthropic_signature(body, position),
                    "Invalid `signature` in `thinking` block. It is bound to another conversation"
                ),
                "tool_use" => {
                    let id = text(&block["id"]);
                    let is_valid = |c: u8| c.is_ascii_alphanumeric() || b"-_".contains(&c);
                    require!(!id.is_empty() && id.bytes().all(is_valid), "a call's id is invalid");
                    require!(ids.insert(id), "two calls have one identifier");
                    require!(block["input"].is_object(), "a call's input must be an object");
                    unanswered.push(block["id"].clone());
                }
                _ => {}
            }
        }
    }
    Ok(())
}

fn gemini(contents: &[Value], issued: &Issued) -> Checked {
    require!(contents.len() % 2 == 1, "the last message must be a user's");
    let identities = |kind: &str, content: &Value| -> Vec<Value> {
        under(kind, content).iter().map(|it| json!([it["id"], it["name"]])).collect()
    };
    let mut unanswered = Vec::new();

    for (position, content) in contents.iter().enumerate() {
        require!((content["role"] == "user") == (position % 2 == 0), "roles must alternate");
        let parts = list(&content["parts"]);
        require!(!parts.is_empty(), "a message must have parts");
        let results = identities("functionResponse", content);
        require!(results == unanswered, "results must follow their calls");
        unanswered = identities("functionCall", content);

        let first_call = parts.iter().find(|part| part["functionCall"].is_object());
        let is_signed = first_call.is_none_or(|call| call["thoughtSignature"].is_string());
        require!(is_signed, "Function call is missing a thought_signature");
        for signature in under("thoughtSignature", content) {
            let is_valid = signature == "skip_thought_signature_validator"
                || issued.signatures.contains(text(&signature));
            require!(is_valid, "Corrupted thought signature");
        }
    }
    Ok(())
}
