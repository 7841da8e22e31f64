//! The stream of a turn that is running on this node, which any number of requests can follow.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::{Stream, StreamExt, stream};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::surfaces::agent::part::Part;

/// By conversation.
#[derive(Default)]
pub(in crate::surfaces::agent) struct Running(Mutex<HashMap<String, Arc<Live>>>);

pub(in crate::surfaces::agent) struct Live {
    log: watch::Sender<Log>,
    pub(super) stop: CancellationToken,
    /// How many steps the exchange had before this part of its turn.
    pub(super) earlier_steps: usize,
    /// The ids of the calls whose answers began it.
    pub(super) answered: Vec<String>,
}

#[derive(Default)]
struct Log {
    frames: Vec<String>,
    ended: bool,
}

/// Ends the stream when it is dropped, whatever became of the turn.
pub(super) struct Listed {
    running: Arc<Running>,
    conversation: String,
    pub(super) live: Arc<Live>,
}

impl Running {
    pub(super) fn get(&self, conversation: &str) -> Option<Arc<Live>> {
        self.0.lock().get(conversation).cloned()
    }

    pub(super) fn add(
        self: &Arc<Self>,
        conversation: &str,
        earlier_steps: usize,
        answered: Vec<String>,
    ) -> Listed {
        let live = Arc::new(Live {
            log: Default::default(),
            stop: CancellationToken::new(),
            earlier_steps,
            answered,
        });
        self.0.lock().insert(conversation.to_owned(), live.clone());
        Listed { running: self.clone(), conversation: conversation.to_owned(), live }
    }
}

impl Live {
    pub(in crate::surfaces::agent) fn send(&self, part: &Part) {
        self.log.send_modify(|log| log.frames.extend(frame(part)));
    }

    /// Every frame, from the first until the turn ends. A slow reader holds nobody up.
    pub(super) fn frames(&self) -> impl Stream<Item = String> + use<> {
        let batches = stream::unfold((self.log.subscribe(), 0), async |(mut log, sent)| {
            let grown = log
                .wait_for(|log| log.ended || log.frames.len() > sent)
                .await
                .ok()?
                .frames
                .get(sent..)?
                .to_vec();
            let sent = sent + grown.len();
            (!grown.is_empty()).then(|| (stream::iter(grown), (log, sent)))
        });
        batches.flatten()
    }
}

impl Drop for Listed {
    fn drop(&mut self) {
        let mut running = self.running.0.lock();
        // The next turn may have begun already.
        if running.get(&self.conversation).is_some_and(|live| Arc::ptr_eq(live, &self.live)) {
            running.remove(&self.conversation);
        }
        self.live.log.send_modify(|log| log.ended = true);
    }
}

pub(super) fn frame(part: &Part) -> Option<String> {
    serde_json::to_string(part).ok()
}
