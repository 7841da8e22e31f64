//! Steps 1 to 5: whether this caller may run this action at all. A tool list is these steps alone.

use std::sync::{Arc, OnceLock};

use uuid::Uuid;

use super::not_found;
use crate::base::error::call_error::{CallError, Rejection, Stop};
use crate::base::error::{Error, Result, Verdict};
use crate::base::translations::localizer::Voice;
use crate::core::app::App;
use crate::core::caller::{Caller, CallerKind, NamedTenant};
use crate::core::catalog::Entry;
use crate::core::cx::{Cx, Standing};
use crate::core::effect::EffectKind;
use crate::core::follow_up::{Cover, FollowUps};
use crate::core::restrictions::{Binding, Bounds};
use crate::core::runtime::{LogFields, Runtime, contained};
use crate::core::surface::Door;
use crate::core::tenant::Tenant;
use crate::db::Access;
use crate::db::context::Behalf;
use crate::db::handle::Db;

/// One caller at one door. What it learns serves every action that the caller asks about.
pub(super) struct Visit<A: App> {
    pub(super) runtime: Arc<Runtime<A>>,
    pub(super) door: Door,
    pub(super) caller: Arc<Caller<A>>,
    pub(super) bounds: Bounds,
    pub(super) voice: Voice,
    pub(super) request_id: Uuid,
    /// The step of the pipeline that the call has got to, for the log.
    pub(super) step: &'static str,
    /// Those that the handler which makes this call has declared.
    follow_ups: Option<FollowUps>,
    /// The outer `None` is "not asked yet", here and in `standings`.
    tenant: Option<Option<Arc<A::Tenant>>>,
    standings: [Option<Option<Arc<Standing<A>>>>; 4],
    behalf: Option<Arc<Behalf<A::Db>>>,
}

pub(super) struct Opened<'e, A: App>(&'e Entry<A>);
pub(super) struct Granted<'e, A: App>(&'e Entry<A>, Option<Arc<A::Tenant>>);
pub(super) struct Member<'e, A: App>(&'e Entry<A>, Cx<A>);
pub(super) struct Available<'e, A: App>(&'e Entry<A>, Cx<A>);
pub(super) struct Authorized<'e, A: App>(&'e Entry<A>, Cx<A>);

impl<A: App> Visit<A> {
    /// Must be made in the task that asks, where the bounds of any surrounding call are in force.
    pub(super) fn new(runtime: &Arc<Runtime<A>>, door: Door, caller: Caller<A>) -> Self {
        Self::within(Bounds::in_force(), runtime, door, caller)
    }

    pub(super) fn within(
        outer: Bounds,
        runtime: &Arc<Runtime<A>>,
        door: Door,
        caller: Caller<A>,
    ) -> Self {
        caller.mark_grants_as_checked();
        let outer_effects = outer.effects;
        let mut bounds = outer.and(Bounds::of(&caller, &door));
        // A handler that hands a call to a model, or to a caller with fewer grants, means that.
        let is_the_handlers_own = door == Door::Own && bounds.effects == outer_effects;
        let follow_ups = bounds.follow_ups.take().filter(|_| is_the_handlers_own);
        let request_id = *bounds
            .request_id
            .get_or_insert_with(|| caller.request_id.unwrap_or_else(Uuid::now_v7));
        bounds.depth += 1;
        let voice = runtime.lines.voice(&caller.locales());
        let (tenant, standings, behalf) = Default::default();
        Self {
            runtime: runtime.clone(),
            door,
            caller: Arc::new(caller),
            bounds,
            voice,
            request_id,
            step: "exposure",
            follow_ups,
            tenant,
            standings,
            behalf,
        }
    }

    /// Step 1: exposure, the switches, the toolset, and the rules for models and guests.
    pub(super) fn door<'e>(&mut self, entry: &'e Entry<A>) -> Result<Opened<'e, A>> {
        self.step = "exposure";
        let (Self { door, caller, bounds, .. }, cover) = (&*self, self.cover_of(entry));
        if !entry.is_served(door, caller.tenant.is_some(), self.runtime.catalog.switches) {
            return not_found(match entry.exposure.opens(door, self.runtime.catalog.switches) {
                false => "the action is not exposed on this surface",
                true if entry.tenant_scoped => "the action needs a tenant, and the call names none",
                true => "the action is account-level, and the call names a tenant",
            });
        }

        let is_confirmed = door.can_pause() || cover.is_some_and(|cover| cover.confirmed);
        if bounds.model_driven() && !entry.effect.is_for_models() && !is_confirmed {
            return self.needs_a_declaration(
                entry,
                "a model is driving the call, and no person has confirmed it",
                "`.follow_up::<T>()` on the action that makes the call, and give that action a card",
            );
        }

        if caller.user.is_none() && !entry.declared.admits_guests {
            let is_declared = caller.kind == CallerKind::System && cover.is_some();
            if caller.kind == CallerKind::Guest {
                return not_found("the caller is a guest, and the action does not admit guests");
            }
            if bounds.model_driven() && !is_declared {
                return self.needs_a_declaration(
                    entry,
                    "a model is driving the call, and the call has no person",
                    "`.follow_up::<T>()` on the action that makes the call",
                );
            }
        }
        if caller.reads_only && entry.effect != EffectKind::Read {
            return Err(Stop::Rejected(Rejection::Method).into());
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
        if !self.bounds.effects.has(entry.effect) && self.cover_of(entry).is_none() {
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
        entry: &'e Entry<A>,
        db: Db<A::Db>,
    ) -> Result<Authorized<'e, A>> {
        let opened = self.door(entry)?;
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
        entry: &'e Entry<A>,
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
        (self.caller, self.standings) = (Arc::new(caller), Default::default());
        self.authorized(entry, reader).await
    }

    /// Steps 2 and 3 for no action, in whichever tenant the caller names.
    pub(super) async fn enter(&mut self, effect: EffectKind, db: Db<A::Db>) -> Result<Cx<A>> {
        self.step = "grants";
        if !self.bounds.effects.has(effect) {
            return not_found("the caller's grants do not include the effect");
        }
        let tenant = self.within_the_binding(true, &db).await?;
        self.member(effect, tenant, db).await
    }

    /// What the action inherits, if the handler that calls it has declared it as a follow-up.
    pub(super) fn cover_of(&self, entry: &Entry<A>) -> Option<Cover> {
        self.follow_ups.as_ref()?.cover_of(&entry.name)
    }

    /// Turns a call away. If a handler made it, that is probably a mistake in the app, and the log
    /// says how to allow it.
    fn needs_a_declaration<T>(
        &self,
        entry: &Entry<A>,
        reason: &'static str,
        fix: &str,
    ) -> Result<T> {
        if self.bounds.depth > 1 && self.door == Door::Own {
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
        let within_binding = match (&self.bounds.binding, &tenant) {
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
        if self.standings[asked].is_none() {
            // A hook that fails is not asked again for the rest of a list.
            self.standings[asked] = Some(None);
            let behalf = self.behalf(tenant.clone());
            let db = db.duplicate().on_behalf(&behalf, Access::Read);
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
            self.standings[asked] = Some(Some(Arc::new(Standing {
                runtime: self.runtime.clone(),
                caller: self.caller.clone(),
                bounds: self.bounds.clone(),
                voice: self.voice.clone(),
                request_id: self.request_id,
                tenant,
                membership,
                behalf,
                operation_id: OnceLock::new(),
                follow_ups: OnceLock::new(),
            })));
        }
        let standing = self.standings[asked].clone().flatten().ok_or_else(not_a_member)?;
        Ok(Cx::new(standing, db))
    }

    /// Fails if the guard has refused a statement of the app's, even one whose error was swallowed.
    pub(super) fn blameless(&self) -> Result<()> {
        Ok(self.behalf.as_ref().map_or(Ok(()), |behalf| behalf.blameless())?)
    }

    /// The primary key of the person who makes the call, or for whom the system makes it.
    pub(super) fn actor(&self) -> Option<String> {
        self.caller.actor().or_else(|| self.caller.on_behalf_of.as_deref().map(str::to_owned))
    }

    /// The primary key of the tenant, once it has been found.
    pub(super) fn tenant_key(&self) -> Option<String> {
        Some(self.tenant.as_ref()?.as_ref()?.key().to_string())
    }

    pub(super) fn error(&self, stop: Stop) -> CallError {
        CallError::new(stop, self.voice.clone(), self.request_id)
    }

    /// What an error means for the caller. It logs why the call failed or was turned away.
    pub(super) fn judge(&self, error: Error, entry: Option<&Entry<A>>) -> CallError {
        let reason = match error.downcast_ref::<CallError>() {
            Some(nested) => nested.reason().map(str::to_owned),
            None => {
                error.downcast_ref::<Verdict>().map(|it| format!("{}: {}", self.step, it.reason()))
            }
        };
        let fields = LogFields {
            request_id: self.request_id,
            action: entry.map(|entry| &*entry.name),
            step: Some(self.step),
            tenant: self.tenant_key(),
            actor: self.actor(),
        };
        self.error(self.runtime.judge_in(error, &fields)).with_reason(reason)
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

    fn behalf(&mut self, tenant: Option<Arc<A::Tenant>>) -> Arc<Behalf<A::Db>> {
        let behalf = self.behalf.get_or_insert_with(|| {
            let call = (self.runtime.clone(), self.caller.clone(), tenant);
            Arc::new(Behalf::new(move |connection| {
                let (runtime, caller, tenant) = call.clone();
                Box::pin(contained(async move {
                    runtime.app.begin(connection, &caller, tenant.as_deref()).await
                }))
            }))
        });
        behalf.clone()
    }

    fn hook<F: Future>(&self, db: &Db<A::Db>, hook: F) -> impl Future<Output = F::Output> {
        self.bounds.clone().reading().around(db.duplicate().enclose(hook))
    }
}

impl<'e, A: App> Member<'e, A> {
    /// Step 4.
    pub(super) async fn available(self) -> Result<Available<'e, A>> {
        let Self(entry, cx) = self;
        let available = cx.around(async { (entry.code.available)(&cx).await }).await?;
        if available { Ok(Available(entry, cx)) } else { not_found("`available` answered false") }
    }
}

impl<'e, A: App> Available<'e, A> {
    /// Step 5.
    pub(super) async fn authorize(self) -> Result<Authorized<'e, A>> {
        let Self(entry, cx) = self;
        cx.around(async { (entry.code.authorize)(&cx).await }).await?;
        Ok(Authorized(entry, cx))
    }
}

impl<'e, A: App> Authorized<'e, A> {
    pub(super) fn into_parts(self) -> (&'e Entry<A>, Cx<A>) {
        (self.0, self.1)
    }
}

fn not_a_member() -> Error {
    Error::not_found_because("the person is not a member of the tenant, for this effect")
}
