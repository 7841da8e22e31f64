//! Journals the calls that are denied or refused, for an app that has asked for that.

use super::runner::{CallRunner, Visibility};
use crate::base::error::call_error::{CallError, CallErrorKind};
use crate::core::app::App;
use crate::core::caller::CallerKind;
use crate::core::catalog::CatalogEntry;
use crate::core::journal::EntryStatus;
use crate::core::journal::store as journal_store;
use crate::core::runtime::log_failure;
use crate::db::Access;
use crate::db::handle::Db;
use crate::db::time_limit::TimeLimit;

impl<A: App> CallRunner<A> {
    /// Writes an entry for a call that has ended with `error`, after its transaction has ended.
    ///
    /// A failure is only logged, because the caller must still learn why the call was rejected.
    pub(super) async fn journal_rejection(&self, entry: &CatalogEntry<A>, error: &CallError) {
        let status = match error.kind() {
            CallErrorKind::Denied | CallErrorKind::NotFound => EntryStatus::Denied,
            CallErrorKind::Refused => EntryStatus::Refused,
            _ => return,
        };

        // A nested call's rejection is its outer call's business, and its transaction is still open.
        let is_known_caller =
            self.visibility != Visibility::Hidden && self.state.caller.kind != CallerKind::Guest;
        if !is_known_caller || !self.is_outermost() {
            return;
        }

        let database = &self.state.runtime.database;
        let writing = async {
            let row = self.journal_row(entry, status, "{}".to_owned())?;
            Ok(journal_store::insert(&Db::autocommit(database, Access::Write), row).await?)
        };
        if let Err(error) = TimeLimit::EachStatement(database.wait()).scope(writing).await {
            log_failure(&error, self.state.request_id);
        }
    }
}
