use std::fmt;
use std::sync::Arc;

use axum::response::{IntoResponse, Response};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::Uri;
use tower_http::csrf::CsrfLayer;

use super::browser::FailedForm;
use crate::core::app::App;
use crate::core::tenant;

type FormHook = Arc<dyn Fn(FailedForm) -> BoxFuture<'static, Response> + Send + Sync>;

/// The settings of the HTTP door, for [`Builder::http`](crate::Builder::http).
///
/// ```
/// enact::http::Http::new()
///     .public_url("https://app.example.com")
///     .tenant_prefix("/companies/{company}")
///     .sign_in_page("/login");
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Http {
    pub(crate) public_url: Option<String>,
    account_prefix: String,
    tenant_prefix: Option<String>,
    pub(crate) sign_in_page: Option<String>,
    pub(crate) trusted_origins: Vec<String>,
    pub(crate) session_cookie: Option<String>,
    pub(crate) origin_check_alone: bool,
    pub(super) form_hook: Option<FormHook>,
}

impl Http {
    /// The default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Where people reach the app, such as `https://app.example.com`.
    ///
    /// MCP then answers on that host, `list` shows whole URLs, and with `https` the CSRF cookie is
    /// `Secure`.
    pub fn public_url(mut self, url: &str) -> Self {
        self.public_url = Some(url.trim().trim_end_matches('/').to_owned());
        self
    }

    /// What comes before `/actions/{name}` for account-level actions. By default, nothing.
    pub fn account_prefix(mut self, prefix: &str) -> Self {
        self.account_prefix = prefix.trim_end_matches('/').to_owned();
        self
    }

    /// What comes before `/actions/{name}` for tenant-scoped actions. For a tenant named `team`,
    /// the default is `/teams/{team}`.
    ///
    /// Without the tenant's parameter, [`Tenant::route_key_of`](crate::Tenant::route_key_of) is
    /// asked, and the prefix may be the same as the account's.
    pub fn tenant_prefix(mut self, prefix: &str) -> Self {
        self.tenant_prefix = Some(prefix.trim_end_matches('/').to_owned());
        self
    }

    /// Where a browser is sent that has not signed in. Without one, it gets 401 like any client.
    pub fn sign_in_page(mut self, location: &str) -> Self {
        self.sign_in_page = Some(location.to_owned());
        self
    }

    /// The name of the app's session cookie, for the OpenAPI document. The default is `session`.
    pub fn session_cookie(mut self, name: &str) -> Self {
        self.session_cookie = Some(name.to_owned());
        self
    }

    /// Lets pages of another origin, such as `https://admin.example.com`, make calls. A session's
    /// calls still need their CSRF token.
    pub fn trust_origin(mut self, origin: &str) -> Self {
        self.trusted_origins.push(origin.trim().trim_end_matches('/').to_ascii_lowercase());
        self
    }

    /// Asks a session for no CSRF token, and relies on `Sec-Fetch-Site` and `Origin` alone.
    pub fn csrf_by_origin_alone(mut self) -> Self {
        self.origin_check_alone = true;
        self
    }

    /// Answers a browser whose form did not go through, as by showing the form again. Without
    /// this, it gets the same JSON as any client.
    pub fn on_form_error<F>(
        mut self,
        hook: impl Fn(FailedForm) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output: IntoResponse> + Send + 'static,
    {
        self.form_hook =
            Some(Arc::new(move |form| hook(form).map(IntoResponse::into_response).boxed()));
        self
    }

    /// The prefixes for account-level and for tenant-scoped actions.
    pub(crate) fn prefixes<A: App>(&self) -> [String; 2] {
        let default = || tenant::parameter::<A>().map(|name| format!("/{name}s/{{{name}}}"));
        let tenant = self.tenant_prefix.clone().or_else(default);
        [self.account_prefix.clone(), tenant.unwrap_or_else(|| self.account_prefix.clone())]
    }

    /// The [prefixes](Self::prefixes), with only one of them if both are the same.
    pub(crate) fn distinct_prefixes<A: App>(&self) -> Vec<String> {
        let mut prefixes = Vec::from(self.prefixes::<A>());
        prefixes.dedup();
        prefixes
    }

    pub(crate) fn public_uri(&self) -> Option<Uri> {
        let uri: Uri = self.public_url.as_ref()?.parse().ok()?;
        (matches!(uri.scheme_str(), Some("http" | "https")) && uri.query().is_none()).then_some(uri)
    }

    pub(super) fn is_https(&self) -> bool {
        self.public_uri().is_some_and(|uri| uri.scheme_str() == Some("https"))
    }

    pub(super) fn origin_check(&self) -> Result<CsrfLayer, String> {
        let own = self
            .public_uri()
            .and_then(|uri| Some(format!("{}://{}", uri.scheme()?, uri.authority()?)));
        self.trusted_origins.iter().chain(&own).try_fold(CsrfLayer::new(), |check, origin| {
            let mistake =
                |_| format!("`{origin}` is not an origin. Write one like `https://example.com`.");
            check.add_trusted_origin(origin).map_err(mistake)
        })
    }

    pub(crate) fn config_errors<A: App>(&self) -> Vec<String> {
        let prefixes = self.prefixes::<A>().map(|prefix| prefix + "/actions");
        let mut config_errors: Vec<String> =
            prefixes.iter().filter_map(|it| path_error(it)).collect();

        config_errors.dedup();
        config_errors.extend(self.origin_check().err());
        if let (Some(url), None) = (&self.public_url, self.public_uri()) {
            config_errors.push(format!(
                "`{url}` is not a public URL. Write one like `https://app.example.com`."
            ));
        }
        if let Some(page) = self.sign_in_page.as_ref().filter(|page| page.parse::<Uri>().is_err()) {
            config_errors.push(format!("The sign-in page `{page}` is not a path or a URL."));
        }
        if let (Some(name), Some(prefix)) = (tenant::parameter::<A>(), &self.tenant_prefix)
            && prefix.contains('{')
            && !prefix.contains(&format!("{{{name}}}"))
        {
            config_errors.push(format!(
                "The tenant prefix `{prefix}` must call the tenant's parameter `{{{name}}}`."
            ));
        }
        config_errors
    }

    pub(crate) fn production_warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        if !self.is_https() {
            warnings.push("The app has no `https` public URL, so its CSRF cookie is not `Secure`. Set `Http::public_url`.".to_owned());
        }
        if self.origin_check_alone {
            warnings.push("Sessions need no CSRF token, so a proxy that strips `Origin` and `Sec-Fetch-Site` turns the check off.".to_owned());
        }
        let plain = self.trusted_origins.iter().filter(|origin| origin.starts_with("http:"));
        warnings
            .extend(plain.map(|origin| format!("The trusted origin `{origin}` is not `https`.")));
        warnings
    }
}

pub(crate) fn path_error(path: &str) -> Option<String> {
    let is_a_path = path.starts_with('/') && !path.contains("/:") && !path.contains("/*");
    (!is_a_path)
        .then(|| format!("`{path}` is not a route's path. Write one like `/teams/{{team}}/tasks`."))
}

impl fmt::Debug for Http {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Http").field("public_url", &self.public_url).finish_non_exhaustive()
    }
}
