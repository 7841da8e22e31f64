//! Turns a source's tenant condition into SQL that a policy or a trigger can contain.

use sea_query::{Expr, Query, Value};
use uuid::Uuid;

use super::ProtectedTable;
use crate::db::engine::Engine;
use crate::db::introspection::TableDefinition;
use crate::db::key::Key;
use crate::db::source::Source;
use crate::db::sql_text::identifier;

/// Each kind of statement that writes, with the trigger's names for the rows that it must own.
pub(super) const ROWS_BY_EVENT: [(&str, &[&str]); 3] =
    [("INSERT", &["NEW"]), ("UPDATE", &["OLD", "NEW"]), ("DELETE", &["OLD"])];

/// The condition that a row belongs to a tenant, with a gap wherever the tenant's key goes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct TenantCondition {
    /// The SQL before, between and after the gaps.
    pieces: Vec<String>,
    /// PostgreSQL's name for the type of the tenant's key.
    pub(super) key_type: &'static str,
}

impl TenantCondition {
    /// Renders the condition of `source`. Returns `None` if the source has none, or if its function
    /// does anything with the tenant's key other than put that key in the SQL.
    ///
    /// The app's function takes a value and not an expression. It is therefore called with two keys
    /// that no real condition contains, and the gaps are where the two results differ.
    pub(super) fn of<E: Engine, K: Key>(source: &Source) -> Option<Self> {
        let [first, second] = [1, 2].map(|seed| Self::with_stand_in::<E, K>(source, seed));
        first.filter(|first| first.pieces.len() > 1 && Some(first) == second.as_ref())
    }

    /// Returns the condition with the SQL expression `tenant` in each gap.
    pub(super) fn for_tenant(&self, tenant: &str) -> String {
        self.pieces.join(tenant)
    }

    fn with_stand_in<E: Engine, K: Key>(source: &Source, seed: u32) -> Option<Self> {
        let number = 1_987_654_320 + seed;
        let candidates = [number.to_string(), Uuid::from_u128(number.into()).to_string()];
        let key = candidates.iter().find_map(|text| text.parse::<K>().ok())?.to_value();

        let key_type = match key {
            Value::Int(_) => "integer",
            Value::BigInt(_) => "bigint",
            Value::Uuid(_) => "uuid",
            _ => "text",
        };
        let render = |expression: Expr| {
            let select = E::inline(Query::select().expr(expression));
            select.trim_start_matches("SELECT ").to_owned()
        };

        let condition = render(source.belongs_to(key.clone())?);
        let pieces = condition.split(&render(key.into())).map(str::to_owned).collect();
        Some(Self { pieces, key_type })
    }
}

impl ProtectedTable {
    /// Returns the SQL with which a trigger tests whether all of `rows` belong to `tenant`. It is
    /// never null.
    pub(super) fn are_owned(
        &self,
        rows: &[&str],
        tenant: &str,
        definition: &TableDefinition,
    ) -> String {
        let quoted = |name: &str| identifier(self.dialect, name);
        let is_owned = |row: &&str| match self.tenant_column {
            Some(column) => format!("coalesce({row}.{} = {tenant}, FALSE)", quoted(column)),
            // The condition refers to the table by its name, so the row gets that name too.
            None => {
                let condition = self.condition.for_tenant(tenant);
                let words = condition.to_lowercase();
                let columns = definition.columns.iter().map(|column| &column.name);
                let values: String = (columns.filter(|name| words.contains(&name.to_lowercase())))
                    .map(|name| format!(", {row}.{0} AS {0}", quoted(name)))
                    .collect();

                let table = quoted(self.name);
                format!("EXISTS (SELECT 1 FROM (SELECT 1{values}) AS {table} WHERE {condition})")
            }
        };
        rows.iter().map(is_owned).collect::<Vec<_>>().join(" AND ")
    }
}
