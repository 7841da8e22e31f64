//! The errors for input that cannot be parsed.

use crate::base::translations::sentence::Sentence;

/// Why the bytes of a request could not be parsed as input. No variant contains any of those bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Unreadable {
    NotUtf8,
    Json {
        line: usize,
        column: usize,
    },
    NotAnObject,
    TooDeep {
        limit: usize,
    },
    TooManyKeys {
        limit: usize,
    },
    /// A form gives one key both a value and nested keys.
    ClashingKeys,
    KeyInQueryAndBody,
    /// A list item in a form has nested keys but no index.
    MissingIndex,
    /// The multipart body is malformed.
    Multipart,
    /// The body ended early.
    Interrupted,
    TooSlow {
        seconds: u64,
    },
    TooLarge {
        limit: usize,
    },
    UploadTooLarge {
        limit: usize,
    },
    /// The `Content-Type` is not one that Enact reads.
    MediaType,
    /// The body is not ASCII, and its `Content-Type` names a character set other than UTF-8.
    Charset,
}

impl Unreadable {
    pub(crate) fn code(&self) -> &'static str {
        match self {
            Self::NotUtf8 => "not-utf8",
            Self::Json { .. } => "malformed-json",
            Self::NotAnObject => "not-an-object",
            Self::TooDeep { .. } => "too-deep",
            Self::TooManyKeys { .. } => "too-many-keys",
            Self::ClashingKeys | Self::KeyInQueryAndBody => "clashing-keys",
            Self::MissingIndex => "missing-index",
            Self::Multipart => "malformed-multipart",
            Self::Interrupted => "interrupted",
            Self::TooSlow { .. } => "too-slow",
            Self::TooLarge { .. } => "too-large",
            Self::UploadTooLarge { .. } => "upload-too-large",
            Self::MediaType | Self::Charset => "unsupported-media-type",
        }
    }

    pub(crate) fn sentence(&self) -> Sentence {
        let sentence = Sentence::new(format!("enact-{}", self.code()), self.code());
        match self {
            Self::KeyInQueryAndBody => Sentence::built_in("enact-key-in-query-and-body"),
            Self::Charset => Sentence::built_in("enact-unsupported-charset"),
            Self::Json { line, column } => sentence.with("line", line).with("column", column),
            Self::TooSlow { seconds } => sentence.with("limit", seconds),
            Self::TooDeep { limit }
            | Self::TooManyKeys { limit }
            | Self::TooLarge { limit }
            | Self::UploadTooLarge { limit } => sentence.with("limit", limit),
            _ => sentence,
        }
    }
}
