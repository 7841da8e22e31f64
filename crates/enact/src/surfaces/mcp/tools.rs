//! The definitions of the MCP tools, which are serialized once at start-up.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use rmcp::model::{Tool, ToolAnnotations};
use serde_json::value::{RawValue, to_raw_value};

use super::idempotency;
use crate::base::translations::localizer::Localizer;
use crate::core::app::App;
use crate::core::catalog::{Catalog, CatalogEntry};
use crate::core::effect::EffectKind;
use crate::features::forms;

/// The tool definition of every action that is exposed on MCP.
pub(super) struct Tools {
    /// The JSON of each tool's definition, by the name of its action.
    definitions: HashMap<Arc<str>, Box<RawValue>>,
    /// Whether any tool returns a table. The server offers the table view only in that case.
    pub(super) has_table: bool,
    /// Whether tools have an `outputSchema`. The protocol allows an output schema only for a tool
    /// that returns structured content.
    has_output_schemas: bool,
}

impl Tools {
    pub(super) fn describe<A: App>(
        catalog: &Catalog<A>,
        has_output_schemas: bool,
    ) -> serde_json::Result<Self> {
        let exposed = || catalog.entries().filter(|entry| entry.exposure.mcp.is_ok());
        let definitions = exposed()
            .map(|entry| Ok((entry.name.clone(), to_raw_value(&tool(entry, has_output_schemas))?)));

        Ok(Self {
            definitions: definitions.collect::<serde_json::Result<_>>()?,
            has_table: exposed().any(|entry| entry.output.is_table()),
            has_output_schemas,
        })
    }

    /// Returns the definition of an action's tool.
    ///
    /// Pass `form_hint_localizer` if the client supports forms. If the action has a form, the
    /// tool's description then gets a hint about the form, in the localizer's language.
    pub(super) fn get<A: App>(
        &self,
        entry: &CatalogEntry<A>,
        form_hint_localizer: Option<&Localizer>,
    ) -> Option<Cow<'_, RawValue>> {
        let definitions = self.definitions.get(&entry.name)?;
        let Some(localizer) = form_hint_localizer.filter(|_| forms::form_of(entry).is_some())
        else {
            return Some(Cow::Borrowed(definitions));
        };

        let mut tool = tool(entry, self.has_output_schemas);
        tool.description =
            tool.description.map(|text| forms::add_form_hint(&text, localizer).into());
        to_raw_value(&tool).ok().map(Cow::Owned)
    }
}

/// Builds the definition of an action's tool, with its schemas and annotations.
fn tool<A: App>(entry: &CatalogEntry<A>, has_output_schema: bool) -> Tool {
    let is_read = entry.effect == EffectKind::Read;
    let hints = ToolAnnotations::new()
        .read_only(is_read)
        // In MCP, any change that is not purely additive counts as destructive.
        .destructive(!is_read && !entry.declaration.additive)
        .idempotent(is_read || entry.declaration.idempotent)
        .open_world(entry.effect == EffectKind::External);

    let description = entry.input.description.clone().unwrap_or_default();
    let mut tool = Tool::new(entry.name.to_string(), description, idempotency::input_schema(entry));
    // A tool with an output schema must always return its output, which a Write cannot promise.
    tool.output_schema =
        entry.output.advertised.clone().filter(|_| is_read && has_output_schema).map(Arc::new);
    tool.meta = entry.output.is_table().then(super::view::tool_meta);
    tool.with_annotations(hints)
}
