//! Buffers the output of each turn that is running on this node, so that any number of requests can
//! stream it.
//!
//! A frame is one [`Part`] serialized as JSON, which is sent as one server-sent event.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::{Stream, StreamExt, stream};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::base::error::Result;
use crate::base::error::refusal::Refusal;
use crate::base::translations::sentence::Sentence;
use crate::surfaces::agent::part::Part;

/// How many of the conversations in one user's list can have a turn running on one node. This
/// bounds both the memory that a user can occupy and how far they can overshoot a token budget.
const MAX_TURNS_OF_A_USER: usize = 4;

/// The turns that are running on this node.
#[derive(Default)]
pub(in crate::surfaces::agent) struct RunningTurns {
    /// The stream of each turn, by conversation id.
    streams: Mutex<HashMap<String, Arc<TurnStream>>>,
    /// The number of turns in each list of conversations that has any, by the list's id.
    counts: Mutex<HashMap<String, usize>>,
}

/// Counts one turn towards [`MAX_TURNS_OF_A_USER`] until it is dropped.
pub(super) struct TurnSlot {
    running: Arc<RunningTurns>,
    list: String,
}

/// The output of one running turn, and the means to stop that turn.
pub(in crate::surfaces::agent) struct TurnStream {
    buffer: watch::Sender<Buffer>,
    /// The token that stops the turn when it is cancelled.
    pub(super) stop: CancellationToken,
    /// The number of steps that the turn had streamed before it paused for the user's answers. This
    /// is 0 for a turn that has not paused.
    pub(super) earlier_steps: usize,
    /// The ids of the calls whose answers resumed the turn.
    pub(super) answered: Vec<String>,
}

/// All the frames that a turn has produced so far.
#[derive(Default)]
struct Buffer {
    frames: Vec<Frame>,
    ended: bool,
}

#[derive(Clone)]
struct Frame {
    json: String,
    /// Whether the frame is only for a reader that has asked for details.
    is_a_detail: bool,
}

/// Keeps a stream registered in [`RunningTurns`]. Dropping the guard removes the stream and ends
/// it, so readers finish however the turn ended.
pub(super) struct StreamGuard {
    running: Arc<RunningTurns>,
    conversation: String,
    pub(super) stream: Arc<TurnStream>,
}

impl RunningTurns {
    pub(super) fn get(&self, conversation: &str) -> Option<Arc<TurnStream>> {
        self.streams.lock().get(conversation).cloned()
    }

    /// Counts one more turn in a list of conversations. Fails if the list has too many already.
    pub(super) fn take_slot(self: &Arc<Self>, list: &str) -> Result<TurnSlot> {
        let mut counts = self.counts.lock();
        let count = counts.entry(list.to_owned()).or_default();
        if *count == MAX_TURNS_OF_A_USER {
            let sentence =
                Sentence::built_in("enact-too-many-turns").with("limit", MAX_TURNS_OF_A_USER);
            return Err(Refusal::of(sentence).status(429).into());
        }

        *count += 1;
        Ok(TurnSlot { running: self.clone(), list: list.to_owned() })
    }

    /// Registers a new stream for a conversation's turn.
    pub(super) fn add(
        self: &Arc<Self>,
        conversation: &str,
        earlier_steps: usize,
        answered: Vec<String>,
    ) -> StreamGuard {
        let stream = Arc::new(TurnStream {
            buffer: Default::default(),
            stop: CancellationToken::new(),
            earlier_steps,
            answered,
        });
        self.streams.lock().insert(conversation.to_owned(), stream.clone());
        StreamGuard { running: self.clone(), conversation: conversation.to_owned(), stream }
    }
}

impl TurnStream {
    /// Appends a part to the stream, and wakes its readers.
    pub(in crate::surfaces::agent) fn send(&self, part: &Part) {
        let frame = frame(part).map(|json| Frame { json, is_a_detail: part.is_a_detail() });
        self.buffer.send_modify(|buffer| buffer.frames.extend(frame));
    }

    /// Returns every frame from the first one until the turn ends. A slow reader delays neither the
    /// turn nor other readers.
    pub(super) fn frames(&self, with_details: bool) -> impl Stream<Item = String> + use<> {
        let batches = stream::unfold((self.buffer.subscribe(), 0), async |(mut buffer, sent)| {
            let new_frames = buffer
                .wait_for(|buffer| buffer.ended || buffer.frames.len() > sent)
                .await
                .ok()?
                .frames
                .get(sent..)?
                .to_vec();

            let sent = sent + new_frames.len();
            (!new_frames.is_empty()).then(|| (stream::iter(new_frames), (buffer, sent)))
        });
        batches.flatten().filter_map(move |Frame { json, is_a_detail }| {
            std::future::ready((with_details || !is_a_detail).then_some(json))
        })
    }
}

impl Drop for TurnSlot {
    fn drop(&mut self) {
        let mut counts = self.running.counts.lock();
        match counts.get_mut(&self.list) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(counts.remove(&self.list)),
        }
    }
}

impl Drop for StreamGuard {
    fn drop(&mut self) {
        let mut running = self.running.streams.lock();
        // The conversation's next turn may already have registered its own stream, which must stay.
        if running.get(&self.conversation).is_some_and(|stream| Arc::ptr_eq(stream, &self.stream)) {
            running.remove(&self.conversation);
        }

        self.stream.buffer.send_modify(|buffer| buffer.ended = true);
    }
}

/// Serializes a part as JSON.
pub(super) fn frame(part: &Part) -> Option<String> {
    serde_json::to_string(part).ok()
}
