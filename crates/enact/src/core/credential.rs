//! [`Credential`], the result of authenticating an API key or an identity provider's token.

use std::fmt;
use std::sync::Arc;

use super::app::App;
use super::caller::Caller;
use super::grants::Grants;

/// The user and the grants that an API key or an identity provider's token represents.
///
/// You return one from [`App::credential`] or [`App::person_of`].
///
/// ```
/// # use example_notes::*;
/// use enact::{Credential, EffectKind, Grants};
///
/// // Your app has found the request's API key in its database. The key may only read.
/// let key_id = 42;
/// let owner = User { id: 7, verified: true };
///
/// let credential = Credential::<Notes>::new(owner, Grants::of([EffectKind::Read])).id(key_id);
/// ```
#[doc(alias = "api key")]
#[must_use]
pub struct Credential<A: App> {
    user: A::User,
    grants: Grants,
    id: Option<Arc<str>>,
}

impl<A: App> Credential<A> {
    /// Creates a credential that acts as `user` and allows only `grants`.
    pub fn new(user: A::User, grants: Grants) -> Self {
        Self { user, grants, id: None }
    }

    /// Sets the id under which the [journal](crate::JournalEntry::credential_id) records this
    /// credential.
    ///
    /// The id must not be a secret, so use the primary key of an API key's row and not the API key
    /// itself.
    pub fn id(self, id: impl fmt::Display) -> Self {
        Self { id: Some(id.to_string().into()), ..self }
    }

    /// Creates the token caller that this credential authenticates.
    pub(crate) fn into_caller(self) -> Caller<A> {
        let mut caller = Caller::token(self.user, self.grants);
        caller.credential_id = self.id;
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
