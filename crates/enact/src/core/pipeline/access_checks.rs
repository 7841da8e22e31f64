//! Steps 1 to 5: whether this caller may run this action at all. A tool list is these steps alone.

use std::sync::{Arc, OnceLock};

use uuid::Uuid;

use super::not_found;
use crate::base::error::call_error::{CallError, ErrorCause, Rejection};
use crate::base::error::{AccessError, Error, Result};
use crate::base::translations::localizer::Localizer;
use crate::core::app::App;
use crate::core::caller::{Caller, CallerKind, NamedTenant};
use crate::core::catalog::CatalogEntry;
use crate::core::cx::{Cx, CxInner};
use crate::core::effect::EffectKind;
use crate::core::follow_up::{FollowUps, InheritedRights};
use crate::core::restrictions::{Binding, Restrictions};
use crate::core::runtime::{LogFields, Runtime, catch_panics};
use crate::core::surface::EntryPoint;
use crate::core::tenant::Tenant;
use crate::db::Access;
use crate::db::context::DbContext;
use crate::db::handle::Db;

/// One caller at one door. What it learns serves every action that the caller asks about.
pub(super) struct CallState<A: App> {
    pub(super) runtime: Arc<Runtime<A>>,
    pub(super) entry_point: EntryPoint,
    pub(super) caller: Arc<Caller<A>>,
    pub(super) restrictions: Restrictions,
    pub(super) localizer: Localizer,
    pub(super) request_id: Uuid,
    /// The step of the pipeline that the call has got to, for the log.
    pub(super) step: &'static str,
    /// Those that the handler which makes this call has declared.
    follow_ups: Option<FollowUps>,
    /// The outer `None` is "not asked yet", here and in `standings`.
    tenant: Option<Option<Arc<A::Tenant>>>,
    contexts: [Option<Option<Arc<CxInner<A>>>>; 4],
    context: Option<Arc<DbContext<A::Db>>>,
}

pub(super) struct Opened<'e, A: App>(&'e CatalogEntry<A>);
pub(super) struct Granted<'e, A: App>(&'e CatalogEntry<A>, Option<Arc<A::Tenant>>);
pub(super) struct Member<'e, A: App>(&'e CatalogEntry<A>, Cx<A>);
pub(super) struct Available<'e, A: App>(&'e CatalogEntry<A>, Cx<A>);
pub(super) struct Authorized<'e, A: App>(&'e CatalogEntry<A>, Cx<A>);

impl<A: App> CallState<A> {
    /// Must be made in the task that asks, where the bounds of any surrounding call are in force.
    pub(super) fn new(
        runtime: &Arc<Runtime<A>>,
        entry_point: EntryPoint,
        caller: Caller<A>,
    ) -> Self {
        Self::within(Restrictions::current(), runtime, entry_point, caller)
    }

    pub(super) fn within(
        outer: Restrictions,
        runtime: &Arc<Runtime<A>>,
        entry_point: EntryPoint,
        caller: Caller<A>,
    ) -> Self {
        caller.mark_grants_as_checked();
        let outer_effects = outer.effects;
        let mut restrictions = outer.and(Restrictions::of(&caller, &entry_point));
        // A handler that hands a call to a model, or to a caller with fewer grants, means that.
        let is_the_handlers_own =
            entry_point == EntryPoint::AppCode && restrictions.effects == outer_effects;
        let follow_ups = restrictions.follow_ups.take().filter(|_| is_the_handlers_own);
        let request_id = *restrictions
            .request_id
            .get_or_insert_with(|| caller.request_id.unwrap_or_else(Uuid::now_v7));
        restrictions.depth += 1;
        let localizer = runtime.translations.localizer(&caller.locales());
        let (tenant, contexts, context) = Default::default();
        Self {
            runtime: runtime.clone(),
            entry_point,
            caller: Arc::new(caller),
            restrictions,
            localizer,
            request_id,
            step: "exposure",
            follow_ups,
            tenant,
            contexts,
            context,
        }
    }

    /// Step 1: exposure, the switches, the toolset, and the rules for models and guests.
    pub(super) fn check_exposure<'e>(
        &mut self,
        entry: &'e CatalogEntry<A>,
    ) -> Result<Opened<'e, A>> {
        self.step = "exposure";
        let (Self { entry_point, caller, restrictions, .. }, inherited) =
            (&*self, self.inherited_rights(entry));
        if !entry.is_served(entry_point, caller.tenant.is_some(), self.runtime.catalog.switches) {
            return not_found(
                match entry.exposure.allows(entry_point, self.runtime.catalog.switches) {
                    false => "the action is not exposed on this surface",
                    true if entry.tenant_scoped => {
                        "the action needs a tenant, and the call names none"
                    }
                    true => "the action is account-level, and the call names a tenant",
                },
            );
        }

        let is_confirmed =
            entry_point.can_ask_user() || inherited.is_some_and(|inherited| inherited.confirmed);
        if restrictions.model_driven() && !entry.effect.is_for_models() && !is_confirmed {
            return self.needs_a_declaration(
                entry,
                "a model is driving the call, and no person has confirmed it",
                "`.follow_up::<T>()` on the action that makes the call, and give that action a card",
            );
        }

        if caller.user.is_none() && !entry.declaration.admits_guests {
            let is_declared = caller.kind == CallerKind::System && inherited.is_some();
            if caller.kind == CallerKind::Guest {
                return not_found("the caller is a guest, and the action does not admit guests");
            }
            if restrictions.model_driven() && !is_declared {
                return self.needs_a_declaration(
                    entry,
                    "a model is driving the call, and the call has no person",
                    "`.follow_up::<T>()` on the action that makes the call",
                );
            }
        }
        if caller.reads_only && entry.effect != EffectKind::Read {
            return Err(ErrorCause::Rejected(Rejection::Method).into());
        }
        Ok(Opened(entry))
    }

    /// Step 2: the grants in force include the effect, and any binding is to the call's tenant.
    pub(super) async fn grants_and_binding<'e>(
        &mut self,
        Opened(entry): Opened<'e, A>,
        db: &Db<A::Db>,
    ) -> Result<Granted<'e, A>> {
        self.step = "grants";
        if !self.restrictions.effects.has(entry.effect) && self.inherited_rights(entry).is_none() {
            return self.needs_a_declaration(
                entry,
                "the caller's grants do not include the action's effect",
                "`.follow_up::<T>()` on the action that makes the call",
            );
        }
        Ok(Granted(entry, self.within_the_binding(entry.tenant_scoped, db).await?))
    }

    /// Step 3: the person is in the tenant, or it admits guests. Only the System, acting as nobody, is
    /// not asked.
    pub(super) async fn membership<'e>(
        &mut self,
        Granted(entry, tenant): Granted<'e, A>,
        db: Db<A::Db>,
    ) -> Result<Member<'e, A>> {
        Ok(Member(entry, self.member(entry.effect, tenant, db).await?))
    }

    /// Steps 1 to 5.
    pub(super) async fn authorized<'e>(
        &mut self,
        entry: &'e CatalogEntry<A>,
        db: Db<A::Db>,
    ) -> Result<Authorized<'e, A>> {
        let opened = self.check_exposure(entry)?;
        let granted = self.grants_and_binding(opened, &db).await?;
        let member = self.membership(granted, db).await?;
        self.step = "available";
        let available = member.available().await?;
        self.step = "authorize";
        available.authorize().await
    }

    /// Takes the same steps once more, with the person and the tenant loaded afresh.
    pub(super) async fn authorized_again<'e>(
        &mut self,
        entry: &'e CatalogEntry<A>,
        db: Db<A::Db>,
    ) -> Result<Authorized<'e, A>> {
        let (mut caller, reader) = (Caller::clone(&self.caller), db.duplicate().read_only());
        if let Some(key) = caller.user().map(A::user_key) {
            let Some(user) = self.hook(&reader, self.runtime.app.find_user(&reader, key)).await?
            else {
                return not_found("the person no longer exists");
            };
            caller.user = Some(Arc::new(user));
        }
        caller.tenant = self.tenant.take().flatten().map(|it| NamedTenant::Key(it.key()));
        (self.caller, self.contexts) = (Arc::new(caller), Default::default());
        self.authorized(entry, reader).await
    }

    /// Steps 2 and 3 for no action, in whichever tenant the caller names.
    pub(super) async fn enter(&mut self, effect: EffectKind, db: Db<A::Db>) -> Result<Cx<A>> {
        self.step = "grants";
        if !self.restrictions.effects.has(effect) {
            return not_found("the caller's grants do not include the effect");
        }
        let tenant = self.within_the_binding(true, &db).await?;
        self.member(effect, tenant, db).await
    }

    /// What the action inherits, if the handler that calls it has declared it as a follow-up.
    pub(super) fn inherited_rights(&self, entry: &CatalogEntry<A>) -> Option<InheritedRights> {
        self.follow_ups.as_ref()?.inherited_rights(&entry.name)
    }

    /// Turns a call away. If a handler made it, that is probably a mistake in the app, and the log
    /// says how to allow it.
    fn needs_a_declaration<T>(
        &self,
        entry: &CatalogEntry<A>,
        reason: &'static str,
        fix: &str,
    ) -> Result<T> {
        if self.restrictions.depth > 1 && self.entry_point == EntryPoint::AppCode {
            let (name, effect) = (&entry.name, entry.effect);
            tracing::warn!(
                target: "enact",
                request_id = %self.request_id,
                "`{name}` ({effect}) was not run or queued, since {reason}. To allow it, say {fix}."
            );
        }
        not_found(reason)
    }

    async fn within_the_binding(
        &mut self,
        tenant_scoped: bool,
        db: &Db<A::Db>,
    ) -> Result<Option<Arc<A::Tenant>>> {
        self.step = "tenant";
        let tenant = self.find_tenant(db).await?;
        let within_binding = match (&self.restrictions.binding, &tenant) {
            (Binding::Unbound, _) => true,
            (Binding::To(bound), Some(tenant)) => {
                tenant_scoped && **bound == tenant.key().to_string()
            }
            (Binding::To(_), None) | (Binding::Nowhere, _) => false,
        };
        match within_binding {
            true => Ok(tenant),
            false => {
                not_found("the caller's grants are bound to a tenant, and the call is outside it")
            }
        }
    }

    async fn member(
        &mut self,
        effect: EffectKind,
        tenant: Option<Arc<A::Tenant>>,
        db: Db<A::Db>,
    ) -> Result<Cx<A>> {
        self.step = "membership";
        let asked = effect as usize;
        if self.contexts[asked].is_none() {
            // A hook that fails is not asked again for the rest of a list.
            self.contexts[asked] = Some(None);
            let context = self.context(tenant.clone());
            let db = db.duplicate().with_context(&context, Access::Read);
            let membership = match (&tenant, self.caller.user()) {
                (None, _) => None,
                (Some(_), None) if self.caller.kind == CallerKind::System => None,
                (Some(tenant), None) if self.caller.kind == CallerKind::Guest => {
                    let asking = tenant.admits_guests(&self.runtime.app, &db, effect);
                    if !self.hook(&db, asking).await? {
                        return not_found("the tenant does not admit guests");
                    }
                    None
                }
                (Some(_), None) => return not_found("the call is in a tenant, and has no person"),
                (Some(tenant), Some(user)) => {
                    let asking = tenant.membership(&self.runtime.app, &db, user, effect);
                    Some(self.hook(&db, asking).await?.ok_or_else(not_a_member)?)
                }
            };
            self.contexts[asked] = Some(Some(Arc::new(CxInner {
                runtime: self.runtime.clone(),
                caller: self.caller.clone(),
                restrictions: self.restrictions.clone(),
                localizer: self.localizer.clone(),
                request_id: self.request_id,
                tenant,
                membership,
                context,
                operation_id: OnceLock::new(),
                follow_ups: OnceLock::new(),
            })));
        }
        let inner = self.contexts[asked].clone().flatten().ok_or_else(not_a_member)?;
        Ok(Cx::new(inner, db))
    }

    /// Fails if the guard has refused a statement of the app's, even one whose error was swallowed.
    pub(super) fn check_no_refused_statement(&self) -> Result<()> {
        Ok(self.context.as_ref().map_or(Ok(()), |context| context.check_no_refused_statement())?)
    }

    /// The primary key of the person who makes the call, or for whom the system makes it.
    pub(super) fn actor(&self) -> Option<String> {
        self.caller.actor().or_else(|| self.caller.on_behalf_of.as_deref().map(str::to_owned))
    }

    /// The primary key of the tenant, once it has been found.
    pub(super) fn tenant_key(&self) -> Option<String> {
        Some(self.tenant.as_ref()?.as_ref()?.key().to_string())
    }

    pub(super) fn error(&self, stop: ErrorCause) -> CallError {
        CallError::new(stop, self.localizer.clone(), self.request_id)
    }

    /// What an error means for the caller. It logs why the call failed or was turned away.
    pub(super) fn to_call_error(&self, error: Error, entry: Option<&CatalogEntry<A>>) -> CallError {
        let reason = match error.downcast_ref::<CallError>() {
            Some(nested) => nested.reason().map(str::to_owned),
            None => error
                .downcast_ref::<AccessError>()
                .map(|it| format!("{}: {}", self.step, it.reason())),
        };
        let fields = LogFields {
            request_id: self.request_id,
            action: entry.map(|entry| &*entry.name),
            step: Some(self.step),
            tenant: self.tenant_key(),
            actor: self.actor(),
        };
        self.error(self.runtime.classify_error_in(error, &fields)).with_reason(reason)
    }

    async fn find_tenant(&mut self, db: &Db<A::Db>) -> Result<Option<Arc<A::Tenant>>> {
        let Some(named) = &self.caller.tenant else { return Ok(None) };
        if self.tenant.is_none() {
            self.tenant = Some(None);
            self.tenant = Some(self.hook(db, named.find(&self.runtime.app, db)).await?);
        }
        match self.tenant.clone().flatten() {
            None => not_found("there is no such tenant"),
            found => Ok(found),
        }
    }

    fn context(&mut self, tenant: Option<Arc<A::Tenant>>) -> Arc<DbContext<A::Db>> {
        let context = self.context.get_or_insert_with(|| {
            let call = (self.runtime.clone(), self.caller.clone(), tenant);
            Arc::new(DbContext::new(move |connection| {
                let (runtime, caller, tenant) = call.clone();
                Box::pin(catch_panics(async move {
                    runtime.app.begin(connection, &caller, tenant.as_deref()).await
                }))
            }))
        });
        context.clone()
    }

    fn hook<F: Future>(&self, db: &Db<A::Db>, hook: F) -> impl Future<Output = F::Output> {
        self.restrictions.clone().reading().scope(db.duplicate().scope(hook))
    }
}

impl<'e, A: App> Member<'e, A> {
    /// Step 4.
    pub(super) async fn available(self) -> Result<Available<'e, A>> {
        let Self(entry, cx) = self;
        let available = cx.scope(async { (entry.code.available)(&cx).await }).await?;
        if available { Ok(Available(entry, cx)) } else { not_found("`available` answered false") }
    }
}

impl<'e, A: App> Available<'e, A> {
    /// Step 5.
    pub(super) async fn authorize(self) -> Result<Authorized<'e, A>> {
        let Self(entry, cx) = self;
        cx.scope(async { (entry.code.authorize)(&cx).await }).await?;
        Ok(Authorized(entry, cx))
    }
}

impl<'e, A: App> Authorized<'e, A> {
    pub(super) fn into_parts(self) -> (&'e CatalogEntry<A>, Cx<A>) {
        (self.0, self.1)
    }
}

fn not_a_member() -> Error {
    Error::not_found_because("the person is not a member of the tenant, for this effect")
}
