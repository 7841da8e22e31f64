//! Tests the journal, and how its entries are pruned and erased.

use std::time::Duration;

use enact::prelude::*;
use enact::{Caller, NewToken};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::desk::*;
use crate::requests::tool_call;
use crate::{action, open_action};

const DAY: Duration = Duration::from_hours(24);

#[tokio::test]
async fn an_entry_says_who_did_what_to_which_records_and_contains_no_other_input() {
    let desk = start().await;
    let new = NewToken::new(every_ability());
    let (secret, token) = desk.issue(EDITOR, new).await;
    let call = tool_call("/mcp/t/acme", "add-note", json!({ "words": "private", "project": 10 }));
    let answer = call.bearer(&secret).to(&desk.router).await;

    let mut entry: Value =
        serde_json::from_str(&desk.shell("journal --json").await.stdout).unwrap();
    let at: chrono::DateTime<chrono::Utc> = serde_json::from_value(entry["at"].take()).unwrap();
    assert!(at >= token.created_at());
    let expected = json!({
        "id": 1, "at": null, "status": "completed", "action": "add-note", "effect": "write",
        "surface": "mcp", "model_driven": true, "confirmed": false, "actor": "1", "tenant": "1",
        "credential_id": token.id(), "request_id": answer.header("x-request-id"), "operation_id": null,
        "records": { "projects": ["10"] }, "touches": ["notes"],
    });
    assert_eq!(entry, expected);
    assert!(!desk.stored_text("enact_journal").await.contains("private"));
    assert!(desk.shell("journal").await.stdout.contains("projects 10"));
}

#[tokio::test]
async fn a_call_has_an_entry_if_and_only_if_its_work_was_committed() {
    let desk = start().await;
    let outer = |words, allowed| {
        action!(Destructive, |cx| {
            cx.run(ListNotes).await?;
            cx.run(AddNote::of("refuse")).await.unwrap_err();
            cx.run(AddNote::of(words)).await?;
            allow_if(allowed)?;
        })
    };
    desk.run(outer("undone", false)).await.unwrap_err();
    desk.run(outer("kept", true)).await.unwrap();
    assert_eq!(desk.journal().await, ["add-note completed", "destructive completed"]);

    desk.execute("drop table enact_journal").await;
    desk.run(AddNote::of("unrecorded")).await.unwrap_err();
    desk.run(action!(External, |cx| {
        note(cx, "unrecorded").await?;
    }))
    .await
    .unwrap_err();
    desk.assert_notes(["kept"]).await;
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Personal;

open_action! {
    Personal: Write => usize, |action| action.account_level(),
    async fn handle(self, cx: &Cx<Desk, Write>) -> Result<usize> {
        Ok(cx.journal()?.newest(10).await?.len())
    }
}

/// Starts a desk with four journal entries: the editor's in `acme`, in `globex` and in their
/// account, and the outsider's in `initech`.
async fn with_four_entries() -> Running {
    let desk = start_with(|builder| builder.add::<Personal>()).await;
    for (user, team) in [(EDITOR, ACME), (EDITOR, GLOBEX), (OUTSIDER, 3)] {
        let caller = Caller::session(user).in_tenant(team);
        desk.actions().run(caller, AddNote::of(&team.to_string())).await.unwrap();
    }
    desk.run(Personal).await.unwrap();
    desk
}

#[tokio::test]
async fn a_call_reads_only_its_own_tenants_entries_or_its_own_users() {
    let desk = with_four_entries().await;
    let read = action!(Read, |cx| {
        assert_eq!(cx.journal()?.newest(10).await?.len(), 1);
        assert!(cx.journal()?.in_tenant(GLOBEX).newest(10).await?.is_empty());
    });
    desk.run(read).await.unwrap();
    assert_eq!(desk.actions().run(Caller::session(OUTSIDER), Personal).await.unwrap(), 1);

    for (options, count) in
        [("--json", 5), ("--json --tenant acme", 1), ("--json --as 1 --last 2", 2)]
    {
        assert_eq!(desk.shell(&format!("journal {options}")).await.stdout.lines().count(), count);
    }
}

#[tokio::test]
async fn forgetting_erases_one_user_or_tenant_and_nobody_else() {
    let desk = with_four_entries().await;
    desk.token(&EDITOR, every_ability()).await;
    desk.token(&VIEWER, every_ability().bound_to(ACME)).await;
    desk.token(&OUTSIDER, every_ability()).await;
    desk.execute("delete from users where id = 1").await;
    for (whom, removed) in [
        ("--tenant acme", "tokens 1, journal entries 1"),
        ("--user-id 1", "tokens 1, journal entries 2"),
        // This entry is the invalidation that replaced the erased user's entry.
        ("--tenant-id 2", "tokens 0, journal entries 1"),
    ] {
        let forgot = desk.shell(&format!("forget {whom}")).await;
        assert!(forgot.stderr.contains(removed), "{forgot:?}");
    }
    assert_eq!(desk.shell("forget").await.code, 2);
    assert_eq!(desk.actions().journal().oldest(10).await.unwrap()[0].actor(), Some("3"));
    assert_eq!(desk.actions().tokens().list(OUTSIDER.id).await.unwrap().len(), 1);
}

#[tokio::test]
async fn pruning_goes_by_age_and_never_removes_an_unexpired_idempotency_key() {
    let desk = start().await;
    let expiring = NewToken::new(every_ability()).expires_in(DAY);
    desk.actions().tokens().create(&EDITOR, expiring).await.unwrap();
    desk.token(&EDITOR, every_ability()).await;
    let keyed = async |key| desk.actions().run_once(editor(), key, AddNote::of(key)).await.unwrap();
    keyed("old").await;
    desk.advance(DAY * 2);
    keyed("new").await;
    desk.run(AddNote::of("unkeyed")).await.unwrap();
    desk.advance(DAY / 2);

    for (options, removed) in [
        ("prune", "tokens 1, journal entries 0, stored replies 1, conversations 0, jobs 0"),
        (
            "prune --older-than 2d",
            "tokens 0, journal entries 1, stored replies 0, conversations 0, jobs 0",
        ),
        (
            "prune --older-than 1h",
            "tokens 0, journal entries 1, stored replies 0, conversations 0, jobs 0",
        ),
    ] {
        let pruned = desk.shell(options).await;
        assert!(pruned.stderr.contains(removed), "{options}: {pruned:?}");
    }
    assert_eq!(keyed("new").await, "new");
}

#[tokio::test]
async fn a_journal_of_several_batches_is_printed_and_pruned_whole() {
    let desk = start().await;
    desk.run(AddNote::of("one")).await.unwrap();
    let columns = "at, status, action, effect, surface, model_driven, request_id, records, touches";
    let double =
        format!("insert into enact_journal ({columns}) select {columns} from enact_journal;");
    desk.execute(&double.repeat(11)).await;
    assert_eq!(desk.shell("journal --json").await.stdout.lines().count(), 2048);
    desk.advance(DAY);
    assert_eq!(
        desk.actions().prune(enact::Retention::of(DAY / 2)).await.unwrap().journal_entries,
        2048
    );
}
