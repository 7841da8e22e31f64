//! The address at which users reach the board, and the path prefix that it may have.

use std::fmt;
use std::str::FromStr;

use axum::http::Uri;

const EXPECTED: &str = "write a URL like https://board.example or https://example.com/board, \
    with only letters, digits, `-` and `_` between the slashes of its path";

/// The URL at which users reach the board, such as `https://example.com/board`.
#[derive(Clone, Debug)]
pub struct PublicUrl {
    origin: String,
    prefix: Prefix,
}

/// The path that comes before each of the board's routes, such as `/board`. It has no slash at its
/// end, so it is empty if the board is at the root of its host.
#[derive(Clone, Debug, Default)]
pub struct Prefix(String);

impl PublicUrl {
    /// Returns the URL of a board that is used on the machine where it runs.
    pub fn loopback(port: u16) -> Self {
        Self { origin: format!("http://127.0.0.1:{port}"), prefix: Prefix::default() }
    }

    /// Returns the URL's path.
    pub fn prefix(&self) -> &Prefix {
        &self.prefix
    }

    /// Returns whether browsers use TLS, even if it ends at a reverse proxy.
    pub fn is_https(&self) -> bool {
        self.origin.starts_with("https:")
    }
}

impl Prefix {
    /// Returns the prefix as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Returns the path at which a browser finds one of the board's routes, such as `/login`.
    pub fn join(&self, route: &str) -> String {
        format!("{self}{route}")
    }

    /// Returns the `Path` attribute that keeps a cookie from being sent to the host's other apps.
    pub fn cookie_path(&self) -> &str {
        if self.0.is_empty() { "/" } else { &self.0 }
    }
}

impl FromStr for PublicUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let uri: Uri = text.trim().parse().map_err(|_| EXPECTED)?;
        let (Some(scheme @ ("http" | "https")), Some(authority), None) =
            (uri.scheme_str(), uri.authority(), uri.query())
        else {
            return Err(EXPECTED);
        };

        // The prefix goes into routes, cookies and redirects, where other characters have a meaning.
        let path = uri.path().trim_end_matches('/');
        let is_plain = path.chars().all(|it| it.is_ascii_alphanumeric() || "/-_".contains(it));
        if !is_plain || path.contains("//") || authority.as_str().contains('@') {
            return Err(EXPECTED);
        }

        Ok(Self { origin: format!("{scheme}://{authority}"), prefix: Prefix(path.to_owned()) })
    }
}

impl fmt::Display for PublicUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.origin, self.prefix)
    }
}

impl fmt::Display for Prefix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
