//! The actions that a running handler has declared it goes on to.
//!
//! Whoever may run an action may also cause its follow-ups. So a follow-up needs no grant of its own,
//! and if the person confirmed the first action, no confirmation of its own either.

use std::sync::Arc;

#[derive(Clone, Debug)]
pub(crate) struct FollowUps {
    pub(crate) names: Arc<[String]>,
    pub(crate) inherited: InheritedRights,
}

/// What a follow-up inherits from the call that declared it, besides its grant.
#[derive(Clone, Copy, Debug, serde::Deserialize, serde::Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct InheritedRights {
    /// A person confirmed that call, or the one that it was itself a follow-up of.
    pub(crate) confirmed: bool,
}

impl FollowUps {
    pub(crate) fn inherited_rights(&self, action: &str) -> Option<InheritedRights> {
        self.names.iter().any(|name| name == action).then_some(self.inherited)
    }
}
