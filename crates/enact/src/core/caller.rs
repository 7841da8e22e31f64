use std::fmt;
use std::sync::Arc;

use uuid::Uuid;

use super::app::App;
use super::facts::Facts;
use super::grants::Grants;
use super::surface::Surface;
use super::tenant::{Tenant, TenantKey};
use super::warnings::GrantsWatch;
use crate::base::error::Result;
use crate::base::translations::locale::Locale;
use crate::db::handle::Db;

/// Who makes a call, with what grants, and in which tenant.
///
/// Doors build callers from credentials, and the app builds them for calls of its own. A caller
/// built inside a call can only narrow that call's limits: it keeps its grants and its tenant
/// binding, and stays model-driven if the call is.
///
/// With the `http` feature this is also an axum extractor; see [`http`](crate::http).
#[must_use]
pub struct Caller<A: App> {
    pub(crate) kind: CallerKind,
    pub(crate) surface: Surface,
    pub(crate) user: Option<Arc<A::User>>,
    pub(crate) grants: Grants,
    /// The id of the credential that signed the request in.
    pub(crate) credential: Option<Arc<str>>,
    pub(crate) tenant: Option<NamedTenant<A>>,
    pub(crate) facts: Facts,
    locale: Option<Locale>,
    /// The languages of the request, which count after the person's own.
    pub(crate) accepts: Vec<Locale>,
    /// The request's method is one that must change nothing.
    pub(crate) reads_only: bool,
    pub(crate) request_id: Option<Uuid>,
    /// The `Host` of the request.
    pub(crate) host: Option<http::HeaderValue>,
    /// What tells this guest from other guests.
    pub(crate) guest_id: Option<Arc<str>>,
    /// The primary key of the person for whom a job runs as the system.
    pub(crate) on_behalf_of: Option<Arc<str>>,
    pub(crate) grants_watch: Option<Arc<GrantsWatch>>,
}

/// What signed a [`Caller`] in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CallerKind {
    /// A person's session, which has every grant.
    Session,
    /// A token or another credential, which has the grants that it lists.
    Token,
    /// Nobody. A guest reaches only actions that admit guests.
    Guest,
    /// The command line.
    Console,
    /// The app itself.
    System,
}

impl CallerKind {
    pub(crate) const ALL: [Self; 5] =
        [Self::Session, Self::Token, Self::Guest, Self::Console, Self::System];

    /// As a job keeps it.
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

pub(crate) enum NamedTenant<A: App> {
    Key(TenantKey<A>),
    RouteKey(String),
    Found(Arc<A::Tenant>),
    /// A tenant was meant, but the request does not say which.
    Unknown,
}

impl<A: App> Caller<A> {
    /// A person with a session.
    pub fn session(user: A::User) -> Self {
        Self::new(CallerKind::Session, Surface::Http, Some(user))
    }

    /// A person with a credential that has these grants.
    pub fn token(user: A::User, grants: Grants) -> Self {
        Self { grants, ..Self::new(CallerKind::Token, Surface::Http, Some(user)) }
    }

    /// Somebody who has not signed in.
    pub fn guest() -> Self {
        Self::new(CallerKind::Guest, Surface::Http, None)
    }

    /// The command line, acting as a person or as nobody.
    pub fn console(user: Option<A::User>) -> Self {
        Self::new(CallerKind::Console, Surface::Console, user)
    }

    /// The app itself, as for a webhook or a schedule. It enters a tenant without membership.
    pub fn system() -> Self {
        Self::new(CallerKind::System, Surface::System, None)
    }

    /// The app itself on a person's behalf, and only where that person is a member.
    pub fn system_as(user: A::User) -> Self {
        Self::new(CallerKind::System, Surface::System, Some(user))
    }

    /// Makes the call in the tenant with this primary key.
    pub fn in_tenant(self, key: TenantKey<A>) -> Self {
        Self { tenant: Some(NamedTenant::Key(key)), ..self }
    }

    /// Makes the call in the tenant with this route key.
    pub fn in_tenant_named(self, route_key: impl Into<String>) -> Self {
        Self { tenant: Some(NamedTenant::RouteKey(route_key.into())), ..self }
    }

    /// Answers in this language, whatever the person has chosen.
    pub fn with_locale(self, locale: Locale) -> Self {
        Self { locale: Some(locale), ..self }
    }

    /// Attaches facts for actions to read.
    pub fn with_facts(self, facts: Facts) -> Self {
        Self { facts, ..self }
    }

    /// Tells this guest from other guests, as [`App::guest_id`] does for a request.
    pub fn with_guest_id(self, id: &str) -> Self {
        Self { guest_id: Some(id.trim()).filter(|id| !id.is_empty()).map(Arc::from), ..self }
    }

    /// In a job that was queued [as the system](crate::Queueing::as_system), the primary key of the
    /// person whose call queued it.
    pub fn on_behalf_of(&self) -> Option<A::UserKey> {
        self.on_behalf_of.as_ref()?.parse().ok()
    }

    /// What signed this caller in.
    pub fn kind(&self) -> CallerKind {
        self.mark_grants_as_checked();
        self.kind
    }

    /// The person, if there is one.
    pub fn user(&self) -> Option<&A::User> {
        self.user.as_deref()
    }

    /// The credential's own grants. Inside another call, that call's bind it too.
    pub fn grants(&self) -> &Grants {
        self.mark_grants_as_checked();
        &self.grants
    }

    /// What the door attached.
    pub fn facts(&self) -> &Facts {
        &self.facts
    }

    /// The id of the request that a door made this caller from.
    pub fn request_id(&self) -> Option<Uuid> {
        self.request_id
    }

    /// The person's primary key, as Enact's tables keep it.
    pub(crate) fn actor(&self) -> Option<String> {
        self.user().map(|user| A::user_key(user).to_string())
    }

    /// The same, where only a session will do.
    pub(crate) fn session_user_key(&self) -> Option<String> {
        self.actor().filter(|_| self.kind == CallerKind::Session)
    }

    /// The system, acting for this caller's person in this caller's tenant.
    pub(crate) fn into_system(self) -> Self {
        let on_behalf_of = self.actor().map(Arc::from).or(self.on_behalf_of);
        Self { kind: CallerKind::System, user: None, on_behalf_of, ..self }
    }

    pub(crate) fn mark_grants_as_checked(&self) {
        self.grants_watch.iter().for_each(|watch| watch.mark_as_checked());
    }

    pub(crate) fn in_no_known_tenant(self) -> Self {
        Self { tenant: Some(NamedTenant::Unknown), ..self }
    }

    /// The languages to answer in, most wanted first.
    pub(crate) fn locales(&self) -> Vec<Locale> {
        let own = self.user().and_then(A::locale);
        self.locale.iter().chain(&own).chain(&self.accepts).cloned().collect()
    }

    pub(crate) fn new(kind: CallerKind, surface: Surface, user: Option<A::User>) -> Self {
        Self {
            kind,
            surface,
            user: user.map(Arc::new),
            grants: Grants::all(),
            credential: None,
            tenant: None,
            facts: Facts::new(),
            locale: None,
            accepts: Vec::new(),
            reads_only: false,
            request_id: None,
            host: None,
            guest_id: None,
            on_behalf_of: None,
            grants_watch: None,
        }
    }
}

impl<A: App> NamedTenant<A> {
    pub(crate) async fn find(&self, app: &A, db: &Db<A::Db>) -> Result<Option<Arc<A::Tenant>>> {
        let found = match self {
            Self::Found(tenant) => return Ok(Some(tenant.clone())),
            Self::Key(key) => A::Tenant::find(app, db, key.clone()).await?,
            Self::Unknown => None,
            // Some engines fail on a NUL, which would tell this key from an unknown one.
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
            credential: self.credential.clone(),
            tenant: self.tenant.clone(),
            facts: self.facts.clone(),
            locale: self.locale.clone(),
            accepts: self.accepts.clone(),
            host: self.host.clone(),
            guest_id: self.guest_id.clone(),
            on_behalf_of: self.on_behalf_of.clone(),
            grants_watch: self.grants_watch.clone(),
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
