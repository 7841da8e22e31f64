//! Checks the files that arrive with a user's message.
//!
//! A file's type is decided by its content. Browsers go by the file's name, so they report no type
//! for a Markdown file and Excel's for a CSV file, and a provider rejects an image that is labelled
//! wrongly.

use data_url::DataUrl;
use serde::Serialize;

use super::request::SentFile;
use crate::base::error::call_error::ErrorCause;
use crate::base::error::refusal::Refusal;
use crate::base::error::unreadable::Unreadable;
use crate::base::error::{Error, Result};
use crate::base::limits::Limits;
use crate::base::text::control_characters::plain;
use crate::base::text::shorten::shortened;
use crate::base::translations::sentence::Sentence;
use crate::schema::upload::{Upload, plain_file_name};
use crate::surfaces::agent::attachments::{AttachedFile, MAX_BYTES_IN_A_PROMPT, MEDIA_TYPES};
use crate::surfaces::agent::model::DynModel;

const MAX_FILES_IN_A_MESSAGE: usize = 5;
const MAX_FILES_IN_A_CONVERSATION: usize = 100;
const MAX_FILE_BYTES: usize = 5 << 20;
const MAX_NAME_CHARACTERS: usize = 255;

/// Stands for every kind of text file, which any model can read.
const ANY_TEXT: &str = "text/*";
/// The types that a text file keeps. Any other text file becomes `text/plain`.
const TEXT_TYPES: [&str; 4] =
    ["text/csv", "text/tab-separated-values", "text/markdown", "application/json"];

/// What a user can attach to one message. A transcript reports this to the page.
#[derive(Serialize)]
pub(super) struct AttachmentRules {
    media_types: Vec<&'static str>,
    max_files: usize,
    max_file_bytes: usize,
    max_total_bytes: usize,
}

/// The files of a message that has passed the checks.
#[derive(Default)]
pub(super) struct CheckedFiles {
    /// Every file of the message, in order.
    pub(super) attached: Vec<AttachedFile>,
    /// The files that have yet to be stored, each with its id.
    pub(super) added: Vec<(String, Upload)>,
    /// The ids of the files that the user has removed by editing the message.
    pub(super) removed: Vec<String>,
}

impl AttachmentRules {
    pub(super) fn new(model: &dyn DynModel, limits: &Limits) -> Self {
        let accepted = MEDIA_TYPES.into_iter().filter(|media_type| model.accepts(media_type));
        let max_total_bytes = max_total_bytes(limits);
        Self {
            media_types: accepted.chain([ANY_TEXT]).collect(),
            max_files: MAX_FILES_IN_A_MESSAGE,
            max_file_bytes: MAX_FILE_BYTES.min(max_total_bytes),
            max_total_bytes,
        }
    }

    /// Checks the `sent` files of a message. `replaced` has the files of the message that it
    /// replaces, if it replaces one.
    pub(super) fn check(
        &self,
        sent: &[SentFile],
        mut replaced: Vec<Upload>,
    ) -> Result<CheckedFiles> {
        if sent.len() > self.max_files {
            return Err(too_many("message", self.max_files));
        }

        let mut checked = CheckedFiles::default();
        for file in sent {
            let is_linked =
                |stored: &Upload| stored.reference().is_some_and(|id| file.links_to(id));
            let upload = match replaced.iter().find(|stored| is_linked(stored)) {
                Some(stored) => stored.clone(),
                None => self.read(file)?,
            };

            // A file that is sent again keeps its id, so that a call which repeats one with that
            // file is recognized as a repeat.
            let is_same = |stored: &Upload| {
                stored.name() == upload.name() && stored.bytes() == upload.bytes()
            };
            let kept = replaced.iter().position(is_same).map(|index| replaced.remove(index));

            let attached = AttachedFile::new(kept.as_ref().unwrap_or(&upload))?;
            if kept.is_none() {
                checked.added.push((attached.id.clone(), upload));
            }
            checked.attached.push(attached);
        }

        if checked.attached.iter().map(|file| file.size).sum::<usize>() > self.max_total_bytes {
            let too_large = Unreadable::UploadTooLarge { limit: self.max_total_bytes };
            return Err(ErrorCause::Unreadable(too_large).into());
        }

        let removed = replaced.iter().filter_map(Upload::reference).map(str::to_owned).collect();
        Ok(CheckedFiles { removed, ..checked })
    }

    /// Decodes a file from its `data:` URL, and checks its size and its type. No other kind of URL
    /// is ever fetched.
    fn read(&self, file: &SentFile) -> Result<Upload> {
        let name = shortened(&plain(&plain_file_name(&file.name)), MAX_NAME_CHARACTERS);
        let about = |message_id| Sentence::built_in(message_id).with("name", &name);

        let decoded = DataUrl::process(&file.url).ok().and_then(|url| url.decode_to_vec().ok());
        let Some((bytes, _)) = decoded else {
            return Err(refusal(about("enact-attachment-unreadable"), 422));
        };
        if bytes.len() > self.max_file_bytes {
            let too_large = about("enact-attachment-too-large").with("limit", self.max_file_bytes);
            return Err(refusal(too_large, 413));
        }

        let declared =
            file.media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
        let media_type = match media_type_of(&declared, &bytes) {
            Some(found) => self.media_types.contains(&found).then_some(found),
            None => text_type(&declared, &bytes),
        };
        let Some(media_type) = media_type else {
            let names =
                self.media_types.iter().filter(|it| **it != ANY_TEXT).map(|it| short_name(it));
            let types = names.chain(["UTF-8".to_owned()]).collect::<Vec<_>>().join(", ");
            return Err(refusal(about("enact-attachment-type").with("types", types), 415));
        };
        Ok(Upload::new(&name, Some(media_type.to_owned()), bytes.into()))
    }
}

impl CheckedFiles {
    /// Fails if the message would give a conversation that has `stored` files too many.
    pub(super) fn check_room(&self, stored: usize) -> Result<()> {
        match stored + self.added.len() > MAX_FILES_IN_A_CONVERSATION + self.removed.len() {
            true => Err(too_many("conversation", MAX_FILES_IN_A_CONVERSATION)),
            false => Ok(()),
        }
    }
}

/// Returns the greatest total size of the files in one message.
pub(super) fn max_total_bytes(limits: &Limits) -> usize {
    limits.upload_bytes.min(MAX_BYTES_IN_A_PROMPT)
}

/// Recognizes one of the [`MEDIA_TYPES`] by the signature with which its files begin.
fn media_type_of(declared: &str, bytes: &[u8]) -> Option<&'static str> {
    // PDF readers allow other bytes before the signature, and some programs write a few.
    let has_late_pdf_signature = || bytes.windows(5).take(1_024).any(|it| it == b"%PDF-");

    Some(match bytes {
        _ if bytes.starts_with(b"\x89PNG\r\n\x1a\n") => "image/png",
        _ if bytes.starts_with(b"\xff\xd8\xff") => "image/jpeg",
        _ if bytes.starts_with(b"GIF87a") || bytes.starts_with(b"GIF89a") => "image/gif",
        _ if bytes.starts_with(b"RIFF") && bytes.get(8..12) == Some(b"WEBP") => "image/webp",
        _ if bytes.starts_with(b"%PDF-") => "application/pdf",
        _ if declared == "application/pdf" && has_late_pdf_signature() => "application/pdf",
        _ => return None,
    })
}

/// Returns the media type of a text file, or `None` if the file is not text or claims to be an
/// image or a PDF. Text is UTF-8, unless it begins with the byte-order mark of UTF-16.
fn text_type(declared: &str, bytes: &[u8]) -> Option<&'static str> {
    if declared.starts_with("image/") || declared == "application/pdf" {
        return None;
    }

    let (text, _, has_errors) = encoding_rs::UTF_8.decode(bytes);
    let known = TEXT_TYPES.into_iter().find(|media_type| *media_type == declared);
    (!has_errors && !text.contains('\0')).then_some(known.unwrap_or("text/plain"))
}

/// Returns the name by which people know a media type, such as `PNG`.
fn short_name(media_type: &str) -> String {
    media_type.rsplit('/').next().unwrap_or_default().to_uppercase()
}

fn too_many(place: &str, limit: usize) -> Error {
    let sentence = Sentence::built_in("enact-too-many-attachments");
    refusal(sentence.with("place", place).with("limit", limit), 422)
}

fn refusal(sentence: Sentence, status: u16) -> Error {
    Refusal::of(sentence).status(status).into()
}
