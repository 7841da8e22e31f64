//! Tests how a turn ends, what the user and the log are told, and which failures are retried.

use std::time::Duration;

use axum::body::Body;
use axum::http::StatusCode;
use futures_util::stream;

use super::formats::Ending;
use super::*;
use crate::log::Log;

#[tokio::test]
async fn the_token_limit_is_an_error_that_the_user_can_read_and_the_text_stays() {
    for api in Api::ALL {
        let mocked = start_mocked(api).await;
        let log = Log::at(tracing::Level::WARN);

        for words in ["", "It begins"] {
            mocked.mock.ends(&Said { reasoning: Some("Hm."), ..saying(words) }, Ending::TokenLimit);
            let parts = mocked.say("Tell me.").await;
            assert!(error_text(&parts).contains("length limit"), "{api:?}");
            assert_eq!(parts.text(), words);
            log.assert_has(&["ERROR", "token limit"]);
        }
        assert!(mocked.assert_next_turn_works().await.contains("It begins"));
    }
}

#[tokio::test]
async fn a_refused_turn_runs_no_call_and_is_not_sent_again() {
    for api in Api::ALL {
        let mocked = start_mocked(api).await;
        let log = Log::at(tracing::Level::WARN);
        mocked.mock.says(&saying("Hello."));
        mocked.say("An earlier message.").await;

        for said in [saying(""), Said { words: "canary-begun", ..adding(&[(Some("a"), "a")]) }] {
            mocked.mock.ends(&said, Ending::Refused);
            assert!(error_text(&mocked.say("canary-refused").await).contains("would not answer"));
            log.assert_has(&["ERROR", "refused"]);
        }
        mocked.desk.assert_notes([]).await;

        let next = mocked.assert_next_turn_works().await;
        assert!(next.contains("An earlier message.") && !next.contains("canary-refused"), "{next}");
        assert!(mocked.desk.tab(EDITOR).reload().await.text().contains("canary-refused"));
    }
}

#[tokio::test]
async fn of_a_refused_turn_the_model_later_reads_only_which_writes_it_made() {
    let mocked = start_mocked(Api::ChatCompletions).await;
    mocked.mock.says(&calling("add-note", json!({ "words": "canary" })));
    mocked.mock.ends(&saying(""), Ending::Refused);
    error_text(&mocked.say("canary").await);

    mocked.mock.says(&saying("Hello."));
    mocked.say("Hi.").await;
    let messages = mocked.mock.last_body()["messages"].to_string();
    assert!(messages.contains("add-note") && !messages.contains("canary"), "{messages}");
}

#[tokio::test]
async fn after_three_refusals_in_a_row_the_model_starts_afresh() {
    let mocked = start_mocked(Api::ChatCompletions).await;
    mocked.mock.says(&saying("canary-earlier"));
    mocked.say("Hi.").await;

    for _ in 0..3 {
        mocked.mock.fails_with(403, json!({ "error": { "message": "Your input was flagged." } }));
        assert!(error_text(&mocked.say("Hi.").await).contains("would not answer"));
        assert!(mocked.mock.last_body().to_string().contains("canary-earlier"));
    }
    for _ in 0..2 {
        assert!(!mocked.assert_next_turn_works().await.contains("canary-earlier"));
    }
}

#[tokio::test]
async fn every_form_of_a_providers_refusal_is_recognised() {
    let stream = |event: Value| (200, format!("data: {event}\n\n"));
    let content = json!([{ "type": "refusal", "refusal": "No." }]);
    let response =
        json!({ "status": "completed", "output": [{ "type": "message", "content": content }] });

    for (api, (status, body)) in [
        (
            Api::ChatCompletions,
            stream(
                json!({ "choices": [{ "delta": { "refusal": "No." }, "finish_reason": "stop" }] }),
            ),
        ),
        (Api::ChatCompletions, (400, json!({ "error": { "code": "content_filter" } }).to_string())),
        (Api::Responses, stream(json!({ "type": "response.completed", "response": response }))),
        (
            Api::Responses,
            stream(
                json!({ "type": "response.failed", "response": { "error": { "code": "invalid_prompt" } } }),
            ),
        ),
        (Api::Gemini, stream(json!({ "promptFeedback": { "blockReason": "OTHER" } }))),
        (Api::Gemini, stream(json!({ "candidates": [{ "finishReason": "RECITATION" }] }))),
    ] {
        let mocked = start_mocked(api).await;
        mocked.mock.responds((StatusCode::from_u16(status).unwrap(), body.clone()));
        assert!(error_text(&mocked.say("canary-refused").await).contains("would not"), "{body}");
        assert!(!mocked.assert_next_turn_works().await.contains("canary-refused"));
    }
}

#[tokio::test]
async fn an_empty_reply_to_the_user_is_an_error_but_one_after_a_call_is_not() {
    for api in Api::ALL {
        let mocked = start_mocked(api).await;
        mocked.mock.says(&saying(""));
        assert!(error_text(&mocked.say("Hi.").await).contains("could not finish"), "{api:?}");

        mocked.mock.says(&calling("list-notes", json!({}))).says(&saying(""));
        assert!(mocked.say("Look.").await.types().ends_with("finish"), "{api:?}");
        mocked.assert_next_turn_works().await;
    }
}

#[tokio::test]
async fn a_transient_status_is_retried_and_no_other_is() {
    for api in Api::ALL {
        let mocked = start_mocked(api).await;
        for status in [408, 409, 429, 500, 529] {
            mocked.mock.fails(status, Some("0")).says(&saying("At last."));
            assert_eq!(mocked.prompt().await.unwrap(), "At last.", "{api:?} {status}");
        }
        mocked.mock.take_received();

        for (status, retry_after, tries) in [(503, "0", 4), (401, "0", 1), (400, "0", 1)] {
            (0..tries).fold(&mocked.mock, |mock, _| mock.fails(status, Some(retry_after)));
            assert_cause(mocked.prompt().await, &status.to_string());
            assert_eq!(mocked.mock.take_received().len(), tries, "{api:?} {status}");
        }
    }
}

/// A wait of more than 30 seconds ends the turn immediately, which proves that it was parsed.
#[tokio::test]
async fn the_wait_that_a_provider_asks_for_is_read_in_every_form() {
    let mocked = start_mocked(Api::Gemini).await;
    let google = |delay: &str| {
        let details =
            json!([{ "@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay }]);
        json!({ "error": { "code": 429, "status": "RESOURCE_EXHAUSTED", "details": details } })
    };
    let busy = StatusCode::TOO_MANY_REQUESTS;

    mocked.mock.fails(429, Some("3600")).fails(429, Some("30.5"));
    mocked.mock.fails(503, Some("Fri, 31 Dec 2100 23:59:59 GMT"));
    mocked.mock.responds((busy, [("retry-after-ms", "31000"), ("retry-after", "0")]));
    mocked.mock.fails_with(429, google("31.5s")).fails_with(429, json!([google("59s")]));
    mocked.mock.responds(format!("data: {}\n\n", google("59s")));
    mocked.mock.fails_with(429, json!({ "error": { "code": "insufficient_quota" } }));
    mocked.mock.responds((busy, [("x-should-retry", "false")]));
    while !mocked.mock.has_run_its_script() {
        assert!(mocked.prompt().await.is_err());
        assert_eq!(mocked.mock.take_received().len(), 1);
    }

    let log = Log::at(tracing::Level::WARN);
    mocked.mock.fails_with(429, google("0.025s")).says(&saying("At last."));
    assert_eq!(mocked.prompt().await.unwrap(), "At last.");
    log.assert_has(&["asking the model again", "RESOURCE_EXHAUSTED", "wait=25ms"]);
}

#[tokio::test]
async fn a_broken_connection_or_stream_is_retried_before_any_text_has_arrived() {
    let begun_call = Api::ChatCompletions.whole(&adding(&[(Some("a"), "never")]))[..3].to_vec();
    let event = |event: Value| format!("data: {event}\n\n");
    let scripts: [&dyn Fn(&Mock) -> &Mock; 10] = [
        &|mock| mock.responds(Body::from_stream(stream::iter([Err::<String, _>(std::fmt::Error)]))),
        &|mock| mock.responds(""),
        &|mock| mock.responds(event(json!({ "choices": [{ "delta": { "content": "\n\n" } }] }))),
        &|mock| mock.fails_with(400, json!({ "error": { "code": "tool_use_failed" } })),
        &|mock| mock.streams(begun_call.clone()),
        &|mock| mock.hangs_after(&begun_call),
        &|mock| mock.responds("<html>Bad gateway</html>"),
        &|mock| mock.responds(event(json!({ "error": { "type": "server_error" } }))),
        &|mock| mock.responds(event(json!({ "error": "upstream timed out" }))),
        &|mock| mock.responds(event(json!({ "choices": [{ "finish_reason": "error" }] }))),
    ];

    let turns = scripts.into_iter().map(async |script| {
        let impatient = |provider: Provider| provider.read_timeout(Duration::from_secs(3));
        let mocked = start_mocked_with(Api::ChatCompletions, impatient, |agent| agent).await;
        script(&mocked.mock).says(&saying("At last."));
        assert_eq!(mocked.prompt().await.unwrap().trim(), "At last.");
        mocked.desk.assert_notes([]).await;
    });
    futures_util::future::join_all(turns).await;
}

#[tokio::test]
async fn an_error_in_the_stream_is_not_retried_after_text_has_arrived_or_if_it_would_recur() {
    let mocked = start_mocked(Api::Anthropic).await;
    let error_after = |frames: usize, kind: &str| {
        let error = json!({ "type": "error", "error": { "type": kind } });
        let begun = Api::Anthropic.whole(&saying("Hello"))[..frames].concat();
        format!("{begun}event: error\ndata: {error}\n\n")
    };

    mocked.mock.responds(error_after(1, "overloaded_error"));
    mocked.mock.responds(error_after(3, "overloaded_error"));
    assert_cause(mocked.prompt().await, "overloaded");
    assert_eq!(mocked.mock.take_received().len(), 2);

    mocked.mock.responds(error_after(1, "invalid_request_error"));
    assert_cause(mocked.prompt().await, "invalid_request_error");
    assert_eq!(mocked.mock.take_received().len(), 1);
}

#[tokio::test]
async fn the_log_has_the_providers_own_error_without_the_key_and_the_user_has_neither() {
    let mocked = start_mocked(Api::Responses).await;
    let log = Log::at(tracing::Level::WARN);

    for (status, message, advice) in [
        (401, "Incorrect API key provided: canary-key", "check the API key"),
        (404, "The model `typo` does not exist", "check the model's name"),
    ] {
        mocked.mock.fails_with(status, json!({ "error": { "message": message } }));
        assert_eq!(
            error_text(&mocked.say("Hi.").await),
            "The assistant could not finish. Try again."
        );

        let logged = log.take();
        assert!(logged.contains(&message[..20]) && logged.contains(advice), "{logged}");
        assert!(!logged.contains("canary-key"), "{logged}");
    }
}
