//! The refusals with which undo says why it has changed nothing.

use serde::Serialize;
use serde_json::json;

use crate::base::error::Error;
use crate::base::error::refusal::Refusal;
use crate::base::translations::sentence::Sentence;
use crate::core::app::App;
use crate::core::cx::Cx;
use crate::db::side_effects::Irreversible;

/// How many rows a refusal's message names. Its details list up to ten times as many.
const MAX_NAMED_ROWS: usize = 10;

/// A reason why calls cannot be undone.
pub(super) enum Obstacle {
    /// These rows have changed since, or cannot be restored because of other rows.
    Conflict(Vec<RowName>),
    AlreadyUndone,
    NothingToUndo,
    Irreversible(Irreversible),
    JobHasStarted,
    /// The history lacks a value that restoring this row would need.
    MissingValue(RowName),
    TooLarge,
}

/// Names a row for a person.
#[derive(Clone, Serialize)]
pub(super) struct RowName {
    pub(super) table: &'static str,
    pub(super) key: String,
}

impl Obstacle {
    pub(super) fn refusal<A: App>(self, cx: &Cx<A>) -> Error {
        let sentence = Sentence::built_in;
        let mut details = None;

        let (code, sentence) = match self {
            Self::Conflict(mut rows) => {
                let named = names(&rows);
                rows.truncate(10 * MAX_NAMED_ROWS);
                details = Some(json!({ "rows": rows }));
                ("enact-undo-conflict", sentence("enact-undo-conflict").with("rows", named))
            }
            Self::AlreadyUndone => ("enact-already-undone", sentence("enact-already-undone")),
            Self::NothingToUndo => ("enact-nothing-to-undo", sentence("enact-nothing-to-undo")),
            Self::Irreversible(effect) => ("enact-cannot-undo", describe(effect)),
            Self::JobHasStarted => ("enact-cannot-undo", sentence("enact-undo-job-started")),
            Self::MissingValue(row) => (
                "enact-cannot-undo",
                sentence("enact-undo-missing-value").with("row", names(&[row])),
            ),
            Self::TooLarge => ("enact-cannot-undo", sentence("enact-undo-too-large")),
        };

        Refusal { details, ..Refusal::new(code, cx.say(&sentence)).status(409) }.into()
    }
}

fn describe(effect: Irreversible) -> Sentence {
    match effect {
        Irreversible::UntrackedTable(table) => {
            Sentence::built_in("enact-undo-untracked-table").with("table", table)
        }
        Irreversible::UnknownStatement => Sentence::built_in("enact-undo-unknown-statement"),
        Irreversible::NoTransaction => Sentence::built_in("enact-undo-external"),
        Irreversible::CallInAnotherTenant => Sentence::built_in("enact-undo-other-tenant"),
        Irreversible::Forbidden => Sentence::built_in("enact-undo-forbidden"),
        Irreversible::Job => Sentence::built_in("enact-undo-job"),
    }
}

fn names(rows: &[RowName]) -> String {
    let named = rows.iter().take(MAX_NAMED_ROWS).map(|row| format!("{} {}", row.table, row.key));
    let more = (rows.len() > MAX_NAMED_ROWS).then(|| "…".to_owned());
    named.chain(more).collect::<Vec<_>>().join("; ")
}
