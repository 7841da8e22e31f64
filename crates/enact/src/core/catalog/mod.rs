//! Every action of an app, with all that can be worked out at start-up.

pub(crate) mod exposure;
pub(crate) mod type_erased;

pub(crate) mod forbidden;
pub(crate) mod validation;

use std::any::TypeId;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use self::exposure::{Exposure, SurfaceSwitches};
use self::forbidden::ForbiddenKeys;
use self::type_erased::{ErasedAction, ModelInput, Translate};
use super::action::{Action, Encode};
use super::app::App;
use super::declare::{ActionHooks, Declaration, Declare};
use super::effect::{Effect, EffectKind};
use super::finding::{Finding, Severity};
use super::id::{self, RecordIds};
use super::surface::EntryPoint;
use super::tenant;
use crate::schema::input::InputSchema;
use crate::schema::output::OutputSchema;

pub(crate) struct Catalog<A: App> {
    by_name: BTreeMap<Arc<str>, Arc<CatalogEntry<A>>>,
    by_type: HashMap<TypeId, Arc<CatalogEntry<A>>>,
    pub(crate) switches: SurfaceSwitches,
    pub(crate) settings: CatalogSettings,
}

/// An action as it was added, before it is held against the rules.
pub(crate) struct ActionDraft<A: App> {
    type_id: TypeId,
    effect: EffectKind,
    declared: Declaration,
    model_input: Option<ModelInput<A>>,
    abilities: ActionHooks<A>,
    input: fn(&[String]) -> Result<InputSchema, String>,
    output: fn() -> OutputSchema,
    code: ErasedAction<A>,
}

pub(crate) struct CatalogEntry<A: App> {
    pub(crate) type_id: TypeId,
    pub(crate) name: Arc<str>,
    pub(crate) effect: EffectKind,
    pub(crate) tenant_scoped: bool,
    pub(crate) declaration: Declaration,
    pub(crate) touches: Arc<[String]>,
    /// The names of the actions that it has declared as follow-ups, in order.
    pub(crate) follow_ups: Arc<[String]>,
    /// The record types that models can name by id.
    pub(crate) offered_records: Vec<RecordIds>,
    pub(crate) exposure: Exposure,
    /// The paths on which the app has mounted it.
    pub(crate) mounts: Vec<String>,
    pub(crate) input: InputSchema,
    /// What models are offered, where that differs from `input`.
    for_models: Option<InputSchema>,
    pub(crate) translate: Option<Translate<A>>,
    pub(crate) output: OutputSchema,
    pub(crate) code: ErasedAction<A>,
    pub(crate) hooks: ActionHooks<A>,
}

/// What the app has said about all its actions at once.
pub(crate) struct CatalogSettings {
    /// Whether this build has a surface that serves the generated routes.
    pub(crate) serves_routes: bool,
    /// Whether this build has a surface that serves MCP.
    pub(crate) serves_mcp: bool,
    pub(crate) forbidden: ForbiddenKeys,
    /// Each path that the app has mounted an action on.
    pub(crate) mounts: Vec<(TypeId, String)>,
    /// The prefixes of the generated routes, for account-level and for tenant-scoped actions.
    pub(crate) prefixes: [String; 2],
}

impl CatalogSettings {
    pub(crate) fn new(forbidden: ForbiddenKeys) -> Self {
        Self {
            serves_routes: false,
            serves_mcp: false,
            forbidden,
            mounts: Vec::new(),
            prefixes: Default::default(),
        }
    }
}

impl<A: App> ActionDraft<A> {
    pub(crate) fn of<T: Action<A>>() -> Self {
        let (declared, model_input, abilities) = Declare::<A, T>::collect();
        Self {
            type_id: TypeId::of::<T>(),
            effect: T::Effect::KIND,
            declared,
            model_input,
            abilities,
            input: InputSchema::of::<T>,
            output: T::Output::schema,
            code: ErasedAction::of::<T>(),
        }
    }

    /// `names` has the name of each action in the app.
    fn finish(
        self,
        names: &HashMap<TypeId, String>,
        policy: &CatalogSettings,
        findings: &mut Vec<Finding>,
    ) -> Result<CatalogEntry<A>, String> {
        let Self { type_id, effect, declared, model_input, abilities, input, output, code } = self;
        let required = &declared.required_from_models;
        let (own, records) = id::watch(|| input(&[]));
        let (for_models, model_records): (_, Vec<RecordIds>) = id::watch(|| match &model_input {
            Some(model_input) => Some((model_input.schema)(required)),
            None => (!required.is_empty()).then(|| input(required)),
        });
        let mounts = policy.mounts.iter().filter(|(mounted, _)| *mounted == type_id);
        let follow_ups = declared.follow_ups.iter().map(|(type_id, type_name)| {
            names.get(type_id).cloned().ok_or_else(|| {
                format!("its follow-up `{type_name}` is not in the app. Add it with `.add::<{type_name}>()`.")
            })
        });
        let follow_ups = follow_ups.collect::<Result<BTreeSet<_>, _>>()?;
        let mut entry = CatalogEntry {
            follow_ups: follow_ups.into_iter().collect(),
            offered_records: Vec::new(),
            type_id,
            name: declared.name.as_str().into(),
            effect,
            tenant_scoped: tenant::parameter::<A>().is_some() && !declared.account_level,
            touches: declared.touches.as_slice().into(),
            declaration: declared,
            exposure: Exposure::CLOSED,
            mounts: mounts.map(|(_, path)| path.clone()).collect(),
            input: own?,
            for_models: for_models.transpose()?,
            translate: model_input.map(|model_input| model_input.translate),
            output: output(),
            code,
            hooks: abilities,
        };
        entry.exposure = validation::review(&entry, &records, &model_records, policy, findings);
        entry.offered_records = if entry.for_models.is_some() { model_records } else { records };
        Ok(entry)
    }
}

impl<A: App> CatalogEntry<A> {
    /// The schema that a model is offered, and that its arguments are cut to.
    pub(crate) fn model_schema(&self) -> &InputSchema {
        self.for_models.as_ref().unwrap_or(&self.input)
    }

    /// The schema that a caller at this door is offered.
    pub(crate) fn schema_at(&self, entry_point: &EntryPoint) -> &InputSchema {
        if entry_point.is_for_models() { self.model_schema() } else { &self.input }
    }

    /// Whether it is exposed at this door, to a caller who is in a tenant or in none.
    pub(crate) fn is_served(
        &self,
        entry_point: &EntryPoint,
        in_a_tenant: bool,
        switches: SurfaceSwitches,
    ) -> bool {
        let at_its_path = match entry_point {
            EntryPoint::GeneratedRoute | EntryPoint::Mcp => self.tenant_scoped == in_a_tenant,
            EntryPoint::AppCode | EntryPoint::Agent { .. } => !self.tenant_scoped || in_a_tenant,
        };
        at_its_path && self.exposure.allows(entry_point, switches)
    }

    /// Whether the handler runs inside the call's transaction.
    pub(crate) fn runs_in_transaction(&self) -> bool {
        self.effect != EffectKind::External && !self.declaration.without_transaction
    }
}

impl<A: App> Catalog<A> {
    /// The catalog of the actions that can be built, and everything that is wrong with any.
    pub(crate) fn new(
        drafts: Vec<ActionDraft<A>>,
        settings: CatalogSettings,
        mut switches: SurfaceSwitches,
    ) -> (Self, Vec<Finding>) {
        switches.routes &= settings.serves_routes;
        switches.mcp &= settings.serves_mcp;

        let mut catalog =
            Self { by_name: BTreeMap::new(), by_type: HashMap::new(), switches, settings };
        let mut findings = Vec::new();
        for (type_id, path) in &catalog.settings.mounts {
            if !drafts.iter().any(|draft| draft.type_id == *type_id) {
                let text = format!(
                    "The action mounted on `{path}` is not in the app. Add it with `.add::<T>()`."
                );
                findings.push(Finding::new(Severity::Fatal, text));
            }
        }
        let names = drafts.iter().map(|it| (it.type_id, it.declared.name.clone())).collect();
        for draft in drafts {
            let name = draft.declared.name.clone();
            let mistake = match draft.finish(&names, &catalog.settings, &mut findings) {
                Ok(entry) if catalog.by_name.contains_key(&entry.name) => {
                    "two actions have this name. Add each once, or give one another with `.name(…)`.".to_owned()
                }
                Ok(entry) => {
                    let entry = Arc::new(entry);
                    catalog.by_type.insert(entry.type_id, entry.clone());
                    catalog.by_name.insert(entry.name.clone(), entry);
                    continue;
                }
                Err(mistake) => mistake,
            };
            findings.push(Finding::for_action(&name, Severity::Fatal, &mistake));
        }
        findings.extend(validation::toolsets(&catalog));
        findings.extend(validation::follow_ups(&catalog));
        (catalog, findings)
    }

    pub(crate) fn named(&self, name: &str) -> Option<&Arc<CatalogEntry<A>>> {
        self.by_name.get(name)
    }

    pub(crate) fn of_type(&self, type_id: TypeId) -> Option<&Arc<CatalogEntry<A>>> {
        self.by_type.get(&type_id)
    }

    /// The name of each toolset that an action is declared in, whether or not the action can be
    /// exposed there. A name can come more than once.
    pub(crate) fn declared_toolsets(&self) -> impl Iterator<Item = &str> {
        self.entries().flat_map(|entry| {
            let named = entry.declaration.toolsets.iter().map(String::as_str);
            named.chain(entry.declaration.expose_all.then_some("default"))
        })
    }

    /// Every action, by name.
    pub(crate) fn entries(&self) -> impl Iterator<Item = &Arc<CatalogEntry<A>>> {
        self.by_name.values()
    }
}
