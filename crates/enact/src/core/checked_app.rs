//! Checks a builder's actions and settings, and then starts the app.

use std::sync::Arc;

use super::actions::Actions;
use super::app::App;
use super::builder::Builder;
use super::catalog::{Catalog, CatalogSettings};
use super::extension::{Extensions, RuntimeAdditions};
use super::fair_semaphore::FairSemaphore;
use super::finding::{Finding, Severity};
use super::runtime::Runtime;
use crate::base::crypto::app_key::AppKey;
use crate::base::environment::Environment;
use crate::base::error::setup_error::SetupError;
use crate::base::translations::localizer::Translations;
use crate::base::type_map::TypeMap;
use crate::db::engine::Driver;
use crate::db::table_rules::TableRules;

/// An app that has been checked, and has not been started.
///
/// Commands such as `check` and `list` work on this, so they need neither the app's key nor a
/// database, and they can report on an app that would not start.
pub(crate) struct CheckedApp<A: App> {
    /// Until [`start`](Self::start), this has no encryption key and no state of any extension.
    pub(crate) runtime: Runtime<A>,
    pub(crate) extensions: Extensions<A>,
    pub(crate) findings: Vec<Finding>,
    pub(crate) environment: Environment,
    pub(crate) key: Option<AppKey>,
}

impl<A: App> CheckedApp<A> {
    /// Builds the catalog, and collects the errors and warnings in the builder's actions and
    /// settings.
    pub(crate) fn of(builder: Builder<A>) -> Self {
        let (translations, mut errors) =
            Translations::load(&builder.lines, &builder.default_locale);

        let environment = builder.environment.map_or_else(Environment::from_env, Ok);
        let environment = environment.unwrap_or_else(|error| {
            errors.push(error.to_string());
            Environment::Production
        });

        let mut settings = CatalogSettings::new(builder.forbidden);
        settings.rejects_unknown_keys = builder.rejects_unknown_keys;
        settings.scopes = builder.scopes;
        for extension in builder.extensions.iter() {
            extension.configure(&mut settings);
        }
        let (catalog, mut findings) = Catalog::new(builder.drafts, settings, builder.switches);
        findings.extend(errors.into_iter().map(Finding::fatal));

        let migrations = builder.extensions.iter().flat_map(|it| it.migrations(&catalog));
        let rules: Vec<_> = builder.extensions.iter().flat_map(|it| it.table_rules()).collect();
        let rules =
            (!rules.is_empty()).then(|| TableRules::new(A::Db::DIALECT, rules, environment));
        let database =
            builder.database.with_optional_migrations(migrations.collect()).with_table_rules(rules);

        let runtime = Runtime {
            app: builder.app,
            name: builder.name,
            database,
            catalog,
            translations: Arc::new(translations),
            limits: builder.limits,
            listeners: builder.listeners,
            error_mappings: builder.error_mappings,
            clock: builder.clock,
            environment,
            journals_rejections: builder.journals_rejections,
            reports_outages: builder.reports_outages,
            state: TypeMap::default(),
            tenant_locks: FairSemaphore::mutex_per_owner(),
            response_cipher: Default::default(),
            is_stopping: Default::default(),
            finishing: Default::default(),
            cancellation: Default::default(),
            warnings: Default::default(),
            tasks: Default::default(),
            tokens_in_use: Default::default(),
            #[cfg(feature = "testing")]
            fakes: builder.fakes,
        };
        let mut app = Self {
            runtime,
            extensions: builder.extensions,
            findings,
            environment,
            key: builder.key,
        };

        let found: Vec<Finding> =
            app.extensions.iter().flat_map(|extension| extension.check(&app)).collect();
        app.findings.extend(found);
        app
    }

    /// Fails with one error that lists every finding which stops start-up.
    pub(crate) fn ensure_can_start(&self) -> Result<(), SetupError> {
        let fatal = self.findings.iter().filter(|finding| finding.stops_start_up(self.environment));
        let fatal: Vec<String> = fatal.map(ToString::to_string).collect();
        if fatal.is_empty() {
            Ok(())
        } else {
            Err(SetupError::new(format!("the app cannot start.\n{}", fatal.join("\n"))))
        }
    }

    /// Loads the app's key, starts the extensions, and returns the running app.
    pub(crate) fn start(self) -> Result<Actions<A>, SetupError> {
        self.ensure_can_start()?;
        for finding in &self.findings {
            if finding.severity() == Severity::DisablesAction {
                tracing::error!(target: "enact", %finding, "an action is closed because of a mistake");
            }
        }
        let key = self.key.clone().map_or_else(|| AppKey::from_env(self.environment), Ok)?;

        let mut additions = RuntimeAdditions::default();
        for extension in self.extensions.iter() {
            extension.prepare(&self, &key, &mut additions)?;
        }

        let Self { mut runtime, extensions, .. } = self;
        runtime.response_cipher = key.cipher("enact replies 1")?;
        runtime.state = additions.state;
        runtime.listeners.extend(additions.listeners);
        let runtime = Arc::new(runtime);

        let mut services = TypeMap::default();
        for extension in extensions.iter() {
            extension.start(&runtime, &key, &mut services)?;
        }

        Ok(Actions { runtime, extensions: Arc::new(extensions), services: Arc::new(services) })
    }
}
