//! Checks the `Host` and `Origin` headers, to prevent DNS rebinding. In that attack, a page on
//! another site reaches the server by pointing its own domain name at the server's address.

use http::request::Parts;
use http::uri::Authority;
use http::{Uri, header};

use super::Mcp;
use crate::web::Http;
use crate::web::browser::{self, is_loopback};

/// The hosts and origins that belong to the app.
pub(super) struct Hosts {
    /// The hosts from [`Mcp::host`], and the host of the public URL.
    allowed_hosts: Vec<String>,
    trusted_origins: Vec<String>,
    public_url: Option<Uri>,
    /// The part of an MCP URL between the origin and the endpoint's path, such as `/api`.
    pub(super) prefix: String,
}

impl Hosts {
    pub(super) fn new(mcp: &Mcp, http: &Http) -> Self {
        let public = http.public_uri();
        let host = public.as_ref().and_then(Uri::host).map(str::to_ascii_lowercase);
        let path = public.as_ref().map(|uri| uri.path().trim_end_matches('/').to_owned());

        Self {
            allowed_hosts: mcp.hosts.iter().cloned().chain(host).collect(),
            prefix: mcp.nested_at.clone().or(path).unwrap_or_default(),
            public_url: public,
            trusted_origins: http.trusted_origins.clone(),
        }
    }

    /// Returns the host that the request was sent to, if that host is one of the app's.
    pub(super) fn own_host(&self, request: &Parts) -> Option<Authority> {
        let host = browser::host(request)?.parse().ok()?;
        self.is_own(&host).then_some(host)
    }

    /// Returns whether the request is for one of the app's hosts, and has an acceptable `Origin`.
    ///
    /// A request may have no `Origin`, one of the app's own or trusted origins, or one of
    /// `origins`.
    pub(super) fn allows(&self, request: &Parts, origins: &[String]) -> bool {
        let Some(target) = self.own_host(request) else { return false };

        request.headers.get_all(header::ORIGIN).iter().all(|origin| {
            let origin = origin.to_str().unwrap_or("");
            let page = origin.parse::<Uri>().ok().filter(|page| page.scheme().is_some());

            // The port must match too, because another port on the same machine belongs to another
            // program.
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

    /// Returns the origin at which the client reaches the app. This does not check the request's
    /// host, so the result can be trusted only if that host is one of the app's.
    pub(super) fn origin(&self, request: &Parts) -> String {
        let requested = browser::host(request).and_then(|host| host.parse::<Authority>().ok());
        let requested = requested.unwrap_or(Authority::from_static("localhost"));
        let is_local = |authority: &Authority| is_loopback(authority.host());
        let public = self.public_url.as_ref().and_then(|uri| uri.scheme_str().zip(uri.authority()));

        let (scheme, authority) = match public
            .filter(|(_, public)| !is_local(public) || !is_local(&requested))
        {
            // A reverse proxy may have replaced `Host` with the loopback address to which it
            // forwards requests.
            Some((scheme, public))
                if is_local(&requested) || public.host().eq_ignore_ascii_case(requested.host()) =>
            {
                (scheme, public)
            }
            Some((scheme, _)) => (scheme, &requested),
            None if is_local(&requested) => {
                (public.map_or("http", |(scheme, _)| scheme), &requested)
            }
            None => ("https", &requested),
        };

        let default_port = if scheme == "https" { 443 } else { 80 };
        let port = authority.port_u16().filter(|port| *port != default_port);
        let port = port.map(|port| format!(":{port}")).unwrap_or_default();
        format!("{scheme}://{}{port}", authority.host().to_ascii_lowercase())
    }

    /// Returns whether a host is a loopback host or matches an allowed host. The port is ignored.
    fn is_own(&self, authority: &Authority) -> bool {
        let host = authority.host().to_ascii_lowercase();
        is_loopback(&host)
            || self.allowed_hosts.iter().any(|allowed| {
                allowed.strip_prefix('*').map_or(*allowed == host, |domain| host.ends_with(domain))
            })
    }
}

/// Returns whether `text` consists of a scheme, a host and an optional port, and nothing else.
pub(super) fn is_origin(text: &str) -> bool {
    let Ok(uri) = text.parse::<Uri>() else { return false };
    let Some((scheme, authority)) = uri.scheme().zip(uri.authority()) else { return false };
    text == format!("{scheme}://{authority}") && !text.contains(['*', '@'])
}
