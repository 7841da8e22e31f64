//! [`Download`], the output of a Read that returns a file.

use std::fmt;
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{Stream, StreamExt, TryStreamExt};
use schemars::JsonSchema;
use serde::Serialize;
use tokio::io::AsyncRead;
use tokio_util::io::ReaderStream;

use super::action::{Encode, Output};
use super::effect::Read;
use super::runtime::catch_panics;
use crate::base::error::{Error, Result};
use crate::base::text::json_text::JsonText;
use crate::base::translations::localizer::Localizer;
use crate::schema::output::OutputSchema;
use crate::schema::upload::plain_file_name;

/// A file that a Read returns. Enact streams it to the caller, so it does not have to fit in memory.
///
/// ```
/// # use example_notes::*;
/// use enact::prelude::*;
/// use enact::{Caller, Download};
///
/// /// Download all the notes as one text file.
/// #[enact::action(get = "/notes.txt", authorize = |cx| allow_if(cx.user()?.verified))]
/// async fn export_notes(cx: &Cx<Notes>) -> Result<Download> {
///     let notes: Vec<String> =
///         sqlx::query_scalar("select text from notes order by id").fetch_all(cx.db()).await?;
///
///     Ok(Download::new("notes.txt", "text/plain; charset=utf-8", notes.join("\n")))
/// }
///
/// # #[tokio::main] async fn main() -> enact::Result<()> {
/// # let app = start_with(|builder| builder.add::<ExportNotes>()).await; let actions = app.actions();
/// # actions.run(Caller::session(USER), AddNote { text: "Buy milk".into() }).await?;
/// let file = actions.run(Caller::session(USER), ExportNotes).await?;
/// assert_eq!(file.into_bytes(1_000).await?, b"Buy milk");
/// # Ok(()) }
/// ```
///
/// | Surface | What the caller gets |
/// |---|---|
/// | HTTP | The content, as an attachment. A browser saves the file and never displays it as a page of your app. |
/// | The command line | The content, in the file that `--output` names |
/// | An MCP resource | The content, up to [`Limits::mcp_content_bytes`](crate::Limits::mcp_content_bytes) |
/// | MCP tools and agents | Nothing, because the action cannot be a tool |
/// | A [dispatcher](crate::dispatch), the development console and the test client | Only the file's `name`, `content_type` and `size`, as JSON |
///
/// Enact reads the content after the call's transaction has ended, so a reader or a stream cannot
/// use [`Cx::db`](crate::Cx::db). If the content fails, or one chunk takes longer than
/// [`Limits::call_time`](crate::Limits::call_time), Enact aborts the transfer, so that the caller
/// cannot mistake a part of the file for all of it.
#[doc(alias = "file", alias = "attachment", alias = "stream")]
#[must_use]
pub struct Download {
    description: FileDescription,
    chunks: BoxStream<'static, Result<Bytes>>,
}

/// A file, without its content.
#[derive(Debug, Serialize, JsonSchema)]
struct FileDescription {
    /// The file's name.
    name: String,
    /// The file's media type.
    content_type: String,
    /// The file's size in bytes, if it is known in advance.
    size: Option<u64>,
}

impl Download {
    /// Creates a file whose content is already in memory.
    ///
    /// `name` and `content_type` may be text that users wrote. Enact removes directories and control
    /// characters from the name, and sends a content type that is not valid as
    /// `application/octet-stream`.
    pub fn new(name: &str, content_type: &str, content: impl Into<Vec<u8>>) -> Self {
        let content = content.into();
        let size = content.len() as u64;

        Self::from_stream(name, content_type, stream::iter([Ok::<_, Error>(content)]))
            .with_size(size)
    }

    /// Creates a file whose content comes from `reader`, such as a `tokio::fs::File`.
    pub fn from_reader(
        name: &str,
        content_type: &str,
        reader: impl AsyncRead + Send + 'static,
    ) -> Self {
        Self::from_stream(name, content_type, ReaderStream::with_capacity(reader, 64 << 10))
    }

    /// Creates a file whose content comes from a stream of chunks, such as the body of a response
    /// from an object store.
    pub fn from_stream<B, E>(
        name: &str,
        content_type: &str,
        chunks: impl Stream<Item = Result<B, E>> + Send + 'static,
    ) -> Self
    where
        B: Into<Vec<u8>>,
        E: Into<Error>,
    {
        let description = FileDescription {
            name: plain_file_name(name),
            content_type: content_type.trim().to_owned(),
            size: None,
        };
        let chunks = chunks.map(|chunk| chunk.map(|it| Bytes::from(it.into())).map_err(Into::into));

        Self { description, chunks: chunks.boxed() }
    }

    /// Sets the file's size in bytes, so that a client can show its progress. If the content turns
    /// out to have another size, Enact aborts the transfer.
    #[doc(alias = "content_length")]
    pub fn with_size(mut self, bytes: u64) -> Self {
        self.description.size = Some(bytes);
        self
    }

    /// Returns the file's name.
    pub fn name(&self) -> &str {
        &self.description.name
    }

    /// Returns the file's media type, as the action gave it.
    pub fn content_type(&self) -> &str {
        &self.description.content_type
    }

    /// Returns the file's size in bytes, if it is known in advance.
    pub fn size(&self) -> Option<u64> {
        self.description.size
    }

    /// Reads the whole content into memory.
    ///
    /// # Errors
    ///
    /// Fails if the content fails, if it has more than `max_bytes` bytes, or if it differs from the
    /// [declared size](Self::with_size).
    pub async fn into_bytes(self, max_bytes: usize) -> Result<Vec<u8>> {
        let too_large = || Error::other(format!("the file is larger than {max_bytes} bytes"));
        self.read_at_most(max_bytes, Duration::MAX).await?.ok_or_else(too_large)
    }

    /// Reads the whole content, or returns `None` as soon as it exceeds `max_bytes`. Each chunk must
    /// arrive within `chunk_time`.
    pub(crate) async fn read_at_most(
        self,
        max_bytes: usize,
        chunk_time: Duration,
    ) -> Result<Option<Vec<u8>>> {
        let mut content = Vec::new();
        let mut chunks = self.into_chunks(chunk_time);

        while let Some(chunk) = chunks.try_next().await? {
            if chunk.len() > max_bytes - content.len() {
                return Ok(None);
            }
            content.extend_from_slice(&chunk);
        }
        Ok(Some(content))
    }

    /// Returns the content. It ends with an error if the app's stream panics, takes longer than
    /// `chunk_time` for one chunk, or does not have the declared size.
    pub(crate) fn into_chunks(self, chunk_time: Duration) -> BoxStream<'static, Result<Bytes>> {
        let size = self.size();
        let wrong_size = || Error::other("a download's content does not have its declared size");

        let next = move |(mut chunks, sent): (BoxStream<'static, Result<Bytes>>, u64)| async move {
            let Some(chunk) = next_chunk(&mut chunks, chunk_time).await? else {
                return if size.is_none_or(|size| size == sent) {
                    Ok(None)
                } else {
                    Err(wrong_size())
                };
            };
            let sent = sent + chunk.len() as u64;

            // A client takes the file for complete once it has the declared number of bytes, so the
            // last chunk is held back until the content is known to end there.
            match size {
                Some(size) if sent > size => Err(wrong_size()),
                Some(size) if sent == size => match next_chunk(&mut chunks, chunk_time).await? {
                    Some(_) => Err(wrong_size()),
                    None => Ok(Some((chunk, (stream::empty().boxed(), sent)))),
                },
                _ => Ok(Some((chunk, (chunks, sent)))),
            }
        };
        stream::try_unfold((self.chunks, 0), next).boxed()
    }
}

/// Waits for the next chunk that is not empty.
async fn next_chunk(
    chunks: &mut BoxStream<'static, Result<Bytes>>,
    time: Duration,
) -> Result<Option<Bytes>> {
    let mut with_content = chunks.try_filter(|chunk| std::future::ready(!chunk.is_empty()));
    let next = tokio::time::timeout(time, catch_panics(with_content.try_next())).await;

    next.map_err(|_| Error::other("a download's content stalled for `Limits::call_time`"))?
}

impl Output<Read> for Download {}

impl Encode for Download {
    fn schema() -> OutputSchema {
        // No model reads the description, so its keys cannot be forbidden output keys.
        OutputSchema {
            is_file: true,
            keys: Vec::new(),
            derive: None,
            ..OutputSchema::of::<FileDescription>()
        }
    }

    fn encode(&self, _: &Localizer) -> Result<JsonText> {
        Ok(JsonText::of(&self.description)?)
    }
}

impl fmt::Debug for Download {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Download").field(&self.description).finish()
    }
}
