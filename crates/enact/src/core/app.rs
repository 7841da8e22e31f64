//! The [`App`] trait, through which Enact finds an app's users and authenticates its requests.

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

/// Tells Enact about your app: which database it uses, how to find and authenticate its users, and
/// whether it has tenants.
///
/// ```
/// use enact::Parts;
/// use enact::prelude::*;
/// use sqlx::Sqlite;
///
/// struct Notes;
///
/// #[derive(Clone, sqlx::FromRow)]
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
///         let query = sqlx::query_as("select id from users where id = $1").bind(id);
///
///         Ok(query.fetch_optional(db).await?)
///     }
///
///     // In this app, the session middleware has already put the user in the request.
///     async fn session(&self, _db: &Db<Sqlite>, request: &Parts) -> Result<Option<User>> {
///         Ok(request.extensions.get::<User>().cloned())
///     }
/// }
///
/// # #[tokio::main] async fn main() -> enact::Result<()> {
/// # let directory = tempfile::tempdir()?; std::env::set_current_dir(&directory)?;
/// let actions = Actions::builder(Notes, Database::open("sqlite://notes.db")?).build()?;
/// # Ok(()) }
/// ```
///
/// All calls share one value of this type, so it is also the place for your app's services, such as
/// a mail client. An action gets the value with [`Cx::app`](crate::Cx::app).
///
/// The methods that look something up receive `db`, a read-only handle to the call's own database
/// connection.
#[doc(alias = "state")]
#[doc(alias = "application")]
#[allow(unused_variables, reason = "the names document the hooks")]
pub trait App: Send + Sync + Sized + 'static {
    /// The sqlx database type: `Sqlite`, `Postgres` or `MySql`.
    type Db: Engine;

    /// The type that represents one of your users. [`Cx::user`](crate::Cx::user) returns it.
    type User: Send + Sync + 'static;

    /// The type of a user's primary key.
    type UserKey: Key;

    /// The type by which your app divides its data, such as a team. Use
    /// [`NoTenant`](crate::NoTenant) if your app has no tenants.
    type Tenant: Tenant<Self>;

    /// Returns the primary key of `user`.
    fn user_key(user: &Self::User) -> Self::UserKey;

    /// Returns the text by which people recognize `user`'s account, such as an email address.
    ///
    /// The OAuth consent page shows the label, so that a user can tell which account they are about
    /// to connect. The development console shows it in place of the user's primary key. By default
    /// there is no label, and the consent page does not name the account.
    ///
    /// ```
    /// # use enact::prelude::*;
    /// # struct Shop;
    /// # struct User { id: i64 }
    /// # impl App for Shop {
    /// # type Db = sqlx::Sqlite; type User = User; type UserKey = i64; type Tenant = NoTenant;
    /// # fn user_key(user: &User) -> i64 { user.id }
    /// # async fn find_user(&self, _: &Db<Self::Db>, _: i64) -> Result<Option<User>> { Ok(None) }
    /// async fn user_label(&self, db: &Db<Self::Db>, user: &User) -> Result<Option<String>> {
    ///     let email = sqlx::query_scalar("select email from users where id = $1");
    ///     Ok(email.bind(user.id).fetch_optional(db).await?)
    /// }
    /// # }
    /// ```
    ///
    /// # Errors
    ///
    /// If this fails, the consent page shows an error, and the console shows the primary key.
    #[doc(alias = "display_name")]
    fn user_label(
        &self,
        db: &Db<Self::Db>,
        user: &Self::User,
    ) -> impl Future<Output = Result<Option<String>>> + Send {
        async { Ok(None) }
    }

    /// Finds the user who has this primary key, for example the owner of a token or of a job.
    ///
    /// Return `None` for a user who has been deleted or suspended. That user's tokens then stop
    /// working.
    ///
    /// # Errors
    ///
    /// An error fails the request, command or job attempt for which Enact needed the user.
    fn find_user(
        &self,
        db: &Db<Self::Db>,
        key: Self::UserKey,
    ) -> impl Future<Output = Result<Option<Self::User>>> + Send;

    /// Finds the user whom the command line's `--as` option names.
    ///
    /// By default, `name` must be a primary key. Implement this method to accept another
    /// identifier, such as an email address.
    ///
    /// # Errors
    ///
    /// An error fails the command.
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

    /// Finds the signed-in user of an HTTP request, usually from its session cookie. By default, no
    /// request has a session.
    ///
    /// A caller with a session has every [grant](crate::Grants). Enact never calls this method for
    /// a request that has a bearer token, or for an MCP request.
    ///
    /// # Errors
    ///
    /// An error ends the request before any action runs. If the request has no valid session,
    /// return `Ok(None)`.
    #[doc(alias = "authenticate")]
    #[doc(alias = "cookie")]
    #[doc(alias = "login")]
    fn session(
        &self,
        db: &Db<Self::Db>,
        request: &Parts,
    ) -> impl Future<Output = Result<Option<Self::User>>> + Send {
        async { Ok(None) }
    }

    /// Returns an id that distinguishes the anonymous caller who sent this request from all others,
    /// such as the id of their session. Other callers must not be able to guess the id.
    ///
    /// Enact uses the id to keep each anonymous caller's idempotency keys separate. Without an id,
    /// a call with an idempotency key still runs only once. However, a retry then gets the status
    /// 409 in place of the stored response, because that response could belong to someone else.
    #[doc(alias = "anonymous")]
    fn guest_id(&self, request: &Parts) -> Option<String> {
        None
    }

    /// Authenticates a request by a credential that your app issues itself, such as an API key, and
    /// returns the credential's user and grants.
    ///
    /// Enact calls this method before [`session`](Self::session). It does so for requests that have
    /// no bearer token, and for bearer tokens that do not start with `enact_`, except an identity
    /// provider's token on an MCP request. [`Credential`] has an example.
    ///
    /// A request that this method accepts gets no CSRF check. Therefore never accept anything here
    /// that a browser sends automatically: a cookie, Basic authentication or a client certificate.
    ///
    /// # Errors
    ///
    /// An error ends the request before any action runs. If the request has no valid credential,
    /// return `Ok(None)`.
    #[doc(alias = "api key")]
    #[doc(alias = "authenticate")]
    fn credential(
        &self,
        db: &Db<Self::Db>,
        request: &Parts,
    ) -> impl Future<Output = Result<Option<Credential<Self>>>> + Send {
        async { Ok(None) }
    }

    /// Returns whether the credential with this [id](Credential::id) is still valid. The credential
    /// is one that [`credential`](Self::credential) or [`person_of`](Self::person_of) returned.
    ///
    /// Enact asks before it stores a call in an [approval request](crate::approval), and again
    /// before it runs the approved call, so that revoking an API key also stops the key's waiting
    /// calls. The default returns `false`, so such a credential cannot make an approval request
    /// until you implement this method. Enact does not ask about a credential that has no id.
    ///
    /// # Errors
    ///
    /// After an error, the call is not stored and does not run.
    #[doc(alias = "revoked")]
    fn is_credential_valid(
        &self,
        db: &Db<Self::Db>,
        id: &str,
    ) -> impl Future<Output = Result<bool>> + Send {
        async { Ok(false) }
    }

    /// Finds the user and the grants for a verified token from your identity provider.
    ///
    /// Enact calls this method only for MCP requests, and only if you have configured
    /// `Mcp::identity_provider`. Return `None` to reject the token. By default, every token is
    /// rejected. [`Claims`] has an example.
    ///
    /// # Errors
    ///
    /// An error ends the request before any action runs.
    #[doc(alias = "jwt")]
    #[doc(alias = "oidc")]
    #[doc(alias = "user_from_claims")]
    fn person_of(
        &self,
        db: &Db<Self::Db>,
        claims: &Claims,
    ) -> impl Future<Output = Result<Option<Credential<Self>>>> + Send {
        async { Ok(None) }
    }

    /// Returns metadata to attach to the caller of an authenticated request, such as the id of an
    /// admin who is impersonating the user.
    ///
    /// Actions read the metadata with [`Caller::facts`]. By default, there is none.
    ///
    /// # Errors
    ///
    /// An error ends the request before any action runs.
    #[doc(alias = "metadata")]
    fn facts(
        &self,
        db: &Db<Self::Db>,
        request: &Parts,
        user: &Self::User,
    ) -> impl Future<Output = Result<Facts>> + Send {
        async { Ok(Facts::new()) }
    }

    /// Prepares a database transaction for one call, for example by setting the variables that
    /// row-level security policies read.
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
    ///
    ///     // `true` makes the setting last only until the end of the transaction.
    ///     let set = sqlx::query("select set_config('app.user', $1, true)");
    ///     set.bind(user.unwrap_or_default()).execute(connection).await?;
    ///
    ///     Ok(())
    /// }
    /// # }
    /// ```
    ///
    /// Enact calls this method before the call's first statement in each transaction, starting with
    /// the statements of [`Tenant::membership`]. The earlier look-ups of the user and the tenant
    /// run without it. Enact calls it again for a nested call, and again when the outer call
    /// continues. Therefore set every value each time, and make each value last only for the
    /// transaction.
    ///
    /// Statements on `connection` bypass the [statement guard](Db#refused-and-failed-statements),
    /// which checks the SQL that actions send.
    ///
    /// # Errors
    ///
    /// An error fails the call.
    #[doc(alias = "row-level security")]
    #[doc(alias = "rls")]
    fn begin(
        &self,
        connection: &mut <Self::Db as sqlx::Database>::Connection,
        caller: &Caller<Self>,
        tenant: Option<&Self::Tenant>,
    ) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }

    /// Returns the language that `user` has chosen, if any. Enact prefers this language to those in
    /// the request's `Accept-Language` header.
    #[doc(alias = "language")]
    #[doc(alias = "i18n")]
    fn locale(user: &Self::User) -> Option<Locale> {
        None
    }
}
