//! Follow-up actions, which are the actions that a handler has declared it will run or queue.
//!
//! A caller who may run an action may also cause its follow-ups. A follow-up therefore needs no
//! grant of its own. If the user confirmed the first action, the follow-up needs no confirmation
//! either.

use std::sync::Arc;

/// The follow-up actions of a running handler, and the rights that they inherit from its call.
#[derive(Clone, Debug)]
pub(crate) struct FollowUps {
    pub(crate) names: Arc<[String]>,
    pub(crate) inherited: InheritedRights,
}

/// What a follow-up inherits from the call that declared it, in addition to that call's grant. Jobs
/// store this value, so the field names are a stored format.
#[derive(Clone, Copy, Debug, serde::Deserialize, serde::Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct InheritedRights {
    /// Whether the user confirmed the declaring call, or an earlier call of which that call was a
    /// follow-up.
    pub(crate) confirmed: bool,
}

impl FollowUps {
    /// Returns the rights that `action` inherits, or `None` if it is not a declared follow-up.
    pub(crate) fn inherited_rights(&self, action: &str) -> Option<InheritedRights> {
        self.names.iter().any(|name| name == action).then_some(self.inherited)
    }
}
