//! Implements `Action` for a dataset's query type, which makes each dataset a Read action.

use std::fmt;
use std::marker::PhantomData;

use heck::ToKebabCase;
use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

use super::calendar::Period;
use super::extension::concurrency_limit;
use super::formula::Formulas;
use super::question::{self, Question};
use super::resolved_query::ResolvedQuery;
use super::{Dataset, answer, select, validation};
use crate::base::error::Result;
use crate::base::text::json_text::JsonText;
use crate::base::translations::localizer::Localizer;
use crate::core::action::{Action, Encode, Output};
use crate::core::app::App;
use crate::core::cx::Cx;
use crate::core::declare::Declare;
use crate::core::effect::Read;
use crate::core::finding::Severity;
use crate::core::id::short_name;
use crate::core::rule::Rule;
use crate::features::table;
use crate::features::table::data::TableData;
use crate::schema::output::OutputSchema;

/// The result of a query to a dataset.
///
/// It serializes to the JSON of a [table], which is what every surface gets. The
/// [module documentation](crate::dataset) shows how to read its rows.
#[doc(alias = "QueryResult")]
pub struct Answer<A, D> {
    data: TableData,
    /// The days that the query covered, with relative dates resolved.
    period: Period,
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
        let outline = D::outline();
        declaration.is_analytical = true;
        declaration.errors_only_disable = true;
        // The SQL query has its own time limit, which must be reached before the call's. The
        // query's limit gives the caller advice, whereas the call's limit gives a failure.
        declaration.extra_time = Some(|limits| limits.dataset_time);

        let config_errors = validation::config_errors(&outline).into_iter();
        declaration.findings.extend(config_errors.map(|text| (Severity::DisablesAction, text)));

        let warning = match declaration.account_level {
            true => validation::account_level_warning(&outline),
            false => validation::all_tenants_warning(&outline),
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
        question::normalize(input);
    }

    async fn rules(&self, cx: &Cx<A>) -> Result<Vec<Rule>> {
        ResolvedQuery::new(&D::outline(), &self.input, cx).map(|_| Vec::new())
    }

    async fn handle(self, cx: &Cx<A>) -> Result<Answer<A, D>> {
        let outline = D::outline();
        let resolved = ResolvedQuery::new(&outline, &self.input, cx)?;
        let formulas = Formulas::of(&resolved, &outline)?;
        let query = select::of(&resolved, &formulas, &outline, cx)?;

        // The query has all its conditions, and a protected table must not hide a shared relation.
        let db = cx.db().duplicate();
        let is_protected = |table| db.table_rules().is_some_and(|rules| rules.protects(table));
        let db = if outline.shared_tables().any(is_protected) { db.across_tenants() } else { db };

        let rows = db.rows_within(&query, cx.limits().dataset_time).await?;
        let rows = rows.ok_or_else(|| cx.localizer().refusal("dataset-timeout"))?;

        let data = answer::of::<A::Db>(&resolved, &formulas, &rows, cx.localizer())?;
        Ok(Answer { data, period: resolved.period, dataset: PhantomData })
    }
}

impl<A: App, D: Dataset<A>> Output<Read> for Answer<A, D> {}

impl<A: App, D: Dataset<A>> Encode for Answer<A, D> {
    fn schema() -> OutputSchema {
        let outline = D::outline();
        let mut schema = table::schema::of(&outline.columns());
        schema.keys.extend(validation::columns_read(&outline));
        schema
    }

    fn encode(&self, _: &Localizer) -> Result<JsonText> {
        Ok(JsonText::of(self)?)
    }

    fn resolved_input(&self) -> Vec<(&'static str, String)> {
        vec![("since", self.period.first.to_string()), ("until", self.period.last.to_string())]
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
