//! Talks to the bot as its users would.

use std::io::Write;
use std::process::{Command, Stdio};

/// Sends these messages to a new bot, and returns all that it replies.
fn chat(messages: &[&str]) -> String {
    let mut bot = Command::new(env!("CARGO_BIN_EXE_chat-bot"));
    let mut bot = bot.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    bot.stdin.take().unwrap().write_all(messages.join("\n").as_bytes()).unwrap();

    let output = bot.wait_with_output().unwrap();
    assert!(output.status.success());
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn each_sender_gets_the_tools_of_their_role_and_nobody_reaches_an_unexposed_action() {
    let replies = chat(&[
        "owner@acme.test: hello",
        "viewer@acme.test: hello",
        "stranger@example.com: hello",
        "owner@acme.test: please purge-done",
        "owner@acme.test: /purge-done",
    ]);
    assert_eq!(
        replies.lines().collect::<Vec<_>>(),
        [
            "My tools are: create-task, delete-task, list-tasks.",
            "My tools are: list-tasks.",
            "I do not know you.",
            "Not done. It was not found.",
            "Not found.",
        ]
    );
}

#[test]
fn the_models_deletion_waits_for_a_yes_from_the_sender_who_asked() {
    let delete = r#"owner@acme.test: please delete-task {"task": 1}"#;
    let replies = chat(&[
        delete,
        "owner@acme.test: no",
        delete,
        "member@acme.test: yes",
        "owner@acme.test: yes",
        delete,
    ]);

    let is_part_of_a_card =
        |line: &&str| ["Title:", "Status:", "Answer"].iter().any(|it| line.starts_with(it));
    assert_eq!(
        replies.lines().filter(|line| !is_part_of_a_card(line)).collect::<Vec<_>>(),
        [
            "Delete this task?",
            "- Deletes 1 task",
            "Declined.",
            "Delete this task?",
            "- Deletes 1 task",
            "My tools are: create-task, list-tasks.",
            "Done.",
            "Not done. It was not found.",
        ]
    );
}

#[test]
fn a_slash_command_runs_at_once_and_shows_its_output() {
    let replies = chat(&[r#"member@acme.test: /create-task {"title": "Water the plants"}"#]);
    assert!(replies.contains(r#""title":"Water the plants""#), "{replies}");
}
