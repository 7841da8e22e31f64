//! Enforces the layers that `docs/design/architecture.md` describes.
//!
//! A "module" here is a layer that is one folder, such as `core`, or one child of `features`,
//! `surfaces` or `app`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// From the lowest up. A module may use modules of its own layer and of those before it.
const LAYERS: [&[&str]; 8] = [
    &["base"],
    &["schema"],
    &["db"],
    &["core"],
    &["terminal", "web"],
    &["features"],
    &["surfaces"],
    &["app"],
];

/// The folders whose children are separate modules.
const GROUPS: [&str; 3] = ["features", "surfaces", "app"];

type ModulePath = Vec<String>;

/// Returns every way in which these source files break the rules. Each file is given as its path
/// below `src`, and its text.
fn violations(files: &[(String, String)]) -> Vec<String> {
    let mut found = Vec::new();
    let mut graph = BTreeMap::<String, BTreeSet<String>>::new();

    for (file, text) in files {
        let own_path: ModulePath = file
            .trim_end_matches(".rs")
            .trim_end_matches("/mod")
            .split('/')
            .map(str::to_owned)
            .collect();
        let mut used_paths = Vec::new();
        collect_paths(text.parse().unwrap(), &own_path, &mut used_paths);

        let Some(own) = module_of(&own_path) else {
            // `lib.rs` only re-exports, and the `mod.rs` of a group only declares its children.
            let is_a_group = GROUPS.contains(&own_path[0].as_str());
            let tokens: TokenStream = text.parse().unwrap();
            let has_imports = tokens.into_iter().any(|token| token.to_string() == "use");
            if file != "lib.rs" && !(is_a_group && !has_imports && used_paths.is_empty()) {
                found.push(format!("{file} is in no module"));
            }
            continue;
        };

        for path in used_paths {
            match module_of(&path) {
                None => found.push(format!(
                    "{file} uses `crate::{}`, which is in no module",
                    path.join("::")
                )),
                Some(used) if used == own => {}
                Some(used) if layer_of(&used) > layer_of(&own) => {
                    found.push(format!("{file} uses `{used}`, which is in a higher layer"));
                }
                Some(used) if [&own, &used].iter().all(|it| it.starts_with("surfaces")) => {
                    found.push(format!("{file} uses `{used}`, which is another surface"));
                }
                Some(used) => drop(graph.entry(own.clone()).or_default().insert(used)),
            }
        }
    }

    let in_a_cycle = graph.keys().filter(|module| reaches_itself(module, &graph));
    found.extend(in_a_cycle.map(|module| format!("`{module}` is part of a cycle")));
    found
}

fn module_of(path: &[String]) -> Option<String> {
    match path {
        [group, child, ..] if GROUPS.contains(&group.as_str()) => {
            (!["self", "*"].contains(&child.as_str())).then(|| format!("{group}::{child}"))
        }
        [layer, ..] if !GROUPS.contains(&layer.as_str()) => layer_of(layer).map(|_| layer.clone()),
        _ => None,
    }
}

fn layer_of(module: &str) -> Option<usize> {
    let folder = module.split("::").next()?;
    LAYERS.iter().position(|layer| layer.contains(&folder))
}

fn reaches_itself(start: &String, graph: &BTreeMap<String, BTreeSet<String>>) -> bool {
    let (mut reached, mut to_visit) = (BTreeSet::new(), vec![start]);
    while let Some(module) = to_visit.pop() {
        let used = graph.get(module).into_iter().flatten();
        to_visit.extend(used.filter(|used| reached.insert(*used)));
    }
    reached.contains(start)
}

/// Finds every path that starts with `crate`, `super` or `self`, in imports, code and macros alike.
/// `module` is the module that the tokens are in.
fn collect_paths(tokens: TokenStream, module: &[String], paths: &mut Vec<ModulePath>) {
    let tokens: Vec<TokenTree> = tokens.into_iter().collect();
    let word = |index: usize| tokens.get(index).map(ToString::to_string).unwrap_or_default();

    let mut index = 0;
    while index < tokens.len() {
        match &tokens[index] {
            TokenTree::Group(body) if index >= 2 && word(index - 2) == "mod" => {
                collect_paths(body.stream(), &[module, &[word(index - 1)]].concat(), paths);
            }
            TokenTree::Group(group) => collect_paths(group.stream(), module, paths),
            TokenTree::Ident(root)
                if ["crate", "super", "self"].iter().any(|it| root == it)
                    && (word(index + 1) == "as" || word(index + 1) + &word(index + 2) == "::") =>
            {
                index += read_path(&tokens[index..], module.to_vec(), paths);
                continue;
            }
            _ => {}
        }
        index += 1;
    }
}

/// Reads one path, which may end in a `{…}` group, and returns how many tokens it has.
fn read_path(tokens: &[TokenTree], mut path: ModulePath, paths: &mut Vec<ModulePath>) -> usize {
    let mut length = 0;
    while let Some(token) = tokens.get(length) {
        length += 1;
        match token {
            TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => {
                let members: Vec<TokenTree> = group.stream().into_iter().collect();
                let members = members.split(|token| token.to_string() == ",");
                for member in members.filter(|member| !member.is_empty()) {
                    read_path(member, path.clone(), paths);
                }
                return length;
            }
            _ => match token.to_string().as_str() {
                "crate" => path.clear(),
                "super" => drop(path.pop()),
                "self" => {}
                segment => path.push(segment.to_owned()),
            },
        }

        let separator: String =
            tokens.iter().skip(length).take(2).map(ToString::to_string).collect();
        if separator != "::" {
            break;
        }
        length += 2;
    }
    paths.push(path);
    length
}

fn rust_files(directory: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    let files = entries.flat_map(|path| if path.is_dir() { rust_files(&path) } else { vec![path] });
    files.filter(|path| path.extension().is_some_and(|extension| extension == "rs")).collect()
}

#[test]
fn no_module_uses_a_higher_layer_or_another_surface_and_none_is_in_a_cycle() {
    let read = |path: PathBuf| {
        let name = path.strip_prefix("src").unwrap().to_str().unwrap().replace('\\', "/");
        (name, fs::read_to_string(path).unwrap())
    };
    let files: Vec<_> = rust_files(Path::new("src")).into_iter().map(read).collect();
    assert!(files.len() > 100, "the source files were not found");
    assert_eq!(violations(&files), [""; 0]);
}

#[test]
fn a_violation_is_found_however_its_path_is_written() {
    let higher = "core/cx.rs uses `features::jobs`, which is in a higher layer";
    let cases = [
        ("core/cx.rs", "use crate::features::jobs::Job;", higher),
        ("core/cx.rs", "use crate::{base::Clock, features::{jobs::Job as Task}};", higher),
        ("core/cx.rs", "use super::super::features::jobs;", higher),
        ("core/cx.rs", "mod tests { use super::super::super::features::jobs::*; }", higher),
        ("core/cx.rs", "fn run() { vec![crate::features::jobs::work::<A>()]; }", higher),
        ("core/cx.rs", "use crate::Job;", "core/cx.rs uses `crate::Job`, which is in no module"),
        (
            "core/cx.rs",
            "use crate::features;",
            "core/cx.rs uses `crate::features`, which is in no module",
        ),
        ("core/cx.rs", "use crate as root;", "core/cx.rs uses `crate::`, which is in no module"),
        (
            "surfaces/mcp/mod.rs",
            "use super::http::Http;",
            "surfaces/mcp/mod.rs uses `surfaces::http`, which is another surface",
        ),
        ("features/mod.rs", "pub use jobs::Job;", "features/mod.rs is in no module"),
        ("extras.rs", "", "extras.rs is in no module"),
    ];
    for (file, text, expected) in cases {
        assert_eq!(violations(&[(file.to_owned(), text.to_owned())]), [expected], "{text}");
    }
}

#[test]
fn a_cycle_is_found_through_any_number_of_modules() {
    let uses = |own: &str, used: &str| {
        (format!("features/{own}/mod.rs"), format!("use crate::features::{used};"))
    };
    let mut files = vec![uses("a", "b"), uses("b", "c"), uses("d", "a")];
    assert_eq!(violations(&files), [""; 0]);

    files.push(uses("c", "a"));
    assert_eq!(
        violations(&files),
        ["a", "b", "c"].map(|it| format!("`features::{it}` is part of a cycle"))
    );
}
