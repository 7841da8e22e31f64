//! The check of `Host` and `Origin`, which stops a foreign page from reaching the server by
//! pointing its own name at it.

use http::request::Parts;
use http::uri::Authority;
use http::{Uri, header};

use super::Mcp;
use crate::web::Http;
use crate::web::browser::{self, is_loopback};

pub(super) struct Hosts {
    named: Vec<String>,
    trusted_origins: Vec<String>,
    public: Option<Uri>,
    /// What comes between the origin and an MCP path.
    pub(super) prefix: String,
}

impl Hosts {
    pub(super) fn new(mcp: &Mcp, http: &Http) -> Self {
        let public = http.public_uri();
        let host = public.as_ref().and_then(Uri::host).map(str::to_ascii_lowercase);
        let path = public.as_ref().map(|uri| uri.path().trim_end_matches('/').to_owned());
        Self {
            named: mcp.hosts.iter().cloned().chain(host).collect(),
            prefix: mcp.nested_at.clone().or(path).unwrap_or_default(),
            public,
            trusted_origins: http.trusted_origins.clone(),
        }
    }

    /// The host that the request was sent to, if it is one of the app's.
    pub(super) fn own_host(&self, request: &Parts) -> Option<Authority> {
        let host = browser::host(request)?.parse().ok()?;
        self.is_own(&host).then_some(host)
    }

    /// Whether the request is for one of the app's hosts, and comes from no page, from one of the
    /// app's, or from one of `origins`.
    pub(super) fn admit(&self, request: &Parts, origins: &[String]) -> bool {
        let Some(target) = self.own_host(request) else { return false };
        request.headers.get_all(header::ORIGIN).iter().all(|origin| {
            let origin = origin.to_str().unwrap_or("");
            let page = origin.parse::<Uri>().ok().filter(|page| page.scheme().is_some());
            // Another port of the same machine is another program.
            let is_own =
                |page: &Authority| self.is_own(page) && page.port_u16() == target.port_u16();
            origin.eq_ignore_ascii_case(&self.origin(request))
                || self
                    .trusted_origins
                    .iter()
                    .chain(origins)
                    .any(|it| it.eq_ignore_ascii_case(origin))
                || page.is_some_and(|page| page.authority().is_some_and(is_own))
        })
    }

    /// The origin at which the client of an admitted request reaches the app.
    pub(super) fn origin(&self, request: &Parts) -> String {
        let asked = browser::host(request).and_then(|host| host.parse::<Authority>().ok());
        let asked = asked.unwrap_or(Authority::from_static("localhost"));
        let is_local = |authority: &Authority| is_loopback(authority.host());
        let public = self.public.as_ref().and_then(|uri| uri.scheme_str().zip(uri.authority()));
        let (scheme, authority) =
            match public.filter(|(_, public)| !is_local(public) || !is_local(&asked)) {
                // A proxy in front has put its own target in `Host`.
                Some((scheme, public))
                    if is_local(&asked) || public.host().eq_ignore_ascii_case(asked.host()) =>
                {
                    (scheme, public)
                }
                Some((scheme, _)) => (scheme, &asked),
                None if is_local(&asked) => (public.map_or("http", |(scheme, _)| scheme), &asked),
                None => ("https", &asked),
            };
        let port =
            authority.port_u16().filter(|port| *port != if scheme == "https" { 443 } else { 80 });
        let port = port.map(|port| format!(":{port}")).unwrap_or_default();
        format!("{scheme}://{}{port}", authority.host().to_ascii_lowercase())
    }

    fn is_own(&self, authority: &Authority) -> bool {
        let host = authority.host().to_ascii_lowercase();
        is_loopback(&host)
            || self.named.iter().any(|own| {
                own.strip_prefix('*').map_or(*own == host, |domain| host.ends_with(domain))
            })
    }
}

/// Whether `text` is a scheme and a host, with or without a port, and nothing else.
pub(super) fn is_an_origin(text: &str) -> bool {
    let Ok(uri) = text.parse::<Uri>() else { return false };
    let Some((scheme, authority)) = uri.scheme().zip(uri.authority()) else { return false };
    text == format!("{scheme}://{authority}") && !text.contains(['*', '@'])
}
