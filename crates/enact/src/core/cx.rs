//! [`Cx`], the context that an action's checks and handler receive.

use std::any::{Any, TypeId};
use std::collections::HashSet;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use chrono::{DateTime, Utc};
use sea_query::{Asterisk, ExprTrait, LockType, Order, SelectStatement};
use serde::Serialize;
use sqlx::FromRow;
use tokio::task::JoinHandle;
use tracing::Instrument;
use uuid::Uuid;

use super::action::Action;
use super::app::App;
use super::caller::{Caller, CallerKind, NamedTenant};
use super::effect::{Effect, EffectKind, External, Read, RunsIn, Write, Writes};
use super::follow_up::FollowUps;
use super::found_rows::FoundRows;
use super::id::{Id, Record, out_of_scope};
use super::journal::Journal;
use super::pipeline;
use super::restrictions::Restrictions;
use super::runtime::Runtime;
use super::surface::Surface;
use super::tenant::{Membership, Tenant};
use super::tokens::Tokens;
use crate::base::error::call_error::CallError;
use crate::base::error::{Error, Result};
use crate::base::limits::Limits;
use crate::base::task::{spawn, spawn_tracked};
use crate::base::translations::locale::Locale;
use crate::base::translations::localizer::Localizer;
use crate::base::translations::sentence::Sentence;
use crate::db::Access;
use crate::db::context::DbContext;
use crate::db::handle::Db;
use crate::db::key::Sealed;
use crate::db::side_effects::SideEffects;
use crate::db::source::{Source, Viewer};
use crate::db::time_limit::TimeLimit;
use crate::db::transaction::Transaction;

/// The sqlx connection type of the app's database.
type Connection<A> = <<A as App>::Db as sqlx::Database>::Connection;
/// The sqlx row type of the app's database.
type Row<A> = <<A as App>::Db as sqlx::Database>::Row;

/// The context of one call, which gives an action its caller, its tenant and the database.
///
/// ```
/// # use example_notes::*;
/// use enact::Caller;
/// use enact::prelude::*;
///
/// /// Add a note that says who joined, and return the number of notes.
/// #[derive(serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
/// struct Join {}
///
/// impl Action<Notes> for Join {
///     type Effect = Write;
///     type Output = i64;
///
///     async fn authorize(cx: &Cx<Notes>) -> Result<()> {
///         allow_if(cx.user()?.verified)
///     }
///
///     async fn handle(self, cx: &Cx<Notes, Write>) -> Result<i64> {
///         // Run another action as the same caller, in the same transaction.
///         let text = format!("User {} joined", cx.user()?.id);
///         cx.run(AddNote { text }).await?;
///
///         count_notes(cx).await
///     }
/// }
///
/// // This function only reads, so it accepts the context of any action.
/// async fn count_notes(cx: &Cx<Notes>) -> Result<i64> {
///     Ok(sqlx::query_scalar("select count(*) from notes").fetch_one(cx.db()).await?)
/// }
///
/// # #[tokio::main] async fn main() -> enact::Result<()> {
/// # let app = start_with(|builder| builder.add::<Join>()).await; let actions = app.actions();
/// assert_eq!(actions.run(Caller::session(USER), Join {}).await?, 1);
/// # Ok(()) }
/// ```
///
/// The type parameter `E` is the action's [`Effect`], which decides what the context allows.
/// `Cx<MyApp>` is read-only. It is the context of a Read's handler, and of the checks of every
/// action.
///
/// The context of any other effect dereferences to `Cx<MyApp>`. A function of yours that only reads
/// should therefore take `&Cx<MyApp>`, and a function that writes should take
/// `&Cx<MyApp, impl Writes>`.
#[doc(alias = "context")]
#[doc(alias = "ctx")]
pub struct Cx<A: App, E: Effect = Read> {
    inner: Arc<CxInner<A>>,
    db: Db<A::Db>,
    /// The read-only context to which this one dereferences. It is created on first use.
    read_only_context: OnceLock<Box<Cx<A>>>,
    effect: PhantomData<E>,
}

/// The state that all contexts of one call share. The exposure check, the grant check and the
/// membership check establish it.
pub(crate) struct CxInner<A: App> {
    pub(crate) runtime: Arc<Runtime<A>>,
    pub(crate) caller: Arc<Caller<A>>,
    pub(crate) restrictions: Restrictions,
    pub(crate) localizer: Localizer,
    pub(crate) request_id: Uuid,
    pub(crate) tenant: Option<Arc<A::Tenant>>,
    pub(crate) membership: Option<Membership<A>>,
    /// The database context, which runs [`App::begin`] in each transaction that the call uses.
    pub(crate) context: Arc<DbContext<A::Db>>,
    /// The value of [`Cx::operation_id`].
    pub(crate) operation_id: OnceLock<Uuid>,
    /// The action's declared follow-up actions. This is set when the handler starts.
    pub(crate) follow_ups: OnceLock<FollowUps>,
    /// What a feature has loaded for the handler, such as the steps that earlier attempts finished.
    pub(crate) handler_state: OnceLock<Box<dyn Any + Send + Sync>>,
    /// What the id look-up has found.
    pub(crate) found_rows: OnceLock<FoundRows<A::Db>>,
}

impl<A: App, E: Effect> Cx<A, E> {
    /// Returns your [`App`] value, which is where you keep services such as a mail client.
    #[doc(alias = "state")]
    pub fn app(&self) -> &A {
        &self.inner.runtime.app
    }

    /// Returns the call's database handle, which is an executor for ordinary sqlx queries.
    ///
    /// Enact does not add conditions to a query that you write, so restrict the query to the
    /// caller's tenant yourself. [`Builder::protect`](crate::Builder::protect) makes the database
    /// catch a query that forgets to.
    #[doc(alias = "database")]
    #[doc(alias = "executor")]
    pub fn db(&self) -> &Db<A::Db> {
        &self.db
    }

    /// Returns the user who is making the call.
    ///
    /// # Errors
    ///
    /// Returns a "denied" error if the caller has no user, as with an anonymous caller or
    /// [`Caller::system`]. If the user is optional, use `cx.caller().user()`.
    #[doc(alias = "current_user")]
    pub fn user(&self) -> Result<&A::User> {
        let missing = || Error::denied_because("`cx.user()` was asked, and the call has no person");
        self.caller().user().ok_or_else(missing)
    }

    /// Returns the tenant in which the call runs.
    ///
    /// # Errors
    ///
    /// Fails if the app has no tenants, or if the action is
    /// [account-level](crate::Declare::account_level) and its caller names no tenant. Enact treats
    /// this error as an unexpected failure.
    pub fn tenant(&self) -> Result<&A::Tenant> {
        let missing = || Error::other("`cx.tenant()` was asked in a call that is in no tenant");
        self.inner.tenant.as_deref().ok_or_else(missing)
    }

    /// Returns the user's membership of the tenant, such as their role. This is the value that
    /// [`Tenant::membership`] returned.
    ///
    /// # Errors
    ///
    /// Returns a "denied" error if the call has no user or no tenant.
    #[doc(alias = "role")]
    pub fn membership(&self) -> Result<&Membership<A>> {
        let missing =
            || Error::denied_because("`cx.membership()` was asked, and the caller is not a member");
        self.inner.membership.as_ref().ok_or_else(missing)
    }

    /// Returns the caller, from which you can read how they were authenticated, their grants and
    /// their authentication metadata.
    pub fn caller(&self) -> &Caller<A> {
        &self.inner.caller
    }

    /// Returns the [`Surface`] of this call's [`Caller`], such as HTTP or MCP.
    ///
    /// A nested call from [`run`](Self::run) keeps the outer call's surface. One from
    /// [`run_as`](Self::run_as) has the surface of the caller that you pass, so use
    /// [`is_model_driven`](Self::is_model_driven) to find out whether a model is behind a call.
    pub fn surface(&self) -> Surface {
        self.caller().surface
    }

    /// Returns whether a model made this call, or any call in which this one is nested.
    pub fn is_model_driven(&self) -> bool {
        self.inner.restrictions.model_driven()
    }

    /// Returns the id that a request shares with all its nested calls.
    #[doc(alias = "correlation id")]
    pub fn request_id(&self) -> Uuid {
        self.inner.request_id
    }

    /// Returns the current time from the app's clock. Unlike `Utc::now`, this clock can be moved in
    /// tests.
    pub fn now(&self) -> DateTime<Utc> {
        self.inner.runtime.clock.now()
    }

    /// Returns the language in which Enact responds to this call.
    pub fn locale(&self) -> Locale {
        self.inner.localizer.locale()
    }

    /// Translates a message into the [language of this call](Self::locale).
    #[doc(alias = "translate")]
    #[doc(alias = "localize")]
    #[doc(alias = "i18n")]
    pub fn say(&self, sentence: &Sentence) -> String {
        self.inner.localizer.translate(sentence)
    }

    /// Returns the store of bearer tokens. Its queries run in this call's transaction, if the call
    /// has one.
    pub fn tokens(&self) -> Tokens<A> {
        Tokens::new(&self.inner.runtime, self.db.duplicate())
    }

    /// Returns a query over the journal, Enact's audit trail, that covers only this call's tenant.
    ///
    /// If the call is in no tenant, the query covers only the user's own entries.
    ///
    /// # Errors
    ///
    /// Returns a "denied" error if the call has neither a tenant nor a user.
    #[doc(alias = "audit log")]
    pub fn journal(&self) -> Result<Journal<A>> {
        let journal = Journal::new(self.db.duplicate());
        Ok(match &self.inner.tenant {
            Some(tenant) => journal.in_tenant(tenant.key()),
            None => journal.by_user(A::user_key(self.user()?)),
        })
    }

    /// Lends the call's sqlx connection to `work`, so that a Read can use existing code which takes
    /// a connection.
    ///
    /// Statements on this connection bypass the statement guard, which normally rejects SQL that
    /// writes in a Read. The database still keeps the transaction read-only, and Enact rolls all of
    /// it back, provided that `work` does not end the transaction itself.
    ///
    /// As in [`with_connection`](Self::with_connection), `work` has the call's only connection, so
    /// it must not wait for a query on [`db`](Self::db) or for a nested call.
    ///
    /// # Errors
    ///
    /// Returns the error of `work`. It also fails if `work` ends the transaction, or if the
    /// database fails.
    pub async fn with_unguarded_connection<T>(
        &self,
        work: impl AsyncFnOnce(&mut Connection<A>) -> Result<T>,
    ) -> Result<T> {
        self.db
            .duplicate()
            .with_context(&self.inner.context, Access::Read)
            .with_connection(work)
            .await
    }

    /// Loads the row that has this id, if the row is in the [scope](Record::source) that the caller
    /// may use.
    ///
    /// [`Id`] has an example. If the id is in the call's input, this
    /// [may need no query](crate::Database::reuse_found_rows).
    ///
    /// # Errors
    ///
    /// Returns a "not found" error if the row does not exist or is out of scope. It also fails if
    /// the query fails or the row cannot be decoded as a `T`.
    #[doc(alias = "find")]
    #[doc(alias = "fetch")]
    pub async fn load<T: Record + for<'r> FromRow<'r, Row<A>>>(&self, id: &Id<T>) -> Result<T> {
        let found = self.inner.found_rows.get();
        match found.and_then(|found| found.get(&self.db, TypeId::of::<T>(), &id.to_string())) {
            Some(row) => Ok(T::from_row(row)?),
            None => self.fetch_record(self.select_by_id(id)).await,
        }
    }

    /// Loads the rows that have these ids, if all of them are in the [scope](Record::source) that
    /// the caller may use.
    ///
    /// The rows are sorted by primary key. An id that is repeated in `ids` gives only one row.
    ///
    /// # Errors
    ///
    /// Returns a "not found" error if any of the rows does not exist or is out of scope. It also
    /// fails if the query fails or a row cannot be decoded as a `T`.
    pub async fn load_all<T: Record + for<'r> FromRow<'r, Row<A>>>(
        &self,
        ids: &[Id<T>],
    ) -> Result<Vec<T>> {
        let source = T::source();
        let keys = ids.iter().map(Id::key).collect::<HashSet<_>>();

        let has_a_listed_key =
            source.column(source.key_column).is_in(keys.iter().map(|key| key.to_value()));
        let mut select = self.rows_in_scope(&source);
        select.column(Asterisk).and_where(has_a_listed_key).order_by(source.key_column, Order::Asc);

        let rows = self.db.rows(&select).await?;
        if rows.len() < keys.len() {
            return Err(out_of_scope(source.table));
        }

        Ok(rows.iter().map(T::from_row).collect::<Result<_, _>>()?)
    }

    /// Runs another action as the same caller, and returns its output. This is a nested call.
    ///
    /// The nested call goes through the whole pipeline of checks, and joins this call's
    /// transaction, if there is one. If the nested call does not complete, Enact rolls back only
    /// the nested call's changes.
    ///
    /// Await the future to its end. If you drop the future of a nested call that writes before it
    /// has finished, this call fails.
    ///
    /// # Errors
    ///
    /// Fails if a check rejects the nested call, if its handler returns an error or panics, if it
    /// runs out of time, or if the database fails. It also fails if `T` was not
    /// [added](crate::Builder::add) to the app, if calls are nested more than 32 deep, or if `T`
    /// runs without a transaction while this call holds one.
    ///
    /// If you propagate the error with `?`, this call ends in the same way as the nested call.
    #[doc(alias = "nested call")]
    #[doc(alias = "invoke")]
    pub async fn run<T>(&self, action: T) -> Result<T::Output, CallError>
    where
        T: Action<A, Effect: RunsIn<E>> + Serialize,
    {
        self.run_as(self.same_caller(), action).await
    }

    /// Runs another action like [`run`](Self::run), but as a different caller.
    ///
    /// The nested call is limited by this call's grants and tenant binding, as well as by those of
    /// `caller`. If a model drives this call, the nested call is model-driven too.
    ///
    /// # Errors
    ///
    /// Fails in the same cases as [`run`](Self::run).
    pub async fn run_as<T>(&self, caller: Caller<A>, action: T) -> Result<T::Output, CallError>
    where
        T: Action<A, Effect: RunsIn<E>> + Serialize,
    {
        let call = pipeline::run_typed(&self.inner.runtime, caller, action, None);
        self.scope_with_db(self.db.innermost(), call).await
    }

    /// Starts a Tokio task that keeps this call's caller and restrictions, such as the grants of
    /// the caller's token. A plain `tokio::spawn` would lose both.
    ///
    /// The task runs outside this call's transaction, so its changes are not rolled back if the
    /// call fails. The task has no time limit, but each of its SQL statements is limited to
    /// [`Limits::job_time`]. A server that is shutting down waits for the task for up to
    /// [`Limits::shutdown_time`].
    ///
    /// While Enact [previews](crate::Declare::preview_changes) a call, the task is not started, and
    /// its handle reports that it was cancelled.
    #[doc(alias = "background")]
    pub fn spawn<F>(&self, task: impl FnOnce(Self) -> F) -> JoinHandle<F::Output>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        let runtime = &self.inner.runtime;
        if self.restrictions().is_preview {
            // No rollback could take the task's work back.
            let never_started = spawn(std::future::pending());
            never_started.abort();
            return never_started;
        }

        let access = self.restrictions().access();
        if access == Access::Write {
            self.db.note_side_effect(SideEffects::of_spawned_task());
        }
        let db = Db::autocommit(&runtime.database, access);

        let task = task(self.with_db(db));
        let task = TimeLimit::EachStatement(runtime.limits.job_time).scope(task);
        spawn_tracked(&runtime.tasks, self.restrictions().scope(task).in_current_span())
    }

    /// Creates a context on `db`, which is restricted to reading if `E` is [`Read`].
    pub(crate) fn new(inner: Arc<CxInner<A>>, db: Db<A::Db>) -> Self {
        let access = if E::KIND == EffectKind::Read { Access::Read } else { Access::Write };
        let db = db.with_context(&inner.context, access);
        Self { inner, db, read_only_context: OnceLock::new(), effect: PhantomData }
    }

    /// Returns a context for the same call that has another database handle and the effect `Other`.
    pub(crate) fn with_db<Other: Effect>(&self, db: Db<A::Db>) -> Cx<A, Other> {
        Cx::new(self.inner.clone(), db)
    }

    /// Returns a copy of the caller that carries this call's loaded tenant, so that a nested call
    /// cannot resolve the tenant's name to a different tenant.
    pub(crate) fn same_caller(&self) -> Caller<A> {
        let mut caller = self.caller().clone();
        caller.tenant = self.inner.tenant.clone().map(NamedTenant::Found);
        caller
    }

    /// Returns the tenant's primary key as text, which is how Enact's tables store it.
    pub(crate) fn tenant_key(&self) -> Option<String> {
        self.inner.tenant.as_ref().map(|tenant| tenant.key().to_string())
    }

    pub(crate) fn runtime(&self) -> &Arc<Runtime<A>> {
        &self.inner.runtime
    }

    /// Combines this call's restrictions with those of the code that is running now.
    ///
    /// The follow-up actions are always this context's own. Otherwise a handler's follow-ups would
    /// pass to the tools of a model that the handler prompts.
    pub(crate) fn current_restrictions(&self) -> Restrictions {
        let follow_ups = self.inner.follow_ups.get().cloned();
        Restrictions { follow_ups, ..self.inner.restrictions.clone().and(Restrictions::current()) }
    }

    pub(crate) fn localizer(&self) -> &Localizer {
        &self.inner.localizer
    }

    /// Returns whether the grants in force include writing, and this call is not nested in a Read.
    pub(crate) fn may_write(&self) -> bool {
        self.inner.restrictions.permissions.allow_every(EffectKind::Write)
            && !self.inner.restrictions.reading
    }

    pub(crate) fn limits(&self) -> &Limits {
        &self.inner.runtime.limits
    }

    /// Sets the operation id, unless the call already has one.
    pub(crate) fn set_operation_id(&self, id: Uuid) {
        self.inner.operation_id.get_or_init(|| id);
    }

    /// Offers the rows of the id look-up to [`load`](Self::load).
    pub(crate) fn set_found_rows(&self, rows: FoundRows<A::Db>) {
        self.inner.found_rows.get_or_init(|| rows);
    }

    /// Returns the place in which a feature keeps its state for this call's handler.
    pub(crate) fn handler_state(&self) -> &OnceLock<Box<dyn Any + Send + Sync>> {
        &self.inner.handler_state
    }

    /// Sets the handler's follow-up actions, unless they are already set.
    pub(crate) fn set_follow_ups(&self, follow_ups: FollowUps) {
        self.inner.follow_ups.get_or_init(|| follow_ups);
    }

    /// Runs the app's code so that every call which the code makes is nested in this call, even one
    /// that does not go through this context.
    pub(crate) fn scope<F: Future>(&self, code: F) -> impl Future<Output = F::Output> {
        self.scope_with_db(self.db.duplicate(), code)
    }

    /// Returns a `SELECT`, with no columns yet, of the rows of `source` that this caller may use.
    pub(crate) fn rows_in_scope(&self, source: &Source) -> SelectStatement {
        let viewer = match (self.caller().user(), self.caller().kind) {
            (Some(user), _) => Viewer::User(A::user_key(user).to_value()),
            (None, CallerKind::System) => Viewer::System,
            (None, CallerKind::Guest) => Viewer::Guest,
            (None, _) => Viewer::NoUser,
        };
        let tenant_key = self.inner.tenant.as_ref().map(|tenant| tenant.key().to_value());

        source.select(tenant_key, viewer)
    }

    /// Runs `code` with this call's restrictions in force, and with `db` as the handle whose
    /// transaction nested calls join.
    fn scope_with_db<F: Future>(
        &self,
        db: Db<A::Db>,
        code: F,
    ) -> impl Future<Output = F::Output> + use<F, A, E> {
        self.restrictions().scope(db.scope(code))
    }

    /// Returns the restrictions for code that runs with this context. A Read's context also forbids
    /// writing.
    fn restrictions(&self) -> Restrictions {
        let restrictions = self.current_restrictions();
        if E::KIND == EffectKind::Read { restrictions.reading() } else { restrictions }
    }

    /// Returns a query for the row that has this id, which finds nothing if the row is out of
    /// scope.
    fn select_by_id<T: Record>(&self, id: &Id<T>) -> SelectStatement {
        let source = T::source();
        let has_the_key = source.column(source.key_column).eq(id.key().to_value());
        self.rows_in_scope(&source).column(Asterisk).and_where(has_the_key).take()
    }

    /// Decodes the first row of `select`, or returns a "not found" error if there is no row.
    async fn fetch_record<T>(&self, select: SelectStatement) -> Result<T>
    where
        T: Record + for<'r> FromRow<'r, Row<A>>,
    {
        let row = self.db.row(&select).await?;
        let row = row.ok_or_else(|| out_of_scope(T::source().table))?;

        Ok(T::from_row(&row)?)
    }
}

impl<A: App, E: Writes> Cx<A, E> {
    /// Loads a row like [`load`](Self::load), and locks it so that no other transaction can change
    /// the row until this transaction ends.
    ///
    /// In a handler that runs without a transaction, such as that of an External action, the lock
    /// ends at once unless you call this inside [`transaction`](Self::transaction).
    ///
    /// # Errors
    ///
    /// Fails in the same cases as [`load`](Self::load).
    #[doc(alias = "for update")]
    pub async fn load_locked<T: Record + for<'r> FromRow<'r, Row<A>>>(
        &self,
        id: &Id<T>,
    ) -> Result<T> {
        self.fetch_record(self.select_by_id(id).lock(LockType::Update).take()).await
    }

    /// Runs `work` atomically: Enact commits its changes if it returns `Ok`, and rolls them back if
    /// it returns an error.
    ///
    /// If the call holds no transaction, as in an External action, `work` runs in a short
    /// transaction of its own. Otherwise it runs in a savepoint, so the call can continue after an
    /// error in `work`.
    ///
    /// ```
    /// # use example_notes::*;
    /// # use enact::prelude::*;
    /// # #[derive(serde::Deserialize, serde::Serialize, schemars::JsonSchema)] struct Archive {}
    /// # impl Action<Notes> for Archive {
    /// # type Effect = External; type Output = ();
    /// # async fn authorize(_: &Cx<Notes>) -> Result<()> { Ok(()) }
    /// async fn handle(self, cx: &Cx<Notes, External>) -> Result<()> {
    ///     // Either both statements take effect, or neither does.
    ///     cx.transaction(async |cx| {
    ///         sqlx::query("delete from notes").execute(cx.db()).await?;
    ///         sqlx::query("insert into notes (text) values ('Archived')").execute(cx.db()).await?;
    ///         Ok(())
    ///     })
    ///     .await
    /// }
    /// # }
    /// # #[tokio::main] async fn main() -> enact::Result<()> {
    /// # let app = start_with(|builder| builder.add::<Archive>()).await; let actions = app.actions();
    /// # actions.run(enact::Caller::system(), Archive {}).await?;
    /// # assert_eq!(actions.run(enact::Caller::system(), CountNotes {}).await?, 1);
    /// # Ok(()) }
    /// ```
    ///
    /// The future holds the call's connection until it ends, so the call's other statements wait
    /// for it. Poll the future to its end. If it is left unfinished, for example in a `buffered`
    /// stream, those statements time out.
    ///
    /// # Errors
    ///
    /// Returns the error of `work`. It also fails if the transaction or the savepoint cannot be
    /// started or committed.
    #[doc(alias = "savepoint")]
    #[doc(alias = "atomic")]
    pub async fn transaction<T, F>(&self, work: impl FnOnce(Cx<A, Write>) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let database = &self.inner.runtime.database;
        let enclosing = self.db.enclosing();
        let access = self.restrictions().access();
        let transaction = Transaction::within(enclosing.as_ref(), database, access).await?;

        let outcome = self
            .scope_with_db(transaction.db(), async { work(self.with_db(transaction.db())).await })
            .await;

        transaction.commit_or_roll_back(outcome).await
    }

    /// Lends the call's sqlx connection to `work`, so that you can use existing code which takes a
    /// connection.
    ///
    /// ```
    /// # use example_notes::*;
    /// # use enact::prelude::*;
    /// async fn delete_notes(connection: &mut sqlx::SqliteConnection) -> sqlx::Result<()> {
    ///     sqlx::query("delete from notes").execute(connection).await?;
    ///     Ok(())
    /// }
    ///
    /// # #[derive(serde::Deserialize, serde::Serialize, schemars::JsonSchema)] struct Clear {}
    /// # impl Action<Notes> for Clear {
    /// # type Effect = Write; type Output = ();
    /// # async fn authorize(_: &Cx<Notes>) -> Result<()> { Ok(()) }
    /// async fn handle(self, cx: &Cx<Notes, Write>) -> Result<()> {
    ///     cx.with_connection(async |connection| Ok(delete_notes(connection).await?)).await
    /// }
    /// # }
    /// # #[tokio::main] async fn main() -> enact::Result<()> {
    /// # let app = start_with(|builder| builder.add::<Clear>()).await; let actions = app.actions();
    /// # actions.run(enact::Caller::session(USER), AddNote { text: "Tea".into() }).await?;
    /// # actions.run(enact::Caller::system(), Clear {}).await?;
    /// # assert_eq!(actions.run(enact::Caller::system(), CountNotes {}).await?, 0);
    /// # Ok(()) }
    /// ```
    ///
    /// `work` runs atomically, as it would in [`transaction`](Self::transaction), and it may call
    /// `begin` to create savepoints of its own. Until `work` returns, it has the call's only
    /// connection, so it must not wait for a query on [`db`](Self::db) or for a nested call.
    ///
    /// # Errors
    ///
    /// Returns the error of `work`, after rolling back its changes. It also fails if the database
    /// fails. If `work` ends the transaction, the whole call fails.
    pub async fn with_connection<T>(
        &self,
        work: impl AsyncFnOnce(&mut Connection<A>) -> Result<T>,
    ) -> Result<T> {
        self.db.with_connection(work).await
    }
}

impl<A: App> Cx<A, External> {
    /// Returns an id for this operation, which you can send to an outside service so that the
    /// service can ignore a duplicate request.
    ///
    /// If an attempt has an unknown outcome and the action is
    /// [`safe_to_retry`](crate::Declare::safe_to_retry), a retry with the same idempotency key gets
    /// the same id. Any other call gets a new id, including a retry after the handler returned a
    /// [`Refusal`](crate::Refusal). The journal records the id.
    #[doc(alias = "idempotency")]
    pub fn operation_id(&self) -> Uuid {
        *self.inner.operation_id.get_or_init(Uuid::now_v7)
    }
}

impl<A: App, E: Writes> Deref for Cx<A, E> {
    type Target = Cx<A>;

    fn deref(&self) -> &Cx<A> {
        self.read_only_context.get_or_init(|| Box::new(self.with_db(self.db.duplicate())))
    }
}

impl<A: App, E: Effect> fmt::Debug for Cx<A, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cx")
            .field("effect", &E::KIND)
            .field("caller", self.caller())
            .field("request_id", &self.request_id())
            .finish_non_exhaustive()
    }
}
