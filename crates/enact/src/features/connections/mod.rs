//! The stored OAuth clients and connections. The OAuth server in `surfaces/mcp/oauth` uses them.
//!
//! This module is compiled even without the `oauth` Cargo feature, so that `prune` and `forget`
//! also reach rows that another build of the app has stored.

pub(crate) mod client_store;
pub(crate) mod store;

use futures_util::future::BoxFuture;

use crate::base::error::Result;
use crate::core::app::App;
use crate::core::builder::Builder;
use crate::core::cleanup::{DataOwner, Removed, Retention};
use crate::core::extension::Extension;
use crate::core::runtime::Runtime;
use crate::db::Access;
use crate::db::handle::Db;

pub(crate) fn install<A: App>(builder: &mut Builder<A>) {
    builder.extensions.install(ConnectionsExtension);
}

/// Removes OAuth data that has expired, or whose user or tenant is erased.
struct ConnectionsExtension;

impl<A: App> Extension<A> for ConnectionsExtension {
    fn prune<'a>(
        &'a self,
        runtime: &'a Runtime<A>,
        _: &'a Retention,
        removed: &'a mut Removed,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let db = Db::autocommit(&runtime.database, Access::Write);
            let now = runtime.clock.now().timestamp_millis();

            client_store::delete_expired(&db, now).await?;
            store::delete_secrets(&db, store::secrets_expired_by(now)).await?;
            removed.connections = store::delete(&db, store::ended_by(now)).await?;
            Ok(())
        })
    }

    fn forget<'a>(
        &'a self,
        runtime: &'a Runtime<A>,
        owner: &'a DataOwner,
        removed: &'a mut Removed,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let db = Db::autocommit(&runtime.database, Access::Write);
            removed.connections = store::delete(&db, owner.rows()).await?;
            Ok(())
        })
    }
}
