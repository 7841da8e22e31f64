//! Works out how many tokens each request to a model has cost, and records them.

use std::mem;

use super::model::{Message, Prompt, Tokens, Words};
use super::toolbox::Toolbox;
use crate::base::error::Result;
use crate::base::metrics;
use crate::base::text::control_characters::plain;
use crate::base::text::shorten::shortened;
use crate::core::app::App;
use crate::features::token_usage::query::UsageTotals;
use crate::features::token_usage::recording::Recording;

/// The figures with which tokens are estimated if the provider has not counted them.
const BYTES_PER_TOKEN: usize = 4;
const TOKENS_PER_FILE: usize = 2_000;

/// The length to which a model's name is shortened when it is recorded. A tenant may have typed it.
const MAX_NAME_CHARACTERS: usize = 200;

/// Records the tokens that one prompt costs, including its retries.
///
/// If the meter is dropped while a request is under way, as happens when the caller of
/// [`Actions::prompt`](crate::Actions::prompt) disconnects, the tokens are recorded in the
/// background.
pub(super) struct Meter<'a, A: App> {
    pub(super) toolbox: &'a Toolbox<A>,
    pub(super) prompt: &'a Prompt,
    /// The output of the requests, which also holds what is known about their cost.
    pub(super) words: &'a mut Words,
}

impl<A: App> Meter<'_, A> {
    /// Records the tokens, if the app records token usage. Returns whether there were any.
    pub(super) async fn record(mut self) -> Result<bool> {
        let usage = self.take_usage();
        if usage.is_empty() {
            return Ok(false);
        }

        Recording::add(&self.toolbox.runtime, usage, self.toolbox.request_id).await?;
        Ok(true)
    }

    /// Counts each request that has not been recorded yet in the metrics, and returns the usage that
    /// must be stored.
    ///
    /// Missing counts are estimated. Otherwise a user could avoid a budget by stopping each turn
    /// just before its end.
    fn take_usage(&mut self) -> Vec<UsageTotals> {
        let requests = mem::take(&mut self.words.requests);
        let is_recorded = Recording::is_on(&self.toolbox.runtime);
        if !is_recorded && !cfg!(feature = "metrics") {
            return Vec::new();
        }

        // No request is repeated after any text has arrived, so the text belongs to the last one.
        let mut text_bytes = self.words.text.len();

        let usage = requests.into_iter().rev().map(|request| {
            let reply_bytes = request.other_bytes + mem::take(&mut text_bytes);
            let mut tokens = request.tokens;

            let is_counted = request.is_whole && (tokens.input > 0 || tokens.output > 0);
            if !is_counted {
                tokens = self.with_estimates(tokens, reply_bytes);
            }
            count_in_metrics(&self.toolbox.agent.name, tokens);

            UsageTotals {
                tenant: self.toolbox.tenant_key.clone(),
                actor: self.toolbox.caller.actor(),
                agent: self.toolbox.agent.name.clone(),
                model: shortened(&plain(&request.model), MAX_NAME_CHARACTERS),
                replies: 1,
                estimated_replies: (!is_counted).into(),
                input_tokens: tokens.input,
                output_tokens: tokens.output,
                cache_read_tokens: tokens.cache_read,
                cache_write_tokens: tokens.cache_write,
            }
        });

        let usage = usage.collect();
        if is_recorded { usage } else { Vec::new() }
    }

    /// Completes the counts that a provider has `reported`. Its count of the input is exact, but
    /// its count of the output may date from the start of the reply.
    fn with_estimates(&self, reported: Tokens, reply_bytes: usize) -> Tokens {
        let input = match reported.input {
            0 => estimate_tokens(size_of_prompt(self.prompt)),
            counted => counted,
        };
        Tokens { input, output: reported.output.max(estimate_tokens(reply_bytes)), ..reported }
    }
}

impl<A: App> Drop for Meter<'_, A> {
    fn drop(&mut self) {
        let usage = self.take_usage();
        if !usage.is_empty() {
            Recording::add_in_the_background(&self.toolbox.runtime, usage, self.toolbox.request_id);
        }
    }
}

/// The model's name is not a label, because a tenant may have typed it.
fn count_in_metrics(agent: &str, tokens: Tokens) {
    // The types do not overlap, so that their sum is the total.
    let uncached =
        tokens.input.saturating_sub(tokens.cache_read.saturating_add(tokens.cache_write));

    metrics::MODEL_TOKENS.add([agent, "input"], uncached);
    metrics::MODEL_TOKENS.add([agent, "cache-read"], tokens.cache_read);
    metrics::MODEL_TOKENS.add([agent, "cache-write"], tokens.cache_write);
    metrics::MODEL_TOKENS.add([agent, "output"], tokens.output);
}

fn estimate_tokens(bytes: usize) -> u64 {
    bytes.div_ceil(BYTES_PER_TOKEN) as u64
}

/// Returns the size of a prompt in bytes of text. Each image or PDF counts as a fixed amount, because
/// its size in bytes says little about its tokens.
fn size_of_prompt(prompt: &Prompt) -> usize {
    let mut bytes = prompt.instructions.len();
    for tool in &prompt.tools {
        bytes += tool.name.len() + tool.description.len() + tool.schema.to_string().len();
    }

    for message in &prompt.messages {
        bytes += match message {
            Message::Person { words, files } => {
                words.len() + files.len() * TOKENS_PER_FILE * BYTES_PER_TOKEN
            }
            Message::Model { words, calls, .. } => {
                let sizes = calls.iter().map(|it| it.arguments.to_string().len() + it.result.len());
                words.len() + sizes.sum::<usize>()
            }
        };
    }
    bytes
}
