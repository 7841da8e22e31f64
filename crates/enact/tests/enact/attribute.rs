//! Tests `#[enact::action]` and `#[derive(Record)]`. The mistakes that must not compile are in
//! `crates/example-notes/tests/fail`.

use enact::prelude::*;
use enact::sea_query::Expr;
use enact::{CallErrorKind, Caller};
use schemars::{JsonSchema, schema_for};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::desk::*;
use crate::requests::{post, rpc};

mod by_hand {
    use super::*;

    /// Add a note. A few words make it go wrong.
    ///
    /// This is a second paragraph.
    #[derive(Deserialize, JsonSchema)]
    #[serde(rename_all = "camelCase")]
    #[allow(dead_code)]
    pub struct UndoAction {
        /// What to write.
        #[schemars(length(max = 20))]
        some_words: String,
        #[serde(default)]
        r#type: u8,
        r#move: Option<bool>,
    }
}

/// Add a note. A few words make it go wrong.
///
/// This is a second paragraph.
#[enact::action(expose_all, authorize = anyone)]
#[serde(rename_all = "camelCase")]
#[tracing::instrument(skip(cx, some_words))]
async fn undo_action(
    cx: &Cx<Desk, Write>,
    /// What to write.
    #[schemars(length(max = 20))]
    mut some_words: String,
    #[serde(default)] r#type: u8,
    _move: Option<bool>,
) -> Result<()> {
    some_words += &r#type.to_string();
    note(cx, &some_words).await
}

#[tokio::test]
async fn the_generated_struct_has_the_schema_of_one_that_is_written_by_hand() {
    assert_eq!(schema_for!(UndoAction), schema_for!(by_hand::UndoAction));

    // The name is the function's, although a type's name would lose its `Action`.
    let desk = start_with(|it| it.add::<UndoAction>()).await;
    desk.http(EDITOR).call("undo-action", json!({ "someWords": "a", "type": 1 })).await.output();
    desk.run(UndoAction { some_words: "b".into(), r#type: 2, r#move: None }).await.unwrap();

    desk.assert_notes(["a1", "b2"]).await;
    assert_eq!(desk.take_events()[0].effect(), enact::EffectKind::Write);
}

#[derive(Record)]
#[record(table = "notes", per_tenant = "team_id", keyed_by = "words", key = String)]
struct Note;

async fn is_editor(cx: &Cx<Desk>) -> Result<()> {
    tokio::task::yield_now().await;
    allow_if(cx.membership()? == "editor")
}

fn lower_case(input: &mut Map<String, Value>) {
    input["words"] = input["words"].as_str().unwrap().to_lowercase().into();
}

async fn is_not_secret(input: &EveryHook, _: &Cx<Desk>) -> Result<()> {
    allow_if(input.words != "secret")
}

/// Use every hook.
#[enact::action(expose_all, authorize = is_editor, authorize_input = is_not_secret)]
#[enact::action(available = |cx| Ok(cx.tenant()?.id == ACME), normalize = lower_case)]
#[enact::action(rules = async |input, _| {
    tokio::task::yield_now().await;
    Ok(vec![Rule::unique::<Note>("words", "words", &input.words)])
})]
#[enact::action(sentence = |_, _| Some("Noted.".into()), link = |words, _| Some(format!("/{words}")))]
#[enact::action(touches = ["notes"], labels("Noting", "Noted"), follow_up::<AddNote>)]
async fn every_hook(cx: &Cx<Desk, Write>, words: String) -> Result<String> {
    Ok(cx.run(AddNote::of(&words)).await?)
}

#[tokio::test]
async fn each_setting_takes_effect_whether_its_function_is_async_or_a_closure() {
    let desk = start_with(|it| it.add::<EveryHook>()).await;
    let outcome = async |caller, words: &str| {
        desk.actions().run(caller, EveryHook { words: words.into() }).await.map_err(|it| it.kind())
    };

    assert_eq!(outcome(editor(), "LOUD").await.unwrap(), "loud");
    assert_eq!(desk.take_events().last().unwrap().touches(), ["notes"]);
    assert_eq!(outcome(editor(), "loud").await, Err(CallErrorKind::Invalid));
    assert_eq!(outcome(editor(), "secret").await, Err(CallErrorKind::Denied));
    assert_eq!(
        outcome(Caller::session(EDITOR).in_tenant(GLOBEX), "a").await,
        Err(CallErrorKind::NotFound)
    );

    // The nested action would deny a viewer too, so the empty input shows which check came first.
    assert_eq!(
        desk.http(VIEWER).call("every-hook", json!({})).await.outcome(),
        Err(CallErrorKind::Denied)
    );

    assert_eq!(
        desk.mcp(EDITOR).call("every-hook", json!({ "words": "b" })).await.model_reads(),
        "Noted."
    );
    let form = post("/teams/acme/actions/every-hook").header("accept", "text/html").form("words=c");
    assert_eq!(desk.signed_in(EDITOR, form).to(&desk.router).await.header("location"), "/c");
}

/// This describes only the struct.
#[derive(Deserialize, Serialize, JsonSchema)]
struct Pair {
    left: i64,
    right: i64,
}

/// Add two numbers.
///
/// Both must be whole.
#[enact::action(expose_all, authorize = anyone)]
async fn add_pair(_: &Cx<Desk>, #[input] Pair { left, right }: Pair) -> Result<i64> {
    Ok(left + right)
}

/// Scale the sum of two numbers.
#[enact::action(expose_all, authorize = anyone)]
async fn scale_pair(_: &Cx<Desk>, #[serde(flatten)] pair: Pair, factor: i64) -> Result<i64> {
    Ok((pair.left + pair.right) * factor)
}

#[tokio::test]
async fn a_struct_can_be_the_whole_input_or_a_part_of_it() {
    let desk = start_with(|it| it.add::<Pair>().add::<ScalePair>()).await;

    assert_eq!(desk.run(Pair { left: 1, right: 2 }).await.unwrap(), 3);
    let scaled =
        desk.http(EDITOR).call("scale-pair", json!({ "left": "1", "right": 2, "factor": 5 })).await;
    assert_eq!(scaled.output(), 15);

    let token = desk.token(&EDITOR, every_ability()).await;
    let listed = rpc("/mcp/t/acme", "tools/list", json!({})).bearer(&token).to(&desk.router).await;
    let tools = listed.json["result"]["tools"].as_array().unwrap();
    let description =
        |name: &str| &tools.iter().find(|tool| tool["name"] == name).unwrap()["description"];
    assert_eq!(description("add-pair"), "Add two numbers.\n\nBoth must be whole.");
    assert_eq!(description("scale-pair"), "Scale the sum of two numbers.");
}

/// Measure a file. An upload cannot be serialized, so this action cannot be either.
#[enact::action(expose_web, authorize = anyone)]
async fn measure(_: &Cx<Desk>, file: Upload, #[cfg(false)] absent: NoSuchType) -> Result<usize> {
    Ok(file.bytes().len())
}

#[tokio::test]
async fn a_field_does_not_have_to_be_serializable() {
    let desk = start_with(|it| it.add::<Measure>()).await;

    let upload =
        post("/teams/acme/actions/measure").multipart(&[("name=\"file\"; filename=\"a\"", b"abc")]);
    assert_eq!(desk.signed_in(EDITOR, upload).to(&desk.router).await.json, 3);
}

macro_rules! constant_action {
    ($name:ident, $authorize:expr, $output:ty, $body:block) => {
        #[enact::action(authorize = $authorize)]
        async fn $name(_: &Cx<Desk>, _project: Id<$crate::desk::Project>) -> Result<$output> $body
    };
}

constant_action!(seven, |cx| allow_if(cx.user()?.id == EDITOR.id), u8, { Ok(7) });

#[tokio::test]
async fn an_action_can_come_from_a_macro_of_the_apps_own() {
    let desk = start_with(|it| it.add::<Seven>()).await;

    assert_eq!(desk.run(Seven { project: Id::new(10) }).await.unwrap(), 7);
}

#[derive(Record, sqlx::FromRow)]
#[record(table = "projects", per_tenant = "team_id", owned_by = "owner_id")]
#[record(only(Expr::cust("deleted = 0")), ids_as_strings)]
struct OwnProject {
    id: Id<OwnProject>,
}

#[derive(Record, sqlx::FromRow)]
#[record(table = "teams", shared, keyed_by("slug"), open_to_members)]
struct TeamBySlug {
    slug: String,
}

#[tokio::test]
async fn a_derived_record_has_the_scope_and_the_key_that_its_attribute_describes() {
    let read = crate::action!(Read, |cx| {
        // Of the other projects, 11 is another user's, 12 is deleted and 30 is another team's.
        let own = cx.list::<OwnProject>().all().await?;
        assert_eq!(json!(own.iter().map(|project| project.id).collect::<Vec<_>>()), json!(["10"]));

        assert_eq!(cx.load(&Id::<TeamBySlug>::new("globex".to_owned())).await?.slug, "globex");
    });
    start().await.run(read).await.unwrap();
}
