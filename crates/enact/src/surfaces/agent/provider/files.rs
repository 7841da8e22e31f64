//! Encodes an attached image or PDF for a request.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::schema::upload::Upload;

pub(super) fn media_type(file: &Upload) -> &str {
    file.content_type().unwrap_or_default()
}

pub(super) fn is_an_image(file: &Upload) -> bool {
    media_type(file).starts_with("image/")
}

pub(super) fn base64(file: &Upload) -> String {
    BASE64_STANDARD.encode(file.bytes())
}

pub(super) fn data_url(file: &Upload) -> String {
    format!("data:{};base64,{}", media_type(file), base64(file))
}

/// Returns a name for a PDF. The user's own name for it is in the message's text, and may lack the
/// extension by which OpenAI recognizes the type.
pub(super) fn pdf_name(file: &Upload) -> String {
    format!("{}.pdf", file.reference().unwrap_or("file"))
}
