//! `cargo xtask test models`: tests the model clients against the vendors' SDKs and llama.cpp.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::project::{self, cargo};
use crate::tools;

/// Runs the tests, and returns a description of any that had to be skipped.
pub fn run() -> Result<Option<&'static str>> {
    let Some(python) = tools::python_with("models", "interop/models/requirements.txt")? else {
        return Ok(Some("the vendors' SDKs and llama.cpp. Install Python, with `venv`."));
    };
    check_against_the_sdks(&python)?;

    let Some(llama) = tools::llama_cpp()? else {
        return Ok(Some("the tests with llama.cpp. Install micromamba."));
    };
    project::run(script(&python, "prepare_llama.py")?.arg(llama.join("files")))?;

    // Each of these tests keeps every core busy.
    let mut tests = enact_tests("providers::llama:: --ignored --test-threads=1")?;
    project::run(tests.env("ENACT_TEST_LLAMA", llama))?;
    Ok(None)
}

/// Records the traffic of the mock providers, and checks it against the types in the SDKs.
fn check_against_the_sdks(python: &Path) -> Result<()> {
    let directory = tempfile::tempdir()?;
    let traffic = directory.path().join("traffic.jsonl");

    let mut tests = enact_tests("providers::requests:: providers::endings:: providers::files::")?;
    project::run(tests.env("ENACT_TEST_TRAFFIC", &traffic))?;
    project::run(script(python, "check_traffic.py")?.arg(&traffic))
}

fn enact_tests(arguments: &str) -> Result<Command> {
    cargo(&format!("test --locked --workspace --test enact -- {arguments}"))
}

fn script(python: &Path, name: &str) -> Result<Command> {
    let mut command = Command::new(python);
    command.arg(project::root()?.join("interop/models").join(name));
    Ok(command)
}
