//! URL-encoded and multipart forms, and what a browser gets back.

use enact::http::{FailedForm, Http};
use enact::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::add_note;
use crate::desk::*;
use crate::input::Echo;
use crate::requests::post;
use crate::{inputs, open_action};

inputs! {
    struct Post { title: String, tags: Vec<String>, authors: Vec<Author>, public: bool }
    struct Author { name: String, age: Option<u8> }
}

#[tokio::test]
async fn a_form_in_either_encoding_is_the_same_input_as_json() {
    let desk = start_with(|builder| builder.add::<Echo<Post>>()).await;
    let expected = json!({ "input": {
        "title": "Tea & é\nagain",
        "tags": ["b", "1"],
        "authors": [{ "name": "A", "age": null }, { "name": "B", "age": 7 }],
        "public": true,
    } });
    let rest = "title=Tea+%26+%C3%A9%0D%0Aagain&authors[10][name]=B&authors[10][age]=7&\
                authors%5B2%5D%5Bname%5D=A&authors[2][age]=&public=0&public=on";
    for tags in
        ["tags=b&tags=1", "tags[]=b&tags[]=1", "tags[1]=1&tags[0]=b", "\u{feff}tags=b&tags=1"]
    {
        let request = post("/actions/echo").form(format!("{tags}&{rest}\r\n"));
        assert_eq!(desk.send(request).await.json, expected, "{tags}");
    }
    let multipart = post("/actions/echo").multipart(&[
        ("name=title", "Tea & é\r\nagain".as_bytes()),
        ("name=tags", b"b"),
        ("name=tags", b"1"),
        ("name=\"authors[0][name]\"", b"A"),
        ("name=\"authors[1][name]\"", b"B"),
        ("name=\"authors[1][age]\"", b"7"),
        ("name=public", b"1"),
    ]);
    assert_eq!(desk.send(multipart).await.json, expected);
}

/// Measure a file.
#[derive(Deserialize, JsonSchema)]
struct Measure {
    file: Option<Upload>,
}

open_action! {
    Measure: Write => Option<(String, usize)>, |action| action.expose_all(),
    async fn handle(self, _: &Cx<Desk, Write>) -> Result<Self::Output> {
        Ok(self.file.map(|file| (file.name().to_owned(), file.bytes().len())))
    }
}

#[tokio::test]
async fn a_file_arrives_only_in_a_multipart_form_and_within_the_limit() {
    let desk = start_with(|builder| builder.add::<Measure>()).await;
    let measure = || post("/teams/acme/actions/measure");
    let upload = async |name: &str, size| {
        let part = format!("name=file; filename=\"{name}\"");
        desk.send(measure().multipart(&[(&part, &vec![0xff; size])])).await
    };
    assert_eq!(upload("../../etc/é.png", 10 << 20).await.json, json!(["é.png", 10 << 20]));
    assert_eq!(upload("", 0).await.text, "null");
    assert_eq!(upload("big", (10 << 20) + 1).await.code(), (413, "upload-too-large"));
    for forged in [json!("0"), json!({ "$enact::upload": 0 })] {
        assert_eq!(desk.send(measure().json(json!({ "file": forged }))).await.status, 422);
    }
    assert!(!desk.mcp(EDITOR).tools().await.contains(&"measure".to_owned()));
}

#[tokio::test]
async fn a_browsers_form_is_sent_on_only_to_a_page_of_this_host() {
    let desk = start().await;
    for (words, referer, location) in [
        ("/notes/é 1", "http://localhost/form", "/notes/%C3%A9%201"),
        ("no link", "http://localhost/form?a=1", "/form?a=1"),
        ("//other.test", "http://other.test/form", "/"),
        ("/%5Cother.test", "http://localhost//other.test", "/"),
        ("/%0D%0ASet-Cookie", "", "/"),
    ] {
        let form = add_note().header("accept", "text/html").header("referer", referer);
        let answer = desk.send(form.form(format!("words={words}"))).await;
        assert_eq!((answer.status, answer.header("location")), (303, location));
    }
}

#[tokio::test]
async fn a_failed_form_reaches_the_apps_hook_with_what_was_typed() {
    let hook = async |form: FailedForm| format!("{} {}", form.error().code(), json!(form.values()));
    let desk = start_with(move |builder| builder.http(Http::new().on_form_error(hook))).await;
    let form = || add_note().form("project=x&_token=private");
    assert_eq!(
        desk.send(form().header("accept", "text/html")).await.text,
        r#"invalid {"project":"x"}"#
    );
    assert_eq!(desk.send(form()).await.code(), (422, "invalid"));
}
