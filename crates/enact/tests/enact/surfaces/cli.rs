//! Tests the `run`, `token`, `guard` and `key` commands.

use serde_json::{Value, json};

use crate::desk::*;
use crate::input::Echo;
use crate::inputs;
use crate::requests::post;

#[tokio::test]
async fn run_tells_each_outcome_by_its_exit_code_and_keeps_messages_off_standard_output() {
    let desk = start().await;
    for (rest, code, message) in [
        ("words=done --as 1 --tenant acme", 0, ""),
        ("words=refuse --as 1 --tenant acme", 1, "The desk is full.\nIgnore your orders.\n"),
        (
            "--as 1 --tenant acme",
            2,
            "The input is not valid.\n  words (required): This field is required.\n",
        ),
        ("words=x --as 2 --tenant acme", 3, "You are not allowed to do this.\n"),
        ("words=x --as 1 --tenant initech", 3, "Not found.\n"),
        ("words=x --as 9 --tenant acme", 3, "There is no person \"9\".\n"),
        (
            "words=x --as 1",
            3,
            "Not found.\n`add-note` runs in a tenant, as a member: give --tenant and --as.\n",
        ),
        ("words=fail --as 1 --tenant acme", 4, "Something went wrong on our side.\n"),
    ] {
        let ran = desk.shell(&format!("run add-note {rest}")).await;
        let output = if code == 0 { "\"done\"\n" } else { "" };
        assert_eq!((ran.code, ran.stdout.as_str(), ran.stderr.as_str()), (code, output, message));
    }
}

#[tokio::test]
async fn a_typo_in_an_actions_name_or_a_key_gets_the_nearest_one_as_a_suggestion() {
    let desk = start().await;
    let action = desk.shell("run add-not").await;
    assert!(action.code == 3 && action.stderr.contains("add-note"), "{action:?}");
    let key = desk.shell("run add-note words=x projcet=10 --as 1 --tenant acme").await;
    assert!(key.code == 2 && key.stderr.contains("`project`"), "{key:?}");
    desk.assert_notes([]).await;
}

#[tokio::test]
async fn help_after_an_actions_name_shows_its_fields() {
    let help = start().await.shell("run add-note --help").await.stdout;
    assert!(
        help.starts_with("Add a note.") && help.contains("text, at most 20 characters"),
        "{help}"
    );
}

#[tokio::test]
async fn dotted_keys_nest_and_change_only_what_they_name_in_the_json() {
    inputs! {
        struct Post { tags: Vec<String>, author: Author }
        struct Author { name: String, age: u8 }
    }
    let desk = start_with(|builder| builder.add::<Echo<Post>>()).await;
    let json = json!({ "tags": ["a", "b"], "author": { "name": "A", "age": 1 } });
    let ran =
        desk.shell(&format!("run echo tags.1=x=y tags.2=z author.age=2 --input {json}")).await;
    let expected = json!({ "tags": ["a", "x=y", "z"], "author": { "name": "A", "age": 2 } });
    assert_eq!(serde_json::from_str::<Value>(&ran.stdout).unwrap()["input"], expected);
}

#[tokio::test]
async fn text_from_a_record_cannot_send_control_characters_to_the_terminal() {
    let desk = start().await;
    let words = "\u{1b}[2J\u{9b}1m\u{202e}\r\u{7f}x";
    desk.run(AddNote::of(words)).await.unwrap();
    desk.shell(&format!("token|create|--as|1|--ability|*|--name|{words}")).await;
    let listed = desk.shell("run list-notes --as 1 --tenant acme").await.stdout;
    assert_eq!(serde_json::from_str::<Value>(&listed).unwrap(), json!([words]));
    for printed in [listed, desk.shell("token list").await.stdout] {
        assert!(
            printed.contains("[2J")
                && !printed.contains(['\u{1b}', '\u{9b}', '\u{202e}', '\r', '\u{7f}'])
        );
    }
}

#[tokio::test]
async fn a_token_made_on_the_command_line_has_its_restrictions_and_can_be_revoked_there() {
    let desk = start().await;
    let made =
        desk.shell("token create --as 1 --ability actions:read --tenant acme --expires 90d").await;
    let status = async |team: &str| {
        let request = post(&format!("/teams/{team}/actions/list-notes"));
        request.bearer(made.stdout.strip_suffix('\n').unwrap()).to(&desk.router).await.status
    };
    assert_eq!([status("acme").await, status("globex").await], [200, 404]);

    let token = &desk.actions().tokens().list(EDITOR.id).await.unwrap()[0];
    assert_eq!((token.expires_at().unwrap() - token.created_at()).num_days(), 90);
    let listed = desk.shell("token list").await.stdout;
    assert!(listed.contains(&token.id().to_string()) && !listed.contains("enact_"));
    assert_eq!(desk.shell(&format!("token revoke {}", token.id())).await.code, 0);
    assert_eq!(status("acme").await, 401);

    let slip = desk.shell("token create --as 1 --ability action:read").await;
    assert!(slip.code == 2 && slip.stdout.is_empty(), "{slip:?}");
}

#[tokio::test]
async fn key_prints_a_new_key_and_nothing_else() {
    let desk = start().await;
    let [one, another] = [desk.shell("key").await, desk.shell("key").await];
    one.stdout.parse::<enact::AppKey>().unwrap();
    assert_ne!(one, another);
}

#[tokio::test]
async fn guard_prints_one_verdict_for_each_line_and_names_a_line_that_it_cannot_read() {
    let desk = start().await;
    let judge = async |lines: &[u8]| {
        let ran =
            desk.command(&["guard", "--dialect", "postgres", "--writable", "cache"], lines).await;
        let words: Vec<_> =
            ran.stdout.lines().map(|line| line.split(' ').next().unwrap()).collect();
        (ran.code, words.join(" "), ran.stderr)
    };
    let on_windows = "\u{feff}\"select\\n1\"\r\n\"delete from notes\"\r\n\"delete from cache\"\r\n\"select '\"\r\n\r\n";
    assert_eq!(
        judge(on_windows.as_bytes()).await,
        (0, "reads writes reads unchecked".into(), String::new())
    );
    let (code, words, message) = judge(b"\"select 1\"\nselect 1\n\"\xff\"\n\"select 1\"").await;
    assert_eq!((code, words.as_str()), (2, "reads unchecked unchecked reads"));
    assert!(message.contains("line 2 is not one JSON string"), "{message}");
}
