//! The routes that features and surfaces add, and the check that they can share a router.
//!
//! axum panics when two routes clash. Enact compares the paths first, and reports a clash as an
//! error that names both routes.

use axum::Router;
use http::Method;

use crate::core::actions::Actions;
use crate::core::app::App;
use crate::core::checked_app::CheckedApp;
use crate::core::finding::{Finding, Severity};

/// The routes of one feature or surface. Add it with `Builder::add_routes`.
pub(crate) struct RouteSource<A: App> {
    /// Lists every path. The list is used to find clashes and to accept trailing slashes.
    pub(crate) paths: fn(&CheckedApp<A>) -> Vec<ServedPath>,
    /// Builds the routes that go into `Actions::http`. This is `None` for a surface that gives the
    /// app a router of its own.
    pub(crate) router: Option<fn(&Actions<A>) -> Router>,
}

/// The feature or surface that serves a path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Owner {
    /// The owner's name in error messages, such as "the change feed".
    name: &'static str,
    placement: Placement,
}

/// The router that an owner's routes are in, which decides how serious a clash is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Placement {
    /// The routes are in `Actions::http`, so a clash among them stops start-up.
    SharedRouter,
    /// The routes have a router of their own. The app may serve it apart from the others, so a
    /// clash with another owner only fails `check`.
    OwnRouter,
    /// Like `OwnRouter`, and each route claims its whole path, whatever the method.
    OwnRouterAndPath,
    /// The routes exist only in development, and only if the app asks for them. No clash is
    /// reported.
    Development,
}

impl Owner {
    pub(crate) const fn new(name: &'static str, placement: Placement) -> Self {
        Self { name, placement }
    }

    fn shares_a_router_with(self, other: Self) -> bool {
        self == other
            || [self, other].iter().all(|owner| owner.placement == Placement::SharedRouter)
    }
}

/// The pattern of every route that Enact serves, without the prefix under which the app nests it.
pub(crate) struct PathPatterns(pub(crate) Vec<String>);

impl PathPatterns {
    pub(super) fn of(paths: &[ServedPath]) -> Self {
        Self(paths.iter().map(|served| served.pattern.clone()).collect())
    }
}

/// A path that Enact serves.
pub(crate) struct ServedPath {
    /// The path within the owner's router.
    pattern: String,
    /// The same path relative to the router of `Actions::http`, so with any prefix under which the
    /// owner's router is nested.
    path: String,
    owner: Owner,
    /// The methods that the route accepts. This is empty if the route accepts every method.
    methods: Vec<Method>,
}

impl ServedPath {
    pub(crate) fn new(owner: Owner, path: String, methods: &[Method]) -> Self {
        Self { pattern: path.clone(), path, owner, methods: methods.to_vec() }
    }

    /// Records that the app nests the owner's router under `prefix`.
    pub(crate) fn nested_at(self, prefix: &str) -> Self {
        Self { path: format!("{prefix}{}", self.pattern), ..self }
    }

    /// Returns whether axum would refuse to put both routes in one router.
    fn clashes_with(&self, other: &Self) -> bool {
        if self.path == other.path {
            let share_a_method = self.methods.iter().any(|method| other.methods.contains(method));
            let claims_the_path = [self, other]
                .iter()
                .any(|served| served.owner.placement == Placement::OwnRouterAndPath);
            return share_a_method || claims_the_path;
        }

        // axum matches paths with `matchit`, so `matchit` decides whether two patterns conflict.
        let mut router = matchit::Router::new();
        router.insert(&self.path, ()).is_ok()
            && matches!(router.insert(&other.path, ()), Err(matchit::InsertError::Conflict { .. }))
    }
}

/// Returns a finding, which includes the fix, for each path that is invalid or clashes with
/// another.
pub(crate) fn clashes(paths: &[ServedPath]) -> Vec<Finding> {
    let is_checked = |served: &&ServedPath| served.owner.placement != Placement::Development;
    let paths: Vec<_> = paths.iter().filter(is_checked).collect();

    let mut findings = Vec::new();
    for (index, served) in paths.iter().enumerate() {
        let path = &served.path;
        let owner = served.owner.name;
        if let Err(error) = matchit::Router::new().insert(path, ()) {
            let text = format!("`{path}` cannot be the path of {owner}: {error}.");
            findings.push(Finding::new(Severity::Fatal, text));
        }

        for earlier in paths[..index].iter().filter(|earlier| earlier.clashes_with(served)) {
            let (severity, or_else) = match earlier.owner.shares_a_router_with(served.owner) {
                true => (Severity::Fatal, ""),
                false => (Severity::Error, ", or if MCP is nested, say `Mcp::nested_at`"),
            };
            let text = format!(
                "The path `{path}` of {owner} clashes with the path `{}` of {}. Change one of them{or_else}.",
                earlier.path, earlier.owner.name
            );
            findings.push(Finding::new(severity, text));
        }
    }
    findings
}
