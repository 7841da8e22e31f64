//! A builder, checked: all that `check` and `list` need, and all but the key that a start needs.

use std::path::PathBuf;
use std::sync::Arc;

use crate::actions::Actions;
use crate::builder::Builder;
use crate::kernel::app::App;
use crate::kernel::catalog::finding::{Finding, Severity};
use crate::kernel::catalog::{Catalog, Policy};
use crate::kernel::fair_semaphore::FairSemaphore;
use crate::kernel::request_memory::RequestMemory;
use crate::kernel::runtime::Runtime;
use crate::kernel::surface::Door;
use crate::queue::Worker;
use crate::words::app_key::AppKey;
use crate::words::environment::Environment;
use crate::words::lines::Lines;
use crate::words::setup_error::SetupError;

/// How many of one tenant's questions to datasets run at once.
const QUESTIONS_OF_ONE_TENANT: u32 = 2;

pub(crate) struct Plan<A: App> {
    pub(crate) runtime: Runtime<A>,
    pub(crate) findings: Vec<Finding>,
    pub(crate) environment: Environment,
    pub(crate) key: Option<AppKey>,
    pub(crate) snapshot: PathBuf,
    pub(crate) typescript: PathBuf,
    worker: Worker,
    #[cfg(feature = "redis")]
    redis: Option<redis::Client>,
    #[cfg(feature = "http")]
    pub(crate) http: crate::web::Http,
    #[cfg(feature = "http")]
    pub(crate) mounts: Vec<crate::http::Mount>,
    #[cfg(feature = "mcp")]
    pub(crate) mcp: crate::mcp::Mcp,
    #[cfg(feature = "agents")]
    pub(crate) agents: crate::agent::Agents<A>,
}

impl<A: App> Plan<A> {
    pub(crate) fn of(builder: Builder<A>) -> Self {
        let (lines, mut mistakes) = Lines::load(&builder.lines, &builder.default_locale);
        let environment =
            builder.environment.map_or_else(Environment::from_env, Ok).unwrap_or_else(|mistake| {
                mistakes.push(mistake.to_string());
                Environment::Production
            });
        let mut policy = Policy {
            switches: builder.switches,
            forbidden: builder.forbidden,
            mounts: Vec::new(),
            prefixes: Default::default(),
        };
        policy.switches.routes &= cfg!(feature = "http");
        policy.switches.mcp &= cfg!(feature = "mcp");
        #[cfg(feature = "http")]
        {
            policy.mounts =
                builder.mounts.iter().map(|mount| (mount.action, mount.path.clone())).collect();
            policy.prefixes = builder.http.prefixes::<A>();
            mistakes.extend(builder.http.mistakes::<A>(builder.mounts.iter().map(|it| &it.path)));
        }

        let (catalog, mut findings) = Catalog::new(builder.drafts, &policy);
        #[cfg(feature = "http")]
        #[cfg_attr(not(any(feature = "mcp", feature = "agents")), allow(unused_mut))]
        let mut paths = crate::http::paths::<A>(&builder.http, &builder.mounts);
        #[cfg(feature = "agents")]
        paths.extend(crate::agent::paths(&builder.agents, &builder.http));
        #[cfg(feature = "mcp")]
        {
            mistakes.extend(builder.mcp.mistakes(&catalog, &builder.http));
            paths.extend(builder.mcp.served_paths(&catalog, &builder.http));
        }
        #[cfg(feature = "http")]
        if mistakes.is_empty() {
            findings.extend(crate::web::paths::clashes(&paths));
        }
        mistakes.extend(builder.worker.mistakes());
        #[cfg(feature = "apalis")]
        if builder.worker.through_apalis && builder.redis.is_none() {
            mistakes.push("Jobs go through apalis, which needs `Builder::redis`.".to_owned());
        }
        #[cfg(feature = "redis")]
        let redis = builder.redis.and_then(|it| it.map_err(|mistake| mistakes.push(mistake)).ok());
        findings.extend(mistakes.into_iter().map(|mistake| Finding::new(Severity::Fatal, mistake)));
        #[cfg(feature = "agents")]
        findings.extend(builder.agents.review(&catalog, &policy));
        let runtime = Runtime {
            app: builder.app,
            name: builder.name,
            questions: FairSemaphore::new(
                builder.database.connections_for_datasets(),
                QUESTIONS_OF_ONE_TENANT,
            ),
            tenant_locks: FairSemaphore::one_each(),
            request_memory: RequestMemory::new(&builder.limits),
            cancellation: Default::default(),
            warnings: Default::default(),
            #[cfg(feature = "http")]
            public_host: builder.http.public_uri().and_then(|it| Some(it.authority()?.to_string())),
            #[cfg(not(feature = "http"))]
            public_host: None,
            database: builder.database,
            #[cfg(feature = "redis")]
            redis: None,
            catalog,
            lines: Arc::new(lines),
            limits: builder.limits,
            listeners: builder.listeners,
            mappings: builder.mappings,
            clock: builder.clock,
            replies: Default::default(),
            jobs: Default::default(),
            queued: Default::default(),
            finishing: Default::default(),
            tasks: Default::default(),
            tokens_in_use: Default::default(),
            #[cfg(feature = "testing")]
            fakes: builder.fakes,
        };
        Self {
            runtime,
            findings,
            environment,
            key: builder.key,
            snapshot: builder.snapshot,
            typescript: builder.typescript,
            worker: builder.worker,
            #[cfg(feature = "redis")]
            redis,
            #[cfg(feature = "http")]
            http: builder.http,
            #[cfg(feature = "http")]
            mounts: builder.mounts,
            #[cfg(feature = "mcp")]
            mcp: builder.mcp,
            #[cfg(feature = "agents")]
            agents: builder.agents,
        }
    }

    /// Whether a door has a rate budget that each process keeps for itself.
    pub(crate) fn counts_alone(&self) -> bool {
        #[cfg(feature = "redis")]
        if self.redis.is_some() {
            return false;
        }
        #[cfg(feature = "agents")]
        if !self.agents.copilots.is_empty() {
            return true;
        }
        let catalog = &self.runtime.catalog;
        catalog.entries().any(|entry| entry.exposure.opens(&Door::Mcp, catalog.switches))
    }

    /// Every finding that stops start-up, as one error.
    pub(crate) fn is_sound(&self) -> Result<(), SetupError> {
        let fatal = self.findings.iter().filter(|finding| finding.stops_start_up(self.environment));
        let fatal: Vec<String> = fatal.map(ToString::to_string).collect();
        if fatal.is_empty() {
            Ok(())
        } else {
            Err(SetupError::new(format!("the app cannot start.\n{}", fatal.join("\n"))))
        }
    }

    #[cfg_attr(not(feature = "console"), allow(unused_mut))]
    pub(crate) fn start(mut self) -> Result<Actions<A>, SetupError> {
        self.is_sound()?;
        for finding in
            self.findings.iter().filter(|finding| finding.severity() == Severity::Closing)
        {
            tracing::error!(target: "enact", %finding, "an action is closed because of a mistake");
        }
        #[cfg(feature = "console")]
        let console = crate::tools::console::Console::attach(&mut self);
        let key = self.key.map_or_else(|| AppKey::from_env(self.environment), Ok)?;
        let runtime = Arc::new(Runtime {
            replies: key.sealer("enact replies 1")?,
            jobs: key.sealer("enact jobs 1")?,
            #[cfg(feature = "redis")]
            redis: self.redis.map(|it| crate::storage::redis::Redis::new(it, &key)).transpose()?,
            ..self.runtime
        });
        Ok(Actions {
            #[cfg(feature = "mcp")]
            mcp: Arc::new(crate::mcp::Server::new(runtime.clone(), self.mcp, &self.http, &key)?),
            #[cfg(feature = "http")]
            routes: {
                let web = crate::web::Web::new(runtime.clone(), self.http, &key)?;
                Arc::new(crate::http::Routes::new(web, self.mounts, &key)?)
            },
            #[cfg(feature = "agents")]
            agents: Arc::new(self.agents),
            #[cfg(feature = "console")]
            console,
            worker: Arc::new(self.worker),
            runtime,
        })
    }
}
