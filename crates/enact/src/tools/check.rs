use super::snapshot;
use crate::kernel::app::App;
use crate::kernel::catalog::finding::{Finding, Severity};
use crate::plan::Plan;
use crate::words::app_key::AppKey;
use crate::words::environment::program;
use crate::words::environment::{Environment, variable};

/// Every finding, the gravest first. `as_production` judges the settings as production's.
pub(crate) fn findings<A: App>(plan: &Plan<A>, as_production: bool) -> Vec<Finding> {
    let mut findings = plan.findings.clone();
    findings.extend(
        snapshot::differences(plan).into_iter().map(|text| Finding::new(Severity::Error, text)),
    );
    if as_production || plan.environment == Environment::Production {
        findings.extend(
            unsafe_in_production(plan)
                .into_iter()
                .map(|text| Finding::new(Severity::Warning, text)),
        );
    }
    findings.sort_by_key(Finding::severity);
    findings
}

fn unsafe_in_production<A: App>(plan: &Plan<A>) -> Vec<String> {
    let mut warnings = Vec::new();
    if plan.environment == Environment::Development && variable("ENACT_ENV").is_some() {
        warnings.push(
            "ENACT_ENV says development, in which a missing key is made up. Unset it.".to_owned(),
        );
    }
    if let (None, Err(mistake)) = (&plan.key, AppKey::from_env(Environment::Production)) {
        warnings.push(format!("`{}` would not start: {mistake}", program()));
    }
    if !plan.runtime.database.guards_reads() {
        warnings.push("The statement guard is off for Reads. Remove `unguarded_reads`.".to_owned());
    }
    if plan.counts_alone() {
        let warning =
            "Each process keeps its own rate budgets. With several nodes, set `Builder::redis`.";
        warnings.push(warning.to_owned());
    }
    #[cfg(feature = "http")]
    warnings.extend(plan.http.production_warnings());
    #[cfg(feature = "mcp")]
    warnings.extend(plan.mcp.production_warnings(&plan.http));
    warnings
}
