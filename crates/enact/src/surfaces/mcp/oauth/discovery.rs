//! Lets a client find the authorization server for an MCP URL, through protected resource metadata
//! (RFC 9728) and authorization server metadata (RFC 8414).

use std::sync::Arc;

use axum::response::{IntoResponse, Response};
use http::StatusCode;
use http::request::Parts;
use serde_json::json;
use url::Url;

use super::client_auth::SECRET_METHODS;
use super::protocol::Parameters;
use super::scope::{self, AvailableScopes};
use super::{AUTHORIZE, AuthServer, OAuthRequest, REGISTER, RESOURCE_DOCUMENT, REVOKE, TOKEN};
use crate::base::error::Result;
use crate::base::error::call_error::{ErrorCause, Rejection};
use crate::core::app::App;
use crate::core::effect::EffectKind;
use crate::core::grants::Grants;
use crate::core::surface::EntryPoint;
use crate::surfaces::mcp::Server;
use crate::surfaces::mcp::endpoints::Target;
use crate::web::authentication::IncomingRequest;
use crate::web::response;

const MAX_URL_BYTES: usize = 1000;

impl<A: App> Server<A> {
    /// Returns the canonical form of a target's MCP URL.
    pub(super) fn url_of(&self, request: &Parts, target: &Target<'_>) -> String {
        [self.hosts.origin(request), self.hosts.prefix.clone(), target.path()].concat()
    }

    /// Returns the target that `resource` identifies, if `resource` is an MCP URL on the request's
    /// host. With no `resource`, returns the target of the account-level endpoint.
    pub(super) fn target_of(&self, request: &Parts, resource: Option<&str>) -> Option<Target<'_>> {
        let Some(resource) = resource else {
            return Some(self.endpoints.first()?.target(&self.runtime.app, None, request));
        };

        let url = Url::parse(resource)
            .ok()
            .filter(|url| url.fragment().is_none() && url.username().is_empty())?;
        (url.origin().ascii_serialization() == self.hosts.origin(request)).then_some(())?;
        let path = url.path().strip_prefix(&self.hosts.prefix)?;

        // As in the router, a literal path takes precedence over a path with a parameter.
        let targets = self
            .endpoints
            .iter()
            .filter_map(|endpoint| endpoint.match_path(&self.runtime.app, path, request));
        let target = targets.min_by_key(|target| target.endpoint.path.contains('{'))?;
        (self.url_of(request, &target).len() <= MAX_URL_BYTES).then_some(target)
    }

    /// Returns the `resource_metadata` and `scope` parameters for the `WWW-Authenticate` header of a
    /// 401 response. Returns none if the app has not configured OAuth.
    pub(in crate::surfaces::mcp) fn challenge_parameters(
        &self,
        request: &Parts,
        target: &Target<'_>,
    ) -> Vec<String> {
        if self.auth_server.is_none() {
            return Vec::new();
        }

        // Clients request what this names, so it leaves out the scopes that open tools which need
        // approval.
        let effects = AvailableScopes::at(target, &self.runtime.catalog).effects;
        let scope = (!effects.is_empty()).then(|| self.scope_parameter(effects.into_iter()));
        [self.metadata_parameter(request, target)].into_iter().chain(scope).collect()
    }

    /// Returns the parameters for the `WWW-Authenticate` header that tells a client to get a token
    /// with `grants`.
    ///
    /// The grants include those that the client already has, because some clients request exactly
    /// what the header names, and the new connection replaces the old one.
    pub(in crate::surfaces::mcp) fn insufficient_scope_parameters(
        &self,
        request: &Parts,
        target: &Target<'_>,
        grants: &Grants,
    ) -> Vec<String> {
        let effects = scope::EFFECTS.into_iter().filter(|effect| grants.named.contains(*effect));
        let mut scopes: Vec<&str> = effects.map(EffectKind::ability).collect();
        scopes.extend(grants.scopes());

        vec![
            r#"error="insufficient_scope""#.to_owned(),
            self.scope_parameter(scopes.into_iter()),
            self.metadata_parameter(request, target),
        ]
    }

    fn metadata_parameter(&self, request: &Parts, target: &Target<'_>) -> String {
        let origin = self.hosts.origin(request);
        let prefix = &self.hosts.prefix;
        let path = target.path();
        format!(r#"resource_metadata="{origin}{RESOURCE_DOCUMENT}{prefix}{path}""#)
    }

    fn scope_parameter<'s>(&self, scopes: impl Iterator<Item = &'s str>) -> String {
        format!(r#"scope="{}""#, self.with_prefix(scopes).join(" "))
    }

    /// Returns scopes in the form in which a client must request them.
    fn with_prefix<'s>(&self, scopes: impl Iterator<Item = &'s str>) -> Vec<String> {
        let prefix = &self.settings.provider.scope_prefix;
        scopes.map(|scope| format!("{prefix}{scope}")).collect()
    }

    /// Responds with the protected resource metadata (RFC 9728) of the MCP URL whose path follows
    /// the well-known prefix.
    pub(super) async fn resource_metadata(self: Arc<Self>, request: Parts) -> Response {
        let incoming = IncomingRequest::new(&self.runtime, request).await;
        let metadata = incoming.run_hook(async {
            let request = &incoming.request;
            let origin = self.hosts.origin(&incoming.request);
            if self.hosts.own_host(request).is_none() {
                return Err(ErrorCause::Rejected(Rejection::ForeignHost).into());
            }

            let path =
                request.uri.path().strip_prefix(RESOURCE_DOCUMENT).filter(|path| !path.is_empty());
            let target = self.target_of(request, path.map(|path| origin.clone() + path).as_deref());
            let (target, auth_server) =
                target.zip(self.auth_server.as_ref()).ok_or(ErrorCause::NotFound)?;

            let mut document = json!({
                "resource": self.url_of(request, &target),
                "resource_name": self.runtime.name,
                "authorization_servers": [match auth_server {
                    AuthServer::BuiltIn(built_in) => built_in.issuer(&origin),
                    AuthServer::Provider(provider) => provider.issuer.clone(),
                }],
                "bearer_methods_supported": ["header"],
            });
            let scopes =
                self.with_prefix(AvailableScopes::at(&target, &self.runtime.catalog).advertised());
            if !scopes.is_empty() {
                document["scopes_supported"] = scopes.into();
            }
            Ok(response::json(StatusCode::OK, document.to_string()))
        });
        response::add_standard_headers(metadata.await.into_response(), incoming.id)
    }
}

impl<A: App> OAuthRequest<'_, A> {
    /// Returns the `resource` parameter (RFC 8707), unless it is only the server's origin. Some
    /// clients send the origin of their MCP URL, which says no more than omitting the parameter.
    pub(super) fn resource<'p>(&self, parameters: &'p Parameters) -> Result<Option<&'p str>> {
        let server = self.server;
        let request = self.request();
        let is_bare_origin = |resource: &str| {
            let origin = Url::parse(&server.hosts.origin(request));
            Url::parse(resource).is_ok_and(|url| Ok(url) == origin)
                && server.target_of(request, Some(resource)).is_none()
        };
        Ok(parameters.optional("resource")?.filter(|resource| !is_bare_origin(resource)))
    }

    /// Returns the effects, and each of the app's scopes that has an action on MCP.
    fn supported_scopes(&self) -> Vec<String> {
        let catalog = &self.server.runtime.catalog;
        let on_mcp = catalog.entries().map(|entry| &**entry).filter(|entry| {
            [EntryPoint::Mcp, EntryPoint::McpContent]
                .iter()
                .any(|it| entry.exposure.allows(it, catalog.switches))
        });

        let effects = scope::EFFECTS.map(|effect| effect.ability().to_owned());
        effects.into_iter().chain(scope::declared_by(on_mcp)).collect()
    }

    /// Responds with the authorization server metadata (RFC 8414).
    pub(super) fn server_metadata(&self) -> Response {
        let issuer = self.issuer();
        let auth_methods = [&["none"][..], &SECRET_METHODS].concat();
        let document = json!({
            "issuer": issuer,
            "authorization_endpoint": format!("{issuer}{AUTHORIZE}"),
            "token_endpoint": format!("{issuer}{TOKEN}"),
            "registration_endpoint": format!("{issuer}{REGISTER}"),
            "revocation_endpoint": format!("{issuer}{REVOKE}"),
            "scopes_supported": self.supported_scopes(),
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
