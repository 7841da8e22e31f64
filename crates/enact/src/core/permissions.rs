//! [`Permissions`], which combine the grants of a call with those of all the calls around it.

use super::app::App;
use super::catalog::CatalogEntry;
use super::effect::EffectKind;
use super::grants::{Effects, Grants, Names};

/// The actions that every credential involved in a call allows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Permissions {
    /// The effects that all the credentials without scopes have in common.
    pub(crate) effects: Effects,
    /// The grants of each credential that has scopes, outermost first. Such grants cannot be merged,
    /// because one credential may allow an action by its effect and another by its scope.
    pub(crate) scoped: Vec<ScopedGrants>,
}

/// What one credential with scopes allows: any action that has one of its effects, and any action
/// that it names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ScopedGrants {
    pub(crate) effects: Effects,
    pub(crate) names: Names,
}

impl Permissions {
    pub(crate) const ALL: Self = Self { effects: Effects::ALL, scoped: Vec::new() };

    /// Returns what `grants` allow. The ability `*` counts only if `honours_wildcard` is `true`.
    pub(crate) fn of(grants: &Grants, honours_wildcard: bool) -> Self {
        let effects = if grants.wildcard && honours_wildcard { Effects::ALL } else { grants.named };

        match grants.names.is_empty() {
            true => Self { effects, scoped: Vec::new() },
            false => Self {
                effects: Effects::ALL,
                scoped: vec![ScopedGrants { effects, names: grants.names.clone() }],
            },
        }
    }

    /// Returns the permissions that allow only what both allow.
    pub(crate) fn and(mut self, other: Self) -> Self {
        self.effects = self.effects.and(other.effects);
        for added in other.scoped {
            if !self.scoped.iter().any(|present| present.is_within(&added)) {
                self.scoped.push(added);
            }
        }
        self
    }

    /// Returns whether every credential allows the action, by its effect, its scope or its name.
    pub(crate) fn allow<A: App>(&self, entry: &CatalogEntry<A>) -> bool {
        let allows = |grants: &ScopedGrants| {
            grants.effects.contains(entry.effect) || grants.names.cover(entry)
        };
        self.effects.contains(entry.effect) && self.scoped.iter().all(allows)
    }

    /// Returns whether every credential allows all the actions that have this effect.
    pub(crate) fn allow_every(&self, effect: EffectKind) -> bool {
        self.effects.contains(effect) && self.scoped.iter().all(|it| it.effects.contains(effect))
    }
}

impl ScopedGrants {
    /// Returns `true` if `other` allows everything that these grants allow.
    fn is_within(&self, other: &Self) -> bool {
        self.effects.and(other.effects) == self.effects
            && self.names.iter().all(|name| other.names.contains(name))
    }
}
