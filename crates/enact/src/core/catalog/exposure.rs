//! The surfaces on which an action is exposed, and the reason why it is not exposed on the others.

use std::collections::BTreeSet;
use std::fmt;

use crate::core::effect::EffectKind;
use crate::core::surface::EntryPoint;

/// Where one action is exposed, before the app-wide [`SurfaceSwitches`] are applied.
pub(crate) struct Exposure {
    /// Whether the action has a generated HTTP route.
    pub(crate) route: Result<(), NotExposed>,
    /// The toolsets through which agents can call the action.
    pub(crate) toolsets: Result<BTreeSet<String>, NotExposed>,
    /// Whether the action is an MCP tool.
    pub(crate) mcp: Result<(), NotExposed>,
    /// Whether the action is an MCP resource or an MCP prompt.
    pub(crate) mcp_content: Result<(), NotExposed>,
}

/// Why an action is not exposed on a surface.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NotExposed {
    /// The action's `declare` method does not expose it there.
    NotDeclared,
    /// The app has disabled the surface for every action.
    SwitchedOff,
    /// Models cannot call an action with this effect.
    Effect(EffectKind),
    /// The action has no doc comment from which a model could learn what it does.
    NoDescription,
    /// The input has a file field, which only a copilot can fill, and only if the action names a
    /// toolset.
    FileField,
    /// The output is a file, which a tool cannot return.
    FileOutput,
    /// The action has a separate input type for models, so it gets no generated route.
    ModelInput,
    /// A model would be offered or shown a forbidden key.
    ForbiddenKey,
    /// The action requires an idempotency key, and has not declared `expose_mcp`.
    RequiresIdempotencyKey,
    /// The action is a dataset whose definition has a configuration error.
    Broken,
}

/// The app-wide settings that enable surfaces. A `false` disables that surface for every action.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SurfaceSwitches {
    pub(crate) routes: bool,
    pub(crate) agents: bool,
    pub(crate) mcp: bool,
}

impl Exposure {
    /// The exposure of an action that only the app's own code can call.
    pub(super) const NONE: Self = Self {
        route: Err(NotExposed::NotDeclared),
        toolsets: Err(NotExposed::NotDeclared),
        mcp: Err(NotExposed::NotDeclared),
        mcp_content: Err(NotExposed::NotDeclared),
    };

    /// The exposure of a disabled action, which not even the app's own code can call.
    pub(super) const BROKEN: Self = Self {
        route: Err(NotExposed::Broken),
        toolsets: Err(NotExposed::Broken),
        mcp: Err(NotExposed::Broken),
        mcp_content: Err(NotExposed::Broken),
    };

    /// Returns whether the action has a generated route, once the switches are applied.
    pub(crate) fn route(&self, switches: SurfaceSwitches) -> Result<(), NotExposed> {
        self.route.and(require_enabled(switches.routes))
    }

    /// Returns the action's toolsets, once the switches are applied.
    pub(crate) fn toolsets(
        &self,
        switches: SurfaceSwitches,
    ) -> Result<&BTreeSet<String>, NotExposed> {
        let toolsets = self.toolsets.as_ref().map_err(|reason| *reason)?;
        require_enabled(switches.agents).and(Ok(toolsets))
    }

    /// Returns whether the action is an MCP tool, once the switches are applied.
    pub(crate) fn mcp(&self, switches: SurfaceSwitches) -> Result<(), NotExposed> {
        self.mcp.and(require_enabled(switches.mcp))
    }

    /// Returns `true` if a call at this entry point can reach the action.
    pub(crate) fn allows(&self, entry_point: &EntryPoint, switches: SurfaceSwitches) -> bool {
        match entry_point {
            EntryPoint::AppCode | EntryPoint::RestRoute => self.route != Err(NotExposed::Broken),
            EntryPoint::GeneratedRoute => self.route(switches).is_ok(),
            EntryPoint::Agent { toolsets, .. } => self
                .toolsets(switches)
                .is_ok_and(|own| toolsets.iter().any(|name| own.contains(name))),
            EntryPoint::Mcp => self.mcp(switches).is_ok(),
            EntryPoint::McpContent => self.mcp_content.is_ok() && switches.mcp,
        }
    }

    /// Returns `true` if the action is exposed to agents or over MCP, ignoring the switches.
    pub(super) fn reaches_models(&self) -> bool {
        self.toolsets.is_ok() || self.mcp.is_ok() || self.mcp_content.is_ok()
    }
}

fn require_enabled(is_enabled: bool) -> Result<(), NotExposed> {
    if is_enabled { Ok(()) } else { Err(NotExposed::SwitchedOff) }
}

impl fmt::Display for NotExposed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotDeclared => f.write_str("not declared"),
            Self::SwitchedOff => f.write_str("switched off for the app"),
            Self::Effect(effect) => write!(f, "it is {effect}"),
            Self::NoDescription => f.write_str("it has no description"),
            Self::FileField => f.write_str("it has a file field"),
            Self::FileOutput => f.write_str("its output is a file"),
            Self::ModelInput => f.write_str("models have their own input type"),
            Self::RequiresIdempotencyKey => f.write_str("it requires an idempotency key"),
            Self::Broken => f.write_str("its definition has a mistake"),
            Self::ForbiddenKey => f.write_str("it has a forbidden key"),
        }
    }
}
