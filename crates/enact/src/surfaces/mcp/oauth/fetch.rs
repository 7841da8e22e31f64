//! Fetches a small JSON document, with limits on time and size, and without following redirects.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::redirect::Policy;
use reqwest::{Client, StatusCode, header};
use tokio::sync::OnceCell;
use url::{Host, Url};

use super::address::is_public;
use crate::base::error::{Error, Result};

const TIMEOUT: Duration = Duration::from_secs(5);

/// The IP addresses to which a [`Fetcher`] may connect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum AddressPolicy {
    /// Only public addresses, over HTTPS. This is for a URL that an untrusted client chose.
    Public,
    /// Any address. This is for a URL that the app configured.
    Anywhere,
    /// Only loopback addresses. This is for Enact's own tests.
    #[cfg(feature = "testing")]
    Loopback,
}

/// An HTTP client that enforces an [`AddressPolicy`]. The client is built on first use.
pub(super) struct Fetcher {
    address_policy: AddressPolicy,
    client: OnceCell<Client>,
}

impl Fetcher {
    pub(super) fn new(address_policy: AddressPolicy) -> Self {
        Self { address_policy, client: OnceCell::new() }
    }

    /// Returns the body at `url`. Fails if the policy forbids the URL, if the request fails or its
    /// status is not 200, or if the body is longer than `max_bytes`.
    pub(super) async fn get(&self, url: Url, max_bytes: usize) -> Result<Vec<u8>> {
        // An IP address in the URL never reaches the DNS resolver, so it must be checked here.
        let is_address_allowed = match url.host() {
            Some(Host::Ipv4(address)) => self.address_policy.allows(address.into()),
            Some(Host::Ipv6(address)) => self.address_policy.allows(address.into()),
            _ => true,
        };
        if !is_address_allowed
            || (self.address_policy == AddressPolicy::Public && url.scheme() != "https")
        {
            return Err(Error::other("it is not a public https URL"));
        }

        let request =
            self.client.get_or_try_init(async || self.address_policy.client()).await?.get(url);
        let mut response = request.header(header::ACCEPT, "application/json").send().await?;
        if response.status() != StatusCode::OK {
            return Err(Error::other(format!("it answered {}", response.status())));
        }

        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await? {
            if body.len() + chunk.len() > max_bytes {
                return Err(Error::other(format!("it has more than {max_bytes} bytes")));
            }
            body.extend(chunk);
        }
        Ok(body)
    }
}

impl AddressPolicy {
    fn allows(self, address: IpAddr) -> bool {
        match self {
            Self::Public => is_public(address),
            Self::Anywhere => true,
            #[cfg(feature = "testing")]
            Self::Loopback => address.is_loopback(),
        }
    }

    fn client(self) -> reqwest::Result<Client> {
        let builder =
            Client::builder().redirect(Policy::none()).timeout(TIMEOUT).user_agent("enact");
        match self {
            Self::Anywhere => builder.build(),
            // A proxy would resolve the host name itself, which would bypass the policy.
            _ => builder.no_proxy().dns_resolver(self).build(),
        }
    }
}

/// Resolves a host name, and fails if the policy forbids any of its addresses. The client connects
/// to exactly the addresses that were checked, so a changed DNS record cannot bypass the check.
impl Resolve for AddressPolicy {
    fn resolve(&self, name: Name) -> Resolving {
        let address_policy = *self;
        Box::pin(async move {
            let addresses: Vec<SocketAddr> =
                tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
            match addresses.iter().all(|address| address_policy.allows(address.ip())) {
                true => Ok(Box::new(addresses.into_iter()) as Addrs),
                false => Err("the name has a private address".into()),
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::{AddressPolicy, Fetcher};

    #[tokio::test]
    async fn a_strangers_url_is_refused_for_its_scheme_before_its_name_is_looked_up() {
        let url = "http://localhost/client.json".parse().unwrap();
        let refused = Fetcher::new(AddressPolicy::Public).get(url, 1).await.unwrap_err();
        assert_eq!(refused.to_string(), "it is not a public https URL");
    }
}
