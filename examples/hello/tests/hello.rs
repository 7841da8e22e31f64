//! The README's steps, run for real.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

#[tokio::test]
async fn a_note_added_on_each_surface_is_listed_on_every_surface() {
    let directory = tempfile::tempdir().unwrap();
    let hello = |line: &str| {
        let mut hello = Command::new(env!("CARGO_BIN_EXE_hello"));
        hello.args(line.split_whitespace()).current_dir(&directory);
        hello.env_clear().envs([("PORT", "0"), ("ENACT_ENV", "development")]);
        hello
    };
    let output = |line| String::from_utf8(hello(line).output().unwrap().stdout).unwrap();
    let token = output("token create --as me --ability actions:read actions:write");
    let mut server = Server(hello("").stdout(Stdio::piped()).spawn().unwrap());
    let mut line = String::new();
    BufReader::new(server.0.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    let post = async |path: &str, body: Value| {
        let url = line.trim().replace("Listening on ", "") + path;
        let request = reqwest::Client::new().post(url).bearer_auth(token.trim()).json(&body);
        request.send().await.unwrap().json::<Value>().await.unwrap()
    };
    let tool = |name: &str, arguments: Value| {
        let params = json!({ "name": name, "arguments": arguments });
        post("/mcp", json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params }))
    };

    post("/actions/add-note", json!({ "text": "http" })).await;
    output("run add-note text=cli --as me");
    tool("add-note", json!({ "text": "mcp" })).await;
    output("run add-note text=private --as another");

    let all = json!(["http", "cli", "mcp"]);
    assert_eq!(post("/actions/list-notes", json!({})).await, all);
    assert_eq!(output("run list-notes --as me --json").trim(), all.to_string());
    assert_eq!(tool("list-notes", json!({})).await["result"]["structuredContent"]["result"], all);
}
