//! Shows a stored conversation again, either as a list of messages after a page reload, or as a
//! stream for a browser that rejoins a running turn.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use serde::Serialize;
use serde_json::{Value, json};

use super::conversation::Conversation;
use super::ending;
use super::sent_files::AttachmentRules;
use super::turn_stream::frame;
use super::views::StoredTable;
use crate::base::error::call_error::CallErrorKind;
use crate::base::error::{Error, Result};
use crate::core::app::App;
use crate::core::catalog::CatalogEntry;
use crate::core::pipeline;
use crate::db::Access;
use crate::db::transaction::Transaction;
use crate::features::conversations::store;
use crate::surfaces::agent::approval;
use crate::surfaces::agent::details::{self, Reason};
use crate::surfaces::agent::exchange::{Exchange, Step, StoredCall, ToolCallState, WaitingOn};
use crate::surfaces::agent::failure::Failure;
use crate::surfaces::agent::model_access::choose_models;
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
    /// The turns as they are to be shown. Only the running turn can have a running call.
    exchanges: Vec<Exchange>,
    views: Vec<StoredTable>,
    /// The names of the tools that the agent offers this user now. Calls to other tools are hidden.
    offered: HashSet<String>,
}

/// The response to a request for the conversation's messages.
#[derive(Serialize)]
pub(super) struct Transcript {
    messages: Vec<UiMessage>,
    /// Whether the user can have several conversations. Only a request for details is told so.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    conversations: bool,
    /// What the user can attach. Only a request for details is told so.
    #[serde(skip_serializing_if = "Option::is_none")]
    attachments: Option<AttachmentRules>,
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
    /// Returns the conversation's most recent turns as messages for `useChat`. `path` is the
    /// copilot's path as the browser has requested it.
    pub(super) async fn transcript(&self, path: &str) -> Result<Transcript> {
        let snapshot = self.load(MAX_EXCHANGES).await?;
        let mut messages = Vec::new();

        for exchange in &snapshot.exchanges {
            messages.push(self.user_message(exchange, path));

            let mut parts = Vec::new();
            for (index, step) in exchange.steps.iter().enumerate() {
                let stream_parts = self.step_parts(&snapshot, index, step).await?;
                let shown: Vec<_> = stream_parts
                    .into_iter()
                    .filter_map(|part| to_message_part(part, self.with_details))
                    .collect();
                if !shown.is_empty() {
                    parts.push(UiPart::Plain(json!({ "type": "step-start" })));
                }
                parts.extend(shown);
            }
            parts.extend(self.notice(exchange).map(|part| UiPart::Data(Box::new(part))));

            if !parts.is_empty() {
                messages.push(UiMessage { id: exchange.id.clone(), role: "assistant", parts });
            }
        }

        let mut attachments = None;
        if self.with_details && self.copilot.accepts_attachments {
            // A user can still read their history while no model can be chosen for them.
            match choose_models(&self.toolbox, &self.cx).await {
                Ok(models) => attachments = Some(self.attachment_rules(&models)),
                Err(error) => drop(self.toolbox.to_call_error(error)),
            }
        }
        let conversations = self.with_details && self.copilot.has_list;
        Ok(Transcript { messages, conversations, attachments })
    }

    /// Returns the user's message of a turn, with a link to each file that they attached.
    fn user_message(&self, exchange: &Exchange, path: &str) -> UiMessage {
        let query = match self.is_default() {
            true => String::new(),
            false => format!("?conversation={}", self.owner.id),
        };
        let files = exchange.attachments.iter().map(|file| {
            let url = format!("{path}/attachments/{}{query}", file.id);
            json!({ "type": "file", "mediaType": file.media_type, "filename": file.name, "url": url })
        });

        let text = Some(&exchange.user_text).filter(|text| !text.is_empty());
        let parts = files.chain(text.map(|text| json!({ "type": "text", "text": text })));
        UiMessage {
            id: exchange.transcript_id(),
            role: "user",
            parts: parts.map(UiPart::Plain).collect(),
        }
    }

    /// Returns the frames of the running turn from its start, or `None` if no turn is running.
    pub(super) async fn resume(self) -> Result<Option<BoxStream<'static, String>>> {
        let Some(turn_stream) = self.running.get(&self.owner.id) else {
            return self.stream_from_database().await;
        };
        if turn_stream.earlier_steps == 0 {
            return Ok(Some(turn_stream.frames(self.with_details).boxed()));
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
        let later = turn_stream.frames(self.with_details).skip(1);
        Ok(Some(stream::iter(earlier).chain(later).boxed()))
    }

    /// Streams a turn that runs on another node by polling the database, so the model's text
    /// arrives one whole reply at a time. Returns `None` if no turn is running.
    async fn stream_from_database(self) -> Result<Option<BoxStream<'static, String>>> {
        let Snapshot { turn: Some(turn), exchanges, offered, .. } = self.load(1).await? else {
            return Ok(None);
        };
        let Some(Exchange { id, .. }) = exchanges.into_iter().next() else { return Ok(None) };
        if self.with_details {
            self.shorten_lease().await?;
        }

        let start = frame(&Part::Start { message_id: id.clone() });
        // The turn may still be running, so the user must not be told to try again.
        let error_text = self.toolbox.localizer.message("enact-failed");
        let failed = frame(&Part::Error { error_text });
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
        let is_unreleased = lease.as_ref().is_some_and(|lease| lease.until > 0);
        let turn = lease.filter(|lease| self.is_lease_active(lease)).map(|lease| lease.turn);
        let lease_expired = is_unreleased && turn.is_none();
        let mut exchanges = Exchange::load(&self.contents_in(&db), exchanges).await?;
        let views = self.contents_in(&db).views(MAX_TABLES).await?;
        transaction.commit().await?;

        if let Some(last) = exchanges.last_mut().filter(|_| lease_expired) {
            last.mark_as_interrupted();
        }
        let ended_turns = exchanges.len().saturating_sub(turn.is_some().into());
        for exchange in &mut exchanges[..ended_turns] {
            approval::catch_up(exchange, &self.toolbox, |_| false).await?;
            ending::close_open_calls(exchange, &self.toolbox);
        }

        Ok(Snapshot {
            turn,
            exchanges,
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
            parts.extend(self.details(call));
            parts.extend(Part::status_row(call, entry.map(AsRef::as_ref), &self.toolbox.localizer));

            let view = snapshot.views.iter().find(|view| view.call == call.id);
            if let Some((view, entry)) = view.zip(entry.filter(|entry| entry.output.is_table())) {
                parts.push(view.part(&self.toolbox, entry, self.with_details)?);
            }

            if let (None, Some(entry)) = (&snapshot.turn, entry)
                && let ToolCallState::Waiting { until, on } = &call.state
            {
                match self.pending_card_or_form(call, entry, *until, on).await {
                    Ok(question) => {
                        parts.extend(Part::approval_request(call).into_iter().chain([question]));
                    }
                    Err(reason) => {
                        let state = ending::shown_as_ended(reason);
                        parts.extend(self.details(&StoredCall { state, ..call.clone() }));
                    }
                }
            }
        }

        parts.push(Part::FinishStep);
        Ok(parts)
    }

    /// Returns the card or the form that `call` is waiting on, or the reason why the user can no
    /// longer answer it.
    ///
    /// A card is built again in a dry run, with every check. It is offered only if it has not
    /// changed, because an answer could not confirm a card that has changed.
    async fn pending_card_or_form(
        &self,
        call: &StoredCall,
        entry: &Arc<CatalogEntry<A>>,
        until: i64,
        on: &WaitingOn,
    ) -> Result<Part, Reason> {
        let toolbox = &self.toolbox;
        match on {
            _ if self.now() >= until => Err(Reason::Expired),
            WaitingOn::Form(form) => {
                let current = toolbox.attempt(entry, &[]).with_current_choices(form).await;
                Ok(Part::form(call, &current, &toolbox.localizer))
            }
            WaitingOn::Card(digest) => {
                let arguments =
                    toolbox.parse_arguments(&call.arguments).map_err(|_| Reason::Failed)?;
                let files = toolbox.files_named_in(&call.name, &call.arguments).await;
                let files = files.map_err(|_| Reason::Failed)?;

                let mut dry_run_call = toolbox.attempt(entry, &files).call(arguments);
                dry_run_call.confirmation = Some(digest.clone());

                match pipeline::dry_run(&toolbox.runtime, Some(entry), dry_run_call).await {
                    Ok(Some(card)) if card.digest == *digest => Ok(Part::card(call, entry, card)),
                    Err(error) if error.kind() == CallErrorKind::Failed => Err(Reason::Failed),
                    _ => Err(Reason::Changed),
                }
            }
        }
    }

    /// Returns a call's details, if the request has asked for them.
    fn details(&self, call: &StoredCall) -> Option<Part> {
        self.with_details.then(|| details::part(call, &self.toolbox))?
    }

    /// Returns the reason why a turn did not finish, if the request has asked for details.
    fn notice(&self, exchange: &Exchange) -> Option<Part> {
        self.with_details.then(|| ending::notice(exchange, &self.toolbox))?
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

        if snapshot.turn.as_ref() == Some(&self.turn) {
            return Ok((frames, true));
        }

        let toolbox = &self.conversation.toolbox;
        let notice = exchange.and_then(|exchange| self.conversation.notice(exchange));
        let last_part = match exchange {
            None => Part::Error { error_text: Failure::Other.message(&toolbox.localizer) },
            Some(exchange) if exchange.failed => ending::error(exchange, toolbox),
            Some(exchange) => Part::finish(exchange.calls().any(StoredCall::is_waiting)),
        };
        frames.extend(notice.iter().chain([&last_part]).filter_map(frame));
        Ok((frames, false))
    }
}

/// Converts a stream part to the form that it has in a transcript's message. Returns `None` for a
/// part that a transcript leaves out. Without details, it has only text, waiting calls and tables.
fn to_message_part(part: Part, with_details: bool) -> Option<UiPart> {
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
        Part::DataAction { id, mut data } if with_details => {
            // The page has followed the link once already.
            data.follow = false;
            UiPart::Data(Box::new(Part::DataAction { id, data }))
        }
        Part::DataApproval { .. }
        | Part::DataElicitation { .. }
        | Part::DataView { .. }
        | Part::DataEnactCall { .. } => UiPart::Data(Box::new(part)),
        _ => return None,
    })
}
