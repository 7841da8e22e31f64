//! Confines a Read's query on SQLite by giving it a `WITH` clause.
//!
//! ```sql
//! WITH tasks AS NOT MATERIALIZED (SELECT * FROM main.tasks WHERE (team_id = $2) IS TRUE)
//! select title from tasks where id = $1
//! ```
//!
//! The temporary views have the same effect, but they read the tenant from a temporary table. Writing
//! to that table costs more than a small query does, so only the queries that cannot be extended in
//! this way use the views.

use std::sync::Arc;

use super::TableRules;

/// How one query is confined to its call's tenant.
#[derive(Clone)]
pub(crate) enum ConfinedQuery {
    /// The query names no protected table, and can be sent as it is.
    Unchanged,
    /// This SQL takes the query's place. It needs the tenant's key after the query's own values.
    Extended(Arc<str>),
    /// The query must go through the temporary views.
    ByViews,
}

impl TableRules {
    /// Decides how to confine the query `sql`, which has this many `values` bound to it.
    pub(crate) fn confine(&self, sql: &str, values: usize) -> ConfinedQuery {
        // The same text can be sent with another number of values, which moves the tenant's key.
        if let Some((known_values, confined)) = self.confined_queries.get(sql)
            && known_values == values
        {
            return confined;
        }

        let tenant = format!("${}", values + 1);
        let entries = self.protected_tables_in(sql).map(|rule| rule.sql_for_query(&tenant));
        let entries: Vec<String> = entries.collect();

        let confined = if entries.is_empty() {
            ConfinedQuery::Unchanged
        } else if can_be_extended(sql, values) {
            ConfinedQuery::Extended(format!("WITH {}\n{sql}", entries.join(", ")).into())
        } else {
            ConfinedQuery::ByViews
        };
        self.confined_queries.insert(sql, (values, confined.clone()));
        confined
    }
}

/// Returns `true` if `sql` is certainly one `SELECT` that a `WITH` clause would confine.
///
/// This does not parse the text. A string or a comment can make it return `false`, which is safe.
fn can_be_extended(sql: &str, values: usize) -> bool {
    let sql = sql.trim().trim_end_matches(';');
    let is_a_select = sql.get(..6).is_some_and(|word| word.eq_ignore_ascii_case("select"));

    // The name `temp.tasks` would go past the `WITH` clause to the view.
    let mut words = sql.split(|it: char| !it.is_alphanumeric() && it != '_');
    let names_temp = words.any(|word| word.eq_ignore_ascii_case("temp"));

    is_a_select && !sql.contains(';') && !names_temp && !may_refer_to_added_value(sql, values)
}

/// Returns whether one of the placeholders in `sql` could receive a value that is added after its own.
///
/// That happens to a placeholder for which the app has bound no value. It also happens to `?1`, because
/// SQLite gives a statement's first parameter the number 1, whatever its name is.
fn may_refer_to_added_value(sql: &str, values: usize) -> bool {
    let digits_after = |mark: char| {
        let following = sql.split(mark).skip(1);
        following.filter_map(|text| text.split(|it: char| !it.is_ascii_digit()).next())
    };

    digits_after('?').any(|digits| !digits.is_empty())
        || sql.matches('?').count() > values
        || digits_after('$').any(|digits| digits.parse().is_ok_and(|number: usize| number > values))
}
