//! The MCP URLs that a consent page offers.
//!
//! A token is good at one URL. Clients of protocol 2025-03-26 do not say which one they want, because
//! `resource` came later, so the person has to choose.

use serde::{Deserialize, Serialize};

use super::OAuthRequest;
use super::scope::RequestedScopes;
use crate::base::error::Result;
use crate::base::error::call_error::{CallError, ErrorCause};
use crate::core::app::App;
use crate::core::caller::Caller;
use crate::core::effect::EffectKind;
use crate::core::pipeline;
use crate::core::surface::EntryPoint;
use crate::core::tenant::Tenant;
use crate::surfaces::mcp::endpoints::Target;

/// Each one costs a membership check. The person can type the URL of any other.
const MAX_TENANTS: usize = 50;

/// An MCP URL that the person may connect a client to.
#[derive(Clone, Deserialize, Serialize)]
pub(super) struct Offer {
    pub(super) resource: String,
    pub(super) tenant_key: Option<String>,
    pub(super) scopes: String,
    /// What people call the tenant, if the URL has one.
    #[serde(skip)]
    pub(super) label: Option<String>,
}

#[derive(Clone, Deserialize, Serialize)]
pub(super) struct Offers {
    pub(super) listed: Vec<Offer>,
    /// Whether the person may have tenants that are not listed, and can therefore type a URL.
    pub(super) is_incomplete: bool,
    /// Every scope that one of the URLs could get.
    pub(super) scopes: String,
}

impl Offers {
    pub(super) fn only(offer: Offer) -> Self {
        Self { scopes: offer.scopes.clone(), listed: vec![offer], is_incomplete: false }
    }

    /// The offer, if the person has nothing to choose.
    pub(super) fn sole(&self) -> Option<&Offer> {
        self.listed.first().filter(|_| self.listed.len() == 1 && !self.is_incomplete)
    }
}

impl<A: App> OAuthRequest<'_, A> {
    /// Checks that the person may enter the target's tenant. One that is unknown and one that is not
    /// theirs are both not found.
    pub(super) async fn offer(
        &self,
        caller: &Caller<A>,
        target: &Target<'_>,
        scopes: String,
    ) -> Result<Offer, CallError> {
        let reads = scopes.contains(EffectKind::Read.ability());
        let effect = if reads { EffectKind::Read } else { EffectKind::Write };
        let caller = target.enter(caller.clone());
        let cx = pipeline::enter(&self.server.runtime, EntryPoint::AppCode, caller, effect).await?;

        let label = cx.tenant().ok().and_then(|tenant| tenant.label());
        Ok(Offer {
            resource: self.server.url_of(self.request(), target),
            tenant_key: cx.tenant_key(),
            scopes,
            label: label.or_else(|| target.route_key.clone()),
        })
    }

    /// Every URL that the person could mean, with the tenants' first. Returns `None` if no URL has a
    /// tool with one of the requested scopes.
    pub(super) async fn all_offers(
        &self,
        caller: &Caller<A>,
        requested: &RequestedScopes,
    ) -> Result<Option<Offers>> {
        let runtime = &self.server.runtime;
        let scopes_at = |target: &Target<'_>| requested.among(target.scopes(&runtime.catalog));

        // The scopes of a place are the same for all its tenants.
        let mut places = Vec::new();
        for place in &self.server.places {
            let target = place.target(&runtime.app, None, self.request());
            places.extend(scopes_at(&target).map(|scopes| (target, scopes)));
        }
        let mut all_scopes: Vec<&str> = places.iter().flat_map(|(_, it)| it.split(' ')).collect();
        all_scopes.sort_unstable();
        all_scopes.dedup();
        if all_scopes.is_empty() {
            return Ok(None);
        }
        let scopes = all_scopes.join(" ");

        let (for_each_tenant, fixed): (Vec<_>, Vec<_>) =
            places.into_iter().partition(|(target, _)| target.place.has_a_tenant_parameter());
        let route_keys = match for_each_tenant.is_empty() {
            true => Vec::new(),
            false => self.route_keys_for(caller).await?,
        };
        let is_incomplete =
            !for_each_tenant.is_empty() && !(1..=MAX_TENANTS).contains(&route_keys.len());

        let mut candidates = Vec::new();
        for route_key in route_keys.iter().take(MAX_TENANTS) {
            for (Target { place, .. }, scopes) in &for_each_tenant {
                let target = place.target(&runtime.app, Some(route_key), self.request());
                candidates.push((target, scopes.clone()));
            }
        }
        candidates.extend(fixed);

        let mut listed = Vec::new();
        for (target, scopes) in candidates {
            match self.offer(caller, &target, scopes).await {
                Ok(offer) => listed.push(offer),
                // One tenant that turns the person away must not keep them from the others.
                Err(error)
                    if matches!(
                        error.stop(),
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

    /// What the person typed: an MCP URL, or just the route key of a tenant.
    pub(super) fn typed_target(&self, typed: &str) -> Option<Target<'_>> {
        let (server, request) = (self.server, self.request());
        if typed.contains("://") {
            return server.target_of(request, Some(typed));
        }

        let place = server.places.iter().find(|place| place.has_a_tenant_parameter())?;
        let target = place.target(&server.runtime.app, Some(typed), request);
        server.target_of(request, Some(&server.url_of(request, &target)))
    }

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
