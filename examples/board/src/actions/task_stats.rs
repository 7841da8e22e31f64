//! The `task-stats` dataset. The caller chooses measures and dimensions, and Enact writes the SQL.

use enact::dataset::{Dataset, Dimension, Measure, Outline, Question};
use enact::prelude::*;
use enact::sea_query::{Expr, ExprTrait};

use super::{Board, viewer};
use crate::records::{Project, Task};

/// A dataset for reports on the team's tasks, such as how this month compares with last month.
#[derive(Debug)]
pub struct TaskStats;

type Declared = Declare<Board, Question<Board, TaskStats>>;

impl Dataset<Board> for TaskStats {
    fn outline() -> Outline<Board> {
        Outline::<Board>::new(
            "Count the team's tasks and points, by the day they were created.",
            Task::source(),
        )
        .zone(|cx| Ok(cx.tenant()?.timezone.clone()))
        .dimension(Dimension::instant("created", "created_at"))
        .dimension(Dimension::choice("status", "status", ["todo", "doing", "done"]))
        .dimension(Dimension::text("project", "name").through("project_id", Project::source()))
        .measure(Measure::count("tasks"))
        .measure(Measure::count("done").when(Expr::col("status").eq("done")))
        .measure(Measure::sum("points", "points"))
        .measure(Measure::avg("avg_points", "points").label("Average points"))
        .measure(Measure::ratio("done_share", "done", "tasks").percent())
    }

    fn declare(action: Declared) -> Declared {
        action.expose_all().scope("reports:read")
    }

    async fn authorize(cx: &Cx<Board>) -> Result<()> {
        viewer(cx)
    }
}
