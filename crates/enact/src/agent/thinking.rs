//! One reply of a model, with its retries and its cost.

use std::time::Duration;

use super::declare::Usage;
use super::model::{Busy, MOST_BYTES, Prompt, Reply, Words};
use super::toolbox::Toolbox;
use crate::kernel::app::App;
use crate::kernel::runtime::{contained, report};
use crate::words::error::{Error, Result};

/// The waits before a second, third and fourth try, where the provider names none.
const BACK_OFF: [Duration; 3] =
    [Duration::from_millis(500), Duration::from_millis(1500), Duration::from_millis(4500)];
/// A person would rather be told than wait for longer.
const LONGEST_WAIT: Duration = Duration::from_secs(30);
const MOST_CALLS_IN_A_REPLY: usize = 64;

pub(super) async fn reply<A: App>(
    toolbox: &Toolbox<A>,
    prompt: &Prompt,
    words: &mut Words,
) -> Result<Reply> {
    let (mut waits, too_many) = (BACK_OFF.into_iter(), words.too_many.clone());
    let reply = loop {
        let replied = too_many
            .run_until_cancelled(contained(async {
                toolbox.agent.model.reply(prompt, words).await
            }))
            .await;
        let error = match replied.filter(|_| !too_many.is_cancelled()) {
            Some(Ok(reply)) => break reply,
            Some(Err(error)) => error,
            None => return Err(too_long()),
        };
        let busy = error.downcast_ref::<Busy>().filter(|_| words.text.is_empty());
        let wait = busy.zip(waits.next()).map(|(busy, wait)| busy.retry_after.unwrap_or(wait));
        tokio::time::sleep(wait.filter(|wait| *wait <= LONGEST_WAIT).ok_or(error)?).await;
    };
    let calls = reply.calls.iter().map(|(name, arguments)| name.len() + arguments.len());
    if calls.sum::<usize>().max(reply.carry.to_string().len()) > MOST_BYTES {
        return Err(too_long());
    }
    match reply.calls.len() > MOST_CALLS_IN_A_REPLY {
        true => Err(Error::other(format!(
            "the model made more than {MOST_CALLS_IN_A_REPLY} calls in one reply"
        ))),
        false => Ok(reply),
    }
}

pub(super) fn too_long() -> Error {
    Error::other("the model's reply is too long")
}

pub(super) async fn meter<A: App>(toolbox: &Toolbox<A>, reply: Option<&Reply>) {
    let (input_tokens, output_tokens) = reply.map_or((0, 0), |reply| reply.tokens);
    let usage = Usage {
        agent: toolbox.agent.name.clone(),
        actor: toolbox.caller.actor(),
        tenant: toolbox.tenant_key.clone(),
        request_id: toolbox.request_id,
        input_tokens,
        output_tokens,
        is_whole: reply.is_some(),
    };
    for meter in &toolbox.agent.meters {
        let heard = contained(async {
            meter(usage.clone()).await;
            Ok(())
        });
        if let Err(error) = heard.await {
            report(&error, toolbox.request_id);
        }
    }
}
