use std::time::Duration;

use chrono::{DateTime, Utc};

/// No time limit is longer, so that each fits in a timer and in a database server's settings.
pub(crate) const LONGEST_TIME: Duration = Duration::from_hours(7 * 24);

/// How much a call may bring in and give out, and how long it may take. Input past a limit is
/// refused with the limit's name.
///
/// ```
/// let limits = enact::Limits::default().upload_bytes(50 << 20).nesting(8);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Limits {
    pub(crate) body_bytes: usize,
    pub(crate) upload_bytes: usize,
    pub(crate) body_time: Duration,
    pub(crate) nesting: usize,
    pub(crate) form_keys: usize,
    pub(crate) ids: usize,
    pub(crate) violations: usize,
    pub(crate) model_output_bytes: usize,
    pub(crate) key_lifetime: Duration,
    pub(crate) dataset_time: Duration,
    pub(crate) waiting: usize,
    answer_time: Duration,
    pub(crate) call_time: Duration,
    pub(crate) job_time: Duration,
    pub(crate) shutdown_time: Duration,
    pub(crate) header_time: Duration,
    pub(crate) idle_time: Duration,
    pub(crate) connections: Option<usize>,
    pub(crate) request_memory: usize,
    pub(crate) table_rows_for_models: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            body_bytes: 1 << 20,
            upload_bytes: 10 << 20,
            body_time: Duration::from_secs(120),
            nesting: 32,
            form_keys: 20_000,
            ids: 10_000,
            violations: 50,
            model_output_bytes: 64 << 10,
            key_lifetime: Duration::from_hours(24),
            dataset_time: Duration::from_secs(10),
            waiting: 512,
            answer_time: Duration::from_mins(30),
            call_time: Duration::from_secs(60),
            job_time: Duration::from_mins(10),
            shutdown_time: Duration::from_secs(20),
            header_time: Duration::from_secs(10),
            idle_time: Duration::from_secs(65),
            connections: None,
            request_memory: 256 << 20,
            table_rows_for_models: 20,
        }
    }
}

impl Limits {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The size of an input, its files aside. The default is 1 MiB.
    pub fn body_bytes(self, body_bytes: usize) -> Self {
        Self { body_bytes, ..self }
    }

    /// The size of all the files of one call together. The default is 10 MiB.
    pub fn upload_bytes(self, upload_bytes: usize) -> Self {
        Self { upload_bytes, ..self }
    }

    /// How long a request's body may take to arrive. The default is two minutes.
    ///
    /// While other requests wait for [memory](Self::request_memory), a large body that falls behind that
    /// pace is refused sooner.
    pub fn body_time(self, body_time: Duration) -> Self {
        Self { body_time, ..self }
    }

    /// How deeply objects and lists may nest, from 1 to 100. The default is 32.
    pub fn nesting(self, levels: usize) -> Self {
        Self { nesting: levels.clamp(1, 100), ..self }
    }

    /// How many keys a form may have, where `author[name]` counts as two. The default is 20,000.
    pub fn form_keys(self, form_keys: usize) -> Self {
        Self { form_keys, ..self }
    }

    /// How many different records one input may name, up to 30,000. The default is 10,000.
    pub fn ids(self, ids: usize) -> Self {
        Self { ids: ids.min(30_000), ..self }
    }

    /// How many violations are reported for one input, at least 1. The default is 50.
    pub fn violations(self, violations: usize) -> Self {
        Self { violations: violations.max(1), ..self }
    }

    /// The size of an output that a model may read. The default is 64 KiB.
    pub fn model_output_bytes(self, model_output_bytes: usize) -> Self {
        Self { model_output_bytes, ..self }
    }

    /// How long an idempotency key is remembered. The default is 24 hours.
    pub fn key_lifetime(self, key_lifetime: Duration) -> Self {
        Self { key_lifetime, ..self }
    }

    /// How long a dataset's query may run, from a millisecond to an hour. The default is 10 seconds.
    pub fn dataset_time(self, time: Duration) -> Self {
        Self { dataset_time: time.clamp(Duration::from_millis(1), Duration::from_hours(1)), ..self }
    }

    /// How many calls may wait for a connection. While so many do, a new request gets 503 at once.
    /// The default is 512.
    pub fn waiting(self, calls: usize) -> Self {
        Self { waiting: calls.max(1), ..self }
    }

    /// How long a card or a form waits for its answer, up to a week. The default is 30 minutes.
    pub fn answer_time(self, time: Duration) -> Self {
        Self { answer_time: time.min(LONGEST_TIME), ..self }
    }

    /// How long a call may take, up to a week. The default is one minute.
    ///
    /// A call that runs past its limit fails. Its handler is dropped, its statement is stopped in the
    /// database, and its transaction is rolled back. One action can have a limit of its own, with
    /// [`Declare::time_limit`](crate::Declare::time_limit).
    pub fn call_time(self, time: Duration) -> Self {
        Self { call_time: time.min(LONGEST_TIME), ..self }
    }

    /// Like [`call_time`](Self::call_time), for a job or a call from the command line. The default is
    /// ten minutes.
    pub fn job_time(self, time: Duration) -> Self {
        Self { job_time: time.min(LONGEST_TIME), ..self }
    }

    /// How long a server or a worker that is told to stop lets running work go on, before it cancels
    /// that work. The default is 20 seconds.
    pub fn shutdown_time(self, time: Duration) -> Self {
        Self { shutdown_time: time.min(LONGEST_TIME), ..self }
    }

    /// How long [`Actions::serve`](crate::Actions::serve) waits for the headers of a request. The
    /// default is 10 seconds.
    pub fn header_time(self, time: Duration) -> Self {
        Self { header_time: time.min(LONGEST_TIME), ..self }
    }

    /// How long [`Actions::serve`](crate::Actions::serve) keeps a connection whose client sends no
    /// further request or no more of a body, or does not read its response. The default is 65 seconds.
    ///
    /// Keep it above the idle timeout of a load balancer in front of the app, which otherwise can
    /// send a request on a connection that is just being closed.
    pub fn idle_time(self, time: Duration) -> Self {
        Self { idle_time: time.min(LONGEST_TIME), ..self }
    }

    /// How many connections [`Actions::serve`](crate::Actions::serve) keeps open. At the limit, it
    /// closes an idle connection to make room for a new one.
    ///
    /// By default this follows the process's limit on open files, and leaves an eighth of those, and
    /// at least 128, for the database and the app.
    pub fn connections(self, connections: usize) -> Self {
        Self { connections: Some(connections.max(1)), ..self }
    }

    /// How much memory the bodies of all requests together may take. The default is 256 MiB.
    ///
    /// Half is for the bytes as they arrive, and half for an estimate of the input that is parsed
    /// from them. One person can take a quarter of each. A request that does not fit waits unread
    /// for up to [`body_time`](Self::body_time), and then gets 503. A body of up to 16 KiB is not
    /// counted, and there is always room for one body of the largest allowed size.
    pub fn request_memory(self, bytes: usize) -> Self {
        Self { request_memory: bytes, ..self }
    }

    /// How many rows a copilot's model reads of a table that the person sees whole. The default is 20.
    pub fn table_rows_for_models(self, rows: usize) -> Self {
        Self { table_rows_for_models: rows, ..self }
    }

    /// When a card or a form that is shown now expires, in milliseconds since the Unix epoch.
    pub(crate) fn answer_by(&self, now: DateTime<Utc>) -> i64 {
        (now + self.answer_time).timestamp_millis()
    }
}
