//! Each tool's description, serialised once at start-up.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use rmcp::model::{Tool, ToolAnnotations};
use serde_json::value::{RawValue, to_raw_value};

use crate::base::translations::localizer::Localizer;
use crate::core::app::App;
use crate::core::catalog::{Catalog, CatalogEntry};
use crate::core::effect::EffectKind;
use crate::features::forms;

pub(super) struct Tools {
    described: HashMap<Arc<str>, Box<RawValue>>,
    pub(super) has_a_table: bool,
    /// The protocol allows an output schema only for a tool that sends structured content.
    has_output_schemas: bool,
}

impl Tools {
    pub(super) fn describe<A: App>(
        catalog: &Catalog<A>,
        has_output_schemas: bool,
    ) -> serde_json::Result<Self> {
        let exposed = || catalog.entries().filter(|entry| entry.exposure.mcp.is_ok());
        let described = exposed()
            .map(|entry| Ok((entry.name.clone(), to_raw_value(&tool(entry, has_output_schemas))?)));
        Ok(Self {
            described: described.collect::<serde_json::Result<_>>()?,
            has_a_table: exposed().any(|entry| entry.output.is_a_table()),
            has_output_schemas,
        })
    }

    /// `hint_in` is the language of a client that can show forms.
    pub(super) fn get<A: App>(
        &self,
        entry: &CatalogEntry<A>,
        hint_in: Option<&Localizer>,
    ) -> Option<Cow<'_, RawValue>> {
        let described = self.described.get(&entry.name)?;
        let Some(localizer) = hint_in.filter(|_| forms::form_of(entry).is_some()) else {
            return Some(Cow::Borrowed(described));
        };
        let mut tool = tool(entry, self.has_output_schemas);
        tool.description =
            tool.description.map(|text| forms::add_form_hint(&text, localizer).into());
        to_raw_value(&tool).ok().map(Cow::Owned)
    }
}

fn tool<A: App>(entry: &CatalogEntry<A>, has_an_output_schema: bool) -> Tool {
    let reads = entry.effect == EffectKind::Read;
    let hints = ToolAnnotations::new()
        .read_only(reads)
        // In MCP, any change that is not purely additive counts as destructive.
        .destructive(!reads && !entry.declaration.additive)
        .idempotent(reads || entry.declaration.idempotent)
        .open_world(false);
    let description = entry.input.description.clone().unwrap_or_default();
    let mut tool =
        Tool::new(entry.name.to_string(), description, entry.model_schema().advertised.clone());
    tool.output_schema =
        entry.output.advertised.clone().filter(|_| reads && has_an_output_schema).map(Arc::new);
    tool.meta = entry.output.is_a_table().then(super::view::link);
    tool.with_annotations(hints)
}
