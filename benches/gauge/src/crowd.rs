//! Builds an app with any number of actions, none of which uses the database.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use board::app::{Board, Role, User, at_least};
use enact::Caller;
use enact::mcp::Mcp;
use enact::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const SAMPLES: usize = 101;
const CALLS_IN_A_SAMPLE: u32 = 1000;

/// Count the tags of a note.
#[derive(Deserialize, Serialize, JsonSchema)]
struct Count<const IN_A_TEAM: bool> {
    #[schemars(length(min = 1, max = 120))]
    title: String,
    #[schemars(range(min = 0, max = 100))]
    points: i64,
    urgent: bool,
    notes: Option<String>,
    tags: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct Counted {
    tags: usize,
}

impl<const IN_A_TEAM: bool> Action<Board> for Count<IN_A_TEAM> {
    type Effect = Read;
    type Output = Counted;

    /// Gives the action a new name each time, so that the same type can be added many times.
    fn declare(action: Declare<Board, Self>) -> Declare<Board, Self> {
        static ADDED: AtomicUsize = AtomicUsize::new(0);
        let action = action.name(format!("count-{}", ADDED.fetch_add(1, Ordering::Relaxed)));
        if IN_A_TEAM { action.expose_web().expose_mcp() } else { action.account_level() }
    }

    async fn authorize(cx: &Cx<Board>) -> Result<()> {
        if IN_A_TEAM { at_least(Role::Viewer, cx) } else { cx.user().map(drop) }
    }

    async fn handle(self, _: &Cx<Board>) -> Result<Counted> {
        Ok(Counted { tags: self.tags.len() })
    }
}

pub fn of(actions: usize, url: &str) -> Result<Actions<Board>> {
    let builder =
        Actions::builder(Board::default(), Database::open(url)?).mcp(Mcp::new().budget(u32::MAX));
    Ok((0..actions)
        .fold(builder, |builder, _| builder.add::<Count<true>>())
        .add::<Count<false>>()
        .build()?)
}

/// Returns the median time of one call, in microseconds.
pub async fn time(actions: Actions<Board>) -> Result<f64> {
    let (caller, mut samples) = (Caller::session(User { id: 1, name: String::new() }), Vec::new());
    for _ in 0..SAMPLES {
        let started = Instant::now();
        for _ in 0..CALLS_IN_A_SAMPLE {
            let (title, notes, tags) =
                ("Fix the form".into(), Some("Soon".into()), vec!["web".into()]);
            let count = Count::<false> { title, points: 3, urgent: true, notes, tags };
            allow_if(actions.run(caller.clone(), count).await?.tags == 1)?;
        }
        samples.push(started.elapsed() / CALLS_IN_A_SAMPLE);
    }
    samples.sort();
    Ok(samples[SAMPLES / 2].as_secs_f64() * 1e6)
}
