//! Lets a surface ask an action for its whole table as a CSV file, and not only for one page.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;

use crate::base::error::Result;
use crate::core::app::App;
use crate::core::catalog::CatalogEntry;
use crate::core::cx::Cx;
use crate::core::download::Download;
use crate::core::named_records::NamedRecords;
use crate::core::pipeline::{StoredResponse, TransactionHook};
use crate::db::handle::Db;

/// The place where a handler leaves the file. The surface keeps one copy, and attaches another to its
/// call as a hook.
///
/// Only that call's own handler sees the request, so an action that the handler runs still returns
/// its rows.
#[derive(Clone)]
pub(crate) struct CsvRequest {
    action: Arc<str>,
    file: Arc<Mutex<Option<Download>>>,
}

impl CsvRequest {
    /// Creates a request, if the action is one that can export its table.
    pub(crate) fn to<A: App>(entry: &CatalogEntry<A>) -> Option<Self> {
        entry.output.exports_csv.then(|| Self { action: entry.name.clone(), file: Arc::default() })
    }

    /// Returns the request that came with this call, if any.
    pub(crate) fn of<A: App>(cx: &Cx<A>) -> Option<&Self> {
        cx.handler_state().get()?.downcast_ref()
    }

    /// Returns the name of the action that is asked for the file.
    pub(crate) fn action(&self) -> &str {
        &self.action
    }

    pub(crate) fn fulfil(&self, file: Download) {
        *self.file.lock() = Some(file);
    }

    /// Returns the file, unless the handler has answered with an ordinary table.
    pub(crate) fn into_file(self) -> Option<Download> {
        self.file.lock().take()
    }
}

impl<A: App> TransactionHook<A> for CsvRequest {
    fn before_handler<'a>(
        &'a self,
        cx: &'a Cx<A>,
        _: &'a Db<A::Db>,
        _: NamedRecords<'a>,
    ) -> BoxFuture<'a, Result<()>> {
        cx.handler_state().get_or_init(|| Box::new(self.clone()));
        Box::pin(async { Ok(()) })
    }

    fn before_commit<'a>(
        &'a self,
        _: &'a Db<A::Db>,
        _: &'a StoredResponse<'a>,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async { Ok(()) })
    }
}
