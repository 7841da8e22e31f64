//! A request's body, within the limits, and the input that it holds.

use axum::body::Body;
use bytes::Bytes;
use http::request::Parts;
use http::{HeaderMap, header};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use mime::Mime;

use super::form;
use crate::schema::input::Input;
use crate::schema::{Dialect, json};
use crate::words::limits::Limits;
use crate::words::unreadable::Unreadable;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Json,
    UrlEncoded,
    Multipart { boundary: String },
    Other,
}

impl Format {
    pub(crate) fn of(headers: &HeaderMap) -> Self {
        let media =
            headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok()?.parse().ok());
        let Some::<Mime>(media) = media else { return Self::Other };
        let in_utf8 = media
            .get_param(mime::CHARSET)
            .is_none_or(|it| it == "utf-8" || it == "utf8" || it == "us-ascii");
        let compressed =
            headers.get(header::CONTENT_ENCODING).is_some_and(|coding| coding != "identity");
        match (media.type_(), media.subtype()) {
            _ if !in_utf8 || compressed => Self::Other,
            (mime::APPLICATION, name)
                if name == mime::JSON || media.suffix() == Some(mime::JSON) =>
            {
                Self::Json
            }
            (mime::APPLICATION, mime::WWW_FORM_URLENCODED) => Self::UrlEncoded,
            (mime::MULTIPART, mime::FORM_DATA) => Self::Multipart {
                boundary: media
                    .get_param(mime::BOUNDARY)
                    .map(|it| it.to_string())
                    .unwrap_or_default(),
            },
            _ => Self::Other,
        }
    }

    pub(super) fn is_a_form(&self) -> bool {
        matches!(self, Self::UrlEncoded | Self::Multipart { .. })
    }
}

/// The whole body. One that is too large is refused as soon as that is known.
pub(crate) async fn receive(
    body: Body,
    format: &Format,
    limits: &Limits,
) -> Result<Bytes, Unreadable> {
    let (most, too_large) = match format {
        Format::Multipart { .. } => {
            let limit = limits.upload_bytes;
            (limit.saturating_add(limits.body_bytes), Unreadable::UploadTooLarge { limit })
        }
        _ => (limits.body_bytes, Unreadable::TooLarge { limit: limits.body_bytes }),
    };
    if axum::body::HttpBody::size_hint(&body).lower() > most as u64 {
        return Err(too_large);
    }
    match tokio::time::timeout(limits.body_time, Limited::new(body, most).collect()).await {
        Ok(Ok(whole)) => Ok(whole.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large),
        Ok(Err(_)) => Err(Unreadable::Interrupted),
        Err(_) => Err(Unreadable::TooSlow { seconds: limits.body_time.as_secs() }),
    }
}

pub(super) async fn input(
    request: &Parts,
    format: &Format,
    body: Bytes,
    limits: &Limits,
) -> Result<Input, Unreadable> {
    match format {
        _ if request.method.is_safe() => {
            form::url_encoded(request.uri.query().unwrap_or("").as_bytes(), limits)
        }
        Format::Json => Ok(Input::new(json::fields(&body, limits)?, Dialect::Json)),
        _ if body.is_empty() => Ok(Input::new(Default::default(), Dialect::Json)),
        Format::UrlEncoded => form::url_encoded(&body, limits),
        Format::Multipart { boundary } => form::multipart(body, boundary, limits).await,
        Format::Other => Err(Unreadable::MediaType),
    }
}
