//! Connects protected tables to the app's checks and to its exposure snapshot.

use enact_guard::Dialect;
use futures_util::future::BoxFuture;
use serde_json::{Map, Value};

use super::condition::TenantCondition;
use super::{ProtectedTable, postgres};
use crate::core::app::App;
use crate::core::builder::Builder;
use crate::core::catalog::Catalog;
use crate::core::checked_app::CheckedApp;
use crate::core::extension::Extension;
use crate::core::finding::{Finding, Severity};
use crate::core::tenant::{self, TenantKey};
use crate::db::database::Database;
use crate::db::engine::Driver;
use crate::db::introspection::text_rows;
use crate::db::source::Source;
use crate::db::table_rules::TableRule;

pub(crate) fn install<A: App>(builder: &mut Builder<A>) {
    builder.extensions.install(IsolationExtension::default());
}

#[derive(Default)]
pub(super) struct IsolationExtension {
    tables: Vec<ProtectedTable>,
    /// The reason for each table that cannot be protected.
    errors: Vec<String>,
}

impl IsolationExtension {
    pub(super) fn add<A: App>(&mut self, source: &Source) {
        let name = source.table;
        let earlier = self.tables.iter().find(|table| table.name == name);

        let cause = match TenantCondition::of::<A::Db, TenantKey<A>>(source) {
            _ if tenant::route_parameter::<A>().is_none() => "the app has no tenants.",
            _ if !source.is_per_tenant() => "its source is shared. Make the source `per_tenant`.",
            None => {
                "its `per_tenant_when` function must put the tenant's key in the condition \
                 unchanged, and must otherwise return the same SQL each time."
            }
            Some(condition) => match earlier {
                // Several record types can share one table.
                Some(earlier) if earlier.condition == condition => return,
                Some(_) => "two of its sources disagree about which tenant owns a row.",
                None => {
                    let (dialect, tenant_column) = (A::Db::DIALECT, source.tenant_column);
                    return self.tables.push(ProtectedTable {
                        dialect,
                        name,
                        tenant_column,
                        condition,
                    });
                }
            },
        };
        self.errors.push(format!("The table `{name}` cannot be protected, because {cause}"));
    }

    fn is_used_on<A: App>(&self, dialect: Dialect) -> bool {
        !self.tables.is_empty() && A::Db::DIALECT == dialect
    }
}

impl<A: App> Extension<A> for IsolationExtension {
    fn table_rules(&self) -> Vec<Box<dyn TableRule>> {
        self.tables.iter().map(|table| Box::new(table.clone()) as Box<dyn TableRule>).collect()
    }

    fn check(&self, _: &CheckedApp<A>) -> Vec<Finding> {
        let mut findings: Vec<Finding> = self.errors.iter().cloned().map(Finding::fatal).collect();
        if self.is_used_on::<A>(Dialect::MySql) {
            let text = "MySQL can confine only the writes to a protected table. A read that lacks \
                        its tenant filter still sees every tenant's rows.";
            findings.push(Finding::new(Severity::Warning, text));
        }
        findings
    }

    fn production_warnings(&self, _: &CheckedApp<A>) -> Vec<String> {
        let warning = "SQLite cannot confine the reads of an action that writes. In such an action, \
                       a read that lacks its tenant filter still sees every tenant's rows of a \
                       protected table.";
        Vec::from_iter(self.is_used_on::<A>(Dialect::Sqlite).then(|| warning.to_owned()))
    }

    fn check_database<'a>(
        &'a self,
        database: &'a Database<A::Db>,
        as_production: bool,
    ) -> BoxFuture<'a, sqlx::Result<Vec<Finding>>> {
        Box::pin(async move {
            if !self.is_used_on::<A>(Dialect::Postgres) {
                return Ok(Vec::new());
            }

            let query = || postgres::BYPASSING_ROLE.to_owned();
            let roles = database.inspect_every_pool(|connection| {
                Box::pin(text_rows::<A::Db, 1>(connection, query()))
            });
            let mut roles: Vec<[String; 1]> = roles.await?.into_iter().flatten().collect();
            roles.dedup();

            let severity = if as_production { Severity::Error } else { Severity::Warning };
            let findings = roles.iter().map(|[role]| {
                let text = format!(
                    "The role `{role}` bypasses row-level security, so the protected tables are not \
                     protected. Connect as a role that is not a superuser and lacks BYPASSRLS."
                );
                Finding::new(severity, text)
            });
            Ok(findings.collect())
        })
    }

    fn record_exposure(&self, _: &Catalog<A>, snapshot: &mut Map<String, Value>) {
        for table in &self.tables {
            snapshot.entry("tables").or_insert(Value::Null)[table.name]["protected"] = true.into();
        }
    }
}
