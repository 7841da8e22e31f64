//! The catalog, which holds every action of an app with all that Enact can work out about it at
//! start-up, such as its schemas and its exposure.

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
use super::found_rows::LoadedRecords;
use super::id::{self, RecordIds};
use super::scopes::Scopes;
use super::surface::EntryPoint;
use super::tenant;
use crate::db::group_commit::Pace;
use crate::schema::input::InputSchema;
use crate::schema::output::OutputSchema;
use crate::schema::{UnknownKeys, paging};

/// All the actions of an app, which can be looked up by name or by Rust type.
pub(crate) struct Catalog<A: App> {
    by_name: BTreeMap<Arc<str>, Arc<CatalogEntry<A>>>,
    by_type: HashMap<TypeId, Arc<CatalogEntry<A>>>,
    pub(crate) switches: SurfaceSwitches,
    pub(crate) settings: CatalogSettings,
}

/// An action that has been added to the builder, and has not been validated yet.
pub(crate) struct ActionDraft<A: App> {
    type_id: TypeId,
    effect: EffectKind,
    declaration: Declaration,
    model_input: Option<ModelInput<A>>,
    hooks: ActionHooks<A>,
    /// Builds the input schema. The argument lists extra fields to mark as required.
    input: fn(&[String]) -> Result<InputSchema, String>,
    output: fn() -> OutputSchema,
    code: ErasedAction<A>,
}

/// One validated action, with everything that the pipeline and the surfaces need to serve it.
pub(crate) struct CatalogEntry<A: App> {
    pub(crate) type_id: TypeId,
    pub(crate) name: Arc<str>,
    pub(crate) effect: EffectKind,
    /// Whether the action runs in a tenant. It does if the app has tenants and the action is not
    /// account-level.
    pub(crate) tenant_scoped: bool,
    pub(crate) declaration: Declaration,
    /// The change feed keys that the action invalidates.
    pub(crate) touches: Arc<[String]>,
    /// The names of the action's declared follow-up actions, sorted.
    pub(crate) follow_ups: Arc<[String]>,
    /// The record types that a model can name by typed id.
    pub(crate) offered_records: Vec<RecordIds>,
    pub(crate) exposure: Exposure,
    /// The paths of the action's custom routes.
    pub(crate) mounts: Vec<String>,
    /// Whether the action rejects unknown keys on every route, and not only on its REST routes.
    rejects_unknown_keys: bool,
    pub(crate) input: InputSchema,
    /// The schema that models are offered, if it differs from `input`.
    for_models: Option<InputSchema>,
    /// Deserializes the separate input type for models, if the action has one.
    pub(crate) translate: Option<Translate<A>>,
    pub(crate) output: OutputSchema,
    pub(crate) code: ErasedAction<A>,
    pub(crate) hooks: ActionHooks<A>,
    /// Whether the action's write transactions have been quick on this node.
    pub(crate) pace: Arc<Pace>,
    /// The record types whose rows the action has loaded right after their id look-up.
    pub(crate) loaded_records: Arc<LoadedRecords>,
}

/// The app-wide settings that affect how every action is validated.
pub(crate) struct CatalogSettings {
    /// Whether this build has a surface that serves the generated routes.
    pub(crate) serves_routes: bool,
    /// Whether this build has a surface that serves MCP.
    pub(crate) serves_mcp: bool,
    /// Whether something other than an action's declaration needs approval requests.
    pub(crate) uses_approvals: bool,
    pub(crate) forbidden: ForbiddenKeys,
    pub(crate) scopes: Scopes,
    /// Whether actions reject unknown keys, unless they declare otherwise.
    pub(crate) rejects_unknown_keys: bool,
    /// The action type and the path of each custom route.
    pub(crate) mounts: Vec<(TypeId, String)>,
    /// The path prefixes of the generated routes: first for account-level actions, and then for
    /// tenant-scoped actions.
    pub(crate) prefixes: [String; 2],
}

impl CatalogSettings {
    pub(crate) fn new(forbidden: ForbiddenKeys) -> Self {
        Self {
            serves_routes: false,
            serves_mcp: false,
            uses_approvals: false,
            forbidden,
            scopes: Scopes::default(),
            rejects_unknown_keys: false,
            mounts: Vec::new(),
            prefixes: Default::default(),
        }
    }
}

impl<A: App> ActionDraft<A> {
    /// Collects the declaration and the code of the action `T`.
    pub(crate) fn of<T: Action<A>>() -> Self {
        let (declaration, model_input, hooks) = Declare::<A, T>::collect();
        Self {
            type_id: TypeId::of::<T>(),
            effect: T::Effect::KIND,
            declaration,
            model_input,
            hooks,
            input: InputSchema::of::<T>,
            output: T::Output::schema,
            code: ErasedAction::of::<T>(),
        }
    }

    /// Builds the action's schemas, validates the action, and adds any problems to `findings`.
    /// Returns an error if the entry cannot be built at all.
    ///
    /// `names` contains the name of every action in the app.
    fn finish(
        self,
        names: &HashMap<TypeId, String>,
        settings: &CatalogSettings,
        findings: &mut Vec<Finding>,
    ) -> Result<CatalogEntry<A>, String> {
        let Self { type_id, effect, declaration, model_input, hooks, input, output, code } = self;

        // Building a schema also reveals which record types it names by typed id.
        let required = &declaration.required_from_models;
        let (own_schema, records) = id::collect_ids(|| input(&[]));
        let (for_models, model_records): (_, Vec<RecordIds>) =
            id::collect_ids(|| match &model_input {
                Some(model_input) => Some((model_input.schema)(required)),
                None => (!required.is_empty()).then(|| input(required)),
            });

        let mut own_schema = own_schema?;
        if let Some(description) = &declaration.description {
            own_schema.description =
                Some(description.trim().to_owned()).filter(|it| !it.is_empty());
        }

        let mounts = settings.mounts.iter().filter(|(mounted, _)| *mounted == type_id);
        let mounts = mounts.map(|(_, path)| path.clone()).collect();

        let follow_ups = declaration.follow_ups.iter().map(|(type_id, type_name)| {
            names.get(type_id).cloned().ok_or_else(|| {
                format!("its follow-up `{type_name}` is not in the app. Add it with `.add::<{type_name}>()`.")
            })
        });
        let follow_ups = follow_ups.collect::<Result<BTreeSet<_>, _>>()?;

        let mut entry = CatalogEntry {
            follow_ups: follow_ups.into_iter().collect(),
            offered_records: Vec::new(),
            type_id,
            name: declaration.name.as_str().into(),
            effect,
            tenant_scoped: tenant::route_parameter::<A>().is_some() && !declaration.account_level,
            touches: declaration.touches.as_slice().into(),
            rejects_unknown_keys: declaration
                .rejects_unknown_keys
                .unwrap_or(settings.rejects_unknown_keys),
            declaration,
            exposure: Exposure::NONE,
            mounts,
            input: own_schema,
            for_models: for_models.transpose()?,
            translate: model_input.map(|model_input| model_input.translate),
            output: output(),
            code,
            hooks,
            pace: Arc::default(),
            loaded_records: Arc::default(),
        };

        entry.exposure =
            validation::validate_action(&entry, &records, &model_records, settings, findings);
        entry.offered_records = if entry.for_models.is_some() { model_records } else { records };
        Ok(entry)
    }
}

impl<A: App> CatalogEntry<A> {
    /// Returns the schema that a model is offered. Enact strips any other fields from the model's
    /// arguments.
    pub(crate) fn model_schema(&self) -> &InputSchema {
        self.for_models.as_ref().unwrap_or(&self.input)
    }

    /// Returns whether the action's input, or its separate input for models, has a file field.
    pub(crate) fn has_file(&self) -> bool {
        self.input.has_file || self.model_schema().has_file
    }

    /// Returns the schema that a caller at this entry point is offered.
    pub(crate) fn schema_at(&self, entry_point: &EntryPoint) -> &InputSchema {
        if entry_point.is_for_models() { self.model_schema() } else { &self.input }
    }

    /// Returns `true` if the action is exposed at this entry point, for a call that does or does
    /// not name a tenant.
    pub(crate) fn is_served(
        &self,
        entry_point: &EntryPoint,
        in_a_tenant: bool,
        switches: SurfaceSwitches,
    ) -> bool {
        let tenancy_matches = match entry_point {
            EntryPoint::GeneratedRoute | EntryPoint::Mcp | EntryPoint::McpContent => {
                self.tenant_scoped == in_a_tenant
            }
            EntryPoint::AppCode | EntryPoint::RestRoute | EntryPoint::Agent { .. } => {
                !self.tenant_scoped || in_a_tenant
            }
        };
        tenancy_matches && self.exposure.allows(entry_point, switches)
    }

    /// Returns what happens to unknown keys in the input of a caller at this entry point.
    pub(crate) fn unknown_keys_at(&self, entry_point: &EntryPoint) -> UnknownKeys {
        let declared = &self.declaration;
        let rest_routes_reject =
            !declared.rest_routes.is_empty() && declared.rejects_unknown_keys != Some(false);

        match entry_point {
            _ if entry_point.is_for_models() => {
                match self.rejects_unknown_keys || rest_routes_reject {
                    true => UnknownKeys::StripAndReport,
                    false => UnknownKeys::Strip,
                }
            }
            EntryPoint::RestRoute if rest_routes_reject => UnknownKeys::Reject,
            _ if self.rejects_unknown_keys => UnknownKeys::Reject,
            _ => UnknownKeys::Strip,
        }
    }

    /// Returns `true` if an id that is not found is a validation error at this entry point.
    pub(crate) fn reports_missing_ids_at(&self, entry_point: &EntryPoint) -> bool {
        self.declaration.reports_missing_ids || *entry_point == EntryPoint::RestRoute
    }

    /// Returns `true` if a model that calls the action reads its output.
    pub(crate) fn shows_output_to_models(&self) -> bool {
        self.effect == EffectKind::Read || self.declaration.shares_output
    }

    /// Returns `true` if the action returns one page of a list, with the cursor of the next page.
    pub(crate) fn is_paged(&self) -> bool {
        self.output.cursor_fields.iter().any(|name| name == paging::NEXT_CURSOR)
    }

    /// Returns `true` if the action's own declaration can make a call wait in an approval request.
    pub(crate) fn uses_approvals(&self) -> bool {
        self.declaration.mcp_with_approval || self.hooks.second_approval.is_some()
    }

    /// Returns `true` if the handler runs inside the call's transaction.
    pub(crate) fn runs_in_transaction(&self) -> bool {
        self.effect != EffectKind::External && !self.declaration.without_transaction
    }
}

impl<A: App> Catalog<A> {
    /// Returns a catalog of the actions that can be built, and the errors and warnings for all
    /// actions.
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

        let names =
            drafts.iter().map(|draft| (draft.type_id, draft.declaration.name.clone())).collect();
        for draft in drafts {
            let name = draft.declaration.name.clone();
            let error = match draft.finish(&names, &catalog.settings, &mut findings) {
                Ok(entry) if catalog.by_name.contains_key(&entry.name) => {
                    "two actions have this name. Add each once, or give one another with `.name(…)`.".to_owned()
                }
                Ok(entry) => {
                    let entry = Arc::new(entry);
                    catalog.by_type.insert(entry.type_id, entry.clone());
                    catalog.by_name.insert(entry.name.clone(), entry);
                    continue;
                }
                Err(error) => error,
            };
            findings.push(Finding::for_action(&name, Severity::Fatal, &error));
        }

        findings.extend(validation::check_toolset_sizes(&catalog));
        findings.extend(validation::check_follow_ups(&catalog));
        findings.extend(catalog.check_scopes());
        (catalog, findings)
    }

    pub(crate) fn named(&self, name: &str) -> Option<&Arc<CatalogEntry<A>>> {
        self.by_name.get(name)
    }

    pub(crate) fn of_type(&self, type_id: TypeId) -> Option<&Arc<CatalogEntry<A>>> {
        self.by_type.get(&type_id)
    }

    /// Returns the name of each toolset that an action declares, whether or not the action can be
    /// exposed there. A name can appear more than once.
    pub(crate) fn declared_toolsets(&self) -> impl Iterator<Item = &str> {
        self.entries().flat_map(|entry| {
            let named = entry.declaration.toolsets.iter().map(String::as_str);
            named.chain(entry.declaration.expose_all.then_some("default"))
        })
    }

    /// Returns `true` if the app has approval requests, and so has their table and their routes.
    pub(crate) fn uses_approvals(&self) -> bool {
        self.settings.uses_approvals || self.entries().any(|entry| entry.uses_approvals())
    }

    /// Returns every action, sorted by name.
    pub(crate) fn entries(&self) -> impl Iterator<Item = &Arc<CatalogEntry<A>>> {
        self.by_name.values()
    }
}
