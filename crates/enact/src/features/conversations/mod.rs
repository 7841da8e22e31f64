//! The stored conversations of copilots. The copilot in `surfaces/agent` reads and writes them.
//!
//! | Table | What one row holds |
//! |---|---|
//! | `enact_conversations` | A conversation's owner and title, and the turn that has the lease on it. |
//! | `enact_exchanges` | One message from the user, with the agent's response to it. |
//! | `enact_views` | One table of results that was shown in a conversation. |
//! | `enact_attachments` | One file that the user attached to a message. |
//!
//! This module is compiled even without the `agents` Cargo feature, so that `prune` and `forget`
//! also reach rows that another build of the app has stored.

#[cfg(feature = "cli")]
pub(crate) mod command;
pub(crate) mod contents;
pub(crate) mod encryption;
pub(crate) mod list;
pub(crate) mod migrations;
pub(crate) mod store;

use std::time::Duration;

use futures_util::future::BoxFuture;
use sea_query::{Expr, ExprTrait};

use self::encryption::ConversationCipher;
use self::store::{ATTACHMENTS, EXCHANGES, VIEWS};
use crate::base::crypto::app_key::AppKey;
use crate::base::error::Result;
use crate::base::error::setup_error::SetupError;
use crate::core::app::App;
use crate::core::builder::Builder;
use crate::core::catalog::Catalog;
use crate::core::checked_app::CheckedApp;
use crate::core::cleanup::{DataOwner, Removed, Retention};
use crate::core::extension::{Extension, RuntimeAdditions};
use crate::core::runtime::Runtime;
use crate::db::Access;
use crate::db::engine::Engine;
use crate::db::handle::Db;
use crate::db::migrations::Migrations;
use crate::db::transaction::Transaction;

/// The name of conversations in a [`Retention`].
const CONVERSATIONS: &str = "conversations";

/// Conversations are deleted this many at a time, so that other writers can run in between.
const BATCH_SIZE: u32 = 50;

pub(crate) fn install<A: App>(builder: &mut Builder<A>) {
    builder.extensions.install(ConversationsExtension::default());
}

impl Retention {
    /// Sets how long a copilot conversation is stored after its last turn, before
    /// [`Actions::prune`](crate::Actions::prune) removes it.
    pub fn conversations(self, age: Duration) -> Self {
        self.with_age(CONVERSATIONS, age)
    }
}

/// Knows which tables the app's copilots need, and removes the conversations that are old or whose
/// user or tenant is erased.
#[derive(Default)]
pub(crate) struct ConversationsExtension {
    /// Whether any copilot lets a user have several conversations.
    pub(crate) has_lists: bool,
    /// Whether any copilot accepts attached files.
    pub(crate) has_attachments: bool,
}

impl<A: App> Extension<A> for ConversationsExtension {
    fn migrations(&self, _: &Catalog<A>) -> Vec<Migrations> {
        let lists = self.has_lists.then_some(migrations::LISTS);
        lists.into_iter().chain(self.has_attachments.then_some(migrations::ATTACHMENTS)).collect()
    }

    fn prepare(
        &self,
        _: &CheckedApp<A>,
        key: &AppKey,
        additions: &mut RuntimeAdditions,
    ) -> Result<(), SetupError> {
        additions.state.insert(ConversationCipher(key.cipher("enact conversations 1")?));
        Ok(())
    }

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
                removed.conversations = delete_all(runtime, old_and_idle).await?;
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
            removed.conversations = delete_all(runtime, owner.rows()).await?;
            Ok(())
        })
    }
}

/// Returns the tables that hold the contents of conversations.
///
/// This asks the database, because it can have files that were attached before the app's settings
/// changed, or through another build of the app.
pub(crate) async fn content_tables<E: Engine>(db: &Db<E>) -> sqlx::Result<&'static [&'static str]> {
    Ok(match migrations::ATTACHMENTS.is_applied(db).await? {
        true => &[EXCHANGES, VIEWS, ATTACHMENTS],
        false => &[EXCHANGES, VIEWS],
    })
}

/// Deletes the matching conversations with all their content, and returns how many there were.
async fn delete_all<A: App>(runtime: &Runtime<A>, condition: Expr) -> Result<u64> {
    let database = &runtime.database;
    let reader = Db::autocommit(database, Access::Read);
    let mut count = 0;
    loop {
        let ids = store::ids(&reader, condition.clone(), BATCH_SIZE).await?;
        if ids.is_empty() {
            return Ok(count);
        }

        let tables = content_tables(&reader).await?;
        let transaction = Transaction::lazy(database, Access::Write);
        for id in ids {
            let deleted = store::delete(&transaction.db(), tables, &id, condition.clone()).await?;
            count += u64::from(deleted);
        }
        transaction.commit().await?;
    }
}
