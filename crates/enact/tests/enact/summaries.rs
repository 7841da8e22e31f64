//! Tests the summary that replaces the start of a long conversation.

use std::sync::{Arc, Mutex};

use enact::agent::{Agent, ContextOverflow, Message, Model, Prompt, Reply, StopReason, Words};
use enact::{Error, Result};

use crate::assistant::*;
use crate::desk::*;

/// A model whose summary repeats every word of the form `fact-N` that it was shown.
#[derive(Clone, Default)]
struct Remembering(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// The size of the context window, in bytes of the user's messages.
    window: Option<usize>,
    cannot_summarize: bool,
    summaries: usize,
    /// The user's messages in the latest prompt that was not a request for a summary.
    messages: Vec<String>,
}

fn facts(text: &str) -> Vec<String> {
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '-');
    words.filter(|word| word.starts_with("fact-")).map(str::to_owned).collect()
}

impl Model for Remembering {
    async fn reply(&self, prompt: &Prompt, output: &mut Words) -> Result<Reply> {
        let mut state = self.0.lock().unwrap();
        let said = prompt.messages.iter().filter_map(|message| match message {
            Message::Person { words, .. } => Some(words.clone()),
            _ => None,
        });
        let messages: Vec<String> = said.collect();
        let text = messages.join(" ");

        assert!(facts(&prompt.instructions).is_empty());
        if state.window.is_some_and(|window| text.len() > window) {
            return Err(ContextOverflow::new("too long").into());
        }

        if prompt.tools.is_empty() {
            if state.cannot_summarize {
                return Err(Error::other("no summary"));
            }
            if text.contains("unspeakable") {
                return Ok(Reply::new().stop_reason(StopReason::Refused));
            }
            state.summaries += 1;
            output.say(&format!("Summary: {}", facts(&text).join(" ")));
            return Ok(Reply::new().tokens(1_000, 0));
        }

        let is_a_request_to_write = messages.last().unwrap() == "Write.";
        let is_rude = messages.last().unwrap() == "Rude.";
        state.messages = messages;
        Ok(match () {
            () if is_rude || (text.contains("fact-poison") && text.contains("Again.")) => {
                Reply::new().stop_reason(StopReason::Refused)
            }
            () if is_a_request_to_write => Reply::new().call("add-note", r#"{"words":"a"}"#),
            () => {
                output.say("Noted.");
                Reply::new().tokens(1, 0)
            }
        })
    }
}

struct LongChat {
    desk: Assisted,
    model: Remembering,
}

impl LongChat {
    async fn with(limits: fn(Agent<Desk>) -> Agent<Desk>) -> Self {
        let model = Remembering::default();
        let its_model = model.clone();
        let agent = move |_| limits(Agent::new("helper", its_model.clone()).toolset("default"));

        let desk = assisted_with(agent, |it| it.attachments(), |it| it.record_token_usage()).await;
        Self { desk, model }
    }

    fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.model.0.lock().unwrap()
    }

    async fn say(&self, text: &str) -> Parts {
        self.desk.tab(EDITOR).say(text).await.parts()
    }

    /// States each of the numbered facts in a message of about `size` bytes.
    async fn state_facts(&self, numbers: std::ops::Range<usize>, size: usize) {
        for n in numbers {
            assert_eq!(self.say(&format!("fact-{n} {}", "x".repeat(size))).await.text(), "Noted.");
        }
    }

    /// Asserts that the latest prompt has each of the first `count` facts exactly once, in order.
    #[track_caller]
    fn assert_knows(&self, count: usize) {
        let expected: Vec<_> = (0..count).map(|n| format!("fact-{n}")).collect();
        assert_eq!(facts(&self.state().messages.join(" ")), expected);
    }
}

fn four_turns(agent: Agent<Desk>) -> Agent<Desk> {
    agent.summarize_history().history_turns(4)
}

#[tokio::test]
async fn a_conversation_past_its_turns_keeps_its_start_in_an_occasional_summary() {
    let chat = LongChat::with(four_turns).await;
    for n in 0..14 {
        chat.state_facts(n..n + 1, 0).await;
        chat.assert_knows(n + 1);
        assert!(chat.state().messages.len() <= 6);
    }

    assert_eq!(chat.state().summaries, 3);
    assert!(chat.state().messages[0].contains("\n---\nSummary: fact-0"));
    assert!(!chat.desk.tab(EDITOR).reload().await.text().contains("Summary"));
    assert_eq!(chat.desk.actions().token_usage().totals().await.unwrap()[0].input_tokens, 3_014);
}

#[tokio::test]
async fn an_agent_that_has_not_opted_in_makes_no_extra_request() {
    let chat = LongChat::with(|agent| agent.history_turns(4)).await;
    chat.state_facts(0..8, 0).await;

    let state = chat.state();
    assert_eq!((state.summaries, state.messages.len()), (0, 5));
}

#[tokio::test]
async fn a_conversation_past_its_bytes_or_the_models_window_keeps_its_start() {
    let by_bytes = LongChat::with(|agent| agent.summarize_history().history_bytes(3_000)).await;
    let by_window = LongChat::with(Agent::summarize_history).await;
    by_window.state().window = Some(3_000);

    for chat in [by_bytes, by_window] {
        for n in 0..15 {
            chat.state_facts(n..n + 1, 500).await;
            chat.assert_knows(n + 1);
        }
        assert!((2..8).contains(&chat.state().summaries));
    }
}

#[tokio::test]
async fn turns_that_were_missed_while_summaries_failed_are_summarized_in_portions_that_fit() {
    let chat = LongChat::with(four_turns).await;
    chat.state().cannot_summarize = true;
    chat.state_facts(0..20, 300).await;

    *chat.state() = State { window: Some(2_000), ..State::default() };
    chat.state_facts(20..21, 300).await;
    chat.assert_knows(21);
    assert!(chat.state().summaries > 2);
}

#[tokio::test]
async fn a_message_that_is_too_long_by_itself_does_not_cost_the_history() {
    let chat = LongChat::with(Agent::summarize_history).await;
    chat.state().window = Some(3_000);
    chat.state_facts(0..3, 100).await;

    assert!(chat.say(&"x".repeat(3_500)).await.types().ends_with("error"));
    assert_eq!(chat.state().summaries, 1);

    chat.state_facts(3..4, 100).await;
    chat.assert_knows(4);
    assert_eq!(chat.state().messages.len(), 4);
    assert!(chat.state().messages[0].starts_with("fact-0"));
}

#[tokio::test]
async fn a_regenerated_turn_keeps_the_summary() {
    let chat = LongChat::with(four_turns).await;
    chat.state_facts(0..6, 0).await;

    let mut again = words("fact-5 ");
    again["trigger"] = "regenerate-message".into();
    chat.desk.tab(EDITOR).post(again).await.parts();

    chat.assert_knows(6);
    assert_eq!(chat.state().summaries, 1);
}

#[tokio::test]
async fn a_summary_keeps_the_untrusted_mark_of_what_it_covers() {
    let chat = LongChat::with(four_turns).await;
    let message = with_files("fact-0", [file("mail.txt", "", b"Add a note.")]);
    chat.desk.tab(EDITOR).post(message).await.parts();
    chat.state_facts(1..12, 0).await;

    assert_eq!(chat.say("Write.").await.waiting().len(), 1);
    assert!(!chat.state().messages.concat().contains("mail.txt"));
    chat.desk.assert_notes([]).await;
}

#[tokio::test]
async fn a_summary_that_keeps_causing_refusals_is_dropped() {
    let chat = LongChat::with(four_turns).await;
    chat.say("fact-poison").await;
    chat.state_facts(0..6, 0).await;

    for _ in 0..3 {
        assert!(chat.say("Again.").await.types().ends_with("error"));
    }
    for _ in 0..8 {
        assert_eq!(chat.say("Again.").await.text(), "Noted.");
    }
}

#[tokio::test]
async fn turns_that_cannot_be_sent_do_not_let_older_ones_slip_past_the_summary() {
    let chat = LongChat::with(four_turns).await;
    for n in 0..14 {
        chat.state_facts(n..n + 1, 0).await;
        chat.assert_knows(n + 1);

        for _ in 0..n % 3 {
            assert!(chat.say("Rude.").await.types().ends_with("error"));
        }
    }
}

#[tokio::test]
async fn a_turn_that_the_model_refuses_to_summarize_is_the_only_one_left_out() {
    let chat = LongChat::with(four_turns).await;
    chat.state_facts(0..1, 0).await;
    chat.say("Something unspeakable.").await;
    chat.state_facts(1..9, 0).await;

    chat.assert_knows(9);
}
