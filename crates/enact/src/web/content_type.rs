//! Reads a body's format and character set from its `Content-Type` header.

use encoding_rs::{Encoding, UTF_8};
use http::{HeaderMap, header};
use percent_encoding::percent_decode;

use super::header_value::ParameterizedValue;
use crate::base::error::unreadable::Unreadable;

/// The format of a request's body.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Json,
    UrlEncoded,
    Multipart {
        boundary: String,
    },
    /// A body that Enact cannot read, because its media type is missing or unknown, its character
    /// set is ambiguous or incompatible with ASCII, or it is compressed.
    Other,
}

/// The characters that Enact accepts in a body, given the body's `charset` label.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Charset {
    Utf8,
    /// The label names an encoding other than UTF-8, such as ISO-8859-1. Many HTTP libraries add
    /// such a label by default, whatever the bytes really are. ASCII text is the same in both
    /// encodings, so it is accepted. Decoding any other byte would be a guess.
    AsciiOnly,
}

impl Format {
    pub(crate) fn of(headers: &HeaderMap) -> Self {
        let Some(content_type) = content_type(headers) else { return Self::Other };

        let is_readable = !content_type.is_ambiguous("charset")
            && charset_label(&content_type).is_none_or(|label| {
                encoding_for_label(label).is_some_and(Encoding::is_ascii_compatible)
            });
        if !is_readable || is_compressed(headers) {
            return Self::Other;
        }

        match content_type.value.to_ascii_lowercase().split_once('/') {
            Some(("application", name)) if name == "json" || name.ends_with("+json") => Self::Json,
            Some(("application", "x-www-form-urlencoded")) => Self::UrlEncoded,
            Some(("multipart", "form-data")) => {
                let boundary = content_type.get("boundary").unwrap_or_default();
                Self::Multipart { boundary: boundary.to_owned() }
            }
            _ => Self::Other,
        }
    }

    pub(super) fn is_a_form(&self) -> bool {
        matches!(self, Self::UrlEncoded | Self::Multipart { .. })
    }
}

impl Charset {
    /// Returns the character set that the headers name, or UTF-8 if they name none.
    pub(crate) fn of(headers: &HeaderMap) -> Self {
        Self::labelled_in(headers).unwrap_or(Self::Utf8)
    }

    /// Returns the character set that the headers name, or `None` if they name none.
    pub(super) fn labelled_in(headers: &HeaderMap) -> Option<Self> {
        let content_type = content_type(headers)?;
        let label = charset_label(&content_type)?;

        // UTF-8 is a superset of ASCII, and some clients label all their text as ASCII.
        let is_utf8 =
            label.eq_ignore_ascii_case("us-ascii") || encoding_for_label(label) == Some(UTF_8);
        Some(if is_utf8 { Self::Utf8 } else { Self::AsciiOnly })
    }

    /// Checks that `text` is all ASCII, if the label allows only ASCII.
    pub(crate) fn check_text(self, text: &[u8]) -> Result<(), Unreadable> {
        match self {
            Self::AsciiOnly if !text.is_ascii() => Err(Unreadable::Charset),
            _ => Ok(()),
        }
    }

    /// Checks a URL-encoded form as [`Self::check_text`] does, but after decoding its percent
    /// escapes, because the label also applies to the bytes that the escapes stand for.
    pub(crate) fn check_form(self, form: &[u8]) -> Result<(), Unreadable> {
        match self {
            Self::AsciiOnly if !percent_decode(form).all(|byte| byte.is_ascii()) => {
                Err(Unreadable::Charset)
            }
            _ => Ok(()),
        }
    }
}

/// Finds the encoding for a `charset` label. Accepts the labels that browsers accept, and also the
/// spellings of Java and Python, such as `ISO8859_1` and `latin-1`.
pub(super) fn encoding_for_label(label: &str) -> Option<&'static Encoding> {
    let look_up = |label: &str| Encoding::for_label_no_replacement(label.as_bytes());
    look_up(label)
        .or_else(|| look_up(&label.replace('_', "-")))
        .or_else(|| look_up(&label.replace(['_', '-'], "")))
}

/// Parses the `Content-Type` header.
fn content_type(headers: &HeaderMap) -> Option<ParameterizedValue<'_>> {
    let header = headers.get(header::CONTENT_TYPE)?.to_str().ok()?;

    // If a script sets the header twice, `fetch` joins the two values with a comma.
    let first = header.split(',').next().unwrap_or(header).trim_ascii();
    let is_repeated = header.split(',').all(|value| value.trim_ascii().eq_ignore_ascii_case(first));

    ParameterizedValue::parse(if is_repeated { first } else { header })
}

fn charset_label<'a>(content_type: &'a ParameterizedValue<'_>) -> Option<&'a str> {
    let label = content_type.get("charset")?.trim_matches('\'');
    (!label.is_empty()).then_some(label)
}

fn is_compressed(headers: &HeaderMap) -> bool {
    headers.get(header::CONTENT_ENCODING).is_some_and(|coding| {
        !coding.is_empty() && !coding.as_bytes().eq_ignore_ascii_case(b"identity")
    })
}
