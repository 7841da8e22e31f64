//! JSON-RPC batches. Protocol version 2025-03-26 requires a server to accept them, and later
//! versions removed them.

use http::HeaderMap;
use rmcp::model::{ErrorData, ProtocolVersion};
use serde_json::value::RawValue;

use super::message::{self, Message, reply};

/// The largest batch. There is a limit because all replies stay in memory until the last is ready.
const MAX_MESSAGES: usize = 50;

/// One element of a batch.
pub(super) enum Element<'a> {
    Request {
        id: &'a RawValue,
        text: &'a str,
    },
    /// The error reply to an element that cannot be run.
    Invalid(String),
}

/// Splits a batch into the elements that need a reply. Returns `None` if `text` is not a JSON
/// array.
pub(super) fn split<'a>(
    text: &'a str,
    headers: Option<&HeaderMap>,
) -> Option<Result<Vec<Element<'a>>, ErrorData>> {
    if !text.trim_ascii_start().starts_with('[') {
        return None;
    }
    let elements: Vec<&RawValue> = serde_json::from_str(text).ok()?;

    Some(
        check_batch(elements.len(), headers)
            .map(|()| elements.into_iter().filter_map(parse_element).collect()),
    )
}

/// Joins the replies to a batch into a JSON array. Returns `None` if there are no replies, as for a
/// batch that has only notifications.
pub(super) fn join(replies: &[String]) -> Option<String> {
    (!replies.is_empty()).then(|| format!("[{}]", replies.join(",")))
}

/// Checks that the request's protocol version has batches, and that the batch's length is allowed.
fn check_batch(length: usize, headers: Option<&HeaderMap>) -> Result<(), ErrorData> {
    // The header was introduced after 2025-03-26, so a request without it uses that version.
    let version = headers.map(message::version_header).transpose()?.flatten();
    if version.is_some_and(|version| version != ProtocolVersion::V_2025_03_26.as_str()) {
        let message = "Batches exist only in protocol 2025-03-26. Send one message at a time.";
        return Err(ErrorData::invalid_request(message, None));
    }

    if !(1..=MAX_MESSAGES).contains(&length) {
        let message = format!("A batch must have between 1 and {MAX_MESSAGES} messages.");
        return Err(ErrorData::invalid_request(message, None));
    }
    Ok(())
}

/// Parses one element of a batch. Returns `None` for a notification or a response, which needs no
/// reply.
fn parse_element(element: &RawValue) -> Option<Element<'_>> {
    let text = element.get();
    let message = match Message::parse(text) {
        Ok(message) => message,
        Err(error) => return Some(Element::Invalid(reply(None, Err(error)))),
    };

    let id = message.id?;
    if message.method? == "initialize" {
        let error = ErrorData::invalid_request("`initialize` cannot be part of a batch.", None);
        return Some(Element::Invalid(reply(Some(id), Err(error))));
    }
    Some(Element::Request { id, text })
}
