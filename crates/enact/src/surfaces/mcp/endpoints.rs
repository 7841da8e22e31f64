//! The paths on which MCP is served, and what each serves.

use std::collections::BTreeSet;

use http::request::Parts;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::Mcp;
use crate::core::app::App;
use crate::core::caller::Caller;
use crate::core::catalog::{Catalog, CatalogEntry};
use crate::core::effect::EffectKind;
use crate::core::surface::EntryPoint;
use crate::core::tenant::{self, Tenant};

const PARAMETER: &str = "{tenant}";
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub(super) struct McpEndpoint {
    pub(super) path: String,
    serves: Serves,
    only: Option<BTreeSet<String>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Serves {
    Account,
    Tenant,
    /// One path, for the tenant that the app reads from the request, or else for the account.
    Either,
}

/// A place, and the tenant that a request names there.
pub(super) struct Target<'a> {
    pub(super) place: &'a McpEndpoint,
    pub(super) route_key: Option<String>,
}

impl McpEndpoint {
    /// The account's comes first.
    pub(super) fn all<A: App>(settings: &Mcp, catalog: &Catalog<A>) -> Vec<Self> {
        let [account, tenant] = &settings.paths;
        let whole = |path: &String, serves| Self { path: path.clone(), serves, only: None };
        let mut places = match tenant::parameter::<A>() {
            None => vec![whole(account, Serves::Account)],
            Some(_) if account == tenant => vec![whole(account, Serves::Either)],
            Some(_) => vec![whole(account, Serves::Account), whole(tenant, Serves::Tenant)],
        };
        places.extend(settings.parts.iter().map(|(path, names)| {
            let in_a_tenant =
                names.iter().filter_map(|name| catalog.named(name)).any(|it| it.tenant_scoped);
            let serves = if in_a_tenant { Serves::Tenant } else { Serves::Account };
            Self { path: path.clone(), serves, only: Some(names.clone()) }
        }));
        places
    }

    pub(super) fn config_errors<A: App>(places: &[Self], catalog: &Catalog<A>) -> Vec<String> {
        let mut config_errors = Vec::new();
        for (index, Self { path, serves, only }) in places.iter().enumerate() {
            if places[..index].iter().any(|earlier| earlier.path == *path) {
                config_errors.push(format!(
                    "MCP is served twice on `{path}`. Give each part a path of its own."
                ));
            }
            if *serves != Serves::Tenant && path.contains(PARAMETER) {
                config_errors.push(format!("The MCP path `{path}` is for account-level actions. Take `{PARAMETER}` out of it."));
            }
            for name in only.iter().flatten() {
                let why = match catalog.named(name) {
                    None => "the app has no such action".to_owned(),
                    Some(entry) if let Err(closed) = entry.exposure.mcp => {
                        format!("it is not on MCP ({closed})")
                    }
                    Some(entry) if !entry.tenant_scoped && *serves == Serves::Tenant => {
                        "it is account-level, and the others there are a tenant's".to_owned()
                    }
                    Some(_) => continue,
                };
                config_errors.push(format!("The MCP path `{path}` cannot serve `{name}`: {why}."));
            }
        }
        config_errors
    }

    pub(super) fn has_a_tenant_parameter(&self) -> bool {
        self.path.contains(PARAMETER)
    }

    pub(super) fn has<A: App>(&self, entry: &CatalogEntry<A>) -> bool {
        self.only.as_ref().is_none_or(|names| names.contains(&*entry.name))
    }

    /// It may run a hook of the app's.
    pub(super) fn target<A: App>(
        &self,
        app: &A,
        in_path: Option<&str>,
        request: &Parts,
    ) -> Target<'_> {
        let route_key = match self.serves {
            Serves::Account => None,
            _ if self.has_a_tenant_parameter() => in_path.map(str::to_owned),
            _ => A::Tenant::route_key_of(app, request),
        };
        Target { place: self, route_key }
    }

    /// The target of a URL's path, if this is its place.
    pub(super) fn at<A: App>(&self, app: &A, path: &str, request: &Parts) -> Option<Target<'_>> {
        let (own, path) = (self.path.trim_end_matches('/'), path.trim_end_matches('/'));
        let Some((before, after)) = own.split_once(PARAMETER) else {
            return (own == path).then(|| self.target(app, None, request));
        };
        let segment = path.strip_prefix(before)?.strip_suffix(after)?;
        let route_key = percent_decode_str(segment).decode_utf8().ok()?;
        (!segment.is_empty() && !segment.contains('/'))
            .then(|| self.target(app, Some(&route_key), request))
    }
}

impl Target<'_> {
    pub(super) fn is_a_tenants(&self) -> bool {
        self.route_key.is_some() || self.place.serves == Serves::Tenant
    }

    pub(super) fn enter<A: App>(&self, caller: Caller<A>) -> Caller<A> {
        match &self.route_key {
            Some(route_key) => caller.in_tenant_named(route_key),
            None if self.is_a_tenants() => caller.in_no_known_tenant(),
            None => caller,
        }
    }

    /// The one way in which its path is written.
    pub(super) fn path(&self) -> String {
        let segment = utf8_percent_encode(self.route_key.as_deref().unwrap_or_default(), RESERVED);
        self.place.path.trim_end_matches('/').replace(PARAMETER, &segment.to_string())
    }

    /// The abilities that some tool here needs. They say nothing of the tenant.
    pub(super) fn scopes<A: App>(&self, catalog: &Catalog<A>) -> Vec<&'static str> {
        let is_served = |entry: &CatalogEntry<A>| {
            entry.is_served(&EntryPoint::Mcp, self.is_a_tenants(), catalog.switches)
                && self.place.has(entry)
        };
        let is_needed =
            |effect: &EffectKind| catalog.entries().any(|it| it.effect == *effect && is_served(it));
        [EffectKind::Read, EffectKind::Write]
            .into_iter()
            .filter(is_needed)
            .map(EffectKind::ability)
            .collect()
    }
}
