//! The `list-tasks` action: a Read with optional filters.

use std::sync::LazyLock;

use enact::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Board, Role, at_least, search};
use crate::records::{Status, Task};

/// List the team's tasks, newest first.
#[derive(Debug, Default, Deserialize, Serialize, JsonSchema)]
pub struct ListTasks {
    /// Only tasks with this status.
    pub status: Option<Status>,
    /// Only tasks whose title holds this text.
    #[schemars(length(max = 120))]
    pub search: Option<String>,
    /// How many tasks at most.
    #[schemars(range(min = 1, max = 100), extend("default" = DEFAULT_LIMIT))]
    pub limit: Option<i64>,
}

const DEFAULT_LIMIT: i64 = 20;

// The parameters are wrapped in `in (…)`, `'' || …` and `cast(…)` on purpose. With `team_id = $1`,
// or a bare `$3` or `$4`, SQLite would plan the query again for each call.
static QUERY: LazyLock<String> = LazyLock::new(|| {
    let matches = search::operator();
    format!(
        "select id, title, status, points, due_on, project_id from tasks
         where team_id in ($1)
           and ($2 is null or status = $2)
           and ($3 is null or title {matches} ('' || $3))
         order by created_at desc, id desc
         limit cast($4 as bigint)"
    )
});

/// Some of a team's tasks.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Tasks {
    /// Newest first.
    pub tasks: Vec<Task>,
}

impl Action<Board> for ListTasks {
    type Effect = Read;
    type Output = Tasks;

    fn declare(action: Declare<Board, Self>) -> Declare<Board, Self> {
        action.expose_all()
    }

    async fn authorize(cx: &Cx<Board>) -> Result<()> {
        at_least(Role::Viewer, cx)
    }

    async fn handle(self, cx: &Cx<Board>) -> Result<Tasks> {
        let tasks = sqlx::query_as(QUERY.as_str())
            .bind(cx.tenant()?.id)
            .bind(self.status)
            .bind(self.search.as_deref().map(search::pattern))
            .bind(self.limit.unwrap_or(DEFAULT_LIMIT))
            .fetch_all(cx.db())
            .await?;
        Ok(Tasks { tasks })
    }
}
