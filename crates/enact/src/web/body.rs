//! Reads a request's body within the app's size, time and memory limits, and parses it as input.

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

/// The size of the largest body that counts as small, in bytes.
///
/// A body of this size costs about as much memory as its connection does. If the request declares
/// such a size, Enact reads the body right after authentication, without first checking that the
/// caller may run the action. The body does not count against [`Limits::request_memory`].
const SMALL_BODY: usize = 16 << 10;

/// How often Enact checks that a body with reserved memory is arriving fast enough.
const PACE_INTERVAL: Duration = Duration::from_secs(5);

/// The approximate memory that an object or a list takes once it is parsed.
const BYTES_FOR_A_CONTAINER: usize = 400;
/// The approximate memory that each further member of an object or a list takes once it is parsed.
const BYTES_FOR_A_MEMBER: usize = 120;

/// A body that has not been read yet.
pub(crate) struct UnreadBody {
    body: Body,
    /// The bytes that have been read so far.
    read: Vec<u8>,
    /// The largest allowed size in bytes, and the error for a body that is larger.
    limit: (usize, Unreadable),
    is_multipart: bool,
}

/// A body that has been read, and the memory that is reserved for that body.
pub(crate) struct BufferedBody {
    pub(crate) bytes: Result<Bytes, Unreadable>,
    pub(crate) memory: Vec<Permit>,
}

impl UnreadBody {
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

    /// Makes room in a JSON body for `file_bytes` of files in Base64. Returns the body's new size
    /// limit.
    pub(crate) fn allow_inline_files(&mut self, file_bytes: usize, limits: &Limits) -> usize {
        let limit = limits.body_bytes.saturating_add(file_bytes.div_ceil(3).saturating_mul(4));
        self.limit = (limit, Unreadable::UploadTooLarge { limit: file_bytes });
        limit
    }

    /// Returns whether the request declares a body of at most [`SMALL_BODY`] bytes. A body with no
    /// declared size is not small, because it could have any size.
    pub(crate) fn is_small(&self) -> bool {
        self.body.is_end_stream() || self.declared_size().is_some_and(|size| size <= SMALL_BODY)
    }

    /// Reads the whole body without reserving memory. Use this only on a route whose own size limit
    /// is small.
    pub(crate) async fn receive(mut self, limits: &Limits) -> Result<Bytes, Unreadable> {
        self.read_past(usize::MAX, deadline(limits), limits).await?;
        Ok(self.read.into())
    }

    /// Reads the whole body, and reserves memory for it from the share of `owner`.
    ///
    /// The first [`SMALL_BODY`] bytes need no reservation. The rest is read only once there is
    /// memory for the whole body, and memory for the parsed input is reserved afterwards. Fails
    /// with [`Rejection::Overloaded`] if either reservation takes longer than
    /// [`Limits::body_time`]. An error in the body itself is returned in [`BufferedBody::bytes`].
    pub(crate) async fn receive_within(
        mut self,
        memory: &RequestMemory,
        owner: &str,
        limits: &Limits,
    ) -> Result<BufferedBody, Rejection> {
        let size = self.declared_size().unwrap_or(self.limit.0).min(self.limit.0);
        let mut permits = Vec::new();
        let mut deadline = deadline(limits);

        let mut has_ended = self.read_past(SMALL_BODY, deadline, limits).await;
        if has_ended == Ok(false) {
            let waiting_since = Instant::now();
            let permit = timeout(limits.body_time, memory.reserve_for_body(owner, size)).await;
            let permit = permit.ok().flatten().ok_or(Rejection::Overloaded)?;
            // The wait for memory does not count against the sender's time.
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
            let permit =
                timeout(limits.body_time, memory.reserve_for_input(owner, parsed_size)).await;
            permits.push(permit.ok().flatten().ok_or(Rejection::Overloaded)?);
        }

        Ok(BufferedBody { bytes: has_ended.map(|_| self.read.into()), memory: permits })
    }

    fn declared_size(&self) -> Option<usize> {
        self.body.size_hint().upper()?.try_into().ok()
    }

    /// Reads the rest of a body for which `size` bytes of memory are reserved.
    ///
    /// While other requests are waiting for that memory, the sender must send at a rate that would
    /// deliver `size` bytes within [`Limits::body_time`].
    async fn read_at_pace(
        &mut self,
        size: usize,
        is_blocking_others: impl Fn() -> bool,
        deadline: Instant,
        limits: &Limits,
    ) -> Result<(), Unreadable> {
        let intervals = limits.body_time.div_duration_f64(PACE_INTERVAL);
        let min_bytes_per_interval = (size as f64 / intervals) as usize;

        loop {
            let before = self.read.len();
            let reading = self.read_past(usize::MAX, deadline, limits);
            if let Ok(ended) = timeout(PACE_INTERVAL, reading).await {
                return ended.map(drop);
            }

            if self.read.len() - before < min_bytes_per_interval && is_blocking_others() {
                return Err(too_slow(limits));
            }
        }
    }

    /// Reads until the buffer has more than `enough` bytes, and returns whether the body ended
    /// first.
    ///
    /// Fails as soon as the body is known to be too large.
    async fn read_past(
        &mut self,
        enough: usize,
        deadline: Instant,
        limits: &Limits,
    ) -> Result<bool, Unreadable> {
        let (max_bytes, too_large) = self.limit.clone();

        while self.read.len() <= enough {
            if self.body.size_hint().lower() > (max_bytes - self.read.len()) as u64 {
                return Err(too_large);
            }

            let data = match timeout_at(deadline, self.body.frame()).await {
                Ok(None) => return Ok(true),
                Ok(Some(Ok(frame))) => frame.into_data().unwrap_or_default(),
                Ok(Some(Err(error))) => {
                    // One of the app's tower layers can have its own size limit.
                    let is_too_large = error.into_inner().is::<LengthLimitError>();
                    return Err(if is_too_large { too_large } else { Unreadable::Interrupted });
                }
                Err(_) => return Err(too_slow(limits)),
            };

            if data.len() > max_bytes - self.read.len() {
                return Err(too_large);
            }
            self.read.extend_from_slice(&data);
        }

        Ok(false)
    }

    /// Estimates an upper bound for the memory that the parsed body will take. This can be far more
    /// than the body's size, because a few bytes of JSON or of a form can create a whole object.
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

/// Returns the time by which a body that starts now must have arrived.
fn deadline(limits: &Limits) -> Instant {
    Instant::now() + limits.body_time.min(LONGEST_TIME)
}

fn too_slow(limits: &Limits) -> Unreadable {
    Unreadable::TooSlow { seconds: limits.body_time.as_secs() }
}

/// Parses a URL-encoded or multipart body as input.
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

/// Returns a function that parses a body that is not a form. The body must be JSON or empty, and it
/// is not parsed until that function is called.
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

/// Adds the fields of the query string to the input from the body, whatever the request's method
/// is.
pub(crate) fn with_query(body: ParseInput, request: &Parts) -> ParseInput {
    let Some(query) = request.uri.query().map(str::to_owned) else { return body };
    Box::new(move |limits| {
        body(limits)?.with_query(form::url_encoded(query.as_bytes(), limits)?.fields)
    })
}
