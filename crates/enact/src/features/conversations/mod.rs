//! The stored conversations of copilots. The copilot in `surfaces/agent` reads and writes them.
//!
//! This module is compiled even without the `agents` Cargo feature, so that `prune` and `forget`
//! also reach rows that another build of the app has stored.

pub(crate) mod store;

use std::time::Duration;

use futures_util::future::BoxFuture;
use sea_query::{Expr, ExprTrait};

use crate::base::error::Result;
use crate::core::app::App;
use crate::core::builder::Builder;
use crate::core::cleanup::{DataOwner, Removed, Retention};
use crate::core::extension::Extension;
use crate::core::runtime::Runtime;
use crate::db::Access;
use crate::db::database::Database;
use crate::db::engine::Engine;
use crate::db::handle::Db;
use crate::db::transaction::Transaction;

/// The name of conversations in a [`Retention`].
const CONVERSATIONS: &str = "conversations";

/// Conversations are deleted this many at a time, so that other writers can run in between.
const BATCH_SIZE: u32 = 50;

pub(crate) fn install<A: App>(builder: &mut Builder<A>) {
    builder.extensions.install(ConversationsExtension);
}

impl Retention {
    /// Sets how long a copilot conversation is stored after its last turn, before
    /// [`Actions::prune`](crate::Actions::prune) removes it.
    pub fn conversations(self, age: Duration) -> Self {
        self.with_age(CONVERSATIONS, age)
    }
}

/// Removes conversations that are old, or whose user or tenant is erased.
struct ConversationsExtension;

impl<A: App> Extension<A> for ConversationsExtension {
    fn prune<'a>(
        &'a self,
        runtime: &'a Runtime<A>,
        retention: &'a Retention,
        removed: &'a mut Removed,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let now = runtime.clock.now();
            if let Some(cutoff) = retention.cutoff(CONVERSATIONS, now) {
                let old_and_idle =
                    store::unused_since(cutoff).and(store::not_leased_at(now.timestamp_millis()));
                removed.conversations = delete_all(&runtime.database, old_and_idle).await?;
            }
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
            removed.conversations = delete_all(&runtime.database, owner.rows()).await?;
            Ok(())
        })
    }
}

/// Deletes the matching conversations with all their content, and returns how many there were.
async fn delete_all<E: Engine>(database: &Database<E>, condition: Expr) -> Result<u64> {
    let reader = Db::autocommit(database, Access::Read);
    let mut count = 0;
    loop {
        let ids = store::ids(&reader, condition.clone(), BATCH_SIZE).await?;
        if ids.is_empty() {
            return Ok(count);
        }

        let transaction = Transaction::lazy(database, Access::Write);
        for id in ids {
            count += u64::from(store::delete(&transaction.db(), &id, condition.clone()).await?);
        }
        transaction.commit().await?;
    }
}
