use crate::app::snapshot;
use crate::base::crypto::app_key::AppKey;
use crate::base::environment::program;
use crate::base::environment::{Environment, variable};
use crate::core::app::App;
use crate::core::builder::Builder;
use crate::core::checked_app::CheckedApp;
use crate::core::finding::{Finding, Severity};

impl<A: App> Builder<A> {
    /// What the `check` command finds, for a test of the app's own. It needs no database.
    pub fn check(self) -> Vec<Finding> {
        findings(&CheckedApp::of(self), false)
    }
}

/// Every finding, the gravest first. `as_production` judges the settings as production's.
pub(crate) fn findings<A: App>(checked: &CheckedApp<A>, as_production: bool) -> Vec<Finding> {
    let mut findings = checked.findings.clone();
    findings.extend(
        snapshot::differences(checked).into_iter().map(|text| Finding::new(Severity::Error, text)),
    );
    if as_production || checked.environment == Environment::Production {
        findings.extend(
            unsafe_in_production(checked)
                .into_iter()
                .map(|text| Finding::new(Severity::Warning, text)),
        );
    }
    findings.sort_by_key(Finding::severity);
    findings
}

fn unsafe_in_production<A: App>(checked: &CheckedApp<A>) -> Vec<String> {
    let mut warnings = Vec::new();
    if checked.environment == Environment::Development && variable("ENACT_ENV").is_some() {
        warnings.push(
            "ENACT_ENV says development, in which a missing key is made up. Unset it.".to_owned(),
        );
    }
    if let (None, Err(mistake)) = (&checked.key, AppKey::from_env(Environment::Production)) {
        warnings.push(format!("`{}` would not start: {mistake}", program()));
    }
    if !checked.runtime.database.guards_reads() {
        warnings.push("The statement guard is off for Reads. Remove `unguarded_reads`.".to_owned());
    }

    // Two surfaces can give the same warning.
    for warning in
        checked.extensions.iter().flat_map(|extension| extension.production_warnings(checked))
    {
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }
    warnings
}
