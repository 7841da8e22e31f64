//! `work` and `jobs`.

use clap::{Args, Subcommand};
use futures_util::StreamExt;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::enqueue::queue_name;
use super::extension::JobsExtension;
use super::worker::work;
use super::{Job, Until};
use crate::base::signals::signals;
use crate::core::actions::Actions;
use crate::core::app::App;
use crate::core::builder::Builder;
use crate::terminal::output::{Exit, Printed, one_line};

#[derive(Clone, Debug, Subcommand)]
pub(crate) enum Command {
    /// Run queued jobs
    Work(Work),
    /// Show waiting and dead jobs, or retry a dead one
    Jobs(Jobs),
}

#[derive(Clone, Debug, Args)]
pub(crate) struct Work {
    /// Stop once no job is due
    #[arg(long)]
    until_empty: bool,
    /// Take jobs only from this queue. It can be repeated
    #[arg(long = "queue", value_name = "NAME", value_parser = |name: &str| queue_name(name.trim()))]
    queues: Vec<String>,
}

#[derive(Clone, Debug, Args)]
#[command(args_conflicts_with_subcommands = true)]
pub(crate) struct Jobs {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// How many jobs to show at most
    #[arg(long, default_value_t = 1000)]
    limit: u32,
    #[command(subcommand)]
    change: Option<Change>,
}

#[derive(Clone, Debug, Subcommand)]
enum Change {
    /// Queue a dead job again
    Retry {
        #[arg(value_parser = |id: &str| id.trim().parse::<Uuid>())]
        id: Uuid,
    },
}

pub(crate) async fn run<A: App>(command: Command, builder: Builder<A>) -> Result<Printed, Printed> {
    let actions = builder.build().map_err(Printed::failure)?;
    match command {
        Command::Work(work) => work.execute(&actions).await,
        Command::Jobs(jobs) => jobs.execute(&actions).await,
    }
}

impl Work {
    async fn execute<A: App>(self, actions: &Actions<A>) -> Result<Printed, Printed> {
        let mut settings = JobsExtension::of(actions).worker.clone();
        if !self.queues.is_empty() {
            settings.queues = self.queues;
        }
        let until = if self.until_empty { Until::Empty } else { Until::Stopped };
        let mut told_to_stop = signals().map_err(Printed::failure)?;
        let stopping = CancellationToken::new();
        let working = async {
            let worked = work(actions, &settings, until, stopping.cancelled()).await;
            actions.finish().await;
            worked
        };
        let out_of_time = async {
            told_to_stop.next().await;
            stopping.cancel();
            actions.cancel_at_the_deadline().await;
        };
        let worked = tokio::select! {
            worked = working => worked,
            () = out_of_time => Ok(()),
        };
        worked.map(|()| Printed::nothing()).map_err(Printed::failure)
    }
}

impl Jobs {
    async fn execute<A: App>(self, actions: &Actions<A>) -> Result<Printed, Printed> {
        if let Some(Change::Retry { id }) = self.change {
            return match actions.retry_job(id).await.map_err(Printed::failure)? {
                true => Ok(Printed::message(Exit::Done, "The job is queued again.")),
                false => Err(Printed::message(
                    Exit::DeniedOrNotFound,
                    &format!("There is no dead job {id}."),
                )),
            };
        }
        let mut jobs =
            actions.jobs(self.limit.saturating_add(1)).await.map_err(Printed::failure)?;
        let has_more = jobs.len() > self.limit as usize;
        jobs.truncate(self.limit as usize);
        let printed = match self.json {
            true => Printed::output(&serde_json::to_string(&jobs).map_err(Printed::failure)?),
            false => Printed::table(
                ["Id", "Name", "Queue", "State", "Due", "Failures", "Cause"],
                jobs.into_iter().map(cells),
            ),
        };
        Ok(if has_more {
            printed.and_message("There are more. Give a larger --limit.")
        } else {
            printed
        })
    }
}

fn cells(job: Job) -> [String; 7] {
    [
        job.id.to_string(),
        job.name,
        job.queue,
        if job.dead { "dead" } else { "waiting" }.to_owned(),
        job.due_at.format("%F %T").to_string(),
        job.failures.to_string(),
        one_line(&job.cause.unwrap_or_default()),
    ]
}
