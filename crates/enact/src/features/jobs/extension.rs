//! Connects the job queue to the app's checks, start-up, server and clean-up.

use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::forget::forget_user_jobs;
use super::kind::JobKind;
use super::worker::{Until, work};
use super::{Worker, store};
use crate::base::crypto::app_key::AppKey;
use crate::base::crypto::cipher::Cipher;
use crate::base::error::Result;
use crate::base::error::setup_error::SetupError;
use crate::core::actions::Actions;
use crate::core::app::App;
use crate::core::builder::Builder;
use crate::core::checked_app::CheckedApp;
use crate::core::cleanup::{DataOwner, Removed, Retention};
use crate::core::extension::Extension;
use crate::core::extension::RuntimeAdditions;
use crate::core::finding::Finding;
use crate::core::runtime::Runtime;
use crate::db::Access;
use crate::db::handle::Db;

/// The name of dead jobs in a [`Retention`].
const DEAD_JOBS: &str = "dead jobs";

pub(crate) fn install<A: App>(builder: &mut Builder<A>) {
    builder.extensions.install(JobsExtension { worker: Worker::new(), kinds: Vec::new() });
}

impl Retention {
    /// Sets how long a dead job is stored before [`Actions::prune`] removes it, counted from when
    /// the job died. A dead job is one that Enact has stopped trying to run.
    pub fn dead_jobs(self, age: Duration) -> Self {
        self.with_age(DEAD_JOBS, age)
    }
}

/// The queue's configuration: the worker's settings, and the kinds of job that are not actions.
pub(super) struct JobsExtension<A: App> {
    pub(super) worker: Worker,
    pub(super) kinds: Vec<JobKind<A>>,
}

/// The state that the calls and the workers on one node share.
pub(super) struct QueueState {
    /// Encrypts each job's caller and input.
    pub(super) cipher: Cipher,
    /// Wakes the worker when this node has queued a job.
    pub(super) job_queued: Notify,
}

impl<A: App> JobsExtension<A> {
    pub(super) fn of(actions: &Actions<A>) -> &Self {
        actions.extensions.get()
    }
}

impl QueueState {
    pub(super) fn of<A: App>(runtime: &Runtime<A>) -> &Self {
        runtime.state.require()
    }
}

impl<A: App> Extension<A> for JobsExtension<A> {
    #[cfg_attr(not(feature = "apalis"), allow(unused_variables))]
    fn check(&self, app: &CheckedApp<A>) -> Vec<Finding> {
        let errors = self.worker.config_errors();
        #[cfg(feature = "apalis")]
        let errors = {
            let lacks_redis =
                self.worker.through_apalis && !crate::features::redis::is_configured(app);
            let error = "Jobs go through apalis, which needs `Builder::redis`.";
            errors.chain(lacks_redis.then(|| error.to_owned()))
        };
        errors.map(Finding::fatal).collect()
    }

    fn prepare(
        &self,
        _: &CheckedApp<A>,
        key: &AppKey,
        additions: &mut RuntimeAdditions,
    ) -> Result<(), SetupError> {
        let cipher = key.cipher("enact jobs 1")?;
        additions.state.insert(QueueState { cipher, job_queued: Notify::new() });
        Ok(())
    }

    fn run_beside_server<'a>(
        &'a self,
        actions: &'a Actions<A>,
        stop: &'a CancellationToken,
    ) -> BoxFuture<'a, ()> {
        Box::pin(async move {
            if self.worker.in_the_server {
                actions.work(stop.cancelled()).await;
            }
        })
    }

    fn drain<'a>(&'a self, actions: &'a Actions<A>) -> BoxFuture<'a, Result<()>> {
        Box::pin(work(actions, &self.worker, Until::Empty, std::future::pending()))
    }

    fn prune<'a>(
        &'a self,
        runtime: &'a Runtime<A>,
        retention: &'a Retention,
        removed: &'a mut Removed,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            if let Some(cutoff) = retention.cutoff(DEAD_JOBS, runtime.clock.now()) {
                let db = Db::autocommit(&runtime.database, Access::Write);
                removed.jobs = store::delete(&db, store::died_before(cutoff)).await?;
            }
            Ok(())
        })
    }

    fn forget<'a>(
        &'a self,
        runtime: &'a Runtime<A>,
        owner: &'a DataOwner,
        removed: &'a mut Removed,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            removed.jobs = match owner {
                DataOwner::User(key) => forget_user_jobs(runtime, key.clone()).await?,
                DataOwner::Tenant(_) => {
                    store::delete(&Db::autocommit(&runtime.database, Access::Write), owner.rows())
                        .await?
                }
            };
            Ok(())
        })
    }
}
