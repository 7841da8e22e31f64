//! Tests the requests that Enact sends to each provider.

use std::collections::BTreeSet;

use enact::agent::ReasoningEffort;

use super::formats::MODEL;
use super::*;

fn thinking(said: Said) -> Said {
    Said { reasoning: Some("Let me think."), ..said }
}

#[tokio::test]
async fn each_provider_is_asked_as_it_documents_and_split_characters_arrive_whole() {
    for api in Api::ALL {
        let mocked = start_mocked(api).await;
        mocked
            .mock
            .says(&Said { words: "Un café 😀", ..adding(&[(Some("aB3dE5gH7"), "thé 😀")]) });
        mocked.mock.streams(api.whole(&saying("Voilà 🎉")));
        assert_eq!(mocked.prompt().await.unwrap(), "Voilà 🎉", "{api:?}");
        mocked.desk.assert_notes(["thé 😀"]).await;

        let bearer = ("authorization", "Bearer canary-key");
        let gemini_path = format!("/v1/models/{MODEL}:streamGenerateContent?alt=sse");
        let (path, (header, key), instructions) = match api {
            Api::ChatCompletions => ("/v1/chat/completions", bearer, "/messages/0/content"),
            Api::Responses => ("/v1/responses", bearer, "/instructions"),
            Api::Anthropic => ("/v1/messages", ("x-api-key", "canary-key"), "/system/0/text"),
            Api::Gemini => {
                (&*gemini_path, ("x-goog-api-key", "canary-key"), "/systemInstruction/parts/0/text")
            }
        };
        let second = mocked.mock.take_received().remove(1);
        assert_eq!(second.uri.to_string(), path);
        assert_eq!(second.headers[header], key);

        let body = &second.body;
        assert!(body.pointer(instructions).unwrap().as_str().unwrap().starts_with("Help."));
        assert!(body["tools"].to_string().contains("\"words\""), "{body}");
        for text in ["Un café 😀", "thé 😀", "Done."] {
            assert!(body.to_string().contains(text), "{body}");
        }
    }
}

#[tokio::test]
async fn usage_includes_the_tokens_that_the_cache_read_and_wrote() {
    for (api, written) in Api::ALL.into_iter().zip([0, 2, 2, 0]) {
        let mocked = start_mocked(api).await;
        mocked.mock.says(&saying("Hello."));
        mocked.prompt().await.unwrap();

        let usage = mocked.usages.lock().unwrap().remove(0);
        let totals = (usage.input_tokens, usage.output_tokens);
        let cached = (usage.cache_read_tokens, usage.cache_write_tokens);
        assert_eq!((totals, cached), ((11, 7), (5, written)), "{api:?}");
    }
}

#[tokio::test]
async fn each_setting_has_the_name_that_its_api_knows() {
    for api in Api::ALL {
        let configure =
            |provider: Provider| provider.max_tokens(99).reasoning_effort(ReasoningEffort::Low);
        let mocked = start_mocked_with(api, configure, |agent| agent).await;
        mocked.mock.says(&saying("Hello."));
        mocked.prompt().await.unwrap();

        let (tokens, effort, level) = match api {
            Api::ChatCompletions => ("/max_tokens", "/reasoning_effort", "low"),
            Api::Responses => ("/max_output_tokens", "/reasoning/effort", "low"),
            Api::Anthropic => ("/max_tokens", "/output_config/effort", "low"),
            Api::Gemini => (
                "/generationConfig/maxOutputTokens",
                "/generationConfig/thinkingConfig/thinkingLevel",
                "LOW",
            ),
        };
        let body = mocked.mock.last_body();
        assert_eq!(json!([body.pointer(tokens), body.pointer(effort)]), json!([99, level]));
    }
}

#[tokio::test]
async fn openai_gets_the_responses_api_and_a_gateway_keeps_chat_completions() {
    for provider in [
        Provider::openai(MODEL),
        Provider::openai(MODEL).url("https://eu.api.openai.com/v1"),
        Provider::openai(MODEL).responses_api().url("https://gateway.test/v1"),
    ] {
        assert!(format!("{provider:?}").contains("Responses"), "{provider:?}");
    }

    let mock = Mock::start(Api::ChatCompletions).await;
    let through_a_gateway = Provider::openai("gpt-5").url(&mock.url).key("k").max_tokens(99);
    let mocked =
        start_mocked_with(Api::ChatCompletions, |_| through_a_gateway, |agent| agent).await;
    mock.says(&saying("Hello."));
    mocked.prompt().await.unwrap();

    let request = mock.take_received().remove(0);
    assert_eq!(request.uri.path(), "/v1/chat/completions");
    assert_eq!(request.body["max_completion_tokens"], 99);
}

#[tokio::test]
async fn a_base_url_works_as_users_paste_it() {
    let mock = Mock::start(Api::ChatCompletions).await;
    for (rest, expected) in [
        ("/ \n", "/v1/chat/completions"),
        ("/chat/completions", "/v1/chat/completions"),
        ("/?api-version=1", "/v1/chat/completions?api-version=1"),
    ] {
        let url = format!(" {}{rest}", mock.url);
        let mocked =
            start_mocked_with(Api::ChatCompletions, |it| it.url(&url), |agent| agent).await;
        mock.says(&saying("Hello."));
        mocked.prompt().await.unwrap();
        assert_eq!(mock.take_received()[0].uri, expected);
    }

    let mocked =
        start_mocked_with(Api::ChatCompletions, |it| it.url("localhost:1/v1"), |it| it).await;
    assert_cause(mocked.prompt().await, "must start with http://");
}

#[tokio::test]
async fn the_key_does_not_follow_a_redirect_to_another_server() {
    let (mocked, elsewhere) =
        (start_mocked(Api::Anthropic).await, Mock::start(Api::Anthropic).await);
    mocked.mock.responds(axum::response::Redirect::temporary(&elsewhere.url));
    assert_cause(mocked.prompt().await, "307");
    assert!(elsewhere.take_received().is_empty());

    mocked.mock.responds(axum::response::Redirect::temporary("/moved")).says(&saying("Here."));
    assert_eq!(mocked.prompt().await.unwrap(), "Here.");
}

#[tokio::test]
async fn a_providers_own_call_id_goes_back_and_a_reused_or_missing_one_is_replaced_in_its_shape() {
    for api in Api::ALL {
        let (mocked, id) = (start_mocked(api).await, Some("aB3dE5gH7"));
        mocked.mock.says(&adding(&[(id, "a"), (id, "b"), (None, "c")]));
        mocked.mock.says(&adding(&[(id, "d")])).says(&saying("Done."));
        mocked.prompt().await.unwrap();
        mocked.desk.assert_notes(["a", "b", "c", "d"]).await;

        let body = mocked.mock.last_body();
        let answered = match api {
            Api::ChatCompletions => under("tool_call_id", &body),
            Api::Responses => under("call_id", &body),
            Api::Anthropic => under("tool_use_id", &body),
            Api::Gemini => under("id", &json!(under("functionResponse", &body))),
        };
        let distinct: BTreeSet<_> = answered.iter().map(Value::to_string).collect();
        assert_eq!(answered[0], "aB3dE5gH7", "{body}");
        assert_eq!(distinct.len(), if api == Api::Gemini { 3 } else { 4 }, "{body}");
    }
}

/// llama.cpp issues ids of 32 characters, which its own templates for Mistral reject.
#[tokio::test]
async fn a_server_that_rejects_its_own_call_ids_gets_short_ones_from_then_on() {
    let (mocked, id) =
        (start_mocked(Api::ChatCompletions).await, Some("fAIsKtCxJzjH1VyqcOaldJKuZhHH2h7V"));
    mocked.mock.says(&adding(&[(id, "a")])).says(&adding(&[(id, "b")])).says(&saying("Done."));
    assert_eq!(mocked.say("Add two.").await.text(), "Done.");
    assert_eq!(mocked.mock.take_broken_rules().len(), 1);
    mocked.assert_next_turn_works().await;
}

#[tokio::test]
async fn reasoning_goes_back_to_its_provider_unchanged_in_later_steps_and_turns() {
    for api in Api::ALL {
        let mocked = start_mocked(api).await;
        let first = Said { words: "One moment.", ..calling("list-notes", json!({})) };
        mocked.mock.says(&thinking(first)).says(&thinking(saying("None.")));
        mocked.say("Any notes?").await;
        mocked.mock.says(&saying("Hello."));
        mocked.say("Hi.").await;

        // The mock has checked each signature.
        let body = mocked.mock.last_body();
        let sent_back = match api {
            Api::ChatCompletions => under("reasoning_content", &body),
            Api::Responses => under("encrypted_content", &body),
            Api::Anthropic => under("thinking", &body),
            Api::Gemini => under("thoughtSignature", &body),
        };
        assert_eq!(sent_back.len(), 2, "{body}");
        for value in sent_back.iter().map(|it| it.as_str().unwrap()) {
            let is_unchanged = match api {
                Api::Gemini => value != "skip_thought_signature_validator",
                _ => value.ends_with("Let me think."),
            };
            assert!(is_unchanged, "{body}");
        }
        assert!(api != Api::Responses || under("phase", &body) == ["commentary"; 2], "{body}");
    }
}

#[tokio::test]
async fn a_gateways_reasoning_blocks_and_a_calls_signature_go_back() {
    let mocked = start_mocked(Api::ChatCompletions).await;
    let extra = json!({ "google": { "thought_signature": "opaque" } });
    let call = json!({ "id": "aB3dE5gH7", "extra_content": extra, "function": { "name": "list-notes", "arguments": "{}" } });
    let encrypted = json!({ "type": "reasoning.encrypted", "data": "abc", "index": 0 });
    let deltas = [
        json!({ "reasoning": "Let ", "reasoning_details": [{ "type": "reasoning.text", "text": "Let ", "index": 0 }] }),
        json!({ "reasoning": "me.", "reasoning_details": [{ "type": "reasoning.text", "text": "me.", "index": 0 }] }),
        json!({ "reasoning_details": [{ "type": "reasoning.text", "signature": "signed", "index": 0 }] }),
        json!({ "reasoning_details": [encrypted, encrypted], "tool_calls": [call] }),
    ];
    let events = deltas.map(|delta| json!({ "choices": [{ "delta": delta }] }));
    mocked.mock.streams(Api::ChatCompletions.frames(&events)).says(&saying("Done."));
    mocked.prompt().await.unwrap();

    let message = &mocked.mock.last_body()["messages"][2];
    let text =
        json!({ "type": "reasoning.text", "text": "Let me.", "index": 0, "signature": "signed" });
    assert_eq!(message["reasoning"], "Let me.");
    assert_eq!(message["reasoning_details"], json!([text, encrypted, encrypted]));
    assert_eq!(message["tool_calls"][0]["extra_content"], extra);
}

#[tokio::test]
async fn mistrals_thinking_goes_back_as_a_chunk_of_the_content() {
    let mocked = start_mocked(Api::ChatCompletions).await;
    let chunk =
        |text: &str| json!({ "type": "thinking", "thinking": [{ "type": "text", "text": text }] });
    let mut frames = Api::ChatCompletions.whole(&calling("list-notes", json!({})));
    for piece in ["me.", "Let "] {
        let event = json!({ "choices": [{ "delta": { "content": [chunk(piece)] } }] });
        frames.insert(0, format!("data: {event}\n\n"));
    }
    mocked.mock.streams(frames).says(&saying("Done."));
    mocked.prompt().await.unwrap();
    assert_eq!(mocked.mock.last_body()["messages"][2]["content"], json!([chunk("Let me.")]));
}

#[tokio::test]
async fn a_server_that_does_not_take_its_reasoning_back_is_not_sent_it_again() {
    let mocked = start_mocked(Api::ChatCompletions).await;
    let error = json!({ "error": { "message": "property 'reasoning_content' is unsupported" } });
    mocked.mock.says(&thinking(saying("One."))).fails_with(400, error);
    mocked.mock.says(&thinking(saying("Two.")));
    mocked.say("Hi.").await;
    assert_eq!(mocked.say("Hi.").await.text(), "Two.");
    assert!(!mocked.assert_next_turn_works().await.contains("reasoning_content"));
}

#[tokio::test]
async fn another_model_gets_the_conversation_without_the_first_ones_ids_or_reasoning() {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use enact::agent::{Model, Prompt, Reply, Words};

    /// A model that switches to the next provider after every two requests.
    struct Rotating(Vec<Provider>, AtomicUsize);

    impl Model for Rotating {
        async fn reply(&self, prompt: &Prompt, words: &mut Words) -> enact::Result<Reply> {
            self.0[self.1.fetch_add(1, Ordering::Relaxed) / 2].reply(prompt, words).await
        }
    }

    let apis = Api::ALL.into_iter().chain([Api::ChatCompletions]);
    let mocks = futures_util::future::join_all(apis.map(Mock::start)).await;
    let providers: Vec<_> = mocks.iter().map(Mock::provider).collect();
    let agent =
        move |_| Agent::new("helper", Rotating(providers.clone(), 0.into())).toolset("default");
    let desk = assisted_with(agent, |copilot| copilot, |builder| builder).await;

    for mock in &mocks {
        mock.says(&thinking(calling("list-notes", json!({})))).says(&thinking(saying("None.")));
        assert_eq!(desk.tab(EDITOR).say("Any notes?").await.parts().text(), "None.");
        let first = mock.take_received().remove(0).body.to_string();
        assert!(!first.contains("Let me think.") && !first.contains("aB3dE5gH7"), "{first}");
    }
}

#[tokio::test]
async fn anthropics_thinking_is_left_out_for_good_once_the_prefix_has_changed() {
    let mocked = start_mocked(Api::Anthropic).await;
    let mut blocks_sent = Vec::new();
    for path in ["/", "/", "/settings", "/settings", "/", "/"] {
        let mut body = words("Hi.");
        body["page"] = json!({ "path": path });
        mocked.mock.says(&thinking(saying("Hello.")));
        assert_eq!(mocked.desk.tab(EDITOR).post(body).await.parts().text(), "Hello.");
        blocks_sent.push(under("signature", &mocked.mock.last_body()).len());
    }
    assert_eq!(blocks_sent, [0, 1, 0, 1, 0, 1]);
}

#[tokio::test]
async fn a_signature_that_the_provider_no_longer_accepts_is_left_out() {
    for api in [Api::Responses, Api::Gemini] {
        let mocked = start_mocked(api).await;
        mocked.mock.says(&thinking(calling("list-notes", json!({})))).says(&saying("None."));
        mocked.say("Any notes?").await;

        mocked.mock.forget_signatures();
        mocked.mock.says(&thinking(saying("Hello.")));
        assert_eq!(mocked.say("Hi.").await.text(), "Hello.", "{api:?}");
        assert_eq!(mocked.mock.take_broken_rules().len(), 1);
        assert!(mocked.assert_next_turn_works().await.contains("Any notes?"));
    }
}

#[tokio::test]
async fn each_request_starts_with_the_one_before_so_that_it_can_be_cached() {
    for api in Api::ALL {
        let mocked = start_mocked(api).await;
        let list = thinking(calling("list-notes", json!({})));
        mocked.mock.says(&list).says(&list).fails(400, None).says(&list).says(&saying("None."));
        mocked.say("Any notes?").await;
        mocked.say("Try again.").await;

        let marker = r#","cache_control":{"type":"ephemeral"}"#;
        let requests = mocked.mock.take_received();
        let prefixes = requests.iter().map(|request| {
            let body = &request.body;
            let markers = body.to_string().matches(marker).count();
            assert_eq!(markers, if api == Api::Anthropic { 3 } else { 0 }, "{body}");
            assert!(body["prompt_cache_options"].is_null());

            let names = ["tools", "system", "instructions", "messages", "input", "contents"];
            let prefix: Value = names.iter().filter_map(|name| body.get(name).cloned()).collect();
            prefix.to_string().replace(marker, "").trim_end_matches(']').to_owned()
        });
        for pair in prefixes.collect::<Vec<_>>().windows(2) {
            assert!(pair[1].starts_with(&pair[0]), "{api:?}\n{}\n{}", pair[0], pair[1]);
        }
    }
}
