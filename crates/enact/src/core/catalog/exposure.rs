//! Which doors an action's declaration opens, and why the others are closed.

use std::collections::BTreeSet;
use std::fmt;

use crate::core::effect::EffectKind;
use crate::core::surface::EntryPoint;

pub(crate) struct Exposure {
    pub(crate) route: Result<(), NotExposed>,
    pub(crate) toolsets: Result<BTreeSet<String>, NotExposed>,
    pub(crate) mcp: Result<(), NotExposed>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NotExposed {
    NotDeclared,
    SwitchedOff,
    Effect(EffectKind),
    NoDescription,
    FileField,
    ModelInput,
    ForbiddenKey,
    RequiresAKey,
    /// It is a dataset whose definition has a mistake.
    Broken,
}

/// The app-wide switches, each of which closes a surface for every action.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SurfaceSwitches {
    pub(crate) routes: bool,
    pub(crate) agents: bool,
    pub(crate) mcp: bool,
}

impl Exposure {
    pub(super) const CLOSED: Self = Self {
        route: Err(NotExposed::NotDeclared),
        toolsets: Err(NotExposed::NotDeclared),
        mcp: Err(NotExposed::NotDeclared),
    };

    /// Closed on every surface, and to the app's own code as well.
    pub(super) const BROKEN: Self = Self {
        route: Err(NotExposed::Broken),
        toolsets: Err(NotExposed::Broken),
        mcp: Err(NotExposed::Broken),
    };

    /// The exposure as the switches leave it.
    pub(crate) fn route(&self, switches: SurfaceSwitches) -> Result<(), NotExposed> {
        self.route.and(on(switches.routes))
    }

    pub(crate) fn toolsets(
        &self,
        switches: SurfaceSwitches,
    ) -> Result<&BTreeSet<String>, NotExposed> {
        let toolsets = self.toolsets.as_ref().map_err(|closed| *closed)?;
        on(switches.agents).and(Ok(toolsets))
    }

    pub(crate) fn mcp(&self, switches: SurfaceSwitches) -> Result<(), NotExposed> {
        self.mcp.and(on(switches.mcp))
    }

    pub(crate) fn allows(&self, entry_point: &EntryPoint, switches: SurfaceSwitches) -> bool {
        match entry_point {
            EntryPoint::AppCode => self.route != Err(NotExposed::Broken),
            EntryPoint::GeneratedRoute => self.route(switches).is_ok(),
            EntryPoint::Agent { toolsets, .. } => self
                .toolsets(switches)
                .is_ok_and(|own| toolsets.iter().any(|name| own.contains(name))),
            EntryPoint::Mcp => self.mcp(switches).is_ok(),
        }
    }

    pub(super) fn reaches_models(&self) -> bool {
        self.toolsets.is_ok() || self.mcp.is_ok()
    }
}

fn on(switch: bool) -> Result<(), NotExposed> {
    if switch { Ok(()) } else { Err(NotExposed::SwitchedOff) }
}

impl fmt::Display for NotExposed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotDeclared => f.write_str("not declared"),
            Self::SwitchedOff => f.write_str("switched off for the app"),
            Self::Effect(effect) => write!(f, "it is {effect}"),
            Self::NoDescription => f.write_str("it has no description"),
            Self::FileField => f.write_str("it has a file field"),
            Self::ModelInput => f.write_str("models have their own input type"),
            Self::RequiresAKey => f.write_str("it requires an idempotency key"),
            Self::Broken => f.write_str("its definition has a mistake"),
            Self::ForbiddenKey => f.write_str("it has a forbidden key"),
        }
    }
}
