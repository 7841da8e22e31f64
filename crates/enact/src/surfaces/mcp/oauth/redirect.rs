//! The addresses to which a person's browser may be sent back.

use url::{Url, form_urlencoded};

use crate::web::browser::is_loopback;

const MOST_BYTES: usize = 500;
/// A browser carries these out itself, where it hands any other scheme to an app.
const A_BROWSERS_OWN: [&str; 11] = [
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

pub(crate) struct Redirect {
    text: String,
    url: Url,
}

impl Redirect {
    /// The error says what is wrong with it.
    pub(crate) fn parse(text: &str) -> Result<Self, &'static str> {
        if text.len() > MOST_BYTES {
            return Err("is longer than 500 bytes");
        }
        if !text.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\') {
            return Err("must be printable ASCII, with no space or backslash");
        }
        let url = Url::parse(text).map_err(|_| "is not an absolute URL")?;
        let this = Self { text: text.to_owned(), url };
        let url = &this.url;
        // Without its slashes, a browser reads `https:x` as a path on the page's own host.
        let after_slashes = text.split_once(':').and_then(|(_, rest)| rest.strip_prefix("//"));
        let authority = after_slashes.and_then(|rest| rest.split(['/', '?']).next());
        let names_a_user = authority.is_some_and(|authority| authority.contains('@'))
            || !url.username().is_empty()
            || url.password().is_some();
        match url.scheme() {
            _ if url.fragment().is_some() => Err("has a fragment"),
            _ if names_a_user => Err("has a user name"),
            "http" | "https" if authority.is_none() => Err("is not an absolute URL"),
            "http" if !url.host_str().is_some_and(is_loopback) => {
                Err("can be http only on loopback")
            }
            scheme if A_BROWSERS_OWN.contains(&scheme) => Err("has a scheme that is not allowed"),
            _ => Ok(this),
        }
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.text
    }

    pub(crate) fn is_on_the_web(&self) -> bool {
        matches!(self.url.scheme(), "http" | "https")
    }

    /// Exactly, except that a program on the person's machine listens on whatever port is free.
    pub(crate) fn matches(&self, registered: &str) -> bool {
        self.text == registered
            || without_a_port(&self.text).is_some_and(|own| Some(own) == without_a_port(registered))
    }

    /// The scheme and the host, as the browser will read them.
    pub(crate) fn destination(&self) -> String {
        match self.url.host_str() {
            Some(host) => format!("{}://{host}", self.url.scheme()),
            None => format!("{}:", self.url.scheme()),
        }
    }

    pub(crate) fn with<'a>(
        &self,
        parameters: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> String {
        let query =
            form_urlencoded::Serializer::new(String::new()).extend_pairs(parameters).finish();
        format!("{}{}{query}", self.text, if self.url.query().is_some() { '&' } else { '?' })
    }
}

/// The host of a loopback address in lower case, and all that follows its port. An empty path is the
/// same as `/`, which URL libraries add.
fn without_a_port(uri: &str) -> Option<(String, &str)> {
    let rest = uri.strip_prefix("http://")?;
    let (authority, tail) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    let with_a_port = authority.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
    let host = with_a_port.map_or(authority, |(host, _)| host);
    let tail =
        tail.strip_prefix('/').filter(|it| it.is_empty() || it.starts_with('?')).unwrap_or(tail);
    is_loopback(host).then(|| (host.to_ascii_lowercase(), tail))
}
