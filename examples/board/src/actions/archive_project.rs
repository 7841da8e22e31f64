//! The `archive-project` action, which runs only after a second person has approved it.

use enact::prelude::*;

use super::{Board, User, member, owner};
use crate::records::Project;

/// Archive a project, after one of the team's owners has approved that.
#[enact::action(expose_web, scope = "tasks:delete", second_approval, authorize = member)]
#[enact::action(touches = ["projects"])]
pub async fn archive_project(
    cx: &Cx<Board, Destructive>,
    /// The project's id.
    project: Id<Project>,
) -> Result<()> {
    let archive = sqlx::query("update projects set archived_at = $1 where id = $2");
    archive.bind(cx.now()).bind(project).execute(cx.db()).await?;
    Ok(())
}

impl Confirm<Board> for ArchiveProject {
    async fn card(&self, cx: &Cx<Board>) -> Result<Card> {
        let project =
            sqlx::query_as("select name, archived_at is not null from projects where id = $1");
        let (name, is_archived): (String, bool) =
            project.bind(self.project).fetch_one(cx.db()).await?;
        if is_archived {
            return Err(
                Refusal::new("already-archived", "This project is already archived.").into()
            );
        }

        Ok(Card::new("Archive this project?").row("Project", name).button("Archive"))
    }
}

impl SecondApproval<Board> for ArchiveProject {
    // Enact never lets the requester approve, so an owner who asks needs another owner.
    async fn may_approve(&self, approver: &Cx<Board>, _: Option<&User>) -> Result<bool> {
        Ok(owner(approver).is_ok())
    }
}

/// Refuses to put a task in an archived project. The tasks that are already in it can still change.
pub(super) async fn refuse_if_archived(cx: &Cx<Board, Write>, project: Id<Project>) -> Result<()> {
    let is_archived =
        sqlx::query_scalar("select archived_at is not null from projects where id = $1");

    if is_archived.bind(project).fetch_one(cx.db()).await? {
        let text = "This project is archived, so it takes no new tasks.";
        return Err(Refusal::new("project-archived", text).on_field("project").into());
    }
    Ok(())
}
