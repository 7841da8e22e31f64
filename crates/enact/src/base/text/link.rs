use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

const NOT_IN_A_URL: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`');

/// A path that no browser can read as leading to another host. It is printable ASCII.
///
/// A sign-in page should follow its `next` parameter only if it is one.
///
/// ```
/// use enact::http::SameHostLink;
///
/// assert_eq!(SameHostLink::parse("/tasks?q=a b").unwrap().as_str(), "/tasks?q=a%20b");
/// assert_eq!(SameHostLink::parse("//example.com"), None);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SameHostLink(String);

impl SameHostLink {
    /// The link, if it stays on this host.
    pub fn parse(link: &str) -> Option<Self> {
        let path = link.split(['?', '#']).next().unwrap_or(link);
        let decoded = percent_decode_str(path).decode_utf8_lossy();
        let stays = link.starts_with('/')
            && !link.starts_with("//")
            && !link.chars().chain(decoded.chars()).any(|c| c == '\\' || c.is_control())
            && !decoded.split('/').any(|segment| matches!(segment, "." | ".."));
        stays.then(|| Self(utf8_percent_encode(link, NOT_IN_A_URL).to_string()))
    }

    /// Like [`parse`](Self::parse), and it also takes the path of an absolute URL on one of `hosts`.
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
        let is_own = hosts.any(|own| own.trim_end_matches(default_port).eq_ignore_ascii_case(host));
        let slash = if path.starts_with('/') { "" } else { "/" };
        Self::parse(&format!("{slash}{path}")).filter(|_| is_own)
    }

    /// As it goes in a `Location` header.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}
