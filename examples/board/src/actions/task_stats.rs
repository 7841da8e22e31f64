//! The `task-stats` dataset. The caller chooses measures and dimensions, and Enact writes the SQL.

use enact::dataset::{Capability, Dataset, Dimension, Measure, Outline, Question};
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
            "Count the team's tasks and points, by the day they were created or are due.",
            Task::source(),
        )
        .zone(|cx| Ok(cx.tenant()?.timezone.clone()))
        .dimension(Dimension::instant("created", "created_at"))
        .dimension(Dimension::date("due", "due_on"))
        .dimension(Dimension::choice("status", "status", ["todo", "doing", "done"]))
        .dimension(Dimension::text("project", "name").through("project_id", Project::source()))
        .dimension(
            Dimension::number("size", "points")
                .description("The task's points")
                .band("small", ..3)
                .band("medium", 3..8)
                .band("large", 8..),
        )
        .dimension(Dimension::text("title", "title").only_for_drill_down())
        .measure(Measure::count("tasks"))
        .measure(Measure::count("done").when(Expr::col("status").eq("done")))
        .measure(Measure::sum("points", "points"))
        .measure(Measure::avg("avg_points", "points").label("Average points"))
        .measure(Measure::ratio("done_share", "done", "tasks").percent())
        .measure(Measure::median("median_points", "points"))
        .measure(
            Measure::percentile("p90_points", "points", 0.9).label("90th percentile of points"),
        )
        .measure(Measure::running_total("tasks_so_far", "tasks"))
        .measure(Measure::share("task_share", "tasks").label("Share of tasks"))
        .drill_down(["title", "status", "project", "size", "created"])
        .enable([
            Capability::AllTime,
            Capability::Hours,
            Capability::NullFilters,
            Capability::TextSearch,
            Capability::Having,
            Capability::Totals,
            Capability::Other,
            Capability::Paging,
            Capability::CsvExport,
        ])
    }

    fn declare(action: Declared) -> Declared {
        action.expose_all().scope("reports:read")
    }

    async fn authorize(cx: &Cx<Board>) -> Result<()> {
        viewer(cx)
    }
}
