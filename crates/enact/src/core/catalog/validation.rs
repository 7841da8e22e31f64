//! The rules for a declaration that the compiler cannot hold.

use std::collections::BTreeMap;

use super::exposure::{Exposure, NotExposed};
use super::forbidden::any_match;
use super::{Catalog, CatalogEntry, CatalogSettings};
use crate::base::text::key_pattern::KeyPattern;
use crate::core::app::App;
use crate::core::effect::EffectKind;
use crate::core::finding::{Finding, Severity};
use crate::core::id::RecordIds;
use crate::core::tenant::{self, Tenant};

const MOST_IN_A_TOOLSET: usize = 20;

pub(crate) const NAME_RULE: &str = "1 to 64 of a-z, 0-9, `-` and `_`, and does not start with `_`";

pub(crate) fn is_a_name(name: &str) -> bool {
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-' || c == '_';
    (1..=64).contains(&name.len()) && name.chars().all(allowed) && !name.starts_with('_')
}

struct Review<'a, A: App> {
    entry: &'a CatalogEntry<A>,
    policy: &'a CatalogSettings,
    findings: &'a mut Vec<Finding>,
}

/// Holds one action against every rule, and gives the exposure that it has earned.
///
/// `records` are the record types that its input names, and `model_records` those in a schema that
/// only models are offered.
pub(super) fn review<A: App>(
    entry: &CatalogEntry<A>,
    records: &[RecordIds],
    model_records: &[RecordIds],
    policy: &CatalogSettings,
    findings: &mut Vec<Finding>,
) -> Exposure {
    let mut review = Review { entry, policy, findings };
    let offered = if entry.for_models.is_some() { model_records } else { records };
    review.names();
    review.tenancy(records.iter().chain(model_records));
    review.shared_ids(records.iter().chain(model_records));
    review.output();
    entry.declaration.findings.iter().for_each(|(severity, text)| review.find(*severity, text));
    review.mounts();
    review.tenant_lock();
    if review.is_disabled_by_errors() {
        return Exposure::BROKEN;
    }
    let mut exposure = review.declared_exposure();
    if exposure.reaches_models() {
        review.unchecked_ids(offered);
        review.open_input();
        if review.offers_a_forbidden_key(offered) {
            exposure.toolsets = exposure.toolsets.and(Err(NotExposed::ForbiddenKey));
            exposure.mcp = exposure.mcp.and(Err(NotExposed::ForbiddenKey));
        }
    }
    exposure
}

pub(super) fn toolsets<A: App>(catalog: &Catalog<A>) -> Vec<Finding> {
    let mut sizes = BTreeMap::<&str, usize>::new();
    for name in catalog.entries().flat_map(|entry| entry.exposure.toolsets.iter().flatten()) {
        *sizes.entry(name).or_default() += 1;
    }
    let too_large = sizes.into_iter().filter(|(_, size)| *size > MOST_IN_A_TOOLSET);
    let warning = |(name, size)| {
        let text = format!(
            "The toolset `{name}` has {size} actions, and models choose worse among more than \
             {MOST_IN_A_TOOLSET}. Split it with `.toolset(…)`, or defer it."
        );
        Finding::new(Severity::Warning, text)
    };
    too_large.map(warning).collect()
}

/// Warns of a follow-up that a model's call can never reach, because nobody confirms that call.
pub(super) fn follow_ups<A: App>(catalog: &Catalog<A>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for entry in catalog.entries() {
        if !entry.exposure.reaches_models() || entry.hooks.card.is_some() {
            continue;
        }
        let follow_ups = entry.follow_ups.iter().filter_map(|name| catalog.named(name));
        for CatalogEntry { name, effect, .. } in follow_ups.map(|it| &**it) {
            if !effect.is_for_models() {
                let text = format!(
                    "its follow-up `{name}` is {effect}, so a model's call cannot go on to it without \
                     a confirmation. Say `.confirm()`, or use `expose_web` alone."
                );
                findings.push(Finding::for_action(&entry.name, Severity::Warning, &text));
            }
        }
    }
    findings
}

impl<A: App> Review<'_, A> {
    fn names(&mut self) {
        if !is_a_name(&self.entry.name) {
            self.find(
                Severity::Fatal,
                &format!("a name is {NAME_RULE}. Give it one with `.name(…)`."),
            );
        }
        for toolset in self.entry.declaration.toolsets.iter().filter(|name| !is_a_name(name)) {
            self.find(
                Severity::Fatal,
                &format!("a toolset's name is {NAME_RULE}. Rename `{toolset}`."),
            );
        }
    }

    fn tenancy<'s>(&mut self, records: impl Iterator<Item = &'s RecordIds>) {
        let entry = self.entry;
        for RecordIds { name, .. } in
            records.filter(|seen| !entry.tenant_scoped && (seen.source)().is_per_tenant())
        {
            let text = format!(
                "it is in no tenant, so no `Id<{name}>` could ever be found. Make the action \
                 tenant-scoped, or the record's source `Source::shared`."
            );
            self.find(Severity::Fatal, &text);
        }
    }

    /// An action that writes could change any tenant's row through such an id.
    fn shared_ids<'s>(&mut self, records: impl Iterator<Item = &'s RecordIds>) {
        let entry = self.entry;
        let is_exempt = entry.effect == EffectKind::Read || entry.declaration.authorizes_input;
        if is_exempt || tenant::parameter::<A>().is_none() {
            return;
        }
        for RecordIds { name, source, .. } in records {
            if source().is_unscoped() && source().has_access_rule() {
                let text = format!(
                    "it writes, and an `Id<{name}>` can name any row, since that record's source is \
                     shared and open to the members of every tenant. Make the source `per_tenant` or \
                     `owned_by`, or if this is meant, add `for_all_tenants` to it."
                );
                self.find(Severity::Warning, &text);
            }
        }
    }

    fn tenant_lock(&mut self) {
        if self.entry.declaration.locks_the_tenant && !self.entry.runs_in_transaction() {
            let text = "it says `lock_tenant`, but its handler holds no transaction, and so no lock. \
                        Put the part that needs the lock in a Write of its own, and run that.";
            self.find(Severity::Fatal, text);
        }
    }

    fn is_disabled_by_errors(&self) -> bool {
        let CatalogEntry { declaration: declared, output, .. } = self.entry;
        let has_a_mistake = declared.findings.iter().any(|(it, _)| *it == Severity::DisablesAction);
        declared.errors_only_disable && (has_a_mistake || !output.config_errors.is_empty())
    }

    /// A parameter that only nearly names a field would leave that field to the request's body.
    fn mounts(&mut self) {
        let (entry, keys) = (self.entry, self.entry.input.shape.keys());
        let parameters = entry.mounts.iter().flat_map(|path| parameters_of(path));
        for parameter in parameters.filter(|name| !entry.input.shape.declares(name)) {
            let same_words = KeyPattern::new(parameter);
            if let Some(key) =
                keys.iter().find(|it| it.name == it.path && same_words.matches(it.name))
            {
                let text = format!(
                    "the route parameter `{{{parameter}}}` does not fill the field `{}`. Spell both alike.",
                    key.name
                );
                self.find(Severity::Fatal, &text);
            }
        }
    }

    fn open_input(&mut self) {
        if self.entry.model_schema().shape.is_open() {
            let text = "models are offered a `Value` or an open map, whose keys are neither cut nor \
                        held against the forbidden ones. Declare a struct.";
            self.find(Severity::Warning, text);
        }
    }

    fn output(&mut self) {
        let severity = if self.entry.declaration.errors_only_disable {
            Severity::DisablesAction
        } else {
            Severity::Fatal
        };
        self.entry.output.config_errors.iter().for_each(|text| self.find(severity, text));
        if self.entry.output.untyped {
            let text = "its output has a `Value` or an open map, so the type does not bound what \
                        leaves the server. Declare a struct.";
            self.find(Severity::Warning, text);
        }
    }

    fn declared_exposure(&mut self) -> Exposure {
        let (entry, declared) = (self.entry, &self.entry.declaration);
        let has_a_file =
            [&entry.input, entry.model_schema()].iter().any(|it| it.shape.has_a_file());
        let describable = match () {
            () if has_a_file => {
                Err((NotExposed::FileField, "Move the file to an action of its own"))
            }
            () if entry.input.description.is_none() => {
                Err((NotExposed::NoDescription, "Give its type a doc comment"))
            }
            () => Ok(()),
        };
        let harmless = match entry.effect.is_for_models() {
            true => Ok(()),
            false => Err((NotExposed::Effect(entry.effect), "Change its effect")),
        };
        let for_agents =
            if entry.hooks.card.is_some() { describable } else { harmless.and(describable) };
        let for_mcp = harmless.and(describable).and(match declared.requires_a_key {
            true => Err((NotExposed::RequiresAKey, "Make the key optional")),
            false => Ok(()),
        });
        let for_the_route = match entry.translate {
            Some(_) => Err((NotExposed::ModelInput, "Mount it on a route of your own")),
            None => Ok(()),
        };
        let mut open =
            |named: bool, usable: Result<(), (NotExposed, &str)>, method: &str| match usable {
                _ if !named && !declared.expose_all => Err(NotExposed::NotDeclared),
                Err((why, fix)) if named => {
                    let text =
                        format!("it says `{method}`, but {why}. {fix}, or remove `{method}`.");
                    self.find(Severity::Fatal, &text);
                    Err(why)
                }
                usable => usable.map_err(|(why, _)| why),
            };
        let default = (declared.expose_all && harmless.is_ok()).then(|| "default".to_owned());
        Exposure {
            route: open(declared.web, for_the_route, "expose_web"),
            toolsets: open(!declared.toolsets.is_empty(), for_agents, "toolset")
                .map(|()| declared.toolsets.iter().cloned().chain(default).collect()),
            mcp: open(declared.mcp, for_mcp, "expose_mcp"),
        }
    }

    fn offers_a_forbidden_key(&mut self, offered: &[RecordIds]) -> bool {
        let (entry, forbidden) = (self.entry, &self.policy.forbidden);
        let tenant_keys = tenant_keys::<A>(offered);
        let generated = entry.declaration.web || entry.declaration.expose_all;
        let prefix = generated.then(|| &self.policy.prefixes[usize::from(entry.tenant_scoped)]);
        let paths = entry.mounts.iter().chain(prefix);
        let parameters: Vec<_> =
            paths.flat_map(|path| parameters_of(path)).map(KeyPattern::new).collect();

        let mut found = Vec::new();
        for key in entry.model_schema().shape.keys() {
            let (why, fix) = match key.name {
                name if any_match(&tenant_keys, name) => {
                    ("names the tenant", "Use `cx.tenant()` instead")
                }
                name if any_match(&parameters, name) && !key.typed_id => {
                    ("is a parameter of one of its routes", "Make it an `Id<T>`")
                }
                name if forbidden.in_input(name) => {
                    ("is a forbidden key", "Rename it, or leave it out with `model_input`")
                }
                _ => continue,
            };
            found.push(format!(
                "models would be offered `{}`, which {why}. {fix}, or use `expose_web` alone.",
                key.path
            ));
        }
        // A model reads the output of a Read only.
        let shown = entry.output.keys.iter().filter(|_| entry.effect == EffectKind::Read);
        for key in shown.filter(|key| forbidden.in_output(key)) {
            let place = if entry.output.is_a_table() { "columns" } else { "output type" };
            found.push(format!(
                "models would read `{key}`, a forbidden output key. Take it out of the {place}."
            ));
        }
        found.iter().for_each(|text| self.find(Severity::DisablesAction, text));
        !found.is_empty()
    }

    fn unchecked_ids(&mut self, offered: &[RecordIds]) {
        if self.entry.declaration.authorizes_input {
            return;
        }
        let or_else = "or check it in `authorize_input` and say `.authorizes_input()`";
        for RecordIds { name, .. } in
            offered.iter().filter(|seen| !(seen.source)().has_access_rule())
        {
            let text = format!(
                "models are offered an `Id<{name}>`, and nothing says who may use one. Add \
                 `open_to_members`, `owned_by` or `open_when` to its source, {or_else}."
            );
            self.find(Severity::Error, &text);
        }
        let ids = ["id", "ids", "*_id", "*_ids", "uuid"].map(KeyPattern::new);
        for key in self.entry.model_schema().shape.keys() {
            if !key.typed_id && any_match(&ids, key.name) {
                let text = format!(
                    "models are offered `{}`, and nothing checks the record. Make it an `Id<T>`, {or_else}.",
                    key.path
                );
                self.find(Severity::Error, &text);
            }
        }
    }

    fn find(&mut self, severity: Severity, text: &str) {
        let finding = Finding::for_action(&self.entry.name, severity, text);
        if !self.findings.contains(&finding) {
            self.findings.push(finding);
        }
    }
}

/// The tenant's route parameter and its foreign keys.
pub(crate) fn tenant_keys<A: App>(records: &[RecordIds]) -> Vec<KeyPattern> {
    let Some(parameter) = tenant::parameter::<A>() else { return Vec::new() };
    let columns = records.iter().filter_map(|seen| (seen.source)().tenant_column);
    let default = format!("{parameter}_id");
    let foreign_key = <A::Tenant as Tenant<A>>::FOREIGN_KEY.unwrap_or(&default);
    [parameter, foreign_key]
        .into_iter()
        .chain(columns.map(|it| -> &str { it }))
        .map(KeyPattern::new)
        .collect()
}

/// The names in `/teams/{team}/files/{*path}`.
pub(crate) fn parameters_of(path: &str) -> impl Iterator<Item = &str> {
    path.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0.trim_start_matches('*')))
}
