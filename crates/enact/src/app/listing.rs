//! Every surface of every action: where it is if it is open, and why if it is closed.

use serde::Serialize;

use crate::base::environment::program;
use crate::core::app::App;
use crate::core::catalog::CatalogEntry;
use crate::core::catalog::exposure::NotExposed;
use crate::core::checked_app::CheckedApp;
use crate::core::extension::Addresses;

#[derive(Serialize)]
pub(crate) struct Listed {
    pub(crate) name: String,
    pub(crate) effect: &'static str,
    pub(crate) tenant_scoped: bool,
    description: Option<String>,
    touches: Vec<String>,
    pub(crate) surfaces: Surfaces,
}

#[derive(Serialize)]
pub(crate) struct Surfaces {
    /// The generated route.
    pub(crate) http: Opening,
    /// The routes that the app mounted itself.
    pub(crate) mounts: Vec<String>,
    console: Opening,
    system: Opening,
    pub(crate) agent: Opening,
    pub(crate) mcp: Opening,
}

#[derive(Serialize)]
pub(crate) struct Opening {
    open: bool,
    /// URLs, toolsets or a command.
    pub(crate) at: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reason: Option<String>,
}

impl Opening {
    fn new(at: Result<Vec<String>, NotExposed>) -> Self {
        let reason = at.as_ref().err().map(ToString::to_string);
        Self { open: at.is_ok(), at: at.unwrap_or_default(), reason }
    }
}

pub(crate) fn listing<A: App>(checked: &CheckedApp<A>) -> Vec<Listed> {
    checked.runtime.catalog.entries().map(|entry| listed(checked, entry)).collect()
}

fn listed<A: App>(checked: &CheckedApp<A>, entry: &CatalogEntry<A>) -> Listed {
    let (exposure, switches, name) =
        (&entry.exposure, checked.runtime.catalog.switches, &entry.name);

    let mut addresses = Addresses::default();
    for extension in checked.extensions.iter() {
        extension.describe_addresses(checked, entry, &mut addresses);
    }
    let Addresses { origin, generated_route, mcp_paths } = addresses;

    Listed {
        name: name.to_string(),
        effect: entry.effect.as_str(),
        tenant_scoped: entry.tenant_scoped,
        description: entry.input.description.clone(),
        touches: entry.touches.to_vec(),
        surfaces: Surfaces {
            http: Opening::new(
                exposure.route(switches).map(|()| vec![format!("{origin}{generated_route}")]),
            ),
            mounts: entry.mounts.iter().map(|path| format!("{origin}{path}")).collect(),
            console: Opening::new(Ok(vec![format!("{} run {name}", program())])),
            system: Opening::new(Ok(Vec::new())),
            agent: Opening::new(
                exposure.toolsets(switches).map(|names| names.iter().cloned().collect()),
            ),
            mcp: Opening::new(
                exposure
                    .mcp(switches)
                    .map(|()| mcp_paths.iter().map(|path| format!("{origin}{path}")).collect()),
            ),
        },
    }
}
