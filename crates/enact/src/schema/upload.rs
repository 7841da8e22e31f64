use std::borrow::Cow;
use std::cell::RefCell;
use std::fmt;

use bytes::Bytes;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use super::mark;

const PLACEHOLDER: &str = "$enact::upload";

thread_local! {
    /// The files of the input that this thread is deserialising.
    static LENT: RefCell<Vec<Upload>> = const { RefCell::new(Vec::new()) };
}

/// A file field. It arrives only in a multipart form, so models are never offered its action.
///
/// ```
/// /// Attach a file to the report.
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Attach {
///     file: enact::Upload,
/// }
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Upload {
    name: String,
    content_type: Option<String>,
    bytes: Bytes,
}

impl Upload {
    pub(crate) fn new(name: &str, content_type: Option<String>, bytes: Bytes) -> Self {
        let name = name.rsplit(['/', '\\']).next().unwrap_or(name).replace(char::is_control, "");
        let name = if name.trim_matches('.').is_empty() { "file".to_owned() } else { name };
        Self { name, content_type, bytes }
    }

    /// The name that the sender gave, without directories or control characters.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The media type that the sender claims.
    pub fn content_type(&self) -> Option<&str> {
        self.content_type.as_deref()
    }

    /// The file's content.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}

/// What stands in an input for its file number `index`.
pub(crate) fn placeholder(index: usize) -> Value {
    json!({ PLACEHOLDER: index })
}

pub(super) fn index_in(value: &Value) -> Option<usize> {
    value.get(PLACEHOLDER)?.as_u64()?.try_into().ok()
}

/// Runs `deserialize` where [`Upload`]'s `Deserialize` can reach `uploads`.
pub(super) fn lend<T>(uploads: Vec<Upload>, deserialize: impl FnOnce() -> T) -> T {
    struct TakeBack;
    impl Drop for TakeBack {
        fn drop(&mut self) {
            LENT.take();
        }
    }
    LENT.set(uploads);
    let _even_on_panic = TakeBack;
    deserialize()
}

impl<'de> Deserialize<'de> for Upload {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let index = String::deserialize(deserializer)?.parse::<usize>().ok();
        let upload = index.and_then(|index| LENT.with_borrow(|lent| lent.get(index).cloned()));
        upload.ok_or_else(|| D::Error::custom("a file arrives only in a multipart form"))
    }
}

impl JsonSchema for Upload {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Upload".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "format": "binary", mark::FILE: true })
    }
}

impl fmt::Debug for Upload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Upload").field("name", &self.name).field("size", &self.bytes.len()).finish()
    }
}
