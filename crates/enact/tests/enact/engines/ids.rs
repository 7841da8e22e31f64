//! Tests typed ids, and the input rules that query within a record's scope.

use std::collections::BTreeMap;

use enact::prelude::*;
use enact::{CallErrorKind, Caller, FromModel, Limits, Surface};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::desk::*;
use crate::{action, open_action};

/// A project that only its owner may use, and whose key is a string.
struct OwnProject;

impl Record for OwnProject {
    type Key = i64;

    const IDS_AS_STRINGS: bool = true;

    fn source() -> Source {
        Source::per_tenant("projects", "team_id").owned_by("owner_id")
    }
}

/// Name projects in every way that an input can.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[allow(dead_code)]
struct Anywhere {
    one: Option<Id<Project>>,
    list: Vec<Vec<Id<Project>>>,
    map: BTreeMap<String, Id<Project>>,
    tagged: Option<Target>,
    clearable: Clearable<Id<Project>>,
    #[serde(flatten)]
    flat: Flat,
    own: Option<Id<OwnProject>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "kind")]
#[allow(dead_code)]
enum Target {
    Project { project: Id<Project> },
    Nothing,
}

#[derive(Default, Deserialize, JsonSchema)]
#[allow(dead_code)]
struct Flat {
    flattened: Option<Id<Project>>,
}

open_action! {
    Anywhere: Write => Option<Id<OwnProject>>, |action| action.expose_all(),
    async fn handle(self, _: &Cx<Desk, Write>) -> Result<Option<Id<OwnProject>>> {
        Ok(self.own)
    }
}

#[tokio::test]
async fn an_id_anywhere_in_an_input_is_found_only_within_its_scope() {
    let desk = start_with(|builder| builder.add::<Anywhere>()).await;
    let places: [fn(i64) -> Value; 6] = [
        |id| json!({ "one": id }),
        |id| json!({ "list": [[11, 11], [id]] }),
        |id| json!({ "map": { "a": 11, "b": id } }),
        |id| json!({ "tagged": { "kind": "Project", "project": id } }),
        |id| json!({ "clearable": id }),
        |id| json!({ "flattened": id }),
    ];
    for place in places {
        assert_eq!(desk.mcp(EDITOR).call("anywhere", place(10)).await.outcome(), Ok(()));
        // These are another team's project, a deleted project, and a project that never existed.
        for id in [30, 12, 99] {
            let reply = desk.mcp(EDITOR).call("anywhere", place(id)).await;
            assert_eq!(reply.model_reads(), "Not done. It was not found.", "{}", place(id));
        }
    }
}

#[tokio::test]
async fn a_row_that_belongs_to_one_user_is_not_found_for_another() {
    let desk = start_with(|builder| builder.add::<Anywhere>()).await;
    let own = json!({ "own": "10" });
    assert_eq!(desk.http(EDITOR).call("anywhere", own.clone()).await.output(), "10");
    let viewers = desk.http(VIEWER).call("anywhere", own.clone()).await;
    assert_eq!(viewers.outcome(), Err(CallErrorKind::NotFound));
    let system = desk.on(Surface::System, Caller::system().in_tenant(ACME));
    assert_eq!(system.call("anywhere", own).await.outcome(), Ok(()));
}

#[tokio::test]
async fn an_input_that_names_too_many_records_is_invalid() {
    let limits = Limits::default().ids(2);
    let desk = start_with(move |builder| builder.add::<Anywhere>().limits(limits.clone())).await;
    let reply = desk.http(EDITOR).call("anywhere", json!({ "list": [[10, 11, 12]] })).await;
    assert_eq!(reply.error().violations()[0].message(), "The input names more than 2 records.");
}

#[tokio::test]
async fn a_handler_loads_rows_through_the_scope_too() {
    let desk = start().await;
    let load = |id| {
        action!(Write, |cx| {
            assert_eq!(cx.load_locked(&Id::<Project>::new(id)).await?.name, "site");
        })
    };
    desk.run(load(10)).await.unwrap();
    assert_eq!(desk.run(load(30)).await.unwrap_err().kind(), CallErrorKind::NotFound);
}

/// Rename a project.
#[derive(Deserialize, Serialize, JsonSchema)]
struct Rename {
    project: Id<Project>,
    name: String,
    like: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct RenameByNumber {
    number: i64,
    name: String,
}

open_action! {
    Rename: Write => (), |action| action.expose_mcp().model_input(),
    async fn rules(&self, _: &Cx<Desk>) -> Result<Vec<Rule>> {
        Ok(vec![
            Rule::unique::<Project>("name", "name", &self.name).except(&self.project),
            Rule::exists::<Project>("like", "name", self.like.clone()),
        ])
    }
    async fn handle(self, _: &Cx<Desk, Write>) -> Result<()> {
        Ok(())
    }
}

impl FromModel<Desk> for Rename {
    type Input = RenameByNumber;

    async fn from_model(input: RenameByNumber, _: &Cx<Desk>) -> Result<Self> {
        Ok(Self { project: Id::new(input.number), name: input.name, like: None })
    }
}

#[tokio::test]
async fn unique_and_exists_see_only_the_rows_in_scope() {
    let desk = start_with(|builder| builder.add::<Rename>()).await;
    for (name, like, broken) in [
        ("site", None, None),
        ("app", None, Some("unique")),
        ("shop", Some("app"), None),
        ("old", Some("shop"), Some("exists")),
    ] {
        let rename = Rename { project: Id::new(10), name: name.into(), like: like.map(Into::into) };
        let violations = desk.run(rename).await.err().map(|error| error.violations());
        assert_eq!(violations.as_ref().map(|all| all[0].rule()), broken, "{name}");
    }
}

#[tokio::test]
async fn input_that_is_translated_from_a_models_input_goes_through_every_check_again() {
    let desk = start_with(|builder| builder.add::<Rename>()).await;
    let model = desk.mcp(EDITOR);
    assert_eq!(model.schema("rename")["required"], json!(["number", "name"]));
    for (number, name, expected) in [
        (10, "new", "Done."),
        (30, "new", "Not done. It was not found."),
        (10, "app", "Not done. Invalid input: name (unique)."),
    ] {
        let input = json!({ "number": number, "name": name, "project": 11 });
        assert_eq!(model.call("rename", input).await.model_reads(), expected);
    }
}
