//! Tests a tenant's own model, and the fallback for a model that is down.

use enact::agent::ModelChoice;

use super::formats::Ending;
use super::*;

/// Returns a desk whose model is on Anthropic, and the mock of its fallback, which is on Gemini.
async fn with_a_fallback() -> (MockedDesk, Mock) {
    let spare = Mock::start(Api::Gemini).await;
    let provider = spare.provider().model("spare");
    let agent = move |agent: Agent<Desk>| agent.fallback(provider.clone());
    (start_mocked_with(Api::Anthropic, |it| it, agent).await, spare)
}

#[tokio::test]
async fn the_fallback_finishes_a_turn_that_the_first_model_began_and_the_next_turn_returns() {
    for status in [529, 401, 404] {
        let (mocked, spare) = with_a_fallback().await;
        let with_reasoning = Said { reasoning: Some("Hm."), ..adding(&[(Some("aB3dE5gH7"), "a")]) };
        mocked.mock.says(&with_reasoning).fails(status, None);
        spare.says(&adding(&[(None, "b")])).says(&saying("Done."));

        assert_eq!(mocked.say("Go.").await.text(), "Done.");
        assert_eq!((mocked.mock.take_received().len(), spare.take_received().len()), (2, 2));
        mocked.desk.assert_notes(["a", "b"]).await;

        mocked.assert_next_turn_works().await;
        let models: Vec<_> =
            mocked.usages.lock().unwrap().iter().map(|it| it.model.clone()).collect();
        assert_eq!(models, ["canary-model", "spare", "spare", "canary-model"]);
    }
}

#[tokio::test]
async fn both_models_are_tried_again_if_both_have_failed() {
    let (mocked, spare) = with_a_fallback().await;
    mocked.mock.fails(503, Some("0")).says(&saying("Back."));
    spare.fails(401, None);

    assert_eq!(mocked.prompt().await.unwrap(), "Back.");
    assert!(spare.has_run_its_script());
}

#[tokio::test]
async fn the_fallback_is_not_asked_after_a_refusal_an_overflow_or_any_text() {
    let (mocked, spare) = with_a_fallback().await;
    let frames = Api::Anthropic.whole(&saying("Half of it"));
    mocked.mock.ends(&saying(""), Ending::Refused);
    mocked.mock.fails_with(400, json!({ "error": { "message": "Blocked by the content filter" } }));
    mocked.mock.fails_with(400, json!({ "error": { "message": "prompt is too long" } }));
    mocked.mock.streams(frames[..frames.len() - 2].to_vec());

    for _ in 0..4 {
        mocked.prompt().await.unwrap_err();
    }
    assert!(mocked.mock.has_run_its_script() && spare.take_received().is_empty());
}

#[tokio::test]
async fn a_tenant_with_its_own_key_never_reaches_the_apps_model_or_fallback() {
    let own = Mock::start(Api::Responses).await;
    let spare = Mock::start(Api::Gemini).await;
    let (own_provider, spare_provider) = (own.provider(), spare.provider());

    let agent = move |agent: Agent<Desk>| {
        let provider = own_provider.clone();
        agent.fallback(spare_provider.clone()).model_from(move |cx| {
            let provider = provider.clone();
            async move {
                enact::allow_if(cx.user()?.id != VIEWER.id)?;
                let has_a_key = cx.tenant()?.id == GLOBEX;
                Ok(has_a_key.then(|| ModelChoice::new(provider.model("theirs").key("globex-key"))))
            }
        })
    };
    let mocked = start_mocked_with(Api::Anthropic, |it| it, agent).await;
    let globex = mocked.desk.tab(EDITOR).at("/teams/globex/copilot");

    own.says(&saying("Ours.")).fails(401, None);
    assert_eq!(globex.say("Hi.").await.parts().text(), "Ours.");
    error_text(&globex.say("Hi.").await.parts());
    assert_eq!(mocked.desk.tab(VIEWER).say("Hi.").await.status, 403);

    let request = own.take_received().remove(0);
    assert_eq!(request.headers["authorization"], "Bearer globex-key");
    assert_eq!(request.body["model"], "theirs");
    assert!(mocked.mock.take_received().is_empty() && spare.take_received().is_empty());

    mocked.assert_next_turn_works().await;
    assert!(own.take_received().is_empty());
}

#[tokio::test]
async fn check_model_tests_the_fallback_by_itself() {
    let (mocked, spare) = with_a_fallback().await;
    mocked.mock.fails(401, None);
    spare.fails(404, None);

    let output = mocked.desk.shell("check-model").await;
    let (first, second) = output.stdout.split_once("The fallback spare:").unwrap();
    assert!(first.contains("401") && second.contains("404"), "{output:?}");
}
