//! What a handle does for an app that protects or tracks tables.

use std::sync::Arc;

use super::Db;
use crate::db::Access;
use crate::db::context::Confinement;
use crate::db::engine::{Engine, Statement};
use crate::db::introspection::TableDefinition;
use crate::db::side_effects::SideEffects;
use crate::db::statement_policy::Admitted;
use crate::db::table_rules::TableRules;

impl<E: Engine> Db<E> {
    /// Returns the rules for the app's protected and tracked tables, if it has any.
    pub(crate) fn table_rules(&self) -> Option<&TableRules> {
        self.database.table_rules().map(Arc::as_ref)
    }

    /// Lets this handle's queries reach every tenant's rows of the protected tables.
    pub(crate) fn across_tenants(self) -> Self {
        Self { confinement: Confinement::Lifted, ..self }
    }

    /// Makes a refused write to another tenant's row an ordinary error, which does not fail the call.
    pub(crate) fn tolerating_cross_tenant_errors(self) -> Self {
        Self { confinement: Confinement::Tolerant, ..self }
    }

    /// Notes an effect that the triggers on tracked tables do not record. The note is dropped if its
    /// savepoint is rolled back.
    pub(crate) fn note_side_effect(&self, effect: impl Into<SideEffects>) {
        if let Some(level) = self.innermost().level.filter(|level| level.change_set().is_some()) {
            level.side_effects.lock().add(effect.into());
        }
    }

    /// Reads the definition of one of the app's tables. Returns `None` if there is no such table.
    pub(crate) async fn definition_of(
        &self,
        table: &'static str,
    ) -> sqlx::Result<Option<TableDefinition>> {
        self.innermost()
            .run(Admitted::Ordinary, move |connection| {
                Box::pin(TableDefinition::read::<E>(connection, table))
            })
            .await
    }

    /// Changes `query` so that the variables need not be set for it, if that is possible.
    pub(super) fn avoid_setting_variables(&mut self, query: &mut Statement<E>) {
        let Some(rules) = self.database.table_rules() else { return };

        if self.confinement == Confinement::Lifted {
            if rules.exempt(query) {
                self.confinement = Confinement::Exempt;
            }
        } else if let Some(tenant) = self.context.as_ref().and_then(|it| it.tenant_key.as_ref())
            && self.is_on_a_read_connection()
            && rules.are_verified()
            && E::confine_query(rules, query, tenant)
        {
            self.confinement = Confinement::SelfConfined;
        }
    }

    fn is_on_a_read_connection(&self) -> bool {
        match &self.level {
            Some(level) => level.access == Access::Read && level.read_only_from.is_none(),
            None => self.access == Access::Read,
        }
    }

    /// Notes whether a statement of a call whose changes are recorded can change anything else.
    pub(super) fn note_unrecorded_effect(&self, sql: &str) {
        if let (Some(rules), Some(level)) = (self.database.table_rules(), &self.level)
            && self.access == Access::Write
            && self.context.is_some()
            && level.change_set().is_some()
            && let Some(effect) = rules.unrecorded_effect(sql)
        {
            level.side_effects.lock().add(effect.into());
        }
    }

    /// Makes the call fail, even if the app's code ignores `error`, if that error is from a write to
    /// another tenant's row.
    pub(super) fn note_if_cross_tenant_write(&self, error: &sqlx::Error) {
        if let (Some(rules), Some(context)) = (self.database.table_rules(), &self.context)
            && context.tenant.is_some()
            && self.confinement == Confinement::Strict
            && rules.is_cross_tenant_write::<E>(error)
        {
            context
                .record_refused_statement(&format!("a protected table refused a write ({error})"));
        }
    }
}
