//! [`Grants`], which say what a credential allows, and their text form as abilities.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use super::app::App;
use super::catalog::CatalogEntry;
use super::catalog::validation::is_valid_name;
use super::effect::EffectKind;
use crate::base::text::suggestion::did_you_mean;
use crate::db::key::Key;

/// The start of an ability that names one action, such as `action:create-task`.
pub(crate) const ACTION_PREFIX: &str = "action:";

/// The rule that [`is_scope_name`] checks, as text for error messages.
pub(crate) const SCOPE_RULE: &str = "`resource:verb`, has up to 64 of a-z, 0-9, `-`, `_`, `.` and `:`, \
    and does not start with `action:`, `actions:` or `tenant:`";

/// The permissions of a credential: the actions that it may run, and optionally the one tenant in
/// which it works.
///
/// Grants allow an action if they include its effect, one of its [scopes](crate::Builder::scope) or
/// the action itself.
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
///
/// // These grants allow the actions in the scope `tasks:read`, and the action `create-task`.
/// let grants = Grants::parse(["tasks:read", "action:create-task"])?;
/// assert!(!grants.allows(EffectKind::Read));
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
    /// The scopes and the single actions that are granted.
    pub(crate) names: Names,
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
        Self { named: Effects::of(effects), wildcard: false, names: Names::default(), tenant: None }
    }

    /// Parses a list of abilities, in the form in which tokens list them.
    ///
    /// | Ability | What it does |
    /// |---|---|
    /// | `actions:read`, `actions:write`, `actions:destructive`, `actions:external` | Allows every action with that effect |
    /// | A scope, such as `tasks:write` | Allows every action in that [scope](crate::Builder::scope) |
    /// | `action:{name}` | Allows that one action, unless it is named after an effect, such as `read` |
    /// | `*` | Allows every effect, except over MCP |
    /// | `tenant:{primary key}` | Binds the grants to that tenant |
    ///
    /// This function does not know your app's scopes and actions. One that does not exist allows
    /// nothing, and [`Tokens::create`](crate::Tokens::create) rejects it.
    ///
    /// # Errors
    ///
    /// Fails if an item has none of those forms, or if the list names two different tenants.
    pub fn parse(
        abilities: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Self, UnknownAbility> {
        let mut grants = Self::of([]);
        let mut names = BTreeSet::new();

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
                _ if let Some(name) = Names::parse_one(ability) => drop(names.insert(name)),
                _ => return Err(UnknownAbility(ability.to_owned())),
            }
        }

        Ok(Self { names: Names::of(names), ..grants })
    }

    /// Binds these grants to the tenant that has this primary key.
    ///
    /// The credential can then call only that tenant's actions. It cannot call
    /// [account-level](crate::Declare::account_level) actions.
    pub fn bound_to(self, tenant: impl Key) -> Self {
        Self { tenant: Some(tenant.to_string()), ..self }
    }

    /// Returns whether these grants include `effect`, either by name or through the wildcard `*`.
    ///
    /// A scope does not count, because it allows only some of the actions that have an effect.
    pub fn allows(&self, effect: EffectKind) -> bool {
        self.wildcard || self.named.contains(effect)
    }

    /// Returns the abilities that allow whole effects, such as `actions:read` and `*`.
    /// [`scopes`](Self::scopes) returns the others, and [`tenant`](Self::tenant) the binding.
    pub fn abilities(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.named.abilities().chain(self.wildcard.then_some("*"))
    }

    /// Returns the abilities that name a scope or one action, such as `tasks:write` and
    /// `action:create-task`, in alphabetical order.
    pub fn scopes(&self) -> impl Iterator<Item = &str> {
        self.names.iter()
    }

    /// Returns the primary key, as text, of the tenant to which these grants are bound, if any.
    pub fn tenant(&self) -> Option<&str> {
        self.tenant.as_deref()
    }

    /// Adds scopes and `action:{name}` abilities. An item that has neither form is left out.
    pub(crate) fn with_scopes(self, added: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let added = added.into_iter().filter_map(|ability| Names::parse_one(ability.as_ref()));
        let names = self.scopes().map(str::to_owned).chain(added).collect();
        Self { names: Names::of(names), ..self }
    }

    /// Returns every ability except the tenant binding, separated by spaces.
    pub(crate) fn to_text(&self) -> String {
        let mut abilities: Vec<&str> = self.abilities().collect();
        abilities.extend(self.scopes());
        abilities.join(" ")
    }
}

/// A set of abilities that name scopes and single actions. An empty set allocates nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Names(Option<Arc<BTreeSet<String>>>);

impl Names {
    fn of(names: BTreeSet<String>) -> Self {
        Self((!names.is_empty()).then(|| names.into()))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().flat_map(|names| names.iter()).map(String::as_str)
    }

    pub(crate) fn contains(&self, ability: &str) -> bool {
        self.0.as_ref().is_some_and(|names| names.contains(ability))
    }

    /// Returns `true` if the set names the action itself, or one of the action's scopes.
    pub(crate) fn cover<A: App>(&self, entry: &CatalogEntry<A>) -> bool {
        self.iter().any(|ability| match ability.strip_prefix(ACTION_PREFIX) {
            Some(action) => action == &*entry.name,
            None => entry.declaration.scopes.contains(ability),
        })
    }

    /// Returns `ability` in lower case, if it has the form of a scope or of `action:{name}`.
    fn parse_one(ability: &str) -> Option<String> {
        let ability = ability.to_ascii_lowercase();
        let is_well_formed = match ability.strip_prefix(ACTION_PREFIX) {
            // `action:read` is more likely a slip for `actions:read` than the name of an action.
            Some(action) if EffectKind::ALL.iter().any(|it| it.as_str() == action) => false,
            Some(action) => is_valid_name(action),
            None => is_scope_name(&ability),
        };
        is_well_formed.then_some(ability)
    }
}

/// Returns the ability `action:{name}`, or `None` if no ability can name this action.
pub(crate) fn action_ability(name: &str) -> Option<String> {
    let ability = format!("{ACTION_PREFIX}{name}");
    Names::parse_one(&ability).filter(|parsed| *parsed == ability)
}

/// Returns `true` if `name` follows [`SCOPE_RULE`].
pub(crate) fn is_scope_name(name: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-_.:".contains(c);
    let has_both_parts = name.split_once(':').is_some_and(|(resource, verb)| {
        !["", "action", "actions", "tenant"].contains(&resource) && !verb.is_empty()
    });
    has_both_parts && name.len() <= 64 && name.chars().all(is_allowed)
}

/// A set of effects, stored with one bit for each [`EffectKind`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Effects(u8);

impl Effects {
    pub(crate) const ALL: Self = Self(0b1111);

    pub(crate) fn of(effects: impl IntoIterator<Item = EffectKind>) -> Self {
        Self(effects.into_iter().fold(0, |set, effect| set | Self::bit(effect)))
    }

    /// Returns the ability of each effect in the set.
    pub(crate) fn abilities(self) -> impl Iterator<Item = &'static str> {
        let effects = EffectKind::ALL.into_iter().filter(move |effect| self.contains(*effect));
        effects.map(EffectKind::ability)
    }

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

impl UnknownAbility {
    /// Returns the text that is not an ability, or `None` if the error is a second tenant.
    pub(crate) fn text(&self) -> Option<&str> {
        Some(self.0.as_str()).filter(|text| !text.starts_with("tenant:"))
    }
}

impl fmt::Display for UnknownAbility {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.text().is_none() {
            return f.write_str("Grants can be bound to one tenant only.");
        }

        let known = EffectKind::ALL.map(EffectKind::ability);
        let hint = did_you_mean(&self.0, known.into_iter());
        write!(
            f,
            "{:?} is not one of {}, *, action:NAME and a scope such as tasks:read.{hint}",
            self.0,
            known.join(", ")
        )
    }
}

impl std::error::Error for UnknownAbility {}
