//! Tests how attached images and PDFs are sent to each provider.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::*;
use crate::attachments::{PDF, PNG};

async fn with_attachments(api: Api, configure: fn(Provider) -> Provider) -> MockedDesk {
    let mock = Mock::start(api).await;
    let provider = configure(mock.provider());
    let agent =
        move |_| Agent::new("helper", provider.clone()).summarize_history().history_turns(2);

    let desk = assisted_with(agent, Copilot::attachments, |it| it).await;
    MockedDesk { desk, mock, usages: Arc::default() }
}

/// Starts an app whose agent sends all the earlier turns, and no summary.
async fn with_long_history() -> MockedDesk {
    let mock = Mock::start(Api::Anthropic).await;
    let provider = mock.provider();
    let agent = move |_| Agent::new("helper", provider.clone());

    let desk = assisted_with(agent, Copilot::attachments, |it| it).await;
    MockedDesk { desk, mock, usages: Arc::default() }
}

#[tokio::test]
async fn each_provider_gets_files_in_its_own_format_and_accepts_the_summary_that_replaces_them() {
    let [png, pdf] = [PNG, PDF].map(|bytes| BASE64_STANDARD.encode(bytes));
    let [png_url, pdf_url] =
        [format!("data:image/png;base64,{png}"), format!("data:application/pdf;base64,{pdf}")];

    for api in Api::ALL {
        let mocked =
            with_attachments(api, |it| it.media_types(["image/png", "application/pdf"])).await;
        mocked.mock.says(&Said { reasoning: Some("Hm."), ..saying("Seen.") });
        let message = with_files("", [file("a.png", "", PNG), file("b", "", PDF)]);
        assert_eq!(mocked.desk.tab(EDITOR).post(message).await.parts().text(), "Seen.");

        let (content, expected) = match api {
            Api::ChatCompletions => (
                "/messages/1/content",
                [("/0/image_url/url", &png_url), ("/1/file/file_data", &pdf_url)],
            ),
            Api::Responses => {
                ("/input/0/content", [("/0/image_url", &png_url), ("/1/file_data", &pdf_url)])
            }
            Api::Anthropic => {
                ("/messages/0/content", [("/0/source/data", &png), ("/1/source/data", &pdf)])
            }
            Api::Gemini => {
                ("/contents/0/parts", [("/0/inlineData/data", &png), ("/1/inlineData/data", &pdf)])
            }
        };
        let body = mocked.mock.last_body();
        for (pointer, value) in expected {
            assert_eq!(body.pointer(&format!("{content}{pointer}")), Some(&json!(value)), "{body}");
        }

        assert!(mocked.assert_next_turn_works().await.contains(&png));
        mocked.assert_next_turn_works().await;
        mocked.mock.says(&saying("canary-summary"));
        let request = mocked.assert_next_turn_works().await;
        assert!(request.contains("canary-summary") && !request.contains(&png), "{request}");
    }
}

#[tokio::test]
async fn each_provider_accepts_by_default_only_the_types_that_it_documents() {
    for (api, expected) in [
        (Api::ChatCompletions, "text/*"),
        (Api::Responses, "image/png image/jpeg image/gif image/webp application/pdf text/*"),
        (Api::Anthropic, "image/png image/jpeg image/gif image/webp application/pdf text/*"),
        (Api::Gemini, "image/png image/jpeg image/webp application/pdf text/*"),
    ] {
        let mocked = with_attachments(api, |it| it).await;
        let transcript = mocked.desk.tab(EDITOR).send("GET", "?details=true").await.json;
        assert_eq!(
            transcript["attachments"]["media_types"],
            expected.split(' ').collect::<Value>()
        );
    }
}

#[tokio::test]
async fn a_file_that_the_provider_rejects_is_blamed_and_not_sent_again() {
    let mock = Mock::start(Api::Anthropic).await;
    let provider = mock.provider();
    let agent = move |_| Agent::new("helper", provider.clone()).fallback(provider.clone());
    let desk = assisted_with(agent, Copilot::attachments, |it| it).await;
    let mocked = MockedDesk { desk, mock, usages: Arc::default() };
    mocked.mock.fails_with(400, json!({ "error": { "message": "Could not process image" } }));

    let failed = mocked.desk.tab(EDITOR).post(with_files("Look.", [file("a.png", "", PNG)])).await;
    assert!(error_text(&failed.parts()).contains("attached files"));
    assert_eq!(mocked.mock.take_received().len(), 1, "the fallback was asked");

    let request = mocked.assert_next_turn_works().await;
    assert!(request.contains("no longer shown") && !request.contains("base64"), "{request}");
}

#[tokio::test]
async fn an_outage_is_not_blamed_on_a_file() {
    for (status, attempts) in [(500, 4), (403, 1)] {
        let mocked = with_attachments(Api::Anthropic, |it| it).await;
        for _ in 0..attempts {
            mocked.mock.fails(status, Some("0"));
        }

        let message = with_files("Look.", [file("a.png", "", PNG)]);
        let failed = mocked.desk.tab(EDITOR).post(message).await.parts();
        assert!(!error_text(&failed).contains("attached files"), "{status}");
        assert!(mocked.assert_next_turn_works().await.contains("base64"), "{status}");
    }
}

#[tokio::test]
async fn a_file_that_fails_in_two_turns_is_left_out_before_any_history() {
    let mocked = with_long_history().await;
    mocked.mock.says(&saying("canary-answer"));
    mocked.say("Hi.").await;

    mocked.mock.fails(403, None);
    mocked.desk.tab(EDITOR).post(with_files("Look.", [file("a.png", "", PNG)])).await.parts();
    mocked.mock.fails(403, None);

    for _ in 0..2 {
        let request = mocked.assert_next_turn_works().await;
        assert!(request.contains("canary-answer") && request.contains("no longer shown"));
        assert!(!request.contains("base64"), "{request}");
    }
}

#[tokio::test]
async fn a_file_is_sent_again_if_leaving_it_out_has_not_helped() {
    let mocked = with_long_history().await;
    mocked.mock.fails(403, None);
    mocked.desk.tab(EDITOR).post(with_files("Look.", [file("a.png", "", PNG)])).await.parts();

    // The second turn is tried with everything, without the file, and without the first turn.
    mocked.mock.fails(403, None).fails(403, None).fails(403, None);
    assert!(!error_text(&mocked.say("Hello?").await).is_empty());
    assert!(mocked.mock.has_run_its_script());

    assert!(mocked.assert_next_turn_works().await.contains("base64"));
}

#[tokio::test]
async fn a_llama_cpp_server_that_cannot_read_images_is_not_asked_again() {
    let mocked = with_attachments(Api::ChatCompletions, |it| it.media_types(["image/png"])).await;
    let message = "image input is not supported by this server";
    mocked.mock.fails_with(500, json!({ "error": { "message": message, "type": "server_error" } }));

    let failed = mocked.desk.tab(EDITOR).post(with_files("Look.", [file("a.png", "", PNG)])).await;
    assert!(error_text(&failed.parts()).contains("attached files"));
    assert_eq!(mocked.mock.take_received().len(), 1);
}

#[tokio::test]
async fn the_fallback_gets_a_new_file_if_the_first_model_denies_access() {
    let (mock, spare) = (Mock::start(Api::Anthropic).await, Mock::start(Api::Gemini).await);
    let (first, second) = (mock.provider(), spare.provider());
    let agent = move |_| Agent::new("helper", first.clone()).fallback(second.clone());
    let desk = assisted_with(agent, Copilot::attachments, |it| it).await;

    mock.fails(403, None);
    spare.says(&saying("Seen."));
    let answered = desk.tab(EDITOR).post(with_files("Look.", [file("a.png", "", PNG)])).await;
    assert_eq!(answered.parts().text(), "Seen.");
}
