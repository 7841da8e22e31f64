//! Implements `Action` for a dataset's query type, which makes each dataset a Read action.

use std::any::type_name;
use std::fmt;
use std::marker::PhantomData;

use heck::ToKebabCase;
use sea_query::SelectStatement;
use serde::{Serialize, Serializer};
use serde_json::{Map, Value};
use tokio::time::Instant;

use super::answering::Answering;
use super::definition::capability::Capability;
use super::definition::validation;
use super::export::Export;
use super::extension::concurrency_limit;
use super::paging::Cursors;
use super::query::input::{self, QueryInput};
use super::query::resolved::ResolvedQuery;
use super::sql::dialect::SqlDialect;
use super::sql::rows::Rows;
use super::statements::TimedStatements;
use super::{Dataset, Outline, Question, output_schema};
use crate::base::error::Result;
use crate::base::text::json_text::JsonText;
use crate::base::translations::localizer::Localizer;
use crate::base::translations::sentence::Sentence;
use crate::core::action::{Action, Encode, Output};
use crate::core::app::App;
use crate::core::cx::Cx;
use crate::core::declare::Declare;
use crate::core::effect::Read;
use crate::core::finding::Severity;
use crate::core::id::short_name;
use crate::core::rule::Rule;
use crate::core::tenant;
use crate::db::engine::{Driver, SqlxOperations};
use crate::features::table::csv_request::CsvRequest;
use crate::features::table::data::TableData;
use crate::schema::output::OutputSchema;

/// The result of a query to a dataset.
///
/// It serializes to the JSON of a [table](crate::table), which is what every surface gets. The
/// [module documentation](crate::dataset) shows how to read its rows.
#[doc(alias = "QueryResult")]
pub struct Answer<A, D> {
    data: TableData,
    /// The query's `since` and `until`, with relative dates resolved.
    period: Vec<(&'static str, String)>,
    dataset: PhantomData<fn() -> (A, D)>,
}

impl<A: App, D: Dataset<A>> Action<A> for Question<A, D> {
    type Effect = Read;
    type Output = Answer<A, D>;

    fn declare(action: Declare<A, Self>) -> Declare<A, Self> {
        let name = short_name::<D>();
        let name = name.strip_suffix("Dataset").unwrap_or(name).to_kebab_case();

        // A dataset's validation messages contain only declared names and dates, and nothing from a
        // row, so models may read them.
        let mut action = D::declare(action.name(name).share_validation_messages());
        action.hooks.concurrency_limit = Some(concurrency_limit());

        let declaration = &mut action.declaration;
        let definition = Outline::of::<D>().definition;
        declaration.drill_down_columns = definition.drill_down.clone();
        declaration.dataset_capabilities =
            definition.capabilities.iter().map(|it| it.name()).collect();
        declaration.is_analytical = true;
        declaration.errors_only_disable = true;
        // The SQL query has its own time limit, which must be reached before the call's. The
        // query's limit gives the caller advice, whereas the call's limit gives a failure.
        declaration.extra_time = Some(|limits| limits.dataset_time);

        let config_errors = validation::config_errors(&definition).into_iter();
        declaration.findings.extend(config_errors.map(|text| (Severity::DisablesAction, text)));

        let warning = match declaration.account_level {
            true => validation::account_level_warning(&definition),
            false => {
                tenant::route_parameter::<A>().and(validation::all_tenants_warning(&definition))
            }
        };
        declaration.findings.extend(warning.map(|text| (Severity::Warning, text)));

        action
    }

    fn available(cx: &Cx<A>) -> impl Future<Output = Result<bool>> + Send {
        D::available(cx)
    }

    fn authorize(cx: &Cx<A>) -> impl Future<Output = Result<()>> + Send {
        D::authorize(cx)
    }

    fn normalize(input: &mut Map<String, Value>) {
        input::normalize(input);
    }

    async fn rules(&self, cx: &Cx<A>) -> Result<Vec<Rule>> {
        resolve(&Outline::of::<D>(), &self.input, cx).map(|_| Vec::new())
    }

    async fn handle(self, cx: &Cx<A>) -> Result<Answer<A, D>> {
        let outline = Outline::of::<D>();
        let query = resolve(&outline, &self.input, cx)?;

        let QueryInput { since, until, .. } = query.repeatable.clone();
        let period = [("since", since), ("until", until)].into_iter();
        let period = period.filter_map(|(field, day)| Some((field, day?))).collect();

        let data = answer(&outline, query, &self.input, type_name::<D>(), cx).await?;
        Ok(Answer { data, period, dataset: PhantomData })
    }

    fn sentence(answer: &Answer<A, D>, _: &Cx<A>) -> Option<Sentence> {
        answer.data.warning_for_models()
    }
}

/// Resolves a query for this call, or returns an "invalid input" error.
fn resolve<'d, A: App>(
    outline: &'d Outline<A>,
    input: &QueryInput,
    cx: &Cx<A>,
) -> Result<ResolvedQuery<'d>> {
    let local_time = outline.local_time_for(cx)?;
    ResolvedQuery::new(&outline.definition, input, local_time, cx.localizer(), cx.limits())
}

/// Answers a query with one page of its result, or with an export if the caller has asked for one.
/// `dataset` is a name that no other dataset has.
async fn answer<A: App>(
    outline: &Outline<A>,
    mut query: ResolvedQuery<'_>,
    input: &QueryInput,
    dataset: &str,
    cx: &Cx<A>,
) -> Result<TableData> {
    let (definition, state) = (&outline.definition, &cx.runtime().state);
    let (localizer, limits) = (cx.localizer(), cx.limits());

    let cursors = match definition.can(Capability::Paging) {
        true => Some(Cursors::new(state.require(), dataset, cx.tenant_key(), &query)?),
        false => None,
    };
    let skipped = cursors.as_ref().zip(input.cursor.as_ref()).map(|(it, cursor)| it.read(cursor));
    let skipped = skipped.transpose()?.unwrap_or(0);

    // The statements have all their conditions, and a protected table must not hide a shared relation.
    let db = cx.db().duplicate();
    let is_protected = |table| db.table_rules().is_some_and(|rules| rules.protects(table));
    let db = if definition.shared_tables().any(is_protected) { db.across_tenants() } else { db };
    let statements =
        TimedStatements { db, deadline: Instant::now() + limits.dataset_time, localizer };

    let rows = Rows {
        definition,
        in_scope: outline.rows_for(cx)?,
        related_in_scope: &|source| cx.rows_in_scope(source),
        count_parameters: |select| A::Db::build(select).values(),
        dialect: SqlDialect(A::Db::DIALECT),
    };
    let answering = Answering { rows, statements: &statements, localizer, limits };
    answering.fit_period(&mut query).await?;

    let wants_everything = input.limit.is_none() && input.cursor.is_none() && !input.other;
    let Some(request) = CsvRequest::of(cx).filter(|_| wants_everything) else {
        return answering.page(&query, skipped, cursors).await;
    };

    let owner = cx.tenant_key().or_else(|| cx.caller().actor()).unwrap_or_default();
    let mut export = Export::new(state.require(), owner, limits, localizer);
    let table = answering.export(&query, &mut export).await?;
    request.fulfil(export.into_download(request.action()).await?);
    Ok(table)
}

impl<A: App, D: Dataset<A>> Output<Read> for Answer<A, D> {}

impl<A: App, D: Dataset<A>> Encode for Answer<A, D> {
    fn schema() -> OutputSchema {
        let definition = Outline::of::<D>().definition;
        let render = |select: &SelectStatement| A::Db::build(select).sql.as_str().to_owned();

        let mut schema = output_schema::of(&definition);
        schema.keys.extend(validation::columns_read(&definition, render));
        schema
    }

    fn encode(&self, _: &Localizer) -> Result<JsonText> {
        Ok(JsonText::of(self)?)
    }

    fn resolved_input(&self) -> Vec<(&'static str, String)> {
        self.period.clone()
    }
}

impl<A, D> Serialize for Answer<A, D> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.data.serialize(serializer)
    }
}

impl<A, D> fmt::Debug for Answer<A, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.data.fmt(f)
    }
}
