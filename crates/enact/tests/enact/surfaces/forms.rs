//! Tests URL-encoded and multipart forms, and the responses that a browser gets.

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
async fn a_file_name_is_decoded_however_the_client_encoded_it() {
    let desk = start_with(|builder| builder.add::<Measure>()).await;
    let upload = async |parameters: &str| {
        let request = post("/teams/acme/actions/measure");
        desk.send(request.multipart(&[(&format!("name=file; {parameters}"), b"\xff")])).await
    };

    for (parameters, name) in [
        (
            r#"filename="=?utf-8?B?cHLDvGZ1bmcudHh0?="; filename*=utf-8''pr%C3%BCfung.txt"#,
            "prüfung.txt",
        ),
        ("filename*=UTF-8'de'pr%c3%bcfung.txt; filename=prufung.txt", "prüfung.txt"),
        (r#"FILENAME*="iso-8859-1''pr%FCfung.txt""#, "prüfung.txt"),
        (
            r#"filename*1*=%BCfung; filename*0*=utf-8''pr%C3; filename*2=" 100%.txt""#,
            "prüfung 100%.txt",
        ),
        (r#"filename="=?utf-8?B?cHLDvGZ1bmcudHh0?=""#, "prüfung.txt"),
        (r#"filename="=?ISO-8859-1?q?pr=FCfung_100%25?=.txt""#, "prüfung 100%25.txt"),
        (r#"filename="=?utf-8?Q?pr=C3?= =?utf-8?Q?=BCfung.txt?=""#, "prüfung.txt"),
        // If the extended `filename*` cannot be decoded, the plain `filename` is used.
        ("filename*=made-up''a.txt; filename=plain.txt", "plain.txt"),
        ("filename*=utf-8''%FF.txt; filename=plain.txt", "plain.txt"),
        (r#"filename="a"b.txt""#, r#"a"b.txt"#),
        // These names look encoded but are not, so they are left unchanged.
        (r#"filename="a=?b 50%25.txt""#, "a=?b 50%25.txt"),
        (r#"filename="a; filename*=utf-8''b \"c\".txt""#, r#"a; filename*=utf-8''b "c".txt"#),
        // Directories and control characters are removed after decoding.
        (r#"filename="C:\Users\me\a.txt""#, "a.txt"),
        ("filename*=utf-8''..%2F..%5Ca%0D%0A%00.txt", "a.txt"),
        (r#"filename="=?utf-8?Q?..=2Fa.txt?=""#, "a.txt"),
    ] {
        assert_eq!(upload(parameters).await.json, json!([name, 1]), "{parameters}");
    }

    // A plain name in Latin-1 is accepted only if the part also has an extended name.
    for (extended, status) in [("; filename*=utf-8''pr%C3%BCfung.txt", 200), ("", 400)] {
        let start =
            b"--x\r\ncontent-disposition: form-data; name=file; filename=\"pr\xfcfung.txt\"";
        let body = [start, extended.as_bytes(), b"\r\n\r\nx\r\n--x--\r\n"].concat();
        let request = post("/teams/acme/actions/measure");
        let answer = desk.send(request.body("multipart/form-data; boundary=x", body)).await;
        assert_eq!(answer.status, status, "{answer:?}");
    }

    let too_many = "a=b; ".repeat(100) + "filename=a.txt";
    for parameters in ["filename*=utf-8''%FF.txt", r#"filename="a.txt"#, &too_many] {
        assert_eq!(upload(parameters).await.code(), (400, "malformed-multipart"), "{parameters}");
    }
}

#[tokio::test]
async fn a_random_file_name_is_refused_or_has_no_directory_or_control_character() {
    let desk = start_with(|builder| builder.add::<Measure>()).await;
    let token = desk.token(&EDITOR, every_ability()).await;
    let starts =
        ["filename=", "filename=\"", "filename*=utf-8''", "filename*0*=", "filename==?utf-8?Q?"];
    let pieces: Vec<_> =
        r#"; " \ ' = ? ?= =?utf-8?B? =2F %2F %0A %C3 é / .. a filename*1="#.split(' ').collect();
    let mut random = fastrand::Rng::with_seed(1);

    let mut accepted = 0;
    for _ in 0..1000 {
        let mut part = format!("name=file; {}", random.choice(starts).unwrap());
        for _ in 0..random.usize(..8) {
            part += *random.choice(&pieces).unwrap();
        }

        let request = post("/teams/acme/actions/measure").multipart(&[(&part, b"x")]);
        let answer = request.bearer(&token).to(&desk.router).await;
        let Some(name) = answer.json[0].as_str() else {
            assert_eq!(answer.code(), (400, "malformed-multipart"), "{part}");
            continue;
        };
        assert!(!name.contains(['/', '\\', '\n']) && name != "..", "{part}");
        accepted += 1;
    }
    assert!(accepted > 100);
}

#[tokio::test]
async fn a_browsers_form_is_redirected_only_to_a_page_of_this_host() {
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
