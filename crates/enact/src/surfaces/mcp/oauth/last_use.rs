//! Records when a connection was last used, without adding a write to each MCP request.

use std::sync::Arc;
use std::time::Duration;

use super::secret::add_duration;
use crate::base::task::spawn_tracked;
use crate::core::app::App;
use crate::core::runtime::Runtime;
use crate::db::Access;
use crate::db::handle::Db;
use crate::features::connections::store::{self, AccessRow};

/// The shortest interval between two updates of a connection's last use.
const PRECISION: Duration = Duration::from_mins(1);

/// Records a use at `now`, unless the recorded use is recent enough. The write runs in a background
/// task, so that a Read never waits for a write lock.
pub(super) fn record<A: App>(runtime: &Arc<Runtime<A>>, connection: &AccessRow, now: i64) {
    let is_used = connection.last_used_at > connection.created_at;
    if is_used && now < add_duration(connection.last_used_at, PRECISION) {
        return;
    }

    let id = connection.connection_id.clone();
    if !runtime.tokens_in_use.lock().insert(id.clone()) {
        return;
    }

    // Only a time after the creation counts as a use, and this node's clock may be behind the clock
    // of the node that created the connection.
    let used_at = now.max(connection.created_at.saturating_add(1));

    let shared = runtime.clone();
    spawn_tracked(&runtime.tasks, async move {
        let db = Db::autocommit(&shared.database, Access::Write);
        if let Err(error) = store::mark_used(&db, &id, used_at).await {
            tracing::warn!(target: "enact", %error, "could not write a connection's last use");
        }
        shared.tokens_in_use.lock().remove(&id);
    });
}
