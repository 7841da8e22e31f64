//! Tests that a conversation's next request is valid and its next turn works, whatever has happened
//! in it before.

use std::time::Duration;

use super::formats::Ending;
use super::*;

const CONVERSATIONS: u64 = 6;
const TURNS: usize = 16;

#[tokio::test]
async fn after_a_failed_turn_or_an_ignored_card_the_next_turn_works_and_has_the_history() {
    for api in Api::ALL {
        let mocked = start_mocked(api).await;
        mocked.mock.fails(400, None);
        error_text(&mocked.say("canary-failed").await);
        assert!(mocked.assert_next_turn_works().await.contains("canary-failed"));

        mocked.mock.says(&calling("refund", json!({ "amount": 10 })));
        mocked.say("Refund it.").await.id();
        assert!(mocked.assert_next_turn_works().await.contains("did not confirm"));
    }
}

#[tokio::test]
async fn a_history_that_outgrows_the_window_is_shortened_and_stays_so() {
    for api in Api::ALL {
        let mocked = start_mocked(api).await;
        mocked.mock.set_window(6_000, None);

        let mut requests = Vec::new();
        for turn in 0..14 {
            mocked.mock.says(&Said { reasoning: Some("Hm."), ..saying("Noted.") });
            let parts = mocked.say(&format!("Message {turn}. {}", "x".repeat(600))).await;
            assert_eq!(parts.text(), "Noted.", "{api:?} {turn}");

            let received = mocked.mock.take_received();
            let sent = received.last().unwrap().body.to_string();
            assert!(turn == 0 || sent.contains(&format!("Message {}.", turn - 1)), "{sent}");
            requests.push(received.len());
        }

        // A turn that follows an overflow starts from the shortened history.
        assert!(requests.contains(&2), "{requests:?}");
        assert!(requests.windows(2).all(|pair| pair[0] == 1 || pair[1] == 1), "{requests:?}");
        assert!(mocked.desk.tab(EDITOR).reload().await.text().contains("Message 0."));
    }
}

#[tokio::test]
async fn each_servers_wording_of_an_overflow_is_understood() {
    for message in [
        "This model's maximum context length is 8 tokens. However, you requested 9 tokens.",
        "Your input exceeds the context window of this model.",
        "request (9 tokens) exceeds the available context size (8 tokens), try increasing it",
        "Input is too long for requested model.",
        "This model's maximum prompt length is 8 but the request contains 9 tokens.",
        "Please reduce the length of the messages or completion.",
        "The decoder prompt (length 9) is longer than the maximum model length of 8.",
    ] {
        let mocked = start_mocked(Api::ChatCompletions).await;
        mocked.mock.says(&saying("Noted."));
        mocked.say(&"x".repeat(2_000)).await;

        mocked.mock.set_window(1_000, Some(json!({ "error": { "message": message } })));
        mocked.assert_next_turn_works().await;
    }
}

#[tokio::test]
async fn an_overflow_is_understood_as_a_rate_limit_and_inside_a_stream() {
    let too_large = json!({ "error": { "message": "Request too large for this model on tokens per min (TPM)" } });
    let overflow =
        json!({ "code": 400, "message": "the request exceeds the available context size" });
    let invalid = json!({ "error": "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 8" });

    for (status, body) in [
        (429, too_large.to_string()),
        (413, String::new()),
        (200, format!("error: {overflow}\n\ndata: [DONE]\n\n")),
        (200, format!("data: {invalid}\n\n")),
    ] {
        let mocked = start_mocked(Api::ChatCompletions).await;
        mocked.mock.says(&saying("canary-earlier"));
        mocked.say("Hi.").await;

        mocked.mock.responds((axum::http::StatusCode::from_u16(status).unwrap(), body.clone()));
        assert!(!mocked.assert_next_turn_works().await.contains("canary-earlier"), "{body}");
    }
}

#[tokio::test]
async fn a_second_failure_shortens_the_history_only_if_the_history_may_be_its_cause() {
    // Each case is a status, the number of attempts, and whether the history can cause that status.
    for (status, tries, may_be_the_history) in
        [(200, 1, true), (403, 1, true), (500, 4, true), (401, 1, false), (503, 4, false)]
    {
        let mocked = start_mocked(Api::ChatCompletions).await;
        mocked.mock.says(&saying("canary-earlier"));
        mocked.say("Hi.").await;

        for _ in 0..2 * tries {
            match status {
                200 => mocked.mock.says(&saying("")),
                _ => mocked.mock.fails(status, Some("0")),
            };
        }
        mocked.mock.says(&saying("At last."));
        error_text(&mocked.say("Hi.").await);

        let second = mocked.say("Hi.").await;
        assert_eq!(second.text() == "At last.", may_be_the_history, "{status}");
        let sent = mocked.mock.last_body().to_string();
        assert_eq!(sent.contains("canary-earlier"), !may_be_the_history, "{status}");
    }
}

#[tokio::test]
async fn a_history_that_is_rejected_with_an_unknown_error_costs_one_turn() {
    let mocked = start_mocked(Api::ChatCompletions).await;
    mocked.mock.says(&saying("Noted."));
    mocked.say(&"x".repeat(2_000)).await;

    mocked.mock.set_window(1_000, Some(json!({ "detail": "Zu lang." })));
    error_text(&mocked.say("Hi.").await);
    mocked.assert_next_turn_works().await;
    mocked.assert_next_turn_works().await;

    // The same is true when the user retries with `regenerate()`.
    mocked.mock.set_window(1_000_000, None);
    mocked.mock.says(&saying("Noted."));
    mocked.say(&"x".repeat(2_000)).await;
    mocked.mock.set_window(1_000, Some(json!({ "detail": "Zu lang." })));
    error_text(&mocked.say("Hi.").await);

    let mut again = words("Hi.");
    again["trigger"] = "regenerate-message".into();
    mocked.mock.says(&saying("Hello."));
    assert_eq!(mocked.desk.tab(EDITOR).post(again).await.parts().text(), "Hello.");
}

#[tokio::test]
async fn a_result_that_does_not_fit_is_left_out_and_the_history_is_kept() {
    let mocked = start_mocked(Api::ChatCompletions).await;
    for note in 0..20 {
        mocked.desk.execute(&format!("insert into notes values (1, '{note:x>200}')")).await;
    }
    mocked.mock.set_window(2_500, None);
    mocked.mock.says(&saying("Noted."));
    mocked.say("canary-earlier").await;

    mocked.mock.says(&calling("list-notes", json!({}))).says(&saying("Too many."));
    assert_eq!(mocked.say("List them.").await.text(), "Too many.");
    let sent = mocked.mock.last_body().to_string();
    assert!(sent.contains("Make a narrower call") && sent.contains("canary-earlier"), "{sent}");
    assert!(mocked.assert_next_turn_works().await.contains("canary-earlier"));
}

#[tokio::test]
async fn a_message_that_cannot_fit_says_so_and_the_next_turn_works() {
    for api in Api::ALL {
        let mocked = start_mocked(api).await;
        mocked.mock.set_window(1_500, None);
        mocked.mock.says(&saying("canary-earlier"));
        mocked.say("Hi.").await;

        let parts = mocked.say(&"x".repeat(3_000)).await;
        assert!(error_text(&parts).contains("more than the assistant can read"), "{api:?}");
        assert!(mocked.assert_next_turn_works().await.contains("canary-earlier"));
    }
}

#[tokio::test]
async fn a_card_that_the_first_release_stored_with_its_reasoning_can_be_confirmed() {
    for (api, provider) in [(Api::Anthropic, "anthropic"), (Api::Gemini, "gemini")] {
        let mocked = start_mocked(api).await;
        mocked.mock.says(&calling("refund", json!({ "amount": 10 })));
        let id = mocked.say("Refund it.").await.id();

        let thoughts = json!([{ "reasoning": "Hm." }, { "signature": "old" }]);
        let carry = json!({ "provider": provider, "thoughts": thoughts, "signatures": [["old"]] });
        let body = format!("json_set(body, '$.steps[0].carry', json('{carry}'))");
        mocked.desk.store_as_plain_text("enact_exchanges").await;
        mocked.desk.execute(&format!("update enact_exchanges set body = {body}")).await;

        mocked.mock.says(&saying("Refunded."));
        assert_eq!(mocked.desk.tab(EDITOR).approve(&id).await.parts().text(), "Refunded.");
        assert_eq!(
            (mocked.desk.ran(), mocked.mock.take_received().len()),
            (vec!["refund 10".into()], 2)
        );
    }
}

/// Plays one random turn, and returns what it did.
async fn random_turn(mocked: &MockedDesk, random: &mut fastrand::Rng) -> &'static str {
    let (mock, tab) = (&mocked.mock, mocked.desk.tab(EDITOR));
    let reasoning = random.bool().then_some("Let me think.");
    let text_before_a_call = *random.choice(&["", " \n", "One moment."]).unwrap();
    let call =
        |name, arguments| Said { reasoning, words: text_before_a_call, ..calling(name, arguments) };
    let answer_text = Said { reasoning, ..saying("Here you are.") };
    let begun = {
        let frames = mock.api.whole(&saying("It begins"));
        frames[..=frames.iter().position(|it| it.contains("It b")).unwrap()].to_vec()
    };

    // Any turn may come from another page, be long, replace the previous turn, or begin with calls.
    let mut body = words(&"word ".repeat(*random.choice(&[1, 1, 1, 300]).unwrap()));
    body["page"] = json!({ "path": if random.u8(..4) == 0 { "/settings" } else { "/" } });
    let transcript = tab.send("GET", "").await.json;
    let messages = transcript["messages"].as_array().unwrap();
    if let Some(last) = messages.iter().rfind(|it| it["role"] == "user")
        && random.u8(..4) == 0
    {
        body["messageId"] = last["id"].clone();
    }
    for _ in 0..random.u8(..3) {
        mock.says(&match random.u8(..5) {
            0 => call("add-note", json!({ "words": random.u32(..).to_string() })),
            1 => call("list-notes", json!({})),
            2 => call("_search_tools", json!({ "query": "archive" })),
            3 => call("no such tool", json!([1])),
            _ => Said { reasoning, ..adding(&[(None, "a"), (Some("aB3dE5gH7"), "fail")]) },
        });
    }

    let kinds = [
        "answered",
        "failed",
        "broken off",
        "empty",
        "token limit",
        "refused",
        "ignored card",
        "confirmed card",
        "declined card",
        "stopped",
        "crashed in a reply",
        "crashed in a call",
    ];
    let kind = *random.choice(&kinds).unwrap();
    let refund = call("refund", json!({ "amount": random.u8(10..) }));
    match kind {
        "answered" => mock.says(&answer_text),
        "failed" => mock.fails(400, None),
        "broken off" => mock.responds(begun.concat()),
        "empty" => mock.says(&Said { reasoning, ..saying("") }),
        "token limit" => {
            mock.ends(&Said { reasoning, ..saying(text_before_a_call) }, Ending::TokenLimit)
        }
        "refused" => mock.ends(&answer_text, Ending::Refused),
        "stopped" | "crashed in a reply" => {
            mock.hangs_after(&begun[..random.usize(..=begun.len())])
        }
        "crashed in a call" => {
            let to = random.u32(..).to_string();
            mock.says(&call("send-mail", json!({ "to": to, "body": "hang" })))
        }
        _ => mock.says(&refund),
    };

    let post = |body: Value| {
        let tab = tab.clone();
        tokio::spawn(async move { tab.post(body).await.parts() })
    };
    let turn = post(body);
    match kind {
        "confirmed card" | "declined card" => {
            let id = turn.await.unwrap().id();
            mock.says(&answer_text);
            post(answers([answer(&id, kind == "confirmed card")])).await.unwrap();
        }
        "stopped" => {
            until(|| mock.has_run_its_script()).await;
            tab.send("POST", "/stop").await;
            turn.await.unwrap();
        }
        "crashed in a reply" => {
            until(|| mock.has_run_its_script()).await;
            crash(mocked).await;
        }
        "crashed in a call" => {
            let id = turn.await.unwrap().id();
            mocked.desk.ran();
            post(answers([answer(&id, true)]));
            until(|| !mocked.desk.ran().is_empty()).await;
            crash(mocked).await;
        }
        _ => drop(turn.await.unwrap()),
    }
    mock.clear_script();
    kind
}

/// Simulates a crashed node: the turn's lease has expired, and the turn can never write again.
async fn crash(mocked: &MockedDesk) {
    mocked.desk.execute("update enact_conversations set turn = 'dead', held_until = 1").await;
}

async fn until(condition: impl Fn() -> bool) {
    let waiting = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    };
    tokio::time::timeout(Duration::from_mins(1), waiting).await.unwrap();
}

/// Plays random conversations. The mock checks every request against the API's rules, and
/// `take_received` panics if a rule was broken.
async fn random_conversations(api: Api) {
    for seed in 0..CONVERSATIONS {
        let mut random = fastrand::Rng::with_seed(seed);
        let (turns, bytes) = (random.usize(2..12), *random.choice(&[3_000, 200_000]).unwrap());
        let limited = move |agent: Agent<Desk>| {
            agent.history_turns(turns).history_bytes(bytes).deferred_toolset("rare")
        };
        let mocked = start_mocked_with(api, |provider| provider, limited).await;
        mocked.mock.set_window(*random.choice(&[9_000, 1_000_000]).unwrap(), None);

        let mut history = Vec::new();
        for _ in 0..TURNS {
            history.push(random_turn(&mocked, &mut random).await);
            assert_eq!(mocked.mock.take_broken_rules(), [""; 0], "seed {seed}: {history:?}");
            if random.u8(..3) == 0 {
                mocked.assert_next_turn_works().await;
            }
        }
        mocked.assert_next_turn_works().await;
    }
}

#[tokio::test]
async fn every_request_of_a_random_conversation_keeps_the_rules_of_chat_completions() {
    random_conversations(Api::ChatCompletions).await;
}

#[tokio::test]
async fn every_request_of_a_random_conversation_keeps_the_rules_of_the_responses_api() {
    random_conversations(Api::Responses).await;
}

#[tokio::test]
async fn every_request_of_a_random_conversation_keeps_anthropics_rules() {
    random_conversations(Api::Anthropic).await;
}

#[tokio::test]
async fn every_request_of_a_random_conversation_keeps_geminis_rules() {
    random_conversations(Api::Gemini).await;
}
