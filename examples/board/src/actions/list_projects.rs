//! The `list-projects` action, which loads the page on which members ask to archive a project.

use enact::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;
use sqlx::FromRow;

use super::{Board, viewer};
use crate::records::Project;

/// All of a team's projects.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Projects {
    /// By name, with the archived projects last.
    pub projects: Vec<ListedProject>,
}

/// A group of tasks.
#[derive(Debug, FromRow, Serialize, JsonSchema)]
pub struct ListedProject {
    /// What other calls name the project by.
    pub id: Id<Project>,
    /// Its name.
    pub name: String,
    /// Whether it is archived. An archived project keeps its tasks, and takes no new ones.
    pub archived: bool,
    /// How many of its tasks are not done.
    pub open_tasks: i64,
}

/// List the team's projects.
#[enact::action(expose_web, scope = "tasks:read", authorize = viewer)]
pub async fn list_projects(cx: &Cx<Board>) -> Result<Projects> {
    let projects = sqlx::query_as(
        "select projects.id, name, archived_at is not null as archived,
                count(tasks.id) as open_tasks
         from projects
         left join tasks
             on project_id = projects.id and tasks.team_id = projects.team_id and status <> 'done'
         where projects.team_id = $1
         group by projects.id
         order by archived, name, projects.id",
    )
    .bind(cx.tenant()?.id);

    Ok(Projects { projects: projects.fetch_all(cx.db()).await? })
}
