//! The token endpoint, and the token revocation endpoint (RFC 7009).

use std::time::Duration;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use http::{StatusCode, header};
use sea_query::ExprTrait;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::Url;

use super::OAuthRequest;
use super::client::renew_registration;
use super::client_auth::AuthenticatedClient;
use super::connection::with_retrying_transaction;
use super::protocol::{Parameters, oauth_error};
use super::scope::{AvailableScopes, RequestedScopes};
use super::secret::{SecretKind, StoredSecret, add_duration};
use crate::base::error::{Error, Result};
use crate::core::app::App;
use crate::db::Access;
use crate::db::handle::Db;
use crate::features::connections::store::{
    self, secrets_expired_by, secrets_of, secrets_of_kind, with_id,
};
use crate::web::body::Format;
use crate::web::response;

impl<A: App> OAuthRequest<'_, A> {
    /// Handles the token endpoint, which exchanges an authorization code or a refresh token for a
    /// new access token and a new refresh token. Reuse of a code or a token ends its connection.
    pub(super) async fn token(&self, body: Body) -> Result<Response> {
        let parameters =
            Parameters::parse(&self.read_body(body, Format::UrlEncoded, "invalid_request").await?);
        let (kind, name) = match parameters.required("grant_type")? {
            "authorization_code" => (SecretKind::Code, "code"),
            "refresh_token" => (SecretKind::Refresh, "refresh_token"),
            _ => {
                return Err(oauth_error(
                    "unsupported_grant_type",
                    "grant_type must be authorization_code or refresh_token.",
                ));
            }
        };

        let client = self.authenticate_client(&parameters).await?;
        let found = self
            .find_secret(kind, parameters.required(name)?, &client)
            .await?
            .ok_or_else(invalid_grant)?;

        // A request that fails validation is no evidence of theft, so it does not end the
        // connection.
        let scopes = &self.validate_grant(kind, &found, &parameters)?;
        let runtime = &self.server.runtime;
        let found = &found;
        let now = self.now();

        // An honest client may retry a refresh, or refresh from two threads at once. It has no such
        // reason to use an authorization code twice.
        let grace = if kind == SecretKind::Refresh {
            self.auth_server.settings.refresh_grace
        } else {
            Duration::ZERO
        };

        // Reuse after the grace period skips the rate limit. Otherwise, a thief could exhaust the
        // limit to keep the reuse from being detected.
        if found.secret.used_at.is_none_or(|used_at| is_within_grace(grace, used_at, now)) {
            self.auth_server
                .attempts
                .check(runtime, format!("tokens of {}", found.connection.id))
                .await?;
        }

        let tokens = with_retrying_transaction(runtime, |db| async move {
            if !mark_as_used::<A>(&db, grace, found, now).await? {
                store::delete(&db, with_id(&found.connection.id)).await?;
                return Ok(None);
            }
            issue_tokens::<A>(&db, found, scopes, now).await.map(Some)
        });

        let tokens =
            response::json(StatusCode::OK, tokens.await?.ok_or_else(invalid_grant)?.to_string());
        Ok(([(header::PRAGMA, "no-cache")], tokens).into_response())
    }

    /// Handles the revocation endpoint. Revoking a refresh token ends its whole connection, while
    /// revoking an access token deletes only that token.
    pub(super) async fn revoke(&self, body: Body) -> Result<Response> {
        let parameters =
            Parameters::parse(&self.read_body(body, Format::UrlEncoded, "invalid_request").await?);
        let client = self.authenticate_client(&parameters).await?;
        let token = parameters.required("token")?;
        let db = Db::autocommit(&self.server.runtime.database, Access::Write);

        if let Some(found) = self.find_secret(SecretKind::Refresh, token, &client).await? {
            store::delete(&db, with_id(&found.connection.id)).await?;
        } else if let Some(found) = self.find_secret(SecretKind::Access, token, &client).await? {
            store::delete_secrets(&db, store::secret(&found.hash)).await?;
        }
        Ok(StatusCode::OK.into_response())
    }

    /// Looks up a code or a token that a client presented. Fails if it belongs to another client.
    async fn find_secret(
        &self,
        kind: SecretKind,
        secret: &str,
        client: &AuthenticatedClient,
    ) -> Result<Option<StoredSecret>> {
        match kind
            .find(&Db::autocommit(&self.server.runtime.database, Access::Read), secret)
            .await?
        {
            Some(found) if found.connection.client_id != client.id() => Err(invalid_grant()),
            found => Ok(found),
        }
    }

    /// Checks a token request against what the user approved: the PKCE verifier, the redirect URI,
    /// the expiry, the resource and the scopes. Returns the scopes of the new access token.
    fn validate_grant(
        &self,
        kind: SecretKind,
        StoredSecret { connection, secret, .. }: &StoredSecret,
        parameters: &Parameters,
    ) -> Result<String> {
        if kind == SecretKind::Code {
            let verifier = parameters.required("code_verifier")?;
            let expected_challenge = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(verifier));
            let is_verified = (43..=128).contains(&verifier.len())
                && secret.challenge == Some(expected_challenge);

            // The URIs are compared in parsed form, because clients' URL libraries rewrite them,
            // for example by adding a slash to an empty path.
            let redirect = parameters.optional("redirect_uri")?;
            let approved = Url::parse(&connection.redirect);
            if !is_verified || redirect.is_some_and(|uri| Url::parse(uri) != approved) {
                return Err(invalid_grant());
            }
        }

        if secret.used_at.is_none() && self.now() >= secret.expires_at {
            return Err(invalid_grant());
        }

        if let Some(resource) = self.resource(parameters)? {
            let target = self.server.target_of(self.request(), Some(resource));
            if target.is_none_or(|target| {
                self.server.url_of(self.request(), &target) != connection.resource
            }) {
                return Err(oauth_error(
                    "invalid_target",
                    "resource is not the one that was approved.",
                ));
            }
        }

        let requested = parameters.optional("scope")?.filter(|_| kind == SecretKind::Refresh);
        let target = self.server.target_of(self.request(), Some(&connection.resource));
        let catalog = &self.server.runtime.catalog;
        let available = target.map(|target| AvailableScopes::at(&target, catalog));
        RequestedScopes::parse(requested, &catalog.settings.scopes)
            .within_approved(&connection.scopes, available.as_ref())
    }
}

/// Marks a code or a refresh token as used. Returns `false` if it was used before and the grace
/// period has passed, which means that someone else has the secret too.
async fn mark_as_used<A: App>(
    db: &Db<A::Db>,
    grace: Duration,
    StoredSecret { hash, connection, secret }: &StoredSecret,
    now: i64,
) -> Result<bool> {
    let is_first_use = store::mark_secrets_used(db, store::secret(hash), now).await? == 1;
    if is_first_use {
        // A retry within the grace period leaves the connection with several unused refresh tokens.
        // Only one of them may continue, so the others are marked as used too.
        let refresh_tokens = secrets_of_kind(SecretKind::Refresh.stored_for(&connection.client_id));
        let siblings = secrets_of(&connection.id).and(refresh_tokens);
        store::mark_secrets_used(db, siblings, now).await?;
    }

    // If the secret was unused when it was read, a concurrent request has only just used it.
    Ok(is_first_use || is_within_grace(grace, secret.used_at.unwrap_or(now), now))
}

fn is_within_grace(grace: Duration, used_at: i64, now: i64) -> bool {
    !grace.is_zero() && now <= add_duration(used_at, grace)
}

/// Issues a new access token and refresh token, and returns the body of the token response. Also
/// extends the connection and the client's registration, and deletes the connection's expired
/// tokens.
async fn issue_tokens<A: App>(
    db: &Db<A::Db>,
    StoredSecret { connection, .. }: &StoredSecret,
    scopes: &str,
    now: i64,
) -> Result<Value> {
    let id = &connection.id;

    // A used code stays until `prune` deletes it, so that a late second use is still detected.
    let codes = secrets_of_kind(SecretKind::Code.stored_for(&connection.client_id));
    let expired = secrets_expired_by(now).and(codes.not());
    store::delete_secrets(db, secrets_of(id).and(expired)).await?;
    store::renew(db, id, add_duration(now, SecretKind::Refresh.lifetime())).await?;
    renew_registration(db, &connection.client_id, now).await?;

    Ok(json!({
        "access_token": SecretKind::Access.issue(db, connection, scopes, now).await?,
        "token_type": "Bearer",
        "expires_in": SecretKind::Access.lifetime().as_secs(),
        "refresh_token": SecretKind::Refresh.issue(db, connection, &connection.scopes, now).await?,
        "scope": scopes,
    }))
}

fn invalid_grant() -> Error {
    oauth_error(
        "invalid_grant",
        "The code or token is unknown, expired, used or revoked, or does not fit this request.",
    )
}
