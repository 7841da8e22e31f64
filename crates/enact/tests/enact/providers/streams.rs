//! Tests the variations in how real servers stream a reply.

use super::formats::Ending;
use super::*;

const A: &str = r#"{"words":"a"}"#;
const B: &str = r#"{"words":"b"}"#;

/// Builds a tool call's delta. A null argument leaves that field out.
fn delta(index: impl Into<Value>, id: &str, name: &str, arguments: impl Into<Value>) -> Value {
    let mut delta = json!({ "index": index.into(), "function": { "arguments": arguments.into() } });
    if !id.is_empty() {
        delta["id"] = format!("{id:0>9}").into();
    }
    if !name.is_empty() {
        delta["function"]["name"] = name.into();
    }
    delta
}

fn chunks(deltas: &[Value]) -> Vec<String> {
    let calls = deltas.iter().map(|it| json!({ "choices": [{ "delta": { "tool_calls": [it] } }] }));
    let last = json!({ "choices": [{ "delta": {}, "finish_reason": "tool_calls" }] });
    Api::ChatCompletions.frames(&calls.chain([last]).collect::<Vec<_>>())
}

/// Streams the deltas, and returns the notes that were added and the results that the model read.
async fn outcome(mocked: &MockedDesk, frames: Vec<String>) -> (Vec<String>, Vec<String>) {
    mocked.desk.execute("delete from notes").await;
    mocked.mock.responds(frames.concat()).says(&saying("Done."));
    mocked.prompt().await.unwrap();

    let body = mocked.mock.last_body();
    let results = body["messages"].as_array().unwrap().iter().filter(|it| it["role"] == "tool");
    let results = results.map(|it| it["content"].as_str().unwrap().to_owned()).collect();
    (mocked.desk.notes().await, results)
}

#[tokio::test]
async fn a_call_runs_once_with_its_arguments_however_the_server_divides_it() {
    let mocked = start_mocked(Api::ChatCompletions).await;
    let (add, none, (start, end)) = ("add-note", || Value::Null, A.split_at(6));

    for (quirk, deltas) in [
        ("an object", vec![delta(0, "1", add, json!({ "words": "a" }))]),
        (
            "an object later",
            vec![delta(0, "1", add, none()), delta(0, "", "", json!({ "words": "a" }))],
        ),
        ("encoded twice", vec![delta(0, "1", add, json!(A).to_string())]),
        ("counting from 1", vec![delta(1, "1", add, start), delta(1, "", "", end)]),
        ("a huge index", vec![delta(4_000_000_000_u64, "1", add, A)]),
        ("a negative index", vec![delta(-1, "1", add, start), delta(-1, "", "", end)]),
        ("an index as text", vec![delta("0", "1", add, start), delta(0, "", "", end)]),
        ("no index", vec![delta(none(), "1", add, start), delta(none(), "", "", end)]),
        (
            "a changing index",
            vec![delta(2, "1", add, ""), delta(1, "", "", start), delta(1, "", "", end)],
        ),
        ("a changing index and one id", vec![delta(0, "1", add, start), delta(1, "1", "", end)]),
        ("no id", vec![delta(0, "", add, start), delta(0, "", "", end)]),
        ("a late id", vec![delta(0, "", add, start), delta(0, "1", "", end)]),
        ("a changing id", vec![delta(0, "1", add, start), delta(0, "2", "", end)]),
        ("a changing id and a name", vec![delta(0, "1", add, start), delta(0, "2", add, end)]),
        ("a late name", vec![delta(0, "1", "", start), delta(0, "", add, end)]),
        ("a name in pieces", vec![delta(0, "1", "add-", ""), delta(0, "", "note", A)]),
        (
            "a repeated name",
            vec![delta(0, "1", add, start), delta(0, "1", add, end), delta(0, "1", add, "")],
        ),
        (
            "a placeholder",
            vec![delta(0, "1", add, "{}"), delta(0, "", "", start), delta(0, "", "", end)],
        ),
        ("an object as a placeholder", vec![delta(0, "1", add, json!({})), delta(0, "1", add, A)]),
        ("a placeholder at the end", vec![delta(0, "1", add, A), delta(0, "", "", "{}")]),
        (
            "growing arguments",
            vec![delta(0, "1", add, "{"), delta(0, "", "", start), delta(0, "", "", A)],
        ),
        (
            "sent again whole",
            vec![delta(0, "1", add, start), delta(0, "", "", end), delta(0, "1", add, A)],
        ),
        ("sent again under another index", vec![delta(0, "1", add, A), delta(1, "1", add, A)]),
        (
            "sent again with no id",
            vec![delta(0, "", add, start), delta(0, "", "", end), delta(0, "", add, A)],
        ),
        (
            "sent again, encoded twice",
            vec![delta(0, "1", add, A), delta(0, "1", add, json!(A).to_string())],
        ),
        ("begun under another index", vec![delta(0, "1", add, ""), delta(1, "1", add, A)]),
        ("a placeholder under another index", vec![delta(0, "1", add, "{}"), delta(1, "", "", A)]),
        (
            "an id that changes at once",
            vec![delta(0, "1", add, ""), delta(0, "2", "", ""), delta(0, "2", "", A)],
        ),
        (
            "arguments beside `function`",
            vec![json!({ "function": { "name": add, "arguments": "" }, "arguments": A })],
        ),
        ("no `function`", vec![json!({ "name": add, "arguments": A })]),
        (
            "`parameters`",
            vec![json!({ "function": { "name": add, "parameters": { "words": "a" } } })],
        ),
        ("empty deltas", vec![json!({}), delta(0, "1", add, A), delta(1, "", "", "")]),
    ] {
        let (notes, results) = outcome(&mocked, chunks(&deltas)).await;
        assert_eq!((notes, results), (vec!["a".into()], vec!["Done.".into()]), "{quirk}");
    }
}

#[tokio::test]
async fn two_calls_both_run_however_the_server_tells_them_apart() {
    let mocked = start_mocked(Api::ChatCompletions).await;
    let (add, none) = ("add-note", || Value::Null);
    let ((a1, a2), (b1, b2)) = (A.split_at(6), B.split_at(6));

    for (quirk, deltas) in [
        ("one index", vec![delta(0, "1", add, A), delta(0, "2", add, B)]),
        (
            "one index, in pieces",
            vec![
                delta(0, "1", add, a1),
                delta(0, "", "", a2),
                delta(0, "2", add, b1),
                delta(0, "", "", b2),
            ],
        ),
        (
            "one index, interleaved",
            vec![
                delta(0, "1", add, a1),
                delta(0, "2", add, b1),
                delta(0, "1", "", a2),
                delta(0, "2", "", b2),
            ],
        ),
        (
            "one index, late names",
            vec![
                delta(0, "1", "", ""),
                delta(0, "", add, A),
                delta(0, "2", "", ""),
                delta(0, "", add, B),
            ],
        ),
        ("one id", vec![delta(0, "1", add, A), delta(1, "1", add, B)]),
        (
            "one index and one id",
            vec![delta(0, "1", add, A), delta(0, "1", add, ""), delta(0, "", "", B)],
        ),
        ("no index", vec![delta(none(), "1", add, A), delta(none(), "2", add, B)]),
        ("no index and no id", vec![delta(none(), "", add, A), delta(none(), "", add, B)]),
        (
            "interleaved",
            vec![
                delta(0, "1", add, a1),
                delta(1, "2", add, b1),
                delta(0, "", "", a2),
                delta(1, "", "", b2),
            ],
        ),
        (
            "a wrong first index",
            vec![delta(0, "1", add, A), delta(0, "2", add, ""), delta(1, "", "", B)],
        ),
    ] {
        let (notes, results) = outcome(&mocked, chunks(&deltas)).await;
        assert_eq!((notes, results.len()), (vec!["a".into(), "b".into()], 2), "{quirk}");
    }

    for deltas in [
        [delta(0, "1", "list-notes", ""), delta(1, "1", "list-notes", "")],
        [delta(none(), "", "list-notes", ""), delta(none(), "", add, A)],
    ] {
        let (_, results) = outcome(&mocked, chunks(&deltas)).await;
        assert!(results.len() == 2 && !results.concat().contains("Not done"), "{results:?}");
    }
}

#[tokio::test]
async fn a_call_that_cannot_be_read_does_not_run_and_the_model_is_told() {
    let mocked = start_mocked(Api::ChatCompletions).await;
    // This tool takes no arguments, so it would run if invalid arguments were treated as empty.
    let list = "list-notes";

    for deltas in [
        vec![delta(0, "1", list, r#"{"search":"#)],
        vec![delta(0, "1", list, json!(["needle"]))],
        vec![delta(0, "1", list, 7)],
        vec![delta(0, "1", list, A), delta(0, "", "", B)],
        vec![delta(0, "1", "", A)],
        vec![delta(0, "1", list, ""), delta(1, "2", "", A)],
        vec![json!("list-notes()")],
        vec![json!({ "index": 0, "function": "list-notes" })],
        vec![json!({ "index": 0, "type": "custom", "custom": { "name": list, "input": "x" } })],
    ] {
        let (_, results) = outcome(&mocked, chunks(&deltas)).await;
        let all_are_refused = results.iter().all(|result| result.starts_with("Not done."));
        assert!(!results.is_empty() && all_are_refused, "{deltas:?}: {results:?}");
    }

    // The first delta could be a call with no arguments, or the start of the second call.
    let ambiguous = chunks(&[delta(0, "1", list, ""), delta(0, "2", list, A)]);
    let (_, results) = outcome(&mocked, ambiguous).await;
    assert!(results[0].starts_with("Not done.") && results[1].starts_with("Found."), "{results:?}");
}

#[tokio::test]
async fn a_reply_is_read_however_the_server_frames_it() {
    let mocked = start_mocked(Api::ChatCompletions).await;
    let text = json!({ "choices": [{ "delta": { "content": "Hello." } }] });
    let stop = json!({ "choices": [{ "delta": {}, "finish_reason": "stop" }] });
    let whole =
        json!({ "choices": [{ "message": { "content": "Hello." }, "finish_reason": "stop" }] });
    let nulls = json!({ "error": null, "usage": null, "choices": [{ "delta": { "content": null, "tool_calls": null }, "finish_reason": "" }] });
    let typed = json!({ "choices": [{ "delta": { "content": [{ "type": "thinking", "thinking": [] }, { "type": "text", "text": "Hello." }] } }] });

    for body in [
        format!("data: {text}\n\ndata: {stop}\n\n"),
        format!("data: {text}\n\ndata: {stop}"),
        format!("data: {text}\n\ndata: [DONE]"),
        format!("\u{feff}data:{text}\r\n\r\ndata:{stop}\r\rdata:[DONE] \n\n"),
        format!("data: {text}\ndata: {stop}\ndata: [DONE]\n"),
        format!(": busy\n\nevent: ping\ndata: ping\n\ndata:\n\ndata: {text}\n\ndata: {stop}\n\n"),
        format!("data: {{\"choices\":[]}}\n\ndata: {nulls}\n\ndata: {text}\n\ndata: {stop}\n\n"),
        format!("data: {typed}\n\ndata: {stop}\n\n"),
        format!("data: {text}\n\ndata: {whole}\n\n"),
        format!("{text}\n{stop}\n"),
        format!("{whole:#}"),
    ] {
        mocked.mock.streams(vec![body.clone()]);
        assert_eq!(mocked.prompt().await.unwrap(), "Hello.", "{body}");
    }

    mocked.mock.hangs_after(&[format!("data: {text}\n\ndata: [DONE]\n\n")]);
    assert_eq!(mocked.prompt().await.unwrap(), "Hello.");
}

#[tokio::test]
async fn a_call_runs_in_the_older_form_in_a_second_choice_and_with_any_normal_stop_reason() {
    let mocked = start_mocked(Api::ChatCompletions).await;
    let call = json!([delta(0, "1", "add-note", A)]);

    for choices in [
        json!([{ "delta": { "function_call": { "name": "add-note", "arguments": A } }, "finish_reason": "function_call" }]),
        json!([{ "delta": { "content": "" } }, { "delta": { "tool_calls": call }, "finish_reason": "tool_calls" }]),
        json!([{ "delta": { "tool_calls": call }, "finish_reason": "stop" }]),
        json!([{ "message": { "tool_calls": call }, "finish_reason": "tool_calls" }]),
        json!([{ "delta": { "content": "Hm." } }, { "delta": {}, "message": { "tool_calls": call }, "finish_reason": "stop" }]),
    ] {
        let frames = vec![format!("data: {}\n\n", json!({ "choices": choices }))];
        assert_eq!(outcome(&mocked, frames).await.0, ["a"], "{choices}");
    }
}

#[tokio::test]
async fn a_stream_that_just_stops_is_a_failure_and_none_of_its_calls_run() {
    let said = Said { words: "So far", ..adding(&[(Some("a"), "a"), (Some("b"), "b")]) };
    for api in Api::ALL {
        let (mocked, frames) = (start_mocked(api).await, api.whole(&said));
        let position = |text: &str| frames.iter().position(|it| it.contains(text));
        let first_word = position("So ").unwrap();
        let ends = ["\"tool_calls\"}", "response.completed", "stop_reason", "finishReason"];
        let end = ends.into_iter().find_map(position).unwrap();

        for sent in first_word + 1..=end {
            let half_of_the_next = &frames[sent][..frames[sent].len() / 2];
            for rest in ["", half_of_the_next] {
                mocked.mock.responds(frames[..sent].concat() + rest);
                assert_cause(mocked.prompt().await, "stopped before its end");
            }
        }
        mocked.desk.assert_notes([]).await;
    }
}

#[tokio::test]
async fn a_call_that_the_token_limit_cut_off_does_not_run() {
    for api in Api::ALL {
        let mocked = start_mocked(api).await;
        for arguments in ["", r#"{"words":"a"#] {
            let calls = vec![(Some("aB3dE5gH7"), "list-notes", arguments.to_owned())];
            mocked.mock.ends(&Said { calls, ..Said::default() }, Ending::TokenLimit);
            mocked.mock.says(&saying("Hm."));
            mocked.prompt().await.unwrap();

            let body = mocked.mock.last_body().to_string();
            assert!(body.contains("not valid JSON"), "{api:?} {arguments}");
        }
    }
}

#[tokio::test]
async fn a_broken_reply_that_a_gateway_ends_normally_runs_none_of_its_calls() {
    let mocked = start_mocked(Api::ChatCompletions).await;
    let call = json!([delta(0, "1", "list-notes", "")]);

    for (calls, reason, cause) in [
        (&call, Value::Null, "stopped before its end"),
        (&call, json!("error"), "ended with"),
        (&Value::Null, json!("tool_calls"), "none could be read"),
    ] {
        let delta = json!({ "content": "Hm.", "tool_calls": calls });
        let chunk = json!({ "choices": [{ "delta": delta, "finish_reason": reason }] });
        mocked.mock.streams(Api::ChatCompletions.frames(&[chunk]));
        assert_cause(mocked.prompt().await, cause);
    }
    assert!(mocked.desk.take_events().is_empty());
}

#[tokio::test]
async fn a_call_whose_item_never_ends_or_loses_its_arguments_does_not_run_or_vanish() {
    let mocked = start_mocked(Api::Responses).await;
    let said = Said { words: "Hm.", ..calling("list-notes", json!({ "search": "needle" })) };

    for is_finished in [false, true] {
        let mut events = Api::Responses.events(&said, Ending::Complete, "signed");
        let [.., done, completed] = &mut events[..] else { unreachable!() };
        completed["response"]["output"] = json!([]);
        done["item"]["arguments"] = "".into();
        if !is_finished {
            done["type"] = "keepalive".into();
        }
        mocked.mock.streams(Api::Responses.frames(&events)).says(&saying("Done."));
        mocked.prompt().await.unwrap();
        assert!(mocked.mock.last_body().to_string().contains("not valid JSON"), "{is_finished}");
    }
}
