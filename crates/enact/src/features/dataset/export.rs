//! Writes the whole result of a query to a temporary CSV file, and then streams that file.
//!
//! Going through a file lets the query finish at the database's speed. A slow client then holds no
//! connection, and an error reaches the caller before any of the file does.

use std::io;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, StreamExt, TryStreamExt};
use tokio::fs::File;
use tokio::io::{AsyncSeekExt, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio_util::io::ReaderStream;

use super::result::{PageBuilder, TextRow};
use crate::base::error::Result;
use crate::base::limits::Limits;
use crate::base::task::spawn;
use crate::base::translations::localizer::Localizer;
use crate::base::translations::sentence::Sentence;
use crate::core::download::Download;
use crate::core::fair_semaphore::{FairSemaphore, Permit};
use crate::features::table::csv;
use crate::features::table::data::TableData;

/// The number of files that can exist at once on a node, which bounds the disk space that they take.
const MAX_FILES: usize = 16;
const FILES_PER_TENANT: u32 = 2;
/// The size of the pieces in which a file is written and read. A smaller export needs no file.
const CHUNK_BYTES: usize = 64 << 10;

/// The permits for the files of exports that are being written or downloaded.
pub(super) struct ExportFiles(FairSemaphore);

/// An export that is being written.
pub(super) struct Export<'a> {
    /// The text that is not in the file yet.
    pending: String,
    /// The file, once the export has needed one. It has no name, so it is gone once it is dropped.
    file: Option<(File, Permit)>,
    size: usize,
    files: &'a ExportFiles,
    /// The tenant or the user towards whose limit the file counts.
    owner: String,
    limits: &'a Limits,
    localizer: &'a Localizer,
}

impl ExportFiles {
    pub(super) fn new() -> Self {
        Self(FairSemaphore::new(MAX_FILES, FILES_PER_TENANT))
    }
}

impl<'a> Export<'a> {
    pub(super) fn new(
        files: &'a ExportFiles,
        owner: String,
        limits: &'a Limits,
        localizer: &'a Localizer,
    ) -> Self {
        Self { pending: String::new(), file: None, size: 0, files, owner, limits, localizer }
    }

    /// Writes the header of `table`, the pages that `pages` builds from `rows`, and any totals.
    pub(super) async fn write(
        &mut self,
        table: &TableData,
        mut rows: BoxStream<'_, Result<TextRow>>,
        pages: &mut dyn PageBuilder,
    ) -> Result<()> {
        self.append(csv::header(&table.columns)?).await?;

        while let Some(row) = rows.try_next().await? {
            if let Some(page) = pages.push(row)? {
                self.append(csv::rows(&page)?).await?;
            }
        }
        self.append(csv::rows(&pages.take_page()?)?).await?;

        let with_totals = TableData { totals: pages.totals()?, ..table.clone() };
        self.append(csv::rows(&with_totals.labelled_summary_rows(self.localizer))?).await
    }

    /// Returns the finished export as a download for the action with this name.
    pub(super) async fn into_download(self, action: &str) -> Result<Download> {
        let name = format!("{action}.csv");
        let Some((mut file, permit)) = self.file else {
            return Ok(Download::new(&name, csv::MEDIA_TYPE, self.pending));
        };

        file.write_all(self.pending.as_bytes()).await?;
        file.flush().await?;
        file.rewind().await?;

        // A task of its own sends the file, because nothing polls a response's body while the client
        // has stopped reading. If the task gives up, the content ends before its declared size, which
        // aborts the transfer.
        let (sender, mut receiver) = mpsc::channel(1);
        spawn(tokio::time::timeout(self.limits.job_time, send_file(file, permit, sender)));

        let chunks = stream::poll_fn(move |context| receiver.poll_recv(context));
        Ok(Download::from_stream(&name, csv::MEDIA_TYPE, chunks).with_size(self.size as u64))
    }

    async fn append(&mut self, text: String) -> Result<()> {
        self.size += text.len();
        if self.size > self.limits.dataset_export_bytes {
            let message = Sentence::built_in("enact-export-too-large");
            return Err(self.localizer.refusal_of(&message).into());
        }

        self.pending += &text;
        if self.pending.len() >= CHUNK_BYTES {
            let (mut file, permit) = match self.file.take() {
                Some(open) => open,
                None => self.create_file().await?,
            };
            file.write_all(self.pending.as_bytes()).await?;

            self.pending.clear();
            self.file = Some((file, permit));
        }
        Ok(())
    }

    /// Creates an empty file, or refuses if the owner or the node has too many.
    async fn create_file(&self) -> Result<(File, Permit)> {
        // The call has a database connection, so it must not wait for a permit. Tokio would sometimes
        // yield although one is free, unless the future is unconstrained.
        let permit = tokio::task::unconstrained(self.files.0.acquire(self.owner.clone(), 1));
        let busy = || self.localizer.refusal("dataset-busy").status(429);
        let permit = permit.now_or_never().ok_or_else(busy)??;

        let file = tokio::task::spawn_blocking(tempfile::tempfile).await??;
        Ok((File::from_std(file), permit))
    }
}

/// Sends the file's content for as long as there is a receiver, and then deletes the file and frees its
/// permit.
async fn send_file(file: File, _permit: Permit, sender: mpsc::Sender<io::Result<Bytes>>) {
    let mut chunks = ReaderStream::with_capacity(file, CHUNK_BYTES);
    while let Some(chunk) = chunks.next().await {
        if sender.send(chunk).await.is_err() {
            return;
        }
    }
}
