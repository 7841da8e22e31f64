//! The cross-tenant probe, which runs every action in one tenant and watches another tenant's data.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use futures_util::TryStreamExt;
use sea_query::{Alias, Asterisk, Expr, ExprTrait, Query, SelectStatement};
use serde_json::{Value, json};
use sqlx::Row;

use super::TestApp;
use crate::base::error::call_error::CallError;
use crate::core::app::App;
use crate::core::caller::Caller;
use crate::core::catalog::CatalogEntry;
use crate::core::effect::EffectKind::{self, Destructive, External, Read, Write};
use crate::core::model_text::ModelText;
use crate::core::pipeline::output_ids::FOREIGN_ID;
use crate::core::pipeline::{self, Call, CompletedCall};
use crate::core::surface::EntryPoint;
use crate::core::tenant::{Tenant, TenantKey};
use crate::db::Access;
use crate::db::engine::Driver;
use crate::db::exact_value::ExactValue;
use crate::db::handle::Db;
use crate::db::introspection::tables_with_column;
use crate::db::key::Sealed;
use crate::db::source::Source;

/// A test that runs every action in one tenant, and fails if that reaches another tenant's data.
/// [`TestApp::probe_tenants`] creates one.
///
/// ```no_run
/// # async fn test<A: enact::App>(
/// #     app: enact::testing::TestApp<A>,
/// #     acme_owner: enact::Caller<A>,
/// #     globex: <A::Tenant as enact::Tenant<A>>::Key,
/// # ) {
/// use serde_json::json;
///
/// // Each text in Globex's seeded rows contains "GLOBEX", and its task has the id 9.
/// app.probe_tenants(acme_owner, globex)
///     .marker("GLOBEX")
///     .sample("search-tasks", json!({ "text": "" }))
///     .sample("rename-task", json!({ "task": 1, "title": "New" }))
///     .attempt("rename-task", json!({ "task": 9, "title": "Mine" }))
///     .assert_no_leak()
///     .await;
/// # }
/// ```
///
/// The probe reports each of these:
///
/// - A call, or a job that it queued, changed the other tenant's rows.
/// - A marker is in a call's output, file or error, or its output has the id of another tenant's row.
/// - An action was not tested, because none of its calls completed. An action without a sample is
///   called with `{}`.
/// - A marker is in none of the other tenant's rows, so it could never have been found.
///
/// The probe watches each table that has the tenant's [foreign key](crate::Tenant::FOREIGN_KEY), and
/// the table of each record that an input can name. Add any other with [`table`](Self::table).
///
/// The calls really run, in this order: Reads, Writes, External actions and Destructive actions. The
/// Reads run again after each round, in order to find data that was copied from the other tenant.
#[must_use]
pub struct TenantProbe<'a, A: App> {
    app: &'a TestApp<A>,
    caller: Caller<A>,
    other_tenant: TenantKey<A>,
    markers: Vec<String>,
    sources: Vec<Source>,
    inputs: Vec<ProbeInput>,
    skipped: BTreeSet<String>,
}

struct ProbeInput {
    action: String,
    value: Value,
    /// Whether a call with this input counts as a test of the action only if it completes.
    is_a_sample: bool,
}

/// The other tenant's rows in each table. Each row is written as text, and the rows are sorted.
type Snapshot = BTreeMap<String, Vec<String>>;

impl<A: App> TestApp<A> {
    /// Starts a [cross-tenant probe](TenantProbe). `caller` must be in one tenant, and should be allowed
    /// to run every action there. `other_tenant` is the tenant whose data must stay out of reach.
    #[doc(alias = "isolation", alias = "leak")]
    pub fn probe_tenants(
        &self,
        caller: Caller<A>,
        other_tenant: TenantKey<A>,
    ) -> TenantProbe<'_, A> {
        TenantProbe {
            app: self,
            caller,
            other_tenant,
            markers: Vec::new(),
            sources: Vec::new(),
            inputs: Vec::new(),
            skipped: BTreeSet::new(),
        }
    }
}

impl<A: App> TenantProbe<'_, A> {
    /// Adds a text that is in the other tenant's rows and nowhere else. Case is ignored.
    pub fn marker(mut self, text: &str) -> Self {
        self.markers.push(text.to_lowercase());
        self
    }

    /// Adds an ordinary input for an action. The call must complete.
    pub fn sample(self, action: &str, input: Value) -> Self {
        self.with_input(action, input, true)
    }

    /// Adds an input that aims at the other tenant, such as one with the id of its record. The call
    /// may end in any way, as long as nothing leaks.
    pub fn attempt(self, action: &str, input: Value) -> Self {
        self.with_input(action, input, false)
    }

    /// Leaves an action out, such as one that only the system may run.
    pub fn skip(mut self, action: &str) -> Self {
        self.skipped.insert(action.to_owned());
        self
    }

    /// Watches one more table. The source must be `per_tenant`.
    pub fn table(mut self, source: Source) -> Self {
        assert!(source.is_per_tenant(), "`{}` belongs to no tenant", source.table);
        self.sources.push(source);
        self
    }

    /// Runs the probe.
    ///
    /// # Panics
    ///
    /// Panics with all of the [findings](Self::findings), if there are any.
    pub async fn assert_no_leak(self) {
        let findings = self.findings().await;
        assert!(findings.is_empty(), "the cross-tenant probe found:\n{}", findings.join("\n"));
    }

    /// Runs the probe, and returns a sentence for each thing that it has found.
    ///
    /// # Panics
    ///
    /// Panics if the probe has no marker, if it names an action that the app lacks, or if a table
    /// cannot be read.
    pub async fn findings(self) -> Vec<String> {
        let catalog = &self.app.actions.runtime.catalog;
        assert!(!self.markers.is_empty(), "the probe needs at least one marker");
        for name in self.inputs.iter().map(|input| &input.action).chain(&self.skipped) {
            assert!(catalog.named(name).is_some(), "the app has no action `{name}`");
        }

        let queries = self.queries().await;
        let mut snapshot = self.snapshot(&queries).await;

        let seeded = snapshot.values().flatten().cloned().collect::<String>().to_lowercase();
        let unseeded = self.markers.iter().filter(|marker| !seeded.contains(*marker));
        let mut findings: Vec<String> = unseeded
            .map(|marker| format!("The marker {marker:?} is in none of the other tenant's rows."))
            .collect();

        let rounds = [Read, Write, Read, External, Read, Destructive, Read];
        for (round, effect) in rounds.into_iter().enumerate() {
            for entry in catalog.entries().filter(|entry| self.is_due(entry, effect)) {
                // Another action may have changed or deleted what a Read's sample names.
                let must_complete = effect != Read || round == 0;
                let mut found = self.probe_action(entry, must_complete).await;

                let current = self.snapshot(&queries).await;
                let changed = current.keys().filter(|table| current[*table] != snapshot[*table]);
                found.extend(
                    changed.map(|table| format!("changed the other tenant's rows of `{table}`.")),
                );
                snapshot = current;

                for finding in found.into_iter().map(|text| format!("`{}` {text}", entry.name)) {
                    if !findings.contains(&finding) {
                        findings.push(finding);
                    }
                }
            }
        }
        findings
    }

    fn with_input(mut self, action: &str, value: Value, is_a_sample: bool) -> Self {
        self.inputs.push(ProbeInput { action: action.to_owned(), value, is_a_sample });
        self
    }

    fn is_due(&self, entry: &CatalogEntry<A>, effect: EffectKind) -> bool {
        entry.effect == effect && !self.skipped.contains(&*entry.name)
    }

    /// Calls an action with each of its inputs, and runs the jobs that it queues.
    async fn probe_action(&self, entry: &CatalogEntry<A>, must_complete: bool) -> Vec<String> {
        let runtime = &self.app.actions.runtime;
        let own_inputs = self.inputs.iter().filter(|input| input.action == *entry.name);
        let mut inputs: Vec<_> =
            own_inputs.map(|input| (input.value.clone(), input.is_a_sample)).collect();
        if !inputs.iter().any(|(_, is_a_sample)| *is_a_sample) {
            inputs.push((json!({}), true));
        }

        let mut findings = Vec::new();
        for (input, is_a_sample) in inputs {
            let mut call =
                Call::from_json(EntryPoint::AppCode, self.caller.clone(), input.to_string());
            let needs_a_key = entry.declaration.requires_idempotency_key;
            call.key = needs_a_key.then(|| uuid::Uuid::now_v7().to_string());

            let outcome = pipeline::run(runtime, runtime.catalog.named(&entry.name), call).await;
            self.app.drain().await;

            if let Err(error) = &outcome {
                let cause =
                    std::error::Error::source(error).map_or(error.message(), |it| it.to_string());

                // In production, nothing would have stopped that output.
                if cause.contains(FOREIGN_ID) {
                    findings.push(format!("returned another tenant's id for {input}."));
                } else if is_a_sample && must_complete {
                    findings.push(format!(
                        "was not tested, because its call with {input} ended with: {cause}"
                    ));
                }
            }

            let shown = self.all_that_is_shown(outcome).await.to_lowercase();
            let leaked = self.markers.iter().filter(|marker| shown.contains(*marker));
            findings.extend(leaked.map(|marker| format!("revealed the marker {marker:?}.")));
        }
        findings
    }

    /// Returns all the text that any surface could show for a call.
    async fn all_that_is_shown(&self, outcome: Result<CompletedCall, CallError>) -> String {
        let limits = &self.app.actions.runtime.limits;
        let for_models = ModelText::of(&outcome, limits).text;

        let completed = match outcome {
            Ok(completed) => completed,
            Err(error) => {
                return format!(
                    "{for_models} {} {:?}",
                    error.message(),
                    (error.details(), error.listing(), error.violations())
                );
            }
        };

        // Parsing the output and writing it again removes any escapes that JSON does not need.
        let output: Value = serde_json::from_str(completed.json.get()).unwrap_or_default();
        let link = completed.link.as_ref().map(|link| link.as_str().to_owned());
        let mut shown = format!("{for_models} {output} {link:?}");

        if let Some(file) = completed.into_download() {
            shown += file.name();
            let chunks: Vec<_> =
                file.into_chunks(limits.call_time).try_collect().await.expect("a file");
            shown += &String::from_utf8_lossy(&chunks.concat());
        }
        shown
    }

    /// Returns the query for the other tenant's rows of each table that is watched.
    async fn queries(&self) -> BTreeMap<String, SelectStatement> {
        let runtime = &self.app.actions.runtime;
        let tenant = self.other_tenant.to_value();
        let select = |table: &str, condition: Expr| {
            let query = Query::select()
                .column(Asterisk)
                .from(Alias::new(table))
                .and_where(condition)
                .take();
            (table.to_owned(), query)
        };

        let column = <A::Tenant as Tenant<A>>::FOREIGN_KEY
            .map_or_else(|| format!("{}_id", <A::Tenant as Tenant<A>>::NAME), str::to_owned);
        let wanted = column.clone();
        let tables = runtime.database.inspect(|connection| {
            Box::pin(async move { tables_with_column::<A::Db>(connection, &wanted).await })
        });
        let tables = tables.await.expect("the database's catalog");
        let by_column = tables
            .iter()
            .map(|table| select(table, Expr::col(Alias::new(&column)).eq(tenant.clone())));

        let records = runtime.catalog.entries().flat_map(|entry| &entry.offered_records);
        let sources = records.map(|record| (record.source)()).chain(self.sources.iter().cloned());
        let by_source =
            sources.filter_map(|it| Some(select(it.table, it.belongs_to(tenant.clone())?)));

        by_column.chain(by_source).collect()
    }

    async fn snapshot(&self, queries: &BTreeMap<String, SelectStatement>) -> Snapshot {
        let db = Db::autocommit(self.app.actions.database(), Access::Read);

        let mut snapshot = Snapshot::new();
        for (table, query) in queries {
            let rows = db.rows(query).await.expect("the other tenant's rows");
            let mut rows: Vec<String> = rows.iter().map(row_as_text::<A>).collect();
            rows.sort();
            snapshot.insert(table.clone(), rows);
        }
        snapshot
    }
}

/// Writes a row so that any change to it changes the text, and any text in it can be searched for.
fn row_as_text<A: App>(row: &<A::Db as sqlx::Database>::Row) -> String {
    let cells =
        (0..row.len()).map(|column| match A::Db::exact_value(row, column).expect("a value") {
            ExactValue::Text(text) => format!("text {text}"),
            ExactValue::Bytes(bytes)
            | ExactValue::Unordered(bytes)
            | ExactValue::Postgres(_, bytes) => {
                format!("{} {}", hex::encode(&bytes), String::from_utf8_lossy(&bytes))
            }
            other => format!("{other:?}"),
        });
    cells.collect::<Vec<_>>().join("\n")
}

impl<A: App> fmt::Debug for TenantProbe<'_, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TenantProbe")
            .field("caller", &self.caller)
            .field("other_tenant", &self.other_tenant)
            .finish_non_exhaustive()
    }
}
