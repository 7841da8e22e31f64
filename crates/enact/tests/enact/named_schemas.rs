//! Tests what the OpenAPI document and the generated TypeScript say about REST routes and named
//! types.

use enact::http::Http;
use enact::prelude::*;
use enact::{Builder, Cursor, Download, Page};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::desk::*;

#[derive(Deserialize, Serialize, JsonSchema)]
enum Colour {
    Red,
    Blue,
}

/// `hint` is optional when a label is read, but always present when one is written.
#[derive(Deserialize, Serialize, JsonSchema)]
struct Label {
    colour: Colour,
    hint: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Folder {
    id: i64,
    label: Label,
    children: Vec<Folder>,
    problem: Option<clashing::Error>,
    other: Option<clashing::Label>,
}

mod clashing {
    #[derive(serde::Serialize, schemars::JsonSchema)]
    pub struct Error {
        line: u8,
    }

    #[derive(serde::Serialize, schemars::JsonSchema)]
    pub struct Label(u8);
}

/// List the folders.
#[enact::action(expose_web, get = "/teams/{team}/folders", authorize = anyone)]
async fn list_folders(
    _: &Cx<Desk>,
    _colour: Option<Colour>,
    _cursor: Option<Cursor>,
) -> Result<Page<Folder>> {
    Ok(Page::new(Vec::new(), None))
}

/// Create a folder.
#[enact::action(post = "/teams/{team}/projects/{project}/folders", created = "/folders/{id}")]
#[enact::action(authorize = anyone)]
async fn create_folder(_: &Cx<Desk, Write>, _project: Id<Project>, _label: Label) -> Result<i64> {
    Ok(1)
}

/// Delete a project.
#[enact::action(delete = "/teams/{team}/projects/{project}", etag = "project", require_if_match)]
#[enact::action(authorize = anyone)]
async fn drop_project(
    _: &Cx<Desk, Destructive>,
    _project: Id<Project>,
    _force: Option<bool>,
) -> Result<()> {
    Ok(())
}

/// Download an archive.
#[enact::action(get = "/teams/{team}/archive", authorize = anyone)]
async fn archive(_: &Cx<Desk>) -> Result<Download> {
    Ok(Download::new("a.zip", "application/zip", ""))
}

fn routes(builder: Builder<Desk>) -> Builder<Desk> {
    builder.add::<ListFolders>().add::<CreateFolder>().add::<DropProject>().add::<Archive>()
}

async fn document(desk: Running) -> Value {
    serde_json::from_str(&desk.shell("openapi").await.stdout).unwrap()
}

fn reference(name: &str) -> Value {
    json!({ "$ref": format!("#/components/schemas/{name}") })
}

fn keys(object: &Value) -> Vec<&str> {
    object.as_object().unwrap().keys().map(String::as_str).collect()
}

#[tokio::test]
async fn each_type_is_defined_once_under_a_name_that_no_other_type_has() {
    let document = document(start_with(routes).await).await;
    let schemas = &document["components"]["schemas"];

    let mut names = keys(schemas);
    names.sort();
    let expected = [
        "Colour",
        "CreateFolderInput",
        "Error",
        "ErrorOutput",
        "Folder",
        "FolderPage",
        "Label",
        "Label2",
        "LabelInput",
        "ProblemDetails",
    ];
    assert_eq!(names, expected);

    assert_eq!(schemas["Folder"]["properties"]["children"]["items"], reference("Folder"));
    assert_eq!(schemas["Label"]["required"], json!(["colour", "hint"]));
    assert_eq!(schemas["LabelInput"]["required"], json!(["colour"]));
    assert_eq!(schemas["LabelInput"]["properties"]["colour"], reference("Colour"));

    let body = json!({
        "type": "object",
        "properties": { "label": reference("LabelInput") },
        "required": ["label"],
        "additionalProperties": false,
    });
    assert_eq!(schemas["CreateFolderInput"], body);
    assert!(!document.to_string().contains("x-enact"));
}

#[tokio::test]
async fn an_operation_has_its_routes_status_headers_and_parameters() {
    let document = document(start_with(routes).await).await;
    let operation =
        |path: &str, method: &str| &document["paths"][format!("/teams/{{team}}/{path}")][method];
    let parameters = |operation: &Value| {
        let all = operation["parameters"].as_array().unwrap().iter();
        Vec::from_iter(all.map(|it| {
            format!(
                "{} {} {}",
                it["in"].as_str().unwrap(),
                it["name"].as_str().unwrap(),
                it["required"]
            )
        }))
    };

    let list = operation("folders", "get");
    assert_eq!(list["operationId"], "listFolders");
    assert_eq!(operation("actions/list-folders", "post")["operationId"], "listFoldersAction");
    assert_eq!(
        list["responses"]["200"]["content"]["application/json"]["schema"],
        reference("FolderPage")
    );
    assert_eq!(parameters(list), ["path team true", "query colour false", "query cursor false"]);

    let create = &operation("projects/{project}/folders", "post")["responses"];
    assert_eq!(
        (keys(&create["201"]["headers"]), create.get("200")),
        (vec!["X-Request-Id", "Location"], None)
    );

    let delete = operation("projects/{project}", "delete");
    assert_eq!(
        parameters(delete)[2..],
        ["query force false", "header Idempotency-Key false", "header If-Match true"]
    );
    assert_eq!(
        (delete.get("requestBody"), delete["responses"]["204"].get("content")),
        (None, None)
    );
    assert!(["412", "428"].iter().all(|status| keys(&delete["responses"]).contains(status)));

    assert_eq!(keys(&operation("archive", "get")["responses"]["200"]["content"]), ["*/*"]);
}

#[tokio::test]
async fn a_generated_route_has_named_types_only_if_the_app_asks_for_them() {
    let body = async |desk| {
        let path = "/paths/~1teams~1{team}~1actions~1add-note/post/requestBody/content/application~1json/schema";
        document(desk).await.pointer(path).unwrap().clone()
    };

    assert_eq!(body(start().await).await["type"], "object");
    assert_eq!(
        body(start_with(|it| it.http(Http::new().named_schemas())).await).await,
        reference("AddNoteInput")
    );
}

#[tokio::test]
async fn typescript_names_the_types_and_the_rest_routes_and_renames_nothing() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("actions.ts");
    let file = path.clone();
    start_with(move |it| routes(it).typescript_path(&file)).await.shell("typescript").await;
    let typescript = std::fs::read_to_string(path).unwrap();

    for expected in [
        "export type Colour = \"Red\" | \"Blue\";",
        "  children: Array<Folder>;",
        "export type GetListFoldersOutput = FolderPage;",
        "export type DeleteDropProjectOutput = undefined;",
        "export type GetArchiveOutput = File;",
        "  returns: \"file\",",
        "export const listFolders: ActionDefinition<",
        "export const rest = {\n  archive: getArchive,\n  createFolder: postCreateFolder,",
    ] {
        assert!(typescript.contains(expected), "{expected} is not in {typescript}");
    }
}
