//! [`Caller`], which says who makes a call, with which grants and in which tenant.

use std::fmt;
use std::sync::Arc;

use uuid::Uuid;

use super::app::App;
use super::facts::Facts;
use super::grants::Grants;
use super::progress::CallMonitor;
use super::surface::Surface;
use super::tenant::{Tenant, TenantKey};
use super::untrusted_mark::UntrustedMark;
use super::warnings::GrantsWatch;
use crate::base::error::Result;
use crate::base::translations::locale::Locale;
use crate::db::handle::Db;

/// Whoever makes a call: the user, the grants of their credential, and the tenant that they name.
///
/// Each surface builds a caller from the credential in a request. You build one yourself to run an
/// action from your own code:
///
/// ```
/// # use example_notes::*;
/// # #[tokio::main] async fn main() -> enact::Result<()> {
/// # let app = start().await; let actions = app.actions();
/// use enact::{Caller, EffectKind, Grants};
///
/// let note = || AddNote { text: "Buy milk".into() };
///
/// // A user with a session has every grant.
/// actions.run(Caller::session(USER), note()).await?;
///
/// // The same user cannot write with a read-only token.
/// let reader = Caller::token(USER, Grants::of([EffectKind::Read]));
/// assert!(actions.run(reader.clone(), note()).await.is_err());
/// assert_eq!(actions.run(reader, CountNotes {}).await?, 1);
/// # Ok(()) }
/// ```
///
/// Building a new caller inside a call cannot lift that call's restrictions. The nested call is
/// still limited by the outer call's grants and by the tenant to which its token is bound, and it
/// is model-driven if the outer call is.
///
/// With the `http` feature, `Caller` is also an axum extractor. See the [`http`](crate::http)
/// module.
#[doc(alias = "principal")]
#[doc(alias = "identity")]
#[doc(alias = "actor")]
#[must_use]
pub struct Caller<A: App> {
    pub(crate) kind: CallerKind,
    pub(crate) surface: Surface,
    pub(crate) user: Option<Arc<A::User>>,
    pub(crate) grants: Grants,
    /// The id of the credential that authenticated the request.
    pub(crate) credential_id: Option<Arc<str>>,
    /// The tenant that the call names, if any.
    pub(crate) tenant: Option<NamedTenant<A>>,
    pub(crate) facts: Facts,
    /// The language set by `with_locale`, which takes precedence over all others.
    locale: Option<Locale>,
    /// The languages that the request accepts. The user's own choice takes precedence over them.
    pub(crate) accepted_locales: Vec<Locale>,
    /// Whether the request has a safe HTTP method, such as `GET`, and so must change nothing.
    pub(crate) has_safe_method: bool,
    pub(crate) request_id: Option<Uuid>,
    /// The request's `Host` header.
    pub(crate) host: Option<http::HeaderValue>,
    /// The id that distinguishes this anonymous caller from others.
    pub(crate) guest_id: Option<Arc<str>>,
    /// Whether idempotency keys come from outside Enact although the surface is not HTTP. A custom
    /// surface sets this.
    pub(crate) sends_own_keys: bool,
    /// In a job that runs as the system caller, the primary key of the user whose call queued it.
    pub(crate) on_behalf_of: Option<Arc<str>>,
    /// Logs a warning if the app's own HTTP handler takes this caller and never checks its grants.
    pub(crate) grants_watch: Option<Arc<GrantsWatch>>,
    /// Receives the handler's progress, if anything is watching the call.
    pub(crate) monitor: Option<Arc<CallMonitor>>,
    /// The mark of the conversation in which a model makes the call.
    pub(crate) untrusted: Option<UntrustedMark>,
    /// The id of the agent's turn that makes the call.
    pub(crate) turn: Option<Arc<str>>,
}

/// How a [`Caller`] was authenticated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CallerKind {
    /// A user with a session, which has every grant.
    Session,
    /// A user with a token or another credential, which has only the grants that it lists.
    Token,
    /// An anonymous caller, who can call only actions that declare
    /// [`admit_guests`](crate::Declare::admit_guests).
    #[doc(alias = "anonymous")]
    Guest,
    /// A caller on the command line. The name is unrelated to the development console.
    #[doc(alias = "cli")]
    Console,
    /// The app itself, for example in a webhook handler or a scheduled task.
    System,
}

impl CallerKind {
    pub(crate) const ALL: [Self; 5] =
        [Self::Session, Self::Token, Self::Guest, Self::Console, Self::System];

    /// Returns the name under which this kind is stored in a job.
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Session => "session",
            Self::Token => "token",
            Self::Guest => "guest",
            Self::Console => "console",
            Self::System => "system",
        }
    }
}

/// The way in which a caller identifies the tenant of a call.
pub(crate) enum NamedTenant<A: App> {
    /// The tenant's primary key.
    Key(TenantKey<A>),
    /// The value that identifies the tenant in a URL, such as a slug.
    RouteKey(String),
    /// A tenant that has already been loaded, such as the tenant of the outer call.
    Found(Arc<A::Tenant>),
    /// The request is meant for a tenant, but does not say which. The look-up finds no tenant.
    Unknown,
}

impl<A: App> Caller<A> {
    /// Creates a caller for a user who has a session, and therefore has every grant.
    pub fn session(user: A::User) -> Self {
        Self::new(CallerKind::Session, Surface::Http, Some(user))
    }

    /// Creates a caller for a user whose credential allows only `grants`.
    pub fn token(user: A::User, grants: Grants) -> Self {
        Self { grants, ..Self::new(CallerKind::Token, Surface::Http, Some(user)) }
    }

    /// Creates an anonymous caller, who can call only actions that declare
    /// [`admit_guests`](crate::Declare::admit_guests).
    #[doc(alias = "anonymous")]
    pub fn guest() -> Self {
        Self::new(CallerKind::Guest, Surface::Http, None)
    }

    /// Creates a caller for the command line, which acts as `user`, or without a user for `None`.
    #[doc(alias = "cli")]
    pub fn console(user: Option<A::User>) -> Self {
        Self::new(CallerKind::Console, Surface::Console, user)
    }

    /// Creates the system caller, which represents the app itself, for example in a webhook handler
    /// or a scheduled task.
    ///
    /// The system caller has no user, and enters any tenant without the membership check. An
    /// action's `authorize` method still runs.
    pub fn system() -> Self {
        Self::new(CallerKind::System, Surface::System, None)
    }

    /// Creates a system caller that acts as `user`. It can enter only the tenants of which that
    /// user is a member.
    pub fn system_as(user: A::User) -> Self {
        Self::new(CallerKind::System, Surface::System, Some(user))
    }

    /// Puts the call in the tenant that has this primary key.
    pub fn in_tenant(self, key: TenantKey<A>) -> Self {
        Self { tenant: Some(NamedTenant::Key(key)), ..self }
    }

    /// Puts the call in the tenant that has this route key, which is the value that identifies the
    /// tenant in a URL, such as the slug `acme`.
    ///
    /// Enact finds the tenant with [`Tenant::find_by_route_key`].
    #[doc(alias = "slug")]
    pub fn in_tenant_named(self, route_key: impl Into<String>) -> Self {
        Self { tenant: Some(NamedTenant::RouteKey(route_key.into())), ..self }
    }

    /// Sets the language of the call's messages. This overrides the language that the user has
    /// chosen.
    pub fn with_locale(self, locale: Locale) -> Self {
        Self { locale: Some(locale), ..self }
    }

    /// Attaches metadata that actions can read with [`facts`](Self::facts). This replaces any
    /// metadata that the caller already has.
    pub fn with_facts(self, facts: Facts) -> Self {
        Self { facts, ..self }
    }

    /// Sets the id that distinguishes this anonymous caller from others, as [`App::guest_id`] does
    /// for an HTTP request.
    ///
    /// White space around the id is removed, and an empty id counts as no id.
    pub fn with_guest_id(self, id: &str) -> Self {
        Self { guest_id: Some(id.trim()).filter(|id| !id.is_empty()).map(Arc::from), ..self }
    }

    /// Returns the primary key of the user whose call queued the current job, if the job was queued
    /// [as the system caller](crate::Queueing::as_system).
    pub fn on_behalf_of(&self) -> Option<A::UserKey> {
        self.on_behalf_of.as_ref()?.parse().ok()
    }

    /// Returns how this caller was authenticated.
    pub fn kind(&self) -> CallerKind {
        self.mark_grants_as_checked();
        self.kind
    }

    /// Returns the caller's user, or `None` if the caller has no user, as with an anonymous caller
    /// or [`Caller::system`].
    pub fn user(&self) -> Option<&A::User> {
        self.user.as_deref()
    }

    /// Returns the grants of this caller's own credential.
    ///
    /// A nested call is also limited by the grants of the outer call, which this value does not
    /// reflect.
    #[doc(alias = "scopes")]
    #[doc(alias = "permissions")]
    pub fn grants(&self) -> &Grants {
        self.mark_grants_as_checked();
        &self.grants
    }

    /// Returns the metadata that was attached during authentication, such as the id of an
    /// impersonating admin.
    #[doc(alias = "metadata")]
    pub fn facts(&self) -> &Facts {
        &self.facts
    }

    /// Returns the id of the request from which a surface built this caller, or `None` if the
    /// caller did not come from a request.
    pub fn request_id(&self) -> Option<Uuid> {
        self.request_id
    }

    /// Returns the user's primary key as text, which is how Enact's tables store it.
    pub(crate) fn actor(&self) -> Option<String> {
        self.user().map(|user| A::user_key(user).to_string())
    }

    /// Returns the user's primary key as text, but only if the caller has a session.
    pub(crate) fn session_user_key(&self) -> Option<String> {
        self.actor().filter(|_| self.kind == CallerKind::Session)
    }

    /// Converts this caller into the system caller in the same tenant, and records the user in
    /// `on_behalf_of`.
    pub(crate) fn into_system(self) -> Self {
        let on_behalf_of = self.actor().map(Arc::from).or(self.on_behalf_of);
        Self { kind: CallerKind::System, user: None, on_behalf_of, ..self }
    }

    /// Records that something has looked at the grants, so that [`GrantsWatch`] logs no warning.
    pub(crate) fn mark_grants_as_checked(&self) {
        self.grants_watch.iter().for_each(|watch| watch.mark_as_checked());
    }

    /// Marks the call as meant for a tenant that the request does not identify.
    pub(crate) fn in_unknown_tenant(self) -> Self {
        Self { tenant: Some(NamedTenant::Unknown), ..self }
    }

    /// Returns the languages in which to respond, with the most preferred first.
    pub(crate) fn locales(&self) -> Vec<Locale> {
        let chosen_by_user = self.user().and_then(A::locale);
        self.locale.iter().chain(&chosen_by_user).chain(&self.accepted_locales).cloned().collect()
    }

    /// Creates a caller that has every grant and is in no tenant.
    pub(crate) fn new(kind: CallerKind, surface: Surface, user: Option<A::User>) -> Self {
        Self {
            kind,
            surface,
            user: user.map(Arc::new),
            grants: Grants::all(),
            credential_id: None,
            tenant: None,
            facts: Facts::new(),
            locale: None,
            accepted_locales: Vec::new(),
            has_safe_method: false,
            request_id: None,
            host: None,
            guest_id: None,
            sends_own_keys: false,
            on_behalf_of: None,
            grants_watch: None,
            monitor: None,
            untrusted: None,
            turn: None,
        }
    }
}

impl<A: App> NamedTenant<A> {
    /// Loads the tenant, or returns `None` if there is no such tenant.
    pub(crate) async fn find(&self, app: &A, db: &Db<A::Db>) -> Result<Option<Arc<A::Tenant>>> {
        let found = match self {
            Self::Found(tenant) => return Ok(Some(tenant.clone())),
            Self::Key(key) => A::Tenant::find(app, db, key.clone()).await?,
            Self::Unknown => None,
            // Some databases fail on a NUL character. The caller would then get a failure in place
            // of the "not found" error that every other unknown key gets.
            Self::RouteKey(key) if key.contains('\0') => None,
            Self::RouteKey(key) => A::Tenant::find_by_route_key(app, db, key).await?,
        };
        Ok(found.map(Arc::new))
    }
}

impl<A: App> Clone for NamedTenant<A> {
    fn clone(&self) -> Self {
        match self {
            Self::Key(key) => Self::Key(key.clone()),
            Self::RouteKey(key) => Self::RouteKey(key.clone()),
            Self::Found(tenant) => Self::Found(tenant.clone()),
            Self::Unknown => Self::Unknown,
        }
    }
}

impl<A: App> Clone for Caller<A> {
    fn clone(&self) -> Self {
        Self {
            user: self.user.clone(),
            grants: self.grants.clone(),
            credential_id: self.credential_id.clone(),
            tenant: self.tenant.clone(),
            facts: self.facts.clone(),
            locale: self.locale.clone(),
            accepted_locales: self.accepted_locales.clone(),
            host: self.host.clone(),
            guest_id: self.guest_id.clone(),
            on_behalf_of: self.on_behalf_of.clone(),
            grants_watch: self.grants_watch.clone(),
            monitor: self.monitor.clone(),
            untrusted: self.untrusted.clone(),
            turn: self.turn.clone(),
            ..*self
        }
    }
}

impl<A: App> fmt::Debug for Caller<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Caller")
            .field("kind", &self.kind)
            .field("user", &self.user().map(A::user_key))
            .field("grants", &self.grants)
            .finish_non_exhaustive()
    }
}
