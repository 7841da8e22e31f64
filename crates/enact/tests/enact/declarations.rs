//! Tests the start-up checks, the `check` and `list` commands, and the exposure snapshot. None of
//! them opens the database.

use std::collections::BTreeMap;

use enact::prelude::*;
use enact::{Builder, Environment};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::desk::*;
use crate::input::{Echo, Input, builder, start_up_error};
use crate::{inputs, open_action};

macro_rules! declared {
    ($($(#[$doc:meta])* $name:ident { $($field:ident: $kind:ty),* } |$it:ident| $declared:expr;)*) => {$(
        $(#[$doc])*
        #[derive(Deserialize, JsonSchema)]
        #[allow(dead_code)]
        struct $name { $($field: $kind),* }

        open_action! {
            $name: Read => (), |$it| $declared,
            async fn handle(self, _: &Cx<Desk>) -> Result<()> {
                Ok(())
            }
        }
    )*};
}

/// Returns what `check` reports, leaving out the finding about the missing snapshot.
fn findings(builder: Builder<Desk>) -> String {
    let findings = builder.check().into_iter().map(|finding| finding.to_string());
    findings.filter(|text| !text.contains("snapshot")).collect::<Vec<_>>().join("\n")
}

#[track_caller]
fn assert_says(text: &str, expected: &[&str]) {
    for expected in expected {
        assert!(text.contains(expected), "{expected:?} is not in:\n{text}");
    }
}

#[tokio::test]
async fn all_configuration_errors_are_reported_together_at_start_up_and_name_their_action() {
    declared! {
        Dotted {} |it| it.name("posts.list");
        Reserved {} |it| it.name("_changes");
        Twin {} |it| it.name("add-note");
        Undescribed {} |it| it.expose_mcp();
        /// Attach.
        Attach { file: Upload } |it| it.toolset("support").expose_mcp();
        Nowhere { project: Id<Project> } |it| it.account_level();
        Slip { project_id: i64 } |it| it;
    }
    let builder = builder().add::<Dotted>().add::<Reserved>().add::<AddNote>().add::<Twin>();
    let builder = builder.add::<Undescribed>().add::<Attach>().add::<Nowhere>().add::<Slip>();
    let builder = builder.mount::<Slip>("/{projectId}", axum::routing::get);
    assert_says(
        &builder.mount::<ListNotes>("/notes", axum::routing::get).build().unwrap_err().to_string(),
        &[
            "`posts.list`: a name is 1 to 64 of",
            "`_changes`: a name is",
            "`add-note`: two actions have this name",
            "`undescribed`: it says `expose_mcp`, but it has no description",
            "`attach`: it says `expose_mcp`, but it has a file field",
            "`nowhere`: it is in no tenant",
            "`slip`: the route parameter `{projectId}` does not fill the field `project_id`",
            "The action mounted on `/notes` is not in the app",
        ],
    );
}

#[tokio::test]
async fn a_forbidden_key_at_any_depth_and_in_any_spelling_stops_development() {
    inputs! {
        struct Deep { list: Vec<Inner> }
        #[serde(rename_all = "camelCase")]
        struct Inner { team_id: i64, old_password: String }
        struct Spelt { #[serde(rename = "API-Key")] key: String, team: String }
    }
    assert_says(
        &start_up_error::<Deep>(),
        &["`list.teamId`, which names the tenant", "`list.oldPassword`"],
    );
    assert_says(
        &start_up_error::<Spelt>(),
        &["`API-Key`, which is a forbidden key", "`team`, which names"],
    );

    declared! {
        /// For agents.
        ForAgents { secret: String } |it| it.toolset("support");
        /// For MCP.
        ForMcp { secret: String } |it| it.expose_mcp();
    }
    for builder in [builder().add::<ForAgents>(), builder().add::<ForMcp>()] {
        assert_says(&builder.build().unwrap_err().to_string(), &["`secret`"]);
    }

    inputs! { struct Pay { salary: u32 } }
    let pay = || builder().add::<Echo<Pay>>();
    pay().build().unwrap();
    for (builder, expected) in [
        (pay().forbid_input_keys(["sal*"]), "offered `salary`, which is a forbidden key"),
        (pay().forbid_output_keys(["Salary"]), "would read `salary`"),
        (
            pay().mount::<Echo<Pay>>("/{salary}", axum::routing::get),
            "a parameter of one of its routes",
        ),
    ] {
        assert_says(&builder.build().unwrap_err().to_string(), &[expected]);
    }
}

#[tokio::test]
async fn in_production_an_action_with_a_forbidden_key_is_disabled_only_for_models() {
    declared! {
        /// Rotate.
        Rotate { secret: String } |it| it.expose_all();
    }
    let desk = start_with(|it| it.add::<Rotate>().environment(Environment::Production)).await;
    let input = json!({ "secret": "x" });
    assert_eq!(desk.http(EDITOR).call("rotate", input.clone()).await.outcome(), Ok(()));
    assert_eq!(desk.mcp(EDITOR).call("rotate", input).await.error().code(), "not-found");
    desk.assert_toolset("default", ["add-note", "list-notes", "read", "write"]);
}

#[tokio::test]
async fn an_id_that_nothing_checks_fails_check() {
    struct Unsaid;
    impl Record for Unsaid {
        type Key = i64;

        fn source() -> Source {
            Source::per_tenant("drafts", "team_id")
        }
    }
    declared! {
        /// Plain.
        Plain { draft_ids: Vec<i64>, paid: bool, draft: Id<Unsaid> } |it| it.expose_all();
        /// Checked.
        Checked { draft_id: i64, draft: Id<Unsaid> } |it| it.expose_all().authorizes_input();
        WebOnly { id: i64 } |it| it.expose_web();
    }
    let found =
        findings(builder().add::<Plain>().add::<Checked>().add::<WebOnly>().add::<AddNote>());
    assert_says(&found, &["error: `plain`: models are offered `draft_ids`", "an `Id<Unsaid>`"]);
    assert_eq!(found.lines().count(), 2, "{found}");
}

#[tokio::test]
async fn check_warns_of_untyped_parts_and_unsafe_settings() {
    fn of<T: Input>() -> String {
        findings(builder().add::<Echo<T>>())
    }
    inputs! {
        struct Untyped { anything: Value }
        struct Open { map: BTreeMap<String, u8> }
        struct Typed { pair: (u8, u8) }
    }
    for found in [of::<Untyped>(), of::<Open>()] {
        assert_says(
            &found,
            &["warning: `echo`: its output has", "warning: `echo`: models are offered a"],
        );
    }
    assert_eq!(of::<Typed>(), "");

    declared! { Lobby {} |it| it.admit_guests(); }
    let found = findings(builder().add::<Lobby>().environment(Environment::Production));
    assert_says(&found, &["cookie is not `Secure`", "only on loopback"]);
}

#[tokio::test]
async fn check_warns_of_a_toolset_of_more_than_twenty() {
    /// Nothing.
    #[derive(Deserialize, JsonSchema)]
    struct Numbered<const N: u8>;

    impl<const N: u8> Action<Desk> for Numbered<N> {
        type Effect = Read;
        type Output = ();

        fn declare(action: Declare<Desk, Self>) -> Declare<Desk, Self> {
            action.name(format!("n{N}")).toolset("large")
        }

        async fn authorize(_: &Cx<Desk>) -> Result<()> {
            Ok(())
        }

        async fn handle(self, _: &Cx<Desk>) -> Result<()> {
            Ok(())
        }
    }
    macro_rules! with {
        ($($n:literal)*) => { builder()$(.add::<Numbered<$n>>())* };
    }
    let twenty = || with!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20);
    assert_eq!(findings(twenty()), "");
    assert_says(&findings(twenty().add::<Numbered<21>>()), &["`large` has 21 actions"]);
}

#[tokio::test]
async fn check_fails_and_names_each_change_until_the_snapshot_is_updated() {
    declared! {
        Before {} |it| it.name("report");
        After {} |it| it.name("report").expose_web();
        Old {} |it| it;
        NewAction {} |it| it;
    }
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("actions.exposure.json");
    let [one, another] = [path.clone(), path.clone()];
    let before = start_with(move |it| it.add::<Before>().add::<Old>().snapshot_path(&one)).await;
    let after =
        start_with(move |it| it.add::<NewAction>().add::<After>().snapshot_path(&another)).await;

    assert_eq!((before.shell("check").await.code, path.exists()), (1, false));
    assert_eq!(before.shell("check --update").await.code, 0);
    let written = std::fs::read_to_string(&path).unwrap();
    let on_windows = format!("\u{feff}{}", written.replace('\n', "\r\n"));
    std::fs::write(&path, &on_windows).unwrap();
    assert_eq!(before.shell("check").await.code, 0);

    let changed = after.shell("check").await;
    assert_eq!((changed.code, std::fs::read_to_string(&path).unwrap()), (1, on_windows));
    let changes =
        ["`old` was removed", "`new` was added", "`report` changed its route from false to true"];
    assert_says(&changed.stdout, &changes);
}

#[tokio::test]
async fn list_gives_each_surfaces_address_or_the_reason_that_the_action_is_not_exposed() {
    let desk =
        start_with(|it| it.http(enact::http::Http::new().public_url("https://desk.test"))).await;
    let listed: Value = serde_json::from_str(&desk.shell("list --json").await.stdout).unwrap();
    let destructive = &listed["actions"][1]["surfaces"];
    assert_eq!(
        destructive["http"]["at"],
        json!(["https://desk.test/teams/{team}/actions/destructive"])
    );
    assert_eq!(
        destructive["mcp"],
        json!({ "open": false, "at": [], "reason": "it is destructive" })
    );
    assert_says(
        &desk.shell("list").await.stdout,
        &["https://desk.test/mcp/t/{tenant}", "closed: it is external"],
    );
}

#[tokio::test]
async fn paths_that_axum_would_panic_on_are_reported_by_check() {
    use axum::routing::{get, post};
    use enact::mcp::{Mcp, OAuth};

    let app = || builder().add::<ListNotes>().add::<AddNote>();
    let with = |mcp: Mcp| app().mcp(mcp).http(enact::http::Http::new().sign_in_page("/login"));
    let (account, tenant) =
        (|path| Mcp::new().account_path(path), |path| Mcp::new().tenant_path(path));
    let mounted_twice = app().mount::<ListNotes>("/notes", get).mount::<AddNote>("/notes", get);
    for (clashing, expected) in [
        (with(tenant("/teams/{tenant}/actions/_changes")), "of the change feed"),
        (with(account("/oauth/token").oauth(OAuth::new())), "`/oauth/token` of OAuth clashes with"),
        (app().mount::<ListNotes>("/mcp", get), "`/mcp` of MCP clashes with the path `/mcp` of a"),
        (app().mount::<ListNotes>("/mcp/t/{team}", get), "`/mcp/t/{tenant}` of MCP clashes"),
        (mounted_twice, "`/notes` of a mounted action clashes"),
        (with(tenant("/mcp/{tenant}.json")), "cannot be the path of MCP"),
    ] {
        assert_says(&findings(clashing), &["error: ", expected]);
    }
    let by_method = app().mount::<ListNotes>("/notes", get).mount::<AddNote>("/notes", post);
    let nested = with(Mcp::new().nested_at("/api")).mount::<ListNotes>("/mcp", get);
    assert_eq!([findings(by_method), findings(nested)], ["", ""]);
}

#[tokio::test]
async fn a_tenants_lock_without_a_transaction_stops_start_up() {
    crate::scripted_action!(Sends: External, |it| it.lock_tenant());
    let error = builder().add::<Sends>().build().unwrap_err().to_string();
    assert_says(&error, &["`sends`: it says `lock_tenant`, but its handler holds no transaction"]);
}

#[tokio::test]
async fn a_subject_may_name_only_fields_of_the_output() {
    declared! {
        Misspelt {} |it| it.subject("#{id}");
        Unclosed {} |it| it.subject("#{id");
    }

    assert_says(
        &findings(builder().add::<Misspelt>().add::<Unclosed>()),
        &["misspelt", "its subject `#{id}` names something", "its subject `#{id` names something"],
    );
}
