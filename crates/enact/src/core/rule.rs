use sea_query::{Expr, ExprTrait, Value};

use super::app::App;
use super::cx::Cx;
use super::id::{Id, Record};
use crate::base::error::Result;
use crate::base::translations::sentence::Sentence;
use crate::db::key::Sealed;
use crate::db::source::Source;

/// A named, server-only rule about one field. See [`Action::rules`](crate::Action::rules).
///
/// ```
/// # use enact::prelude::*;
/// # struct Project;
/// # impl Record for Project { type Key = i64; fn source() -> Source { Source::shared("projects") } }
/// # let (name, starts, ends) = ("Launch", 1, 2);
/// vec![
///     Rule::unique::<Project>("name", "name", name),
///     Rule::that(starts < ends, "ends", Sentence::new("after-start", "It must end after it starts.")),
/// ];
/// ```
#[derive(Debug)]
#[must_use]
pub struct Rule {
    pub(crate) field: String,
    pub(crate) sentence: Sentence,
    test: Test,
}

#[derive(Debug)]
enum Test {
    Known(bool),
    Row { source: Source, column: &'static str, value: Value, except: Option<Value>, wanted: bool },
}

impl Test {
    fn row<T: Record>(column: &'static str, value: Value, wanted: bool) -> Self {
        Self::Row { source: T::source(), column, value, except: None, wanted }
    }
}

impl Rule {
    /// A rule that the action has worked out itself. The sentence's line is the rule's name, or
    /// if it has none, `rule` is. `field` is a dotted path.
    pub fn that(holds: bool, field: impl Into<String>, otherwise: Sentence) -> Self {
        Self { field: field.into(), sentence: otherwise, test: Test::Known(holds) }
    }

    /// The rule `exists`: a row in the scope of `T` has `value` in `column`. `None` passes.
    pub fn exists<T: Record>(
        field: impl Into<String>,
        column: &'static str,
        value: impl Into<Value>,
    ) -> Self {
        let test = Test::row::<T>(column, value.into(), true);
        Self { field: field.into(), sentence: Sentence::built_in("enact-field-exists"), test }
    }

    /// The rule `unique`: no row in the scope of `T` has `value` in `column`. `None` passes.
    pub fn unique<T: Record>(
        field: impl Into<String>,
        column: &'static str,
        value: impl Into<Value>,
    ) -> Self {
        let test = Test::row::<T>(column, value.into(), false);
        Self { field: field.into(), sentence: Sentence::built_in("enact-field-unique"), test }
    }

    /// Leaves one row out of `unique` or `exists`: the one that is being edited.
    pub fn except<T: Record>(mut self, id: &Id<T>) -> Self {
        if let Test::Row { except, .. } = &mut self.test {
            *except = Some(id.key().to_value());
        }
        self
    }

    pub(crate) fn name(&self) -> String {
        let name = self.sentence.id.trim_start_matches("enact-field-");
        if name.is_empty() { "rule" } else { name }.to_owned()
    }

    /// The table that the rule searches, if it searches the rows of every tenant.
    pub(crate) fn unscoped_table(&self) -> Option<&'static str> {
        match &self.test {
            Test::Row { source, .. } if source.is_unscoped() => Some(source.table),
            _ => None,
        }
    }

    pub(crate) async fn holds<A: App>(&self, cx: &Cx<A>) -> Result<bool> {
        match &self.test {
            Test::Known(holds) => Ok(*holds),
            Test::Row { value, .. } if !value.is_some() => Ok(true),
            Test::Row { source, column, value, except, wanted } => {
                let mut select = cx.rows_in_scope(source);
                select
                    .expr(Expr::cust("1"))
                    .and_where(source.column(column).eq(value.clone()))
                    .and_where_option(
                        except.clone().map(|key| source.column(source.key_column).ne(key)),
                    )
                    .limit(1);
                Ok(cx.db().row(&select).await?.is_some() == *wanted)
            }
        }
    }
}
