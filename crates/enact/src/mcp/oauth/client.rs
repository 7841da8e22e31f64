//! Who a client says it is: by registering (RFC 7591), or by a document at the URL that is its id.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use axum::body::Body;
use axum::extract::ConnectInfo;
use axum::response::Response;
use http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::json;
use url::Url;
use uuid::Uuid;

use super::Visit;
use super::protocol::rebuff;
use super::redirect::Redirect;
use super::secret::after;
use crate::kernel::app::App;
use crate::schema::json;
use crate::storage::db::Db;
use crate::storage::{Access, client_rows};
use crate::web::answer;
use crate::web::body::Format;
use crate::words::error::{Error, Result};
use crate::words::shorten::shortened;
use crate::words::steering::plain;

/// How long a client stays registered that nobody has approved.
const UNAPPROVED: Duration = Duration::from_hours(24);
const MOST_REDIRECT_BYTES: usize = 2000;
const MOST_DOCUMENT_BYTES: usize = 16 * 1024;
const LONGEST_ID: usize = 1000;
const LONGEST_NAME: usize = 80;
const UNFIT: &str = "invalid_client_metadata";

/// All that is kept of a client.
#[derive(Deserialize, Serialize)]
pub(super) struct Client {
    pub(super) name: Option<String>,
    pub(super) redirects: Vec<String>,
}

#[derive(Deserialize)]
struct Metadata {
    client_id: Option<String>,
    client_name: Option<String>,
    #[serde(default)]
    redirect_uris: Vec<String>,
    grant_types: Option<Vec<String>>,
    response_types: Option<Vec<String>>,
    token_endpoint_auth_method: Option<String>,
    token_endpoint_auth_methods_supported: Option<Vec<String>>,
}

impl<A: App> Visit<'_, A> {
    /// Every client is a public one, whatever it asks for. The RFC lets a server say so in its answer.
    pub(super) async fn register(&self, body: Body) -> Result<Response> {
        let (runtime, peer) =
            (&self.server.runtime, self.request().extensions.get::<ConnectInfo<SocketAddr>>());
        let peer = peer.map(|ConnectInfo(peer)| network_of(peer.ip()));
        self.own.registrations_of_one.spend(runtime, format!("registrations of {peer:?}")).await?;
        self.own.registrations_of_all.spend(runtime, "registrations".to_owned()).await?;

        let mut client =
            Metadata::read(&self.receive(body, Format::Json, UNFIT).await?)?.into_client()?;
        let mut allowed = Vec::new();
        for uri in client.redirects {
            let redirect = Redirect::parse(&uri)
                .map_err(|why| rebuff("invalid_redirect_uri", format!("A redirect {why}.")))?;
            allowed.extend(self.own.settings.allows(&redirect).then_some(uri));
        }
        if allowed.is_empty() {
            return Err(rebuff(
                "invalid_redirect_uri",
                "redirect_uris has none that this server allows.",
            ));
        }
        client.redirects = allowed;

        let (db, id, now) =
            (Db::short(&runtime.database, Access::Write), Uuid::now_v7().to_string(), self.now());
        client_rows::delete_expired(&db, now).await?;
        client_rows::insert(&db, &id, serde_json::to_string(&client)?, after(now, UNAPPROVED))
            .await?;
        let mut registered = json!({
            "client_id": id,
            "client_id_issued_at": now / 1000,
            "redirect_uris": client.redirects,
            "grant_types": ["authorization_code", "refresh_token"],
            "response_types": ["code"],
            "token_endpoint_auth_method": "none",
        });
        if let Some(name) = client.name {
            registered["client_name"] = name.into();
        }
        Ok(answer::json(StatusCode::CREATED, registered.to_string()))
    }

    pub(super) async fn client(&self, id: &str) -> Result<Option<Client>> {
        if let Some(url) = document_url(id) {
            // The person is not told why, which would let them probe other servers through this one.
            let unusable = |error: &Error| tracing::info!(target: "enact", id, cause = ?error.to_string(), "a client's document is unusable");
            return Ok(self.described_at(url, id).await.inspect_err(unusable).ok());
        }
        if !id.parse::<Uuid>().is_ok_and(|parsed| parsed.to_string() == id) {
            return Ok(None);
        }
        let found = client_rows::find(
            &Db::short(&self.server.runtime.database, Access::Read),
            id,
            self.now(),
        )
        .await?;
        Ok(found.as_deref().map(serde_json::from_str).transpose()?)
    }

    async fn described_at(&self, url: Url, id: &str) -> Result<Client> {
        let metadata = Metadata::read(&self.own.documents.get(url, MOST_DOCUMENT_BYTES).await?)?;
        let mut methods = metadata.token_endpoint_auth_methods_supported.iter().flatten();
        let is_public = metadata.token_endpoint_auth_method.as_ref().is_none_or(|it| it == "none")
            || methods.any(|it| it == "none");
        match metadata.client_id.as_deref() == Some(id) {
            true if is_public => metadata.into_client(),
            true => Err(Error::other(
                "it must be authenticated, and this server takes only public clients",
            )),
            false => Err(Error::other("its client_id is not its URL")),
        }
    }
}

/// The URL that a client's id is, if it is written as it will be fetched.
pub(super) fn document_url(id: &str) -> Option<Url> {
    let url = Url::parse(id).ok().filter(|url| url.as_str() == id && id.len() <= LONGEST_ID)?;
    let is_plain =
        url.fragment().is_none() && url.username().is_empty() && url.password().is_none();
    (is_plain && url.path() != "/").then_some(url)
}

impl Metadata {
    fn read(bytes: &[u8]) -> Result<Self> {
        let object = json::text(bytes).ok().filter(|text| text.trim_start().starts_with('{'));
        let read = object.and_then(|text| serde_json::from_str(text).ok());
        read.ok_or_else(|| {
            rebuff(UNFIT, "The metadata must be a JSON object with members of the right types.")
        })
    }

    fn into_client(self) -> Result<Client> {
        let has = |list: &Option<Vec<String>>, wanted| {
            list.as_ref().is_none_or(|list| list.iter().any(|it| it == wanted))
        };
        if !has(&self.grant_types, "authorization_code") || !has(&self.response_types, "code") {
            return Err(rebuff(
                UNFIT,
                "This server has only the authorization code grant, and refresh tokens.",
            ));
        }
        if self.redirect_uris.iter().map(String::len).sum::<usize>() > MOST_REDIRECT_BYTES {
            return Err(rebuff(
                "invalid_redirect_uri",
                format!("redirect_uris has more than {MOST_REDIRECT_BYTES} bytes."),
            ));
        }
        let name = self.client_name.map(|name| shortened(plain(&name).trim(), LONGEST_NAME));
        Ok(Client { name: name.filter(|name| !name.is_empty()), redirects: self.redirect_uris })
    }
}

/// One subscriber has a whole /64 of IPv6.
fn network_of(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => IpAddr::V6((address.to_bits() >> 64 << 64).into()),
        address => address,
    }
}
