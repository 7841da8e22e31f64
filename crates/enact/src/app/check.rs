//! Collects the findings that the `check` command reports: configuration errors, differences from
//! the exposure snapshot, and settings that are unsafe in production.

use crate::app::snapshot;
use crate::base::crypto::app_key::AppKey;
use crate::base::environment::program;
use crate::base::environment::{Environment, variable};
use crate::core::app::App;
use crate::core::builder::Builder;
use crate::core::checked_app::CheckedApp;
use crate::core::finding::{Finding, Severity};
use crate::db::table_rules::inspection::self_firing_triggers;

impl<A: App> Builder<A> {
    /// Returns the errors and warnings that the `check` command would report, so that one of your
    /// tests can assert on them. This does not connect to the database.
    #[doc(alias = "validate")]
    #[doc(alias = "lint")]
    pub fn check(self) -> Vec<Finding> {
        findings(&CheckedApp::of(self), false)
    }
}

/// Returns every finding, with the most severe first. If `as_production` is set, the warnings for
/// production are included even in development.
pub(crate) fn findings<A: App>(app: &CheckedApp<A>, as_production: bool) -> Vec<Finding> {
    let mut findings = app.findings.clone();

    let differences = snapshot::differences(app);
    findings.extend(differences.into_iter().map(|text| Finding::new(Severity::Error, text)));

    if as_production || app.environment == Environment::Production {
        let warnings = production_warnings(app);
        findings.extend(warnings.into_iter().map(|text| Finding::new(Severity::Warning, text)));
    }

    findings.sort_by_key(Finding::severity);
    findings
}

/// Returns a warning for each setting that is unsafe in production.
fn production_warnings<A: App>(app: &CheckedApp<A>) -> Vec<String> {
    let mut warnings = Vec::new();
    if app.environment == Environment::Development && variable("ENACT_ENV").is_some() {
        warnings.push(
            "ENACT_ENV says development, in which a missing key is made up. Unset it.".to_owned(),
        );
    }
    if let (None, Err(problem)) = (&app.key, AppKey::from_env(Environment::Production)) {
        warnings.push(format!("`{}` would not start: {problem}", program()));
    }
    if !app.runtime.database.guards_reads() {
        warnings.push("The statement guard is off for Reads. Remove `unguarded_reads`.".to_owned());
    }

    // Two surfaces can give the same warning.
    for warning in app.extensions.iter().flat_map(|extension| extension.production_warnings(app)) {
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }
    warnings
}

/// Returns the findings about the app's protected and tracked tables. Only an app that has such
/// tables connects to its database.
pub(crate) async fn database_findings<A: App>(
    app: &CheckedApp<A>,
    as_production: bool,
) -> sqlx::Result<Vec<Finding>> {
    let database = &app.runtime.database;
    let Some(rules) = database.table_rules().cloned() else { return Ok(Vec::new()) };

    let problems = database
        .inspect(|connection| Box::pin(async move { rules.inspect::<A::Db>(connection).await }));
    let findings = problems.await?.into_iter().map(|problem| {
        // The command is often run before the app's migrations.
        let severity =
            if problem.is_a_missing_table() { Severity::Warning } else { Severity::Error };
        Finding::new(severity, problem.to_string())
    });
    let mut findings: Vec<Finding> = findings.collect();

    let triggers =
        database.inspect(|connection| Box::pin(self_firing_triggers::<A::Db>(connection)));
    findings.extend(triggers.await?.iter().map(|name| {
        let text = format!(
            "The trigger `{name}` can fire itself without end, because protected and tracked tables \
             need recursive triggers. Give it an UPDATE OF list that leaves out the columns it sets."
        );
        Finding::new(Severity::Warning, text)
    }));

    for extension in app.extensions.iter() {
        findings.extend(extension.check_database(database, as_production).await?);
    }
    Ok(findings)
}
