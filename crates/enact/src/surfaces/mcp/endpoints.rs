//! The MCP endpoints: the paths on which MCP is served, and the actions that each path serves.

use std::collections::BTreeSet;

use http::request::Parts;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::Mcp;
use crate::core::app::App;
use crate::core::caller::Caller;
use crate::core::catalog::{Catalog, CatalogEntry};
use crate::core::surface::EntryPoint;
use crate::core::tenant::{self, Tenant};

const PARAMETER: &str = "{tenant}";
/// The characters that are percent-encoded when a tenant's route key is written into a path.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// One path on which MCP is served, such as `/mcp/t/{tenant}`.
pub(super) struct McpEndpoint {
    pub(super) path: String,
    kind: EndpointKind,
    /// The names of the only actions that the endpoint serves, if [`Mcp::part`] added it.
    only_actions: Option<BTreeSet<String>>,
}

/// Whether an endpoint serves account-level or tenant-scoped actions.
#[derive(Clone, Copy, PartialEq, Eq)]
enum EndpointKind {
    Account,
    Tenant,
    /// The endpoint serves the tenant that the app reads from the request. If the request names no
    /// tenant, the endpoint serves account-level actions.
    Either,
}

/// An endpoint together with the tenant that a request names, if any. A target has one MCP URL.
pub(super) struct Target<'a> {
    pub(super) endpoint: &'a McpEndpoint,
    pub(super) route_key: Option<String>,
}

impl McpEndpoint {
    /// Returns every endpoint that the settings define. The account-level endpoint comes first.
    pub(super) fn all<A: App>(settings: &Mcp, catalog: &Catalog<A>) -> Vec<Self> {
        let [account, tenant] = &settings.paths;
        let unrestricted =
            |path: &String, kind| Self { path: path.clone(), kind, only_actions: None };
        let mut endpoints = match tenant::route_parameter::<A>() {
            None => vec![unrestricted(account, EndpointKind::Account)],
            Some(_) if account == tenant => vec![unrestricted(account, EndpointKind::Either)],
            Some(_) => vec![
                unrestricted(account, EndpointKind::Account),
                unrestricted(tenant, EndpointKind::Tenant),
            ],
        };

        endpoints.extend(settings.parts.iter().map(|(path, names)| {
            let is_tenant_scoped =
                names.iter().filter_map(|name| catalog.named(name)).any(|it| it.tenant_scoped);
            let kind = if is_tenant_scoped { EndpointKind::Tenant } else { EndpointKind::Account };
            Self { path: path.clone(), kind, only_actions: Some(names.clone()) }
        }));
        endpoints
    }

    /// Returns a message for each duplicate path, each misplaced `{tenant}` parameter, and each
    /// action that an endpoint names but cannot serve.
    pub(super) fn config_errors<A: App>(endpoints: &[Self], catalog: &Catalog<A>) -> Vec<String> {
        let mut config_errors = Vec::new();
        for (index, Self { path, kind, only_actions }) in endpoints.iter().enumerate() {
            if endpoints[..index].iter().any(|earlier| earlier.path == *path) {
                config_errors.push(format!(
                    "MCP is served twice on `{path}`. Give each part a path of its own."
                ));
            }
            if *kind != EndpointKind::Tenant && path.contains(PARAMETER) {
                config_errors.push(format!("The MCP path `{path}` is for account-level actions. Take `{PARAMETER}` out of it."));
            }

            for name in only_actions.iter().flatten() {
                let why = match catalog.named(name) {
                    None => "the app has no such action".to_owned(),
                    Some(entry)
                        if let Err(closed) = entry.exposure.mcp_content.or(entry.exposure.mcp) =>
                    {
                        format!("it is not on MCP ({closed})")
                    }
                    Some(entry) if !entry.tenant_scoped && *kind == EndpointKind::Tenant => {
                        "it is account-level, and the others there are a tenant's".to_owned()
                    }
                    Some(_) => continue,
                };
                config_errors.push(format!("The MCP path `{path}` cannot serve `{name}`: {why}."));
            }
        }
        config_errors
    }

    pub(super) fn has_tenant_parameter(&self) -> bool {
        self.path.contains(PARAMETER)
    }

    /// Returns `false` if the endpoint is limited to a list of actions that does not have `entry`.
    pub(super) fn includes<A: App>(&self, entry: &CatalogEntry<A>) -> bool {
        self.only_actions.as_ref().is_none_or(|names| names.contains(&*entry.name))
    }

    /// Returns the target of a request to this endpoint. This may run the app's
    /// `Tenant::route_key_of` hook.
    pub(super) fn target<A: App>(
        &self,
        app: &A,
        route_key_in_path: Option<&str>,
        request: &Parts,
    ) -> Target<'_> {
        let route_key = match self.kind {
            EndpointKind::Account => None,
            _ if self.has_tenant_parameter() => route_key_in_path.map(str::to_owned),
            _ => A::Tenant::route_key_of(app, request),
        };
        Target { endpoint: self, route_key }
    }

    /// Returns the target that a URL's path identifies, or `None` if the path does not match this
    /// endpoint.
    pub(super) fn match_path<A: App>(
        &self,
        app: &A,
        path: &str,
        request: &Parts,
    ) -> Option<Target<'_>> {
        let pattern = self.path.trim_end_matches('/');
        let path = path.trim_end_matches('/');
        let Some((before, after)) = pattern.split_once(PARAMETER) else {
            return (pattern == path).then(|| self.target(app, None, request));
        };

        let segment = path.strip_prefix(before)?.strip_suffix(after)?;
        let route_key = percent_decode_str(segment).decode_utf8().ok()?;
        (!segment.is_empty() && !segment.contains('/'))
            .then(|| self.target(app, Some(&route_key), request))
    }
}

impl Target<'_> {
    /// Returns whether the target serves tenant-scoped actions.
    pub(super) fn is_tenant_scoped(&self) -> bool {
        self.route_key.is_some() || self.endpoint.kind == EndpointKind::Tenant
    }

    /// Makes `caller` name the target's tenant. The pipeline checks membership later.
    pub(super) fn apply_tenant<A: App>(&self, caller: Caller<A>) -> Caller<A> {
        match &self.route_key {
            Some(route_key) => caller.in_tenant_named(route_key),
            None if self.is_tenant_scoped() => caller.in_unknown_tenant(),
            None => caller,
        }
    }

    /// Returns the target's path in its canonical form, with the route key percent-encoded and with
    /// no trailing slash.
    pub(super) fn path(&self) -> String {
        let segment = utf8_percent_encode(self.route_key.as_deref().unwrap_or_default(), RESERVED);
        self.endpoint.path.trim_end_matches('/').replace(PARAMETER, &segment.to_string())
    }

    /// Returns the actions that the target serves as tools, resources or prompts. The result is the
    /// same for every tenant, so it reveals nothing about the tenant.
    pub(super) fn actions<'c, A: App>(&self, catalog: &'c Catalog<A>) -> Vec<&'c CatalogEntry<A>> {
        let is_served = |entry: &&CatalogEntry<A>| {
            [EntryPoint::Mcp, EntryPoint::McpContent]
                .iter()
                .any(|it| entry.is_served(it, self.is_tenant_scoped(), catalog.switches))
                && self.endpoint.includes(entry)
        };
        catalog.entries().map(|entry| &**entry).filter(is_served).collect()
    }
}
