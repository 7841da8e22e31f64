use std::fmt;

use super::effect::EffectKind;
use crate::base::text::suggestion::did_you_mean;
use crate::db::key::Key;

/// What a credential allows: some effects, and perhaps only in one tenant.
///
/// ```
/// use enact::{EffectKind, Grants};
///
/// let grants = Grants::of([EffectKind::Read]).bound_to(7_i64);
/// assert_eq!(grants, Grants::parse(["actions:read", "tenant:7"])?);
/// assert!(!grants.allows(EffectKind::Write));
/// # Ok::<(), enact::UnknownAbility>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Grants {
    pub(crate) named: Effects,
    pub(crate) wildcard: bool,
    pub(crate) tenant: Option<String>,
}

impl Grants {
    /// `*`: every effect, except over MCP, where an ability must be named.
    pub fn all() -> Self {
        Self { wildcard: true, ..Self::of([]) }
    }

    /// The abilities of these effects and no others.
    pub fn of(effects: impl IntoIterator<Item = EffectKind>) -> Self {
        let named = Effects(effects.into_iter().fold(0, |set, effect| set | Effects::bit(effect)));
        Self { named, wildcard: false, tenant: None }
    }

    /// Reads abilities as tokens list them: `actions:read`, `actions:write`,
    /// `actions:destructive`, `actions:external`, `*`, and at most one `tenant:{primary key}`.
    pub fn parse(
        abilities: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Self, UnknownAbility> {
        let mut grants = Self::of([]);
        for ability in abilities {
            let ability = ability.as_ref().trim();
            let effect =
                EffectKind::ALL.into_iter().find(|it| it.ability().eq_ignore_ascii_case(ability));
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

    /// Binds these grants to the tenant with this primary key. They then reach that tenant's
    /// tenant-scoped actions and nothing else.
    pub fn bound_to(self, tenant: impl Key) -> Self {
        Self { tenant: Some(tenant.to_string()), ..self }
    }

    /// Whether these grants include `effect`, by name or by `*`.
    pub fn allows(&self, effect: EffectKind) -> bool {
        self.wildcard || self.named.has(effect)
    }

    /// The abilities, without the binding.
    pub fn abilities(&self) -> impl Iterator<Item = &'static str> + use<> {
        let named = self.named;
        let named = EffectKind::ALL.into_iter().filter(move |effect| named.has(*effect));
        named.map(EffectKind::ability).chain(self.wildcard.then_some("*"))
    }

    /// The primary key, as text, of the tenant that these grants are bound to.
    pub fn tenant(&self) -> Option<&str> {
        self.tenant.as_deref()
    }
}

/// A set of effects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Effects(u8);

impl Effects {
    pub(crate) const ALL: Self = Self(0b1111);

    pub(crate) fn has(self, effect: EffectKind) -> bool {
        self.0 & Self::bit(effect) != 0
    }

    pub(crate) fn and(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    fn bit(effect: EffectKind) -> u8 {
        1 << effect as u8
    }
}

/// The text given to [`Grants::parse`] is not an ability.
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
