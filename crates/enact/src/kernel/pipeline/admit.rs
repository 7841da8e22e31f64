//! Steps 1 to 5: whether this caller may run this action at all. A tool list is these steps alone.

use std::sync::{Arc, OnceLock};

use uuid::Uuid;

use super::not_found;
use crate::kernel::app::App;
use crate::kernel::bounds::{Binding, Bounds};
use crate::kernel::caller::{Caller, CallerKind};
use crate::kernel::catalog::Entry;
use crate::kernel::cx::{Cx, Standing};
use crate::kernel::effect::EffectKind;
use crate::kernel::runtime::{Runtime, contained};
use crate::kernel::surface::Door;
use crate::kernel::tenant::Tenant;
use crate::storage::Access;
use crate::storage::behalf::Behalf;
use crate::storage::db::Db;
use crate::words::call_error::{CallError, Rejection, Stop};
use crate::words::error::Result;
use crate::words::lines::Voice;

/// One caller at one door. What it learns serves every action that the caller asks about.
pub(super) struct Visit<A: App> {
    pub(super) runtime: Arc<Runtime<A>>,
    pub(super) door: Door,
    pub(super) caller: Arc<Caller<A>>,
    pub(super) bounds: Bounds,
    pub(super) voice: Voice,
    pub(super) request_id: Uuid,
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
        let mut bounds = Bounds::in_force().and(Bounds::of(&caller, &door));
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
            tenant,
            standings,
            behalf,
        }
    }

    /// Step 1: exposure, the switches, the toolset, and the rules for models and guests.
    pub(super) fn door<'e>(&self, entry: &'e Entry<A>) -> Result<Opened<'e, A>> {
        let Self { door, caller, bounds, .. } = self;
        let served = entry.is_served(door, caller.tenant.is_some(), self.runtime.catalog.switches);
        let beyond_models =
            bounds.model_driven() && !entry.effect.is_for_models() && !door.can_pause();
        let stranger =
            caller.user.is_none() && (caller.kind == CallerKind::Guest || bounds.model_driven());
        if !served || beyond_models || (stranger && !entry.declared.admits_guests) {
            return not_found();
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
        Ok(Granted(entry, self.granted(entry.effect, entry.tenant_scoped, db).await?))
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
        let granted = self.grants_and_binding(self.door(entry)?, &db).await?;
        self.membership(granted, db).await?.available().await?.authorize().await
    }

    /// Steps 2 and 3 for no action, in whichever tenant the caller names.
    pub(super) async fn enter(&mut self, effect: EffectKind, db: Db<A::Db>) -> Result<Cx<A>> {
        let tenant = self.granted(effect, true, &db).await?;
        self.member(effect, tenant, db).await
    }

    async fn granted(
        &mut self,
        effect: EffectKind,
        tenant_scoped: bool,
        db: &Db<A::Db>,
    ) -> Result<Option<Arc<A::Tenant>>> {
        if !self.bounds.effects.has(effect) {
            return not_found();
        }
        let tenant = self.find_tenant(db).await?;
        let within_binding = match (&self.bounds.binding, &tenant) {
            (Binding::Unbound, _) => true,
            (Binding::To(bound), Some(tenant)) => {
                tenant_scoped && **bound == tenant.key().to_string()
            }
            (Binding::To(_), None) | (Binding::Nowhere, _) => false,
        };
        if within_binding { Ok(tenant) } else { not_found() }
    }

    async fn member(
        &mut self,
        effect: EffectKind,
        tenant: Option<Arc<A::Tenant>>,
        db: Db<A::Db>,
    ) -> Result<Cx<A>> {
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
                    if self.hook(&db, asking).await? { None } else { return not_found() }
                }
                (Some(_), None) => return not_found(),
                (Some(tenant), Some(user)) => {
                    let asking = tenant.membership(&self.runtime.app, &db, user, effect);
                    Some(self.hook(&db, asking).await?.ok_or(Stop::NotFound)?)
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
            })));
        }
        let standing = self.standings[asked].clone().flatten().ok_or(Stop::NotFound)?;
        Ok(Cx::new(standing, db))
    }

    /// Fails if the guard has refused a statement of the app's, even one whose error was swallowed.
    pub(super) fn blameless(&self) -> Result<()> {
        Ok(self.behalf.as_ref().map_or(Ok(()), |behalf| behalf.blameless())?)
    }

    /// The person's primary key.
    pub(super) fn actor(&self) -> Option<String> {
        self.caller.actor()
    }

    /// The primary key of the tenant, once it has been found.
    pub(super) fn tenant_key(&self) -> Option<String> {
        Some(self.tenant.as_ref()?.as_ref()?.key().to_string())
    }

    pub(super) fn error(&self, stop: Stop) -> CallError {
        CallError::new(stop, self.voice.clone(), self.request_id)
    }

    async fn find_tenant(&mut self, db: &Db<A::Db>) -> Result<Option<Arc<A::Tenant>>> {
        let Some(named) = &self.caller.tenant else { return Ok(None) };
        if self.tenant.is_none() {
            self.tenant = Some(None);
            self.tenant = Some(self.hook(db, named.find(&self.runtime.app, db)).await?);
        }
        self.tenant.clone().flatten().map_or_else(not_found, |tenant| Ok(Some(tenant)))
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
        if available { Ok(Available(entry, cx)) } else { not_found() }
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
