use crate::base::translations::sentence::Sentence;

/// Why some bytes could not become an input at all. No variant holds any of those bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Unreadable {
    NotUtf8,
    Json { line: usize, column: usize },
    NotAnObject,
    TooDeep { limit: usize },
    TooManyKeys { limit: usize },
    ClashingKeys,
    KeyInQueryAndBody,
    MissingIndex,
    Multipart,
    Interrupted,
    TooSlow { seconds: u64 },
    TooLarge { limit: usize },
    UploadTooLarge { limit: usize },
    MediaType,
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
