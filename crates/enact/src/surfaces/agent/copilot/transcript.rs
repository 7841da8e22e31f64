//! A stored conversation, shown again: as the messages of a reload, or as the stream of a resume.

use std::collections::HashSet;
use std::time::Duration;

use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use serde::Serialize;
use serde_json::{Value, json};

use super::conversation::Conversation;
use super::live::frame;
use super::views::KeptView;
use crate::base::error::{Error, Result};
use crate::core::app::App;
use crate::core::pipeline;
use crate::db::Access;
use crate::db::transaction::Transaction;
use crate::features::conversations::store;
use crate::surfaces::agent::exchange::{Exchange, Pause, State, Step, StoredCall};
use crate::surfaces::agent::failure::Failure;
use crate::surfaces::agent::part::Part;

const MOST_EXCHANGES: usize = 200;
const MOST_TABLES: usize = 20;
/// How often a turn on another node is looked at.
const POLL: Duration = Duration::from_millis(500);

/// The conversation at one moment, and what the person may see of it now.
struct Stored {
    /// The turn that is running.
    turn: Option<String>,
    /// The newest turn stopped holding on before its end.
    has_lapsed: bool,
    exchanges: Vec<Exchange>,
    views: Vec<KeptView>,
    offered: HashSet<String>,
}

#[derive(Serialize)]
pub(super) struct Transcript {
    messages: Vec<UiMessage>,
}

#[derive(Serialize)]
struct UiMessage {
    id: String,
    role: &'static str,
    parts: Vec<UiPart>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum UiPart {
    Plain(Value),
    Data(Box<Part>),
}

impl<A: App> Conversation<A> {
    pub(super) async fn transcript(&self) -> Result<Transcript> {
        let (stored, mut messages) = (self.load(MOST_EXCHANGES).await?, Vec::new());
        for exchange in &stored.exchanges {
            let words = vec![UiPart::Plain(json!({ "type": "text", "text": exchange.words }))];
            messages.push(UiMessage { id: exchange.transcript_id(), role: "user", parts: words });
            let mut parts = Vec::new();
            for (place, step) in exchange.steps.iter().enumerate() {
                let shown: Vec<_> = self
                    .parts(&stored, place, step)
                    .await?
                    .into_iter()
                    .filter_map(as_in_a_message)
                    .collect();
                parts.extend(
                    (!shown.is_empty()).then(|| UiPart::Plain(json!({ "type": "step-start" }))),
                );
                parts.extend(shown);
            }
            messages.extend((!parts.is_empty()).then(|| UiMessage {
                id: exchange.id.clone(),
                role: "assistant",
                parts,
            }));
        }
        Ok(Transcript { messages })
    }

    /// The frames of the running turn from its start, if there is one.
    pub(super) async fn resume(self) -> Result<Option<BoxStream<'static, String>>> {
        let Some(live) = self.running.get(&self.owner.id) else { return self.follow().await };
        if live.earlier_steps == 0 {
            return Ok(Some(live.frames().boxed()));
        }
        let stored = self.load(1).await?;
        let Some(exchange) = stored.exchanges.last() else { return Ok(None) };
        let mut parts = vec![Part::Start { message_id: exchange.id.clone() }];
        for (place, step) in exchange.steps.iter().enumerate().take(live.earlier_steps) {
            parts.extend(self.parts(&stored, place, step).await?);
        }
        parts.extend(
            exchange
                .calls()
                .filter(|call| live.answered.contains(&call.id))
                .flat_map(Part::approval_request),
        );
        let earlier: Vec<_> = parts.iter().filter_map(frame).collect();
        Ok(Some(stream::iter(earlier).chain(live.frames().skip(1)).boxed()))
    }

    /// A turn on another node is read from the database, and so its words come a step at a time.
    async fn follow(self) -> Result<Option<BoxStream<'static, String>>> {
        let Stored { turn: Some(turn), exchanges, offered, .. } = self.load(1).await? else {
            return Ok(None);
        };
        let Some(Exchange { id, .. }) = exchanges.into_iter().next() else { return Ok(None) };
        let start = frame(&Part::Start { message_id: id.clone() });
        let failed = frame(&Part::failure(Failure::Other, &self.toolbox.localizer));
        let following = Following {
            conversation: self,
            turn,
            exchange: id,
            offered,
            sent: HashSet::new(),
            has_looked: false,
        };
        let batches = stream::try_unfold(Some(following), async |following| {
            let Some(mut following) = following else { return Ok(None) };
            let looked = following.look().await;
            let (frames, goes_on) =
                looked.map_err(|error| following.conversation.toolbox.error(error))?;
            Ok::<_, Error>(Some((frames, goes_on.then_some(following))))
        });
        let frames = batches.into_stream().flat_map(move |batch| {
            stream::iter(batch.unwrap_or_else(|_| failed.iter().cloned().collect()))
        });
        Ok(Some(stream::iter(start).chain(frames).boxed()))
    }

    async fn load(&self, exchanges: usize) -> Result<Stored> {
        let offered =
            self.toolbox.offers().await?.into_iter().map(|offer| offer.spec.name).collect();
        self.load_under(offered, exchanges).await
    }

    async fn load_under(&self, offered: HashSet<String>, exchanges: usize) -> Result<Stored> {
        let transaction = Transaction::lazy(&self.toolbox.runtime.database, Access::Read);
        let (db, id) = (transaction.db(), &self.owner.id);
        let hold = store::hold(&db, id).await?;
        let has_lapsed = hold.as_ref().is_some_and(|hold| hold.until > 0 && !self.is_held(hold));
        let turn = hold.filter(|hold| self.is_held(hold)).map(|hold| hold.turn);
        let exchanges = store::exchanges(&db, id, exchanges).await?;
        let views = store::views(&db, id, MOST_TABLES).await?;
        transaction.commit().await?;
        Ok(Stored {
            turn,
            has_lapsed,
            exchanges: exchanges.iter().map(|body| Exchange::read(body)).collect::<Result<_>>()?,
            views: views.iter().map(|body| KeptView::read(body)).collect::<Result<_>>()?,
            offered,
        })
    }

    async fn parts(&self, stored: &Stored, place: usize, step: &Step) -> Result<Vec<Part>> {
        let (id, mut parts) = (|| place.to_string(), vec![Part::StartStep]);
        if !step.words.is_empty() {
            parts.extend([
                Part::TextStart { id: id() },
                Part::TextDelta { id: id(), delta: step.words.clone() },
                Part::TextEnd { id: id() },
            ]);
        }
        for call in step.calls.iter().filter(|call| stored.offered.contains(&call.name)) {
            let entry = self.toolbox.runtime.catalog.named(&call.name);
            parts.extend(Part::row(call, entry.map(AsRef::as_ref), &self.toolbox.localizer));
            let view = stored.views.iter().find(|view| view.call == call.id);
            if let Some((view, entry)) = view.zip(entry.filter(|entry| entry.output.is_a_table())) {
                parts.push(view.part(&self.toolbox, entry)?);
            }
            if stored.turn.is_none()
                && let Some(question) = self.question(call).await
            {
                parts.extend(Part::approval_request(call).into_iter().chain([question]));
            }
        }
        parts.push(Part::FinishStep);
        Ok(parts)
    }

    /// A card is built anew, with every check, and is shown only if an answer could still confirm it.
    async fn question(&self, call: &StoredCall) -> Option<Part> {
        let toolbox = &self.toolbox;
        let (State::Waiting { until, on }, Some(entry)) =
            (&call.state, toolbox.runtime.catalog.named(&call.name))
        else {
            return None;
        };
        match on {
            _ if self.now() >= *until => None,
            Pause::Form(form) => {
                let current = toolbox.attempt(entry).with_todays_choices(form).await;
                Some(Part::form(call, &current, &toolbox.localizer))
            }
            Pause::Card(digest) => {
                let again = toolbox.attempt(entry).call(toolbox.arguments(&call.arguments).ok()?);
                let card = pipeline::dry_run(&toolbox.runtime, Some(entry), again).await.ok()??;
                (card.digest == *digest).then(|| Part::card(call, entry, card))
            }
        }
    }
}

struct Following<A: App> {
    conversation: Conversation<A>,
    turn: String,
    exchange: String,
    offered: HashSet<String>,
    /// Each frame, with the place of its step.
    sent: HashSet<(usize, String)>,
    has_looked: bool,
}

impl<A: App> Following<A> {
    /// The frames that are new, and whether the turn goes on.
    async fn look(&mut self) -> Result<(Vec<String>, bool)> {
        if std::mem::replace(&mut self.has_looked, true) {
            tokio::time::sleep(POLL).await;
        }
        let (stored, mut frames) =
            (self.conversation.load_under(self.offered.clone(), 2).await?, Vec::new());
        let exchange = stored.exchanges.iter().find(|exchange| exchange.id == self.exchange);
        for (place, step) in exchange.iter().flat_map(|exchange| exchange.steps.iter().enumerate())
        {
            let parts = self.conversation.parts(&stored, place, step).await?;
            frames.extend(
                parts
                    .iter()
                    .filter_map(frame)
                    .filter(|frame| self.sent.insert((place, frame.clone()))),
            );
        }
        let goes_on = stored.turn.as_ref() == Some(&self.turn);
        let is_waiting =
            exchange.is_some_and(|exchange| exchange.calls().any(StoredCall::is_waiting));
        let finish = match stored.has_lapsed || exchange.is_none_or(|exchange| exchange.failed) {
            true => {
                let failure = exchange.map(|exchange| exchange.failure).unwrap_or_default();
                Part::failure(failure, &self.conversation.toolbox.localizer)
            }
            false => Part::finish(is_waiting),
        };
        frames.extend(frame(&finish).filter(|_| !goes_on));
        Ok((frames, goes_on))
    }
}

/// A transcript holds words, waiting calls and tables.
fn as_in_a_message(part: Part) -> Option<UiPart> {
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
