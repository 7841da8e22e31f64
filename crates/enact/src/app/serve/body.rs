//! A request's body, which tells its connection when the app is waiting for the client.
//!
//! The app's own routes may read a body with no deadline. A client that never sent one would then keep
//! its connection for ever.

use std::pin::Pin;
use std::task::{Context, Poll};

use axum::body::{Body, Bytes};
use http_body::{Body as HttpBody, Frame, SizeHint};

use super::socket::{AwaitedBody, Requests};

struct Watched {
    body: Body,
    requests: Requests,
    awaited: Option<AwaitedBody>,
}

pub(super) fn watched(body: Body, requests: &Requests) -> Body {
    if body.is_end_stream() {
        return body;
    }
    Body::new(Watched { body, requests: requests.clone(), awaited: None })
}

impl HttpBody for Watched {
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
