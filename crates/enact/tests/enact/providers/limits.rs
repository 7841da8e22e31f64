//! Tests that a provider's response, however large or malformed, can only fail its own turn.

use axum::body::Bytes;
use axum::http::StatusCode;
use futures_util::{StreamExt, stream};

use super::mock::event_stream;
use super::*;
use crate::log::Log;

/// Returns a stream that sends `first`, and then sends the results of `next` for ever.
fn endless(
    first: String,
    next: impl Fn(usize) -> String + Send + 'static,
) -> axum::response::Response {
    event_stream(stream::iter([first].into_iter().chain((0..).map(next))).map(Bytes::from))
}

fn frame(event: Value) -> String {
    format!("data: {event}\n\n")
}

fn chunk(delta: Value) -> String {
    frame(json!({ "choices": [{ "delta": delta }] }))
}

#[tokio::test]
async fn an_endless_line_or_endless_empty_events_end_the_turn_with_one_line_in_the_log() {
    for (api, first, repeated, cause) in [
        (Api::ChatCompletions, "data: ", "x".repeat(9_000), "larger than 2 MiB"),
        (Api::Gemini, "", ": wait\n\n".repeat(1_000), "larger than 2 MiB"),
        (Api::Responses, "", "data: x\n".repeat(1_000), "larger than 2 MiB"),
        (Api::ChatCompletions, "", "data: {}\n\n".repeat(1_000), "empty events"),
        (Api::Anthropic, "", "event: ping\ndata: {}\n\n".repeat(1_000), "empty events"),
        (Api::Anthropic, "", format!("event: ping\ndata: {:60000}\n\n", ""), "larger than 64 MiB"),
    ] {
        let mocked = start_mocked(api).await;
        let log = Log::at(tracing::Level::WARN);
        mocked.mock.responds(endless(first.to_owned(), move |_| repeated.clone()));
        assert_cause(mocked.prompt().await, cause);
        assert_eq!(log.take().lines().count(), 1, "{api:?}");
        mocked.assert_next_turn_works().await;
    }
}

#[tokio::test]
async fn an_endless_error_body_is_read_only_as_far_as_the_log_needs() {
    let mocked = start_mocked(Api::ChatCompletions).await;
    let log = Log::at(tracing::Level::WARN);
    let body = endless("canary-start".to_owned(), |_| "x".repeat(9_000));
    mocked.mock.responds((StatusCode::BAD_REQUEST, body));

    assert_cause(mocked.prompt().await, "canary-start");
    assert!(log.take().len() < 2_000);
}

#[tokio::test]
async fn endless_calls_end_the_turn_and_none_of_them_runs() {
    let call = |api: Api, index: usize| match api {
        Api::ChatCompletions => chunk(
            json!({ "tool_calls": [{ "index": index, "function": { "name": "list-notes", "arguments": "{}" } }] }),
        ),
        Api::Responses => frame(
            json!({ "type": "response.output_item.added", "item": { "type": "function_call", "name": "list-notes" } }),
        ),
        Api::Anthropic => frame(
            json!({ "type": "content_block_start", "index": index, "content_block": { "type": "tool_use", "name": "list-notes" } }),
        ),
        Api::Gemini => frame(
            json!({ "candidates": [{ "content": { "parts": [{ "functionCall": { "name": "list-notes" } }] } }] }),
        ),
    };
    for api in Api::ALL {
        let mocked = start_mocked(api).await;
        mocked.mock.responds(endless(String::new(), move |index| call(api, index)));
        assert_cause(mocked.prompt().await, "more than 64 calls");
        assert!(mocked.desk.take_events().is_empty());
    }
}

#[tokio::test]
async fn endless_text_arguments_or_reasoning_end_the_turn() {
    let long = "x".repeat(9_000);
    let block = |kind: &str| {
        frame(
            json!({ "type": "content_block_start", "index": 0, "content_block": { "type": kind } }),
        )
    };
    let block_delta =
        |delta: Value| frame(json!({ "type": "content_block_delta", "index": 0, "delta": delta }));
    let gemini = |part: Value| frame(json!({ "candidates": [{ "content": { "parts": [part] } }] }));
    let chat = |delta: Value| (Api::ChatCompletions, String::new(), chunk(delta));

    for (api, first, repeated) in [
        chat(json!({ "content": long })),
        chat(json!({ "reasoning_content": long })),
        chat(json!({ "reasoning_details": [{ "data": long }] })),
        chat(json!({ "reasoning_details": vec![json!({}); 1_000] })),
        chat(json!({ "tool_calls": [{ "index": 0, "function": { "arguments": long } }] })),
        (
            Api::Responses,
            String::new(),
            frame(json!({ "type": "response.output_item.done", "item": { "data": long } })),
        ),
        (
            Api::Anthropic,
            block("thinking"),
            block_delta(json!({ "type": "thinking_delta", "thinking": long })),
        ),
        (
            Api::Anthropic,
            block("tool_use"),
            block_delta(json!({ "type": "input_json_delta", "partial_json": long })),
        ),
        (Api::Anthropic, String::new(), block("text")),
        (Api::Gemini, String::new(), gemini(json!({ "text": "", "thoughtSignature": long }))),
    ] {
        let mocked = start_mocked(api).await;
        mocked.mock.responds(endless(first, move |_| repeated.clone()));
        assert_cause(mocked.prompt().await, "too long");
    }
}

/// Changes one value in a valid stream at a time, to each kind of JSON value.
#[tokio::test]
async fn no_value_of_the_wrong_type_makes_a_client_panic() {
    fn pointers(value: &Value, at: String) -> Vec<String> {
        let children: Vec<(String, &Value)> = match value {
            Value::Object(fields) => fields.iter().map(|(name, it)| (name.clone(), it)).collect(),
            Value::Array(items) => (0..).map(|it: u8| it.to_string()).zip(items).collect(),
            _ => Vec::new(),
        };
        let below =
            children.into_iter().flat_map(|(name, it)| pointers(it, format!("{at}/{name}")));
        below.chain([at.clone()]).collect()
    }

    let said = Said { reasoning: Some("Hm."), words: "So.", ..calling("list-notes", json!({})) };
    let wrong = [json!(null), json!("é"), json!(u64::MAX), json!(-1), json!([[]]), json!({})];
    let mut random = fastrand::Rng::with_seed(7);

    for api in Api::ALL {
        let mocked = start_mocked(api).await;
        let events = json!(api.events(&said, formats::Ending::Complete, "signed"));
        // The text is sent first, so that a failure is not retried.
        let text = api.whole(&saying("Hello")).into_iter().find(|it| it.contains("He")).unwrap();

        for pointer in pointers(&events, String::new()).iter().filter(|it| !it.is_empty()) {
            let mut events = events.clone();
            *events.pointer_mut(pointer).unwrap() = random.choice(&wrong).unwrap().clone();
            let frames = events.as_array().unwrap().iter().cloned().map(frame);

            mocked.mock.clear_script();
            mocked.mock.responds(text.clone() + &frames.collect::<String>()).says(&saying("Done."));
            let outcome = format!("{:?}", mocked.prompt().await);
            assert!(!outcome.contains("panic"), "{api:?} {pointer}: {outcome}");
        }
    }
}
