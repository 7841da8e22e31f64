//! Checks that the manual's links work, that its Rust examples are compiled, and that the tests
//! named in its guarantees exist.

use std::fs;
use std::path::{Path, PathBuf};

fn root() -> PathBuf {
    // Read the variable at run time, because a shared build can outlive the checkout that made it.
    Path::new(&std::env::var("CARGO_MANIFEST_DIR").unwrap()).join("../..")
}

fn files(directory: &Path, extension: &str) -> Vec<(PathBuf, String)> {
    let paths = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    let within = |path: PathBuf| match path.extension() {
        _ if path.ends_with("target") || path.ends_with("node_modules") => Vec::new(),
        _ if path.is_dir() => files(&path, extension),
        Some(own) if own == extension => vec![(path.clone(), fs::read_to_string(path).unwrap())],
        _ => Vec::new(),
    };
    paths.flat_map(within).collect()
}

fn pages() -> Vec<(PathBuf, String)> {
    let readme = root().join("README.md");
    let mut pages = vec![(readme.clone(), fs::read_to_string(readme).unwrap())];
    pages.extend(["docs", "examples"].iter().flat_map(|it| files(&root().join(it), "md")));
    pages
}

#[test]
fn every_guarantee_names_tests_that_exist() {
    let sources = ["crates", "examples"].map(|it| files(&root().join(it), "rs")).concat();
    let is_a_test = |name: &str| {
        sources.iter().any(|(_, source)| {
            let before = source.split_once(&format!("fn {name}()")).map(|(before, _)| before);
            before.and_then(|it| it.rsplit("\n\n").next()).is_some_and(|it| it.contains("test"))
        })
    };
    let page = fs::read_to_string(root().join("docs/reference/guarantees.md")).unwrap();
    let rows = page.lines().filter(|line| line.starts_with("| ") && !line.ends_with("Tests |"));
    let named: Vec<&str> =
        rows.flat_map(|row| row.rsplit('|').nth(1).unwrap().split(',')).collect();
    assert!(named.len() > 40, "the page's tables were not found");
    for name in named {
        assert!(is_a_test(name.trim_matches([' ', '`'])), "there is no test {name}");
    }
}

#[test]
fn every_page_with_rust_in_it_is_compiled() {
    // The tutorial's blocks are parts of one program, so rustdoc cannot compile them one by one.
    // That program is `examples/tutorial`, whose tests check that it equals the page.
    let compiled = [super::COMPILED, &["docs/guides/tutorial.md"]].concat();

    for (path, _) in pages().iter().filter(|(_, text)| text.contains("```rust")) {
        assert!(compiled.iter().any(|it| path.ends_with(it)), "{}", path.display());
    }
}

#[test]
fn getting_started_shows_the_hello_example() {
    let page = fs::read_to_string(root().join("docs/guides/getting-started.md")).unwrap();
    let source = fs::read_to_string(root().join("examples/hello/src/main.rs")).unwrap();
    let (_crate_docs, program) = source.split_once("\n\n").unwrap();

    assert!(page.contains(program), "copy examples/hello/src/main.rs into the page");
}

#[test]
fn every_link_leads_to_a_file_and_a_heading_that_exist() {
    for (page, text) in pages() {
        let links = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.starts_with("https:")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let heading = format!("# {}\n", anchor.replace('-', " "));
            let has_heading = || {
                let text = fs::read_to_string(&target).unwrap().to_lowercase();
                text.replace(['`', '\''], "").replace('-', " ").contains(&heading)
            };
            assert!(target.exists() && (anchor.is_empty() || has_heading()), "{link} in {page:?}");
        }
    }
}
