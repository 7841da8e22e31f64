//! [`Grants`], which say what a credential allows, and their text form as abilities.

use std::fmt;

use super::effect::EffectKind;
use crate::base::text::suggestion::did_you_mean;
use crate::db::key::Key;

/// The permissions of a credential: the effects of the actions that it may run, and optionally the
/// one tenant in which it works.
///
/// ```
/// use enact::{EffectKind, Grants};
///
/// // These grants allow only Reads, and only in the tenant whose primary key is 7.
/// let grants = Grants::of([EffectKind::Read]).bound_to(7_i64);
///
/// assert!(grants.allows(EffectKind::Read));
/// assert!(!grants.allows(EffectKind::Write));
/// assert_eq!(grants, Grants::parse(["actions:read", "tenant:7"])?);
/// # Ok::<(), enact::UnknownAbility>(())
/// ```
///
/// The text form of a grant, such as `actions:read`, is called an ability. Grants only narrow what
/// a user can do, because an action's [`authorize`](crate::Action::authorize) method still runs.
#[doc(alias = "scopes")]
#[doc(alias = "permissions")]
#[doc(alias = "abilities")]
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Grants {
    /// The effects that are granted by name.
    pub(crate) named: Effects,
    /// Whether the grants include the ability `*`.
    pub(crate) wildcard: bool,
    /// The primary key, as text, of the tenant to which the grants are bound.
    pub(crate) tenant: Option<String>,
}

impl Grants {
    /// Creates grants that have the wildcard ability `*`, which allows every effect.
    ///
    /// The wildcard allows nothing over MCP, where a token must list each ability by name.
    pub fn all() -> Self {
        Self { wildcard: true, ..Self::of([]) }
    }

    /// Creates grants that allow these effects and no others.
    pub fn of(effects: impl IntoIterator<Item = EffectKind>) -> Self {
        let named = Effects(effects.into_iter().fold(0, |set, effect| set | Effects::bit(effect)));
        Self { named, wildcard: false, tenant: None }
    }

    /// Parses a list of abilities, in the form in which tokens list them.
    ///
    /// The abilities are `actions:read`, `actions:write`, `actions:destructive`, `actions:external`
    /// and `*`. The list can also bind the grants to one tenant, with `tenant:{primary key}`.
    ///
    /// # Errors
    ///
    /// Fails if an item is not one of those abilities, or if the list names two different tenants.
    pub fn parse(
        abilities: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Self, UnknownAbility> {
        let mut grants = Self::of([]);
        for ability in abilities {
            let ability = ability.as_ref().trim();
            let effect = EffectKind::ALL
                .into_iter()
                .find(|kind| kind.ability().eq_ignore_ascii_case(ability));

            match (effect, ability.strip_prefix("tenant:")) {
                (Some(effect), _) => grants.named.0 |= Effects::bit(effect),
                (_, Some(key)) if grants.tenant.as_deref().is_none_or(|bound| bound == key) => {
                    grants.tenant = Some(key.to_owned());
                }
                _ if ability == "*" => grants.wildcard = true,
                _ => return Err(UnknownAbility(ability.to_owned())),
            }
        }

        Ok(grants)
    }

    /// Binds these grants to the tenant that has this primary key.
    ///
    /// The credential can then call only that tenant's actions. It cannot call
    /// [account-level](crate::Declare::account_level) actions.
    pub fn bound_to(self, tenant: impl Key) -> Self {
        Self { tenant: Some(tenant.to_string()), ..self }
    }

    /// Returns whether these grants include `effect`, either by name or through the wildcard `*`.
    pub fn allows(&self, effect: EffectKind) -> bool {
        self.wildcard || self.named.contains(effect)
    }

    /// Returns these grants as abilities, such as `actions:read`. The tenant binding is not
    /// included.
    pub fn abilities(&self) -> impl Iterator<Item = &'static str> + use<> {
        let named = self.named;
        let effects = EffectKind::ALL.into_iter().filter(move |effect| named.contains(*effect));
        effects.map(EffectKind::ability).chain(self.wildcard.then_some("*"))
    }

    /// Returns the primary key, as text, of the tenant to which these grants are bound, if any.
    pub fn tenant(&self) -> Option<&str> {
        self.tenant.as_deref()
    }
}

/// A set of effects, stored with one bit for each [`EffectKind`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Effects(u8);

impl Effects {
    pub(crate) const ALL: Self = Self(0b1111);

    pub(crate) fn contains(self, effect: EffectKind) -> bool {
        self.0 & Self::bit(effect) != 0
    }

    /// Returns the effects that are in both sets.
    pub(crate) fn and(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    fn bit(effect: EffectKind) -> u8 {
        1 << effect as u8
    }
}

/// The error that [`Grants::parse`] returns for text that is not an ability, or for a second
/// tenant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnknownAbility(String);

impl fmt::Display for UnknownAbility {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.starts_with("tenant:") {
            return f.write_str("Grants can be bound to one tenant only.");
        }

        let known = EffectKind::ALL.map(EffectKind::ability);
        let hint = did_you_mean(&self.0, known.into_iter());
        write!(f, "{:?} is not one of {} and *.{hint}", self.0, known.join(", "))
    }
}

impl std::error::Error for UnknownAbility {}
