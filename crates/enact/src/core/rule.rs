//! [`Rule`], a validation rule that a JSON Schema cannot express.

use sea_query::{Expr, ExprTrait, Value};

use super::app::App;
use super::cx::Cx;
use super::id::{Id, Record};
use crate::base::error::Result;
use crate::base::translations::sentence::Sentence;
use crate::db::key::Sealed;
use crate::db::source::Source;

/// A validation rule for one input field that a JSON Schema cannot express, such as "this name is
/// unique".
///
/// You return rules from [`Action::rules`](crate::Action::rules), and Enact checks them during each
/// call. They are not part of the schema that clients receive. If a rule is broken, the caller gets
/// a [`Violation`](crate::Violation) with the field, the rule's name and a message.
///
/// ```
/// # use example_notes::*;
/// use enact::Caller;
/// use enact::prelude::*;
///
/// # struct Note;
/// # impl Record for Note { type Key = i64; fn source() -> Source { Source::shared("notes") } }
/// /// Add a reminder.
/// #[derive(serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
/// struct AddReminder {
///     text: String,
///     starts: u32,
///     ends: u32,
/// }
///
/// impl Action<Notes> for AddReminder {
///     async fn rules(&self, _: &Cx<Notes>) -> Result<Vec<Rule>> {
///         let too_early = Sentence::new("after-start", "It must end after it starts.");
///
///         Ok(vec![
///             Rule::unique::<Note>("text", "text", self.text.as_str()),
///             Rule::that(self.starts < self.ends, "ends", too_early),
///         ])
///     }
///
///     // The rest is the same as in any action.
/// #   type Effect = Write;
/// #   type Output = ();
/// #   async fn authorize(_: &Cx<Notes>) -> Result<()> { Ok(()) }
/// #   async fn handle(self, _: &Cx<Notes, Write>) -> Result<()> { Ok(()) }
/// }
///
/// # #[tokio::main] async fn main() -> enact::Result<()> {
/// # let app = start_with(|builder| builder.add::<AddReminder>()).await; let actions = app.actions();
/// let reminder = AddReminder { text: "Lunch".into(), starts: 13, ends: 12 };
/// let violations = actions.run(Caller::session(USER), reminder).await.unwrap_err().violations();
///
/// assert_eq!(violations[0].field(), "ends");
/// assert_eq!(violations[0].rule(), "after-start");
/// # Ok(()) }
/// ```
#[doc(alias = "validation")]
#[doc(alias = "validator")]
#[doc(alias = "constraint")]
#[derive(Debug)]
#[must_use]
pub struct Rule {
    /// The dotted path of the input field on which a violation is reported.
    pub(crate) field: String,
    /// The message for a violation.
    pub(crate) sentence: Sentence,
    condition: Condition,
}

/// How Enact finds out whether a [`Rule`] is satisfied.
#[derive(Debug)]
enum Condition {
    /// The action has already evaluated the rule, with this result.
    Known(bool),
    /// Enact searches the rows in scope for one that has `value` in `column`, ignoring the row
    /// whose primary key is `except`. `must_exist` says whether the rule requires such a row or
    /// forbids one.
    Row {
        source: Source,
        column: &'static str,
        value: Value,
        except: Option<Value>,
        must_exist: bool,
    },
}

impl Condition {
    fn row<T: Record>(column: &'static str, value: Value, must_exist: bool) -> Self {
        Self::Row { source: T::source(), column, value, except: None, must_exist }
    }
}

impl Rule {
    /// Creates a rule from a condition that you have already evaluated. If `holds` is `false`,
    /// Enact reports the message `otherwise` on `field`.
    ///
    /// `field` is a dotted path into the input, such as `address.city`. The rule's name is the
    /// message's id, or `rule` if the message has no id.
    #[doc(alias = "custom")]
    #[doc(alias = "assert")]
    pub fn that(holds: bool, field: impl Into<String>, otherwise: Sentence) -> Self {
        Self { field: field.into(), sentence: otherwise, condition: Condition::Known(holds) }
    }

    /// Creates a rule named `exists`, which requires that some row of `T` has `value` in `column`.
    ///
    /// Enact searches only the rows in the [scope](Record::source) of `T`, and reports a violation
    /// on the input field `field`. A `value` of `None` always passes.
    pub fn exists<T: Record>(
        field: impl Into<String>,
        column: &'static str,
        value: impl Into<Value>,
    ) -> Self {
        let condition = Condition::row::<T>(column, value.into(), true);
        Self { field: field.into(), sentence: Sentence::built_in("enact-field-exists"), condition }
    }

    /// Creates a rule named `unique`, which requires that no row of `T` has `value` in `column`.
    ///
    /// Enact searches only the rows in the [scope](Record::source) of `T`, and reports a violation
    /// on the input field `field`. A `value` of `None` always passes.
    pub fn unique<T: Record>(
        field: impl Into<String>,
        column: &'static str,
        value: impl Into<Value>,
    ) -> Self {
        let condition = Condition::row::<T>(column, value.into(), false);
        Self { field: field.into(), sentence: Sentence::built_in("enact-field-unique"), condition }
    }

    /// Makes a [`unique`](Self::unique) or [`exists`](Self::exists) rule ignore one row, usually
    /// the row that the action is editing.
    ///
    /// This has no effect on a rule from [`that`](Self::that).
    #[doc(alias = "ignore")]
    pub fn except<T: Record>(mut self, id: &Id<T>) -> Self {
        if let Condition::Row { except, .. } = &mut self.condition {
            *except = Some(id.key().to_value());
        }
        self
    }

    /// Returns the name under which a violation of this rule is reported.
    pub(crate) fn name(&self) -> String {
        let name = self.sentence.id.trim_start_matches("enact-field-");
        if name.is_empty() { "rule" } else { name }.to_owned()
    }

    /// Returns the table that the rule searches, if the search covers the rows of every tenant.
    pub(crate) fn unscoped_table(&self) -> Option<&'static str> {
        match &self.condition {
            Condition::Row { source, .. } if source.is_unscoped() => Some(source.table),
            _ => None,
        }
    }

    /// Returns whether the rule is satisfied. For `exists` and `unique`, this runs a query.
    pub(crate) async fn is_satisfied<A: App>(&self, cx: &Cx<A>) -> Result<bool> {
        match &self.condition {
            Condition::Known(holds) => Ok(*holds),
            Condition::Row { value, .. } if !value.is_some() => Ok(true),
            Condition::Row { source, column, value, except, must_exist } => {
                let mut select = cx.rows_in_scope(source);
                select
                    .expr(Expr::cust("1"))
                    .and_where(source.column(column).eq(value.clone()))
                    .and_where_option(
                        except.clone().map(|key| source.column(source.key_column).ne(key)),
                    )
                    .limit(1);

                // A rule on a shared source is meant to search every tenant's rows, even if another
                // record type has protected the same table.
                let db = cx.db().duplicate();
                let db = if source.is_per_tenant() { db } else { db.across_tenants() };

                let exists = db.row(&select).await?.is_some();
                Ok(exists == *must_exist)
            }
        }
    }
}
