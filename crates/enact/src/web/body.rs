//! A request's body, within the limits, and the input that it holds.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use http::request::Parts;
use http_body_util::{BodyExt, LengthLimitError};
use tokio::time::{Instant, timeout, timeout_at};

use super::content_type::Charset;
pub(crate) use super::content_type::Format;
use super::form;
use super::request_memory::RequestMemory;
use crate::base::error::call_error::Rejection;
use crate::base::error::unreadable::Unreadable;
use crate::base::limits::{LONGEST_TIME, Limits};
use crate::core::fair_semaphore::Permit;
use crate::core::pipeline::ParseInput;
use crate::schema::input::Input;
use crate::schema::{InputOrigin, json};

/// A body up to this size costs about as much as its connection does. It is read without a look at
/// who sent it, and is not counted against [`Limits::request_memory`].
const SMALL_BODY: usize = 16 << 10;

/// How often a body that holds shared memory is checked for keeping pace.
const PACE_INTERVAL: Duration = Duration::from_secs(5);

/// About what an object or a list takes once it is parsed, and what each further member takes.
const BYTES_FOR_A_CONTAINER: usize = 400;
const BYTES_FOR_A_MEMBER: usize = 120;

/// A body that has not been read yet.
pub(crate) struct Incoming {
    body: Body,
    read: Vec<u8>,
    /// The size past which it is refused, and the cause to name then.
    limit: (usize, Unreadable),
    is_multipart: bool,
}

/// A body that has been read, and the memory that is set aside for it.
pub(crate) struct Buffered {
    pub(crate) bytes: Result<Bytes, Unreadable>,
    pub(crate) memory: Vec<Permit>,
}

impl Incoming {
    pub(crate) fn new(body: Body, format: &Format, limits: &Limits) -> Self {
        let is_multipart = matches!(format, Format::Multipart { .. });
        let limit = match is_multipart {
            true => {
                let limit = limits.upload_bytes;
                (limit.saturating_add(limits.body_bytes), Unreadable::UploadTooLarge { limit })
            }
            false => (limits.body_bytes, Unreadable::TooLarge { limit: limits.body_bytes }),
        };
        Self { body, read: Vec::new(), limit, is_multipart }
    }

    /// Whether the request says that its body is small. One that does not say can be of any size.
    pub(crate) fn is_small(&self) -> bool {
        self.body.is_end_stream() || self.declared_size().is_some_and(|size| size <= SMALL_BODY)
    }

    /// The whole body, for a route whose own limit is small.
    pub(crate) async fn receive(mut self, limits: &Limits) -> Result<Bytes, Unreadable> {
        self.read_past(usize::MAX, deadline(limits), limits).await?;
        Ok(self.read.into())
    }

    /// The whole body. Beyond its first bytes, it is read only once `owner` has memory for all of it.
    pub(crate) async fn receive_within(
        mut self,
        memory: &RequestMemory,
        owner: &str,
        limits: &Limits,
    ) -> Result<Buffered, Rejection> {
        let size = self.declared_size().unwrap_or(self.limit.0).min(self.limit.0);
        let (mut permits, mut deadline) = (Vec::new(), deadline(limits));
        let mut has_ended = self.read_past(SMALL_BODY, deadline, limits).await;
        if has_ended == Ok(false) {
            let waiting_since = Instant::now();
            let permit = timeout(limits.body_time, memory.for_a_body(owner, size)).await;
            let permit = permit.ok().flatten().ok_or(Rejection::Overloaded)?;
            // That wait was not the sender's fault.
            deadline += waiting_since.elapsed();

            self.read.reserve_exact(size.saturating_sub(self.read.len()));
            let is_blocking_others = || memory.is_blocking_others(&permit);
            has_ended =
                self.read_at_pace(size, is_blocking_others, deadline, limits).await.map(|()| true);
            self.read.shrink_to_fit();
            permits.push(permit);
        }
        if has_ended.is_ok() && !permits.is_empty() {
            let parsed_size = self.parsed_size(limits);
            let permit = timeout(limits.body_time, memory.for_its_input(owner, parsed_size)).await;
            permits.push(permit.ok().flatten().ok_or(Rejection::Overloaded)?);
        }
        Ok(Buffered { bytes: has_ended.map(|_| self.read.into()), memory: permits })
    }

    fn declared_size(&self) -> Option<usize> {
        self.body.size_hint().upper()?.try_into().ok()
    }

    /// Reads the rest of a body for which `size` bytes have been set aside. While other requests wait
    /// for that memory, the sender must keep a pace that would fill it within [`Limits::body_time`].
    async fn read_at_pace(
        &mut self,
        size: usize,
        is_blocking_others: impl Fn() -> bool,
        deadline: Instant,
        limits: &Limits,
    ) -> Result<(), Unreadable> {
        let intervals = limits.body_time.div_duration_f64(PACE_INTERVAL);
        let due_in_each = (size as f64 / intervals) as usize;
        loop {
            let before = self.read.len();
            let reading = self.read_past(usize::MAX, deadline, limits);
            if let Ok(ended) = timeout(PACE_INTERVAL, reading).await {
                return ended.map(drop);
            }
            if self.read.len() - before < due_in_each && is_blocking_others() {
                return Err(too_slow(limits));
            }
        }
    }

    /// Reads until it has more than `enough` bytes, and says whether the body ended before that. One
    /// that is too large is refused as soon as that is known.
    async fn read_past(
        &mut self,
        enough: usize,
        deadline: Instant,
        limits: &Limits,
    ) -> Result<bool, Unreadable> {
        let (most, too_large) = self.limit.clone();
        while self.read.len() <= enough {
            if self.body.size_hint().lower() > (most - self.read.len()) as u64 {
                return Err(too_large);
            }
            let data = match timeout_at(deadline, self.body.frame()).await {
                Ok(None) => return Ok(true),
                Ok(Some(Ok(frame))) => frame.into_data().unwrap_or_default(),
                Ok(Some(Err(error))) => {
                    // A layer of the app's can have a limit of its own.
                    let is_too_large = error.into_inner().is::<LengthLimitError>();
                    return Err(if is_too_large { too_large } else { Unreadable::Interrupted });
                }
                Err(_) => return Err(too_slow(limits)),
            };
            if data.len() > most - self.read.len() {
                return Err(too_large);
            }
            self.read.extend_from_slice(&data);
        }
        Ok(false)
    }

    /// An estimate from above. A few bytes of JSON or of a form can make a whole object.
    fn parsed_size(&self, limits: &Limits) -> usize {
        let structure = match self.is_multipart {
            true => limits.form_keys.min(self.read.len() / 3).saturating_mul(BYTES_FOR_A_MEMBER),
            false => (self.read.iter())
                .map(|byte| match byte {
                    b'{' | b'[' => BYTES_FOR_A_CONTAINER,
                    b',' | b'&' => BYTES_FOR_A_MEMBER,
                    _ => 0,
                })
                .sum(),
        };
        structure.saturating_add(self.read.len())
    }
}

/// When a body that begins now must have arrived.
fn deadline(limits: &Limits) -> Instant {
    Instant::now() + limits.body_time.min(LONGEST_TIME)
}

fn too_slow(limits: &Limits) -> Unreadable {
    Unreadable::TooSlow { seconds: limits.body_time.as_secs() }
}

/// The input in a form's body.
pub(super) async fn form_input(
    format: &Format,
    charset: Charset,
    body: Bytes,
    limits: &Limits,
) -> Result<Input, Unreadable> {
    match format {
        Format::Multipart { boundary } if !body.is_empty() => {
            form::multipart(body, boundary, charset, limits).await
        }
        _ => {
            charset.check_form(&body)?;
            form::url_encoded(&body, limits)
        }
    }
}

/// The input in any other body, which is parsed only when it is asked for.
pub(super) fn json_input(
    format: &Format,
    charset: Charset,
    body: Result<Bytes, Unreadable>,
) -> ParseInput {
    let is_json = *format == Format::Json;
    Box::new(move |limits| match body? {
        body if is_json || body.is_empty() => {
            charset.check_text(&body)?;
            Ok(Input::new(json::fields(&body, limits)?, InputOrigin::Json))
        }
        _ => Err(Unreadable::MediaType),
    })
}

/// The input of a body together with that of the query string, whatever the request's method.
pub(crate) fn with_the_query(body: ParseInput, request: &Parts) -> ParseInput {
    let Some(query) = request.uri.query().map(str::to_owned) else { return body };
    Box::new(move |limits| {
        body(limits)?.with_query(form::url_encoded(query.as_bytes(), limits)?.fields)
    })
}
