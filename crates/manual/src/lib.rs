//! Every page of the manual that has Rust in it, so that rustdoc compiles its examples.

macro_rules! pages {
    ($($page:ident: $path:literal,)*) => {
        $(#[cfg(doctest)]
        #[doc = include_str!(concat!("../../../", $path))]
        mod $page {})*

        #[cfg(test)]
        const COMPILED: &[&str] = &[$($path),*];
    };
}

pages! {
    readme: "README.md",
    actions: "docs/guides/actions.md",
    adopting: "docs/guides/adopting.md",
    approvals: "docs/guides/approvals.md",
    callers: "docs/guides/callers.md",
    cards_and_forms: "docs/guides/cards-and-forms.md",
    change_feed: "docs/guides/change-feed.md",
    cli: "docs/guides/cli.md",
    console: "docs/guides/console.md",
    conversations: "docs/guides/conversations.md",
    copilot: "docs/guides/copilot.md",
    custom_surfaces: "docs/guides/custom-surfaces.md",
    database: "docs/guides/database.md",
    datasets: "docs/guides/datasets.md",
    deployment: "docs/guides/deployment.md",
    exports: "docs/guides/exports.md",
    getting_started: "docs/guides/getting-started.md",
    history: "docs/guides/history.md",
    http: "docs/guides/http.md",
    input: "docs/guides/input.md",
    isolation: "docs/guides/isolation.md",
    job_status: "docs/guides/job-status.md",
    jobs: "docs/guides/jobs.md",
    journal: "docs/guides/journal.md",
    lists: "docs/guides/lists.md",
    load: "docs/guides/load.md",
    mcp: "docs/guides/mcp.md",
    model_limits: "docs/guides/model-limits.md",
    models: "docs/guides/models.md",
    oauth: "docs/guides/oauth.md",
    operations: "docs/guides/operations.md",
    rest: "docs/guides/rest.md",
    schedules: "docs/guides/schedules.md",
    scopes: "docs/guides/scopes.md",
    steps: "docs/guides/steps.md",
    tables: "docs/guides/tables.md",
    tenant_controls: "docs/guides/tenant-controls.md",
    testing: "docs/guides/testing.md",
    webhooks: "docs/guides/webhooks.md",
    reference_datasets: "docs/reference/datasets.md",
    reference_guard: "docs/reference/guard.md",
    reference_limits: "docs/reference/limits.md",
}

#[cfg(test)]
mod tests;
