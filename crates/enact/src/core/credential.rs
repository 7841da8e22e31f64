use std::fmt;
use std::sync::Arc;

use super::app::App;
use super::caller::Caller;
use super::grants::Grants;

/// What an API key or an identity provider's token stands for. [`App::credential`] and
/// [`App::person_of`] answer with one.
#[must_use]
pub struct Credential<A: App> {
    user: A::User,
    grants: Grants,
    id: Option<Arc<str>>,
}

impl<A: App> Credential<A> {
    /// A person, and what they may do with this credential.
    pub fn new(user: A::User, grants: Grants) -> Self {
        Self { user, grants, id: None }
    }

    /// What the [journal](crate::JournalEntry::credential_id) calls it. It must be no secret.
    pub fn id(self, id: impl fmt::Display) -> Self {
        Self { id: Some(id.to_string().into()), ..self }
    }

    pub(crate) fn into_caller(self) -> Caller<A> {
        let mut caller = Caller::token(self.user, self.grants);
        caller.credential = self.id;
        caller
    }
}

impl<A: App> fmt::Debug for Credential<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credential")
            .field("user", &A::user_key(&self.user))
            .field("grants", &self.grants)
            .field("id", &self.id)
            .finish()
    }
}
