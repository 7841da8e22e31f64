//! Requests one reply from a model, retries temporary failures, and reports the reply's token
//! usage.

use std::time::Duration;

use super::declare::Usage;
use super::failure::Failure;
use super::model::{
    Busy, DynModel, MAX_CALLS, MAX_REPLY_BYTES, Prompt, Reply, StopReason, UNREADABLE, Words,
};
use super::toolbox::Toolbox;
use crate::base::error::{Error, Result};
use crate::core::app::App;
use crate::core::runtime::{catch_panics, log_failure};

/// The waits before the second, third and fourth attempts, if the provider does not ask for a
/// particular wait.
const BACK_OFF: [Duration; 3] =
    [Duration::from_millis(500), Duration::from_millis(1500), Duration::from_millis(4500)];
/// The longest wait before a retry. A user would rather see an error than wait longer.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// Requests a reply and checks its size. Retries after a [`Busy`] error if the user has seen no
/// text yet.
pub(super) async fn reply(
    model: &dyn DynModel,
    prompt: &Prompt,
    words: &mut Words,
) -> Result<Reply> {
    let mut waits = BACK_OFF.into_iter();
    let over_limit = words.over_limit.clone();

    let mut reply = loop {
        let replied = over_limit
            .run_until_cancelled(catch_panics(async { model.reply(prompt, words).await }))
            .await;
        let error = match replied.filter(|_| !over_limit.is_cancelled()) {
            Some(Ok(reply)) => break reply,
            Some(Err(error)) => error,
            None => return Err(too_long()),
        };

        let busy = error.downcast_ref::<Busy>().filter(|_| words.is_blank());
        let wait = busy.zip(waits.next()).map(|(busy, wait)| busy.retry_after.unwrap_or(wait));
        let Some(wait) = wait.filter(|wait| *wait <= LONGEST_WAIT) else { return Err(error) };
        tracing::warn!(target: "enact", cause = ?error.to_string(), ?wait, "asking the model again");
        tokio::time::sleep(wait).await;
    };

    let call_sizes = reply.calls.iter().map(|(name, arguments)| name.len() + arguments.len());
    if call_sizes.sum::<usize>().max(reply.carry.to_string().len()) > MAX_REPLY_BYTES {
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

/// Passes a reply's token counts to the agent's `on_usage` hooks. `reply` is `None` if the reply
/// was stopped or failed.
pub(super) async fn report_usage<A: App>(toolbox: &Toolbox<A>, reply: Option<&Reply>) {
    let tokens = reply.map(|reply| reply.tokens).unwrap_or_default();
    let usage = Usage {
        agent: toolbox.agent.name.clone(),
        actor: toolbox.caller.actor(),
        tenant: toolbox.tenant_key.clone(),
        request_id: toolbox.request_id,
        input_tokens: tokens.input,
        output_tokens: tokens.output,
        cache_read_tokens: tokens.cache_read,
        cache_write_tokens: tokens.cache_write,
        is_whole: reply.is_some(),
    };

    for hook in &toolbox.agent.usage_hooks {
        let reported = catch_panics(async {
            hook(usage.clone()).await;
            Ok(())
        });
        if let Err(error) = reported.await {
            log_failure(&error, toolbox.request_id);
        }
    }
}
