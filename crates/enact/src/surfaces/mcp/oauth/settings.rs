//! The settings of the built-in authorization server and of an identity provider, and the checks
//! that find configuration errors in them.

use std::sync::Arc;
use std::time::Duration;

use super::fetch::{AddressPolicy, Fetcher};
use super::provider::Provider;
use super::redirect::Redirect;
use super::{AuthServer, BuiltInServer, SERVER_DOCUMENT};
use crate::base::crypto::app_key::AppKey;
use crate::base::error::setup_error::SetupError;
use crate::base::text::link::SameHostLink;
use crate::features::rate_limit::RateLimiter;
use crate::web::Http;

/// All IP addresses together may register this many times as many clients as one address may.
const TOTAL_REGISTRATIONS_FACTOR: u32 = 10;
/// The rate limit on one user's authorization requests, and on one connection's token requests.
const ATTEMPTS_PER_MINUTE: u32 = 60;

/// The settings of Enact's built-in OAuth authorization server, which you pass to
/// [`Mcp::oauth`](crate::mcp::Mcp::oauth).
///
/// The authorization server requires [`Http::sign_in_page`]. It redirects a user who has not signed
/// in to that page, with the path to return to in the `?next=` parameter.
///
/// ```
/// # use example_notes::*;
/// # #[tokio::main] async fn main() -> enact::Result<()> {
/// use enact::http::Http;
/// use enact::mcp::{Mcp, OAuth};
///
/// let app = start_with(|builder| {
///     let http = Http::new().public_url("https://notes.example").sign_in_page("/login");
///     let oauth = OAuth::new().stylesheet("/assets/consent.css");
///     builder.http(http).mcp(Mcp::new().oauth(oauth))
/// })
/// .await;
///
/// let oauth_routes: axum::Router = app.actions().oauth();
/// assert!(oauth_routes.has_routes());
///
/// let router = oauth_routes.merge(app.actions().mcp());
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
#[must_use]
#[doc(alias = "AuthorizationServer")]
pub struct OAuth {
    allowed_redirects: Vec<String>,
    pub(super) connection_per_url: bool,
    pub(super) connection_per_device: bool,
    pub(super) refresh_grace: Duration,
    pub(super) stylesheet: Option<String>,
    pub(super) switch_account_page: Option<String>,
    /// The path of the issuer identifier. It is empty if the issuer is the origin.
    pub(super) issuer_path: String,
    /// The number of clients that one IP address may register in a minute.
    registrations: u32,
    /// The addresses from which a client's metadata document may be fetched.
    address_policy: AddressPolicy,
}

/// The app's choice of the authorization server that issues clients' tokens.
#[derive(Clone, Debug)]
pub(in crate::surfaces::mcp) enum AuthServerSettings {
    BuiltIn(OAuth),
    Provider { issuer: String, jwks_url: String },
}

/// The settings that apply only with an identity provider.
#[derive(Clone, Debug, Default)]
pub(in crate::surfaces::mcp) struct ProviderOptions {
    pub(in crate::surfaces::mcp) audiences: Vec<String>,
    pub(in crate::surfaces::mcp) scope_prefix: String,
}

impl Default for OAuth {
    fn default() -> Self {
        Self {
            allowed_redirects: Vec::new(),
            connection_per_url: false,
            connection_per_device: false,
            refresh_grace: Duration::from_secs(10),
            stylesheet: None,
            switch_account_page: None,
            issuer_path: String::new(),
            registrations: 20,
            address_policy: AddressPolicy::Public,
        }
    }
}

impl OAuth {
    /// Returns the default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a redirect URI to the list of those that clients may use. Call this once for each URI.
    ///
    /// By default, any client can ask a user for approval. Once you have added a URI, Enact admits
    /// only the clients that use one of the listed URIs. A loopback URI matches on every port.
    #[doc(alias = "redirect_uri", alias = "allowlist")]
    pub fn allow_redirect(mut self, uri: &str) -> Self {
        self.allowed_redirects.push(uri.trim().to_owned());
        self
    }

    /// Lets a user connect one client to several MCP URLs at once, such as the URLs of two tenants.
    ///
    /// By default, a new approval ends every earlier connection between that client and that user.
    pub fn connection_per_url(self) -> Self {
        Self { connection_per_url: true, ..self }
    }

    /// Lets a user connect the same client from several devices.
    ///
    /// All installations of a hosted client share one client id, so by default a user's laptop and
    /// desktop sign each other out. With this setting, a new approval preserves the client's other
    /// connections to the same URL, except those that have a scope which the new approval lacks.
    ///
    /// One client can have up to 20 connections for the same user and URL. Beyond that, Enact ends
    /// the connection that has been idle for longest.
    ///
    /// ```
    /// enact::mcp::OAuth::new().connection_per_device().connection_per_url();
    /// ```
    pub fn connection_per_device(self) -> Self {
        Self { connection_per_device: true, ..self }
    }

    /// Sets how long a refresh token can be used again after its first use. The default is 10
    /// seconds, and zero allows no second use.
    ///
    /// The grace period exists because a client may retry a refresh, or refresh from two processes
    /// at once. After the period, Enact treats a second use as theft and revokes the user's
    /// approval of the client, so all its tokens stop working. A longer period therefore also lets
    /// a thief go unnoticed for longer.
    #[doc(alias = "reuse_interval", alias = "rotation")]
    pub fn refresh_grace(self, grace: Duration) -> Self {
        Self { refresh_grace: grace, ..self }
    }

    /// Sets a stylesheet that the consent page loads after its own styles. `path` must be a path on
    /// the same host.
    ///
    /// To change the page's text, use [`Builder::lines`](crate::Builder::lines) to replace the
    /// messages whose ids start with `enact-consent-`.
    pub fn stylesheet(self, path: &str) -> Self {
        Self { stylesheet: Some(path.trim().to_owned()), ..self }
    }

    /// Adds a "Use another account" link to the consent page, which leads to `path`. The path must
    /// be on the same host.
    ///
    /// The page at `path` must let a user who is already signed in sign in as someone else, and then
    /// redirect to the path in its `?next=` parameter. Your [sign-in page](Http::sign_in_page) will
    /// do if it also shows its form to a signed-in user. Enact cannot know whether it does, so by
    /// default there is no link.
    ///
    /// ```
    /// let oauth = enact::mcp::OAuth::new().switch_account_page("/login");
    /// ```
    ///
    /// To name the current account on the consent page, implement
    /// [`App::user_label`](crate::App::user_label).
    #[doc(alias = "select_account")]
    pub fn switch_account_page(self, path: &str) -> Self {
        Self { switch_account_page: Some(path.trim().to_owned()), ..self }
    }

    /// Moves the authorization server under a path, for an app that shares its host with others.
    ///
    /// ```
    /// let oauth = enact::mcp::OAuth::new().issuer_path("/notes");
    /// ```
    ///
    /// On the host `example.com`, the issuer is then `https://example.com/notes`, and the paths of its
    /// endpoints start with `/notes/oauth`. Its metadata is at
    /// `/.well-known/oauth-authorization-server/notes`, as RFC 8414 requires, so you still merge
    /// [`Actions::oauth`](crate::Actions::oauth) at the root of your router.
    ///
    /// By default the path is empty, even if [`Http::public_url`] has one.
    #[doc(alias = "prefix", alias = "base_path", alias = "nested_at")]
    pub fn issuer_path(self, path: &str) -> Self {
        Self { issuer_path: path.trim().trim_end_matches('/').to_owned(), ..self }
    }

    /// Returns the path at which one of the server's endpoints is served.
    pub(super) fn path_of(&self, endpoint: &str) -> String {
        format!("{}{endpoint}", self.issuer_path)
    }

    /// Returns the path of the server's metadata.
    pub(super) fn metadata_path(&self) -> String {
        format!("{SERVER_DOCUMENT}{}", self.issuer_path)
    }

    /// Sets how many clients one IP address may register in a minute. The default is 20.
    ///
    /// All addresses together may register ten times as many. Behind a reverse proxy, every client
    /// has the proxy's address unless you set [`Http::client_address_header`]. All clients also count
    /// as one address if you run your own HTTP server without axum's
    /// `into_make_service_with_connect_info`.
    #[doc(alias = "rate_limit")]
    pub fn registrations(self, a_minute: u32) -> Self {
        Self { registrations: a_minute, ..self }
    }

    /// Fetches clients' metadata documents from loopback addresses, and allows plain HTTP. This is
    /// for Enact's own tests, whose mock servers are on loopback and have no certificate.
    #[cfg(feature = "testing")]
    #[doc(hidden)]
    pub fn dangerously_fetch_from_loopback(self) -> Self {
        Self { address_policy: AddressPolicy::Loopback, ..self }
    }

    /// Returns whether [`allow_redirect`](Self::allow_redirect) permits this redirect URI.
    pub(super) fn allows(&self, redirect: &Redirect) -> bool {
        self.allowed_redirects.is_empty()
            || self.allowed_redirects.iter().any(|it| redirect.matches(it))
    }
}

impl ProviderOptions {
    /// Returns a message for each configuration error in these options.
    pub(in crate::surfaces::mcp) fn config_errors(
        &self,
        auth_server: Option<&AuthServerSettings>,
    ) -> Vec<String> {
        let mut config_errors = Vec::new();

        let is_set = !self.audiences.is_empty() || !self.scope_prefix.is_empty();
        if is_set && !matches!(auth_server, Some(AuthServerSettings::Provider { .. })) {
            let error = "`Mcp::audience` and `Mcp::scope_prefix` need `Mcp::identity_provider`.";
            config_errors.push(error.to_owned());
        }

        if self.audiences.iter().any(String::is_empty) {
            let error =
                "`Mcp::audience` is empty. Give it the `aud` claim of the provider's tokens.";
            config_errors.push(error.to_owned());
        }

        let is_scope_character = |c: char| c.is_ascii_graphic() && !matches!(c, '"' | '\\');
        if !self.scope_prefix.chars().all(is_scope_character) {
            config_errors.push(format!(
                "The scope prefix `{}` must be printable ASCII, with no space, quote or backslash.",
                self.scope_prefix
            ));
        }
        config_errors
    }
}

impl AuthServerSettings {
    /// Returns a message for each configuration error in these settings.
    pub(in crate::surfaces::mcp) fn config_errors(&self, http: &Http) -> Vec<String> {
        let oauth = match self {
            Self::BuiltIn(oauth) => oauth,
            Self::Provider { issuer, jwks_url } => {
                let unsafe_urls = [issuer, jwks_url]
                    .into_iter()
                    .filter(|url| !Redirect::parse(url).is_ok_and(|it| it.is_on_the_web()));
                return unsafe_urls
                    .map(|url| format!("The identity provider's `{url}` is not an `https` URL."))
                    .collect();
            }
        };

        let redirect_error = |uri: &String| {
            Some(format!("The allowed redirect `{uri}` {}.", Redirect::parse(uri).err()?))
        };
        let mut config_errors: Vec<String> =
            oauth.allowed_redirects.iter().filter_map(redirect_error).collect();

        if http.sign_in_page.is_none() {
            config_errors
                .push("OAuth sends people to sign in. Set `Http::sign_in_page`.".to_owned());
        }

        if !is_literal_path(&oauth.issuer_path) {
            config_errors.push(format!(
                "`OAuth::issuer_path` was given `{}`, which is not a literal path. Write one like `/notes`.",
                oauth.issuer_path
            ));
        }

        let is_elsewhere = |path: &&String| SameHostLink::parse(path).is_none();
        if let Some(path) = oauth.stylesheet.as_ref().filter(is_elsewhere) {
            config_errors.push(format!(
                "The consent page's stylesheet `{path}` is not a path on this host."
            ));
        }
        if let Some(path) = oauth.switch_account_page.as_ref().filter(is_elsewhere) {
            config_errors.push(format!(
                "`OAuth::switch_account_page` was given `{path}`, which is not a path on this host."
            ));
        }
        config_errors
    }

    /// Creates the authorization server's state at start-up.
    pub(in crate::surfaces::mcp) fn start(
        &self,
        options: &ProviderOptions,
        key: &AppKey,
    ) -> Result<AuthServer, SetupError> {
        Ok(match self {
            Self::BuiltIn(oauth) => AuthServer::BuiltIn(Arc::new(BuiltInServer {
                consent_cipher: key.cipher("enact consent 1")?,
                document_fetcher: Fetcher::new(oauth.address_policy),
                registrations_per_address: RateLimiter::new(oauth.registrations),
                registrations_in_total: RateLimiter::new(
                    oauth.registrations.saturating_mul(TOTAL_REGISTRATIONS_FACTOR),
                ),
                attempts: RateLimiter::new(ATTEMPTS_PER_MINUTE),
                settings: oauth.clone(),
            })),
            Self::Provider { issuer, jwks_url } => {
                AuthServer::Provider(Arc::new(Provider::new(issuer, jwks_url, &options.audiences)))
            }
        })
    }
}

/// Returns whether `path` is empty, or is a path that both axum and a URL parser take as it is written.
fn is_literal_path(path: &str) -> bool {
    let is_literal = |segment: &str| {
        !matches!(segment, "" | "." | "..")
            && segment.chars().all(|it| it.is_ascii_alphanumeric() || "-._~".contains(it))
    };

    let mut segments = path.split('/');
    segments.next() == Some("") && segments.all(is_literal)
}
