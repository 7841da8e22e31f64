//! The `archive-project` action, which runs only after a second person has approved it.

use enact::prelude::*;

use super::{Board, member, owner};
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
    async fn may_approve(&self, approver: &Cx<Board>) -> Result<bool> {
        Ok(owner(approver).is_ok())
    }
}
