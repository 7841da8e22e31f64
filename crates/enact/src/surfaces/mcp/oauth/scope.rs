//! Parses the `scope` parameter, and decides which scopes a client gets.
//!
//! Clients add scopes that the server never advertised, such as `openid`, `offline_access` or a
//! default that was meant for another server. Enact ignores every scope that does not start with
//! `actions:`.

use percent_encoding::percent_decode_str;

use super::protocol::oauth_error;
use crate::base::error::{Error, Result};

const PREFIX: &str = "actions:";

/// The `actions:` scopes that a request names. An empty list is a request for every available
/// scope.
pub(super) struct RequestedScopes(Vec<String>);

impl RequestedScopes {
    /// Parses the `scope` parameter.
    ///
    /// RFC 6749 separates scopes with spaces, but clients also use commas, quote the scopes, or
    /// encode the list twice. All of these forms are accepted, because a request whose scopes went
    /// unrecognized would count as a request for every scope.
    pub(super) fn parse(parameter: Option<&str>) -> Self {
        let list = percent_decode_str(parameter.unwrap_or_default()).decode_utf8_lossy();
        let is_separator = |c: char| c.is_whitespace() || ",;+|\"'[]".contains(c);

        let scopes = list.split(is_separator).map(str::to_ascii_lowercase);
        Self(scopes.filter(|scope| scope.starts_with(PREFIX)).collect())
    }

    /// Returns the `available` scopes that were requested, separated by spaces. Returns `None` if
    /// there are no such scopes.
    pub(super) fn select_from(&self, mut available: Vec<&str>) -> Option<String> {
        available
            .retain(|scope| self.0.is_empty() || self.0.iter().any(|requested| requested == scope));
        (!available.is_empty()).then(|| available.join(" "))
    }

    /// Returns the scopes of a new access token, which can be fewer than were `approved`, but never
    /// more.
    ///
    /// On a refresh, clients repeat the scopes that they first requested. A scope that is not
    /// `available` at the connection's URL is therefore ignored, as it was during authorization.
    pub(super) fn within_approved(
        &self,
        approved: &str,
        available: Option<&[&str]>,
    ) -> Result<String> {
        let is_ignored = |scope: &str| available.is_some_and(|all| !all.contains(&scope));
        let is_approved = self.0.iter().all(|scope| includes(approved, scope) || is_ignored(scope));
        let scopes = self.select_from(approved.split(' ').collect()).filter(|_| is_approved);
        scopes.ok_or_else(|| oauth_error("invalid_scope", "scope has more than was approved."))
    }
}

/// Returns whether the space-separated list `outer` has every scope of the list `inner`.
pub(super) fn includes(outer: &str, inner: &str) -> bool {
    inner.split(' ').all(|scope| outer.split(' ').any(|candidate| candidate == scope))
}

pub(super) fn unavailable() -> Error {
    oauth_error("invalid_scope", "No tool at this MCP URL has one of the requested scopes.")
}
