//! [`MinimalApp`], a ready-made [`App`] for a program that has no table of users and no tenants.

use std::fmt;
use std::marker::PhantomData;

use super::app::App;
use super::tenant::NoTenant;
use crate::base::error::Result;
use crate::db::engine::Engine;
use crate::db::handle::Db;

/// An [`App`] in which a user is only a name, and there are no tenants. `E` is the database engine.
///
/// Use it for a prototype or an internal tool whose callers all use bearer tokens.
///
/// ```
/// use enact::prelude::*;
/// use enact::{Caller, MinimalApp};
///
/// type Tool = MinimalApp<sqlx::Sqlite>;
///
/// /// Say hello.
/// #[enact::action(expose_all, authorize = |cx| allow_if(cx.user().is_ok()))]
/// async fn greet(cx: &Cx<Tool>) -> Result<String> {
///     Ok(format!("Hello, {}.", cx.user()?))
/// }
///
/// # #[tokio::main] async fn main() -> enact::Result<()> {
/// # let directory = tempfile::tempdir()?; std::env::set_current_dir(&directory)?;
/// let database = Database::open("sqlite://tool.db")?;
/// let actions = Actions::builder(Tool::new(), database).add::<Greet>().build()?;
///
/// let ada = Caller::session("ada".to_owned());
/// assert_eq!(actions.run(ada, Greet).await?, "Hello, ada.");
/// # Ok(()) }
/// ```
///
/// Every name is a valid user, so a user has access until you revoke their tokens or the tokens
/// expire. No request has a session. When you need sessions, tenants, suspended users or shared
/// services, implement [`App`] for a type of your own.
#[doc(alias = "SimpleApp", alias = "DefaultApp")]
pub struct MinimalApp<E>(PhantomData<fn() -> E>);

impl<E: Engine> MinimalApp<E> {
    /// Creates the app.
    pub fn new() -> Self {
        Self(PhantomData)
    }
}

impl<E: Engine> App for MinimalApp<E> {
    type Db = E;
    type User = String;
    type UserKey = String;
    type Tenant = NoTenant;

    fn user_key(name: &String) -> String {
        name.clone()
    }

    async fn find_user(&self, _: &Db<E>, name: String) -> Result<Option<String>> {
        Ok(Some(name))
    }
}

impl<E: Engine> Default for MinimalApp<E> {
    fn default() -> Self {
        Self::new()
    }
}

impl<E> fmt::Debug for MinimalApp<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("MinimalApp")
    }
}
