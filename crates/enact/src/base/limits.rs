//! The limits on the size of a call's input and output, on its duration, and on the server's load.

use std::time::Duration;

use chrono::{DateTime, Utc};

/// The longest allowed time limit. It ensures that a limit fits in a timer and in a database
/// server's settings.
pub(crate) const LONGEST_TIME: Duration = Duration::from_hours(7 * 24);

/// The limits on the size of a call's input and output, on its duration, and on the server's load.
///
/// Pass a `Limits` to [`Builder::limits`](crate::Builder::limits). Enact rejects input that exceeds
/// a limit with an error code such as `too-large` or `too-deep`. If you give a setting a value
/// outside its allowed range, Enact uses the nearest allowed value.
///
/// ```
/// use std::time::Duration;
///
/// use enact::Limits;
///
/// let limits = Limits::new().upload_bytes(50 * 1024 * 1024).call_time(Duration::from_secs(30));
///
/// // The greatest allowed nesting is 100 levels.
/// assert_eq!(limits.clone().nesting(500), limits.nesting(100));
/// ```
#[doc(alias = "timeout", alias = "config")]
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
    pub(crate) dataset_export_bytes: usize,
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
    pub(crate) mcp_content_bytes: usize,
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
            dataset_export_bytes: 100 << 20,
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
            mcp_content_bytes: 1 << 20,
        }
    }
}

impl Limits {
    /// Creates the default limits. Each method's documentation gives its default.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the greatest size of an input, not counting the contents of uploaded files. The default
    /// is 1 MiB.
    ///
    /// A larger input is rejected with the code `too-large`.
    #[doc(alias = "max_body_size")]
    pub fn body_bytes(self, body_bytes: usize) -> Self {
        Self { body_bytes, ..self }
    }

    /// Sets the greatest total size of all the files in one call. The default is 10 MiB.
    ///
    /// A larger upload is rejected with the code `upload-too-large`.
    pub fn upload_bytes(self, upload_bytes: usize) -> Self {
        Self { upload_bytes, ..self }
    }

    /// Sets how long a request's body can take to arrive. The default is two minutes.
    ///
    /// A slower request is rejected with the code `too-slow`. While other requests are waiting for
    /// [memory](Self::request_memory), Enact rejects a large body as soon as it falls behind the
    /// pace that would finish within this time.
    pub fn body_time(self, body_time: Duration) -> Self {
        Self { body_time, ..self }
    }

    /// Sets how deeply objects and lists can nest in an input, from 1 to 100 levels. The default is
    /// 32.
    ///
    /// A deeper input is rejected with the code `too-deep`.
    #[doc(alias = "max_depth")]
    pub fn nesting(self, levels: usize) -> Self {
        Self { nesting: levels.clamp(1, 100), ..self }
    }

    /// Sets how many keys an HTML form can have. The default is 20,000.
    ///
    /// A nested key such as `author[name]` counts as two. A form with more keys is rejected with
    /// the code `too-many-keys`.
    pub fn form_keys(self, form_keys: usize) -> Self {
        Self { form_keys, ..self }
    }

    /// Sets how many different records one input can name by typed id, up to 30,000. The default is
    /// 10,000.
    ///
    /// An input with more is invalid under the rule `maxIds`.
    pub fn ids(self, ids: usize) -> Self {
        Self { ids: ids.min(30_000), ..self }
    }

    /// Sets how many validation errors Enact reports for one input. The minimum is 1, and the
    /// default is 50.
    pub fn violations(self, violations: usize) -> Self {
        Self { violations: violations.max(1), ..self }
    }

    /// Sets the greatest size of the output that a model reads from one call. The default is 64
    /// KiB.
    ///
    /// Instead of a larger output, the model gets a message that asks for a narrower call. A
    /// refusal's [listing](crate::Refusal::listing) is truncated to this size.
    pub fn model_output_bytes(self, model_output_bytes: usize) -> Self {
        Self { model_output_bytes, ..self }
    }

    /// Sets how long Enact remembers an idempotency key. The default is 24 hours.
    ///
    /// A call with an expired key counts as a new call, and runs the action again.
    #[doc(alias = "idempotency", alias = "ttl")]
    pub fn key_lifetime(self, key_lifetime: Duration) -> Self {
        Self { key_lifetime, ..self }
    }

    /// Sets how long a dataset's SQL query can run, from a millisecond to an hour. The default is
    /// 10 seconds.
    ///
    /// A slower query is stopped with the refusal `dataset-timeout`.
    pub fn dataset_time(self, time: Duration) -> Self {
        Self { dataset_time: time.clamp(Duration::from_millis(1), Duration::from_hours(1)), ..self }
    }

    /// Sets the largest size of a dataset's CSV export. The default is 100 MiB.
    ///
    /// Enact writes an export to a temporary file before it sends any of it. A larger export is
    /// stopped with the refusal `enact-export-too-large`.
    pub fn dataset_export_bytes(self, dataset_export_bytes: usize) -> Self {
        Self { dataset_export_bytes, ..self }
    }

    /// Sets how many calls can wait for a database connection. The minimum is 1, and the default is
    /// 512.
    ///
    /// While that many calls are waiting, a new HTTP request gets 503 with the code `overloaded`. A
    /// request for a tenant that has few requests in progress is still accepted, until twice that many
    /// calls are waiting. "Few" means less than a sixteenth of this limit.
    #[doc(alias = "backlog", alias = "load_shedding")]
    pub fn waiting(self, calls: usize) -> Self {
        Self { waiting: calls.max(1), ..self }
    }

    /// Sets how long a confirmation card or a form waits for the user, up to a week. The default is
    /// 30 minutes.
    ///
    /// A later answer does not run the action.
    #[doc(alias = "confirmation_timeout")]
    pub fn answer_time(self, time: Duration) -> Self {
        Self { answer_time: time.min(LONGEST_TIME), ..self }
    }

    /// Sets how long a call can run, up to a week. The default is one minute. Jobs and calls from
    /// the command line have [`job_time`](Self::job_time) instead.
    ///
    /// A call that exceeds its limit fails. Enact drops the handler, stops its SQL statement in the
    /// database and rolls back its transaction, if it has one. To give one action a limit of its
    /// own, use [`Declare::time_limit`](crate::Declare::time_limit).
    #[doc(alias = "timeout")]
    pub fn call_time(self, time: Duration) -> Self {
        Self { call_time: time.min(LONGEST_TIME), ..self }
    }

    /// Sets how long a job or a call from the command line can run, up to a week. The default is
    /// ten minutes.
    ///
    /// A call that exceeds this limit fails in the same way as one that exceeds
    /// [`call_time`](Self::call_time).
    pub fn job_time(self, time: Duration) -> Self {
        Self { job_time: time.min(LONGEST_TIME), ..self }
    }

    /// Sets how long running work can continue after a server or a worker is told to stop, up to a
    /// week. The default is 20 seconds.
    ///
    /// After that time, Enact cancels the work.
    #[doc(alias = "grace_period", alias = "graceful_shutdown")]
    pub fn shutdown_time(self, time: Duration) -> Self {
        Self { shutdown_time: time.min(LONGEST_TIME), ..self }
    }

    /// Sets how long [`Actions::serve`](crate::Actions::serve) waits for the headers of a request,
    /// up to a week. The default is 10 seconds.
    pub fn header_time(self, time: Duration) -> Self {
        Self { header_time: time.min(LONGEST_TIME), ..self }
    }

    /// Sets how long [`Actions::serve`](crate::Actions::serve) keeps an idle client connection
    /// open, up to a week. The default is 65 seconds.
    ///
    /// A connection is idle while its client does not send its next request, send more of a body,
    /// or read its response.
    ///
    /// Keep this time above the idle timeout of any load balancer in front of your app. Otherwise
    /// the load balancer can send a request on a connection that your app is closing.
    #[doc(alias = "keep_alive")]
    pub fn idle_time(self, time: Duration) -> Self {
        Self { idle_time: time.min(LONGEST_TIME), ..self }
    }

    /// Sets how many client connections [`Actions::serve`](crate::Actions::serve) keeps open. The
    /// minimum is 1.
    ///
    /// At the limit, `serve` closes an idle connection to make room for a new one.
    ///
    /// The default is the process's limit on open files, minus a reserve for the database and the
    /// app. The reserve is an eighth of that limit, and at least 128, but never more than three
    /// quarters of it. If the system sets no limit, the default is 65,536.
    pub fn connections(self, connections: usize) -> Self {
        Self { connections: Some(connections.max(1)), ..self }
    }

    /// Sets how much memory the bodies of all requests can use together. The default is 256 MiB.
    ///
    /// Half of the memory is for the bytes as they arrive, and half is for an estimate of the
    /// parsed input. One user can use a quarter of each half. A request that does not fit waits,
    /// with its body unread, for up to [`body_time`](Self::body_time), and then gets 503.
    ///
    /// Bodies of up to 16 KiB are not counted, and there is always room for one body of the largest
    /// allowed size.
    pub fn request_memory(self, bytes: usize) -> Self {
        Self { request_memory: bytes, ..self }
    }

    /// Sets how many rows of a table the model of a copilot reads. The default is 20.
    ///
    /// The user still sees the whole table.
    pub fn table_rows_for_models(self, rows: usize) -> Self {
        Self { table_rows_for_models: rows, ..self }
    }

    /// Sets the size of the largest MCP resource or prompt, in bytes. The default is 1 MiB.
    ///
    /// A client that asks for a larger one gets an error.
    pub fn mcp_content_bytes(self, mcp_content_bytes: usize) -> Self {
        Self { mcp_content_bytes, ..self }
    }

    /// Returns the expiry time of a card or a form that is shown at `now`, in milliseconds since
    /// the Unix epoch.
    pub(crate) fn answer_deadline(&self, now: DateTime<Utc>) -> i64 {
        (now + self.answer_time).timestamp_millis()
    }
}
