//! Requests one reply from a model. After a failure, it turns to a fallback model or tries again.

use std::borrow::Cow;
use std::time::{Duration, Instant};

use super::failure::Failure;
use super::model::{
    Busy, DynModel, MAX_CALLS, MAX_REPLY_BYTES, Message, Prompt, Reply, StopReason, UNREADABLE,
    Words,
};
use super::model_choice::ModelChoice;
use super::spans;
use crate::base::error::{Error, Result};
use crate::base::metrics;
use crate::base::trace::OtelSpan;
use crate::core::runtime::catch_panics;
use crate::schema::upload::Upload;

/// The waits before the second, third and fourth attempts, if the provider does not ask for a
/// particular wait.
const BACK_OFF: [Duration; 3] =
    [Duration::from_millis(500), Duration::from_millis(1500), Duration::from_millis(4500)];
/// The longest wait before a retry. A user would rather see an error than wait longer.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// Requests a reply and checks its size.
///
/// As long as the user has seen no text, each of the `models` is asked in turn, and all of them are
/// asked again after a pause if any was [`Busy`]. The model that answers stays the current one.
/// `cannot_read` is what a model is told in place of files that it does not accept.
pub(super) async fn reply(
    models: &mut ModelChoice,
    prompt: &Prompt,
    cannot_read: &str,
    words: &mut Words,
) -> Result<Reply> {
    let mut waits = BACK_OFF.into_iter();
    let over_limit = words.over_limit.clone();
    let mut errors = Vec::new();

    loop {
        let model = models.current();
        let prompt = without_unreadable_files(prompt, model, cannot_read);

        words.begin_request(model.name());
        let replied = over_limit.run_until_cancelled(ask(model, &prompt, words)).await;
        match &replied {
            Some(Ok(reply)) => words.report_cost(reply.tokens, reply.size_of_calls(), true),
            Some(Err(_)) if !over_limit.is_cancelled() => words.forget_request_if_turned_away(),
            _ => {}
        }

        let error = match replied.filter(|_| !over_limit.is_cancelled()) {
            Some(Ok(reply)) => return check_size(reply),
            Some(Err(error)) if words.is_blank() && is_an_outage(&error, &prompt) => error,
            Some(Err(error)) => return Err(error),
            None => return Err(too_long()),
        };

        if models.count() > 1 {
            let (model, cause) = (model.name(), error.to_string());
            tracing::warn!(target: "enact", ?model, ?cause, "a model has failed");
        }
        errors.push(error);
        models.switch_to_next();
        if errors.len() < models.count() {
            continue;
        }

        // Every model has failed, and the first is the current one again.
        let wait = waits.next().and_then(|usual| shortest_wait(&errors, usual));
        let error = std::mem::take(&mut errors).swap_remove(0);
        let Some(wait) = wait else { return Err(error) };

        tracing::warn!(target: "enact", cause = ?error.to_string(), ?wait, "asking the model again");
        tokio::time::sleep(wait).await;
    }
}

/// Sends one request to one model, and reports it in a span and in the metrics.
async fn ask(model: &dyn DynModel, prompt: &Prompt, words: &mut Words) -> Result<Reply> {
    let (span, started) = (spans::of_request(model.name()), Instant::now());

    words.span = span.clone();
    let replied = span.around(catch_panics(async { model.reply(prompt, words).await })).await;
    words.span = OtelSpan::none();

    spans::record_reply(&span, &replied);
    let outcome = if replied.is_ok() { "completed" } else { "failed" };
    metrics::MODEL_REQUEST_DURATION.record([outcome], started.elapsed());
    replied
}

/// Returns whether another model should be asked after this error. A refusal must stand, and an
/// overflow is cured with a shorter history. A file that the model rejects must be reported, or it
/// would send every later turn to the fallback.
fn is_an_outage(error: &Error, prompt: &Prompt) -> bool {
    let has_new_files =
        matches!(prompt.messages.last(), Some(Message::Person { files, .. }) if !files.is_empty());

    match Failure::of(error) {
        Failure::Refused | Failure::ContextOverflow => false,
        Failure::Rejected => !(has_new_files && Failure::may_be_a_files_fault(error)),
        _ => true,
    }
}

/// Returns how long it takes until one of the models that were [`Busy`] can be asked again. Returns
/// `None` if none was busy, or if the wait would be too long.
fn shortest_wait(errors: &[Error], usual: Duration) -> Option<Duration> {
    let busy = errors.iter().filter_map(|error| error.downcast_ref::<Busy>());
    busy.map(|busy| busy.retry_after.unwrap_or(usual)).min().filter(|wait| *wait <= LONGEST_WAIT)
}

/// Removes the files that `model` does not accept, which were attached when another model was in
/// use. Each message that loses a file begins with `note`.
fn without_unreadable_files<'p>(
    prompt: &'p Prompt,
    model: &dyn DynModel,
    note: &str,
) -> Cow<'p, Prompt> {
    let is_readable = |file: &Upload| file.content_type().is_some_and(|it| model.accepts(it));

    let mut readable = Cow::Borrowed(prompt);
    for (index, message) in prompt.messages.iter().enumerate() {
        if let Message::Person { words, files } = message
            && !files.iter().all(is_readable)
        {
            readable.to_mut().messages[index] = Message::Person {
                words: format!("{note}\n\n{words}"),
                files: files.iter().filter(|file| is_readable(file)).cloned().collect(),
            };
        }
    }
    readable
}

fn check_size(mut reply: Reply) -> Result<Reply> {
    if reply.size_of_calls().max(reply.carry.to_string().len()) > MAX_REPLY_BYTES {
        return Err(too_long());
    }
    if reply.calls.len() > MAX_CALLS {
        return Err(too_many_calls());
    }

    // The last call may have been cut off. If that happened before its arguments began, it would
    // otherwise look like a valid call with no arguments.
    if reply.stop_reason == StopReason::TokenLimit
        && let Some((_, arguments)) = reply.calls.last_mut()
    {
        UNREADABLE.clone_into(arguments);
    }
    Ok(reply)
}

/// Fails for a reply that ends the turn without a complete answer, so that none of its calls run.
pub(super) fn check_stop_reason(reply: &Reply) -> Result<()> {
    match reply.stop_reason {
        StopReason::Refused => {
            Err(Failure::Refused.because("the model or a content filter refused to answer"))
        }
        StopReason::TokenLimit if reply.calls.is_empty() => Err(Failure::TokenLimit
            .because("the model's reply reached its token limit. See `Provider::max_tokens`")),
        StopReason::TokenLimit | StopReason::Complete => Ok(()),
    }
}

pub(super) fn too_many_calls() -> Error {
    Error::other(format!("the model made more than {MAX_CALLS} calls in one reply"))
}

pub(super) fn too_long() -> Error {
    Error::other("the model's reply is too long")
}
