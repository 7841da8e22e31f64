//! The board's actions, one in each file.

mod archive_project;
mod attach_file;
mod count_tasks;
mod create_task;
mod delete_task;
mod download_attachment;
mod email_report;
mod import_tasks;
mod list_projects;
mod list_tasks;
mod move_tasks;
mod purge_done;
mod remind_overdue;
mod show_task;
mod task_details;
mod task_history;
mod task_stats;
mod undo;
mod update_profile;
mod update_task;
mod workload;

pub use archive_project::ArchiveProject;
pub use attach_file::{AttachFile, Attached};
pub use count_tasks::{CountTasks, Counts};
pub use create_task::CreateTask;
pub use delete_task::DeleteTask;
pub use download_attachment::DownloadAttachment;
pub use email_report::EmailReport;
pub use import_tasks::{ImportTasks, Queued};
pub use list_projects::{ListProjects, ListedProject, Projects};
pub use list_tasks::{ListTasks, Tasks};
pub use move_tasks::{MoveTasks, Moved};
pub use purge_done::{PurgeDone, Purged};
pub use remind_overdue::{RemindOverdue, Reminded};
pub use show_task::ShowTask;
pub use task_details::{AttachedFile, Details, TaskDetails};
pub use task_history::{TaskChange, TaskChanges, TaskHistory, TaskRow};
pub use task_stats::TaskStats;
pub use undo::{UndoChange, UndoTurn};
pub use update_profile::{Profile, UpdateProfile};
pub use update_task::UpdateTask;
pub use workload::{OpenWork, Workload};

use super::app::{Board, User, member, owner, signed_in, system, viewer};

/// The name and the description of each scope that a token or a connected app can be given.
pub const SCOPES: [(&str, &str); 6] = [
    ("tasks:read", "See tasks, their files and projects"),
    ("tasks:write", "Add and change tasks"),
    ("tasks:delete", "Delete tasks and archive projects"),
    ("reports:read", "See reports on the team's work"),
    ("reports:send", "Send reports by email"),
    ("profile:write", "Change your name"),
];

/// Registers every action in this module, the scopes that they are in, and the reminder's schedule.
pub fn all(mut builder: enact::Builder<Board>) -> enact::Builder<Board> {
    for (name, description) in SCOPES {
        builder = builder.scope(name, description);
    }

    builder
        .add::<ArchiveProject>()
        .add::<AttachFile>()
        .add::<CountTasks>()
        .add::<CreateTask>()
        .add::<DeleteTask>()
        .add::<DownloadAttachment>()
        .add::<EmailReport>()
        .add::<ImportTasks>()
        .add::<ListProjects>()
        .add::<ListTasks>()
        .add::<MoveTasks>()
        .add::<PurgeDone>()
        .add::<RemindOverdue>()
        .add::<ShowTask>()
        .add::<TaskDetails>()
        .add::<TaskHistory>()
        .add::<UndoChange>()
        .add::<UndoTurn>()
        .add::<UpdateProfile>()
        .add::<UpdateTask>()
        .add::<Workload>()
        .dataset::<TaskStats>()
        .schedule_for_each_tenant(remind_overdue::each_morning(), |_tick| RemindOverdue)
}
