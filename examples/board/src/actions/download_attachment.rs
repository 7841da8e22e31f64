//! The `download-attachment` action, which shows how an action returns a file.

use enact::Download;
use enact::prelude::*;

use super::{Board, viewer};
use crate::records::Attachment;

/// Download a file that is attached to a task.
#[enact::action(scope = "tasks:read", authorize = viewer)]
#[enact::action(get = "/teams/{team}/attachments/{attachment}")]
pub async fn download_attachment(
    cx: &Cx<Board>,
    /// The file's id.
    attachment: Id<Attachment>,
) -> Result<Download> {
    let file = sqlx::query_as("select name, content from attachments where id = $1");
    let file: Option<(String, Vec<u8>)> = file.bind(attachment).fetch_optional(cx.db()).await?;
    let (name, content) = file.ok_or_else(enact::Error::not_found)?;

    Ok(Download::new(&name, "application/octet-stream", content))
}
