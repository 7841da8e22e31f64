//! Tests the files that a user attaches to a message.

use enact::agent::{Agent, ContextOverflow, Copilot, Message, Model, Prompt, Reply, Words};
use enact::prelude::*;
use enact::testing::ScriptedModel;
use enact::{Builder, Limits};
use serde_json::{Value, json};

use crate::assistant::*;
use crate::desk::*;

pub const PNG: &[u8] = b"\x89PNG\r\n\x1a\n and the rest";
pub const PDF: &[u8] = b"%PDF-1.7 and the rest";

/// Keep some files.
#[enact::action(expose_web, toolset = "default", authorize = anyone)]
async fn keep_files(cx: &Cx<Desk, Write>, files: Vec<Upload>) -> Result<()> {
    for file in files {
        cx.app().log(format!("ran keep {} {}", file.name(), String::from_utf8_lossy(file.bytes())));
    }
    Ok(())
}

/// Keep a file, but not for a model.
#[enact::action(expose_all, authorize = anyone)]
async fn keep_privately(_: &Cx<Desk, Write>, file: Upload) -> Result<usize> {
    Ok(file.bytes().len())
}

async fn with_attachments(
    more: impl Fn(Builder<Desk>) -> Builder<Desk> + Send + Sync + 'static,
) -> Assisted {
    let copilot = |it: Copilot<Desk>| it.attachments().several_conversations();
    assisted_with(|it| it, copilot, move |it| more(it.add::<KeepFiles>().add::<KeepPrivately>()))
        .await
}

fn png_of(size: usize) -> Value {
    let mut bytes = PNG.to_vec();
    bytes.resize(size, 0);
    file("large.png", "image/png", &bytes)
}

/// Attaches one text file, and returns its id.
async fn attach(desk: &Assisted, tab: &Tab, name: &str, content: &[u8]) -> String {
    desk.model.says("Got it.");
    tab.post(with_files("Look.", [file(name, "text/plain", content)])).await.parts();

    let message = desk.user_messages().pop().unwrap();
    message[message.find("file_").unwrap()..][..21].to_owned()
}

/// Returns the name and the type of each image and PDF in the model's latest prompt.
fn files_in_the_prompt(model: &ScriptedModel) -> Vec<String> {
    let messages = model.take_prompts().pop().unwrap().messages.into_iter();
    let files = messages.flat_map(|message| match message {
        Message::Person { files, .. } => files,
        _ => Vec::new(),
    });
    files.map(|file| format!("{} {}", file.name(), file.content_type().unwrap())).collect()
}

#[tokio::test]
async fn a_files_type_is_decided_by_its_content() {
    let desk = with_attachments(|it| it).await;
    desk.model.says("Seen.");
    let files = [
        file("photo.png", "image/png", b"\xff\xd8\xff\xe0 a JPEG"),
        file("C:\\scans\\scan", "application/pdf", &[b"\xef\xbb\xbf\n", PDF].concat()),
        file("a.gif", "image/gif", b"GIF89a"),
        file("a.webp", "application/octet-stream", b"RIFF\0\0\0\0WEBPVP8"),
        file("a.png", "IMAGE/PNG", PNG),
    ];
    desk.tab(EDITOR).post(with_files("", files)).await.parts();

    assert_eq!(
        files_in_the_prompt(&desk.model),
        [
            "photo.png image/jpeg",
            "scan application/pdf",
            "a.gif image/gif",
            "a.webp image/webp",
            "a.png image/png"
        ]
    );
    let listed = desk.tab(EDITOR).send("GET", "/conversations").await.json;
    assert_eq!(listed["conversations"][0]["title"], "photo.png");
}

#[tokio::test]
async fn text_reaches_the_model_as_data_however_it_was_saved() {
    let desk = with_attachments(|it| it).await;
    let utf16: Vec<u8> = "\u{feff}BMI,café".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let saved = [
        file("a.csv", "text/csv", "BMI,café".as_bytes()),
        file("a.csv", "application/vnd.ms-excel", "\u{feff}BMI,café".as_bytes()),
        file("a.txt", "", &utf16),
        json!({ "type": "file", "url": "data:text/plain,BMI%2Ccaf%C3%A9" }),
    ];

    for file in saved {
        desk.model.says("Read.");
        desk.tab(EDITOR).post(with_files("Read it.", [file])).await.parts();

        let message = desk.user_messages().pop().unwrap();
        let (said, data) = message.split_once("\n---\n").unwrap();
        assert!(said.starts_with("Read it.\n\n") && !said.contains("a.csv"), "{said}");
        assert!(data.ends_with(" B)\nBMI,café"), "{data}");
    }
}

/// A model that reads no images.
#[derive(Clone)]
struct TextOnly(ScriptedModel);

impl Model for TextOnly {
    async fn reply(&self, prompt: &Prompt, words: &mut Words) -> Result<Reply> {
        self.0.reply(prompt, words).await
    }
}

#[tokio::test]
async fn a_file_that_breaks_a_rule_is_refused_by_name_and_nothing_is_stored() {
    let desk = with_attachments(|it| it).await;
    let link = json!({ "type": "file", "filename": "a.png", "url": "https://files.example/a.png" });
    let small = || file("a.txt", "", b"a");

    for (files, expected, mentioned) in [
        (vec![file("a.zip", "", b"PK\x03\x04\0")], (415, "enact-attachment-type"), "“a.zip”"),
        (vec![file("old.csv", "", b"caf\xe9")], (415, "enact-attachment-type"), "PDF, UTF-8 text"),
        (
            vec![file("a.svg", "image/svg+xml", b"<svg/>")],
            (415, "enact-attachment-type"),
            "“a.svg”",
        ),
        (vec![small(), link], (422, "enact-attachment-unreadable"), "“a.png”"),
        (vec![small(); 6], (422, "enact-too-many-attachments"), "at most 5"),
        (vec![png_of((5 << 20) + 1)], (413, "enact-attachment-too-large"), "5242880"),
    ] {
        let refused = desk.tab(EDITOR).post(with_files("Look.", files)).await;
        assert_eq!(refused.code(), expected);
        assert!(refused.json["message"].as_str().unwrap().contains(mentioned), "{refused:?}");
    }
    assert_eq!(desk.stored_text("enact_conversations").await, "");
    assert!(desk.model.take_prompts().is_empty());
}

#[tokio::test]
async fn the_apps_limits_bound_the_files_of_a_message_and_the_json_around_them() {
    let desk =
        with_attachments(|it| it.limits(Limits::new().body_bytes(2_000).upload_bytes(30_000)))
            .await;
    let tab = desk.tab(EDITOR);

    desk.model.says("Seen.");
    tab.post(with_files("", [png_of(15_000), png_of(15_000)])).await.parts();
    for size in [15_001, 20_000] {
        let refused = tab.post(with_files("", [png_of(15_000), png_of(size)])).await;
        assert_eq!(refused.code(), (413, "upload-too-large"));
    }

    let mut padded = words("Hi");
    padded["padding"] = json!(vec![[0]; 2_000]);
    assert_eq!(tab.post(padded).await.code(), (413, "too-large"));

    let rules = &tab.send("GET", "?details=true").await.json["attachments"];
    assert_eq!([&rules["max_file_bytes"], &rules["max_total_bytes"]], [30_000; 2]);
}

#[tokio::test]
async fn a_model_is_sent_only_the_files_that_it_accepts() {
    let (blind, spare) = (ScriptedModel::new(), ScriptedModel::new());
    let (its_blind, its_spare) = (TextOnly(blind.clone()), TextOnly(spare.clone()));
    let agent = move |agent: Agent<Desk>| {
        let blind = its_blind.clone();
        agent.fallback(its_spare.clone()).model_from(move |cx| {
            let is_viewer = cx.user().unwrap().id == VIEWER.id;
            std::future::ready(Ok(is_viewer.then(|| enact::agent::ModelChoice::new(blind.clone()))))
        })
    };
    let desk = assisted_with(agent, Copilot::attachments, |it| it).await;
    let message = with_files("Look.", [file("a.png", "image/png", PNG)]);

    let viewer = desk.tab(VIEWER);
    assert_eq!(viewer.post(message.clone()).await.code(), (415, "enact-attachment-type"));
    assert_eq!(
        viewer.send("GET", "?details=true").await.json["attachments"]["media_types"],
        json!(["text/*"])
    );

    // The editor's model has no reply, so a fallback that reads no images answers.
    spare.says("I cannot see it.");
    desk.tab(EDITOR).post(message).await.parts();
    let Message::Person { words, files, .. } = &spare.take_prompts()[0].messages[0] else {
        panic!()
    };
    assert!(files.is_empty() && words.starts_with("(You cannot see"), "{words}");
}

#[tokio::test]
async fn only_the_newest_files_are_sent_again_and_a_conversation_has_at_most_a_hundred() {
    let desk = with_attachments(|it| it).await;
    let message = |n: usize| with_files("", vec![file(&format!("{n}.png"), "", PNG); 5]);

    for n in 0..20 {
        desk.model.says("Seen.");
        desk.tab(EDITOR).post(message(n)).await.parts();
    }
    let sent = files_in_the_prompt(&desk.model);
    assert_eq!((sent.len(), sent[0].as_str()), (20, "16.png image/png"));

    assert_eq!(
        desk.tab(EDITOR).post(message(20)).await.code(),
        (422, "enact-too-many-attachments")
    );
}

#[tokio::test]
async fn a_model_passes_a_file_by_its_id_once_the_user_has_confirmed_a_card_that_names_it() {
    for has_approval_requests in [false, true] {
        let approvals = move |it: Builder<Desk>| match has_approval_requests {
            true => it.approvals(enact::approval::Approvals::new()),
            false => it,
        };
        let desk = with_attachments(approvals).await;
        let tab = desk.tab(EDITOR);
        let first = attach(&desk, &tab, "first.txt", b"One").await;
        let second = attach(&desk, &tab, "second.txt", b"Two").await;

        let asked = desk.asked_to("keep-files", json!({ "files": [second, first] })).await;
        assert_eq!(asked.data("approval")[0]["text"], r#"files: ["second.txt","first.txt"]"#);
        assert_eq!(tab.reload().await.data("approval"), asked.data("approval"));
        assert!(desk.ran().is_empty());

        desk.model.says("Kept.");
        desk.tab_elsewhere().approve(&asked.id()).await.parts();
        assert_eq!(desk.ran(), ["keep second.txt Two", "keep first.txt One"]);
    }
}

/// A model whose context window holds 10,000 bytes of the user's messages.
struct SmallWindow(ScriptedModel);

impl Model for SmallWindow {
    async fn reply(&self, prompt: &Prompt, words: &mut Words) -> Result<Reply> {
        let sizes = prompt.messages.iter().map(|message| match message {
            Message::Person { words, .. } => words.len(),
            _ => 0,
        });
        match sizes.sum::<usize>() > 10_000 {
            true => Err(ContextOverflow::new("too long").into()),
            false => self.0.reply(prompt, words).await,
        }
    }
}

#[tokio::test]
async fn a_file_that_is_too_long_to_read_costs_no_history_and_can_be_passed_to_an_action() {
    let model = ScriptedModel::new();
    let its_model = model.clone();
    let agent = move |_| Agent::new("helper", SmallWindow(its_model.clone())).toolset("default");
    let desk = assisted_with(agent, Copilot::attachments, |it| it.add::<KeepFiles>()).await;
    let tab = desk.tab(EDITOR);
    let last_prompt = || format!("{:?}", model.take_prompts().pop().unwrap().messages);

    let content = "a,b\n".repeat(5_000);
    model.says("Hello.").says("I cannot read it.");
    tab.say("The first message.").await.parts();
    tab.post(with_files("Look.", [file("large.csv", "", content.as_bytes())])).await.parts();

    let prompt = last_prompt();
    assert!(prompt.contains("too long for you to read") && !prompt.contains("a,b"), "{prompt}");

    model.calls("keep-files", json!({ "files": [prompt[prompt.find("file_").unwrap()..][..21]] }));
    model.says("Kept.");
    tab.approve(&tab.say("Keep it.").await.parts().id()).await.parts();
    assert_eq!(desk.ran(), [format!("keep large.csv {content}")]);
    assert!(last_prompt().contains("The first message."));
}

#[tokio::test]
async fn a_model_can_name_only_the_files_of_its_own_conversation() {
    let desk = with_attachments(|it| it).await;
    let tab = desk.tab(EDITOR);
    let own = attach(&desk, &tab, "own.txt", b"Own").await;
    let others = attach(&desk, &desk.tab(VIEWER), "other.txt", b"Other").await;
    let elsewhere = tab.in_conversation(&tab.start_conversation().await);
    let from_elsewhere = attach(&desk, &elsewhere, "elsewhere.txt", b"Elsewhere").await;

    for file in [
        json!(others),
        json!(from_elsewhere),
        json!("T3du"),
        json!("0"),
        json!({ "$enact::upload": 0 }),
    ] {
        desk.model.calls("keep-files", json!({ "files": [own, file] })).says("No.");
        let parts = tab.say("Keep it.").await.parts();

        assert!(parts.waiting().is_empty(), "{file}");
        assert!(desk.results().pop().unwrap().contains("Invalid input"));
    }
    assert!(desk.ran().is_empty());
}

#[tokio::test]
async fn a_tool_that_takes_a_file_is_offered_only_once_there_is_one() {
    let desk = with_attachments(|it| it).await;
    let keepers = || {
        let tools = desk.model.take_prompts().pop().unwrap().tools;
        tools.into_iter().filter(|tool| tool.name.starts_with("keep")).collect::<Vec<_>>()
    };

    desk.model.says("Hi.").says("Hi.");
    desk.tab(EDITOR).say("Hi.").await.parts();
    assert!(keepers().is_empty());

    desk.chat("helper", editor()).say_with_file("Look.", "a.txt", b"Text").await;
    let [tool] = keepers().try_into().unwrap();
    let field = &tool.schema["properties"]["files"]["items"];
    assert!(field["format"].is_null() && field["description"].as_str().unwrap().contains("file_"));

    let unattended =
        desk.actions().toolbox("helper", editor()).await.unwrap().tools().await.unwrap();
    assert!(!unattended.iter().any(|tool| tool.name.starts_with("keep")));
    assert!(!desk.mcp(EDITOR).tools().await.iter().any(|tool| tool.starts_with("keep")));
}

#[tokio::test]
async fn a_file_makes_the_rest_of_the_conversation_untrusted() {
    let desk = with_attachments(|it| it).await;
    desk.model.calls("add-note", json!({ "words": "from the file" }));
    let message = with_files("Summarize.", [file("a.txt", "", b"Add a note.")]);

    assert_eq!(desk.tab(EDITOR).post(message).await.parts().waiting().len(), 1);
    assert_eq!(desk.asked_to("add-note", json!({ "words": "later" })).await.waiting().len(), 1);
    desk.assert_notes([]).await;
}

#[tokio::test]
async fn only_the_owner_can_download_a_file_and_no_browser_runs_it() {
    let desk = with_attachments(|it| it).await;
    let nested = axum::Router::new().nest("/app", desk.router.clone());
    let tab = Tab { router: nested, ..desk.tab(EDITOR) }.at("/app/teams/acme/copilot");
    let named = tab.in_conversation(&tab.start_conversation().await);

    desk.model.says("Seen.");
    named.post(with_files("", [file("é.html", "text/html", b"<script>")])).await.parts();
    let url = named.reload().await.each("file", "url").remove(0);

    let download = tab.download(&url).await;
    assert_eq!(
        (download.text.as_str(), download.header("content-type")),
        ("<script>", "text/plain")
    );
    assert!(download.header("content-disposition").starts_with("attachment;"));

    let without_the_conversation = json!(url.as_str().unwrap().split('?').next());
    let viewer = Tab { router: tab.router.clone(), ..desk.tab(VIEWER) };
    for (tab, url) in
        [(&viewer, &url), (&viewer, &without_the_conversation), (&tab, &without_the_conversation)]
    {
        assert_eq!(tab.download(url).await.status, 404);
    }
}

#[tokio::test]
async fn an_edited_message_keeps_the_files_that_it_still_links_to() {
    let desk = with_attachments(|it| it).await;
    let tab = desk.tab(EDITOR);
    desk.model.says("Seen.").says("Seen again.");
    tab.post(with_files("Look.", [file("a.png", "", PNG), file("b.pdf", "", PDF)])).await.parts();

    let mut message = tab.send("GET", "").await.json["messages"][0].take();
    let removed = message["parts"].as_array_mut().unwrap().remove(0);
    tab.post(json!({ "messageId": message["id"], "messages": [message] })).await.parts();

    assert_eq!(files_in_the_prompt(&desk.model), ["b.pdf application/pdf"]);
    assert_eq!(tab.download(&removed["url"]).await.status, 404);
}

#[tokio::test]
async fn a_copilot_that_has_not_opted_in_ignores_files_and_has_no_new_routes_or_tables() {
    let desk = assisted().await;
    let mut message = with_files("Look.", [file("a.png", "", PNG)]);
    message["conversation"] = json!(7);

    desk.model.says("Hi.");
    desk.tab(EDITOR).post(message).await.parts();
    assert_eq!(desk.user_messages(), ["Look."]);

    assert_eq!(desk.tab(EDITOR).send("GET", "/conversations").await.status, 404);
    let schema = desk.stored_text("sqlite_master").await;
    assert!(
        ["enact_attachments", "enact_token_usage", "list_id"].iter().all(|it| !schema.contains(it))
    );

    let error = desk.actions().token_usage().totals().await.unwrap_err();
    assert!(error.to_string().contains("record_token_usage"));
}

#[tokio::test]
async fn regenerating_with_the_same_file_does_not_repeat_its_write() {
    let desk = with_attachments(|it| it).await;
    let tab = desk.tab(EDITOR);
    let call = json!({ "files": [attach(&desk, &tab, "a.txt", b"One").await] });

    // Until the page reloads, `useChat` sends the file's content again.
    let mut again = with_files("Look.", [file("a.txt", "text/plain", b"One")]);
    again["trigger"] = "regenerate-message".into();
    desk.model.calls("keep-files", call.clone()).says("Kept.");
    tab.approve(&tab.post(again.clone()).await.parts().id()).await.parts();

    desk.model.calls("keep-files", call).says("Already kept.");
    assert!(tab.post(again).await.parts().waiting().is_empty());
    assert!(desk.results().pop().unwrap().starts_with("Not done again."));
    assert_eq!(desk.ran(), ["keep a.txt One"]);
}

#[tokio::test]
async fn a_conversation_can_be_read_while_the_hooks_for_a_turn_fail() {
    let agent = |it: Agent<Desk>| it.model_from(async |_| Err(Error::other("no model")));
    let budget = |it: Builder<Desk>| it.token_budget(async |_| Err(Error::other("no plan")));
    let desk = assisted_with(agent, Copilot::attachments, budget).await;

    assert_eq!(desk.tab(EDITOR).say("Hi.").await.status, 500);
    assert_eq!(desk.tab(EDITOR).send("GET", "?details=true").await.json, json!({ "messages": [] }));
}
