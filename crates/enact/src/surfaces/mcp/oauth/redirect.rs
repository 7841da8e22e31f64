//! Validates and compares redirect URIs, which are the addresses at which the user's browser
//! returns to a client.

use url::{Url, form_urlencoded};

use crate::web::browser::is_loopback;

const MAX_URI_BYTES: usize = 500;
/// The schemes that are forbidden because a browser handles them itself. A browser passes a custom
/// scheme to a native app.
const BROWSER_SCHEMES: [&str; 11] = [
    "about",
    "blob",
    "data",
    "file",
    "filesystem",
    "ftp",
    "javascript",
    "vbscript",
    "view-source",
    "ws",
    "wss",
];

/// A redirect URI to which it is safe to send a browser.
pub(crate) struct Redirect {
    /// The URI exactly as the client wrote it.
    text: String,
    url: Url,
}

impl Redirect {
    /// Validates a redirect URI. The error is the end of a sentence that says what is wrong, such
    /// as "has a fragment".
    pub(crate) fn parse(text: &str) -> Result<Self, &'static str> {
        if text.len() > MAX_URI_BYTES {
            return Err("is longer than 500 bytes");
        }
        if !text.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\') {
            return Err("must be printable ASCII, with no space or backslash");
        }

        let url = Url::parse(text).map_err(|_| "is not an absolute URL")?;
        let redirect = Self { text: text.to_owned(), url };
        let url = &redirect.url;

        // The slashes are required, because a browser reads `https:x` as a path on the page's own
        // host.
        let after_slashes = text.split_once(':').and_then(|(_, rest)| rest.strip_prefix("//"));
        let authority = after_slashes.and_then(|rest| rest.split(['/', '?']).next());
        let has_userinfo = authority.is_some_and(|authority| authority.contains('@'))
            || !url.username().is_empty()
            || url.password().is_some();

        match url.scheme() {
            _ if url.fragment().is_some() => Err("has a fragment"),
            _ if has_userinfo => Err("has a user name"),
            "http" | "https" if authority.is_none() => Err("is not an absolute URL"),
            "http" if !url.host_str().is_some_and(is_loopback) => {
                Err("can be http only on loopback")
            }
            scheme if BROWSER_SCHEMES.contains(&scheme) => Err("has a scheme that is not allowed"),
            _ => Ok(redirect),
        }
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.text
    }

    /// Returns whether the scheme is `http` or `https`, and not the custom scheme of a native app.
    pub(crate) fn is_on_the_web(&self) -> bool {
        matches!(self.url.scheme(), "http" | "https")
    }

    /// Returns whether this URI matches a registered one. The match must be exact, except for a
    /// loopback URI, whose port may differ because a native app listens on whichever port is free.
    pub(crate) fn matches(&self, registered: &str) -> bool {
        self.text == registered
            || loopback_without_port(&self.text)
                .is_some_and(|requested| Some(requested) == loopback_without_port(registered))
    }

    /// Returns the scheme and the host as a browser will read them, to show to the user.
    pub(crate) fn destination(&self) -> String {
        match self.url.host_str() {
            Some(host) => format!("{}://{host}", self.url.scheme()),
            None => format!("{}:", self.url.scheme()),
        }
    }

    /// Returns the URI with `parameters` appended to its query string.
    pub(crate) fn with<'a>(
        &self,
        parameters: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> String {
        let query =
            form_urlencoded::Serializer::new(String::new()).extend_pairs(parameters).finish();
        format!("{}{}{query}", self.text, if self.url.query().is_some() { '&' } else { '?' })
    }
}

/// Splits a loopback URI into its lower-case host and everything that follows its port. Returns
/// `None` for any other URI. An empty path gives the same result as `/`, which URL libraries add.
fn loopback_without_port(uri: &str) -> Option<(String, &str)> {
    let rest = uri.strip_prefix("http://")?;
    let (authority, tail) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    let host_and_port = authority.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
    let host = host_and_port.map_or(authority, |(host, _)| host);
    let tail =
        tail.strip_prefix('/').filter(|it| it.is_empty() || it.starts_with('?')).unwrap_or(tail);
    is_loopback(host).then(|| (host.to_ascii_lowercase(), tail))
}
