//! Probes every action for leaks between teams.

use enact::Caller;
use serde_json::json;

use super::app::User;
use super::in_process;

const MARK_GLOBEX: &str = "
    update tasks set title = 'GLOBEX ' || title, notes = 'GLOBEX' where team_id = 2;
    update projects set name = 'GLOBEX ' || name where team_id = 2;
    insert into tasks (id, team_id, title) values (9001, 1, 'Ours'), (9002, 2, 'GLOBEX task');
    insert into attachments values (1, 9001, 'ours.txt', 'ours'), (2, 9002, 'GLOBEX.txt', 'GLOBEX');";

#[tokio::test]
async fn no_action_in_acme_reaches_the_data_of_globex() {
    let app = in_process(board::settings::Settings::default()).await;
    sqlx::raw_sql(MARK_GLOBEX).execute(app.pool()).await.unwrap();

    let owner = User { id: 1, name: "Acme owner".to_owned() };
    let mut probe = app.probe_tenants(Caller::session(owner).in_tenant(1), 2).marker("GLOBEX");

    for action in ["show-task", "task-details", "task-history", "update-task", "delete-task"] {
        probe =
            probe.sample(action, json!({ "task": 9001 })).attempt(action, json!({ "task": 9002 }));
    }

    // These need a file, a mail server, a second owner, the system caller or an earlier call.
    let skipped = ["attach-file", "email-report", "archive-project", "remind-overdue"];
    for action in skipped.into_iter().chain(["undo-change", "undo-turn"]) {
        probe = probe.skip(action);
    }

    probe
        .sample("list-tasks", json!({}))
        .sample("list-tasks", json!({ "search": "task" }))
        .sample("task-stats", json!({ "measures": ["tasks"], "by": "project" }))
        .sample("download-attachment", json!({ "attachment": 1 }))
        .attempt("download-attachment", json!({ "attachment": 2 }))
        .sample("create-task", json!({ "title": "New" }))
        .attempt("create-task", json!({ "title": "New", "project": 4 }))
        .sample("import-tasks", json!({ "titles": ["One", "Two"] }))
        .sample("move-tasks", json!({ "from": "todo", "to": "doing" }))
        .sample("update-profile", json!({ "name": "Renamed" }))
        .assert_no_leak()
        .await;
}
