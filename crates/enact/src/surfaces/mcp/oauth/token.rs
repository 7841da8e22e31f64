//! The token endpoint, and revocation (RFC 7009).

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
use super::client::keep_registered;
use super::client_auth::AuthenticatedClient;
use super::connection::atomically;
use super::protocol::{Parameters, oauth_error};
use super::scope::RequestedScopes;
use super::secret::{Found, Kind, after};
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
    pub(super) async fn token(&self, body: Body) -> Result<Response> {
        let parameters =
            Parameters::parse(&self.receive(body, Format::UrlEncoded, "invalid_request").await?);
        let (kind, name) = match parameters.required("grant_type")? {
            "authorization_code" => (Kind::Code, "code"),
            "refresh_token" => (Kind::Refresh, "refresh_token"),
            _ => {
                return Err(oauth_error(
                    "unsupported_grant_type",
                    "grant_type must be authorization_code or refresh_token.",
                ));
            }
        };
        let client = self.authenticate_client(&parameters).await?;
        let found = self
            .presented(kind, parameters.required(name)?, &client)
            .await?
            .ok_or_else(invalid_grant)?;
        // A request that fails here has shown nothing, and so revokes nothing.
        let scopes = &self.check(kind, &found, &parameters)?;
        let (runtime, found) = (&self.server.runtime, &found);
        let now = self.now();
        // A client that refreshes from two threads, or retries, is no thief. A code has no such excuse.
        let grace =
            if kind == Kind::Refresh { self.own.settings.refresh_grace } else { Duration::ZERO };
        // A thief who has used the budget up must not be able to keep a reuse from being noticed.
        if found.secret.used_at.is_none_or(|used_at| is_within(grace, used_at, now)) {
            self.own.attempts.check(runtime, format!("tokens of {}", found.connection.id)).await?;
        }
        let tokens = atomically(runtime, |db| async move {
            if !spend::<A>(&db, grace, found, now).await? {
                store::delete(&db, with_id(&found.connection.id)).await?;
                return Ok(None);
            }
            issue::<A>(&db, found, scopes, now).await.map(Some)
        });
        let tokens =
            response::json(StatusCode::OK, tokens.await?.ok_or_else(invalid_grant)?.to_string());
        Ok(([(header::PRAGMA, "no-cache")], tokens).into_response())
    }

    /// A refresh token takes its connection with it.
    pub(super) async fn revoke(&self, body: Body) -> Result<Response> {
        let parameters =
            Parameters::parse(&self.receive(body, Format::UrlEncoded, "invalid_request").await?);
        let client = self.authenticate_client(&parameters).await?;
        let (token, db) = (
            parameters.required("token")?,
            Db::autocommit(&self.server.runtime.database, Access::Write),
        );
        if let Some(found) = self.presented(Kind::Refresh, token, &client).await? {
            store::delete(&db, with_id(&found.connection.id)).await?;
        } else if let Some(found) = self.presented(Kind::Access, token, &client).await? {
            store::delete_secrets(&db, store::secret(&found.hash)).await?;
        }
        Ok(StatusCode::OK.into_response())
    }

    async fn presented(
        &self,
        kind: Kind,
        secret: &str,
        client: &AuthenticatedClient,
    ) -> Result<Option<Found>> {
        match kind
            .find(&Db::autocommit(&self.server.runtime.database, Access::Read), secret)
            .await?
        {
            Some(found) if found.connection.client_id != client.id() => Err(invalid_grant()),
            found => Ok(found),
        }
    }

    /// Holds the request against what was approved, and gives the scopes of its access token.
    fn check(
        &self,
        kind: Kind,
        Found { connection, secret, .. }: &Found,
        parameters: &Parameters,
    ) -> Result<String> {
        if kind == Kind::Code {
            let verifier = parameters.required("code_verifier")?;
            let proof = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(verifier));
            let is_proven = (43..=128).contains(&verifier.len()) && secret.challenge == Some(proof);

            // URL libraries rewrite a redirect, for example by adding a slash to an empty path.
            let redirect = parameters.optional("redirect_uri")?;
            let approved = Url::parse(&connection.redirect);
            if !is_proven || redirect.is_some_and(|uri| Url::parse(uri) != approved) {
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
        let requested = parameters.optional("scope")?.filter(|_| kind == Kind::Refresh);
        let target = self.server.target_of(self.request(), Some(&connection.resource));
        let available = target.map(|target| target.scopes(&self.server.runtime.catalog));
        RequestedScopes::parse(requested).within(&connection.scopes, available.as_deref())
    }
}

/// Whether this use of a secret is one that counts. If not, somebody else has the secret too.
async fn spend<A: App>(
    db: &Db<A::Db>,
    grace: Duration,
    Found { hash, connection, secret }: &Found,
    now: i64,
) -> Result<bool> {
    let is_the_first = store::spend(db, store::secret(hash), now).await? == 1;
    if is_the_first {
        // A repeat within the grace has a twin. Only one of the two may go on.
        let refresh_tokens = secrets_of_kind(Kind::Refresh.stored_for(&connection.client_id));
        let twins = secrets_of(&connection.id).and(refresh_tokens);
        store::spend(db, twins, now).await?;
    }
    // One that was read as unused has been used only just now.
    Ok(is_the_first || is_within(grace, secret.used_at.unwrap_or(now), now))
}

fn is_within(grace: Duration, used_at: i64, now: i64) -> bool {
    !grace.is_zero() && now <= after(used_at, grace)
}

async fn issue<A: App>(
    db: &Db<A::Db>,
    Found { connection, .. }: &Found,
    scopes: &str,
    now: i64,
) -> Result<Value> {
    let id = &connection.id;
    // A used code stays until it is pruned, so that a late second use is still noticed.
    let codes = secrets_of_kind(Kind::Code.stored_for(&connection.client_id));
    let expired = secrets_expired_by(now).and(codes.not());
    store::delete_secrets(db, secrets_of(id).and(expired)).await?;
    store::renew(db, id, [now, after(now, Kind::Refresh.lifetime())]).await?;
    keep_registered(db, &connection.client_id, now).await?;

    Ok(json!({
        "access_token": Kind::Access.issue(db, connection, scopes, None, now).await?,
        "token_type": "Bearer",
        "expires_in": Kind::Access.lifetime().as_secs(),
        "refresh_token": Kind::Refresh.issue(db, connection, &connection.scopes, None, now).await?,
        "scope": scopes,
    }))
}

fn invalid_grant() -> Error {
    oauth_error(
        "invalid_grant",
        "The code or token is unknown, expired, used or revoked, or does not fit this request.",
    )
}
