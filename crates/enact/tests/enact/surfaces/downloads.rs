//! Tests a Read that returns a file.

use std::io;
use std::time::Duration;

use enact::Download;
use enact::prelude::*;
use futures_util::{StreamExt, stream};
use serde_json::json;

use crate::assert_bad_action;
use crate::desk::*;
use crate::requests::get;

/// Download a file. `how` chooses what its content does after the first chunk.
#[enact::action(expose_all, get = "/teams/{team}/file", authorize = anyone)]
async fn fetch_file(
    _: &Cx<Desk>,
    name: Option<String>,
    kind: Option<String>,
    how: Option<String>,
) -> Result<Download> {
    let (name, kind) =
        (name.as_deref().unwrap_or("a.txt"), kind.as_deref().unwrap_or("text/plain"));
    let then = |rest: stream::BoxStream<'static, io::Result<&'static str>>| {
        Download::from_stream(name, kind, stream::iter([Ok("first")]).chain(rest))
    };

    Ok(match how.as_deref() {
        Some("read") => Download::from_reader(name, kind, &b"from a reader"[..]),
        Some("stall") => then(stream::pending().boxed()),
        Some("fail") => then(stream::iter([Err(io::Error::other("the disk is gone"))]).boxed()),
        Some("panic") => then(stream::once(async { panic!("a private cause") }).boxed()),
        Some("short") => then(stream::empty().boxed()).with_size(6),
        Some("long") => then(stream::iter([Ok("more")]).boxed()).with_size(5),
        _ => Download::new(name, kind, "content"),
    })
}

#[tokio::test]
async fn a_file_is_sent_as_an_attachment_that_cannot_run_scripts() {
    let desk = start_with(|it| it.add::<FetchFile>()).await;

    let response = desk.send(get("/teams/acme/file?kind=text/html")).await;
    assert_eq!((response.status, &*response.text), (200, "content"));
    for (name, value) in [
        ("content-type", "text/html"),
        ("content-length", "7"),
        ("content-disposition", "attachment; filename=\"a.txt\""),
        ("content-security-policy", "sandbox; default-src 'none'"),
        ("x-content-type-options", "nosniff"),
    ] {
        assert_eq!(response.header(name), value);
    }
    assert_eq!(desk.send(get("/teams/acme/file?how=read")).await.text, "from a reader");
}

#[tokio::test]
async fn a_name_and_a_content_type_that_a_user_wrote_stay_text() {
    let desk = start_with(|it| it.add::<FetchFile>()).await;

    let query = "name=../pr%C3%BC%22;%0D%0Ax.txt&kind=text/plain%0D%0ASet-Cookie:a=b";
    let response = desk.send(get(&format!("/teams/acme/file?{query}"))).await;
    let disposition = "attachment; filename=\"pr___x.txt\"; filename*=UTF-8''pr%C3%BC%22%3Bx.txt";
    assert_eq!(response.header("content-disposition"), disposition);
    assert_eq!(response.header("content-type"), "application/octet-stream");
}

#[tokio::test]
async fn the_first_chunk_is_sent_before_the_rest_exists_and_a_stall_ends_the_transfer() {
    let desk = start_with(|it| it.add::<FetchFile>()).await;
    let response =
        desk.signed_in(EDITOR, get("/teams/acme/file?how=stall")).begin(&desk.router).await;
    let mut body = response.into_body().into_data_stream();

    assert_eq!(body.next().await.unwrap().unwrap(), "first");

    tokio::time::pause();
    let next = tokio::time::timeout(Duration::from_secs(61), body.next()).await;
    assert!(next.unwrap().unwrap().is_err());
}

#[tokio::test]
async fn a_real_client_never_takes_part_of_a_file_for_the_whole() {
    let desk = start_with(|it| it.add::<FetchFile>()).await;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/teams/acme/file", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, desk.router.clone()).into_future());

    let download = async |how: &str| {
        let request =
            reqwest::Client::new().get(format!("{url}?how={how}")).header("cookie", "user=1");
        request.send().await?.text().await
    };
    assert_eq!(download("read").await.unwrap(), "from a reader");
    for how in ["fail", "panic", "short", "long"] {
        assert!(download(how).await.is_err(), "{how}");
    }
}

#[tokio::test]
async fn the_command_line_saves_the_file_and_says_when_it_is_incomplete() {
    let desk = start_with(|it| it.add::<FetchFile>()).await;
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("saved");
    let run =
        async |more: &str| desk.shell(&format!("run fetch-file --as 1 --tenant acme{more}")).await;

    assert!(run("").await.stderr.contains("Say where to save it with --output"));

    let saved = run(&format!(" --output {}", path.display())).await;
    assert_eq!((saved.code, std::fs::read_to_string(&path).unwrap()), (0, "content".to_owned()));

    let failed = run(&format!(" how=fail --output {}", path.display())).await;
    assert!(
        failed.code != 0 && failed.stderr.contains("is incomplete: the disk is gone"),
        "{failed:?}"
    );
}

#[tokio::test]
async fn an_action_that_returns_a_file_is_never_a_tool() {
    let desk = start_with(|it| it.add::<FetchFile>()).await;
    assert_eq!(desk.mcp(EDITOR).call("fetch-file", json!({})).await.error().code(), "not-found");

    assert_bad_action!("its output is a file", [expose_mcp], Read() -> Download);
    assert_bad_action!("its output is a file", [toolset = "files"], Read() -> Download);
}
