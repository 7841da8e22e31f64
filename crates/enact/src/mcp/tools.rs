//! Each tool's description, serialised once at start-up.

use std::collections::HashMap;
use std::sync::Arc;

use rmcp::model::{Tool, ToolAnnotations};
use serde_json::value::{RawValue, to_raw_value};

use crate::kernel::app::App;
use crate::kernel::catalog::{Catalog, Entry};
use crate::kernel::effect::EffectKind;

pub(super) struct Tools {
    described: HashMap<Arc<str>, Box<RawValue>>,
    pub(super) has_a_table: bool,
}

impl Tools {
    pub(super) fn describe<A: App>(catalog: &Catalog<A>) -> serde_json::Result<Self> {
        let exposed = || catalog.entries().filter(|entry| entry.exposure.mcp.is_ok());
        let described =
            exposed().map(|entry| Ok((entry.name.clone(), to_raw_value(&tool(entry))?)));
        Ok(Self {
            described: described.collect::<serde_json::Result<_>>()?,
            has_a_table: exposed().any(|entry| entry.output.is_a_table()),
        })
    }

    pub(super) fn get(&self, name: &str) -> Option<&RawValue> {
        self.described.get(name).map(|tool| &**tool)
    }
}

fn tool<A: App>(entry: &Entry<A>) -> Tool {
    let reads = entry.effect == EffectKind::Read;
    let hints = ToolAnnotations::new()
        .read_only(reads)
        .destructive(false)
        .idempotent(reads || entry.declared.idempotent)
        .open_world(false);
    let description = entry.input.description.clone().unwrap_or_default();
    let mut tool =
        Tool::new(entry.name.to_string(), description, entry.offered().advertised.clone());
    tool.output_schema = entry.output.advertised.clone().filter(|_| reads).map(Arc::new);
    tool.meta = entry.output.is_a_table().then(super::view::link);
    tool.with_annotations(hints)
}
