//! Finds or installs the external programs that tests and benchmarks use. Anything that it installs
//! goes under the target directory or a `node_modules` directory.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::project::{root, run, target_directory};

/// The first version of Node that can run TypeScript directly.
const NODE: [u32; 2] = [22, 18];
const PYTHON: [u32; 2] = [3, 10];

/// The packages that make the board's page, in the order in which they are built.
pub const PAGE: [&str; 2] = ["client", "examples/board/web"];

/// A Node that is new enough.
pub struct Node {
    path: OsString,
}

impl Node {
    /// Returns the Node on `PATH`, or installs one from conda-forge if `micromamba` is available.
    pub fn find_or_install() -> Result<Option<Self>> {
        let own = target_directory()?.join("tools/node");
        let mut path: Vec<PathBuf> =
            env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
        if !is_at_least(Command::new("node"), NODE) {
            let is_installed = is_at_least(Command::new(own.join("bin/node")), NODE);
            if !is_installed && !install_from_conda_forge("nodejs=24", &own)? {
                return Ok(None);
            }
            path.insert(0, own.join("bin"));
        }
        Ok(Some(Self { path: env::join_paths(path)? }))
    }

    pub fn install(&self, package: &str) -> Result<()> {
        run(&mut self.command(package, "npm ci --ignore-scripts --no-audit --no-fund")?)
    }

    pub fn build_the_page(&self) -> Result<()> {
        PAGE.into_iter().try_for_each(|package| {
            self.install(package)?;
            run(&mut self.command(package, "npm run --silent build")?)
        })
    }

    /// Builds a `node …` or `npm …` command that runs in a package's directory.
    pub fn command(&self, package: &str, line: &str) -> Result<Command> {
        let mut words = line.split(' ');
        let mut command = Command::new(words.next().unwrap_or("node"));
        command.args(words).env("PATH", &self.path).current_dir(root()?.join(package));
        Ok(command)
    }
}

/// Returns the Oracle MySQL server that `ENACT_TEST_MYSQLD` names, or else one from conda-forge.
pub fn mysqld() -> Result<Option<PathBuf>> {
    if let Some(given) = env::var_os(test_servers::MYSQLD) {
        return Ok(Some(given.into()));
    }
    let own = target_directory()?.join("tools/mysql");
    let mysqld = own.join("bin/mysqld");
    let is_installed = mysqld.is_file() || install_from_conda_forge("mysql-server=8.4", &own)?;
    Ok(is_installed.then_some(mysqld))
}

/// Returns the directory of a llama.cpp from conda-forge, whose server is `bin/llama-server`.
pub fn llama_cpp() -> Result<Option<PathBuf>> {
    let own = target_directory()?.join("tools/llama");
    let is_installed = own.join("bin/llama-server").is_file()
        || install_from_conda_forge("llama.cpp=9222=cpu*", &own)?;
    Ok(is_installed.then_some(own))
}

/// Installs a package, and returns whether that was possible. It requires `micromamba`.
fn install_from_conda_forge(package: &str, directory: &Path) -> Result<bool> {
    let Some(micromamba) = on_path(&["micromamba"]) else { return Ok(false) };
    let create = ["create", "-y", "-q", "-c", "conda-forge", package, "-p"];
    run(Command::new(micromamba).args(create).arg(directory)).map(|()| true)
}

/// Returns a Python that has the official MCP client, DuckDB and the tools for OpenAPI.
pub fn python() -> Result<Option<PathBuf>> {
    python_with("python", "interop/requirements.txt")
}

/// Returns the Python of a separate virtual environment that has these requirements.
pub fn python_with(name: &str, requirements: &str) -> Result<Option<PathBuf>> {
    if !is_at_least(Command::new("python3"), PYTHON) {
        return Ok(None);
    }
    let home = target_directory()?.join("tools").join(name);
    let python = home.join("bin/python");
    // Debian's Python cannot make an environment until `python3-venv` is installed.
    if !home.join("bin/pip").exists()
        && run(Command::new("python3").args(["-m", "venv"]).arg(&home)).is_err()
    {
        return Ok(None);
    }
    let install =
        ["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--requirement"];
    run(Command::new(&python).args(install).arg(root()?.join(requirements)))?;
    Ok(Some(python))
}

/// Returns the browser that `CHROMIUM` names, or else one on `PATH`.
pub fn chromium() -> Option<PathBuf> {
    env::var_os("CHROMIUM")
        .map(PathBuf::from)
        .or_else(|| on_path(&["chromium", "chromium-browser", "google-chrome"]))
}

/// Returns the nginx that `NGINX_BINARY` names, or else an installed one. Debian puts it in a
/// directory that is only on root's `PATH`.
pub fn nginx() -> Option<PathBuf> {
    env::var_os("NGINX_BINARY")
        .map(PathBuf::from)
        .or_else(|| on_path(&["nginx"]))
        .or_else(|| Some(PathBuf::from("/usr/sbin/nginx")).filter(|it| it.is_file()))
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
