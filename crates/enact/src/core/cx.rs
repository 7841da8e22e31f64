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
use crate::base::translations::locale::Locale;
use crate::base::translations::localizer::Localizer;
use crate::base::translations::sentence::Sentence;
use crate::db::Access;
use crate::db::context::DbContext;
use crate::db::handle::Db;
use crate::db::key::Sealed;
use crate::db::source::{Source, Viewer};
use crate::db::time_limit::TimeLimit;
use crate::db::transaction::Transaction;

type Connection<A> = <<A as App>::Db as sqlx::Database>::Connection;
type Row<A> = <<A as App>::Db as sqlx::Database>::Row;

/// The context of one call: who is calling, in which tenant, and the database.
///
/// `Cx<MyApp>` is the context of a Read and of every check. The context of any other effect
/// dereferences to it, so a function that only reads takes `&Cx<MyApp>`, and one that writes takes
/// `&Cx<MyApp, impl Writes>`.
pub struct Cx<A: App, E: Effect = Read> {
    inner: Arc<CxInner<A>>,
    db: Db<A::Db>,
    for_reading: OnceLock<Box<Cx<A>>>,
    effect: PhantomData<E>,
}

/// What steps 1 to 3 established.
pub(crate) struct CxInner<A: App> {
    pub(crate) runtime: Arc<Runtime<A>>,
    pub(crate) caller: Arc<Caller<A>>,
    pub(crate) restrictions: Restrictions,
    pub(crate) localizer: Localizer,
    pub(crate) request_id: Uuid,
    pub(crate) tenant: Option<Arc<A::Tenant>>,
    pub(crate) membership: Option<Membership<A>>,
    pub(crate) context: Arc<DbContext<A::Db>>,
    pub(crate) operation_id: OnceLock<Uuid>,
    /// Set as the handler starts.
    pub(crate) follow_ups: OnceLock<FollowUps>,
}

impl<A: App, E: Effect> Cx<A, E> {
    /// The app's own value.
    pub fn app(&self) -> &A {
        &self.inner.runtime.app
    }

    /// The database, for plain sqlx queries. A query that you write is yours to scope.
    pub fn db(&self) -> &Db<A::Db> {
        &self.db
    }

    /// The person. Without one, the call is denied.
    pub fn user(&self) -> Result<&A::User> {
        let missing = || Error::denied_because("`cx.user()` was asked, and the call has no person");
        self.caller().user().ok_or_else(missing)
    }

    /// The tenant. An account-level call may have none, and then this fails.
    pub fn tenant(&self) -> Result<&A::Tenant> {
        let missing = || Error::other("`cx.tenant()` was asked in a call that is in no tenant");
        self.inner.tenant.as_deref().ok_or_else(missing)
    }

    /// What the person is in the tenant. Without a person or a tenant, the call is denied.
    pub fn membership(&self) -> Result<&Membership<A>> {
        let missing =
            || Error::denied_because("`cx.membership()` was asked, and the caller is not a member");
        self.inner.membership.as_ref().ok_or_else(missing)
    }

    /// The caller: their kind, grants and facts.
    pub fn caller(&self) -> &Caller<A> {
        &self.inner.caller
    }

    /// Where the call arrived.
    pub fn surface(&self) -> Surface {
        self.caller().surface
    }

    /// Whether a model made this call, or one around it.
    pub fn is_model_driven(&self) -> bool {
        self.inner.restrictions.model_driven()
    }

    /// The id that a request and all its nested calls share.
    pub fn request_id(&self) -> Uuid {
        self.inner.request_id
    }

    /// The time, which tests can move.
    pub fn now(&self) -> DateTime<Utc> {
        self.inner.runtime.clock.now()
    }

    /// The language that the call is answered in.
    pub fn locale(&self) -> Locale {
        self.inner.localizer.locale()
    }

    /// A sentence in that language.
    pub fn say(&self, sentence: &Sentence) -> String {
        self.inner.localizer.translate(sentence)
    }

    /// The token store, within this call's transaction.
    pub fn tokens(&self) -> Tokens<A> {
        Tokens::new(&self.inner.runtime, self.db.duplicate())
    }

    /// The journal of this call's tenant. A call in no tenant gets the person's own entries, and
    /// without a person it is denied.
    pub fn journal(&self) -> Result<Journal<A>> {
        let journal = Journal::new(self.db.duplicate());
        Ok(match &self.inner.tenant {
            Some(tenant) => journal.in_tenant(tenant.key()),
            None => journal.by_user(A::user_key(self.user()?)),
        })
    }

    /// Lends the call's connection to a Read's existing code that takes one.
    ///
    /// Its statements do not pass the guard. The engine still holds the transaction read-only, and
    /// all of it is rolled back, so long as that code does not end it. What
    /// [`with_connection`](Self::with_connection) says holds here too.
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

    /// The row with this id, through the record's scope. If there is none, the call is not found.
    pub async fn load<T: Record + for<'r> FromRow<'r, Row<A>>>(&self, id: &Id<T>) -> Result<T> {
        self.first(self.select_by_id(id)).await
    }

    /// The rows with these ids, each once and in the order of their keys. If any is out of the
    /// record's scope, the call is not found.
    pub async fn load_all<T: Record + for<'r> FromRow<'r, Row<A>>>(
        &self,
        ids: &[Id<T>],
    ) -> Result<Vec<T>> {
        let (source, keys) = (T::source(), ids.iter().map(Id::key).collect::<HashSet<_>>());
        let named = source.column(source.key_column).is_in(keys.iter().map(|key| key.to_value()));
        let mut select = self.rows_in_scope(&source);
        select.column(Asterisk).and_where(named).order_by(source.key_column, Order::Asc);
        let rows = self.db.rows(&select).await?;
        if rows.len() < keys.len() {
            return Err(out_of_scope(source.table));
        }
        Ok(rows.iter().map(T::from_row).collect::<Result<_, _>>()?)
    }

    /// Runs another action as the same caller, through the whole pipeline.
    ///
    /// It joins this call's transaction, and if it does not complete, only its own part is undone.
    /// With `?`, this call ends as that one did. Dropping the future of a nested write before its
    /// end fails this call.
    pub async fn run<T>(&self, action: T) -> Result<T::Output, CallError>
    where
        T: Action<A, Effect: RunsIn<E>> + Serialize,
    {
        self.run_as(self.same_caller(), action).await
    }

    /// Runs another action as another caller, who is held to this call's limits as well.
    pub async fn run_as<T>(&self, caller: Caller<A>, action: T) -> Result<T::Output, CallError>
    where
        T: Action<A, Effect: RunsIn<E>> + Serialize,
    {
        let call = pipeline::run_typed(&self.inner.runtime, caller, action, None);
        self.enter(self.db.innermost(), call).await
    }

    /// Starts a task that keeps this call's caller and limits, which a bare `tokio::spawn` would
    /// leave behind.
    ///
    /// The task is outside this call's transaction, and is not undone with it. It has no time limit,
    /// though each of its statements has [that of a job](Limits::job_time). A server that shuts down
    /// waits for it [for a while](Limits::shutdown_time).
    pub fn spawn<F>(&self, task: impl FnOnce(Self) -> F) -> JoinHandle<F::Output>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        let runtime = &self.inner.runtime;
        let task =
            task(self.with_db(Db::autocommit(&runtime.database, self.restrictions().access())));
        let task = TimeLimit::EachStatement(runtime.limits.job_time).scope(task);
        runtime.tasks.spawn(self.restrictions().scope(task).in_current_span())
    }

    pub(crate) fn new(inner: Arc<CxInner<A>>, db: Db<A::Db>) -> Self {
        let access = if E::KIND == EffectKind::Read { Access::Read } else { Access::Write };
        let db = db.with_context(&inner.context, access);
        Self { inner, db, for_reading: OnceLock::new(), effect: PhantomData }
    }

    pub(crate) fn with_db<Other: Effect>(&self, db: Db<A::Db>) -> Cx<A, Other> {
        Cx::new(self.inner.clone(), db)
    }

    /// The caller, in the very tenant that was found for this call.
    pub(crate) fn same_caller(&self) -> Caller<A> {
        let mut caller = self.caller().clone();
        caller.tenant = self.inner.tenant.clone().map(NamedTenant::Found);
        caller
    }

    /// The tenant's primary key, as Enact's tables keep it.
    pub(crate) fn tenant_key(&self) -> Option<String> {
        self.inner.tenant.as_ref().map(|tenant| tenant.key().to_string())
    }

    pub(crate) fn runtime(&self) -> &Arc<Runtime<A>> {
        &self.inner.runtime
    }

    /// This call's limits, and those of the code that is running now. Follow-ups are only ever its own,
    /// so a handler's do not reach the tools of a model that it prompts.
    pub(crate) fn current_restrictions(&self) -> Restrictions {
        let follow_ups = self.inner.follow_ups.get().cloned();
        Restrictions { follow_ups, ..self.inner.restrictions.clone().and(Restrictions::current()) }
    }

    pub(crate) fn localizer(&self) -> &Localizer {
        &self.inner.localizer
    }

    /// Whether the grants in force include writing, and no Read is around this call.
    pub(crate) fn may_write(&self) -> bool {
        self.inner.restrictions.effects.has(EffectKind::Write) && !self.inner.restrictions.reading
    }

    pub(crate) fn limits(&self) -> &Limits {
        &self.inner.runtime.limits
    }

    pub(crate) fn set_operation_id(&self, id: Uuid) {
        self.inner.operation_id.get_or_init(|| id);
    }

    pub(crate) fn set_follow_ups(&self, follow_ups: FollowUps) {
        self.inner.follow_ups.get_or_init(|| follow_ups);
    }

    /// Runs the app's code so that every call it makes, by any means, is nested in this one.
    pub(crate) fn scope<F: Future>(&self, code: F) -> impl Future<Output = F::Output> {
        self.enter(self.db.duplicate(), code)
    }

    pub(crate) fn rows_in_scope(&self, source: &Source) -> SelectStatement {
        let viewer = match (self.caller().user(), self.caller().kind) {
            (Some(user), _) => Viewer::User(A::user_key(user).to_value()),
            (None, CallerKind::System) => Viewer::System,
            (None, CallerKind::Guest) => Viewer::Guest,
            (None, _) => Viewer::Nobody,
        };
        source.select(self.inner.tenant.as_ref().map(|tenant| tenant.key().to_value()), viewer)
    }

    fn enter<F: Future>(
        &self,
        db: Db<A::Db>,
        code: F,
    ) -> impl Future<Output = F::Output> + use<F, A, E> {
        self.restrictions().scope(db.scope(code))
    }

    fn restrictions(&self) -> Restrictions {
        let restrictions = self.current_restrictions();
        if E::KIND == EffectKind::Read { restrictions.reading() } else { restrictions }
    }

    fn select_by_id<T: Record>(&self, id: &Id<T>) -> SelectStatement {
        let source = T::source();
        let is_the_row = source.column(source.key_column).eq(id.key().to_value());
        self.rows_in_scope(&source).column(Asterisk).and_where(is_the_row).take()
    }

    async fn first<T>(&self, select: SelectStatement) -> Result<T>
    where
        T: Record + for<'r> FromRow<'r, Row<A>>,
    {
        let row = self.db.row(&select).await?;
        Ok(T::from_row(&row.ok_or_else(|| out_of_scope(T::source().table))?)?)
    }
}

impl<A: App, E: Writes> Cx<A, E> {
    /// Like [`load`](Self::load), and no one else can change the row until the transaction ends.
    pub async fn load_locked<T: Record + for<'r> FromRow<'r, Row<A>>>(
        &self,
        id: &Id<T>,
    ) -> Result<T> {
        self.first(self.select_by_id(id).lock(LockType::Update).take()).await
    }

    /// Runs `work` as all or nothing: in a short transaction where the call holds none, and
    /// otherwise in a savepoint, so that the call can go on after an error in it.
    ///
    /// It holds the connection until it ends, so other statements of the call wait for it. Poll it
    /// to its end: left half done in a `buffered` stream, it makes them time out.
    ///
    /// ```
    /// # mod notes { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/notes.rs")); } use notes::*;
    /// # async fn send(cx: &enact::Cx<Notes, enact::External>) -> enact::Result<()> {
    /// cx.transaction(async |cx| {
    ///     sqlx::query("update invoices set sent = true").execute(cx.db()).await?;
    ///     sqlx::query("delete from reminders").execute(cx.db()).await?;
    ///     Ok(())
    /// })
    /// .await
    /// # }
    /// ```
    pub async fn transaction<T, F>(&self, work: impl FnOnce(Cx<A, Write>) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let database = &self.inner.runtime.database;
        let (enclosing, access) = (self.db.enclosing(), self.restrictions().access());
        let transaction = Transaction::within(enclosing.as_ref(), database, access).await?;
        let outcome = self
            .enter(transaction.db(), async { work(self.with_db(transaction.db())).await })
            .await;
        transaction.commit_or_roll_back(outcome).await
    }

    /// Lends the call's connection to existing code that takes one.
    ///
    /// The code runs as if in [`transaction`](Self::transaction), and may `begin` savepoints of its
    /// own. If it ends the transaction, the call fails. Until it returns, it has the only
    /// connection, so it must not wait for [`db`](Self::db) or a nested call.
    ///
    /// ```
    /// # mod notes { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/notes.rs")); } use notes::*;
    /// async fn archive(connection: &mut sqlx::SqliteConnection) -> sqlx::Result<()> {
    ///     sqlx::query("update notes set archived = true").execute(connection).await.map(drop)
    /// }
    ///
    /// # async fn handle(cx: &enact::Cx<Notes, enact::Write>) -> enact::Result<()> {
    /// cx.with_connection(async |connection| Ok(archive(connection).await?)).await
    /// # }
    /// ```
    pub async fn with_connection<T>(
        &self,
        work: impl AsyncFnOnce(&mut Connection<A>) -> Result<T>,
    ) -> Result<T> {
        self.db.with_connection(work).await
    }
}

impl<A: App> Cx<A, External> {
    /// An id to give the outside service, so that it can drop a second request for the same thing.
    ///
    /// Every attempt under one idempotency key has the same one, and the journal records it.
    pub fn operation_id(&self) -> Uuid {
        *self.inner.operation_id.get_or_init(Uuid::now_v7)
    }
}

impl<A: App, E: Writes> Deref for Cx<A, E> {
    type Target = Cx<A>;

    fn deref(&self) -> &Cx<A> {
        self.for_reading.get_or_init(|| Box::new(self.with_db(self.db.duplicate())))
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
