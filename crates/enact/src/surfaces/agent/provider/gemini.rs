//! Writes requests and reads streams for Google's Gemini API.

use serde_json::{Value, json};

use super::files;
use super::json::{arguments, count, elements, pick, text};
use super::output::{Call, Output, Part};
use super::replay::{Replay, SentCall, SentMessage, SentPart, calls_in};
use super::settings::{ReasoningEffort, Settings};
use super::transport::{ReadEvents, Request};
use crate::base::error::Result;
use crate::schema::upload::Upload;
use crate::surfaces::agent::model::{Tokens, ToolSpec};

const SIGNATURE: &str = "thoughtSignature";

/// Gemini 3 requires a signature on a reply's first call. Google documents this value for a call
/// that has none, such as one that another model made.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

pub(super) fn request(settings: &Settings, replay: &Replay<'_>) -> Request {
    let mut contents = Vec::new();
    for message in replay.messages() {
        match message {
            SentMessage::User(text, files) => {
                let parts: Value =
                    files.iter().map(file_part).chain([json!({ "text": text })]).collect();
                contents.push(json!({ "role": "user", "parts": parts }));
            }
            SentMessage::Assistant(parts) => {
                contents.push(json!({ "role": "model", "parts": model_parts(&parts) }));
                let results: Vec<_> = calls_in(&parts).map(function_response).collect();
                if !results.is_empty() {
                    contents.push(json!({ "role": "user", "parts": results }));
                }
            }
        }
    }

    let mut body = json!({
        "systemInstruction": { "parts": [{ "text": replay.prompt.instructions }] },
        "contents": contents,
    });
    if !replay.prompt.tools.is_empty() {
        let declarations: Value = replay.prompt.tools.iter().map(declaration).collect();
        body["tools"] = json!([{ "functionDeclarations": declarations }]);
    }
    if let Some(tokens) = settings.max_tokens {
        body["generationConfig"]["maxOutputTokens"] = tokens.into();
    }
    if let Some(temperature) = settings.temperature {
        body["generationConfig"]["temperature"] = temperature.into();
    }
    if let Some(effort) = settings.reasoning_effort {
        body["generationConfig"]["thinkingConfig"] = match effort {
            ReasoningEffort::None => json!({ "thinkingBudget": 0 }),
            effort => json!({ "thinkingLevel": effort.as_str().to_uppercase() }),
        };
    }

    // Google's own list of models gives each name with this prefix.
    let model = settings.model.strip_prefix("models/").unwrap_or(&settings.model);
    Request { path: format!("/models/{model}:streamGenerateContent"), body }
}

fn declaration(tool: &ToolSpec) -> Value {
    // `parameters` would accept only a subset of JSON Schema.
    json!({ "name": tool.name, "description": tool.description, "parametersJsonSchema": tool.schema })
}

fn file_part(file: &Upload) -> Value {
    json!({ "inlineData": { "mimeType": files::media_type(file), "data": files::base64(file) } })
}

fn model_parts(parts: &[SentPart<'_>]) -> Vec<Value> {
    let mut parts: Vec<_> = parts.iter().map(model_part).collect();
    let first_call = parts.iter_mut().find(|part| part["functionCall"].is_object());
    if let Some(call) = first_call.filter(|call| call[SIGNATURE].is_null()) {
        call[SIGNATURE] = NO_SIGNATURE.into();
    }
    parts
}

fn model_part(part: &SentPart<'_>) -> Value {
    let (fields, name, value) = match part {
        SentPart::Reasoning(part) => return (*part).clone(),
        SentPart::Text { text, fields } => (fields, "text", json!(text)),
        SentPart::Call(sent) => {
            let call = json!({ "name": sent.call.name, "args": sent.call.arguments });
            (&sent.fields, "functionCall", with_id(call, sent))
        }
    };
    let mut part = Value::Object(fields.clone());
    part[name] = value;
    part
}

fn function_response(sent: &SentCall<'_>) -> Value {
    let response = json!({ "name": sent.call.name, "response": { "output": sent.call.result } });
    json!({ "functionResponse": with_id(response, sent) })
}

/// Adds the call's id to `object`, if the provider issued one. Older models issue no ids, and match
/// results to calls by their order.
fn with_id(mut object: Value, sent: &SentCall<'_>) -> Value {
    if !sent.id_is_generated {
        object["id"] = sent.id.as_str().into();
    }
    object
}

/// Reads a reply's stream. Gemini sends each call whole, so no state is needed between events.
pub(super) struct Reader;

impl ReadEvents for Reader {
    fn read(&mut self, event: &Value, output: &mut Output<'_>) -> Result<()> {
        let candidate = &event["candidates"][0];
        for part in elements(&candidate["content"]["parts"]) {
            read_part(part, output)?;
        }
        output.set_stop_reason(&candidate["finishReason"]);

        let block_reason = &event["promptFeedback"]["blockReason"];
        output.is_refusal |= !text(block_reason).is_empty();
        output.set_stop_reason(block_reason);

        let usage = &event["usageMetadata"];
        if usage["promptTokenCount"].is_u64() {
            let thoughts = count(&usage["thoughtsTokenCount"]);
            output.tokens = Tokens {
                input: count(&usage["promptTokenCount"]),
                output: count(&usage["candidatesTokenCount"]).saturating_add(thoughts),
                cache_read: count(&usage["cachedContentTokenCount"]),
                cache_write: 0,
            };
        }
        Ok(())
    }
}

fn read_part(part: &Value, output: &mut Output<'_>) -> Result<()> {
    let (call, text_of_part) = (&part["functionCall"], text(&part["text"]));
    let fields = pick(part, &[SIGNATURE]);

    let part = if !call.is_null() {
        Part::Call(Call {
            id: text(&call["id"]).to_owned(),
            name: text(&call["name"]).to_owned(),
            arguments: arguments(&call["args"]),
            fields,
        })
    } else if part["thought"] == true {
        // A summary of the model's thoughts needs to go back only if it is signed.
        if fields.is_empty() {
            return output.count(text_of_part.len());
        }
        Part::Reasoning(part.clone())
    } else if fields.is_empty() {
        return output.add_text(text_of_part);
    } else {
        // A signed part must go back by itself, even if its text is empty.
        output.show(text_of_part)?;
        Part::Text { bytes: text_of_part.len(), fields }
    };
    output.add(part).map(drop)
}
