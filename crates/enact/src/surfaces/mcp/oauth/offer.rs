//! Finds the MCP URLs that a consent page offers to the user.
//!
//! An access token is valid at one URL. Clients of protocol version 2025-03-26 do not say which URL
//! they want, because the `resource` parameter was introduced later, so the user has to choose.

use serde::{Deserialize, Serialize};

use super::OAuthRequest;
use super::scope::{AvailableScopes, RequestedScopes};
use crate::base::error::Result;
use crate::base::error::call_error::{CallError, ErrorCause};
use crate::core::app::App;
use crate::core::caller::Caller;
use crate::core::effect::EffectKind;
use crate::core::grants::Grants;
use crate::core::pipeline;
use crate::core::surface::EntryPoint;
use crate::core::tenant::Tenant;
use crate::surfaces::mcp::endpoints::Target;

/// The most tenants that a page lists, because each costs a membership check. The user can type the
/// URL of any other tenant.
const MAX_TENANTS: usize = 50;

/// An MCP URL to which the user may connect a client.
#[derive(Clone, Deserialize, Serialize)]
pub(super) struct Offer {
    /// The MCP URL, in its canonical form.
    pub(super) resource: String,
    pub(super) tenant_key: Option<String>,
    /// The scopes that the client would get, separated by spaces.
    pub(super) scopes: String,
    /// The tenant's display name, if the URL is a tenant's.
    #[serde(skip)]
    pub(super) label: Option<String>,
}

/// All the MCP URLs that one consent page offers.
#[derive(Clone, Deserialize, Serialize)]
pub(super) struct Offers {
    pub(super) listed: Vec<Offer>,
    /// Whether the user may have tenants that are not listed. The page then has a field for typing
    /// a URL.
    pub(super) is_incomplete: bool,
    /// Every scope that the client could get at one of the URLs, separated by spaces.
    pub(super) scopes: String,
}

impl Offers {
    pub(super) fn only(offer: Offer) -> Self {
        Self { scopes: offer.scopes.clone(), listed: vec![offer], is_incomplete: false }
    }

    /// Returns the only offer, or `None` if the user has to choose.
    pub(super) fn sole(&self) -> Option<&Offer> {
        self.listed.first().filter(|_| self.listed.len() == 1 && !self.is_incomplete)
    }
}

impl<A: App> OAuthRequest<'_, A> {
    /// Checks that the user is a member of the target's tenant, and returns the offer for the
    /// target. A tenant that does not exist and a tenant of which the user is not a member both
    /// result in the same "not found" error.
    pub(super) async fn offer(
        &self,
        caller: &Caller<A>,
        target: &Target<'_>,
        scopes: String,
    ) -> Result<Offer, CallError> {
        let effect = self.mildest_effect(target, &scopes);
        let caller = target.apply_tenant(caller.clone());
        let cx = pipeline::enter(&self.server.runtime, EntryPoint::AppCode, caller, effect).await?;

        let label = cx.tenant().ok().and_then(|tenant| tenant.label());
        Ok(Offer {
            resource: self.server.url_of(self.request(), target),
            tenant_key: cx.tenant_key(),
            scopes,
            label: label.or_else(|| target.route_key.clone()),
        })
    }

    /// Returns the effect for which the user's membership is checked, which is the mildest one that
    /// `scopes` allow at the target.
    fn mildest_effect(&self, target: &Target<'_>, scopes: &str) -> EffectKind {
        let grants = Grants::parse(scopes.split(' ')).unwrap_or_else(|_| Grants::of([]));
        let actions = target.actions(&self.server.runtime.catalog);

        let is_allowed = |effect: &EffectKind| {
            grants.allows(*effect)
                || actions.iter().any(|entry| entry.effect == *effect && grants.names.cover(entry))
        };
        EffectKind::ALL.into_iter().find(is_allowed).unwrap_or(EffectKind::Write)
    }

    /// Returns every MCP URL that the user could mean, with the tenants' URLs first. Returns `None`
    /// if no URL has a tool with one of the requested scopes.
    pub(super) async fn all_offers(
        &self,
        caller: &Caller<A>,
        requested: &RequestedScopes,
    ) -> Result<Option<Offers>> {
        let runtime = &self.server.runtime;
        let scopes_at = |target: &Target<'_>| {
            requested.select_from(&AvailableScopes::at(target, &runtime.catalog))
        };

        // An endpoint has the same scopes for all tenants, so they are computed once for each
        // endpoint.
        let mut endpoints = Vec::new();
        for endpoint in &self.server.endpoints {
            let target = endpoint.target(&runtime.app, None, self.request());
            endpoints.extend(scopes_at(&target).map(|scopes| (target, scopes)));
        }

        let mut all_scopes: Vec<&str> =
            endpoints.iter().flat_map(|(_, it)| it.split(' ')).collect();
        all_scopes.sort_unstable();
        all_scopes.dedup();
        if all_scopes.is_empty() {
            return Ok(None);
        }
        let scopes = all_scopes.join(" ");

        let (per_tenant, fixed): (Vec<_>, Vec<_>) =
            endpoints.into_iter().partition(|(target, _)| target.endpoint.has_tenant_parameter());
        let route_keys = match per_tenant.is_empty() {
            true => Vec::new(),
            false => self.route_keys_for(caller).await?,
        };
        let is_incomplete =
            !per_tenant.is_empty() && !(1..=MAX_TENANTS).contains(&route_keys.len());

        let mut candidates = Vec::new();
        for route_key in route_keys.iter().take(MAX_TENANTS) {
            for (Target { endpoint, .. }, scopes) in &per_tenant {
                let target = endpoint.target(&runtime.app, Some(route_key), self.request());
                candidates.push((target, scopes.clone()));
            }
        }
        candidates.extend(fixed);

        let mut listed = Vec::new();
        for (target, scopes) in candidates {
            match self.offer(caller, &target, scopes).await {
                Ok(offer) => listed.push(offer),
                // A tenant that rejects the user is skipped, so that the others are still offered.
                Err(error)
                    if matches!(
                        error.cause(),
                        ErrorCause::NotFound | ErrorCause::Denied | ErrorCause::Refused(_)
                    ) => {}
                Err(error) => return Err(error.into()),
            }
        }
        if listed.is_empty() && !is_incomplete {
            return Err(ErrorCause::NotFound.into());
        }

        let offers = Offers { listed, is_incomplete, scopes };
        Ok(Some(match offers.sole() {
            Some(offer) => Offers { scopes: offer.scopes.clone(), ..offers },
            None => offers,
        }))
    }

    /// Returns the target for the text that the user typed, which is either an MCP URL or only a
    /// tenant's route key.
    pub(super) fn typed_target(&self, typed: &str) -> Option<Target<'_>> {
        let server = self.server;
        let request = self.request();
        if typed.contains("://") {
            return server.target_of(request, Some(typed));
        }

        let endpoint = server.endpoints.iter().find(|endpoint| endpoint.has_tenant_parameter())?;
        let target = endpoint.target(&server.runtime.app, Some(typed), request);
        server.target_of(request, Some(&server.url_of(request, &target)))
    }

    /// Asks the app for the route keys of the user's tenants.
    async fn route_keys_for(&self, caller: &Caller<A>) -> Result<Vec<String>> {
        let runtime = &self.server.runtime;
        let user = caller.user().ok_or(ErrorCause::Denied)?;

        runtime
            .look_up(
                |db| async move { A::Tenant::route_keys_for_user(&runtime.app, &db, user).await },
            )
            .await
    }
}
