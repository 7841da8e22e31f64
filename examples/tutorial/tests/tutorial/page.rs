//! Reads the files and the commands from the tutorial's page.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::{env, fs};

struct Block {
    /// The last file that the text before the block names.
    file: Option<String>,
    language: String,
    code: String,
}

pub fn crate_directory() -> PathBuf {
    // Read the variable at run time, because a shared build can outlive the checkout that made it.
    env::var_os("CARGO_MANIFEST_DIR").unwrap().into()
}

/// Returns the files that a reader has at the end of the page, by name.
pub fn files() -> BTreeMap<String, String> {
    let mut files = BTreeMap::<String, String>::new();

    for Block { file, language, code } in blocks() {
        if language == "sh" || language == "text" {
            continue;
        }

        let name = file.unwrap_or_else(|| panic!("the page names no file for:\n{code}"));
        let source = files.entry(name).or_default();
        if language == "diff" {
            *source = apply_diff(source, &code);
        } else if source.is_empty() {
            *source = code;
        } else {
            *source += &format!("\n{code}");
        }
    }

    files
}

/// Returns each block of commands, with the output that the page shows after it.
pub fn commands() -> Vec<(String, String)> {
    let mut commands = Vec::new();

    for Block { language, code, .. } in blocks() {
        match language.as_str() {
            "sh" => commands.push((code, String::new())),
            "text" => commands.last_mut().unwrap().1 += &code,
            _ => {}
        }
    }

    commands
}

fn blocks() -> Vec<Block> {
    let page = fs::read_to_string(crate_directory().join("../../docs/guides/tutorial.md")).unwrap();
    let mut pieces = page.split("```");
    let mut blocks = Vec::new();

    while let (Some(prose), Some(block)) = (pieces.next(), pieces.next()) {
        let file = prose.rsplit('`').find(|span| span.starts_with("src/") || *span == "Cargo.toml");
        let (language, code) = block.split_once('\n').unwrap();

        blocks.push(Block {
            file: file.map(str::to_owned),
            language: language.to_owned(),
            code: code.to_owned(),
        });
    }

    blocks
}

fn apply_diff(source: &str, diff: &str) -> String {
    diff.split("@@\n").fold(source.to_owned(), |source, hunk| {
        let without = |sign: char| -> String {
            let lines = hunk.split_inclusive('\n').filter(|line| !line.starts_with(sign));
            lines.map(|line| &line[1..]).collect()
        };
        let (before, after) = (without('+'), without('-'));

        assert_eq!(source.matches(&before).count(), 1, "this must fit in one place:\n{hunk}");
        source.replace(&before, &after)
    })
}
