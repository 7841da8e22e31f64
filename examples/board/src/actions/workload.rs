//! The `workload` action: a Read that returns a `Table`, which clients can draw as a chart.

use enact::prelude::*;
use enact::table::{self, Column, Row, Table};
use schemars::JsonSchema;
use serde::Serialize;
use sqlx::FromRow;

use super::{Board, viewer};

/// What is still to do in one project.
#[derive(Debug, FromRow, Serialize, JsonSchema)]
pub struct OpenWork {
    /// None for the tasks that are in no project.
    pub project: Option<String>,
    /// How many tasks are not done.
    pub tasks: i64,
    /// Their points together.
    pub points: i64,
}

impl Row for OpenWork {
    fn columns() -> Vec<Column> {
        vec![
            Column::text("project", "Project"),
            Column::integer("tasks", "Open tasks"),
            Column::integer("points", "Points"),
        ]
    }
}

/// Show the open tasks and their points for each project, the busiest first.
#[enact::action(expose_all, scope = "reports:read", authorize = viewer)]
pub async fn workload(cx: &Cx<Board>) -> Result<Table<OpenWork>> {
    let rows = sqlx::query_as(
        "select projects.name as project, count(*) as tasks,
                cast(coalesce(sum(points), 0) as bigint) as points
         from tasks
         left join projects on projects.id = project_id and projects.team_id = tasks.team_id
         where tasks.team_id = $1 and status <> 'done'
         group by projects.id
         order by 2 desc, projects.id nulls last
         limit $2",
    )
    .bind(cx.tenant()?.id)
    .bind(table::FETCH_LIMIT)
    .fetch_all(cx.db())
    .await?;

    Ok(Table::new(rows).caption("Open work by project"))
}
