//! Lists each action with the surfaces on which it is exposed, and the reason why it is not exposed
//! on the others. The `list` command and the development console show this.

use serde::Serialize;

use crate::base::environment::program;
use crate::core::app::App;
use crate::core::catalog::CatalogEntry;
use crate::core::catalog::exposure::NotExposed;
use crate::core::checked_app::CheckedApp;
use crate::core::extension::Addresses;
use crate::core::surface::EntryPoint;

/// One action in the listing. The field names here and in the nested types are the JSON keys of
/// `list --json`.
#[derive(Serialize)]
pub(crate) struct ListedAction {
    pub(crate) name: String,
    pub(crate) effect: &'static str,
    pub(crate) tenant_scoped: bool,
    description: Option<String>,
    /// The change feed keys that the action invalidates.
    touches: Vec<String>,
    /// The scopes that the action is in.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) scopes: Vec<String>,
    pub(crate) surfaces: Surfaces,
}

/// An action's exposure on each surface.
#[derive(Serialize)]
pub(crate) struct Surfaces {
    /// The generated route.
    pub(crate) http: SurfaceExposure,
    /// The URLs of the action's custom routes and REST routes.
    pub(crate) mounts: Vec<String>,
    /// The method and the URL of each REST route, such as `GET https://example.com/notes`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) rest: Vec<String>,
    /// The `run` command, which can call every action. This is not the development console.
    console: SurfaceExposure,
    /// The app's own code, which can call every action.
    system: SurfaceExposure,
    pub(crate) agent: SurfaceExposure,
    pub(crate) mcp: SurfaceExposure,
    /// The URI template at which the action is an MCP resource.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) mcp_resource: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) mcp_prompt: bool,
}

/// An action's exposure on one surface.
#[derive(Serialize)]
pub(crate) struct SurfaceExposure {
    /// Whether the action is exposed on the surface.
    open: bool,
    /// Where the action can be reached: URLs, toolset names or a command, depending on the surface.
    pub(crate) at: Vec<String>,
    /// The reason why the action is not exposed, if it is not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reason: Option<String>,
}

impl SurfaceExposure {
    fn new(at: Result<Vec<String>, NotExposed>) -> Self {
        let reason = at.as_ref().err().map(ToString::to_string);
        Self { open: at.is_ok(), at: at.unwrap_or_default(), reason }
    }
}

/// Lists every action of the app.
pub(crate) fn listing<A: App>(app: &CheckedApp<A>) -> Vec<ListedAction> {
    app.runtime.catalog.entries().map(|entry| list_action(app, entry)).collect()
}

fn list_action<A: App>(app: &CheckedApp<A>, entry: &CatalogEntry<A>) -> ListedAction {
    let exposure = &entry.exposure;
    let switches = app.runtime.catalog.switches;
    let name = &entry.name;
    let has_mcp_content = exposure.allows(&EntryPoint::McpContent, switches);

    let mut addresses = Addresses::default();
    for extension in app.extensions.iter() {
        extension.describe_addresses(app, entry, &mut addresses);
    }
    let Addresses { origin, generated_route, mcp_paths } = addresses;

    let rest_routes = &entry.declaration.rest_routes;
    let own_paths = entry.mounts.iter().chain(rest_routes.iter().map(|(_, path)| path));

    ListedAction {
        name: name.to_string(),
        effect: entry.effect.as_str(),
        tenant_scoped: entry.tenant_scoped,
        description: entry.input.description.clone(),
        touches: entry.touches.to_vec(),
        scopes: entry.declaration.scopes.iter().cloned().collect(),
        surfaces: Surfaces {
            http: SurfaceExposure::new(
                exposure.route(switches).map(|()| vec![format!("{origin}{generated_route}")]),
            ),
            mounts: own_paths.map(|path| format!("{origin}{path}")).collect(),
            rest: rest_routes
                .iter()
                .map(|(method, path)| format!("{method} {origin}{path}"))
                .collect(),
            console: SurfaceExposure::new(Ok(vec![format!("{} run {name}", program())])),
            system: SurfaceExposure::new(Ok(Vec::new())),
            agent: SurfaceExposure::new(
                exposure.toolsets(switches).map(|names| names.iter().cloned().collect()),
            ),
            mcp: SurfaceExposure::new(
                exposure
                    .mcp(switches)
                    .map(|()| mcp_paths.iter().map(|path| format!("{origin}{path}")).collect()),
            ),
            mcp_resource: entry.declaration.mcp_resource.clone().filter(|_| has_mcp_content),
            mcp_prompt: entry.declaration.mcp_prompt && has_mcp_content,
        },
    }
}
