//! Parses URL-encoded and multipart forms as an action's input.

use std::convert::Infallible;

use bytes::Bytes;
use futures_util::stream;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::content_type::Charset;
use super::disposition::Disposition;
use crate::base::error::unreadable::Unreadable;
use crate::base::limits::Limits;
use crate::schema::input::Input;
use crate::schema::pairs::{Pairs, key_segments};
use crate::schema::upload::{self, Upload};
use crate::schema::{InputOrigin, json};

/// The approximate size of the boundary and the line breaks around one part of a multipart form.
const BYTES_FOR_A_PART: usize = 32;

/// Parses a URL-encoded form or a query string.
pub(crate) fn url_encoded(bytes: &[u8], limits: &Limits) -> Result<Input, Unreadable> {
    // A form cannot contain an unescaped line break, but a form that is sent from a file often ends
    // with one.
    let text = json::text(bytes)?.trim_ascii();
    if text.starts_with('{') {
        // This is JSON that was sent with curl's default media type.
        return Err(Unreadable::MediaType);
    }

    let decode = |text: &str| match percent_decode_str(&text.replace('+', " ")).decode_utf8() {
        Ok(decoded) => Ok(decoded.into_owned()),
        Err(_) => Err(Unreadable::NotUtf8),
    };

    let mut pairs = Pairs::new(limits);
    for pair in text.split('&').filter(|pair| !pair.is_empty()) {
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        pairs.insert(key_segments(&decode(key)?), normalize_line_breaks(&decode(value)?))?;
    }
    Ok(Input::new(pairs.fields, InputOrigin::Pairs))
}

/// Parses a multipart form. Files count against [`Limits::upload_bytes`], and everything else
/// counts against [`Limits::body_bytes`].
pub(super) async fn multipart(
    body: Bytes,
    boundary: &str,
    charset: Charset,
    limits: &Limits,
) -> Result<Input, Unreadable> {
    let mut parts = multer::Multipart::new(stream::iter([Ok::<_, Infallible>(body)]), boundary);
    let mut pairs = Pairs::new(limits);
    let mut uploads = Vec::new();
    let (mut text_bytes, mut file_bytes) = (0, 0);

    while let Some(part) = parts.next_field().await.map_err(|_| Unreadable::Multipart)? {
        // Some clients label every part as ISO-8859-1 and send UTF-8. A part's label can therefore
        // allow UTF-8 in a form that is restricted to ASCII, but cannot add that restriction.
        let is_labelled_utf8 = Charset::labelled_in(part.headers()) == Some(Charset::Utf8);
        let charset = if is_labelled_utf8 { Charset::Utf8 } else { charset };
        let content_type = part.content_type().map(ToString::to_string);

        // The headers count as text, because they contain the field's name and the file's name and
        // type.
        let header_bytes: usize = part.headers().values().map(|value| value.len()).sum();
        text_bytes += BYTES_FOR_A_PART + header_bytes;
        if text_bytes > limits.body_bytes {
            return Err(Unreadable::TooLarge { limit: limits.body_bytes });
        }

        let Disposition { name: key, file_name } = Disposition::of(part.headers())?;
        let content = part.bytes().await.map_err(|_| Unreadable::Multipart)?;
        let value = match file_name {
            None => {
                text_bytes += content.len();
                charset.check_text(&content)?;
                normalize_line_breaks(json::text(&content)?)
            }
            // A browser sends this for a file input that was left empty.
            Some(name) if name.is_empty() && content.is_empty() => Value::Null,
            Some(name) => {
                file_bytes += content.len();
                uploads.push(Upload::new(&name, content_type, content));
                upload::placeholder(uploads.len() - 1)
            }
        };

        if text_bytes > limits.body_bytes {
            return Err(Unreadable::TooLarge { limit: limits.body_bytes });
        }
        if file_bytes > limits.upload_bytes {
            return Err(Unreadable::UploadTooLarge { limit: limits.upload_bytes });
        }

        if !value.is_null() {
            pairs.insert(key_segments(&key), value)?;
        }
    }

    Ok(Input::new(pairs.fields, InputOrigin::Pairs).with_uploads(uploads))
}

/// Converts a field's text to a JSON string, with each CRLF replaced by a line feed.
///
/// A form sends each line break as CRLF. That would count as two characters against a length limit,
/// and would differ from the same text sent as JSON.
fn normalize_line_breaks(text: &str) -> Value {
    text.replace("\r\n", "\n").into()
}
