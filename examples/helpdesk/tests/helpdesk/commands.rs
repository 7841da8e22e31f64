//! Tests Enact's commands through the helpdesk's binary.

use std::process::{Command, Output};

use sqlx::ConnectOptions;

use crate::desk::Desk;

fn helpdesk(database: &str, line: &str) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_helpdesk"));
    command.env_clear().env("DATABASE_URL", database).env("ENACT_ENV", "development");
    let directory = tempfile::tempdir().unwrap();
    let output = command.current_dir(&directory).args(line.split(' ')).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    output
}

#[test]
fn check_passes_with_no_warning_and_no_database() {
    let output = helpdesk(&test_servers::POSTGRES.url("missing"), "enact check");
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(printed.contains("0 errors, 0 warnings"), "{printed}");
}

#[tokio::test]
async fn the_command_line_migrates_and_runs_an_action_in_one_organisation() {
    let desk = Desk::start().await;
    desk.open_ticket("acme", "Late parcel").await;
    desk.open_ticket("globex", "Merger").await;
    let database = desk.app.pool().connect_options().to_url_lossy();

    helpdesk(database.as_str(), "migrate");
    helpdesk(database.as_str(), "enact migrate");
    let output =
        helpdesk(database.as_str(), "enact run list-tickets --as agent@acme.test --tenant acme");

    let listed = String::from_utf8(output.stdout).unwrap();
    assert!(listed.contains("Late parcel") && !listed.contains("Merger"), "{listed}");
}
