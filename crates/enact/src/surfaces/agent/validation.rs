//! Checks the configuration of agents and copilots when the app starts, and describes them for the
//! exposure snapshot.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

use super::{Agent, Agents, Copilot, subject};
use crate::base::text::key_pattern::KeyPattern;
use crate::core::app::App;
use crate::core::catalog::forbidden::any_match;
use crate::core::catalog::validation::{NAME_RULE, is_valid_name, parameters_of, tenant_keys};
use crate::core::catalog::{Catalog, CatalogSettings};
use crate::core::finding::{Finding, Severity};
use crate::core::tenant;
use crate::schema::shape::Shape;
use crate::web::settings::path_error;

impl<A: App> Agents<A> {
    /// Returns a fatal finding for each configuration error in an agent or a copilot.
    pub(crate) fn config_findings(
        &self,
        catalog: &Catalog<A>,
        settings: &CatalogSettings,
    ) -> Vec<Finding> {
        let mut findings = Vec::new();
        let mut report = |about: String, config_errors: Vec<String>| {
            findings.extend(
                config_errors
                    .iter()
                    .map(|text| Finding::new(Severity::Fatal, format!("{about}: {text}"))),
            );
        };

        for (index, agent) in self.agents.iter().enumerate() {
            let mut config_errors = agent_errors(agent, catalog, settings);
            if self.agents[..index].iter().any(|earlier| earlier.name == agent.name) {
                config_errors.push("two agents have this name. Rename one.".to_owned());
            }
            report(format!("the agent `{}`", agent.name), config_errors);
        }

        for (index, copilot) in self.copilots.iter().enumerate() {
            let mut config_errors = match self.named(&copilot.agent) {
                Some(agent) => copilot_errors(copilot, agent, catalog),
                None => {
                    vec![format!("there is no agent `{}`. Add it with `.agent(…)`.", copilot.agent)]
                }
            };
            if self.copilots[..index].iter().any(|earlier| earlier.path == copilot.path) {
                config_errors.push("two copilots have this path. Move one.".to_owned());
            }
            report(format!("the copilot at `{}`", copilot.path), config_errors);
        }

        for entry in catalog.entries() {
            let error = subject::config_error(entry);
            findings.extend(error.map(|it| Finding::for_action(&entry.name, Severity::Fatal, &it)));
        }
        findings
    }

    /// Returns each agent's entry in the exposure snapshot, sorted by the agent's name. An entry
    /// lists who can reach the agent and which tools it has.
    pub(crate) fn exposure(&self) -> Map<String, Value> {
        let exposure = |agent: &Agent<A>| {
            let routes = || self.copilots.iter().filter(|copilot| copilot.agent == agent.name);
            let mut exposure = json!({
                "guests": routes().any(|copilot| copilot.guest.is_some()),
                "routes": routes().map(|copilot| &copilot.path).collect::<BTreeSet<_>>(),
                "tools": agent.tools.iter().map(|tool| &tool.name).collect::<BTreeSet<_>>(),
                "toolsets": agent.toolsets.iter().chain(&agent.deferred).collect::<BTreeSet<_>>(),
            });
            if agent.requests_approvals {
                exposure["requests_approvals"] = true.into();
            }
            if routes().any(|copilot| copilot.accepts_attachments) {
                exposure["attachments"] = true.into();
            }
            exposure
        };

        let sorted: BTreeMap<_, _> =
            self.agents.iter().map(|agent| (agent.name.clone(), exposure(agent))).collect();
        sorted.into_iter().collect()
    }
}

/// Returns the configuration errors in an agent's name, toolsets, custom tools and presets.
fn agent_errors<A: App>(
    agent: &Agent<A>,
    catalog: &Catalog<A>,
    settings: &CatalogSettings,
) -> Vec<String> {
    let names = [&agent.name].into_iter().chain(agent.tools.iter().map(|tool| &tool.name));
    let misnamed = names.filter(|name| !is_valid_name(name));
    let mut errors: Vec<_> =
        misnamed.map(|name| format!("a name is {NAME_RULE}. Rename `{name}`.")).collect();

    for toolset in agent.toolsets.iter().chain(&agent.deferred) {
        if !catalog.declared_toolsets().any(|declared| declared == toolset) {
            errors.push(format!("no action is in the toolset `{toolset}`. Check its spelling."));
        }
    }

    let tenant_fields = tenant_keys::<A>(&[]);
    for (index, tool) in agent.tools.iter().enumerate() {
        let name = &tool.name;
        if catalog.named(name).is_some()
            || agent.tools[..index].iter().any(|earlier| earlier.name == *name)
        {
            errors.push(format!(
                "the tool `{name}` has the name of an action or of another tool. Rename it."
            ));
        }

        let keys = tool.input.iter().flat_map(|input| input.shape.keys());
        for key in keys.filter(|key| {
            settings.forbidden.in_input(key.name) || any_match(&tenant_fields, key.name)
        }) {
            errors.push(format!(
                "the tool `{name}` would offer `{}`, a forbidden key. Take it out.",
                key.path
            ));
        }

        errors.extend(
            tool.input.as_ref().err().map(|problem| format!("the tool `{name}`: {problem}")),
        );
    }

    for (field, _) in &agent.presets {
        if !input_shapes(agent, catalog).any(|(_, shape)| shape.declares(field)) {
            errors.push(format!(
                "none of its tools has the preset's field `{field}`. Check its spelling."
            ));
        }
        errors.extend(near_misses(field, agent, catalog));
    }
    errors
}

/// Returns the configuration errors in a copilot's path, pages and subject.
fn copilot_errors<A: App>(
    copilot: &Copilot<A>,
    agent: &Agent<A>,
    catalog: &Catalog<A>,
) -> Vec<String> {
    let paths = [&copilot.path].into_iter().chain(copilot.pages.iter().map(|page| &page.path));
    let mut errors: Vec<_> = paths.filter_map(|path| path_error(path)).collect();

    let subject = copilot.subject.as_ref().map(|subject| subject.parameter);
    let parameters: Vec<_> = parameters_of(&copilot.path).collect();
    for unknown in parameters
        .iter()
        .filter(|name| ![subject, tenant::route_parameter::<A>()].contains(&Some(name)))
    {
        errors.push(format!("`{{{unknown}}}` is neither the tenant nor a subject. Say `.subject::<T>(\"{unknown}\")`."));
    }

    if let Some(subject) = subject {
        if !parameters.contains(&subject) {
            errors.push(format!("its path has no `{{{subject}}}` for its subject. Add it."));
        }

        let misses = near_misses(subject, agent, catalog);
        if misses.is_empty()
            && !input_shapes(agent, catalog).any(|(_, shape)| shape.declares(subject))
        {
            errors.push(format!(
                "none of its tools has a field `{subject}`, so its subject would fix nothing. Call \
                 the parameter as they call the field."
            ));
        }
        errors.extend(misses);
    }
    errors
}

/// Returns an error for each tool that lacks the field `fixed` but has one with nearly that name,
/// such as `task_id` for `task`. Such a field would not be fixed, so the model could choose its
/// value.
fn near_misses<A: App>(fixed: &str, agent: &Agent<A>, catalog: &Catalog<A>) -> Vec<String> {
    let similar_names = [KeyPattern::new(fixed), KeyPattern::new(&format!("{fixed}_id"))];
    let misses = input_shapes(agent, catalog)
        .filter(|(_, shape)| !shape.declares(fixed))
        .filter_map(|(tool, shape)| {
            let key = shape
                .keys()
                .into_iter()
                .find(|key| key.name == key.path && any_match(&similar_names, key.name))?;
            Some(format!(
                "`{fixed}` does not fix the field `{}` of `{tool}`. Spell both alike.",
                key.name
            ))
        });
    misses.collect()
}

/// Returns the name and the input shape of each of the agent's tools. An action appears twice, with
/// its full input and with the input that models are offered.
fn input_shapes<'a, A: App>(
    agent: &'a Agent<A>,
    catalog: &'a Catalog<A>,
) -> impl Iterator<Item = (&'a str, &'a Shape)> {
    let agent_has_toolset =
        |name: &String| agent.toolsets.contains(name) || agent.deferred.contains(name);
    let actions = catalog
        .entries()
        .filter(move |entry| entry.exposure.toolsets.iter().flatten().any(agent_has_toolset));
    let tools =
        agent.tools.iter().filter_map(|tool| Some((&*tool.name, &tool.input.as_ref().ok()?.shape)));
    actions
        .flat_map(|entry| [&entry.input, entry.model_schema()].map(|it| (&*entry.name, &it.shape)))
        .chain(tools)
}
