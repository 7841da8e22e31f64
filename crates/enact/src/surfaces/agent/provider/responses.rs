//! Writes requests and reads streams for OpenAI's Responses API, without storing any state on the
//! server.

use serde_json::{Value, json};

use super::files;
use super::json::{arguments, count, elements, pick, text};
use super::output::{Call, Output, Part};
use super::replay::{Replay, SentCall, SentMessage, SentPart, calls_in};
use super::settings::Settings;
use super::transport::{ReadEvents, Request};
use crate::base::error::Result;
use crate::schema::upload::Upload;
use crate::surfaces::agent::model::{MAX_CALLS, Tokens, ToolSpec, UNREADABLE};
use crate::surfaces::agent::model_request::too_many_calls;

pub(super) fn request(settings: &Settings, replay: &Replay<'_>) -> Request {
    let mut input = Vec::new();
    for message in replay.messages() {
        match message {
            SentMessage::User(text, []) => input.push(json!({ "role": "user", "content": text })),
            SentMessage::User(text, files) => {
                let text = json!({ "type": "input_text", "text": text });
                let content: Value = files.iter().map(file_part).chain([text]).collect();
                input.push(json!({ "role": "user", "content": content }));
            }
            SentMessage::Assistant(parts) => {
                input.extend(parts.iter().map(item));
                input.extend(calls_in(&parts).map(|SentCall { id, call, .. }| {
                    json!({ "type": "function_call_output", "call_id": id, "output": call.result })
                }));
            }
        }
    }

    let mut body = json!({
        "model": settings.model,
        "instructions": replay.prompt.instructions,
        "input": input,
        "stream": true,
        "store": false,
    });
    if !replay.prompt.tools.is_empty() {
        body["tools"] = replay.prompt.tools.iter().map(tool).collect();
    }
    if let Some(tokens) = settings.max_tokens {
        body["max_output_tokens"] = tokens.into();
    }
    if let Some(temperature) = settings.temperature {
        body["temperature"] = temperature.into();
    }
    if let Some(effort) = settings.reasoning_effort {
        body["reasoning"] = json!({ "effort": effort.as_str() });
        // OpenAI sends this by default. Older gateways need to be asked, but a model that does not
        // reason can reject the question.
        body["include"] = json!(["reasoning.encrypted_content"]);
    }
    Request { path: "/responses".to_owned(), body }
}

fn tool(tool: &ToolSpec) -> Value {
    json!({
        "type": "function",
        "name": tool.name,
        "description": tool.description,
        "parameters": tool.schema,
        // Strict mode would make the model fill in every optional field.
        "strict": false,
    })
}

fn file_part(file: &Upload) -> Value {
    let url = files::data_url(file);
    match files::is_an_image(file) {
        true => json!({ "type": "input_image", "image_url": url, "detail": "auto" }),
        false => {
            json!({ "type": "input_file", "filename": files::pdf_name(file), "file_data": url })
        }
    }
}

fn item(part: &SentPart<'_>) -> Value {
    match part {
        SentPart::Reasoning(item) => (*item).clone(),
        SentPart::Text { text, fields } => {
            let mut item = Value::Object(fields.clone());
            item["type"] = "message".into();
            item["role"] = "assistant".into();
            if fields.contains_key("id") {
                item["status"] = "completed".into();
                item["content"] =
                    json!([{ "type": "output_text", "text": text, "annotations": [] }]);
            } else {
                item["content"] = (*text).into();
            }
            item
        }
        SentPart::Call(SentCall { id, call, fields, .. }) => {
            let mut item = Value::Object(fields.clone());
            item["type"] = "function_call".into();
            item["call_id"] = id.as_str().into();
            item["name"] = call.name.as_str().into();
            item["arguments"] = call.arguments.to_string().into();
            item
        }
    }
}

/// Shows text as it streams, and takes everything else from the finished output items.
#[derive(Default)]
pub(super) struct Reader {
    items: Vec<Value>,
    /// The names of the calls that have begun.
    begun_calls: Vec<String>,
    streamed_argument_bytes: usize,
}

impl ReadEvents for Reader {
    fn read(&mut self, event: &Value, output: &mut Output<'_>) -> Result<()> {
        let (item, delta) = (&event["item"], text(&event["delta"]));
        match text(&event["type"]) {
            "response.output_text.delta" | "response.refusal.delta" => output.show(delta)?,
            "response.function_call_arguments.delta" => {
                self.streamed_argument_bytes += delta.trim().len();
                output.count(delta.len())?;
            }
            "response.output_item.added" if is_a_call(item) => {
                let name = text(&item["name"]);
                output.count(name.len())?;
                self.begun_calls.push(name.to_owned());
                if self.begun_calls.len() > MAX_CALLS {
                    return Err(too_many_calls());
                }
            }
            "response.output_item.done" => {
                output.count(item.to_string().len() + size_of::<Value>())?;
                self.items.push(item.clone());
            }
            "response.completed" | "response.incomplete" | "response.failed" => {
                self.read_response(&event["response"], output);
            }
            // A server that does not stream sends the response itself.
            _ if event["object"] == "response" => self.read_response(event, output),
            // Reasoning that streams as text is progress too.
            _ => output.count(delta.len())?,
        }
        Ok(())
    }

    fn finish(mut self, output: &mut Output<'_>) -> Result<()> {
        // The API rejects a reasoning item that nothing follows.
        while self.items.pop_if(|item| item["type"] == "reasoning").is_some() {}

        // The id of a message or a call ties it to the reasoning before it. With nothing stored,
        // the API accepts such an id only together with that reasoning.
        let reasoning = || self.items.iter().filter(|item| item["type"] == "reasoning");
        let keeps_reasoning = reasoning().next().is_some() && reasoning().all(can_be_sent_back);
        let kept_fields: &[&str] = if keeps_reasoning { &["id", "phase"] } else { &["phase"] };
        let text_was_streamed = output.has_text();

        for item in &self.items {
            let fields = pick(item, kept_fields);
            let part = match text(&item["type"]) {
                "reasoning" if keeps_reasoning => Part::Reasoning(item.clone()),
                "message" => {
                    let content = elements(&item["content"]);
                    output.is_refusal |= content.iter().any(|part| part["type"] == "refusal");
                    let pieces = content.iter().flat_map(|it| [&it["text"], &it["refusal"]]);
                    let whole: String = pieces.map(text).collect();
                    if !text_was_streamed {
                        output.show(&whole)?;
                    }
                    Part::Text { bytes: whole.len(), fields }
                }
                _ if is_a_call(item) => Part::Call(Call {
                    id: text(&item["call_id"]).to_owned(),
                    name: text(&item["name"]).to_owned(),
                    arguments: match text(&item["status"]) {
                        "incomplete" => UNREADABLE.to_owned(),
                        _ => arguments(&item["arguments"]),
                    },
                    fields,
                }),
                _ => continue,
            };
            output.add(part)?;
        }

        let argument_bytes: usize = output.calls().map(|call| call.arguments.len()).sum();
        output.has_stray_arguments = self.streamed_argument_bytes > argument_bytes;

        let finished_calls = output.calls().count();
        for name in self.begun_calls.into_iter().skip(finished_calls) {
            let arguments = UNREADABLE.to_owned();
            output.add(Part::Call(Call { name, arguments, ..Call::default() }))?;
        }
        Ok(())
    }
}

impl Reader {
    fn read_response(&mut self, response: &Value, output: &mut Output<'_>) {
        // Some servers list the items only here, and some only in their own events.
        let listed = elements(&response["output"]);
        if listed.len() > self.items.len() {
            self.items = listed.to_vec();
        }

        let reason = &response["incomplete_details"]["reason"];
        output.set_stop_reason(reason);
        output.set_stop_reason(&response["status"]);
        output.has_ended = true;

        let usage = &response["usage"];
        output.tokens = Tokens {
            input: count(&usage["input_tokens"]),
            output: count(&usage["output_tokens"]),
            cache_read: count(&usage["input_tokens_details"]["cached_tokens"]),
            cache_write: count(&usage["input_tokens_details"]["cache_write_tokens"]),
        };
    }
}

fn is_a_call(item: &Value) -> bool {
    item["type"] == "function_call"
}

/// Returns whether a reasoning item can be included in a later request. An item with only an id
/// cannot, because it refers to a stored response and none is stored.
fn can_be_sent_back(reasoning: &Value) -> bool {
    !text(&reasoning["encrypted_content"]).is_empty() || !elements(&reasoning["content"]).is_empty()
}
