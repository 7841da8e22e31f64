//! Tests what is recorded about a call's changes, who can read it, and how it is removed.

use std::time::Duration;

use enact::history::TrackedTable;
use enact::{CallErrorKind, Retention};
use serde_json::json;

use super::*;

/// List the changes to a task.
#[enact::action(authorize = anyone)]
async fn task_history(cx: &Cx<Desk>, task: i64, before: Option<i64>) -> Result<Vec<(i64, String)>> {
    let history = cx.history(&Id::<Task>::new(task)).before(before.unwrap_or(i64::MAX));
    Ok(history.newest(2).await?.iter().map(|change| (change.id(), describe(change))).collect())
}

#[derive(Record)]
#[record(table = "projects", per_tenant = "team_id", owned_by = "owner_id")]
struct OwnProject;

/// Count the changes to one of your own projects.
#[enact::action(authorize = anyone)]
async fn project_history(cx: &Cx<Desk>, project: i64) -> Result<usize> {
    Ok(cx.history(&Id::<OwnProject>::new(project)).newest(10).await?.len())
}

fn describe(change: &Change) -> String {
    let title =
        |row: Option<&serde_json::Map<_, _>>| row.map_or(json!(null), |it| it["title"].clone());
    let by = if change.entry().is_model_driven() { "a model" } else { "a person" };
    format!("{} to {} by {by}", title(change.before()), title(change.after()))
}

async fn count(desk: &Running, table: &str) -> usize {
    stored(desk, &format!("select 'row' from {table}")).await.len()
}

#[tokio::test]
async fn an_entry_holds_each_row_before_and_after_and_no_secret() {
    let desk = with_tables(tracked).await;
    let entry = change(
        &desk,
        [
            "insert into tasks values (4, 1, 'four', 'hunter2')",
            "update tasks set title = 'Two' where id = 2",
            "update tasks set title = title where id = 3",
            "delete from files where id = 1",
        ],
    )
    .await;

    let changes = changes_of(&desk, entry).await;
    let rows: Vec<_> =
        changes.iter().map(|it| json!([it.table(), it.key(), it.before(), it.after()])).collect();
    let task = |id, title| json!({ "id": id, "team_id": 1, "title": title });
    assert_eq!(
        rows,
        [
            json!(["tasks", "4", null, task(4, "four")]),
            json!(["tasks", "2", task(2, "two"), task(2, "Two")]),
            json!(["files", "1", { "id": 1, "name": "a.txt", "task_id": 1 }, null]),
        ]
    );

    let text = desk.stored_text("enact_changes").await;
    assert!(text.contains("four") && !text.contains("hunter2"), "{text}");
}

#[tokio::test]
async fn columns_can_be_left_out_or_brought_back() {
    let desk = with_tables(|builder| {
        builder.track_table(TrackedTable::of::<Task>().exclude(["title"]).include(["api_token"]))
    })
    .await;

    let entry = change(&desk, ["insert into tasks values (4, 1, 'private', 'public')"]).await;
    let after = json!(changes_of(&desk, entry).await[0].after());
    assert_eq!(after, json!({ "id": 4, "team_id": 1, "api_token": "public" }));
    assert!(!desk.stored_text("enact_changes").await.contains("private"));
}

#[tokio::test]
async fn nothing_is_recorded_for_work_that_is_rolled_back_or_is_outside_a_call() {
    let desk = with_tables(tracked).await;
    desk.run(statements(["delete from files", "not SQL"])).await.unwrap_err();

    let partly = action!(Write, |cx| {
        cx.run(statements(["delete from files", "not SQL"])).await.unwrap_err();
        cx.run(statements(["update tasks set title = 'nested' where id = 1"])).await?;
    });
    desk.run(partly).await.unwrap();
    let outer = latest_entry(&desk).await;
    desk.execute("update tasks set title = 'outside' where id = 2").await;

    assert_eq!(count(&desk, "enact_changes").await, 1);
    assert_eq!(changes_of(&desk, outer).await[0].entry().action(), "write");
}

#[tokio::test]
async fn the_changes_of_a_handler_without_a_transaction_are_recorded_even_if_it_fails() {
    let desk = with_tables(tracked).await;
    let failing = action!(External, |cx| {
        raw(cx, "update tasks set title = 'sent' where id = 1").await?;
        cx.transaction(async |cx| raw(&cx, "delete from files where id = 1").await).await?;
        Err(Error::other("the line went dead"))?;
    });
    desk.run(failing).await.unwrap_err();

    assert_eq!(changes_of(&desk, latest_entry(&desk).await).await.len(), 2);
}

#[tokio::test]
async fn a_records_history_says_whether_a_model_made_each_change() {
    let desk = with_tables(|builder| tracked(builder).add::<TaskHistory>()).await;
    change(&desk, ["insert into tasks (id, team_id, title) values (4, 1, 'a')"]).await;
    let rename = json!(statements(["update tasks set title = 'b' where id = 4"]));
    desk.mcp(EDITOR).call("execute", rename).await.output();
    change(&desk, ["delete from tasks where id = 4"]).await;

    let page = desk.run(TaskHistory { task: 4, before: None }).await.unwrap();
    assert_eq!(
        [&page[0].1, &page[1].1],
        [r#""b" to null by a person"#, r#""a" to "b" by a model"#]
    );

    let next_page = desk.run(TaskHistory { task: 4, before: Some(page[1].0) }).await.unwrap();
    assert_eq!(next_page.len(), 1);
    assert_eq!(next_page[0].1, r#"null to "a" by a person"#);
    assert_eq!(desk.run(TaskHistory { task: 1, before: None }).await.unwrap(), []);
}

#[tokio::test]
async fn a_history_is_only_for_those_who_may_use_the_record() {
    let desk = with_tables(|builder| {
        tracked(builder).track::<OwnProject>().add::<TaskHistory>().add::<ProjectHistory>()
    })
    .await;

    // A nested call in Globex must not put that team's rows in Acme's entry.
    let outer = action!(Write, |cx| {
        cx.run_as(in_globex(), statements(["update tasks set title = 'GLOBEX 2' where id = 9"]))
            .await?;
        raw(cx, "update projects set name = concat(name, '!') where team_id = 1").await?;
    });
    desk.run(outer).await.unwrap();
    let entry = latest_entry(&desk).await;
    assert!(changes_of(&desk, entry).await.iter().all(|change| change.table() == "projects"));
    assert!(desk.actions().journal().in_tenant(GLOBEX).changes(entry, 9).await.unwrap().is_empty());

    let of_task_9 = || TaskHistory { task: 9, before: None };
    assert_eq!(desk.actions().run(in_globex(), of_task_9()).await.unwrap().len(), 1);
    assert_eq!(desk.run(of_task_9()).await.unwrap_err().kind(), CallErrorKind::NotFound);

    // Project 11 is the viewer's. Its key then passes to a new project of the editor.
    assert_eq!(desk.run(ProjectHistory { project: 10 }).await.unwrap(), 1);
    let of_another_user = desk.run(ProjectHistory { project: 11 }).await;
    assert_eq!(of_another_user.unwrap_err().kind(), CallErrorKind::NotFound);

    change(
        &desk,
        ["delete from projects where id = 11", "insert into projects values (11, 1, 'new', 1, 0)"],
    )
    .await;
    assert_eq!(desk.run(ProjectHistory { project: 11 }).await.unwrap(), 1);
}

#[tokio::test]
async fn forget_and_prune_delete_changes() {
    const DAY: Duration = Duration::from_hours(24);
    let desk = with_tables(tracked).await;
    let rename = async |caller: Caller<Desk>, id: i64, title: &str| {
        let update = format!("update tasks set title = '{title}' where id = {id}");
        desk.actions().run(caller, statements([&update])).await.unwrap();
    };

    rename(editor(), 1, "oldest").await;
    desk.advance(DAY * 5);
    rename(editor(), 1, "old").await;
    desk.advance(DAY * 5);
    rename(editor(), 1, "new").await;
    rename(Caller::session(VIEWER).in_tenant(ACME), 2, "the viewer''s").await;
    rename(in_globex(), 9, "theirs").await;

    let actions = desk.actions();
    assert_eq!(actions.prune(Retention::new()).await.unwrap().changes, 0);
    assert_eq!(actions.prune(Retention::new().journal(DAY * 7)).await.unwrap().changes, 1);
    assert_eq!(actions.prune(Retention::new().changes(DAY)).await.unwrap().changes, 1);
    assert_eq!(desk.journal().await.len(), 4);
    assert_eq!(actions.forget_user(VIEWER.id).await.unwrap().changes, 1);
    assert_eq!(actions.forget_tenant(GLOBEX).await.unwrap().changes, 1);

    assert_eq!(
        [count(&desk, "enact_changes").await, count(&desk, "enact_change_sets").await],
        [1, 1]
    );
    assert!(desk.stored_text("enact_changes").await.contains("new"));
}

#[tokio::test]
async fn denied_and_refused_calls_of_members_are_journalled_if_the_app_asks() {
    let reject_five_calls = async |desk: Running| {
        let foreign_project = AddNote { project: Some(Id::new(30)), ..AddNote::of("a") };
        for (caller, note) in [
            (Caller::session(VIEWER).in_tenant(ACME), AddNote::of("a")),
            (editor(), AddNote::of("refuse")),
            (editor(), foreign_project),
            (editor(), AddNote::of("fail")),
            (Caller::session(OUTSIDER).in_tenant(ACME), AddNote::of("a")),
        ] {
            desk.actions().run(caller, note).await.unwrap_err();
        }

        // This handler has an entry of its own, and the nested call gets none.
        let external = action!(External, |cx| {
            cx.run(AddNote::of("refuse")).await?;
        });
        desk.run(external).await.unwrap_err();

        desk.assert_notes([]).await;
        desk.journal().await
    };

    let own_entry = reject_five_calls(start().await).await;
    assert_eq!(own_entry.len(), 1);

    let journal = reject_five_calls(start_with(Builder::journal_rejections).await).await;
    assert_eq!(journal, ["add-note denied", "add-note refused", "add-note denied", &own_entry[0]]);
}

#[tokio::test]
async fn a_column_that_is_excluded_later_is_no_longer_shown() {
    let desk = with_tables(tracked).await;
    let entry = change(&desk, ["update tasks set title = 'private' where id = 1"]).await;

    let later = builder(Desk::default(), desk.actions().database().clone());
    let later = later.track_table(TrackedTable::of::<Task>().exclude(["title"]));
    let later = later.key(KEY.parse().unwrap()).build().unwrap();

    let changes = later.journal().changes(entry, 1).await.unwrap();
    assert_eq!(json!(changes[0].after()), json!({ "id": 1, "team_id": 1 }));
}

#[tokio::test]
async fn every_engine_takes_the_same_columns_for_secrets() {
    let desk = without_table_sql(tracked).await;
    for column in ["Stripe_API_KEY", "apixkey"] {
        let quoted = if IS_MYSQL { format!("`{column}`") } else { format!("\"{column}\"") };
        desk.execute(&format!("alter table files add column {quoted} varchar(20)")).await;
    }
    apply_table_sql(&desk).await;

    change(&desk, ["insert into files values (3, 1, 'c.txt', 'hunter2', 'ordinary')"]).await;
    let text = desk.stored_text("enact_changes").await;
    assert!(text.contains("ordinary") && !text.contains("hunter2"), "{text}");
}

#[tokio::test]
async fn a_value_that_looks_like_the_name_of_a_secret_is_recorded() {
    let desk = with_tables(tracked).await;
    let entry = change(&desk, ["update files set name = 'password.txt' where id = 1"]).await;
    assert_eq!(changes_of(&desk, entry).await[0].after().unwrap()["name"], "password.txt");

    undo(&desk, entry).await.unwrap();
    assert_eq!(stored(&desk, "select name from files where id = 1").await, ["a.txt"]);
}

#[tokio::test]
async fn the_secret_of_a_deleted_row_is_not_recorded() {
    let desk = with_tables(tracked).await;
    desk.execute("update tasks set api_token = 'hunter2' where id = 2").await;

    let entry = change(&desk, ["delete from tasks where id = 2"]).await;
    let text = desk.stored_text("enact_changes").await;
    assert!(text.contains("two") && !text.contains("hunter2"), "{text}");
    assert_refused(undo(&desk, entry).await, "enact-cannot-undo", "earlier values of tasks 2");
}

/// A task that is named by its team's id, which is not the key that the table is tracked by.
#[derive(Record)]
#[record(table = "tasks", keyed_by = "team_id", per_tenant = "team_id", open_to_members)]
struct TaskByTeam;

#[tokio::test]
async fn a_history_cannot_be_read_by_another_key() {
    let desk = with_tables(tracked).await;
    change(&desk, ["update tasks set title = 'first' where id = 1"]).await;

    let read = action!(Read, |cx| {
        cx.history(&Id::<TaskByTeam>::new(1)).newest(1).await?;
    });
    assert_cause(desk.run(read).await, "tracked by another key");
}

#[tokio::test]
async fn a_column_that_is_added_while_the_app_runs_is_recorded() {
    let desk = with_tables(tracked).await;
    change(&desk, ["update files set name = 'first' where id = 1"]).await;

    desk.execute("alter table files add column size bigint").await;
    apply_table_sql(&desk).await;

    let entry = change(&desk, ["update files set size = 7 where id = 1"]).await;
    assert_eq!(changes_of(&desk, entry).await[0].after().unwrap()["size"], 7);
}

crate::scripted_action!(ForGuests: Write, |action| action.expose_web().admit_guests());

#[tokio::test]
async fn an_anonymous_caller_can_neither_read_a_members_history_nor_undo() {
    let desk = with_tables(|builder| tracked(builder).add::<ForGuests>()).await;
    desk.actions().app().open_to_guests.lock().unwrap().push((ACME, enact::EffectKind::Write));
    let as_a_guest = async |script| {
        let outcome = desk.actions().run(Caller::guest().in_tenant(ACME), ForGuests(script)).await;
        outcome.map_err(|error| error.kind())
    };

    let rename = action!(Write, |cx| {
        raw(cx, "update tasks set title = 'first' where id = 1").await?;
    });
    assert_eq!(as_a_guest(rename).await, Ok(()));
    let entry = latest_entry(&desk).await;

    let read_history = action!(Write, |cx| {
        cx.history(&Id::<Task>::new(1)).newest(1).await?;
    });
    assert_eq!(as_a_guest(read_history).await, Err(CallErrorKind::NotFound));

    // Nothing tells this anonymous caller from the one who made the change.
    let undo_it = action!(Write, |cx| {
        cx.undo().entry(entry).await?;
    });
    assert!(as_a_guest(undo_it).await.is_err());
    assert_eq!(titles(&desk).await[0], "first");
}
