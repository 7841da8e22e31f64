//! A wrapper for request bodies that tells the connection when the app is waiting for the client.
//!
//! The app's own routes may read a body with no deadline. Without this wrapper, a client that never
//! sent its body could keep its connection open for ever.

use std::pin::Pin;
use std::task::{Context, Poll};

use axum::body::{Body, Bytes};
use http_body::{Body as HttpBody, Frame, SizeHint};

use super::socket::{AwaitedBody, RequestTracker};

/// A request body that counts as awaited for as long as a read of it is pending.
struct WatchedBody {
    body: Body,
    requests: RequestTracker,
    awaited: Option<AwaitedBody>,
}

/// Wraps `body` so that the connection's idle timeout applies while the app waits for more of it.
pub(super) fn watched(body: Body, requests: &RequestTracker) -> Body {
    if body.is_end_stream() {
        return body;
    }
    Body::new(WatchedBody { body, requests: requests.clone(), awaited: None })
}

impl HttpBody for WatchedBody {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let Self { body, requests, awaited } = self.get_mut();
        let frame = Pin::new(body).poll_frame(cx);
        if frame.is_pending() {
            awaited.get_or_insert_with(|| requests.await_a_body());
        } else {
            *awaited = None;
        }
        frame
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
