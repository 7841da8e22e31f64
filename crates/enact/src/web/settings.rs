//! The app's HTTP settings, and the checks that they are valid and safe for production.

use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::extract::ConnectInfo;
use axum::response::{IntoResponse, Response};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::request::Parts;
use http::{HeaderName, Uri};
use tower_http::csrf::CsrfLayer;

use super::browser::FailedForm;
use crate::core::app::App;
use crate::core::tenant;

/// The type-erased hook that the app passes to [`Http::on_form_error`].
type FormHook = Arc<dyn Fn(FailedForm) -> BoxFuture<'static, Response> + Send + Sync>;

/// The settings for serving actions over HTTP, such as the app's public URL and its route prefixes.
///
/// Pass the settings to [`Builder::http`](crate::Builder::http).
///
/// ```
/// # use example_notes::*;
/// # #[tokio::main] async fn main() -> enact::Result<()> {
/// use axum::body::Body;
/// use axum::http::Request;
/// use enact::http::Http;
/// use tower::ServiceExt;
///
/// let http = Http::new()
///     .public_url("https://app.example.com")
///     .account_prefix("/api")
///     .sign_in_page("/login");
/// # let app = start_with(move |builder| builder.http(http.clone())).await;
/// # let router: axum::Router = app.actions().http();
///
/// // A browser that has not signed in is redirected.
/// let request = Request::post("/api/actions/count-notes").header("accept", "text/html");
/// let response = router.oneshot(request.body(Body::empty())?).await?;
/// assert_eq!(response.headers()["location"], "/login");
/// # Ok(()) }
/// ```
#[doc(alias = "HttpConfig")]
#[doc(alias = "HttpSettings")]
#[derive(Clone, Default)]
#[must_use]
pub struct Http {
    pub(crate) public_url: Option<String>,
    client_address_header: Option<String>,
    account_prefix: String,
    tenant_prefix: Option<String>,
    pub(crate) sign_in_page: Option<String>,
    pub(crate) trusted_origins: Vec<String>,
    pub(crate) session_cookie: Option<String>,
    /// Whether sessions are exempt from the CSRF token, which leaves only the origin check.
    pub(crate) origin_check_alone: bool,
    pub(super) form_hook: Option<FormHook>,
    /// Whether every error is sent as problem details, and not only when the client asks for them.
    pub(crate) problem_details: bool,
    /// Whether exports name the types of every route, and not only those of REST routes.
    pub(crate) named_schemas: bool,
}

impl Http {
    /// Returns the default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the URL at which users reach the app, such as `https://app.example.com`.
    ///
    /// MCP then accepts requests for that host, and the `list` command shows full URLs. If the URL
    /// uses `https`, the CSRF cookie gets the `Secure` attribute.
    ///
    /// If the URL has a path, as `https://example.com/notes` does, nest Enact's routers under that
    /// path, and make your reverse proxy forward the path unchanged.
    #[doc(alias = "base_url")]
    pub fn public_url(mut self, url: &str) -> Self {
        self.public_url = Some(url.trim().trim_end_matches('/').to_owned());
        self
    }

    /// Names the header in which your reverse proxy sends the client's IP address, such as
    /// `X-Real-IP` or `X-Forwarded-For`.
    ///
    /// Enact limits how many OAuth clients one address may register. By default it uses the address
    /// of the connection, so all the clients behind a proxy share one limit. If the header is a list,
    /// Enact uses the last address, because a client can forge the earlier ones. If the header is
    /// missing or has no address, Enact uses the address of the connection.
    ///
    /// Set this only if every request comes through a proxy that sets the header. A client that can
    /// reach the app directly could otherwise claim any address.
    ///
    /// ```
    /// let http = enact::http::Http::new().client_address_header("X-Real-IP");
    /// ```
    #[doc(alias = "x-forwarded-for", alias = "trust_proxy", alias = "real_ip")]
    pub fn client_address_header(mut self, name: &str) -> Self {
        self.client_address_header = Some(name.trim().to_owned());
        self
    }

    /// Sets the path that comes before `/actions/{name}` for actions that do not run in a tenant.
    /// By default there is no prefix.
    pub fn account_prefix(mut self, prefix: &str) -> Self {
        self.account_prefix = prefix.trim_end_matches('/').to_owned();
        self
    }

    /// Sets the path that comes before `/actions/{name}` for actions that run in a tenant, such as
    /// `/companies/{company}`. For a tenant type named `team`, the default is `/teams/{team}`.
    ///
    /// If the prefix does not contain the tenant's parameter, Enact calls
    /// [`Tenant::route_key_of`](crate::Tenant::route_key_of) to find the request's tenant. Such a
    /// prefix may be the same as the [account prefix](Self::account_prefix).
    pub fn tenant_prefix(mut self, prefix: &str) -> Self {
        self.tenant_prefix = Some(prefix.trim_end_matches('/').to_owned());
        self
    }

    /// Sets the path or URL to which Enact redirects a browser whose user has not signed in. A
    /// request counts as a browser's if its `Accept` header starts with `text/html`, which a
    /// script's `fetch` does not send by default. Without this setting, the browser gets a 401
    /// response like any other client.
    #[doc(alias = "login")]
    pub fn sign_in_page(mut self, location: &str) -> Self {
        self.sign_in_page = Some(location.to_owned());
        self
    }

    /// Sets the name that the OpenAPI document gives for your app's session cookie. The default is
    /// `session`.
    pub fn session_cookie(mut self, name: &str) -> Self {
        self.session_cookie = Some(name.to_owned());
        self
    }

    /// Allows pages on another origin, such as `https://admin.example.com`, to pass the CSRF origin
    /// check and make calls. A call that uses a session still needs its CSRF token.
    #[doc(alias = "allow_origin")]
    pub fn trust_origin(mut self, origin: &str) -> Self {
        self.trusted_origins.push(origin.trim().trim_end_matches('/').to_ascii_lowercase());
        self
    }

    /// Stops requiring a CSRF token from sessions, so that CSRF protection relies only on the
    /// `Sec-Fetch-Site` and `Origin` headers.
    #[doc(alias = "disable_csrf_token")]
    pub fn csrf_by_origin_alone(mut self) -> Self {
        self.origin_check_alone = true;
        self
    }

    /// Sends the errors of Enact's routes and extractors as problem details (RFC 9457). By default,
    /// Enact does so only if the request's `Accept` header lists `application/problem+json`, and
    /// does not rank `application/json` above it.
    ///
    /// [`ProblemDetails`](crate::http::ProblemDetails) describes the format. In a handler of your own,
    /// return that type, because a plain [`CallError`](crate::CallError) keeps the usual format.
    #[doc(alias = "rfc9457", alias = "rfc7807")]
    pub fn problem_details(mut self) -> Self {
        self.problem_details = true;
        self
    }

    /// Makes the OpenAPI document and the generated TypeScript refer to your types by name on every
    /// route. By default, only REST routes do so, and other routes repeat each type in full.
    #[doc(alias = "components")]
    pub fn named_schemas(mut self) -> Self {
        self.named_schemas = true;
        self
    }

    /// Sets the hook that builds the response when a browser's HTML form submission fails, for
    /// example by showing the form again.
    ///
    /// Without this hook, the browser gets the same JSON error as any other client. [`FailedForm`]
    /// has an example.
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

    /// Returns the prefix for account-level actions, followed by the prefix for tenant-scoped
    /// actions.
    pub(crate) fn prefixes<A: App>(&self) -> [String; 2] {
        let default = || tenant::route_parameter::<A>().map(|name| format!("/{name}s/{{{name}}}"));
        let tenant = self.tenant_prefix.clone().or_else(default);
        [self.account_prefix.clone(), tenant.unwrap_or_else(|| self.account_prefix.clone())]
    }

    /// Returns the [prefixes](Self::prefixes), or only one of them if both are the same.
    pub(crate) fn distinct_prefixes<A: App>(&self) -> Vec<String> {
        let mut prefixes = Vec::from(self.prefixes::<A>());
        prefixes.dedup();
        prefixes
    }

    /// Returns the public URL, if it is set and is an `http` or `https` URL without a query string.
    pub(crate) fn public_uri(&self) -> Option<Uri> {
        let uri: Uri = self.public_url.as_ref()?.parse().ok()?;
        (matches!(uri.scheme_str(), Some("http" | "https")) && uri.query().is_none()).then_some(uri)
    }

    /// Returns the path of the app's home page, which is that of the public URL with a slash at its end.
    pub(crate) fn home_path(&self) -> String {
        let public = self.public_uri();
        format!("{}/", public.as_ref().map_or("", |uri| uri.path().trim_end_matches('/')))
    }

    /// Returns the IP address of the client that sent a request, if it is known.
    #[cfg_attr(not(feature = "oauth"), allow(dead_code))]
    pub(crate) fn client_address(&self, request: &Parts) -> Option<IpAddr> {
        let reported_by_proxy = || {
            let name = self.client_address_header.as_deref()?;
            let list = request.headers.get_all(name).iter().next_back()?.as_bytes();
            let last = str::from_utf8(list.rsplit(|byte| *byte == b',').next()?).ok()?.trim();

            // Some load balancers add the client's port.
            last.parse().ok().or_else(|| Some(last.parse::<SocketAddr>().ok()?.ip()))
        };
        let peer = request.extensions.get::<ConnectInfo<SocketAddr>>();

        reported_by_proxy().or(peer.map(|ConnectInfo(peer)| peer.ip()))
    }

    pub(super) fn is_https(&self) -> bool {
        self.public_uri().is_some_and(|uri| uri.scheme_str() == Some("https"))
    }

    /// Builds the CSRF origin check, which trusts the public URL and the trusted origins. Fails
    /// with a message for the app's author if one of those is not an origin.
    pub(super) fn origin_check(&self) -> Result<CsrfLayer, String> {
        let own_origin = self
            .public_uri()
            .and_then(|uri| Some(format!("{}://{}", uri.scheme()?, uri.authority()?)));

        self.trusted_origins.iter().chain(&own_origin).try_fold(
            CsrfLayer::new(),
            |check, origin| {
                let not_an_origin = |_| {
                    format!("`{origin}` is not an origin. Write one like `https://example.com`.")
                };
                check.add_trusted_origin(origin).map_err(not_an_origin)
            },
        )
    }

    /// Returns a message for each invalid setting.
    pub(crate) fn config_errors<A: App>(&self) -> Vec<String> {
        let prefixes = self.prefixes::<A>().map(|prefix| prefix + "/actions");
        let mut config_errors: Vec<String> =
            prefixes.iter().filter_map(|prefix| path_error(prefix)).collect();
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
        if let Some(name) = &self.client_address_header
            && name.parse::<HeaderName>().is_err()
        {
            config_errors.push(format!(
                "`{name}` is not the name of a header. Give `Http::client_address_header` one like `X-Real-IP`."
            ));
        }

        if let (Some(name), Some(prefix)) = (tenant::route_parameter::<A>(), &self.tenant_prefix)
            && prefix.contains('{')
            && !prefix.contains(&format!("{{{name}}}"))
        {
            config_errors.push(format!(
                "The tenant prefix `{prefix}` must call the tenant's parameter `{{{name}}}`."
            ));
        }
        config_errors
    }

    /// Returns a message for each setting that is unsafe in production.
    pub(crate) fn production_warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        if !self.is_https() {
            warnings.push("The app has no `https` public URL, so its CSRF cookie is not `Secure`. Set `Http::public_url`.".to_owned());
        }
        if self.origin_check_alone {
            warnings.push("Sessions need no CSRF token, so a proxy that strips `Origin` and `Sec-Fetch-Site` turns the check off.".to_owned());
        }

        let insecure = self.trusted_origins.iter().filter(|origin| origin.starts_with("http:"));
        warnings.extend(
            insecure.map(|origin| format!("The trusted origin `{origin}` is not `https`.")),
        );
        warnings
    }
}

/// Returns an error message if `path` lacks its leading slash, or uses the `:name` or `*name`
/// syntax that axum no longer accepts.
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
