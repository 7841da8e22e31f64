//! Shows a stored conversation again, either as a list of messages after a page reload, or as a
//! stream for a browser that rejoins a running turn.

use std::collections::HashSet;
use std::time::Duration;

use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use serde::Serialize;
use serde_json::{Value, json};

use super::conversation::Conversation;
use super::turn_stream::frame;
use super::views::StoredTable;
use crate::base::error::{Error, Result};
use crate::core::app::App;
use crate::core::pipeline;
use crate::db::Access;
use crate::db::transaction::Transaction;
use crate::features::conversations::store;
use crate::surfaces::agent::exchange::{Exchange, Step, StoredCall, ToolCallState, WaitingOn};
use crate::surfaces::agent::failure::Failure;
use crate::surfaces::agent::part::Part;

/// The number of most recent turns that a transcript includes.
const MAX_EXCHANGES: usize = 200;
/// The number of most recent tables that a transcript includes.
const MAX_TABLES: usize = 20;
/// How often the database is polled for the progress of a turn that runs on another node.
const POLL_INTERVAL: Duration = Duration::from_millis(500);

/// The stored conversation at one moment, and the tools whose calls the user may see.
struct Snapshot {
    /// The id of the running turn, if a turn is running.
    turn: Option<String>,
    /// Whether the newest turn's lease expired without being released, for example because its node
    /// died.
    lease_expired: bool,
    exchanges: Vec<Exchange>,
    views: Vec<StoredTable>,
    /// The names of the tools that the agent offers this user now. Calls to other tools are hidden.
    offered: HashSet<String>,
}

/// The response to a request for the conversation's messages.
#[derive(Serialize)]
pub(super) struct Transcript {
    messages: Vec<UiMessage>,
}

/// A message in the format of the AI SDK's `UIMessage`.
#[derive(Serialize)]
struct UiMessage {
    id: String,
    role: &'static str,
    parts: Vec<UiPart>,
}

/// One part of a [`UiMessage`].
#[derive(Serialize)]
#[serde(untagged)]
enum UiPart {
    /// A part whose format in a message differs from its format in a stream.
    Plain(Value),
    /// A `data-*` part, which has the same format in a message as in a stream.
    Data(Box<Part>),
}

impl<A: App> Conversation<A> {
    /// Returns the conversation's most recent turns as messages for `useChat`.
    pub(super) async fn transcript(&self) -> Result<Transcript> {
        let snapshot = self.load(MAX_EXCHANGES).await?;
        let mut messages = Vec::new();

        for exchange in &snapshot.exchanges {
            let text = UiPart::Plain(json!({ "type": "text", "text": exchange.user_text }));
            messages.push(UiMessage {
                id: exchange.transcript_id(),
                role: "user",
                parts: vec![text],
            });

            let mut parts = Vec::new();
            for (index, step) in exchange.steps.iter().enumerate() {
                let stream_parts = self.step_parts(&snapshot, index, step).await?;
                let shown: Vec<_> = stream_parts.into_iter().filter_map(to_message_part).collect();
                if !shown.is_empty() {
                    parts.push(UiPart::Plain(json!({ "type": "step-start" })));
                }
                parts.extend(shown);
            }

            if !parts.is_empty() {
                messages.push(UiMessage { id: exchange.id.clone(), role: "assistant", parts });
            }
        }
        Ok(Transcript { messages })
    }

    /// Returns the frames of the running turn from its start, or `None` if no turn is running.
    pub(super) async fn resume(self) -> Result<Option<BoxStream<'static, String>>> {
        let Some(turn_stream) = self.running.get(&self.owner.id) else {
            return self.stream_from_database().await;
        };
        if turn_stream.earlier_steps == 0 {
            return Ok(Some(turn_stream.frames().boxed()));
        }

        // The turn paused for an answer, and its stream has only what came after the pause. The
        // earlier steps are rebuilt from the database, and the stream's own `start` frame is
        // skipped.
        let snapshot = self.load(1).await?;
        let Some(exchange) = snapshot.exchanges.last() else { return Ok(None) };
        let mut parts = vec![Part::Start { message_id: exchange.id.clone() }];
        for (index, step) in exchange.steps.iter().enumerate().take(turn_stream.earlier_steps) {
            parts.extend(self.step_parts(&snapshot, index, step).await?);
        }
        parts.extend(
            exchange
                .calls()
                .filter(|call| turn_stream.answered.contains(&call.id))
                .flat_map(Part::approval_request),
        );

        let earlier: Vec<_> = parts.iter().filter_map(frame).collect();
        Ok(Some(stream::iter(earlier).chain(turn_stream.frames().skip(1)).boxed()))
    }

    /// Streams a turn that runs on another node by polling the database, so the model's text
    /// arrives one whole reply at a time. Returns `None` if no turn is running.
    async fn stream_from_database(self) -> Result<Option<BoxStream<'static, String>>> {
        let Snapshot { turn: Some(turn), exchanges, offered, .. } = self.load(1).await? else {
            return Ok(None);
        };
        let Some(Exchange { id, .. }) = exchanges.into_iter().next() else { return Ok(None) };

        let start = frame(&Part::Start { message_id: id.clone() });
        let failed = frame(&Part::failure(Failure::Other, &self.toolbox.localizer));
        let poller = RemoteTurnPoller {
            conversation: self,
            turn,
            exchange: id,
            offered,
            sent: HashSet::new(),
            has_polled: false,
        };

        let batches = stream::try_unfold(Some(poller), async |poller| {
            let Some(mut poller) = poller else { return Ok(None) };
            let polled = poller.poll().await;
            let (frames, is_running) =
                polled.map_err(|error| poller.conversation.toolbox.to_call_error(error))?;
            Ok::<_, Error>(Some((frames, is_running.then_some(poller))))
        });
        let frames = batches.into_stream().flat_map(move |batch| {
            stream::iter(batch.unwrap_or_else(|_| failed.iter().cloned().collect()))
        });
        Ok(Some(stream::iter(start).chain(frames).boxed()))
    }

    /// Loads the conversation with at most `exchanges` of its most recent turns.
    async fn load(&self, exchanges: usize) -> Result<Snapshot> {
        let offered =
            self.toolbox.offered_tools().await?.into_iter().map(|offer| offer.spec.name).collect();
        self.load_with_tools(offered, exchanges).await
    }

    /// Like [`load`](Self::load), for a caller that already knows which tools are offered.
    async fn load_with_tools(
        &self,
        offered: HashSet<String>,
        exchanges: usize,
    ) -> Result<Snapshot> {
        let transaction = Transaction::lazy(&self.toolbox.runtime.database, Access::Read);
        let db = transaction.db();
        let id = &self.owner.id;

        let lease = store::find_lease(&db, id).await?;
        let lease_expired =
            lease.as_ref().is_some_and(|lease| lease.until > 0 && !self.is_lease_active(lease));
        let turn = lease.filter(|lease| self.is_lease_active(lease)).map(|lease| lease.turn);
        let exchanges = store::exchanges(&db, id, exchanges).await?;
        let views = store::views(&db, id, MAX_TABLES).await?;
        transaction.commit().await?;

        Ok(Snapshot {
            turn,
            lease_expired,
            exchanges: exchanges
                .iter()
                .map(|body| Exchange::from_json(body))
                .collect::<Result<_>>()?,
            views: views.iter().map(|body| StoredTable::from_json(body)).collect::<Result<_>>()?,
            offered,
        })
    }

    /// Rebuilds the stream parts of one stored step, which is at `index` in its turn.
    async fn step_parts(
        &self,
        snapshot: &Snapshot,
        index: usize,
        step: &Step,
    ) -> Result<Vec<Part>> {
        let id = || index.to_string();
        let mut parts = vec![Part::StartStep];
        if !step.text.is_empty() {
            parts.extend([
                Part::TextStart { id: id() },
                Part::TextDelta { id: id(), delta: step.text.clone() },
                Part::TextEnd { id: id() },
            ]);
        }

        for call in step.calls.iter().filter(|call| snapshot.offered.contains(&call.name)) {
            let entry = self.toolbox.runtime.catalog.named(&call.name);
            parts.extend(Part::status_row(call, entry.map(AsRef::as_ref), &self.toolbox.localizer));

            let view = snapshot.views.iter().find(|view| view.call == call.id);
            if let Some((view, entry)) = view.zip(entry.filter(|entry| entry.output.is_table())) {
                parts.push(view.part(&self.toolbox, entry)?);
            }

            if snapshot.turn.is_none()
                && let Some(question) = self.pending_card_or_form(call).await
            {
                parts.extend(Part::approval_request(call).into_iter().chain([question]));
            }
        }

        parts.push(Part::FinishStep);
        Ok(parts)
    }

    /// Returns the card or the form that `call` is waiting on, unless it has expired.
    ///
    /// A card is built again in a dry run, with every check. It is shown only if it has not
    /// changed, because an answer could not confirm a card that has changed.
    async fn pending_card_or_form(&self, call: &StoredCall) -> Option<Part> {
        let toolbox = &self.toolbox;
        let (ToolCallState::Waiting { until, on }, Some(entry)) =
            (&call.state, toolbox.runtime.catalog.named(&call.name))
        else {
            return None;
        };

        match on {
            _ if self.now() >= *until => None,
            WaitingOn::Form(form) => {
                let current = toolbox.attempt(entry).with_current_choices(form).await;
                Some(Part::form(call, &current, &toolbox.localizer))
            }
            WaitingOn::Card(digest) => {
                let dry_run_call =
                    toolbox.attempt(entry).call(toolbox.parse_arguments(&call.arguments).ok()?);
                let card =
                    pipeline::dry_run(&toolbox.runtime, Some(entry), dry_run_call).await.ok()??;
                (card.digest == *digest).then(|| Part::card(call, entry, card))
            }
        }
    }
}

/// Polls the database for the progress of a turn that runs on another node.
struct RemoteTurnPoller<A: App> {
    conversation: Conversation<A>,
    /// The id of the turn, as its lease records it.
    turn: String,
    /// The id of the turn's exchange.
    exchange: String,
    offered: HashSet<String>,
    /// The frames that have been sent, each with the index of its step.
    sent: HashSet<(usize, String)>,
    has_polled: bool,
}

impl<A: App> RemoteTurnPoller<A> {
    /// Returns the frames that are new since the last poll, and whether the turn is still running.
    /// Every poll but the first waits for [`POLL_INTERVAL`].
    async fn poll(&mut self) -> Result<(Vec<String>, bool)> {
        if std::mem::replace(&mut self.has_polled, true) {
            tokio::time::sleep(POLL_INTERVAL).await;
        }

        let snapshot = self.conversation.load_with_tools(self.offered.clone(), 2).await?;
        let mut frames = Vec::new();
        let exchange = snapshot.exchanges.iter().find(|exchange| exchange.id == self.exchange);
        for (index, step) in exchange.iter().flat_map(|exchange| exchange.steps.iter().enumerate())
        {
            let parts = self.conversation.step_parts(&snapshot, index, step).await?;
            frames.extend(
                parts
                    .iter()
                    .filter_map(frame)
                    .filter(|frame| self.sent.insert((index, frame.clone()))),
            );
        }

        let is_running = snapshot.turn.as_ref() == Some(&self.turn);
        let is_waiting =
            exchange.is_some_and(|exchange| exchange.calls().any(StoredCall::is_waiting));
        let finish = match snapshot.lease_expired || exchange.is_none_or(|exchange| exchange.failed)
        {
            true => {
                let failure = exchange.map(|exchange| exchange.failure).unwrap_or_default();
                Part::failure(failure, &self.conversation.toolbox.localizer)
            }
            false => Part::finish(is_waiting),
        };
        frames.extend(frame(&finish).filter(|_| !is_running));
        Ok((frames, is_running))
    }
}

/// Converts a stream part to the form that it has in a transcript's message. A transcript includes
/// only text, waiting calls and tables, so this returns `None` for any other part.
fn to_message_part(part: Part) -> Option<UiPart> {
    Some(match part {
        Part::TextDelta { delta, .. } => {
            UiPart::Plain(json!({ "type": "text", "text": delta, "state": "done" }))
        }
        Part::ToolInputAvailable { tool_call_id, tool_name, input } => UiPart::Plain(json!({
            "type": format!("tool-{tool_name}"),
            "toolCallId": tool_call_id,
            "state": "approval-requested",
            "input": input,
            "approval": { "id": tool_call_id },
        })),
        Part::DataApproval { .. } | Part::DataElicitation { .. } | Part::DataView { .. } => {
            UiPart::Data(Box::new(part))
        }
        _ => return None,
    })
}
