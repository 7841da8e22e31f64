use crate::http::Http;
use crate::http::settings::path_mistake;
use crate::words::app_key::program;

/// The settings of the MCP door, for [`Builder::mcp`](crate::Builder::mcp).
///
/// ```
/// enact::mcp::Mcp::new().server("board", env!("CARGO_PKG_VERSION")).host("*.example.com");
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Mcp {
    pub(super) name: String,
    pub(super) version: String,
    /// For account-level and for tenant-scoped actions.
    pub(crate) paths: [String; 2],
    pub(super) hosts: Vec<String>,
    pub(super) budget: u32,
}

impl Default for Mcp {
    fn default() -> Self {
        Self {
            name: program(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            paths: ["/mcp", "/mcp/t/{tenant}"].map(str::to_owned),
            hosts: Vec::new(),
            budget: 60,
        }
    }
}

impl Mcp {
    /// The default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// What clients call the server. The default is the program's name and Enact's version.
    pub fn server(self, name: &str, version: &str) -> Self {
        Self { name: name.to_owned(), version: version.to_owned(), ..self }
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

    /// A host that is the app's own, beside loopback and that of [`Http::public_url`].
    /// `*.example.com` stands for every subdomain. A request for any other host is refused.
    pub fn host(mut self, host: &str) -> Self {
        self.hosts.push(host.trim().to_ascii_lowercase());
        self
    }

    /// How many requests one person may make in a minute, across all their tokens and paths. The
    /// default is 60. Without `Builder::redis`, each process counts for itself.
    pub fn budget(self, requests_a_minute: u32) -> Self {
        Self { budget: requests_a_minute, ..self }
    }

    pub(crate) fn mistakes(&self) -> Vec<String> {
        let mut mistakes: Vec<String> =
            self.paths.iter().filter_map(|path| path_mistake(path)).collect();
        let [_, tenant] = &self.paths;
        if tenant.contains('{') && !tenant.contains("{tenant}") {
            mistakes.push(format!(
                "The MCP path `{tenant}` must call the tenant's parameter `{{tenant}}`."
            ));
        }
        let is_a_host = |host: &str| {
            let name = host.strip_prefix("*.").unwrap_or(host);
            !name.contains('*')
                && name.parse::<http::uri::Authority>().is_ok_and(|it| it.host() == name)
        };
        let others = self.hosts.iter().filter(|host| !is_a_host(host));
        mistakes.extend(others.map(|host| {
            format!("`{host}` is not a host. Write one like `example.com`, with no scheme or port.")
        }));
        mistakes
    }

    pub(crate) fn production_warnings(&self, http: &Http) -> Option<String> {
        let warning = "MCP answers only on loopback. Set `Http::public_url` or `Mcp::host`.";
        (self.hosts.is_empty() && http.public_url.is_none()).then(|| warning.to_owned())
    }
}
