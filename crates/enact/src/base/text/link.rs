//! Links that are safe to redirect to, because they cannot lead to another host.

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

/// The ASCII characters that must be percent-encoded in a link.
const NOT_IN_A_URL: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`');

/// A URL path that no browser can interpret as leading to another host. It is printable ASCII.
///
/// Use it to prevent open redirects. For example, a sign-in page should follow its `next` parameter
/// only if the parameter parses as a `SameHostLink`.
///
/// ```
/// use enact::http::SameHostLink;
///
/// assert_eq!(SameHostLink::parse("/tasks?q=a b").unwrap().as_str(), "/tasks?q=a%20b");
/// assert_eq!(SameHostLink::parse("//example.com"), None);
/// ```
#[doc(alias = "redirect", alias = "open_redirect", alias = "return_to")]
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SameHostLink(String);

impl SameHostLink {
    /// Parses and percent-encodes a link, or returns `None` if the link could lead to another host.
    ///
    /// The link must start with exactly one `/`. It must not contain a backslash or a control
    /// character, and its path must not have a `.` or `..` segment.
    pub fn parse(link: &str) -> Option<Self> {
        let path = link.split(['?', '#']).next().unwrap_or(link);
        let decoded = percent_decode_str(path).decode_utf8_lossy();
        let stays_on_host = link.starts_with('/')
            && !link.starts_with("//")
            && !link.chars().chain(decoded.chars()).any(|c| c == '\\' || c.is_control())
            && !decoded.split('/').any(|segment| matches!(segment, "." | ".."));
        stays_on_host.then(|| Self(utf8_percent_encode(link, NOT_IN_A_URL).to_string()))
    }

    /// Like [`parse`](Self::parse), but also accepts an absolute URL on one of `hosts`, and returns
    /// its path.
    pub(crate) fn parse_on<'h>(
        link: &str,
        mut hosts: impl Iterator<Item = &'h str>,
    ) -> Option<Self> {
        let Some((scheme, rest)) = link.split_once("://").filter(|_| !link.starts_with('/')) else {
            return Self::parse(link);
        };

        let default_port = match scheme.to_ascii_lowercase().as_str() {
            "http" => ":80",
            "https" => ":443",
            _ => return None,
        };

        let (host, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        let host = host.trim_end_matches(default_port);
        let is_own_host =
            hosts.any(|own| own.trim_end_matches(default_port).eq_ignore_ascii_case(host));

        let slash = if path.starts_with('/') { "" } else { "/" };
        Self::parse(&format!("{slash}{path}")).filter(|_| is_own_host)
    }

    /// Returns the link in a form that can be used in a `Location` header.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}
