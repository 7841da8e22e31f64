//! Tests a task's history, undo, and the limit on what a model changes.

use enact::{CallErrorKind, Caller, EffectKind, Grants, Surface};
use serde_json::json;

use super::app::User;
use super::in_process;

fn user(id: i64) -> User {
    User { id, name: String::new() }
}

#[tokio::test]
async fn a_models_edit_is_in_the_history_and_is_undone_unless_the_task_has_changed() {
    let app = in_process(board::settings::Settings::default()).await;
    let member = app.on(Surface::Http, Caller::session(user(2)).in_tenant(1));
    let model = Caller::token(user(1), Grants::of([EffectKind::Write])).in_tenant(1);

    let task = member.call("create-task", json!({ "title": "Draft" })).await.output()["id"].clone();
    let rename = json!({ "task": task, "title": "By a model" });
    app.on(Surface::Mcp, model).call("update-task", rename).await.output();

    let history = member.call("task-history", json!({ "task": task })).await;
    let [edited, created] = history.output()["changes"].as_array().unwrap().as_slice() else {
        panic!("{history:?}");
    };
    assert_eq!([&edited["model_driven"], &created["model_driven"]], [true, false]);
    assert_eq!([&edited["before"]["title"], &edited["after"]["title"]], ["Draft", "By a model"]);
    assert!(created["before"].is_null());

    let too_early = member.call("undo-change", json!({ "entry": created["entry"] })).await;
    assert_eq!(too_early.error().code(), "enact-undo-conflict");

    member.call("undo-change", json!({ "entry": edited["entry"] })).await.output();
    assert_eq!(member.call("show-task", json!({ "task": task })).await.output()["title"], "Draft");
}

#[tokio::test]
async fn a_member_can_neither_delete_nor_restore_a_task_through_undo() {
    let app = in_process(board::settings::Settings::default()).await;
    let [owner, member] =
        [1, 2].map(|id| app.on(Surface::Http, Caller::session(user(id)).in_tenant(1)));

    let task = owner.call("create-task", json!({ "title": "Gone" })).await.output()["id"].clone();
    let attach =
        sqlx::query("insert into attachments (task_id, name, content) values ($1, 'a', $2)");
    attach.bind(task.as_i64()).bind(vec![0_u8, 255]).execute(app.pool()).await.unwrap();

    let input = json!({ "task": task });
    let history = member.call("task-history", input.clone()).await;
    let creation = json!({ "entry": history.output()["changes"][0]["entry"] });
    assert_eq!(member.call("undo-change", creation).await.outcome(), Err(CallErrorKind::Denied));

    let details = owner.call("task-details", input.clone()).await;
    owner.call("delete-task", input.clone()).await.output();

    let history = member.call("task-history", input.clone()).await;
    let undo = json!({ "entry": history.output()["changes"][0]["entry"] });
    assert_eq!(
        member.call("undo-change", undo.clone()).await.outcome(),
        Err(CallErrorKind::Denied)
    );

    assert_eq!(owner.call("undo-change", undo).await.output()["rows"], 2);
    assert_eq!(owner.call("task-details", input).await.output(), details.output());
}

#[tokio::test]
async fn a_model_cannot_move_more_than_25_tasks_unasked() {
    let app = in_process(board::settings::Settings::default()).await;
    let model = Caller::token(user(1), Grants::of([EffectKind::Write])).in_tenant(1);
    let model = app.on(Surface::Mcp, model);

    for (count, expected) in [(26, Err(CallErrorKind::AwaitingApproval)), (25, Ok(()))] {
        let prepare = sqlx::query(
            "update tasks set status = case
                when id in (select id from tasks where team_id = 1 order by id limit $1) then 'todo'
                else 'done' end",
        );
        prepare.bind(i64::from(count)).execute(app.pool()).await.unwrap();

        let moved = model.call("move-tasks", json!({ "from": "todo", "to": "doing" })).await;
        assert_eq!(moved.outcome(), expected);
    }
}
