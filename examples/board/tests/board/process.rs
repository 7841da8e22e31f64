//! Tests the behaviour of the whole process: its environment variables, files and signals.

use std::fs;

use crate::program::Board;

#[test]
fn the_committed_snapshot_is_current_and_check_needs_no_database() {
    let board = Board::empty();
    let snapshot = include_str!("../../actions.exposure.json");
    fs::write(board.directory.path().join("actions.exposure.json"), snapshot).unwrap();
    assert!(board.output("check").ends_with("0 errors, 0 warnings."));
    board.output("list");
    assert_eq!(fs::read_dir(&board.directory).unwrap().count(), 1);
}

#[test]
fn the_committed_typescript_is_current() {
    let checked = Board::empty().command("typescript --check").current_dir(".").output().unwrap();
    assert!(checked.status.success(), "{}", String::from_utf8_lossy(&checked.stderr));
}

#[test]
fn production_does_not_start_without_a_key_and_names_the_command_that_makes_one() {
    let board = Board::seeded();
    let start = |key: &str| {
        let mut command = board.command("token list");
        command.env("ENACT_ENV", "production").env("ENACT_KEY", key).output().unwrap()
    };
    for key in ["", "too short"] {
        let refused = start(key);
        assert!(!refused.status.success());
        assert!(String::from_utf8_lossy(&refused.stderr).contains("Make one with `board key`"));
    }
    assert!(start(&format!("{}\r\n", board.output("key"))).status.success());
    assert!(!board.directory.path().join(".enact").exists());
}

#[test]
fn development_makes_one_key_and_keeps_it_out_of_git() {
    let board = Board::seeded();
    let read = |name| fs::read_to_string(board.directory.path().join(".enact").join(name)).unwrap();
    board.act("list-tasks");
    let key = read("key");
    board.act("list-tasks");
    assert_eq!([read("key"), read(".gitignore")], [key, "*\n".to_owned()]);
}

#[cfg(unix)]
#[test]
fn on_sigterm_a_call_in_flight_finishes_and_a_stalled_client_does_not_keep_the_server() {
    use std::io::{Read, Write};
    use std::net::TcpStream;

    let board = Board::seeded();
    let token = board.output("token create --as owner@acme.test --ability *");
    let mut server = board.serve();
    let address = server.url.replace("http://", "");
    let [mut stalled, mut client] = [(); 2].map(|()| TcpStream::connect(&address).unwrap());
    stalled.write_all(b"POST /login HTTP/1.1\r\nHo").unwrap();
    write!(
        client,
        "POST /teams/acme/actions/create-task HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\n\
         Authorization: Bearer {token}\r\nContent-Type: application/json\r\nContent-Length: 16\r\n\r\n"
    )
    .unwrap();
    client.read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()]).unwrap();

    test_servers::signal::send("TERM", server.process.id()).unwrap();
    while TcpStream::connect(&address).is_ok() {
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    client.write_all(br#"{"title":"Late"}"#).unwrap();
    let mut answer = String::new();
    client.read_to_string(&mut answer).unwrap();
    assert!(answer.starts_with("HTTP/1.1 200"), "{answer}");
    assert!(server.process.wait().unwrap().success());
    assert_eq!(board.act("list-tasks")["tasks"][0]["title"], "Late");
}

#[cfg(unix)]
#[tokio::test]
async fn more_silent_connections_than_it_may_open_files_do_not_stop_the_server() {
    let board = Board::seeded();
    let serve = board.command("serve");
    let mut limited = std::process::Command::new("sh");
    limited.args(["-c", r#"ulimit -n 256 && exec "$0" serve"#]).arg(serve.get_program());
    limited.current_dir(&board.directory).env_clear();
    limited.envs(serve.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let token = board.output("token create --as owner@acme.test --ability *");
    let server = crate::program::Server::start(limited);

    let address = server.url.replace("http://", "");
    let _silent: Vec<_> =
        (0..300).map(|_| std::net::TcpStream::connect(&address).unwrap()).collect();
    let list = reqwest::Client::new().post(format!("{}/teams/acme/actions/list-tasks", server.url));
    let list = list.bearer_auth(token).timeout(std::time::Duration::from_secs(60));
    assert_eq!(list.send().await.unwrap().status(), 200);
}
