use http::request::Parts;

use super::caller::Caller;
use super::claims::Claims;
use super::credential::Credential;
use super::facts::Facts;
use super::tenant::Tenant;
use crate::base::error::Result;
use crate::base::translations::locale::Locale;
use crate::db::engine::Engine;
use crate::db::handle::Db;
use crate::db::key::Key;

/// What Enact needs to know of an app: its database, its people and its tenants.
///
/// The value is shared by all calls, so it is also the place for the app's services; an action
/// reaches it with [`Cx::app`](crate::Cx::app). The hooks that look something up get the
/// call's own read-only handle.
///
/// ```
/// use enact::prelude::*;
/// use sqlx::Sqlite;
///
/// struct Notes;
///
/// #[derive(sqlx::FromRow)]
/// struct User {
///     id: i64,
/// }
///
/// impl App for Notes {
///     type Db = Sqlite;
///     type User = User;
///     type UserKey = i64;
///     type Tenant = NoTenant;
///
///     fn user_key(user: &User) -> i64 {
///         user.id
///     }
///
///     async fn find_user(&self, db: &Db<Sqlite>, id: i64) -> Result<Option<User>> {
///         Ok(sqlx::query_as("select id from users where id = $1").bind(id).fetch_optional(db).await?)
///     }
/// }
/// ```
#[allow(unused_variables, reason = "the names document the hooks")]
pub trait App: Send + Sync + Sized + 'static {
    /// The database engine.
    type Db: Engine;

    /// A person who can call actions.
    type User: Send + Sync + 'static;

    /// The type of a person's primary key.
    type UserKey: Key;

    /// What the app's data is divided by, or [`NoTenant`](crate::NoTenant).
    type Tenant: Tenant<Self>;

    /// A person's primary key.
    fn user_key(user: &Self::User) -> Self::UserKey;

    /// The person with this primary key. Answer `None` for one who is deleted or suspended, and
    /// their tokens stop working.
    fn find_user(
        &self,
        db: &Db<Self::Db>,
        key: Self::UserKey,
    ) -> impl Future<Output = Result<Option<Self::User>>> + Send;

    /// The person whom the command line's `--as` names. By default it takes a primary key.
    fn find_user_named(
        &self,
        db: &Db<Self::Db>,
        name: &str,
    ) -> impl Future<Output = Result<Option<Self::User>>> + Send {
        let key = name.parse().ok();
        async move {
            let Some(key) = key else { return Ok(None) };
            self.find_user(db, key).await
        }
    }

    /// The person whose session a request has. A session has every grant.
    ///
    /// It is never asked about a request that carries a bearer token, nor over MCP.
    fn session(
        &self,
        db: &Db<Self::Db>,
        request: &Parts,
    ) -> impl Future<Output = Result<Option<Self::User>>> + Send {
        async { Ok(None) }
    }

    /// What tells the guest who sent a request from other guests, such as the id of their session.
    /// No other guest may be able to guess it.
    ///
    /// It makes a guest's idempotency keys their own. Without it, a guest's keyed call still runs
    /// only once, but a repeat gets 409 in place of the first reply, which could be someone else's.
    fn guest_id(&self, request: &Parts) -> Option<String> {
        None
    }

    /// The person and grants of a credential of the app's own, such as an API key.
    ///
    /// It is asked before [`session`](Self::session), and about every bearer token that is not
    /// Enact's. Such a call has no CSRF check, so never read here what a browser sends by itself:
    /// a cookie, Basic authentication or a client certificate.
    fn credential(
        &self,
        db: &Db<Self::Db>,
        request: &Parts,
    ) -> impl Future<Output = Result<Option<Credential<Self>>>> + Send {
        async { Ok(None) }
    }

    /// The person and grants that a token of the app's identity provider stands for. It is asked
    /// only over MCP, and only with `Mcp::identity_provider`. By default it stands for nobody.
    fn person_of(
        &self,
        db: &Db<Self::Db>,
        claims: &Claims,
    ) -> impl Future<Output = Result<Option<Credential<Self>>>> + Send {
        async { Ok(None) }
    }

    /// What the door knows about a signed-in request, for actions to read.
    fn facts(
        &self,
        db: &Db<Self::Db>,
        request: &Parts,
        user: &Self::User,
    ) -> impl Future<Output = Result<Facts>> + Send {
        async { Ok(Facts::new()) }
    }

    /// Prepares a transaction for one call, as by setting what row-level security reads.
    ///
    /// It runs outside the guard, before the first statement that a call makes in each transaction,
    /// from [`Tenant::membership`] on. It runs again for a nested call, and after one. So set every
    /// value each time, and only for the transaction. An error fails the call.
    ///
    /// ```
    /// # use enact::prelude::*;
    /// # struct Shop;
    /// # impl App for Shop {
    /// # type Db = sqlx::Postgres; type User = i64; type UserKey = i64; type Tenant = NoTenant;
    /// # fn user_key(user: &i64) -> i64 { *user }
    /// # async fn find_user(&self, _: &Db<Self::Db>, id: i64) -> Result<Option<i64>> { Ok(Some(id)) }
    /// async fn begin(
    ///     &self,
    ///     connection: &mut sqlx::PgConnection,
    ///     caller: &enact::Caller<Self>,
    ///     _: Option<&Self::Tenant>,
    /// ) -> Result<()> {
    ///     let user = caller.user().map(|user| Self::user_key(user).to_string());
    ///     let set = sqlx::query("select set_config('app.user', $1, true)");
    ///     set.bind(user.unwrap_or_default()).execute(connection).await?;
    ///     Ok(())
    /// }
    /// # }
    /// ```
    fn begin(
        &self,
        connection: &mut <Self::Db as sqlx::Database>::Connection,
        caller: &Caller<Self>,
        tenant: Option<&Self::Tenant>,
    ) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }

    /// The language that a person has chosen. It comes before `Accept-Language`.
    fn locale(user: &Self::User) -> Option<Locale> {
        None
    }
}
