//! The board's actions, one in each file.

mod attach_file;
mod count_tasks;
mod create_task;
mod delete_task;
mod download_attachment;
mod email_report;
mod import_tasks;
mod list_tasks;
mod purge_done;
mod show_task;
mod task_details;
mod task_stats;
mod update_profile;
mod update_task;
mod workload;

pub use attach_file::{AttachFile, Attached};
pub use count_tasks::{CountTasks, Counts};
pub use create_task::CreateTask;
pub use delete_task::DeleteTask;
pub use download_attachment::DownloadAttachment;
pub use email_report::EmailReport;
pub use import_tasks::{ImportTasks, Queued};
pub use list_tasks::{ListTasks, Tasks};
pub use purge_done::{PurgeDone, Purged};
pub use show_task::ShowTask;
pub use task_details::{AttachedFile, Details, TaskDetails};
pub use task_stats::TaskStats;
pub use update_profile::{Profile, UpdateProfile};
pub use update_task::UpdateTask;
pub use workload::{OpenWork, Workload};

use super::app::{Board, member, owner, signed_in, viewer};

/// Registers every action in this module.
pub fn all(builder: enact::Builder<Board>) -> enact::Builder<Board> {
    builder
        .add::<AttachFile>()
        .add::<CountTasks>()
        .add::<CreateTask>()
        .add::<DeleteTask>()
        .add::<DownloadAttachment>()
        .add::<EmailReport>()
        .add::<ImportTasks>()
        .add::<ListTasks>()
        .add::<PurgeDone>()
        .add::<ShowTask>()
        .add::<TaskDetails>()
        .add::<UpdateProfile>()
        .add::<UpdateTask>()
        .add::<Workload>()
        .dataset::<TaskStats>()
}
