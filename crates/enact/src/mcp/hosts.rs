//! The check of `Host` and `Origin`, which stops a foreign page from reaching the server by
//! pointing its own name at it.

use http::request::Parts;
use http::uri::Authority;
use http::{Uri, header};

use super::Mcp;
use crate::http::{Http, browser};

pub(super) struct Hosts {
    named: Vec<String>,
    trusted_origins: Vec<String>,
}

impl Hosts {
    pub(super) fn new(mcp: &Mcp, http: &Http) -> Self {
        let public = http.public_uri().and_then(|uri| Some(uri.host()?.to_ascii_lowercase()));
        Self {
            named: mcp.hosts.iter().cloned().chain(public).collect(),
            trusted_origins: http.trusted_origins.clone(),
        }
    }

    pub(super) fn admit(&self, request: &Parts) -> bool {
        let target = browser::host(request).and_then(|host| host.parse::<Authority>().ok());
        let Some(target) = target.filter(|target| self.is_own(target)) else { return false };
        request.headers.get_all(header::ORIGIN).iter().all(|origin| {
            let origin = origin.to_str().unwrap_or("");
            let page = origin.parse::<Uri>().ok().filter(|page| page.scheme().is_some());
            // Another port of the same machine is another program.
            let is_own =
                |page: &Authority| self.is_own(page) && page.port_u16() == target.port_u16();
            self.trusted_origins.iter().any(|trusted| trusted == origin)
                || page.is_some_and(|page| page.authority().is_some_and(is_own))
        })
    }

    fn is_own(&self, authority: &Authority) -> bool {
        let host = authority.host().to_ascii_lowercase();
        matches!(host.as_str(), "localhost" | "127.0.0.1" | "[::1]")
            || self.named.iter().any(|own| {
                own.strip_prefix('*').map_or(*own == host, |domain| host.ends_with(domain))
            })
    }
}
