//! Identifies OAuth clients.
//!
//! A client either uses dynamic client registration (RFC 7591), or has a client id that is the URL
//! of its metadata document.

use std::net::IpAddr;
use std::time::Duration;

use axum::body::Body;
use axum::response::Response;
use http::StatusCode;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};
use url::Url;

use super::client_auth::SECRET_METHODS;
use super::protocol::oauth_error;
use super::redirect::Redirect;
use super::secret::add_duration;
use super::{OAuthRequest, client_id};
use crate::base::crypto::secret::{hash, new_secret};
use crate::base::error::{Error, Result};
use crate::base::text::control_characters::plain;
use crate::base::text::shorten::shortened;
use crate::core::app::App;
use crate::db::Access;
use crate::db::engine::Engine;
use crate::db::handle::Db;
use crate::features::connections::client_store;
use crate::schema::json;
use crate::web::body::Format;
use crate::web::response;

/// How long a client stays registered if no user approves it.
const UNAPPROVED_LIFETIME: Duration = Duration::from_hours(24);
/// How long a client stays registered after it last got an approval or a token.
const IN_USE_LIFETIME: Duration = Duration::from_hours(2 * 366 * 24);
/// The shortest time between two renewals of a registration. All users of a hosted client share its
/// row, so the row is not written on every refresh.
const RENEWAL_INTERVAL: Duration = Duration::from_hours(24);
const SECRET_PREFIX: &str = "enact_client.";
/// The limit on the total length of a client's redirect URIs.
const MAX_REDIRECT_BYTES: usize = 2000;
const MAX_DOCUMENT_BYTES: usize = 16 * 1024;
const MAX_ID_BYTES: usize = 1000;
const MAX_NAME_LENGTH: usize = 80;
const INVALID_METADATA: &str = "invalid_client_metadata";

/// Everything that Enact stores about a client.
#[derive(Deserialize, Serialize)]
pub(super) struct Client {
    pub(super) name: Option<String>,
    pub(super) redirects: Vec<String>,
    /// The hash of the client's secret. Only a confidential client has a secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) secret_hash: Option<String>,
}

/// The client metadata (RFC 7591) in a registration request or in a metadata document.
#[derive(Deserialize)]
struct Metadata {
    client_id: Option<String>,
    client_name: Option<String>,
    redirect_uris: Option<Vec<String>>,
    #[serde(default, deserialize_with = "list_of_names")]
    grant_types: Vec<String>,
    #[serde(default, deserialize_with = "list_of_names")]
    response_types: Vec<String>,
    token_endpoint_auth_method: Option<String>,
    #[serde(default, deserialize_with = "list_of_names")]
    token_endpoint_auth_methods_supported: Vec<String>,
}

impl<A: App> OAuthRequest<'_, A> {
    /// Handles the registration endpoint. A client gets a secret only if it asks for one, and is
    /// otherwise a public client.
    ///
    /// RFC 7591 makes `client_secret_basic` the default, but many MCP clients that name no method
    /// never send a secret. The RFC lets a server replace the requested values, and the response
    /// tells the client which method applies.
    pub(super) async fn register(&self, body: Body) -> Result<Response> {
        let runtime = &self.server.runtime;
        let peer = self.exchange.web.settings.client_address(self.request()).map(network_of);
        self.auth_server
            .registrations_per_address
            .check(runtime, format!("registrations of {peer:?}"))
            .await?;
        self.auth_server.registrations_in_total.check(runtime, "registrations".to_owned()).await?;

        let metadata =
            Metadata::parse(&self.read_body(body, Format::Json, INVALID_METADATA).await?)?;
        let secret_method = metadata.secret_method();
        let mut client = metadata.into_client()?;

        let mut allowed = Vec::new();
        for uri in client.redirects {
            let redirect = Redirect::parse(&uri)
                .map_err(|why| oauth_error("invalid_redirect_uri", format!("A redirect {why}.")))?;
            allowed.extend(self.auth_server.settings.allows(&redirect).then_some(uri));
        }
        if allowed.is_empty() {
            return Err(oauth_error(
                "invalid_redirect_uri",
                "redirect_uris has none that this server allows.",
            ));
        }
        client.redirects = allowed;

        let (id, secret) = match secret_method {
            Some(_) => (client_id::new_confidential(), Some(new_secret(SECRET_PREFIX)?)),
            None => (client_id::new_public(), None),
        };
        client.secret_hash = secret.as_deref().map(hash);

        let db = Db::autocommit(&runtime.database, Access::Write);
        let now = self.now();
        client_store::delete_expired(&db, now).await?;
        client_store::insert(
            &db,
            &id,
            serde_json::to_string(&client)?,
            add_duration(now, UNAPPROVED_LIFETIME),
        )
        .await?;

        let mut registered = json!({
            "client_id": id,
            "client_id_issued_at": now / 1000,
            "redirect_uris": client.redirects,
            "grant_types": ["authorization_code", "refresh_token"],
            "response_types": ["code"],
            "token_endpoint_auth_method": secret_method.unwrap_or("none"),
        });
        if let Some(name) = client.name {
            registered["client_name"] = name.into();
        }
        if let Some(secret) = secret {
            registered["client_secret"] = secret.into();
            // Zero means that the secret does not expire.
            registered["client_secret_expires_at"] = 0.into();
        }
        Ok(response::json(StatusCode::CREATED, registered.to_string()))
    }

    /// Looks up a registered client. Returns `None` if the id is unknown or the registration has
    /// expired.
    pub(super) async fn registered_client(&self, id: &str) -> Result<Option<Client>> {
        if !client_id::is_well_formed(id) {
            return Ok(None);
        }

        let found = client_store::find(
            &Db::autocommit(&self.server.runtime.database, Access::Read),
            id,
            self.now(),
        )
        .await?;
        Ok(found.as_deref().map(serde_json::from_str).transpose()?)
    }

    /// Fetches the client whose id is the URL of its metadata document. Returns `None` if the
    /// document is unusable.
    pub(super) async fn client_from_document(&self, url: &Url) -> Option<Client> {
        // The cause is only logged. Showing it would let a user probe other servers through this
        // one.
        let log_error = |error: &Error| tracing::info!(target: "enact", id = url.as_str(), cause = ?error.to_string(), "a client's document is unusable");
        self.fetch_client(url).await.inspect_err(log_error).ok()
    }

    async fn fetch_client(&self, url: &Url) -> Result<Client> {
        let document =
            self.auth_server.document_fetcher.get(url.clone(), MAX_DOCUMENT_BYTES).await?;
        let metadata = Metadata::parse(&document)?;

        let can_be_public =
            metadata.token_endpoint_auth_methods_supported.iter().any(|it| it == "none");
        let is_public = metadata.auth_method().eq_ignore_ascii_case("none") || can_be_public;
        match metadata.client_id.as_deref() == Some(url.as_str()) {
            true if is_public => metadata.into_client(),
            true => Err(Error::other(
                "it must be authenticated, and only a client that registers can be",
            )),
            false => Err(Error::other("its client_id is not its URL")),
        }
    }
}

/// Renews the registration of a client that is in use.
pub(super) async fn renew_registration<E: Engine>(db: &Db<E>, id: &str, now: i64) -> Result<()> {
    let renew_if_expiring_before = add_duration(now, IN_USE_LIFETIME - RENEWAL_INTERVAL);
    Ok(client_store::extend_expiry(
        db,
        id,
        add_duration(now, IN_USE_LIFETIME),
        renew_if_expiring_before,
    )
    .await?)
}

/// Returns the URL of the metadata document, if the client id is such a URL. The id must already be
/// normalized, so that it is exactly the URL that is fetched.
pub(super) fn document_url(id: &str) -> Option<Url> {
    let url = Url::parse(id).ok().filter(|url| url.as_str() == id && id.len() <= MAX_ID_BYTES)?;
    let is_plain =
        url.fragment().is_none() && url.username().is_empty() && url.password().is_none();
    (is_plain && url.path() != "/").then_some(url)
}

impl Metadata {
    fn parse(bytes: &[u8]) -> Result<Self> {
        let object = json::text(bytes).ok().filter(|text| text.trim_start().starts_with('{'));
        let parsed = object.and_then(|text| serde_json::from_str(text).ok());
        parsed.ok_or_else(|| {
            oauth_error(
                INVALID_METADATA,
                "The metadata must be a JSON object with members of the right types.",
            )
        })
    }

    /// Returns the requested `token_endpoint_auth_method`, which is `none` by default.
    fn auth_method(&self) -> &str {
        let named = self.token_endpoint_auth_method.as_deref().map(str::trim);
        named.filter(|method| !method.is_empty()).unwrap_or("none")
    }

    /// Returns the method by which the client wants to send a secret, or `None` for a public
    /// client.
    fn secret_method(&self) -> Option<&'static str> {
        SECRET_METHODS.into_iter().find(|method| method.eq_ignore_ascii_case(self.auth_method()))
    }

    /// Checks that the client can use the authorization code grant, and returns the data to store.
    fn into_client(self) -> Result<Client> {
        // An empty list means the default. Any entries besides the required one are ignored.
        let permits =
            |list: &[String], wanted| list.is_empty() || list.iter().any(|it| it == wanted);
        if !permits(&self.grant_types, "authorization_code")
            || !permits(&self.response_types, "code")
        {
            return Err(oauth_error(
                INVALID_METADATA,
                "This server has only the authorization code grant, and refresh tokens.",
            ));
        }

        let redirects = self.redirect_uris.unwrap_or_default();
        if redirects.iter().map(String::len).sum::<usize>() > MAX_REDIRECT_BYTES {
            return Err(oauth_error(
                "invalid_redirect_uri",
                format!("redirect_uris has more than {MAX_REDIRECT_BYTES} bytes."),
            ));
        }

        let name = self.client_name.map(|name| shortened(plain(&name).trim(), MAX_NAME_LENGTH));
        Ok(Client { name: name.filter(|name| !name.is_empty()), redirects, secret_hash: None })
    }
}

/// Deserializes a list of names, such as `grant_types`. Some clients send `null` instead of a list,
/// or put all the names in one string.
fn list_of_names<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let entries = match Value::deserialize(deserializer)? {
        Value::Array(entries) => entries,
        single => vec![single],
    };

    let mut names = Vec::new();
    for entry in entries {
        match entry {
            Value::String(text) => names.extend(text.split_whitespace().map(str::to_owned)),
            Value::Null => {}
            _ => return Err(D::Error::custom("a name must be a string")),
        }
    }
    Ok(names)
}

/// Returns the address under which registrations are rate limited. An IPv6 address is reduced to
/// its /64 network, because one subscriber controls that whole network.
fn network_of(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => IpAddr::V6((address.to_bits() >> 64 << 64).into()),
        address => address,
    }
}
