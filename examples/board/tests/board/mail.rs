//! Tests `email-report` against an SMTP server on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Output;

use crate::program::Board;

const SEND: &str = "run email-report message=Hello --key k --as owner@acme.test --tenant acme";

/// Sends a report through an SMTP server that responds with `reply`, or disconnects if `reply` is
/// `None`. Returns the command's output and the text that the server received.
fn send_through_smtp(board: &Board, reply: Option<&'static str>) -> (Output, String) {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("smtp://{}", server.local_addr().unwrap());
    let heard = std::thread::spawn(move || {
        let (mut client, mut heard) = (server.accept().unwrap().0, String::new());
        client.write_all(b"220 ready\r\n").unwrap();
        for line in BufReader::new(client.try_clone().unwrap()).lines().map_while(Result::ok) {
            let in_the_mail = heard.contains("DATA\n") && !heard.contains("\n.\n");
            heard += &format!("{line}\n");
            match line.as_str() {
                "." => match reply {
                    Some(reply) => write!(client, "{reply}\r\n").unwrap(),
                    None => break,
                },
                "DATA" => client.write_all(b"354 go on\r\n").unwrap(),
                _ if in_the_mail => {}
                _ => client.write_all(b"250 ok\r\n").unwrap(),
            }
        }
        heard
    });
    let sent = board.command(SEND).arg("to=ops@acme.test").env("SMTP_URL", url).output().unwrap();
    (sent, heard.join().unwrap())
}

#[test]
fn a_report_goes_through_the_smtp_server() {
    let board = Board::seeded();
    let (sent, heard) = send_through_smtp(&board, Some("250 ok"));
    assert!(sent.status.success(), "{sent:?}");
    assert!(heard.contains("RCPT TO:<ops@acme.test>\n") && heard.contains("\nHello\n"), "{heard}");
    assert!(!board.directory.path().join("mail").exists());
}

#[test]
fn a_report_that_the_server_never_acknowledged_is_not_sent_again() {
    let board = Board::seeded();
    assert_eq!(send_through_smtp(&board, None).0.status.code(), Some(4));
    let repeat = board.command(SEND).arg("to=ops@acme.test").output().unwrap();
    assert!(String::from_utf8_lossy(&repeat.stderr).contains("is unknown"), "{repeat:?}");
    assert!(!board.directory.path().join("mail").exists());
}

#[test]
fn a_report_that_the_server_was_too_busy_for_can_be_sent_again_under_its_key() {
    let board = Board::seeded();
    assert_eq!(send_through_smtp(&board, Some("451 try later")).0.status.code(), Some(1));
    let (sent, heard) = send_through_smtp(&board, Some("250 ok"));
    assert!(sent.status.success() && heard.contains("\nHello\n"), "{sent:?}");
}

#[test]
fn a_report_that_was_certainly_not_sent_says_so_and_can_be_sent_again_under_its_key() {
    let board = Board::seeded();
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut send = board.command(SEND);
    send.arg("to=ops@acme.test").env("SMTP_URL", format!("smtp://{closed}"));

    let unreachable = send.output().unwrap();
    let (rejected, _) = send_through_smtp(&board, Some("554 no"));
    for (refused, reason) in [(unreachable, "could not be reached"), (rejected, "rejected")] {
        let message = String::from_utf8_lossy(&refused.stderr);
        assert_eq!(refused.status.code(), Some(1), "{message}");
        assert!(message.contains(&format!("The mail server {reason}")), "{message}");
    }

    assert!(send_through_smtp(&board, Some("250 ok")).0.status.success());
}

#[test]
fn anything_but_one_address_is_invalid() {
    let board = Board::seeded();
    for to in ["ops", "a@b.test,c@d.test", "a@b.test\r\nBcc: c@d.test", "A <a@b.test>"] {
        let refused = board.command(SEND).arg(format!("to={to}")).output().unwrap();
        assert_eq!(refused.status.code(), Some(2), "{to}: {refused:?}");
    }
}
