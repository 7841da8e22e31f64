//! The [`Tenant`] trait, through which Enact finds a call's tenant and checks membership of it, and
//! [`NoTenant`] for apps that have no tenants.

use std::any::TypeId;
use std::fmt;
use std::str::FromStr;

use http::request::Parts;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::app::App;
use super::effect::EffectKind;
use super::tenant_switches::TenantSwitches;
use crate::base::error::{Error, Result};
use crate::db::handle::Db;
use crate::db::key::{Key, Sealed};

/// The unit by which your app divides its data, such as a team, a shop or an organisation.
///
/// In an app that has tenants, every action runs inside one tenant, unless the action declares
/// [`account_level`](crate::Declare::account_level). Enact checks that the user is a member of the
/// tenant before it runs any of the action's code.
///
/// ```
/// use enact::prelude::*;
/// use enact::{CallErrorKind, Caller, EffectKind};
/// use sqlx::Sqlite;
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
///
///     // What `cx.membership()` returns. Here it is the name of the user's role.
///     type Membership = String;
///
///     // This puts the routes under `/teams/{team}`.
///     const NAME: &'static str = "team";
///
///     fn key(&self) -> i64 {
///         self.id
///     }
///
///     async fn find(_app: &Board, db: &Db<Sqlite>, id: i64) -> Result<Option<Self>> {
///         let query = sqlx::query_as("select id from teams where id = $1").bind(id);
///
///         Ok(query.fetch_optional(db).await?)
///     }
///
///     async fn membership(
///         &self,
///         _app: &Board,
///         db: &Db<Sqlite>,
///         user: &i64,
///         _effect: EffectKind,
///     ) -> Result<Option<String>> {
///         let sql = "select role from members where team_id = $1 and user_id = $2";
///         let query = sqlx::query_scalar(sql).bind(self.id).bind(user);
///
///         Ok(query.fetch_optional(db).await?)
///     }
/// }
///
/// # #[derive(serde::Deserialize, serde::Serialize, schemars::JsonSchema)] struct ShowRole {}
/// # impl Action<Board> for ShowRole {
/// # type Effect = Read; type Output = String;
/// # async fn authorize(_: &Cx<Board>) -> Result<()> { Ok(()) }
/// # async fn handle(self, cx: &Cx<Board>) -> Result<String> { Ok(cx.membership()?.clone()) }
/// # }
/// # #[tokio::main] async fn main() -> enact::Result<()> {
/// # let app = enact::testing::TestApp::start(|db| Actions::builder(Board, db).add::<ShowRole>()).await;
/// # let actions = app.actions();
/// # sqlx::raw_sql("create table teams (id integer); insert into teams values (1), (2);
/// #     create table members (team_id integer, user_id integer, role text);
/// #     insert into members values (1, 7, 'owner')").execute(app.pool()).await?;
/// // The action `ShowRole` returns `cx.membership()`. User 7 owns team 1, and is not in team 2.
/// let show_role = |team| actions.run(Caller::session(7).in_tenant(team), ShowRole {});
///
/// assert_eq!(show_role(1).await?, "owner");
/// assert_eq!(show_role(2).await.unwrap_err().kind(), CallErrorKind::NotFound);
/// # Ok(()) }
/// ```
///
/// The caller gets the same "not found" error for a tenant that does not exist and for a tenant of
/// which they are not a member, so they cannot discover which tenants exist.
#[doc(alias = "team")]
#[doc(alias = "organization")]
#[doc(alias = "workspace")]
#[doc(alias = "multi-tenancy")]
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a tenant of `{A}`",
    note = "implement `Tenant<{A}>` for it, or say `type Tenant = NoTenant;`"
)]
#[allow(unused_variables, reason = "the names document the hooks")]
pub trait Tenant<A: App>: Send + Sync + Sized + 'static {
    /// The type of the tenant's primary key. Enact always compares tenants by this key.
    type Key: Key;

    /// The type that describes a user's membership of a tenant, such as their role. Actions read it
    /// with [`Cx::membership`](crate::Cx::membership).
    #[doc(alias = "role")]
    type Membership: Send + Sync + 'static;

    /// The name of the route parameter that identifies a tenant, such as `team`.
    ///
    /// With `team`, routes are by default under `/teams/{team}`, and the tenant's foreign key is
    /// `team_id`. Enact never offers a model an input field that has either name.
    const NAME: &'static str;

    /// The name of the foreign key that refers to a tenant. Set this if the name is not
    /// `{NAME}_id`.
    const FOREIGN_KEY: Option<&'static str> = None;

    /// Returns this tenant's primary key.
    fn key(&self) -> Self::Key;

    /// Returns this tenant's display name, for the OAuth consent page. With `None`, the page shows
    /// the value that identifies the tenant in URLs.
    #[doc(alias = "display_name")]
    fn label(&self) -> Option<String> {
        None
    }

    /// Finds the tenant that has this primary key. Return `None` for a tenant that has been
    /// deleted.
    ///
    /// # Errors
    ///
    /// An error ends the call before any of the action's code runs.
    fn find(
        app: &A,
        db: &Db<A::Db>,
        key: Self::Key,
    ) -> impl Future<Output = Result<Option<Self>>> + Send;

    /// Finds a tenant by its route key, which is the value that identifies the tenant in a URL,
    /// such as the slug `acme` in `/teams/acme`.
    ///
    /// By default, the route key is the tenant's primary key.
    ///
    /// # Errors
    ///
    /// An error ends the call before any of the action's code runs. If no tenant has this route
    /// key, return `Ok(None)`.
    #[doc(alias = "slug")]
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

    /// Returns the tenant's [route key](Self::find_by_route_key) for a request whose path does not
    /// contain one, for example by reading the request's subdomain.
    #[doc(alias = "subdomain")]
    fn route_key_of(app: &A, request: &Parts) -> Option<String> {
        None
    }

    /// Returns the [route keys](Self::find_by_route_key) of the tenants to which `user` belongs, in
    /// the order in which to show them.
    ///
    /// When an MCP client does not say which URL it wants a token for, the OAuth consent page lists
    /// these tenants for the user to choose from. Enact still checks each one with
    /// [`membership`](Self::membership). By default, the list is empty, and the page asks the user
    /// to type the URL.
    ///
    /// # Errors
    ///
    /// An error fails the request for the consent page.
    fn route_keys_for_user(
        app: &A,
        db: &Db<A::Db>,
        user: &A::User,
    ) -> impl Future<Output = Result<Vec<String>>> + Send {
        async { Ok(Vec::new()) }
    }

    /// Returns the user's membership of this tenant, such as their role, or `None` if the user may
    /// not make a call with this effect in the tenant.
    ///
    /// With `None`, the caller gets the same "not found" error as for a tenant that does not exist.
    /// You can use `effect` to let the members of a suspended tenant keep reading while you block
    /// their writes.
    ///
    /// # Errors
    ///
    /// An unexpected error fails the call. A refusal or a denial is reported as "not found", so
    /// that the caller cannot learn that the tenant exists.
    fn membership(
        &self,
        app: &A,
        db: &Db<A::Db>,
        user: &A::User,
        effect: EffectKind,
    ) -> impl Future<Output = Result<Option<Self::Membership>>> + Send;

    /// Finds a tenant, a user and the user's membership in one query, which saves two round trips to the
    /// database. Implementing this method is optional.
    ///
    /// ```
    /// # use enact::prelude::*;
    /// # struct Team { id: i64 }
    /// # struct User { id: i64 }
    /// # async fn find_with_member(db: &Db<sqlx::Sqlite>, route_key: &str, user: i64)
    /// # -> Result<Option<(Team, User, String)>> {
    /// let found = sqlx::query_as(
    ///     "select teams.id, users.id, role from memberships
    ///      join teams on teams.id = team_id join users on users.id = user_id
    ///      where teams.slug in ($1) and users.id in ($2)",
    /// );
    /// let found = found.bind(route_key).bind(user).fetch_optional(db).await?;
    ///
    /// Ok(found.map(|(team, user, role)| (Team { id: team }, User { id: user }, role)))
    /// # }
    /// ```
    ///
    /// Enact calls it for a request that has one of Enact's own tokens, and a tenant in its path. A result
    /// takes the place of [`App::find_user`], [`find_by_route_key`](Self::find_by_route_key) and
    /// [`membership`](Self::membership) for that one request, so the query must have **every condition
    /// that those three have**, such as "the user is not suspended". Nothing is cached between requests.
    ///
    /// With `None`, which is the default, Enact calls those three hooks instead. Return `None` whenever
    /// the membership would depend on the call's effect, as in a tenant that is read-only.
    ///
    /// # Errors
    ///
    /// An error fails the request, as an error of `find_user` does.
    #[doc(alias = "join")]
    #[allow(clippy::type_complexity, reason = "an alias would hide what the hook returns")]
    fn find_with_member(
        app: &A,
        db: &Db<A::Db>,
        route_key: &str,
        user: A::UserKey,
    ) -> impl Future<Output = Result<Option<(Self, A::User, Self::Membership)>>> + Send {
        async { Ok(None) }
    }

    /// Returns whether an anonymous caller may make a call with this effect in this tenant. The
    /// default is `false`.
    ///
    /// An anonymous caller can still call only actions that declare
    /// [`admit_guests`](crate::Declare::admit_guests), and can use only those of the tenant's
    /// records whose source declares [`open_to_guests`](crate::Source::open_to_guests).
    ///
    /// # Errors
    ///
    /// An unexpected error fails the call. A refusal or a denial is reported as "not found", so
    /// that the caller cannot learn that the tenant exists.
    #[doc(alias = "anonymous")]
    fn admits_guests(
        &self,
        app: &A,
        db: &Db<A::Db>,
        effect: EffectKind,
    ) -> impl Future<Output = Result<bool>> + Send {
        async { Ok(false) }
    }

    /// Returns what this tenant has turned off for models: agents, MCP or single tools. By default,
    /// nothing is turned off.
    ///
    /// Enact calls this once for each list of tools and once for each tool call, however many tools
    /// your app has. A tool call that needs a card or a form calls it again for those. Enact keeps
    /// no cache, so a change takes effect with the next call. If the settings are columns of the
    /// tenant's own row, the method needs no query at all.
    ///
    /// # Errors
    ///
    /// An error ends the call, or fails the list of tools.
    #[doc(alias = "feature_flags")]
    fn switches(
        &self,
        app: &A,
        db: &Db<A::Db>,
    ) -> impl Future<Output = Result<TenantSwitches>> + Send {
        async { Ok(TenantSwitches::new()) }
    }
}

// `NoTenant` derives `JsonSchema`, so its doc comment is also the description in its schema.
/// The tenant of an app that has none. All its actions are account-level.
///
/// It is its own key, and has no value, so nothing that takes a tenant's key can be called.
#[doc(alias = "single-tenant")]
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

/// The type of the primary key of the app's tenants.
pub(crate) type TenantKey<A> = <<A as App>::Tenant as Tenant<A>>::Key;
/// The app's type for a user's membership of a tenant.
pub(crate) type Membership<A> = <<A as App>::Tenant as Tenant<A>>::Membership;

/// Returns the name of the tenant's route parameter, or `None` if the app has no tenants.
pub(crate) fn route_parameter<A: App>() -> Option<&'static str> {
    (TypeId::of::<A::Tenant>() != TypeId::of::<NoTenant>())
        .then_some(<A::Tenant as Tenant<A>>::NAME)
}
