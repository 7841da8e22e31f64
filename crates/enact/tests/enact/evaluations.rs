//! Tests the evaluations of the `testing` module.

use std::process::Command;
use std::time::Duration;

use enact::agent::{Agent, Reply};
use enact::testing::{Case, Evaluation};
use serde_json::json;

use crate::assistant::*;
use crate::desk::*;

fn with_the_date(agent: Agent<Desk>) -> Agent<Desk> {
    agent.instructions_from(async |cx| Ok(format!("It is {}.", cx.now().date_naive())))
}

fn adding(message: &str) -> Case {
    Case::new(message).calls("add-note", json!({ "words": "tea" }))
}

#[tokio::test]
async fn a_recording_is_replayed_on_another_day_without_the_model() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("new/helper.json");
    let evaluation = Evaluation::new("helper", &path)
        .case(adding("Note tea"))
        .case(Case::new("Drop the site").calls("drop-project", json!({ "project": 10 })))
        .case(Case::new("Hello"));

    // The model may look things up, correct a refused call, and write a number as text.
    let desk = assisted_with(with_the_date, |it| it, |it| it).await;
    desk.model.calls("list-notes", json!({})).calls("add-note", json!({}));
    desk.model.calls("add-note", json!({ "words": "tea", "project": 10 })).says("Added.");
    desk.model.calls("drop-project", json!({ "project": "10" })).says("Hello.");
    let recorded = evaluation.record(&desk, editor()).await.unwrap();
    recorded.assert_passed();

    // Git on Windows and some editors change the file in these ways.
    let text = std::fs::read_to_string(&path).unwrap();
    std::fs::write(&path, format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap();

    let later = assisted_with(with_the_date, |it| it, |it| it).await;
    later.advance(Duration::from_hours(72));
    assert_eq!(evaluation.replay(&later, editor()).await.unwrap(), recorded);
    assert!(later.model.take_prompts().is_empty());
    later.assert_notes(["tea"]).await;
}

#[tokio::test]
async fn the_report_explains_each_failure_and_counts_the_confused_tools() {
    let directory = tempfile::tempdir().unwrap();
    let in_order = Case::new("Both").calls("refund", json!({})).calls("list-notes", json!({}));
    let cases =
        [adding("One"), adding("Two"), adding("Three"), adding("Four"), Case::new("Hi"), in_order];
    let evaluation = Evaluation::new("helper", directory.path().join("helper.json"));
    let evaluation = cases.into_iter().fold(evaluation, Evaluation::case);

    let desk = assisted_with(|it| it.max_steps(3), |it| it, |it| it).await;
    let refund = || Reply::new().call("list-notes", "{}").call("refund", r#"{"amount":1}"#);
    for _ in 0..3 {
        desk.model.calls("list-notes", json!({}));
    }
    desk.model.replies("", refund()).says("Done.").replies("", refund()).says("Done.");
    desk.model.calls("add-note", json!({ "words": "coffee" })).says("Done\u{1b}[2J.");
    desk.model.replies("", refund()).says("Done.").replies("", refund()).says("Done.");

    let report = evaluation.record(&desk, editor()).await.unwrap();
    assert_eq!((report.passed(), report.failed()), (0, 6));
    assert!(std::panic::catch_unwind(|| report.assert_passed()).is_err());

    let text = report.to_string();
    assert!(
        text.contains("\"Four\"\n  It did not call add-note with {\"words\":\"tea\"}."),
        "{text}"
    );
    assert!(
        text.contains("It called: add-note {\"words\":\"coffee\"}") && !text.contains('\u{1b}')
    );
    assert!(
        text.ends_with(":\n  refund instead of add-note: 2\n  list-notes instead of add-note: 1"),
        "{text}"
    );
    assert_eq!(report.confusions()[0].called, "refund");
}

#[tokio::test]
async fn a_recording_that_is_missing_or_out_of_date_fails_and_a_failing_model_keeps_the_old_one() {
    let directory = tempfile::tempdir().unwrap();
    let evaluation = |message| {
        Evaluation::new("helper", directory.path().join("helper.json")).case(Case::new(message))
    };
    let error_of = async |message, desk: &Assisted| {
        evaluation(message).replay(desk, editor()).await.unwrap_err().to_string()
    };

    let desk = assisted().await;
    assert!(error_of("Hello", &desk).await.contains("ENACT_RECORD=1"));
    desk.model.says("Hello.");
    evaluation("Hello").record(&desk, editor()).await.unwrap().assert_passed();
    assert!(error_of("Goodbye", &desk).await.contains("the cases have changed"));

    let other_instructions =
        assisted_with(|it| it.instructions("Be brief."), |it| it, |it| it).await;
    let other_tools = assisted_with(|it| it.preset("amount", 1), |it| it, |it| it).await;
    for changed in [other_instructions, other_tools] {
        assert!(error_of("Hello", &changed).await.contains("instructions or tools have changed"));
    }

    assert!(evaluation("Goodbye").record(&desk, editor()).await.is_err());
    evaluation("Hello").replay(&desk, editor()).await.unwrap().assert_passed();
}

/// A test cannot safely change its own environment, so this one runs itself in child processes.
#[tokio::test]
async fn the_environment_decides_whether_an_evaluation_is_recorded() {
    const THIS_TEST: &str = "the_environment_decides_whether_an_evaluation_is_recorded";
    const PATH_IN_A_CHILD: &str = "ENACT_TEST_RECORDING";

    if let Some(path) = std::env::var_os(PATH_IN_A_CHILD) {
        let desk = assisted().await;
        desk.model.says("Hello.");
        let evaluation = Evaluation::new("helper", path).case(Case::new("Hello"));
        evaluation.run(&desk, editor()).await.unwrap().assert_passed();
        return;
    }

    // No recording exists at first, so a replay fails and asks for one.
    let asks_for_a_recording = Some("ENACT_RECORD=1");
    for (value, expected_error) in [
        ("1", None),
        (" True ", None),
        ("0", asks_for_a_recording),
        ("", asks_for_a_recording),
        ("yes", Some("Set it to 1, or unset it")),
    ] {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("helper.json");

        let mut child = Command::new(std::env::current_exe().unwrap());
        child.arg(THIS_TEST).env(PATH_IN_A_CHILD, &path).env("ENACT_RECORD", value);
        let output = child.env_remove("RUST_TEST_NOCAPTURE").output().unwrap();
        let printed = String::from_utf8_lossy(&output.stdout);

        assert_eq!(path.exists(), expected_error.is_none(), "{value:?}: {printed}");
        match expected_error {
            Some(message) => assert!(printed.contains(message), "{value:?}: {printed}"),
            None => assert!(output.status.success(), "{value:?}: {printed}"),
        }
    }
}
