//! Protects a table on PostgreSQL with row-level security.

use super::ProtectedTable;
use crate::db::introspection::postgres_oid;
use crate::db::sql_text::identifier;
use crate::db::table_rules::{ALL_TENANTS_COMMENT, CROSS_TENANT_WRITE, SchemaObject};

/// A query that returns the current role's name if row-level security does not apply to that role.
pub(super) const BYPASSING_ROLE: &str = "SELECT rolname::text FROM pg_roles \
    WHERE rolname = current_user AND (rolsuper OR rolbypassrls)";

pub(super) fn objects(table: &ProtectedTable) -> Vec<SchemaObject> {
    vec![policy(table), truncate_trigger(table)]
}

/// Returns the policy. `FORCE` makes it apply to the table's owner too.
///
/// The function returns the call's tenant, or null for a statement that is not confined. The setting
/// has a prefix of one character.
///
/// PostgreSQL lets a row through if any permissive policy and every restrictive policy does. The
/// policy is therefore restrictive if the app has permissive policies of its own, so that neither
/// widens the other.
fn policy(table: &ProtectedTable) -> SchemaObject {
    let name = identifier(table.dialect, table.name);
    let oid = postgres_oid(table.name);
    let is_allowed = is_allowed(table);
    let mark = SchemaObject::MARK;

    let sql = format!(
        "\
CREATE OR REPLACE FUNCTION enact_tenant() RETURNS text LANGUAGE sql PARALLEL RESTRICTED AS $$
    SELECT CASE WHEN starts_with(current_query(), '{ALL_TENANTS_COMMENT}') THEN NULL
        ELSE substr(nullif(current_setting('enact.tenant', true), ''), 2) END
$$;
ALTER TABLE {name} ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
DROP POLICY IF EXISTS enact_tenant ON {name};
DO $$ BEGIN
    IF EXISTS (SELECT FROM pg_policy WHERE polrelid = {oid} AND polpermissive) THEN
        CREATE POLICY enact_tenant ON {name} AS RESTRICTIVE USING (false);
    ELSE
        CREATE POLICY enact_tenant ON {name} USING (false);
    END IF;
END $$;
ALTER POLICY enact_tenant ON {name}
    USING ({is_allowed})
    WITH CHECK ({is_allowed});
COMMENT ON POLICY enact_tenant ON {name} IS '{mark}';"
    );
    SchemaObject::new("enact_tenant", &sql)
}

/// Returns the policy's condition: the statement is not confined, or the row is its tenant's.
fn is_allowed(table: &ProtectedTable) -> String {
    // As a subquery, the function is called once for each statement and not for each row.
    let tenant = format!("(SELECT enact_tenant()::{})", table.condition.key_type);

    let condition = match table.tenant_column {
        // This needs only one subquery. `nullif` returns null if the tenant is null or is the row's.
        Some(column) => format!("nullif({tenant}, {}) IS NULL", identifier(table.dialect, column)),
        None => format!("{tenant} IS NULL OR {}", table.condition.for_tenant(&tenant)),
    };

    // Most queries have a tenant filter of their own, so the policy removes no further rows. In this
    // form the planner assumes as much, and chooses the plan that it would without the policy.
    format!("CASE WHEN {condition} THEN true END IS NOT NULL")
}

/// Returns the trigger that stops `TRUNCATE`, to which row-level security does not apply.
fn truncate_trigger(table: &ProtectedTable) -> SchemaObject {
    let name = identifier(table.dialect, table.name);
    let mark = SchemaObject::MARK;

    let sql = format!(
        "\
CREATE OR REPLACE FUNCTION enact_refuse_truncate() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION '{CROSS_TENANT_WRITE}, to `%`', TG_TABLE_NAME;
END $$;
DROP TRIGGER IF EXISTS enact_protect ON {name};
CREATE TRIGGER enact_protect BEFORE TRUNCATE ON {name}
    WHEN (current_setting('enact.tenant', true) <> '')
    EXECUTE FUNCTION enact_refuse_truncate();
COMMENT ON TRIGGER enact_protect ON {name} IS '{mark}';"
    );
    SchemaObject::new("enact_protect", &sql)
}
