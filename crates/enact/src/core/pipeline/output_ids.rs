//! The check, made only in development, that an output names no row of another tenant.

use sea_query::{Asterisk, Expr, ExprTrait, Query, Value};

use super::reach::Reach;
use crate::base::error::{Error, Result};
use crate::core::app::App;
use crate::core::catalog::CatalogEntry;
use crate::core::cx::Cx;
use crate::core::id::RecordIds;
use crate::core::tenant::Tenant;
use crate::db::Access;
use crate::db::engine::SqlxOperations;
use crate::db::handle::Db;
use crate::db::key::Sealed;
use crate::db::source::Source;
use crate::db::transaction::Transaction;

/// The part of this check's error by which the cross-tenant probe recognizes it.
pub(crate) const FOREIGN_ID: &str = "belongs to another tenant";

/// How many ids one query looks for.
const BATCH: usize = 500;

/// Fails if one of the ids in an output is that of a row which belongs to another tenant.
///
/// A correct action can return the id of a row that it has deleted or has moved away, or of one that
/// belongs to another user of the tenant, so none of those counts.
pub(super) async fn check<A: App>(
    cx: &Cx<A>,
    entry: &CatalogEntry<A>,
    in_output: Vec<RecordIds>,
    in_input: &[RecordIds],
) -> Result<()> {
    let is_confined = Reach::of(entry) == Reach::OwnTenant;
    let Some(tenant) = cx.tenant().ok().filter(|_| is_confined) else { return Ok(()) };

    for mut ids in in_output {
        let source = (ids.source)();
        let Some(is_own) = source.belongs_to(tenant.key().to_value()) else { continue };

        for named in in_input.iter().filter(|named| (named.source)().table == source.table) {
            ids.keys.retain(|key, _| !named.keys.contains_key(key));
        }

        let keys: Vec<Value> = ids.keys.into_values().collect();
        for keys in keys.chunks(BATCH) {
            if has_foreign_row(cx, &source, &is_own, keys).await? {
                return Err(Error::other(format!(
                    "its output has an `Id<{}>` of a row of `{}` that {FOREIGN_ID}. A \
                     query probably lacks its tenant filter. If this is meant, declare \
                     `across_tenants`. Enact makes this check only in development",
                    ids.name, source.table
                )));
            }
        }
    }
    Ok(())
}

/// Returns whether one of `keys` names a row of another tenant, and no row of this one. Both can be
/// true if keys are unique only within a tenant.
async fn has_foreign_row<A: App>(
    cx: &Cx<A>,
    source: &Source,
    is_own: &Expr,
    keys: &[Value],
) -> Result<bool> {
    let key = || source.column(source.key_column);
    let rows_where = |condition: Expr| {
        let has_a_listed_key = key().is_in(keys.iter().cloned());
        Query::select().from(source.table).and_where(has_a_listed_key).and_where(condition).take()
    };

    let own_keys = rows_where(is_own.clone()).expr(key()).take();
    let mut count = rows_where(is_own.clone().not());
    count.expr(Expr::col(Asterisk).count()).and_where(key().not_in_subquery(own_keys));

    // An app may never query a record's table in this database. The savepoint keeps a failure of
    // this query from failing a correct call.
    let enclosing = cx.db().enclosing();
    let savepoint = Transaction::within(enclosing.as_ref(), &cx.runtime().database, Access::Read);
    let savepoint = savepoint.await?;

    let reader: Cx<A> = cx.with_db(savepoint.db());
    let db = reader.db().duplicate().across_tenants();
    let row = Db::scope(reader.db().duplicate(), db.row(&count)).await;
    savepoint.roll_back().await;

    let row = row.unwrap_or_else(|error| {
        cx.runtime().warnings.once(format!(
            "Enact cannot check whether outputs have another tenant's ids of `{}`: {error}",
            source.table
        ));
        None
    });
    let found = row.map(|row| A::Db::integer(&row, 0)).transpose()?;
    Ok(found.flatten().is_some_and(|count| count > 0))
}
