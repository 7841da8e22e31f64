//! The board's actions, one in each file. The `search` module builds the search pattern for
//! `list-tasks`.

mod attach_file;
mod create_task;
mod delete_task;
mod email_report;
mod import_tasks;
mod list_tasks;
mod purge_done;
mod search;
mod show_task;
mod task_stats;
mod update_profile;
mod update_task;
mod workload;

pub use attach_file::{AttachFile, Attached};
pub use create_task::CreateTask;
pub use delete_task::DeleteTask;
pub use email_report::EmailReport;
pub use import_tasks::{ImportTasks, Queued};
pub use list_tasks::{ListTasks, Tasks};
pub use purge_done::{PurgeDone, Purged};
pub use show_task::ShowTask;
pub use task_stats::TaskStats;
pub use update_profile::{Profile, UpdateProfile};
pub use update_task::UpdateTask;
pub use workload::{OpenWork, Workload};

use super::Engine;
use super::app::{Board, Role, at_least};
