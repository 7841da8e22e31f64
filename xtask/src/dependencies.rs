//! Checks the dependencies that Enact adds to an app, and their licences.

use anyhow::{Context, Result, ensure};
use spdx::{Expression, ParseMode};

use crate::project::{cargo, output};

/// The allowed licences. None of them requires an app to publish its source.
const LICENCES: &str = "0BSD Apache-2.0 BSD-2-Clause BSD-3-Clause BSL-1.0 CC0-1.0 CDLA-Permissive-2.0 ISC MIT MIT-0 Unicode-3.0 Zlib";

/// Sets of features, each with the crates that an app with only those features must not build.
const LEFT_OUT: [(&str, &[&str]); 2] = [
    (
        "postgres,agents,cli,console,datasets,oauth,providers,sea-orm,apalis",
        &["libsqlite3-sys", "sqlx-mysql"],
    ),
    (
        "sqlite,http",
        &["rmcp", "sse-stream", "reqwest", "clap", "sqlx-postgres", "metrics", "opentelemetry"],
    ),
];

pub fn check() -> Result<()> {
    for line in tree("--all-features")?.lines() {
        let (package, licence) = line.split_once('|').context("cargo's tree has another form")?;
        let choices = Expression::parse_mode(licence, ParseMode::LAX);
        let is_allowed = |name: &str| LICENCES.split(' ').any(|allowed| allowed == name);
        ensure!(
            choices.is_ok_and(
                |it| it.evaluate(|one| one.license.id().is_some_and(|id| is_allowed(id.name)))
            ),
            "{package} has the licence {licence:?}"
        );
    }
    for (features, left_out) in LEFT_OUT {
        let built = tree(&format!("--no-default-features --features {features}"))?;
        for name in built.lines().filter_map(|line| line.split(' ').next()) {
            ensure!(!left_out.contains(&name), "an app with `{features}` builds {name}");
        }
    }
    Ok(())
}

fn tree(features: &str) -> Result<String> {
    let tree = "tree --locked -p enact --edges normal,build --prefix none --format {p}|{l}";
    Ok(output(&mut cargo(&format!("{tree} {features}"))?)?.replace(" (*)", ""))
}
