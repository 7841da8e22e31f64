//! Saves the file that a Read returns.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use futures_util::TryStreamExt;

use crate::base::error::Result;
use crate::base::limits::Limits;
use crate::core::download::Download;
use crate::core::pipeline::CompletedCall;
use crate::terminal::output::CommandResult;

/// Writes the call's file to `path`, and replaces any file that is already there.
pub(super) async fn save(
    completed: CompletedCall,
    path: &Path,
    limits: &Limits,
) -> Result<CommandResult, CommandResult> {
    let download =
        completed.into_download().ok_or_else(|| CommandResult::failure("the call gave no file"))?;
    let shown = path.display();

    let file = File::create(path)
        .map_err(|error| CommandResult::failure(format!("cannot write {shown}: {error}")))?;
    match copy(download, file, limits).await {
        Ok(bytes) => {
            Ok(CommandResult::nothing().and_message(&format!("Saved {bytes} bytes to {shown}.")))
        }
        Err(error) => Err(CommandResult::failure(format!("{shown} is incomplete: {error}"))),
    }
}

/// Copies the content to `file`, and returns its size in bytes.
async fn copy(download: Download, mut file: File, limits: &Limits) -> Result<usize> {
    let mut chunks = download.into_chunks(limits.call_time);

    let mut bytes = 0;
    while let Some(chunk) = chunks.try_next().await? {
        file.write_all(&chunk)?;
        bytes += chunk.len();
    }
    Ok(bytes)
}
