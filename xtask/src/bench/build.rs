//! Times `cargo check` after an edit to one action, in a generated app that has 200 actions.

use std::fs;
use std::time::Instant;

use anyhow::{Context, Result};

use super::summary;
use crate::project::{cargo, output, root, target_directory};

const ACTIONS: usize = 200;

pub fn run() -> Result<()> {
    let (root, target) = (root()?, target_directory()?);
    let app = target.join("many-actions");
    fs::create_dir_all(app.join("src"))?;
    let enact = root.join("crates/enact");
    let manifest = format!(
        "[package]\nname = 'many-actions'\nedition = '2024'\n[workspace]\n[profile.dev.package.'*']\ndebug = 0\n\
         [dependencies]\nenact = {{ path = {enact:?} }}\nsqlx = '0.9'\ntokio = '1'\n"
    );
    fs::write(app.join("Cargo.toml"), manifest)?;
    fs::copy(root.join("Cargo.lock"), app.join("Cargo.lock"))?;

    // The app is the `hello` example, with a copy of its Write in each of 200 files.
    let hello = fs::read_to_string(root.join("examples/hello/src/main.rs"))?;
    let action = hello
        .find("/// Add a note.")
        .and_then(|start| hello[start..].split_inclusive("\n}\n").next());
    let action = action.context("`hello` has no `add_note`")?;
    let edit = |number: usize, version: usize| {
        let action = action.replace("async fn add_note", &format!("pub async fn add_{number}"));
        let action = action.replace("insert into", &format!("/* {version} */ insert into"));
        fs::write(app.join(format!("src/action{number}.rs")), format!("use super::*;\n{action}"))
    };
    (0..ACTIONS).try_for_each(|number| edit(number, 0))?;
    let modules: String = (0..ACTIONS).map(|number| format!("mod action{number};\n")).collect();
    let added: String = (0..ACTIONS)
        .map(|number| format!("let builder = builder.add::<action{number}::Add{number}>();\n"))
        .collect();
    fs::write(
        app.join("src/main.rs"),
        hello.replace("    if env::args()", &format!("{added}if env::args()")) + &modules,
    )?;

    let check = |version| -> Result<f64> {
        edit(ACTIONS / 2, version)?;
        let started = Instant::now();
        output(
            cargo("check --quiet")?
                .current_dir(&app)
                .env("CARGO_TARGET_DIR", &target)
                .env("CARGO_INCREMENTAL", "1"),
        )?;
        Ok(started.elapsed().as_secs_f64())
    };
    let seconds = (0..6).map(check).collect::<Result<Vec<_>>>()?;
    println!(
        "\n`cargo check` after an edit to one of {ACTIONS} actions: {} s",
        summary(seconds.into_iter().skip(1), 1)
    );
    Ok(())
}
