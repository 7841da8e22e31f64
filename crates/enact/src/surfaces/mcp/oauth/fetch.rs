//! Fetches a small document, in bounded time and size, with no redirects.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::redirect::Policy;
use reqwest::{Client, StatusCode, header};
use tokio::sync::OnceCell;
use url::{Host, Url};

use super::address::is_public;
use crate::base::error::{Error, Result};

const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reach {
    /// For a URL that a stranger chose.
    Public,
    /// For a URL that the app chose.
    Anywhere,
    #[cfg(feature = "testing")]
    Loopback,
}

pub(super) struct Fetcher {
    reach: Reach,
    client: OnceCell<Client>,
}

impl Fetcher {
    pub(super) fn new(reach: Reach) -> Self {
        Self { reach, client: OnceCell::new() }
    }

    pub(super) async fn get(&self, url: Url, most_bytes: usize) -> Result<Vec<u8>> {
        // An address in the URL itself is never put to the resolver.
        let is_in_reach = match url.host() {
            Some(Host::Ipv4(address)) => self.reach.includes(address.into()),
            Some(Host::Ipv6(address)) => self.reach.includes(address.into()),
            _ => true,
        };
        if !is_in_reach || (self.reach == Reach::Public && url.scheme() != "https") {
            return Err(Error::other("it is not a public https URL"));
        }
        let request = self.client.get_or_try_init(async || self.reach.client()).await?.get(url);
        let mut response = request.header(header::ACCEPT, "application/json").send().await?;
        if response.status() != StatusCode::OK {
            return Err(Error::other(format!("it answered {}", response.status())));
        }
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await? {
            if body.len() + chunk.len() > most_bytes {
                return Err(Error::other(format!("it has more than {most_bytes} bytes")));
            }
            body.extend(chunk);
        }
        Ok(body)
    }
}

impl Reach {
    fn includes(self, address: IpAddr) -> bool {
        match self {
            Self::Public => is_public(address),
            Self::Anywhere => true,
            #[cfg(feature = "testing")]
            Self::Loopback => address.is_loopback(),
        }
    }

    fn client(self) -> reqwest::Result<Client> {
        let builder =
            Client::builder().redirect(Policy::none()).timeout(PATIENCE).user_agent("enact");
        match self {
            Self::Anywhere => builder.build(),
            // A proxy would resolve the name itself.
            _ => builder.no_proxy().dns_resolver(self).build(),
        }
    }
}

/// The addresses that are judged are the ones that are connected to, so a name cannot change in between.
impl Resolve for Reach {
    fn resolve(&self, name: Name) -> Resolving {
        let reach = *self;
        Box::pin(async move {
            let addresses: Vec<SocketAddr> =
                tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
            match addresses.iter().all(|address| reach.includes(address.ip())) {
                true => Ok(Box::new(addresses.into_iter()) as Addrs),
                false => Err("the name has a private address".into()),
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::{Fetcher, Reach};

    #[tokio::test]
    async fn a_strangers_url_is_refused_for_its_scheme_before_its_name_is_looked_up() {
        let url = "http://localhost/client.json".parse().unwrap();
        let refused = Fetcher::new(Reach::Public).get(url, 1).await.unwrap_err();
        assert_eq!(refused.to_string(), "it is not a public https URL");
    }
}
