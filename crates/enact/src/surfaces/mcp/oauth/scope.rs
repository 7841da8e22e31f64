//! The `scope` parameter.
//!
//! Clients add scopes of their own accord, such as `openid` and `offline_access`, or a default that was
//! meant for another server. Only those that start with `actions:` say anything to Enact.

use percent_encoding::percent_decode_str;

use super::protocol::oauth_error;
use crate::base::error::{Error, Result};

const PREFIX: &str = "actions:";

/// The scopes of Enact's that a request names. If it names none, it asks for all that it can have.
pub(super) struct RequestedScopes(Vec<String>);

impl RequestedScopes {
    /// The RFC separates scopes with spaces, but clients also use commas, quote them, or encode the list
    /// twice. A scope that was missed here would widen the request, so all of those are understood.
    pub(super) fn parse(parameter: Option<&str>) -> Self {
        let list = percent_decode_str(parameter.unwrap_or_default()).decode_utf8_lossy();
        let is_a_separator = |c: char| c.is_whitespace() || ",;+|\"'[]".contains(c);

        let scopes = list.split(is_a_separator).map(str::to_ascii_lowercase);
        Self(scopes.filter(|scope| scope.starts_with(PREFIX)).collect())
    }

    /// Those of the `available` scopes that were asked for, separated by spaces. Returns `None` if that
    /// leaves none.
    pub(super) fn among(&self, mut available: Vec<&str>) -> Option<String> {
        available.retain(|scope| self.0.is_empty() || self.0.iter().any(|named| named == scope));
        (!available.is_empty()).then(|| available.join(" "))
    }

    /// The scopes of a refreshed access token, which can be fewer than were `approved`, but never more.
    ///
    /// Clients repeat the scopes that they first asked for. So a scope that is not `available` at the
    /// connection's URL is ignored here, as it was then.
    pub(super) fn within(&self, approved: &str, available: Option<&[&str]>) -> Result<String> {
        let is_ignored = |scope: &str| available.is_some_and(|all| !all.contains(&scope));
        let is_approved = self.0.iter().all(|scope| includes(approved, scope) || is_ignored(scope));
        let scopes = self.among(approved.split(' ').collect()).filter(|_| is_approved);
        scopes.ok_or_else(|| oauth_error("invalid_scope", "scope has more than was approved."))
    }
}

/// Whether the list `outer` has every scope of the list `inner`.
pub(super) fn includes(outer: &str, inner: &str) -> bool {
    inner.split(' ').all(|scope| outer.split(' ').any(|own| own == scope))
}

pub(super) fn unavailable() -> Error {
    oauth_error("invalid_scope", "No tool at this MCP URL has one of the requested scopes.")
}
