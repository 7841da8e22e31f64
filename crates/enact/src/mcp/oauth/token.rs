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

use super::Visit;
use super::authorize::narrowed;
use super::connection::atomically;
use super::protocol::{Parameters, rebuff};
use super::secret::{Found, Kind, after};
use crate::kernel::app::App;
use crate::storage::Access;
use crate::storage::connection_rows::{
    self, secrets_expired_by, secrets_of, secrets_of_kind, with_id,
};
use crate::storage::db::Db;
use crate::web::answer;
use crate::web::body::Format;
use crate::words::error::{Error, Result};

/// A client that refreshes from two threads, or retries, is no thief.
const GRACE: Duration = Duration::from_secs(10);

impl<A: App> Visit<'_, A> {
    pub(super) async fn token(&self, body: Body) -> Result<Response> {
        let parameters =
            Parameters::parse(&self.receive(body, Format::UrlEncoded, "invalid_request").await?);
        let (kind, name) = match parameters.required("grant_type")? {
            "authorization_code" => (Kind::Code, "code"),
            "refresh_token" => (Kind::Refresh, "refresh_token"),
            _ => {
                return Err(rebuff(
                    "unsupported_grant_type",
                    "grant_type must be authorization_code or refresh_token.",
                ));
            }
        };
        let found = self
            .presented(kind, parameters.required(name)?, &parameters)
            .await?
            .ok_or_else(invalid_grant)?;
        // A request that fails here has shown nothing, and so revokes nothing.
        let scopes = &self.check(kind, &found, &parameters)?;
        let (runtime, found) = (&self.server.runtime, &found);
        let now = self.now();
        // A thief who has used the budget up must not be able to keep a reuse from being noticed.
        if found.secret.used_at.is_none_or(|used_at| is_in_the_grace(kind, used_at, now)) {
            self.own.attempts.spend(runtime, format!("tokens of {}", found.connection.id)).await?;
        }
        let tokens = atomically(runtime, |db| async move {
            if !spend::<A>(&db, kind, found, now).await? {
                connection_rows::delete(&db, with_id(&found.connection.id)).await?;
                return Ok(None);
            }
            issue::<A>(&db, found, scopes, now).await.map(Some)
        });
        let tokens =
            answer::json(StatusCode::OK, tokens.await?.ok_or_else(invalid_grant)?.to_string());
        Ok(([(header::PRAGMA, "no-cache")], tokens).into_response())
    }

    /// A refresh token takes its connection with it.
    pub(super) async fn revoke(&self, body: Body) -> Result<Response> {
        let parameters =
            Parameters::parse(&self.receive(body, Format::UrlEncoded, "invalid_request").await?);
        let (token, db) = (
            parameters.required("token")?,
            Db::short(&self.server.runtime.database, Access::Write),
        );
        if let Some(found) = self.presented(Kind::Refresh, token, &parameters).await? {
            connection_rows::delete(&db, with_id(&found.connection.id)).await?;
        } else if let Some(found) = self.presented(Kind::Access, token, &parameters).await? {
            connection_rows::delete_secrets(&db, connection_rows::secret(&found.hash)).await?;
        }
        Ok(StatusCode::OK.into_response())
    }

    async fn presented(
        &self,
        kind: Kind,
        secret: &str,
        parameters: &Parameters,
    ) -> Result<Option<Found>> {
        let client_id = parameters.required("client_id")?;
        match kind.find(&Db::short(&self.server.runtime.database, Access::Read), secret).await? {
            Some(found) if found.connection.client_id != client_id => Err(invalid_grant()),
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
            if !is_proven
                || parameters
                    .optional("redirect_uri")?
                    .is_some_and(|uri| uri != connection.redirect)
            {
                return Err(invalid_grant());
            }
        }
        if secret.used_at.is_none() && self.now() >= secret.expires_at {
            return Err(invalid_grant());
        }
        if let Some(resource) = parameters.optional("resource")? {
            let target = self.server.target_of(self.request(), Some(resource));
            if target.is_none_or(|target| {
                self.server.url_of(self.request(), &target) != connection.resource
            }) {
                return Err(rebuff("invalid_target", "resource is not the one that was approved."));
            }
        }
        let approved: Vec<&str> = connection.scopes.split(' ').collect();
        let asked = parameters.optional("scope")?.filter(|_| kind == Kind::Refresh);
        let mut each = asked.into_iter().flat_map(str::split_whitespace);
        if each.any(|scope| scope.starts_with("actions:") && !approved.contains(&scope)) {
            return Err(rebuff("invalid_scope", "scope has more than was approved."));
        }
        narrowed(approved, asked)
    }
}

/// Whether this use of a secret is one that counts. If not, somebody else has the secret too.
async fn spend<A: App>(
    db: &Db<A::Db>,
    kind: Kind,
    Found { hash, connection, secret }: &Found,
    now: i64,
) -> Result<bool> {
    let is_the_first = connection_rows::spend(db, connection_rows::secret(hash), now).await? == 1;
    if is_the_first {
        // A repeat within the grace has a twin. Only one of the two may go on.
        let twins = secrets_of(&connection.id).and(secrets_of_kind(Kind::Refresh.as_str()));
        connection_rows::spend(db, twins, now).await?;
    }
    // One that was read as unused has been used only just now.
    Ok(is_the_first || is_in_the_grace(kind, secret.used_at.unwrap_or(now), now))
}

fn is_in_the_grace(kind: Kind, used_at: i64, now: i64) -> bool {
    kind == Kind::Refresh && now <= after(used_at, GRACE)
}

async fn issue<A: App>(
    db: &Db<A::Db>,
    Found { connection, .. }: &Found,
    scopes: &str,
    now: i64,
) -> Result<Value> {
    let id = &connection.id;
    // A used code stays until it is pruned, so that a late second use is still noticed.
    let expired = secrets_expired_by(now).and(secrets_of_kind(Kind::Code.as_str()).not());
    connection_rows::delete_secrets(db, secrets_of(id).and(expired)).await?;
    connection_rows::renew(db, id, [now, after(now, Kind::Refresh.lifetime())]).await?;
    Ok(json!({
        "access_token": Kind::Access.issue(db, id, scopes, None, now).await?,
        "token_type": "Bearer",
        "expires_in": Kind::Access.lifetime().as_secs(),
        "refresh_token": Kind::Refresh.issue(db, id, &connection.scopes, None, now).await?,
        "scope": scopes,
    }))
}

fn invalid_grant() -> Error {
    rebuff(
        "invalid_grant",
        "The code or token is unknown, expired, used or revoked, or does not fit this request.",
    )
}
