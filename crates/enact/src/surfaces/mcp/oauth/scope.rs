//! Parses the `scope` parameter, and decides which scopes a client gets.
//!
//! Clients add scopes that the server never advertised, such as `openid`, `offline_access` or a
//! default that was meant for another server. Enact ignores every scope that is not its own. Its own
//! are those that start with `actions:` and, in an app that defines scopes, those scopes and any that
//! starts with `action:`.

use std::collections::BTreeSet;

use percent_encoding::percent_decode_str;

use super::protocol::oauth_error;
use crate::base::error::{Error, Result};
use crate::core::app::App;
use crate::core::catalog::{Catalog, CatalogEntry};
use crate::core::effect::EffectKind;
use crate::core::grants::{ACTION_PREFIX, action_ability};
use crate::core::scopes::Scopes;
use crate::surfaces::mcp::endpoints::Target;

const EFFECT_PREFIX: &str = "actions:";

/// The effects that a client can be granted as a whole.
pub(super) const EFFECTS: [EffectKind; 2] = [EffectKind::Read, EffectKind::Write];

/// The scopes that a client can get at one MCP URL.
pub(super) struct AvailableScopes {
    /// The abilities for whole effects. A request that names no scope gets these.
    pub(super) effects: Vec<&'static str>,
    /// The app's own scopes, in alphabetical order.
    defined: Vec<String>,
    /// The abilities for single actions. They are not advertised, because anyone can read the
    /// metadata.
    actions: Vec<String>,
}

impl AvailableScopes {
    /// Returns the scopes that allow at least one of the target's actions.
    pub(super) fn at<A: App>(target: &Target<'_>, catalog: &Catalog<A>) -> Self {
        let served = target.actions(catalog);
        let is_served = |effect: &EffectKind| served.iter().any(|entry| entry.effect == *effect);

        // Without scopes, the app has not run the migration that makes room for a list of actions.
        let actions = match catalog.settings.scopes.is_empty() {
            true => Vec::new(),
            false => served.iter().filter_map(|entry| action_ability(&entry.name)).collect(),
        };

        Self {
            effects: EFFECTS.into_iter().filter(is_served).map(EffectKind::ability).collect(),
            defined: declared_by(served.iter().copied()),
            actions,
        }
    }

    /// Returns the scopes that the URL's metadata lists.
    pub(super) fn advertised(&self) -> impl Iterator<Item = &str> {
        self.effects.iter().copied().chain(self.defined.iter().map(String::as_str))
    }

    /// Returns the available scopes that are in the space-separated `list`, or `None` if none is.
    pub(super) fn among(&self, list: &str) -> Option<String> {
        join(self.all().filter(|scope| includes(list, scope)))
    }

    fn all(&self) -> impl Iterator<Item = &str> {
        self.advertised().chain(self.actions.iter().map(String::as_str))
    }
}

/// The scopes that a request names, without those that Enact ignores.
pub(super) struct RequestedScopes(Vec<String>);

impl RequestedScopes {
    /// Parses the `scope` parameter of a request to an app that has the scopes `defined`.
    ///
    /// RFC 6749 separates scopes with spaces, but clients also use commas, quote the scopes, or
    /// encode the list twice. All of these forms are accepted, because a request whose scopes went
    /// unrecognized would count as a request for whole effects.
    pub(super) fn parse(parameter: Option<&str>, defined: &Scopes) -> Self {
        let list = percent_decode_str(parameter.unwrap_or_default()).decode_utf8_lossy();
        let is_separator = |c: char| c.is_whitespace() || ",;+|\"'[]".contains(c);

        // An action that does not exist counts too. If it were ignored, a misspelled name would ask
        // for whole effects, and the response would reveal which actions exist.
        let is_own = |scope: &String| {
            scope.starts_with(EFFECT_PREFIX)
                || defined.description(scope).is_some()
                || (scope.starts_with(ACTION_PREFIX) && !defined.is_empty())
        };
        Self(list.split(is_separator).map(str::to_ascii_lowercase).filter(is_own).collect())
    }

    /// Returns the `available` scopes that were requested, separated by spaces. Returns `None` if
    /// there are no such scopes.
    ///
    /// A request that names no scope gets only the effects, so that a tool which needs approval is
    /// never granted unless the client asks for it.
    pub(super) fn select_from(&self, available: &AvailableScopes) -> Option<String> {
        match self.0.is_empty() {
            true => join(available.effects.iter().copied()),
            false => join(available.all().filter(|scope| self.contains(scope))),
        }
    }

    /// Returns the scopes of a new access token, which can be fewer than were `approved`, but never
    /// more. A request that names no scope gets all that were approved.
    ///
    /// On a refresh, clients repeat the scopes that they first requested. A scope that is not
    /// `available` at the connection's URL is therefore ignored, as it was during authorization.
    pub(super) fn within_approved(
        &self,
        approved: &str,
        available: Option<&AvailableScopes>,
    ) -> Result<String> {
        let is_ignored =
            |scope: &str| available.is_some_and(|it| it.all().all(|other| other != scope));
        let is_approved = self.0.iter().all(|scope| includes(approved, scope) || is_ignored(scope));

        let scopes = approved.split(' ').filter(|scope| self.0.is_empty() || self.contains(scope));
        let scopes = join(scopes).filter(|_| is_approved);
        scopes.ok_or_else(|| oauth_error("invalid_scope", "scope has more than was approved."))
    }

    fn contains(&self, scope: &str) -> bool {
        self.0.iter().any(|requested| requested == scope)
    }
}

/// Returns the scopes that any of these actions declares, in alphabetical order.
pub(super) fn declared_by<'a, A: App>(
    actions: impl Iterator<Item = &'a CatalogEntry<A>>,
) -> Vec<String> {
    let scopes: BTreeSet<_> = actions.flat_map(|entry| &entry.declaration.scopes).collect();
    scopes.into_iter().cloned().collect()
}

/// Separates scopes with spaces. Returns `None` if there are none.
pub(super) fn join<'a>(scopes: impl Iterator<Item = &'a str>) -> Option<String> {
    Some(scopes.collect::<Vec<_>>().join(" ")).filter(|list| !list.is_empty())
}

/// Returns whether the space-separated list `outer` has every scope of the list `inner`.
pub(super) fn includes(outer: &str, inner: &str) -> bool {
    inner.split(' ').all(|scope| outer.split(' ').any(|candidate| candidate == scope))
}

pub(super) fn unavailable() -> Error {
    oauth_error("invalid_scope", "No tool at this MCP URL has one of the requested scopes.")
}
