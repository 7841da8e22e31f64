//! [`Upload`], an input field that contains a file from a multipart form.
//!
//! A file's bytes never go into the JSON input. The input contains a placeholder with the file's
//! index, and `Upload`'s `Deserialize` implementation uses that index to find the file in a
//! thread-local list. Serializing an input fills such a list.

use std::borrow::Cow;
use std::cell::RefCell;
use std::fmt;

use bytes::Bytes;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::Error as _;
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Value, json};

use super::mark;

/// The key of the object that represents a file in the JSON input.
const PLACEHOLDER: &str = "$enact::upload";

thread_local! {
    /// The files of the input that this thread is deserializing.
    static CURRENT_UPLOADS: RefCell<Vec<Upload>> = const { RefCell::new(Vec::new()) };

    /// The files found so far in the input that this thread is serializing, if there is one.
    static FOUND_UPLOADS: RefCell<Option<Vec<Upload>>> = const { RefCell::new(None) };
}

/// An input field that contains an uploaded file.
///
/// A file arrives in a multipart form, or as an attachment in a copilot's conversation. A model
/// never writes a file's content, and can only name a file that the user has attached.
///
/// A handler can pass its file on to an action that it [runs](crate::Cx::run) or
/// [queues](crate::Cx::queue). Serializing an `Upload` anywhere else fails.
///
/// ```
/// /// Attach a file to the report.
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Attach {
///     file: enact::Upload,
/// }
///
/// // The schema describes the field as binary data.
/// let schema = schemars::schema_for!(Attach).to_value();
/// assert_eq!(schema["properties"]["file"]["format"], "binary");
///
/// // JSON cannot supply the file.
/// assert!(serde_json::from_str::<Attach>(r#"{"file": "report.pdf"}"#).is_err());
/// ```
#[doc(alias = "file", alias = "multipart", alias = "attachment")]
#[derive(Clone, PartialEq, Eq)]
pub struct Upload {
    name: String,
    content_type: Option<String>,
    bytes: Bytes,
    /// The id by which a model can name the file, if it is an attachment in a conversation.
    reference: Option<String>,
}

impl Upload {
    /// Creates an upload, with the [plain form](plain_file_name) of `name`.
    pub(crate) fn new(name: &str, content_type: Option<String>, bytes: Bytes) -> Self {
        Self { name: plain_file_name(name), content_type, bytes, reference: None }
    }

    pub(crate) fn with_reference(self, id: &str) -> Self {
        Self { reference: Some(id.to_owned()), ..self }
    }

    pub(crate) fn reference(&self) -> Option<&str> {
        self.reference.as_deref()
    }

    /// Returns the file name that the sender gave, without directories or control characters.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Returns the media type that the sender gave. Enact does not check it against the content.
    pub fn content_type(&self) -> Option<&str> {
        self.content_type.as_deref()
    }

    /// Returns the file's content.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub(crate) fn into_bytes(self) -> Bytes {
        self.bytes
    }
}

/// Removes directories and control characters from a file's name. A name that is then empty or has
/// only dots becomes `file`.
pub(crate) fn plain_file_name(name: &str) -> String {
    let name = name.rsplit(['/', '\\']).next().unwrap_or(name).replace(char::is_control, "");
    if name.trim_matches('.').is_empty() { "file".to_owned() } else { name }
}

/// Returns the JSON value that represents the input's file number `index`.
pub(crate) fn placeholder(index: usize) -> Value {
    json!({ PLACEHOLDER: index })
}

/// Returns the file's index, if `value` is a [`placeholder`].
pub(super) fn placeholder_index(value: &Value) -> Option<usize> {
    value.get(PLACEHOLDER)?.as_u64()?.try_into().ok()
}

/// Calls `deserialize` while `uploads` is available to [`Upload`]'s `Deserialize` implementation.
pub(super) fn deserialize_with<T>(uploads: Vec<Upload>, deserialize: impl FnOnce() -> T) -> T {
    /// Clears the thread's list of files, even if `deserialize` panics.
    struct ClearOnDrop;
    impl Drop for ClearOnDrop {
        fn drop(&mut self) {
            CURRENT_UPLOADS.take();
        }
    }

    CURRENT_UPLOADS.set(uploads);
    let _guard = ClearOnDrop;
    deserialize()
}

/// Calls `serialize`, and returns its result with the files that it came across.
pub(crate) fn serialize_with_uploads<T>(serialize: impl FnOnce() -> T) -> (T, Vec<Upload>) {
    /// Ends the collection of files, even if `serialize` panics.
    struct ClearOnDrop;
    impl Drop for ClearOnDrop {
        fn drop(&mut self) {
            FOUND_UPLOADS.take();
        }
    }

    FOUND_UPLOADS.set(Some(Vec::new()));
    let _guard = ClearOnDrop;
    (serialize(), FOUND_UPLOADS.take().unwrap_or_default())
}

impl Serialize for Upload {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let index = FOUND_UPLOADS.with_borrow_mut(|found| {
            let found = found.as_mut()?;
            found.push(self.clone());
            Some(found.len() - 1)
        });

        let elsewhere = "an `Upload` can be serialized only as part of an action's input";
        serializer.collect_str(&index.ok_or_else(|| S::Error::custom(elsewhere))?)
    }
}

impl<'de> Deserialize<'de> for Upload {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let index = String::deserialize(deserializer)?.parse::<usize>().ok();
        let upload = index
            .and_then(|index| CURRENT_UPLOADS.with_borrow(|uploads| uploads.get(index).cloned()));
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
