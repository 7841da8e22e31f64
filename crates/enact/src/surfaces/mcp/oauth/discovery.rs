//! How a client gets from an MCP URL to the server that authorizes it: RFC 9728 and RFC 8414.

use std::sync::Arc;

use axum::response::{IntoResponse, Response};
use http::StatusCode;
use http::request::Parts;
use serde_json::json;
use url::Url;

use super::client_auth::SECRET_METHODS;
use super::protocol::Parameters;
use super::{AUTHORIZE, OAuthRequest, REGISTER, RESOURCE_DOCUMENT, REVOKE, Running, TOKEN};
use crate::base::error::Result;
use crate::base::error::call_error::{ErrorCause, Rejection};
use crate::core::app::App;
use crate::core::effect::EffectKind;
use crate::surfaces::mcp::Server;
use crate::surfaces::mcp::endpoints::Target;
use crate::web::authentication::IncomingRequest;
use crate::web::response;

const LONGEST_URL: usize = 1000;

impl<A: App> Server<A> {
    /// The one way in which an MCP URL is written.
    pub(super) fn url_of(&self, request: &Parts, target: &Target<'_>) -> String {
        [self.hosts.origin(request), self.hosts.prefix.clone(), target.path()].concat()
    }

    /// What `resource` names, if that is an MCP URL of the request's host. With none it is the
    /// account's, and never a tenant's.
    pub(super) fn target_of(&self, request: &Parts, resource: Option<&str>) -> Option<Target<'_>> {
        let Some(resource) = resource else {
            return Some(self.places.first()?.target(&self.runtime.app, None, request));
        };
        let url = Url::parse(resource)
            .ok()
            .filter(|url| url.fragment().is_none() && url.username().is_empty())?;
        (url.origin().ascii_serialization() == self.hosts.origin(request)).then_some(())?;
        let path = url.path().strip_prefix(&self.hosts.prefix)?;
        // As in the router, a path that is written out comes before one with a parameter.
        let targets =
            self.places.iter().filter_map(|place| place.at(&self.runtime.app, path, request));
        let target = targets.min_by_key(|target| target.place.path.contains('{'))?;
        (self.url_of(request, &target).len() <= LONGEST_URL).then_some(target)
    }

    /// The parameters that OAuth adds to `WWW-Authenticate`.
    pub(in crate::surfaces::mcp) fn directions(
        &self,
        request: &Parts,
        target: &Target<'_>,
    ) -> Vec<String> {
        if self.authority.is_none() {
            return Vec::new();
        }
        let (origin, prefix, path) =
            (self.hosts.origin(request), &self.hosts.prefix, target.path());
        let document = format!(r#"resource_metadata="{origin}{RESOURCE_DOCUMENT}{prefix}{path}""#);
        let scopes = Some(self.advertised_scopes(target)).filter(|scopes| !scopes.is_empty());
        [document]
            .into_iter()
            .chain(scopes.map(|scopes| format!(r#"scope="{}""#, scopes.join(" "))))
            .collect()
    }

    /// The scopes that a client should request for this target.
    fn advertised_scopes(&self, target: &Target<'_>) -> Vec<String> {
        let prefix = &self.settings.provider.scope_prefix;
        let scopes = target.scopes(&self.runtime.catalog);
        scopes.into_iter().map(|scope| format!("{prefix}{scope}")).collect()
    }

    pub(super) async fn describe_the_resource(self: Arc<Self>, request: Parts) -> Response {
        let incoming = IncomingRequest::new(&self.runtime, request).await;
        let described = incoming.hook(async {
            let (request, origin) = (&incoming.request, self.hosts.origin(&incoming.request));
            if self.hosts.own_host(request).is_none() {
                return Err(ErrorCause::Rejected(Rejection::ForeignHost).into());
            }
            let path =
                request.uri.path().strip_prefix(RESOURCE_DOCUMENT).filter(|path| !path.is_empty());
            let target = self.target_of(request, path.map(|path| origin.clone() + path).as_deref());
            let (target, authority) =
                target.zip(self.authority.as_ref()).ok_or(ErrorCause::NotFound)?;
            let mut document = json!({
                "resource": self.url_of(request, &target),
                "resource_name": self.runtime.name,
                "authorization_servers": [match authority {
                    Running::Own(_) => &origin,
                    Running::Provider(provider) => &provider.issuer,
                }],
                "bearer_methods_supported": ["header"],
            });
            let scopes = self.advertised_scopes(&target);
            if !scopes.is_empty() {
                document["scopes_supported"] = scopes.into();
            }
            Ok(response::json(StatusCode::OK, document.to_string()))
        });
        response::add_standard_headers(described.await.into_response(), incoming.id)
    }
}

impl<A: App> OAuthRequest<'_, A> {
    /// The `resource` parameter, unless it names only the server. Some clients send the origin of
    /// their MCP URL, which says no more than leaving the parameter out.
    pub(super) fn resource<'p>(&self, parameters: &'p Parameters) -> Result<Option<&'p str>> {
        let (server, request) = (self.server, self.request());
        let is_only_the_origin = |resource: &str| {
            let origin = Url::parse(&server.hosts.origin(request));
            Url::parse(resource).is_ok_and(|url| Ok(url) == origin)
                && server.target_of(request, Some(resource)).is_none()
        };
        Ok(parameters.optional("resource")?.filter(|resource| !is_only_the_origin(resource)))
    }

    pub(super) fn describe_the_server(&self) -> Response {
        let issuer = self.issuer();
        let auth_methods = [&["none"][..], &SECRET_METHODS].concat();
        let document = json!({
            "issuer": issuer,
            "authorization_endpoint": format!("{issuer}{AUTHORIZE}"),
            "token_endpoint": format!("{issuer}{TOKEN}"),
            "registration_endpoint": format!("{issuer}{REGISTER}"),
            "revocation_endpoint": format!("{issuer}{REVOKE}"),
            "scopes_supported": [EffectKind::Read.ability(), EffectKind::Write.ability()],
            "response_types_supported": ["code"],
            "response_modes_supported": ["query"],
            "grant_types_supported": ["authorization_code", "refresh_token"],
            "code_challenge_methods_supported": ["S256"],
            "token_endpoint_auth_methods_supported": auth_methods,
            "revocation_endpoint_auth_methods_supported": auth_methods,
            "authorization_response_iss_parameter_supported": true,
            "client_id_metadata_document_supported": true,
        });
        response::json(StatusCode::OK, document.to_string())
    }
}
