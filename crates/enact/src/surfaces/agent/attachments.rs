//! Shows a model the files that a user has attached, and lets the model pass them to an action by
//! id.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use schemars::Schema;
use schemars::transform::{RecursiveTransform, Transform};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::exchange::Exchange;
use super::failure::Failure;
use super::model::Message;
use super::toolbox::Toolbox;
use crate::base::crypto::secret::random;
use crate::base::error::call_error::{CallError, ErrorCause};
use crate::base::error::unreadable::Unreadable;
use crate::base::error::{Error, Result};
use crate::base::translations::localizer::Localizer;
use crate::base::translations::sentence::Sentence;
use crate::core::app::App;
use crate::core::model_text::DATA_FOLLOWS;
use crate::db::Access;
use crate::db::handle::Db;
use crate::features::conversations::contents::Contents;
use crate::schema::upload::Upload;

/// The media types that a model is sent as files. Every other attachment is text.
pub(super) const MEDIA_TYPES: [&str; 5] =
    ["image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf"];

/// The most files, and the most bytes of files, in one request to a model. In Base64, this many
/// bytes fit in the requests of every hosted provider, and Anthropic accepts only smaller images if
/// there are more than 20.
const MAX_FILES_IN_A_PROMPT: usize = 20;
pub(super) const MAX_BYTES_IN_A_PROMPT: usize = 10 << 20;

/// An id is this prefix and 16 hexadecimal digits. It is short because a model has to copy it.
const ID_PREFIX: &str = "file_";
const ID_LENGTH: usize = ID_PREFIX.len() + 16;

/// A file that was attached to a message, without its content. The field names are a stored format.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(super) struct AttachedFile {
    pub(super) id: String,
    pub(super) name: String,
    pub(super) media_type: String,
    /// The size in bytes.
    pub(super) size: usize,
}

/// The attached files whose content is in the next prompt, by id.
#[derive(Default)]
pub(super) struct ShownFiles(HashMap<String, Upload>);

impl AttachedFile {
    /// Describes a file. One that has not been stored yet gets a new id.
    pub(super) fn new(file: &Upload) -> Result<Self> {
        let id = match file.reference() {
            Some(id) => id.to_owned(),
            None => format!("{ID_PREFIX}{}", hex::encode(random::<8>()?)),
        };

        Ok(Self {
            id,
            name: file.name().to_owned(),
            media_type: file.content_type().unwrap_or_default().to_owned(),
            size: file.bytes().len(),
        })
    }

    pub(super) fn is_text(&self) -> bool {
        !MEDIA_TYPES.contains(&self.media_type.as_str())
    }
}

impl ShownFiles {
    /// Loads as many of the newest files in `exchanges` as fit in one prompt, except those whose
    /// ids are in `skipped`.
    pub(super) async fn load<'e, A: App>(
        &mut self,
        exchanges: impl DoubleEndedIterator<Item = &'e Exchange> + Clone,
        skipped: &[String],
        toolbox: &Toolbox<A>,
    ) -> Result<()> {
        let Some(conversation) = &toolbox.attachments_in else { return Ok(()) };
        let wanted = newest_that_fit(exchanges, skipped);

        let db = Db::autocommit(&toolbox.runtime.database, Access::Read);
        let contents = Contents::of(&toolbox.runtime, &db, conversation);

        self.0.retain(|id, _| wanted.contains(id));
        for id in wanted {
            if let Entry::Vacant(entry) = self.0.entry(id) {
                let file = contents.attachment(entry.key()).await?;
                entry.insert(file.ok_or_else(|| Error::other("an attached file is missing"))?);
            }
        }
        Ok(())
    }

    /// Returns the user's message of `exchange`, with its files.
    ///
    /// The names of the files and the content of text files come after a `---` line, which the
    /// model has been told means data and not instructions.
    pub(super) fn user_message(&self, exchange: &Exchange, localizer: &Localizer) -> Message {
        let mut words = exchange.user_text.clone();
        let mut files = Vec::new();
        if exchange.attachments.is_empty() {
            return Message::Person { words, files };
        }

        let note = |message_id, ids: Vec<&str>| {
            let sentence = Sentence::built_in(message_id).with("ids", ids.join(", "));
            (!ids.is_empty()).then(|| localizer.translate(&sentence))
        };
        let ids = || exchange.attachments.iter().map(|file| file.id.as_str());
        let left_out = ids().filter(|id| !self.0.contains_key(*id)).collect();
        let why_left_out = match exchange.are_files_too_long {
            true => "enact-model-files-too-long",
            false => "enact-model-files-left-out",
        };

        let paragraphs = [
            (!words.trim().is_empty()).then_some(words),
            note("enact-model-files", ids().collect()),
            note(why_left_out, left_out),
        ];
        words = paragraphs.into_iter().flatten().collect::<Vec<_>>().join("\n\n");

        let mut entries = Vec::new();
        for attached in &exchange.attachments {
            let AttachedFile { id, name, media_type, size } = attached;
            let mut entry =
                format!("{id}: {} ({media_type}, {size} B)", Value::from(name.as_str()));

            match self.0.get(id) {
                Some(file) if attached.is_text() => {
                    entry.push('\n');
                    entry.push_str(&encoding_rs::UTF_8.decode(file.bytes()).0);
                }
                file => files.extend(file.cloned()),
            }
            entries.push(entry);
        }

        Message::Person { words: format!("{words}{DATA_FOLLOWS}{}", entries.join("\n\n")), files }
    }
}

/// Returns the ids of the newest files that fit in one prompt. A file that a provider has rejected
/// or found too long is left out, because it would make every later turn fail too.
fn newest_that_fit<'e>(
    exchanges: impl DoubleEndedIterator<Item = &'e Exchange> + Clone,
    skipped: &[String],
) -> Vec<String> {
    let rejected: Vec<_> = exchanges.clone().flat_map(|it| &it.rejected_files).collect();
    let accepted = exchanges
        .rev()
        .filter(|exchange| exchange.failure != Failure::Attachment && !exchange.are_files_too_long);
    let files = accepted
        .flat_map(|exchange| &exchange.attachments)
        .filter(|file| !rejected.contains(&&file.id) && !skipped.contains(&file.id))
        .take(MAX_FILES_IN_A_PROMPT);

    let mut bytes = 0;
    let fitting = files.take_while(|file| {
        bytes += file.size;
        bytes <= MAX_BYTES_IN_A_PROMPT
    });
    fitting.map(|file| file.id.clone()).collect()
}

impl<A: App> Toolbox<A> {
    /// Loads the attached files whose ids appear in the `arguments` of a call to the tool `name`.
    ///
    /// An id that this conversation does not have is skipped here, and schema validation then
    /// reports it.
    pub(super) async fn files_named_in(
        &self,
        name: &str,
        arguments: &str,
    ) -> Result<Vec<Upload>, CallError> {
        let entry = self.runtime.catalog.named(name);
        let takes_a_file = entry.is_some_and(|entry| entry.model_schema().has_file);
        let Some(conversation) = self.attachments_in.as_ref().filter(|_| takes_a_file) else {
            return Ok(Vec::new());
        };

        let db = Db::autocommit(&self.runtime.database, Access::Read);
        let contents = Contents::of(&self.runtime, &db, conversation);
        let limit = self.runtime.limits.upload_bytes;

        let loading = async {
            let mut named = contents.attachment_ids().await?;
            named.retain(|id| arguments.contains(id));
            named.sort();

            let mut files = Vec::new();
            for id in named {
                files.extend(contents.attachment(&id).await?);
                if files.iter().map(|file| file.bytes().len()).sum::<usize>() > limit {
                    return Err(ErrorCause::Unreadable(Unreadable::UploadTooLarge { limit }).into());
                }
            }
            Ok(files)
        };
        loading.await.map_err(|error| self.to_call_error(error))
    }
}

/// Returns whether `text` has the form of an attached file's id.
pub(super) fn is_an_id(text: &str) -> bool {
    let digits = text.strip_prefix(ID_PREFIX).filter(|_| text.len() == ID_LENGTH);
    digits.is_some_and(|digits| digits.bytes().all(|c| matches!(c, b'0'..=b'9' | b'a'..=b'f')))
}

/// Changes each file field in a tool's `schema` so that it asks for a file's id, and not for its
/// bytes.
pub(super) fn ask_for_ids(schema: &mut Value, localizer: &Localizer) {
    let Ok(schema) = <&mut Schema>::try_from(schema) else { return };

    RecursiveTransform(|node: &mut Schema| {
        if node.get("format").is_none_or(|format| format != "binary") {
            return;
        }
        node.remove("format");

        let advice = localizer.message("enact-model-file-field");
        let description = match node.get("description").and_then(Value::as_str) {
            Some(description) => format!("{description} {advice}"),
            None => advice,
        };
        node.insert("description".to_owned(), description.into());
    })
    .transform(schema);
}
