//! `list` and `check`.

use serde_json::json;

use crate::app::file_paths::FilePaths;
use crate::app::listing::{self, Listed, Opening};
use crate::app::{check, snapshot};
use crate::core::app::App;
use crate::core::checked_app::CheckedApp;
use crate::core::finding::Severity;
use crate::terminal::output::{Exit, Printed};

pub(super) fn list<A: App>(checked: &CheckedApp<A>, as_json: bool) -> Result<Printed, Printed> {
    let listing = listing::listing(checked);
    let printed = match as_json {
        true => Printed::output(&format!("{:#}", json!({ "actions": listing }))),
        false => Printed::table(
            ["Action", "Effect", "Scope", "HTTP", "Agents", "MCP"],
            listing.into_iter().map(row),
        )
        .and_message("Every action is also open to `run` and to the app's own code."),
    };
    Ok(match checked.ensure_can_start() {
        Ok(()) => printed,
        Err(config_errors) => {
            Printed { exit: Exit::Refused, ..printed.and_message(&config_errors.to_string()) }
        }
    })
}

fn row(Listed { name, effect, tenant_scoped, surfaces, .. }: Listed) -> [String; 6] {
    let cell = |opening: Opening, before: &str| match opening.reason {
        Some(reason) => format!("closed: {reason}"),
        None => format!("{before}{}", opening.at.join(", ")),
    };
    let mounts = surfaces.mounts.iter().map(|url| format!("\nmounted {url}"));
    let http = cell(surfaces.http, "POST ") + &mounts.collect::<String>();
    let scope = if tenant_scoped { "tenant" } else { "account" };
    [
        name,
        effect.to_owned(),
        scope.to_owned(),
        http,
        cell(surfaces.agent, ""),
        cell(surfaces.mcp, ""),
    ]
}

pub(super) fn check<A: App>(
    checked: &CheckedApp<A>,
    update: bool,
    production: bool,
) -> Result<Printed, Printed> {
    let mut lines = Vec::new();
    // An action that cannot be built would be missing from the snapshot.
    if update && checked.findings.iter().all(|finding| finding.severity() != Severity::Fatal) {
        let path = FilePaths::of(checked).snapshot.display();
        snapshot::write(checked)
            .map_err(|error| Printed::failure(format!("cannot write {path}: {error}")))?;
        lines.push(format!("Wrote {path}."));
    }
    let findings = check::findings(checked, production);
    let errors = findings.iter().filter(|finding| finding.is_error()).count();
    lines.extend(findings.iter().map(ToString::to_string));
    let counts = [
        (checked.runtime.catalog.entries().count(), "action"),
        (errors, "error"),
        (findings.len() - errors, "warning"),
    ];
    lines.push(
        counts
            .map(|(count, noun)| format!("{count} {noun}{}", if count == 1 { "" } else { "s" }))
            .join(", ")
            + ".",
    );
    Ok(Printed {
        exit: if errors == 0 { Exit::Done } else { Exit::Refused },
        ..Printed::output(&lines.join("\n"))
    })
}
