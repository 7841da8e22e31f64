//! URL-encoded and multipart forms as input.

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
use crate::schema::pairs::{Pairs, bracketed};
use crate::schema::upload::{self, Upload};
use crate::schema::{InputOrigin, json};

/// About the size of a part's boundary and line breaks.
const BYTES_FOR_A_PART: usize = 32;

pub(crate) fn url_encoded(bytes: &[u8], limits: &Limits) -> Result<Input, Unreadable> {
    // A form has no bare line break, but a file that holds one often ends with it.
    let text = json::text(bytes)?.trim_ascii();
    if text.starts_with('{') {
        // JSON, sent with the media type that curl assumes.
        return Err(Unreadable::MediaType);
    }
    let decode = |text: &str| match percent_decode_str(&text.replace('+', " ")).decode_utf8() {
        Ok(decoded) => Ok(decoded.into_owned()),
        Err(_) => Err(Unreadable::NotUtf8),
    };
    let mut pairs = Pairs::new(limits);
    for pair in text.split('&').filter(|pair| !pair.is_empty()) {
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        pairs.insert(bracketed(&decode(key)?), typed(&decode(value)?))?;
    }
    Ok(Input::new(pairs.fields, InputOrigin::Pairs))
}

pub(super) async fn multipart(
    body: Bytes,
    boundary: &str,
    charset: Charset,
    limits: &Limits,
) -> Result<Input, Unreadable> {
    let mut parts = multer::Multipart::new(stream::iter([Ok::<_, Infallible>(body)]), boundary);
    let (mut pairs, mut uploads) = (Pairs::new(limits), Vec::new());
    let (mut text_bytes, mut file_bytes) = (0, 0);
    while let Some(part) = parts.next_field().await.map_err(|_| Unreadable::Multipart)? {
        // Some clients label every part as ISO-8859-1 and send UTF-8, so a part's own label can
        // only lift the form's restriction.
        let is_labelled_utf8 = Charset::labelled_in(part.headers()) == Some(Charset::Utf8);
        let charset = if is_labelled_utf8 { Charset::Utf8 } else { charset };
        let content_type = part.content_type().map(ToString::to_string);
        // The key, the file's name and its type are all in these.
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
                typed(json::text(&content)?)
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
            pairs.insert(bracketed(&key), value)?;
        }
    }
    Ok(Input::new(pairs.fields, InputOrigin::Pairs).with_uploads(uploads))
}

/// The text as it was typed. A form sends each line break as CRLF, which would count twice against
/// a length, and differ from the same text sent as JSON.
fn typed(text: &str) -> Value {
    text.replace("\r\n", "\n").into()
}
