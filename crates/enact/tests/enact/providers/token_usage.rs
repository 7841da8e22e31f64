//! Tests that the tokens of a provider's reply are recorded, however that reply ends.

use enact::Builder;

use super::*;

async fn with_recording(api: Api, fallback: Option<Provider>) -> MockedDesk {
    let mock = Mock::start(api).await;
    let provider = mock.provider();
    let agent = move |_| {
        let agent = Agent::new("helper", provider.clone()).toolset("default");
        fallback.clone().into_iter().fold(agent, Agent::fallback)
    };

    let desk = assisted_with(agent, |it| it, Builder::record_token_usage).await;
    MockedDesk { desk, mock, usages: Arc::default() }
}

async fn totals(mocked: &MockedDesk) -> Vec<enact::agent::UsageTotals> {
    mocked.desk.actions().token_usage().totals().await.unwrap()
}

#[tokio::test]
async fn a_reply_that_cannot_be_used_is_counted() {
    for api in Api::ALL {
        let mocked = with_recording(api, None).await;
        mocked.mock.fails(400, None);
        mocked.prompt().await.unwrap_err();
        assert!(totals(&mocked).await.is_empty(), "{api:?}");

        mocked.mock.says(&saying(""));
        mocked.prompt().await.unwrap_err();
        let empty = totals(&mocked).await.remove(0);
        assert_eq!((empty.input_tokens, empty.estimated_replies), (11, 0), "{api:?}");

        let call = (None, "list-notes", "{}".to_owned());
        mocked.mock.says(&Said { calls: vec![call; 65], ..Said::default() });
        mocked.prompt().await.unwrap_err();
        assert_eq!(totals(&mocked).await[0].replies, 2, "{api:?}");
    }
}

#[tokio::test]
async fn a_reply_that_breaks_off_is_counted_for_its_own_model_with_the_input_that_was_reported() {
    let spare = Mock::start(Api::Gemini).await;
    let mocked = with_recording(Api::Anthropic, Some(spare.provider().model("spare"))).await;

    let long_call = calling("add-note", json!({ "words": "a".repeat(400) }));
    let frames = Api::Anthropic.whole(&long_call);
    mocked.mock.streams(frames[..frames.len() - 2].to_vec());
    spare.says(&saying("Done."));
    assert_eq!(mocked.prompt().await.unwrap(), "Done.");

    let [first, second] = totals(&mocked).await.try_into().unwrap();
    assert_eq!((first.input_tokens, first.estimated_replies), (11, 1));
    assert!(first.output_tokens > 100, "{first:?}");
    assert_eq!(
        (second.model.as_str(), second.input_tokens, second.output_tokens),
        ("spare", 11, 7)
    );
}

#[tokio::test]
async fn an_outage_costs_the_tenant_nothing() {
    let api = Api::ChatCompletions;
    let mocked = with_recording(api, None).await;

    mocked.mock.fails(429, Some("0")).fails(503, Some("0"));
    mocked.mock.streams(api.frames(&[json!({ "choices": [{ "finish_reason": "error" }] })]));
    mocked.mock.says(&saying("At last."));
    assert_eq!(mocked.prompt().await.unwrap(), "At last.");

    let [usage] = totals(&mocked).await.try_into().unwrap();
    assert_eq!((usage.replies, usage.input_tokens), (1, 11));
}

#[tokio::test]
async fn a_request_that_is_repeated_without_its_reasoning_is_counted_twice_if_it_was_answered() {
    let api = Api::ChatCompletions;
    let mocked = with_recording(api, None).await;

    mocked.mock.says(&Said { reasoning: Some("Hm."), ..calling("list-notes", json!({})) });
    mocked.mock.streams(api.frames(&[
        json!({ "choices": [{ "delta": { "reasoning": "Let me see." } }] }),
        json!({ "error": { "code": 400, "message": "Invalid signature" } }),
    ]));
    mocked.mock.says(&saying("Done."));
    assert_eq!(mocked.prompt().await.unwrap(), "Done.");

    let [usage] = totals(&mocked).await.try_into().unwrap();
    assert_eq!((usage.replies, usage.estimated_replies), (3, 1));
}
