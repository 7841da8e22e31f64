//! Reverses the steps of a plan, after checking that every row is still as the calls left it.

use std::collections::HashSet;
use std::mem;

use sqlx::error::ErrorKind;

use super::plan::{Plan, Step};
use super::refusals::{Obstacle, RowName};
use super::table::{Found, Table};
use crate::base::error::{Error, Result};
use crate::core::app::App;
use crate::core::cx::Cx;
use crate::core::effect::Write;
use crate::db::engine::Engine;
use crate::db::handle::Db;

/// Restores every row of `plan`. After an error, the caller must roll back.
pub(super) async fn restore<A: App>(cx: &Cx<A, Write>, plan: &Plan<'_>) -> Result<()> {
    let changed = lock_and_find_changed_rows(cx.db(), plan).await?;
    if !changed.is_empty() {
        return Err(Obstacle::Conflict(changed).refusal(cx));
    }

    let blocked = reverse_steps(cx, plan).await?;
    if !blocked.is_empty() {
        return Err(Obstacle::Conflict(blocked).refusal(cx));
    }

    let unrestored = correct_rows(cx.db(), plan).await?;
    if unrestored.is_empty() { Ok(()) } else { Err(Obstacle::Conflict(unrestored).refusal(cx)) }
}

/// Locks the rows, and returns those that differ from how the calls left them.
async fn lock_and_find_changed_rows<E: Engine>(
    db: &Db<E>,
    plan: &Plan<'_>,
) -> Result<Vec<RowName>> {
    let mut changed = Vec::new();
    for row in plan.states() {
        let found = row.table.compare(db, row.expected.unwrap_or(row.identity)).await?;

        let is_unchanged = match (row.expected, found) {
            (Some(_), Found::Row(differences)) => differences.is_empty(),
            (None, Found::NoRow) => true,
            _ => false,
        };
        if !is_unchanged {
            changed.push(row.name.clone());
        }
    }
    Ok(changed)
}

/// Reverses the steps, newest first. Returns the rows of the steps that a constraint has stopped.
///
/// The steps of one statement are not always recorded in an order that satisfies the constraints. For
/// example, PostgreSQL records a parent's deletion before the cascade to its children. A step that
/// fails is therefore postponed. It is tried again after the next run of similar steps, which usually
/// is the rest of its statement.
async fn reverse_steps<A: App>(cx: &Cx<A, Write>, plan: &Plan<'_>) -> Result<Vec<RowName>> {
    let mut postponed = Postponed::default();

    for similar_steps in plan.steps.chunk_by(Step::is_similar_to).rev() {
        let mut has_progressed = postponed.try_all(cx, plan, similar_steps.iter().rev()).await?;

        while has_progressed && !postponed.steps.is_empty() {
            let steps = mem::take(&mut postponed).steps;
            has_progressed = postponed.try_all(cx, plan, steps.into_iter()).await?;
        }
    }
    Ok(postponed.failed)
}

/// The steps that could not be reversed yet, newest first.
#[derive(Default)]
struct Postponed<'p> {
    steps: Vec<&'p Step>,
    /// The rows of those steps. The earlier steps of such a row must wait too.
    rows: HashSet<usize>,
    /// The rows whose steps have been tried, and have failed.
    failed: Vec<RowName>,
}

impl<'p> Postponed<'p> {
    /// Reverses each of `steps` or postpones it. Returns whether any was reversed.
    async fn try_all<A: App>(
        &mut self,
        cx: &Cx<A, Write>,
        plan: &Plan<'_>,
        steps: impl Iterator<Item = &'p Step> + Send,
    ) -> Result<bool> {
        let mut has_progressed = false;
        for step in steps {
            if !step.rows.iter().any(|row| self.rows.contains(row)) {
                if try_to_reverse(cx, plan.table_of(step), step).await? {
                    has_progressed = true;
                    continue;
                }
                self.failed.push(step.name.clone());
            }

            self.rows.extend(&step.rows);
            self.steps.push(step);
        }
        Ok(has_progressed)
    }
}

/// Reverses one step in a savepoint. Returns `false` if other rows stand in the way.
async fn try_to_reverse<A: App>(cx: &Cx<A, Write>, table: &Table<'_>, step: &Step) -> Result<bool> {
    let reversing = cx.transaction(async |cx| {
        // A row that belongs to a tenant through its parent belongs to none while that parent is missing.
        let db = &cx.db().duplicate().tolerating_cross_tenant_errors();
        match (&step.before, &step.after) {
            (Some(before), None) => table.insert(db, before).await?,
            // A cascade would otherwise delete or change rows that these calls never touched.
            (None, Some(after)) if table.is_referred_to(db, after).await? => return Ok(false),
            (None, Some(after)) => table.delete(db, after).await?,
            (Some(before), Some(after)) => {
                table.update(db, after, before, before.differences(after)).await?;
            }
            (None, None) => {}
        }
        Ok(true)
    });

    match reversing.await {
        Err(error) if is_stopped_by_other_rows(cx, &error) => Ok(false),
        reversed => reversed,
    }
}

/// Gives each row its original values once more, because the app's own triggers may have changed them
/// while the steps were reversed, as one that keeps a count does.
///
/// Returns the rows that exist although they should not, are missing, or belong to another tenant.
async fn correct_rows<E: Engine>(db: &Db<E>, plan: &Plan<'_>) -> Result<Vec<RowName>> {
    let mut unrestored = Vec::new();
    for row in plan.states() {
        match (row.original, row.table.compare(db, row.identity).await?) {
            (Some(original), Found::Row(differences)) => {
                let columns = differences.iter().map(String::as_str);
                row.table.update(db, original, original, columns).await?;
            }
            (None, Found::NoRow) => {}
            _ => unrestored.push(row.name.clone()),
        }
    }
    Ok(unrestored)
}

fn is_stopped_by_other_rows<A: App>(cx: &Cx<A>, error: &Error) -> bool {
    let Some(error) = error.downcast_ref::<sqlx::Error>() else { return false };

    let rules = cx.runtime().database.table_rules();
    error.as_database_error().is_some_and(|error| !matches!(error.kind(), ErrorKind::Other))
        || rules.is_some_and(|rules| rules.is_cross_tenant_write::<A::Db>(error))
}
