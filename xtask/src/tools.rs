//! The outside programs that tests and benchmarks use. What is installed here goes under the
//! target directory or `interop/node_modules`, and nowhere else.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::project::{root, run, target_directory};

/// The first Node that runs TypeScript by itself.
const NODE: [u32; 2] = [22, 18];
const PYTHON: [u32; 2] = [3, 10];

/// A Node that is new enough, with the packages of `interop/` installed.
pub struct Node {
    path: OsString,
}

impl Node {
    /// The Node on `PATH`, or else one from conda-forge if `micromamba` is there.
    pub fn find_or_install() -> Result<Option<Self>> {
        let own = target_directory()?.join("tools/node");
        let mut path: Vec<PathBuf> =
            env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
        if !is_at_least(Command::new("node"), NODE) {
            if !is_at_least(Command::new(own.join("bin/node")), NODE) {
                let Some(micromamba) = on_path(&["micromamba"]) else { return Ok(None) };
                run(Command::new(micromamba)
                    .args(["create", "-y", "-q", "-c", "conda-forge", "nodejs=24", "-p"])
                    .arg(&own))?;
            }
            path.insert(0, own.join("bin"));
        }
        let node = Self { path: env::join_paths(path)? };
        run(&mut node.command("npm ci --ignore-scripts --no-audit --no-fund")?)?;
        Ok(Some(node))
    }

    /// `node …` or `npm …`, in `interop/`.
    pub fn command(&self, line: &str) -> Result<Command> {
        let mut words = line.split(' ');
        let mut command = Command::new(words.next().unwrap_or("node"));
        command.args(words).env("PATH", &self.path).current_dir(root()?.join("interop"));
        Ok(command)
    }
}

/// A Python that has the official MCP client and DuckDB.
pub fn python() -> Result<Option<PathBuf>> {
    if !is_at_least(Command::new("python3"), PYTHON) {
        return Ok(None);
    }
    let home = target_directory()?.join("tools/python");
    let python = home.join("bin/python");
    // Debian's Python cannot make an environment until `python3-venv` is installed.
    if !home.join("bin/pip").exists()
        && run(Command::new("python3").args(["-m", "venv"]).arg(&home)).is_err()
    {
        return Ok(None);
    }
    let install =
        ["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--requirement"];
    run(Command::new(&python).args(install).arg(root()?.join("interop/requirements.txt")))?;
    Ok(Some(python))
}

/// The browser that `CHROMIUM` names, or one on `PATH`.
pub fn chromium() -> Option<PathBuf> {
    env::var_os("CHROMIUM")
        .map(PathBuf::from)
        .or_else(|| on_path(&["chromium", "chromium-browser", "google-chrome"]))
}

pub fn on_path(names: &[&str]) -> Option<PathBuf> {
    let path = env::var_os("PATH")?;
    let mut candidates =
        names.iter().flat_map(|name| env::split_paths(&path).map(move |it| it.join(name)));
    candidates.find(|candidate| candidate.is_file())
}

fn is_at_least(mut program: Command, wanted: [u32; 2]) -> bool {
    let Ok(output) = program.arg("--version").output() else { return false };
    let version = String::from_utf8_lossy(&output.stdout);
    let numbers =
        version.split(|c: char| !c.is_ascii_digit()).filter_map(|number| number.parse().ok());
    numbers.take(2).collect::<Vec<u32>>() >= wanted.into()
}
