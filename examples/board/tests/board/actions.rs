//! Tests what the board's actions do, and which roles may run them.

use serde_json::{Value, json};

use super::seeded;

#[test]
fn a_role_that_is_too_low_is_denied_and_another_team_is_not_found() {
    let board = seeded();
    for (action, person, message) in [
        ("list-tasks", "viewer@acme.test", ""),
        ("create-task title=x", "viewer@acme.test", "You are not allowed to do this.\n"),
        ("create-task title=x", "Member@acme.test", ""),
        (
            "email-report to=a@b.test message=x",
            "member@acme.test",
            "You are not allowed to do this.\n",
        ),
        ("purge-done", "member@acme.test", "You are not allowed to do this.\n"),
        ("purge-done", "owner@globex.test", "Not found.\n"),
        ("create-task title=x project=4", "owner@acme.test", "Not found.\n"),
        ("purge-done", "owner@acme.test", ""),
    ] {
        let ran = board.run(&format!("run {action} --as {person} --tenant acme"));
        assert_eq!(String::from_utf8_lossy(&ran.stderr), message, "{action} as {person}");
    }
    assert_eq!(board.act("list-tasks status=done"), json!({ "tasks": [], "next_cursor": null }));
    let others = board.output("run list-tasks status=done --as owner@globex.test --tenant globex");
    assert!(others.contains("done"));
}

#[test]
fn a_task_is_made_found_changed_and_deleted() {
    let board = seeded();
    let mut task = board.act("create-task title=50%_Off points=3 project=1 due_on=2027-01-31");
    let id = task["id"].clone();
    let expected = json!({
        "id": id, "title": "50%_Off", "status": "todo", "points": 3, "due_on": "2027-01-31", "project_id": 1,
    });
    assert_eq!(task, expected);
    for search in ["%", "_off"] {
        assert_eq!(board.act(&format!("list-tasks search={search}"))["tasks"], json!([task]));
    }
    task["status"] = "doing".into();
    assert_eq!(board.act(&format!("update-task task={id} status=doing")), task);
    task["due_on"] = Value::Null;
    assert_eq!(board.act(&format!("update-task task={id} due_on=")), task);
    assert_eq!(board.act(&format!("show-task task={id}")), task);

    board.act(&format!("delete-task task={id}"));
    let newest = board.act("list-tasks");
    assert_eq!(newest["tasks"].as_array().unwrap().len(), 20);
    assert_ne!(newest["tasks"][0]["id"], id);
}

#[test]
fn a_search_ignores_case_in_every_alphabet_and_has_no_wildcards() {
    let board = seeded();
    let symbols = r"Z[a-z]*?^$.\(|){2}+";
    for title in ["Étiquettes", "ОТЧЁТ", "Οδός", "İzmir", "Größe", symbols] {
        board.act(&format!("create-task title={title}"));
    }

    for (search, found) in [
        ("étiquettes", Some("Étiquettes")),
        ("ÉTIQ", Some("Étiquettes")),
        ("отчёт", Some("ОТЧЁТ")),
        ("ΟΔΌΣ", Some("Οδός")),
        ("izmir", Some("İzmir")),
        ("IZMIR", Some("İzmir")),
        ("GRÖẞE", Some("Größe")),
        (&symbols.to_uppercase(), Some(symbols)),
        ("*", Some(symbols)),
        ("?", Some(symbols)),
        ("[a-z]", Some(symbols)),
        ("é.i", None),
        ("àtiquettes", None),
    ] {
        let listed = board.act(&format!("list-tasks search={search}"));
        let tasks = listed["tasks"].as_array().unwrap();
        let titles: Vec<_> = tasks.iter().map(|task| task["title"].as_str().unwrap()).collect();
        assert_eq!(titles, Vec::from_iter(found), "{search}");
    }
}

#[test]
fn the_workload_and_the_task_stats_agree_and_follow_a_new_task() {
    let board = seeded();
    let open = "task-stats measures=tasks,points by=project since=-3y sort=project \
                filters.0.dimension=status filters.0.values=done filters.0.exclude=true";
    let mut workload = board.act("workload")["rows"].as_array().unwrap().clone();
    workload.sort_by_key(|row| row["project"].to_string());
    assert_eq!(board.act(open)["rows"], json!(workload));
    let projects: Vec<_> = workload.iter().map(|row| row["project"].as_str()).collect();
    assert_eq!(projects, [Some("Billing"), Some("Mobile app"), Some("Website"), None]);

    let points = || board.act("task-stats measures=points since=-2y")["rows"][0]["points"].as_i64();
    let before = points().unwrap();
    board.act("create-task title=x points=7");
    assert_eq!(points(), Some(before + 7));
    let drawn =
        board.output("run task-stats measures=done_share --as owner@globex.test --tenant globex");
    assert!(drawn.contains("(Europe/Berlin)\n┌") && drawn.contains("% │"), "{drawn}");
}

#[test]
fn seeding_again_changes_nothing() {
    let board = seeded();
    let before = board.act("list-tasks limit=100");
    board.output("seed");
    assert_eq!(board.act("list-tasks limit=100"), before);
}

#[tokio::test]
async fn a_session_survives_a_restart_and_reaches_rest_routes_and_uploads() {
    let (board, client) = (seeded(), reqwest::Client::new());
    let server = board.serve();
    let sign_in = |password| {
        let credentials = json!({ "email": "member@acme.test", "password": password });
        client.post(format!("{}/login", server.url)).json(&credentials).send()
    };
    let nul = json!({ "email": "member\0@acme.test", "password": "password" });
    let nul = client.post(format!("{}/login", server.url)).json(&nul).send();
    assert_eq!(nul.await.unwrap().status(), 401);
    assert_eq!(sign_in("wrong").await.unwrap().status(), 401);
    let signed_in = sign_in("password").await.unwrap();
    let cookies = signed_in.headers().get_all("set-cookie").iter();
    let cookies: Vec<_> =
        cookies.map(|it| it.to_str().unwrap().split(';').next().unwrap()).collect();
    let csrf_token = cookies.iter().find_map(|it| it.strip_prefix("XSRF-TOKEN=")).unwrap();
    drop(server);

    let (server, task) = (board.serve(), board.act("create-task title=Mounted"));
    let show = client.get(format!("{}/teams/acme/tasks/{}", server.url, task["id"]));
    let shown = show.header("cookie", cookies.join("; ")).send().await.unwrap();
    assert_eq!(shown.json::<Value>().await.unwrap(), task);

    let part = "--a\r\nContent-Disposition: form-data; name=";
    let attach = (client.post(format!("{}/teams/acme/actions/attach-file", server.url)))
        .header("cookie", cookies.join("; "))
        .header("x-xsrf-token", csrf_token)
        .header("content-type", "multipart/form-data; boundary=a")
        .body(format!(
            "{part}task\r\n\r\n{}\r\n{part}file; filename=a.txt\r\n\r\nabc\r\n--a--",
            task["id"]
        ));
    let attached: Value = attach.send().await.unwrap().json().await.unwrap();
    assert_eq!(attached, json!({ "name": "a.txt", "size": 3 }));
}

#[test]
fn a_report_is_mailed_once_for_each_key_and_its_text_stays_text() {
    let board = seeded();
    let input = json!({ "to": " ops@acme.test ", "message": "Été\r\nBcc: x@evil.test\n.\nQUIT" });
    for _ in 0..2 {
        let mut run = board.command("run email-report --as owner@acme.test --tenant acme --key k");
        assert!(run.args(["--input", &input.to_string()]).output().unwrap().status.success());
    }
    let files: Vec<_> = std::fs::read_dir(board.directory.path().join("mail")).unwrap().collect();
    let [Ok(file)] = &files[..] else { panic!("not one mail: {files:?}") };
    let bytes = std::fs::read(file.path()).unwrap();
    let mail = mail_parser::MessageParser::new().parse(&bytes).unwrap();
    assert_eq!(mail.to().unwrap().first().unwrap().address(), Some("ops@acme.test"));
    assert!(mail.bcc().is_none());
    let text = mail.body_text(0).unwrap().replace("\r\n", "\n");
    assert!(text.starts_with("Été\nBcc: x@evil.test\n.\nQUIT\n\nTo do: "), "{text}");

    let entry: Value = serde_json::from_str(&board.output("journal --tenant acme --json")).unwrap();
    assert!(mail.message_id().unwrap().starts_with(entry["operation_id"].as_str().unwrap()));
}

#[test]
fn imported_tasks_are_added_by_the_work_command_or_by_the_server() {
    let board = seeded();
    let imported = || board.act("list-tasks search=imported")["tasks"].as_array().unwrap().len();
    let queued = board.act("import-tasks titles=Imported titles=Imported");
    assert_eq!((queued, imported()), (json!({ "queued": 2 }), 0));
    board.output("work --until-empty");
    assert_eq!(imported(), 2);

    let _server = board.serve();
    board.act("import-tasks titles=Imported");
    let mut looks = (0..600).inspect(|_| std::thread::sleep(std::time::Duration::from_millis(50)));
    assert!(looks.any(|_| imported() == 3));
}

#[test]
fn the_task_stats_have_percentiles_totals_and_conditions_over_all_time() {
    let board = seeded();
    for points in [1, 2, 4, 10] {
        board.act(&format!("create-task title=x points={points} due_on=2900-01-01"));
    }

    // Only the four new tasks are due on that day.
    let new_tasks = "time=due since=2900-01-01 until=2900-01-01";
    let stats =
        board.act(&format!("task-stats measures=tasks,median_points,p90_points {new_tasks}"));
    assert_eq!(stats["rows"], json!([{ "tasks": 4, "median_points": 3, "p90_points": 8.2 }]));

    let all = board.act("task-stats measures=tasks by=project since=all totals=true");
    let rows = all["rows"].as_array().unwrap();
    let counts: Vec<i64> = rows.iter().map(|row| row["tasks"].as_i64().unwrap()).collect();
    assert_eq!(all["totals"], json!({ "project": null, "tasks": counts.iter().sum::<i64>() }));

    let largest = board.act(&format!(
        "task-stats measures=tasks by=project since=all having.0.measure=tasks having.0.min={}",
        counts[0]
    ));
    assert_eq!(largest["rows"], json!([rows[0]]));

    let question = json!({
        "measures": ["tasks"], "by": ["project"], "since": "all",
        "filters": [{ "dimension": "project", "values": [null] }],
    });
    std::fs::write(board.directory.path().join("question.json"), question.to_string()).unwrap();
    let without_project = rows.iter().find(|row| row["project"].is_null());
    assert_eq!(board.act("task-stats --input @question.json")["rows"], json!([without_project]));
}
