use std::sync::Arc;
use std::time::Duration;

use super::fetch::{Fetcher, Reach};
use super::provider::Provider;
use super::redirect::Redirect;
use super::{Own, Running};
use crate::base::crypto::app_key::AppKey;
use crate::base::error::setup_error::SetupError;
use crate::base::text::link::SameHostLink;
use crate::features::rate_limit::RateLimiter;
use crate::web::Http;

const ADDRESSES_THAT_ALL_COUNT_AS: u32 = 10;
const ATTEMPTS_A_MINUTE: u32 = 60;

/// The settings of Enact's own OAuth server, for [`Mcp::oauth`](crate::mcp::Mcp::oauth).
///
/// It needs [`Http::sign_in_page`], which gets the path to come back to as `?next=`.
///
/// ```
/// use enact::mcp::{Mcp, OAuth};
///
/// Mcp::new().oauth(OAuth::new().stylesheet("/assets/consent.css"));
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct OAuth {
    allowed_redirects: Vec<String>,
    pub(super) connection_per_url: bool,
    pub(super) connection_per_device: bool,
    pub(super) refresh_grace: Duration,
    pub(super) stylesheet: Option<String>,
    registrations: u32,
    reach: Reach,
}

/// Who gives clients their tokens.
#[derive(Clone, Debug)]
pub(in crate::surfaces::mcp) enum Authority {
    Own(OAuth),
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
            registrations: 20,
            reach: Reach::Public,
        }
    }
}

impl OAuth {
    /// The default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets in only clients that return to a redirect that is named so. One on loopback stands for
    /// every port. By default, any client can ask a person.
    pub fn allow_redirect(mut self, uri: &str) -> Self {
        self.allowed_redirects.push(uri.trim().to_owned());
        self
    }

    /// Lets one client hold a connection to each MCP URL, as for two tenants. By default a new
    /// approval ends all that the client had from that person.
    pub fn connection_per_url(self) -> Self {
        Self { connection_per_url: true, ..self }
    }

    /// Lets a person connect the same client from several devices. All installations of a hosted client
    /// share one client id, so by default a laptop and a desktop sign each other out.
    ///
    /// A new approval then leaves the client's other connections to that URL in place, except those that
    /// have a scope which the new approval lacks. Up to 20 are kept, and beyond that the one that has
    /// been idle for longest ends.
    ///
    /// ```
    /// enact::mcp::OAuth::new().connection_per_device().connection_per_url();
    /// ```
    pub fn connection_per_device(self) -> Self {
        Self { connection_per_device: true, ..self }
    }

    /// How long a refresh token can be used again after its first use. The default is 10 seconds, and
    /// zero allows no second use.
    ///
    /// A client may retry a refresh, or refresh from two processes at once. After this time, a second use
    /// is taken as theft and ends the connection. So a longer time also lets a thief go unnoticed for longer.
    pub fn refresh_grace(self, grace: Duration) -> Self {
        Self { refresh_grace: grace, ..self }
    }

    /// The path on this host of a stylesheet that the consent page loads after its own styles. Its
    /// words are the [lines](crate::Builder::lines) that start with `enact-consent-`.
    pub fn stylesheet(self, path: &str) -> Self {
        Self { stylesheet: Some(path.trim().to_owned()), ..self }
    }

    /// How many clients one address may register in a minute. The default is 20, and all addresses
    /// together get ten times as many. Behind a proxy, every client has the proxy's address.
    pub fn registrations(self, a_minute: u32) -> Self {
        Self { registrations: a_minute, ..self }
    }

    /// For Enact's own tests, whose clients' documents are on loopback and have no certificate.
    #[cfg(feature = "testing")]
    #[doc(hidden)]
    pub fn dangerously_fetch_from_loopback(self) -> Self {
        Self { reach: Reach::Loopback, ..self }
    }

    pub(super) fn allows(&self, redirect: &Redirect) -> bool {
        self.allowed_redirects.is_empty()
            || self.allowed_redirects.iter().any(|it| redirect.matches(it))
    }
}

impl ProviderOptions {
    pub(in crate::surfaces::mcp) fn config_errors(
        &self,
        authority: Option<&Authority>,
    ) -> Vec<String> {
        let mut config_errors = Vec::new();

        let is_set = !self.audiences.is_empty() || !self.scope_prefix.is_empty();
        if is_set && !matches!(authority, Some(Authority::Provider { .. })) {
            let mistake = "`Mcp::audience` and `Mcp::scope_prefix` need `Mcp::identity_provider`.";
            config_errors.push(mistake.to_owned());
        }

        if self.audiences.iter().any(String::is_empty) {
            let mistake =
                "`Mcp::audience` is empty. Give it the `aud` claim of the provider's tokens.";
            config_errors.push(mistake.to_owned());
        }

        let fits_a_scope = |c: char| c.is_ascii_graphic() && !matches!(c, '"' | '\\');
        if !self.scope_prefix.chars().all(fits_a_scope) {
            config_errors.push(format!(
                "The scope prefix `{}` must be printable ASCII, with no space, quote or backslash.",
                self.scope_prefix
            ));
        }
        config_errors
    }
}

impl Authority {
    pub(in crate::surfaces::mcp) fn config_errors(&self, http: &Http) -> Vec<String> {
        let oauth = match self {
            Self::Own(oauth) => oauth,
            Self::Provider { issuer, jwks_url } => {
                let unsafe_urls = [issuer, jwks_url]
                    .into_iter()
                    .filter(|url| !Redirect::parse(url).is_ok_and(|it| it.is_on_the_web()));
                return unsafe_urls
                    .map(|url| format!("The identity provider's `{url}` is not an `https` URL."))
                    .collect();
            }
        };
        let mistake = |uri: &String| {
            Some(format!("The allowed redirect `{uri}` {}.", Redirect::parse(uri).err()?))
        };
        let mut config_errors: Vec<String> =
            oauth.allowed_redirects.iter().filter_map(mistake).collect();
        if http.sign_in_page.is_none() {
            config_errors
                .push("OAuth sends people to sign in. Set `Http::sign_in_page`.".to_owned());
        }
        if let Some(path) = oauth.stylesheet.as_ref().filter(|it| SameHostLink::parse(it).is_none())
        {
            config_errors.push(format!(
                "The consent page's stylesheet `{path}` is not a path on this host."
            ));
        }
        config_errors
    }

    pub(in crate::surfaces::mcp) fn start(
        &self,
        options: &ProviderOptions,
        key: &AppKey,
    ) -> Result<Running, SetupError> {
        Ok(match self {
            Self::Own(oauth) => Running::Own(Arc::new(Own {
                requests: key.cipher("enact consent 1")?,
                documents: Fetcher::new(oauth.reach),
                registrations_of_one: RateLimiter::new(oauth.registrations),
                registrations_of_all: RateLimiter::new(
                    oauth.registrations.saturating_mul(ADDRESSES_THAT_ALL_COUNT_AS),
                ),
                attempts: RateLimiter::new(ATTEMPTS_A_MINUTE),
                settings: oauth.clone(),
            })),
            Self::Provider { issuer, jwks_url } => {
                Running::Provider(Arc::new(Provider::new(issuer, jwks_url, &options.audiences)))
            }
        })
    }
}
