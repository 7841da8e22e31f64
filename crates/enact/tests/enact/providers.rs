//! Each provider's client, against a mock of its documented format.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use enact::CallError;
use enact::agent::Agent;
use serde_json::{Value, json};

use crate::desk::*;
use crate::mock_provider::{Api, MODEL, Mock, Said};

struct Wired {
    desk: Running,
    mock: Mock,
    tokens: Arc<Mutex<Vec<(u64, u64)>>>,
}

async fn wired(api: Api) -> Wired {
    let (mock, tokens) = (Mock::start(api).await, Arc::<Mutex<Vec<_>>>::default());
    let (provider, heard) = (mock.provider(), tokens.clone());
    let desk = start_with(move |builder| {
        let heard = heard.clone();
        let agent = Agent::new("helper", provider.clone()).instructions("Help.").toolset("default");
        builder.agent(agent.on_usage(move |it| {
            heard.lock().unwrap().push((it.input_tokens, it.output_tokens));
            async {}
        }))
    });
    Wired { desk: desk.await, mock, tokens }
}

impl Wired {
    async fn prompt(&self) -> Result<String, CallError> {
        self.desk.actions().prompt("helper", editor(), "Go.").await.map(|it| it.words().to_owned())
    }
}

fn saying(words: &'static str) -> Said {
    Said { words, ..Said::default() }
}

fn adding(notes: &[(Option<&'static str>, &str)]) -> Said {
    Said {
        calls: notes
            .iter()
            .map(|(id, words)| (*id, "add-note", json!({ "words": words }).to_string()))
            .collect(),
        ..Said::default()
    }
}

/// The values under this key, at any depth.
fn under(key: &str, value: &Value) -> Vec<Value> {
    match value {
        Value::Object(fields) => fields
            .iter()
            .flat_map(|(name, it)| if name == key { vec![it.clone()] } else { under(key, it) })
            .collect(),
        Value::Array(items) => items.iter().flat_map(|item| under(key, item)).collect(),
        _ => Vec::new(),
    }
}

#[tokio::test]
async fn each_provider_is_asked_as_it_documents_and_split_characters_arrive_whole() {
    for api in Api::ALL {
        let wired = wired(api).await;
        wired
            .mock
            .says(&Said { words: "Un café 😀", ..adding(&[(Some("a"), "thé 😀")]) })
            .says(&saying("Voilà 🎉"));
        assert_eq!(wired.prompt().await.unwrap(), "Voilà 🎉", "{api:?}");
        wired.desk.assert_notes(["thé 😀"]).await;
        assert_eq!(*wired.tokens.lock().unwrap(), [(11, 7); 2], "{api:?}");

        let second = wired.mock.take_received().remove(1);
        let (path, header, key, instructions, schema) = match api {
            Api::OpenAi => (
                "/v1/chat/completions".to_owned(),
                "authorization",
                "Bearer canary-key",
                "/messages/0/content",
                "/tools/0/function/parameters",
            ),
            Api::Anthropic => (
                "/v1/messages".to_owned(),
                "x-api-key",
                "canary-key",
                "/system",
                "/tools/0/input_schema",
            ),
            Api::Gemini => (
                format!("/v1/models/{MODEL}:streamGenerateContent?alt=sse"),
                "x-goog-api-key",
                "canary-key",
                "/systemInstruction",
                "/tools/0/functionDeclarations/0",
            ),
        };
        assert_eq!((second.uri.to_string(), second.headers[header].to_str().unwrap()), (path, key));
        let body = &second.body;
        if api == Api::OpenAi {
            assert_eq!(
                json!([body["model"], body["reasoning_effort"]]),
                json!([format!("{MODEL}-medium"), null])
            );
        }
        assert!(
            body.pointer(instructions).is_some_and(|it| it.to_string().contains("Help.")),
            "{body}"
        );
        assert!(
            body.pointer(schema).is_some_and(|it| it.to_string().contains("\"words\"")),
            "{body}"
        );
        assert!(
            ["Un café 😀", "thé 😀", "Done."].iter().all(|text| body.to_string().contains(text)),
            "{body}"
        );
    }
}

#[tokio::test]
async fn calls_with_repeated_or_missing_ids_each_run_and_each_get_their_result() {
    for api in Api::ALL {
        let wired = wired(api).await;
        wired.mock.says(&adding(&[(Some("call_0"), "a"), (Some("call_0"), "b"), (None, "c")]));
        wired.mock.says(&adding(&[(Some("call_0"), "d")])).says(&saying("Done."));
        wired.prompt().await.unwrap();
        wired.desk.assert_notes(["a", "b", "c", "d"]).await;
        let body = wired.mock.take_received().remove(2).body;
        let (made, answered) = match api {
            Api::OpenAi => (under("id", &body["messages"]), under("tool_call_id", &body)),
            Api::Anthropic => (under("id", &body["messages"]), under("tool_use_id", &body)),
            Api::Gemini => ["functionCall", "functionResponse"]
                .map(|key| under(key, &body).iter().map(|it| it["name"].clone()).collect())
                .into(),
        };
        assert_eq!((made.len(), &made), (4, &answered), "{body}");
        assert!(
            api == Api::Gemini
                || made.iter().map(Value::to_string).collect::<BTreeSet<_>>().len() == 4
        );
    }
}

#[tokio::test]
async fn a_429_or_a_5xx_is_tried_again_and_nothing_else_is() {
    for api in Api::ALL {
        let wired = wired(api).await;
        wired.mock.fails(500, None).fails(429, Some("0")).says(&saying("At last."));
        assert_eq!(
            (wired.prompt().await.unwrap(), wired.mock.take_received().len()),
            ("At last.".into(), 3),
            "{api:?}"
        );
        for (status, retry_after, tries) in [(503, "0", 4), (429, "3600", 1), (401, "0", 1)] {
            (0..tries).fold(&wired.mock, |mock, _| mock.fails(status, Some(retry_after)));
            assert_cause(wired.prompt().await, &status.to_string());
            assert_eq!(wired.mock.take_received().len(), tries, "{api:?} {status}");
        }
    }
}

#[tokio::test]
async fn an_overload_in_the_stream_is_tried_again_only_before_the_first_word() {
    let (wired, error) = (
        wired(Api::Anthropic).await,
        json!({ "type": "error", "error": { "type": "overloaded_error" } }),
    );
    let overloaded_after = |events: usize| {
        [
            &Api::Anthropic.events(&saying("Hello"))[..events],
            &[format!("event: error\ndata: {error}\n\n")],
        ]
        .concat()
    };
    wired.mock.streams(overloaded_after(1)).streams(overloaded_after(3));
    assert_cause(wired.prompt().await, "overloaded");
    assert_eq!(wired.mock.take_received().len(), 2);
}

#[tokio::test]
async fn a_stream_that_just_stops_is_a_failure_and_none_of_its_calls_run() {
    for api in Api::ALL {
        let (wired, events) = (
            wired(api).await,
            api.events(&Said { words: "So far", ..adding(&[(Some("a"), "a"), (Some("b"), "b")]) }),
        );
        for sent in 0..events.len() {
            wired.mock.streams(events[..sent].to_vec());
            assert_cause(wired.prompt().await, "stopped before its end");
        }
        wired.desk.assert_notes([]).await;
    }
}

#[tokio::test]
async fn a_call_that_the_token_limit_cut_off_does_not_run() {
    for (api, whole, cut) in [
        (Api::OpenAi, "\"tool_calls\"}", "\"length\"}"),
        (Api::Anthropic, "\"tool_use\"}", "\"max_tokens\"}"),
    ] {
        let wired = wired(api).await;
        for arguments in ["", r#"{"words":"a"#] {
            let said = Said {
                calls: vec![(Some("a"), "list-notes", arguments.to_owned())],
                ..Said::default()
            };
            wired
                .mock
                .streams(api.events(&said).iter().map(|event| event.replace(whole, cut)).collect())
                .says(&saying("Hm."));
            wired.prompt().await.unwrap();
            assert!(
                wired.mock.take_received()[1].body.to_string().contains("not valid JSON"),
                "{api:?} {arguments}"
            );
        }
    }
}

#[tokio::test]
async fn a_gateway_that_closes_a_broken_reply_in_good_order_runs_none_of_it() {
    let wired = wired(Api::OpenAi).await;
    let call =
        json!({ "index": 0, "id": "a", "function": { "name": "list-notes", "arguments": "" } });
    for (reason, cause) in [(Value::Null, "stopped before its end"), (json!("error"), "ended with")]
    {
        let chunk =
            json!({ "choices": [{ "delta": { "tool_calls": [call] }, "finish_reason": reason }] });
        wired.mock.streams(vec![format!("data: {chunk}\n\ndata: [DONE]\n\n")]);
        assert_cause(wired.prompt().await, cause);
    }
    assert!(wired.desk.take_events().is_empty());
}

#[tokio::test]
async fn a_server_that_numbers_its_calls_from_one_has_each_run_once() {
    let wired = wired(Api::OpenAi).await;
    let call = json!({ "index": 1, "id": "a", "function": { "name": "add-note", "arguments": r#"{"words":"once"}"# } });
    let chunk = json!({ "choices": [{ "delta": { "tool_calls": [call] }, "finish_reason": "tool_calls" }] });
    wired.mock.streams(vec![format!("data: {chunk}\n\ndata: [DONE]\n\n")]).says(&saying("Done."));
    wired.prompt().await.unwrap();
    assert_eq!(wired.desk.take_events().len(), 1);
}

#[tokio::test]
async fn signed_reasoning_goes_back_to_its_provider() {
    for (api, key) in [(Api::Anthropic, "signature"), (Api::Gemini, "thoughtSignature")] {
        let wired = wired(api).await;
        wired
            .mock
            .says(&Said { reasoning: Some("Hmm."), ..adding(&[(Some("a"), "a")]) })
            .says(&saying("Done."));
        wired.prompt().await.unwrap();
        let body = wired.mock.take_received().remove(1).body;
        assert_eq!(under(key, &body), ["signed"], "{body}");
        assert!(
            api == Api::Gemini
                || body["messages"][1]["content"][0]
                    == json!({ "type": "thinking", "thinking": "Hmm.", "signature": "signed" }),
            "{body}"
        );
    }
}

#[tokio::test]
async fn two_calls_that_are_alike_in_all_but_their_index_both_run() {
    let wired = wired(Api::OpenAi).await;
    let call = (Some("call_0"), "list-notes", String::new());
    wired.mock.says(&Said { calls: vec![call; 2], ..Said::default() }).says(&saying("Done."));
    wired.prompt().await.unwrap();
    assert_eq!(wired.desk.take_events().len(), 2);
}

#[tokio::test]
async fn a_429_or_a_5xx_in_the_stream_is_tried_again_and_no_other_error_is() {
    let wired = wired(Api::OpenAi).await;
    for error in [json!({ "type": "server_error" }), json!({ "code": 429 }), json!({ "code": 400 })]
    {
        wired.mock.streams(vec![format!("data: {}\n\n", json!({ "error": error }))]);
    }
    assert_cause(wired.prompt().await, "400");
    assert_eq!(wired.mock.take_received().len(), 3);
}
