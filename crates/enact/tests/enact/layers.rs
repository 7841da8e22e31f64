//! The layers of `docs/design.md`.

use std::fs;
use std::path::{Path, PathBuf};

/// From the lowest up.
const LAYERS: [&str; 9] = [
    "words",
    "schema",
    "storage",
    "kernel",
    "table",
    "dataset feed forms web",
    "agent http mcp queue",
    "actions builder plan serve signals tools touch upkeep",
    "cli fuzzing testing lib",
];
const DOORS: usize = 6;

fn files(directory: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

fn layer(module: &str) -> usize {
    let found = LAYERS.iter().position(|layer| layer.split(' ').any(|own| own == module));
    found.unwrap_or_else(|| panic!("`{module}` is in no layer"))
}

#[test]
fn no_layer_reaches_upward_and_no_door_into_another() {
    for file in files(Path::new("src")).iter().filter(|it| it.extension().unwrap() == "rs") {
        let own = file.iter().nth(1).unwrap().to_str().unwrap().trim_end_matches(".rs");
        let text = fs::read_to_string(file).unwrap();
        let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
        let paths = code.flat_map(|line| line.split("crate::").skip(1));
        let modules = paths.filter_map(|path| path.split(|c: char| !c.is_ascii_lowercase()).next());
        for used in modules.filter(|used| !used.is_empty() && *used != own) {
            let is_allowed = match layer(own) {
                // A door adds its methods to these two.
                DOORS => layer(used) < DOORS || ["actions", "builder"].contains(&used),
                own => layer(used) <= own,
            };
            assert!(is_allowed, "{} uses `{used}`", file.display());
        }
    }
}
