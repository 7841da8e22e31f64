use std::any::TypeId;
use std::fmt;
use std::str::FromStr;

use http::request::Parts;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::app::App;
use super::effect::EffectKind;
use crate::base::error::{Error, Result};
use crate::db::handle::Db;
use crate::db::key::{Key, Sealed};

/// What an app's data is divided by: a team, a shop, an organisation.
///
/// An app that has tenants scopes every action to one, unless the action says
/// [`account_level`](crate::Declare::account_level).
///
/// ```
/// use enact::EffectKind;
/// use enact::prelude::*;
/// use sqlx::{Sqlite, query_as, query_scalar};
/// # struct Board;
/// # impl App for Board {
/// # type Db = Sqlite; type User = i64; type UserKey = i64; type Tenant = Team;
/// # fn user_key(user: &i64) -> i64 { *user }
/// # async fn find_user(&self, _: &Db<Sqlite>, id: i64) -> Result<Option<i64>> { Ok(Some(id)) }
/// # }
///
/// #[derive(sqlx::FromRow)]
/// struct Team {
///     id: i64,
/// }
///
/// impl Tenant<Board> for Team {
///     type Key = i64;
///     type Membership = String;
///
///     const NAME: &'static str = "team";
///
///     fn key(&self) -> i64 {
///         self.id
///     }
///
///     async fn find(_: &Board, db: &Db<Sqlite>, id: i64) -> Result<Option<Self>> {
///         Ok(query_as("select id from teams where id = $1").bind(id).fetch_optional(db).await?)
///     }
///
///     async fn membership(&self, _: &Board, db: &Db<Sqlite>, user: &i64, _: EffectKind) -> Result<Option<String>> {
///         let role = query_scalar("select role from members where team_id = $1 and user_id = $2");
///         Ok(role.bind(self.id).bind(user).fetch_optional(db).await?)
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a tenant of `{A}`",
    note = "implement `Tenant<{A}>` for it, or say `type Tenant = NoTenant;`"
)]
#[allow(unused_variables, reason = "the names document the hooks")]
pub trait Tenant<A: App>: Send + Sync + Sized + 'static {
    /// The type of the primary key, which every comparison uses.
    type Key: Key;

    /// What a person is in a tenant, such as their role.
    type Membership: Send + Sync + 'static;

    /// The tenant's route parameter, such as `team`.
    ///
    /// By default, routes are under `/teams/{team}`, and the foreign key is `team_id`. Neither
    /// name is ever offered to a model.
    const NAME: &'static str;

    /// The tenant's foreign key, where it is not `{NAME}_id`.
    const FOREIGN_KEY: Option<&'static str> = None;

    /// This tenant's primary key.
    fn key(&self) -> Self::Key;

    /// What people call this tenant, for the consent page. Without one, that shows its route key.
    fn label(&self) -> Option<String> {
        None
    }

    /// The tenant with this primary key. Answer `None` for one that is deleted.
    fn find(
        app: &A,
        db: &Db<A::Db>,
        key: Self::Key,
    ) -> impl Future<Output = Result<Option<Self>>> + Send;

    /// The tenant that a request names, such as by a slug. By default it takes a primary key.
    fn find_by_route_key(
        app: &A,
        db: &Db<A::Db>,
        route_key: &str,
    ) -> impl Future<Output = Result<Option<Self>>> + Send {
        let key = route_key.parse().ok();
        async move {
            let Some(key) = key else { return Ok(None) };
            Self::find(app, db, key).await
        }
    }

    /// The route key of a request whose path has none, such as its subdomain.
    fn route_key_of(app: &A, request: &Parts) -> Option<String> {
        None
    }

    /// The route keys of the tenants that `user` belongs to, in the order in which to show them.
    ///
    /// When an MCP client does not say which URL it wants a token for, the OAuth consent page lists
    /// these for the person to choose from. Each is still checked with [`membership`](Self::membership).
    /// By default there are none, and the page asks the person to type the URL.
    fn route_keys_for_user(
        app: &A,
        db: &Db<A::Db>,
        user: &A::User,
    ) -> impl Future<Output = Result<Vec<String>>> + Send {
        async { Ok(Vec::new()) }
    }

    /// What `user` is in this tenant, for a call with this effect.
    ///
    /// With `None`, the tenant and its actions do not exist for that call.
    fn membership(
        &self,
        app: &A,
        db: &Db<A::Db>,
        user: &A::User,
        effect: EffectKind,
    ) -> impl Future<Output = Result<Option<Self::Membership>>> + Send;

    /// Whether a guest may make a call with this effect here. By default none may.
    ///
    /// A guest still reaches only actions that say [`admit_guests`](crate::Declare::admit_guests),
    /// and of the tenant's records only those that are [open to guests](crate::Source::open_to_guests).
    fn admits_guests(
        &self,
        app: &A,
        db: &Db<A::Db>,
        effect: EffectKind,
    ) -> impl Future<Output = Result<bool>> + Send {
        async { Ok(false) }
    }
}

/// The tenant of an app that has none. All its actions are account-level.
///
/// It is its own key, and has no value, so nothing that takes a tenant's key can be called.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize, Serialize, JsonSchema)]
pub enum NoTenant {}

impl Key for NoTenant {}

impl Sealed for NoTenant {
    fn to_value(&self) -> sea_query::Value {
        match *self {}
    }
}

impl fmt::Display for NoTenant {
    fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {}
    }
}

impl FromStr for NoTenant {
    type Err = Error;

    fn from_str(_: &str) -> Result<Self> {
        Err(Error::other("the app has no tenants"))
    }
}

impl<A: App> Tenant<A> for NoTenant {
    type Key = Self;
    type Membership = ();

    const NAME: &'static str = "";

    fn key(&self) -> Self {
        match *self {}
    }

    async fn find(_: &A, _: &Db<A::Db>, _: Self) -> Result<Option<Self>> {
        Ok(None)
    }

    async fn membership(
        &self,
        _: &A,
        _: &Db<A::Db>,
        _: &A::User,
        _: EffectKind,
    ) -> Result<Option<()>> {
        match *self {}
    }
}

pub(crate) type TenantKey<A> = <<A as App>::Tenant as Tenant<A>>::Key;
pub(crate) type Membership<A> = <<A as App>::Tenant as Tenant<A>>::Membership;

/// The tenant's route parameter, in an app that has tenants.
pub(crate) fn parameter<A: App>() -> Option<&'static str> {
    (TypeId::of::<A::Tenant>() != TypeId::of::<NoTenant>())
        .then_some(<A::Tenant as Tenant<A>>::NAME)
}
