//! Checks that the tutorial shows this crate's code, and that its commands print what it shows.

mod model;
mod page;
mod shell;

use std::collections::BTreeMap;
use std::fs;

use self::model::Model;
use self::page::crate_directory;
use self::shell::{Server, Shell};

/// The model server that the page names, which the test replaces with its mock.
const PAGE_MODEL_URL: &str = "http://127.0.0.1:8080/v1";

#[test]
fn the_code_on_the_page_is_the_source_of_this_crate() {
    let mut on_the_page = page::files();
    on_the_page.remove("Cargo.toml");

    let mut in_the_crate = BTreeMap::new();
    for entry in fs::read_dir(crate_directory().join("src")).unwrap() {
        let entry = entry.unwrap();
        let name = format!("src/{}", entry.file_name().display());
        in_the_crate.insert(name, fs::read_to_string(entry.path()).unwrap());
    }

    assert_eq!(Vec::from_iter(on_the_page.keys()), Vec::from_iter(in_the_crate.keys()));
    for (name, source) in in_the_crate {
        let shown = &on_the_page[&name];
        assert!(*shown == source, "{name} differs from the page, which has:\n{shown}");
    }
}

#[test]
fn the_dependencies_on_the_page_are_those_of_this_crate() {
    let on_the_page = page::files()["Cargo.toml"].replace("../enact/crates/", "../../crates/");

    let manifest = fs::read_to_string(crate_directory().join("Cargo.toml")).unwrap();
    let start = manifest.find("[dependencies]").unwrap();
    let in_the_crate = manifest[start..].split("\n[").next().unwrap();

    assert_eq!(on_the_page, in_the_crate);
}

// The names of the tests that need curl and jq end in `in_a_shell`, so that they can be skipped.
#[test]
fn the_commands_print_what_the_page_shows_in_a_shell() {
    let directory = tempfile::tempdir().unwrap();
    let model = Model::start();
    let mut shell = Shell::start(directory.path());
    let mut server = None;

    let commands = page::commands();
    assert!(commands.len() > 10, "the page's commands were not found");

    let mut differences = String::new();
    for (command, shown) in commands {
        // The reader runs the server in a second terminal.
        if command.ends_with("cargo run\n") {
            let command = command.replace(PAGE_MODEL_URL, &model.url);
            assert!(!command.contains("MODEL_URL") || command.contains(&model.url), "{command}");

            drop(server.take());
            shell.connect_to(server.insert(Server::start(directory.path(), &command)));
            continue;
        }

        let printed = shell.run(&command);
        if comparable_lines(&printed) != comparable_lines(&shown) {
            differences += &format!("\n{command}\nprints:\n{printed}\nThe page shows:\n{shown}");
        }
    }

    assert!(differences.is_empty(), "{differences}");
}

#[test]
fn the_development_sign_in_is_off_in_production_in_a_shell() {
    let directory = tempfile::tempdir().unwrap();
    let mut shell = Shell::start(directory.path());
    shell.run("cargo run -q -- key > key.txt");

    for (environment, statuses) in [("development", "200 200"), ("production", "404 401")] {
        let command = format!("ENACT_ENV={environment} ENACT_KEY=$(cat key.txt) cargo run");
        let server = Server::start(directory.path(), &command);
        shell.connect_to(&server);

        let printed = shell.run(
            "status() { curl -s -o /dev/null -w '%{http_code} ' \"$@\"; }
             status -X POST http://127.0.0.1:3000/dev/sign-in/acme-owner
             status -b dev_user=acme-owner http://127.0.0.1:3000/companies/acme/invoices",
        );
        assert_eq!(printed.trim(), statuses, "in {environment}");
    }
}

/// Leaves out blank lines, spaces at the end of a line, and a token's id, which is random.
fn comparable_lines(text: &str) -> Vec<&str> {
    let lines = text.lines().map(str::trim_end).filter(|line| !line.is_empty());

    lines.map(without_token_id).collect()
}

fn without_token_id(line: &str) -> &str {
    let after_id = line.strip_prefix("Its id is ").and_then(|rest| rest.split_once(". "));

    after_id.map_or(line, |(_id, rest)| rest)
}
