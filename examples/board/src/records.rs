//! The rows that an action's input can name with an `Id<T>`.
//!
//! Each `#[record(…)]` tells Enact which column holds the row's team, so that Enact can reject
//! another team's id before a handler runs, and can limit a list to the caller's team.

use std::fmt;

use chrono::NaiveDate;
use enact::Builder;
use enact::prelude::*;
use enact::sea_query::{Expr, ExprTrait, Query, Value};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::FromRow;

/// Makes the database keep each team's calls away from other teams' rows, and records the changes to
/// tasks and their files so that they can be undone.
///
/// After a change here, run `board table-sql` and add its output to a new migration for PostgreSQL.
pub fn protect_and_track<A: App>(builder: Builder<A>) -> Builder<A> {
    builder
        .protect_table(Source::per_tenant("teams", "id"))
        .protect_table(Source::per_tenant("memberships", "team_id"))
        .protect::<Project>()
        .protect::<Task>()
        .protect::<Attachment>()
        .track::<Task>()
        .track::<Attachment>()
}

/// A task on the board.
#[derive(Debug, Record, FromRow, Serialize, JsonSchema)]
#[record(table = "tasks", per_tenant = "team_id", open_to_members)]
pub struct Task {
    /// What other calls name the task by.
    pub id: Id<Task>,
    /// What is to be done.
    pub title: String,
    /// How far along it is.
    pub status: Status,
    /// The estimate of its size.
    pub points: Option<i64>,
    /// The day on which it is due.
    pub due_on: Option<NaiveDate>,
    /// The project that it is part of.
    pub project_id: Option<Id<Project>>,
}

/// A group of tasks.
#[derive(Debug, Record)]
#[record(table = "projects", per_tenant = "team_id", open_to_members)]
pub struct Project;

/// A file that is attached to a task.
#[derive(Debug, Record)]
#[record(table = "attachments", per_tenant_when = is_on_a_task_of, open_to_members)]
pub struct Attachment;

/// Returns the condition that an attachment belongs to a team. The table has no column for the team,
/// so the condition goes through the attachment's task.
fn is_on_a_task_of(team: Value) -> Expr {
    let is_its_task = Expr::col(("tasks", "id")).equals(("attachments", "task_id"));
    let is_the_teams = Expr::col(("tasks", "team_id")).eq(team);

    Expr::exists(
        Query::select().column("id").from("tasks").and_where(is_its_task.and(is_the_teams)).take(),
    )
}

/// How far along a task is.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema, sqlx::Type,
)]
#[serde(rename_all = "lowercase")]
#[sqlx(type_name = "text", rename_all = "lowercase")]
#[allow(missing_docs, reason = "a doc comment here would only lengthen what models read")]
pub enum Status {
    #[default]
    Todo,
    Doing,
    Done,
}

impl Status {
    /// Returns the value that the database stores.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Todo => "todo",
            Self::Doing => "doing",
            Self::Done => "done",
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Todo => "To do",
            Self::Doing => "Doing",
            Self::Done => "Done",
        })
    }
}
