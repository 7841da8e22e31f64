//! Tests MCP resources, prompts and completions.

use enact::mcp::{Mcp, Prompt};
use enact::prelude::*;
use enact::{Builder, Download, EffectKind, Grants, Limits, TenantSwitches};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::assert_bad_action;
use crate::desk::*;
use crate::requests::rpc;
use crate::start_up::assert_does_not_start;

const ENDPOINT: &str = "/mcp/t/acme";

fn editor_only(cx: &Cx<Desk>) -> Result<()> {
    allow_if(cx.membership()? == "editor")
}

#[derive(Serialize, JsonSchema)]
struct Named {
    name: String,
}

/// One project.
#[enact::action(mcp_resource = "desk://projects/{project}", authorize = editor_only)]
async fn project_page(cx: &Cx<Desk>, project: Id<Project>) -> Result<Named> {
    Ok(Named { name: cx.load(&project).await?.name })
}

/// The logo.
#[enact::action(mcp_resource = "desk://logo", authorize = anyone)]
async fn logo(_: &Cx<Desk>) -> Result<Download> {
    Ok(Download::new("logo.png", "image/png", [0, 255]))
}

/// A text file that has its name as its content.
#[enact::action(mcp_resource = "desk://files/{name}", authorize = anyone)]
async fn text_file(_: &Cx<Desk>, name: String) -> Result<Download> {
    Ok(Download::new("file.md", "text/markdown", name))
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Tone {
    Blunt,
    Brief,
    Warm,
}

/// Review a project.
#[enact::action(mcp_prompt, authorize = editor_only)]
async fn review(
    cx: &Cx<Desk>,
    /// The project's id.
    project: Id<Project>,
    tone: Option<Tone>,
) -> Result<Prompt> {
    let name = cx.load(&project).await?.name;
    Ok(Prompt::new().resource("desk://name", "text/plain", name).assistant(format!("{tone:?}")))
}

fn content(builder: Builder<Desk>) -> Builder<Desk> {
    builder.add::<ProjectPage>().add::<Logo>().add::<TextFile>().add::<Review>()
}

impl Running {
    /// Sends an MCP request with a token that may only read, and returns its result or its error.
    async fn ask_as(&self, user: User, method: &str, params: Value) -> Value {
        let token = self.token(&user, Grants::of([EffectKind::Read])).await;
        let reply = rpc(ENDPOINT, method, params).bearer(&token).to(&self.router).await.json;
        reply.get("result").unwrap_or(&reply["error"]).clone()
    }

    async fn read_as(&self, user: User, uri: &str) -> Value {
        self.ask_as(user, "resources/read", json!({ "uri": uri })).await
    }
}

#[tokio::test]
async fn a_read_is_served_as_json_and_a_file_as_text_or_base64() {
    let desk = start_with(content).await;

    for (uri, media_type, key, expected) in [
        ("desk://projects/10", "application/json", "text", r#"{"name":"site"}"#),
        ("desk://files/a%20%C3%A9", "text/markdown", "text", "a é"),
        ("desk://logo", "image/png", "blob", "AP8="),
    ] {
        let contents = json!([{ "uri": uri, "mimeType": media_type, key: expected }]);
        assert_eq!(desk.read_as(EDITOR, uri).await["contents"], contents);
    }
}

#[tokio::test]
async fn a_resource_that_the_caller_may_not_read_looks_like_one_that_does_not_exist() {
    let desk = start_with(content).await;

    for (user, uri) in [
        (EDITOR, "desk://nothing"),
        (EDITOR, "desk://projects/99"),
        (EDITOR, "desk://projects/30"),
        (VIEWER, "desk://projects/10"),
        (OUTSIDER, "desk://projects/10"),
    ] {
        let not_found =
            json!({ "code": -32002, "message": "Resource not found", "data": { "uri": uri } });
        assert_eq!(desk.read_as(user, uri).await, not_found);
    }
}

#[tokio::test]
async fn a_token_needs_the_read_ability_by_name_as_for_a_tool() {
    let desk = start_with(content).await;

    for abilities in ["*", "actions:write"] {
        let token = desk.token(&EDITOR, Grants::parse([abilities]).unwrap()).await;
        let request =
            rpc(ENDPOINT, "resources/read", json!({ "uri": "desk://logo" })).bearer(&token);
        assert_eq!(request.to(&desk.router).await.json["error"]["message"], "Resource not found");
    }
}

#[tokio::test]
async fn the_lists_have_only_what_the_caller_may_use() {
    let desk = start_with(content).await;
    let names = async |user, method, key: &str| {
        let listed = desk.ask_as(user, method, json!({})).await;
        Vec::from_iter(
            listed[key]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it["name"].as_str().unwrap().to_owned()),
        )
    };

    assert_eq!(names(EDITOR, "resources/list", "resources").await, ["logo"]);
    assert_eq!(
        names(EDITOR, "resources/templates/list", "resourceTemplates").await,
        ["project-page", "text-file"]
    );
    assert_eq!(names(VIEWER, "resources/templates/list", "resourceTemplates").await, ["text-file"]);
    assert_eq!(names(VIEWER, "prompts/list", "prompts").await, [""; 0]);
    assert_eq!(names(EDITOR, "tools/list", "tools").await, ["list-notes", "read"]);

    let arguments = json!([
        { "name": "project", "required": true, "description": "The project's id." },
        { "name": "tone", "required": false },
    ]);
    let prompts =
        json!([{ "name": "review", "description": "Review a project.", "arguments": arguments }]);
    assert_eq!(desk.ask_as(EDITOR, "prompts/list", json!({})).await["prompts"], prompts);
}

#[tokio::test]
async fn a_prompt_takes_its_arguments_as_text_and_goes_through_every_check() {
    let desk = start_with(content).await;
    let get = |user, name: &str, arguments: Value| {
        desk.ask_as(user, "prompts/get", json!({ "name": name, "arguments": arguments }))
    };

    let document = json!({ "uri": "desk://name", "mimeType": "text/plain", "text": "site" });
    let messages = json!([
        { "role": "user", "content": { "type": "resource", "resource": document } },
        { "role": "assistant", "content": { "type": "text", "text": "Some(Warm)" } },
    ]);
    assert_eq!(
        get(EDITOR, "review", json!({ "project": "10", "tone": "warm" })).await["messages"],
        messages
    );

    for (user, name, arguments, message) in [
        (EDITOR, "review", json!({}), "Not done. Invalid input: project (required)."),
        (EDITOR, "review", json!({ "project": "30" }), "Not done. It was not found."),
        (VIEWER, "review", json!({ "project": "10" }), "Unknown prompt"),
        (EDITOR, "list-notes", json!({}), "Unknown prompt"),
        (EDITOR, "project-page", json!({ "project": "10" }), "Unknown prompt"),
    ] {
        assert_eq!(get(user, name, arguments).await, json!({ "code": -32602, "message": message }));
    }

    let as_a_tool = json!({ "name": "review", "arguments": { "project": 10 } });
    assert_eq!(desk.ask_as(EDITOR, "tools/call", as_a_tool).await["message"], "Unknown tool");
}

#[tokio::test]
async fn an_enum_argument_is_completed_only_for_a_caller_who_may_use_the_prompt() {
    let desk = start_with(content).await;
    let complete = |user, name: &str| {
        let params = json!({ "ref": { "type": "ref/prompt", "name": "review" }, "argument": { "name": name, "value": "B" } });
        desk.ask_as(user, "completion/complete", params)
    };

    assert_eq!(complete(EDITOR, "tone").await["completion"]["values"], json!(["blunt", "brief"]));
    assert_eq!(complete(EDITOR, "project").await["completion"]["values"], json!([]));
    assert_eq!(complete(VIEWER, "tone").await["code"], -32602);
}

#[tokio::test]
async fn content_past_the_size_limit_is_refused() {
    let desk = start_with(|it| content(it).limits(Limits::new().mcp_content_bytes(4))).await;
    let too_large = "The content is larger than 4 bytes.";

    assert_eq!(desk.read_as(EDITOR, "desk://files/four").await["contents"][0]["text"], "four");
    assert_eq!(desk.read_as(EDITOR, "desk://files/five5").await["message"], too_large);
    assert_eq!(desk.read_as(EDITOR, "desk://projects/10").await["message"], too_large);

    let review = json!({ "name": "review", "arguments": { "project": "10" } });
    assert_eq!(desk.ask_as(EDITOR, "prompts/get", review).await["message"], too_large);
}

#[tokio::test]
async fn the_apps_switch_and_an_endpoints_own_list_apply_to_resources() {
    let switched_off = start_with(|it| content(it).serve_mcp(false)).await;
    assert_eq!(switched_off.read_as(EDITOR, "desk://logo").await["message"], "Resource not found");

    let desk = start_with(|it| content(it).mcp(Mcp::new().part("/logo/{tenant}", ["logo"]))).await;
    let read = |uri: &str| desk.send(rpc("/logo/acme", "resources/read", json!({ "uri": uri })));
    assert_eq!(read("desk://logo").await.json["result"]["contents"][0]["blob"], "AP8=");
    assert_eq!(read("desk://projects/10").await.json["error"]["message"], "Resource not found");
}

#[tokio::test]
async fn a_tenants_switches_apply_to_resources_and_prompts() {
    let desk = start_with(content).await;
    let review = json!({ "name": "review", "arguments": { "project": "10" } });
    let is_served_with = async |switches| {
        desk.actions().app().switches.lock().unwrap().insert(ACME, Some(switches));
        [
            desk.read_as(EDITOR, "desk://logo").await.get("contents").is_some(),
            desk.ask_as(EDITOR, "prompts/get", review.clone()).await.get("messages").is_some(),
        ]
    };

    assert_eq!(is_served_with(TenantSwitches::new().agents(false)).await, [true, true]);
    assert_eq!(is_served_with(TenantSwitches::new().disable_tools(["logo"])).await, [false, true]);
    assert_eq!(is_served_with(TenantSwitches::new().mcp(false)).await, [false, false]);

    for method in ["resources/list", "resources/templates/list", "prompts/list"] {
        let refused = desk.ask_as(EDITOR, method, json!({})).await;
        assert_eq!(refused["message"], "An administrator has turned MCP off here.");
    }
}

#[tokio::test]
async fn a_server_announces_prompts_and_resources_only_if_it_has_them() {
    let capabilities = async |desk: Running| {
        let result =
            desk.ask_as(EDITOR, "initialize", json!({ "protocolVersion": "2025-11-25" })).await;
        ["prompts", "resources", "completions"]
            .map(|name| result["capabilities"].get(name).is_some())
    };

    assert_eq!(capabilities(start().await).await, [false; 3]);
    assert_eq!(capabilities(start_with(content).await).await, [true; 3]);
}

#[tokio::test]
async fn a_resource_that_could_not_work_or_would_show_a_forbidden_key_stops_start_up() {
    assert_bad_action!("Write one like", [mcp_resource = "/projects"], Read() -> ());
    assert_bad_action!("its input has no such field", [mcp_resource = "desk://{other}"], Read() -> ());
    assert_bad_action!("does not fill the required field `page`", [mcp_resource = "desk://pages"], Read(page: u8) -> ());
    assert_bad_action!("`password`, which is a forbidden key", [mcp_prompt], Read(password: String) -> Prompt);

    assert_bad_action!("`mcp_resource` twice", [mcp_resource = "desk://a", mcp_resource = "desk://b"], Read() -> ());

    // A prompt's messages have a `role` too, but that key is the protocol's.
    start_with(|it| content(it).forbid_output_keys(["role"])).await;
    assert_does_not_start(
        |it| content(it).forbid_output_keys(["name"]),
        "`project-page`: models would read `name`",
    );
}

/// Add a note, and show it.
#[enact::action(expose_mcp, share_output, post = "/notes", put = "/notes", authorize = anyone)]
async fn share_note(_: &Cx<Desk, Write>) -> Result<()> {
    Ok(())
}

#[tokio::test]
async fn the_snapshot_records_resources_prompts_shared_output_and_rest_routes() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("snapshot.json");
    let file = path.clone();
    start_with(move |it| content(it).add::<ShareNote>().snapshot_path(&file))
        .await
        .shell("check --update")
        .await;

    let snapshot: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let actions = &snapshot["actions"];
    assert_eq!(actions["logo"]["mcp_resource"], "desk://logo");
    assert_eq!(actions["review"]["mcp_prompt"], true);
    assert_eq!(actions["share-note"]["shares_output"], true);
    assert_eq!(actions["share-note"]["rest"], json!(["POST /notes", "PUT /notes"]));
    assert_eq!(actions["share-note"]["mounts"], json!([]));
}
