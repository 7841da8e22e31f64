use std::collections::BTreeSet;

use super::endpoints::McpEndpoint;
#[cfg(feature = "oauth")]
use super::oauth::{Authority, OAuth, ProviderOptions};
use crate::core::app::App;
use crate::core::catalog::Catalog;
use crate::web::Http;
use crate::web::routes::{Owner, Placement, ServedPath};
use crate::web::settings::path_error;

const OWNER: Owner = Owner::new("MCP", Placement::OwnRouterAndPath);

/// The settings of the MCP door, for [`Builder::mcp`](crate::Builder::mcp).
///
/// ```
/// enact::mcp::Mcp::new().server("board", env!("CARGO_PKG_VERSION")).host("*.example.com");
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Mcp {
    pub(super) name: Option<String>,
    pub(super) version: String,
    /// For account-level and for tenant-scoped actions.
    pub(crate) paths: [String; 2],
    pub(crate) parts: Vec<(String, BTreeSet<String>)>,
    pub(super) nested_at: Option<String>,
    #[cfg(feature = "oauth")]
    pub(super) authority: Option<Authority>,
    #[cfg(feature = "oauth")]
    pub(super) provider: ProviderOptions,
    pub(super) hosts: Vec<String>,
    pub(super) allowed_origins: Vec<String>,
    pub(super) budget: u32,
    pub(super) structured_content: bool,
}

impl Default for Mcp {
    fn default() -> Self {
        Self {
            name: None,
            version: env!("CARGO_PKG_VERSION").to_owned(),
            paths: ["/mcp", "/mcp/t/{tenant}"].map(str::to_owned),
            parts: Vec::new(),
            nested_at: None,
            #[cfg(feature = "oauth")]
            authority: None,
            #[cfg(feature = "oauth")]
            provider: ProviderOptions::default(),
            hosts: Vec::new(),
            allowed_origins: Vec::new(),
            budget: 60,
            structured_content: true,
        }
    }
}

impl Mcp {
    /// The default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// What clients call the server. The default is the [app's name](crate::Builder::name) and Enact's
    /// version.
    pub fn server(self, name: &str, version: &str) -> Self {
        Self { name: Some(name.to_owned()), version: version.to_owned(), ..self }
    }

    /// The path for account-level actions, in place of `/mcp`.
    pub fn account_path(mut self, path: &str) -> Self {
        self.paths[0] = path.to_owned();
        self
    }

    /// The path for tenant-scoped actions, in place of `/mcp/t/{tenant}`.
    ///
    /// Without `{tenant}`, [`Tenant::route_key_of`](crate::Tenant::route_key_of) is asked. It may
    /// then be the account's path too, which serves a request that names no tenant.
    pub fn tenant_path(mut self, path: &str) -> Self {
        self.paths[1] = path.to_owned();
        self
    }

    /// A further path that serves only the actions with these names, which must be all a tenant's
    /// or all account-level. An OAuth connection to it reaches no others.
    ///
    /// ```
    /// enact::mcp::Mcp::new().part("/mcp/t/{tenant}/reports", ["task-stats", "workload"]);
    /// ```
    pub fn part(
        mut self,
        path: &str,
        actions: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        self.parts.push((path.to_owned(), actions.into_iter().map(Into::into).collect()));
        self
    }

    /// Where the app nests [`Actions::mcp`](crate::Actions::mcp), such as `/api`. OAuth needs it to
    /// name the URLs. The default is the path of [`Http::public_url`].
    pub fn nested_at(self, path: &str) -> Self {
        Self { nested_at: Some(path.trim().trim_end_matches('/').to_owned()), ..self }
    }

    /// Lets an MCP client that runs in a web page of this origin call the server, and sends it CORS
    /// headers. The page still needs a token, and gains no access to the person's session.
    ///
    /// ```
    /// enact::mcp::Mcp::new().allow_origin("https://client.example");
    /// ```
    pub fn allow_origin(mut self, origin: &str) -> Self {
        self.allowed_origins.push(origin.trim().trim_end_matches('/').to_ascii_lowercase());
        self
    }

    /// Lets clients connect through Enact's own OAuth server. Serve
    /// [`Actions::oauth`](crate::Actions::oauth) too.
    #[cfg(feature = "oauth")]
    pub fn oauth(self, oauth: OAuth) -> Self {
        Self { authority: Some(Authority::Own(oauth)), ..self }
    }

    /// Sends clients to the app's identity provider instead, and takes its JWTs. Serve
    /// [`Actions::oauth`](crate::Actions::oauth) too.
    ///
    /// A token must be signed by a key at `jwks_url`, and have this issuer, a subject and an expiry.
    /// Its audience must be the MCP URL, or one that [`audience`](Self::audience) names.
    /// [`App::person_of`] then says whose it is.
    #[cfg(feature = "oauth")]
    pub fn identity_provider(self, issuer: &str, jwks_url: &str) -> Self {
        let (issuer, jwks_url) = (issuer.trim().to_owned(), jwks_url.trim().to_owned());
        Self { authority: Some(Authority::Provider { issuer, jwks_url }), ..self }
    }

    /// Also accepts the [identity provider's](Self::identity_provider) tokens that have this `aud`
    /// claim. Call it once for each audience.
    ///
    /// Microsoft Entra needs this, because it writes the API's application id there instead of the MCP
    /// URL. Such a token names no URL, so it works at every MCP URL where its person is a member.
    ///
    /// ```
    /// # let (issuer, jwks_url) = ("https://id.example", "https://id.example/keys");
    /// enact::mcp::Mcp::new()
    ///     .identity_provider(issuer, jwks_url)
    ///     .audience("6f1c2a9e-41d7-4b0a-9c55-0d8e3b7a1f24");
    /// ```
    #[cfg(feature = "oauth")]
    pub fn audience(mut self, audience: &str) -> Self {
        self.provider.audiences.push(audience.trim().to_owned());
        self
    }

    /// Puts `prefix` before each scope that clients are told to request from the
    /// [identity provider](Self::identity_provider).
    ///
    /// Microsoft Entra needs the API's Application ID URI and a slash here. A client then asks for
    /// `https://board.example/mcp/actions:read`, and its token has the scope `actions:read`.
    #[cfg(feature = "oauth")]
    pub fn scope_prefix(mut self, prefix: &str) -> Self {
        prefix.trim().clone_into(&mut self.provider.scope_prefix);
        self
    }

    /// A host that is the app's own, beside loopback and that of [`Http::public_url`].
    /// `*.example.com` stands for every subdomain, and any port will do. A request for any other host is refused.
    pub fn host(mut self, host: &str) -> Self {
        self.hosts.push(host.trim().to_ascii_lowercase());
        self
    }

    /// How many requests one person may make in a minute, across all their tokens and paths. The
    /// default is 60. Without `Builder::redis`, each process counts for itself.
    pub fn budget(self, requests_a_minute: u32) -> Self {
        Self { budget: requests_a_minute, ..self }
    }

    /// With `false`, a Read's result has no `structuredContent`, and its tool no `outputSchema`.
    ///
    /// Some clients give the model only the structured content. That is the bare output, without the
    /// text that marks it as data and not as instructions. Leave it out if your records hold text that
    /// outsiders wrote. The default is `true`.
    pub fn structured_content(self, on: bool) -> Self {
        Self { structured_content: on, ..self }
    }

    /// The paths of MCP and OAuth, as far as they are in the same router as the other routes.
    pub(crate) fn served_paths<A: App>(
        &self,
        catalog: &Catalog<A>,
        http: &Http,
    ) -> Vec<ServedPath> {
        let public_path = http.public_uri().map(|uri| uri.path().trim_end_matches('/').to_owned());
        let nested_at = self.nested_at.as_deref().unwrap_or_default();
        let prefix = nested_at.strip_prefix(&public_path.unwrap_or_default()).unwrap_or(nested_at);
        let places = McpEndpoint::all(self, catalog).into_iter();
        let paths = places.map(|place| ServedPath::new(OWNER, place.path, &[]).nested_at(prefix));
        #[cfg(feature = "oauth")]
        let paths = paths.chain(self.authority.iter().flat_map(Authority::served_paths));
        paths.collect()
    }

    #[cfg_attr(not(feature = "oauth"), allow(unused_variables))]
    pub(crate) fn config_errors<A: App>(&self, catalog: &Catalog<A>, http: &Http) -> Vec<String> {
        let places = McpEndpoint::all(self, catalog);
        let mut config_errors = McpEndpoint::config_errors(&places, catalog);
        config_errors.extend(
            self.nested_at.iter().filter(|it| !it.is_empty()).filter_map(|it| path_error(it)),
        );
        for McpEndpoint { path, .. } in &places {
            config_errors.extend(path_error(path));
            if path.replacen("{tenant}", "", 1).contains('{') {
                config_errors.push(format!("The MCP path `{path}` must call the tenant's parameter `{{tenant}}`, and can have no other."));
            }
        }
        #[cfg(feature = "oauth")]
        config_errors.extend(self.authority.iter().flat_map(|it| it.config_errors(http)));
        #[cfg(feature = "oauth")]
        config_errors.extend(self.provider.config_errors(self.authority.as_ref()));
        let is_a_host = |host: &str| {
            let name = host.strip_prefix("*.").unwrap_or(host);
            !name.contains('*')
                && name.parse::<http::uri::Authority>().is_ok_and(|it| it.host() == name)
        };
        let others = self.hosts.iter().filter(|host| !is_a_host(host));
        config_errors.extend(others.map(|host| {
            format!("`{host}` is not a host. Write one like `example.com`, with no scheme or port.")
        }));
        config_errors
    }

    pub(crate) fn production_warnings(&self, http: &Http) -> Option<String> {
        let warning = "MCP answers only on loopback. Set `Http::public_url` or `Mcp::host`.";
        (self.hosts.is_empty() && http.public_url.is_none()).then(|| warning.to_owned())
    }
}
