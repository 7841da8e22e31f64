//! The four effects that an action can have, and the traits with which the compiler enforces what
//! each effect allows.

use std::fmt;

use super::app::App;
use super::card::{CardBuilder, Confirm};

/// The effect of an action that changes nothing, such as listing tasks.
///
/// The handler has read-only access to the database. A token needs the ability `actions:read`. If
/// the action is [exposed](crate::Declare) to models, they call it without the user's confirmation.
#[doc(alias = "query")]
#[derive(Debug)]
pub enum Read {}

/// The effect of an action that changes data which the caller owns and can easily redo, such as
/// editing a task.
///
/// By default, the handler runs in one transaction. A token needs the ability `actions:write`. If
/// the action is [exposed](crate::Declare) to models, they call it without the user's confirmation,
/// unless it declares [`confirm`](crate::Declare::confirm).
#[doc(alias = "mutation")]
#[derive(Debug)]
pub enum Write {}

/// The effect of an action that removes something which is shared or cannot be recovered, such as
/// deleting a project.
///
/// The handler runs in one transaction, and a token needs the ability `actions:destructive`. A
/// model's call runs only after the user has [confirmed](Confirm) it.
#[doc(alias = "delete")]
#[derive(Debug)]
pub enum Destructive {}

/// The effect of an action that acts outside your app, for example by sending mail, moving money or
/// calling a webhook.
///
/// The handler runs outside any transaction, and a token needs the ability `actions:external`. A
/// model's call runs only after the user has [confirmed](Confirm) it.
#[doc(alias = "side effect")]
#[derive(Debug)]
pub enum External {}

/// What an action does to the world: [`Read`], [`Write`], [`Destructive`] or [`External`].
///
/// Each action names its effect in [`Action::Effect`](crate::Action::Effect). The effect decides
/// which grant a token needs, whether a model can call the action, and which kind of transaction
/// the action runs in.
///
/// ```
/// use enact::{Effect, EffectKind, Write};
///
/// assert_eq!(Write::KIND, EffectKind::Write);
/// assert_eq!(Write::KIND.ability(), "actions:write");
/// ```
///
/// This trait is sealed, so you cannot add effects of your own.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an effect",
    label = "not an effect",
    note = "an action's effect is `Read`, `Write`, `Destructive` or `External`"
)]
pub trait Effect: Sealed + Send + Sync + 'static {
    /// This effect as a value that you can compare and print at run time.
    const KIND: EffectKind;
}

/// An effect that allows writing, which is every effect except [`Read`].
///
/// A function that writes can take `&Cx<MyApp, impl Writes>`, and the compiler then stops a Read
/// from calling the function.
#[diagnostic::on_unimplemented(
    message = "a `{Self}` cannot write",
    label = "this needs the context of an action that writes",
    note = "if the action changes something, its effect is `Write`, `Destructive` or `External`"
)]
pub trait Writes: Effect {}

/// The effect of an action that can be [run](crate::Cx::run) from inside an action whose effect is
/// `Outer`.
///
/// A Read can run only other Reads. Only an External action can run another External action,
/// because an External action cannot be rolled back with a transaction.
#[diagnostic::on_unimplemented(
    message = "a `{Outer}` cannot run a `{Self}` action",
    label = "this action's effect is `{Self}`",
    note = "a Read runs only Reads",
    note = "an External action cannot be rolled back, so it never runs inside a transaction"
)]
pub trait RunsIn<Outer: Effect>: Effect {}

/// An effect that an MCP tool may have without the user's approval: [`Read`] or [`Write`].
///
/// The other effects need
/// [`expose_mcp_with_approval`](crate::Declare::expose_mcp_with_approval).
#[diagnostic::on_unimplemented(
    message = "a `{Self}` action is not an MCP tool unless a person approves each call",
    label = "not for this effect",
    note = "implement `Confirm` for it, and use `expose_mcp_with_approval`"
)]
pub trait OnMcp: Effect {}

/// An effect that allows the action `T` of the app `A` to be in an agent's
/// [toolset](crate::Declare::toolset).
///
/// [`Read`] and [`Write`] always allow it. [`Destructive`] and [`External`] allow it only if `T`
/// implements [`Confirm`].
#[diagnostic::on_unimplemented(
    message = "`{T}` is `{Self}`, so an agent cannot be offered it without a confirmation",
    label = "not for this effect",
    note = "implement `Confirm<{A}>` for it, to say what its card shows"
)]
#[allow(private_bounds, reason = "it seals the trait")]
pub trait InToolset<A: App, T>: Effect + Offers<A, T> {}

#[diagnostic::do_not_recommend]
impl<A: App, T, E: Effect + Offers<A, T>> InToolset<A, T> for E {}

/// Seals [`InToolset`], and supplies the confirmation card that the effect requires of `T`.
pub(crate) trait Offers<A: App, T> {
    /// The builder of the card, or `None` if the effect requires no card.
    const CARD: Option<CardBuilder<A>> = None;
}

/// Stops other crates from implementing [`Effect`], because they cannot name this trait.
pub trait Sealed {}

macro_rules! effects {
    ($($effect:ident),*) => {$(
        impl Sealed for $effect {}

        impl Effect for $effect {
            const KIND: EffectKind = EffectKind::$effect;
        }
    )*};
}

effects!(Read, Write, Destructive, External);

impl Writes for Write {}
impl Writes for Destructive {}
impl Writes for External {}

impl<Outer: Effect> RunsIn<Outer> for Read {}
#[diagnostic::do_not_recommend]
impl<Outer: Writes> RunsIn<Outer> for Write {}
#[diagnostic::do_not_recommend]
impl<Outer: Writes> RunsIn<Outer> for Destructive {}
#[diagnostic::do_not_recommend]
impl RunsIn<External> for External {}

impl OnMcp for Read {}
impl OnMcp for Write {}

#[diagnostic::do_not_recommend]
impl<A: App, T> Offers<A, T> for Read {}
#[diagnostic::do_not_recommend]
impl<A: App, T> Offers<A, T> for Write {}

#[diagnostic::do_not_recommend]
impl<A: App, T: Confirm<A>> Offers<A, T> for Destructive {
    const CARD: Option<CardBuilder<A>> = Some(CardBuilder::of::<T>());
}

#[diagnostic::do_not_recommend]
impl<A: App, T: Confirm<A>> Offers<A, T> for External {
    const CARD: Option<CardBuilder<A>> = Some(CardBuilder::of::<T>());
}

/// An action's [`Effect`] as a run-time value, as used in [`Grants`](crate::Grants) and in an
/// [`Event`](crate::Event).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum EffectKind {
    /// The action changes nothing. See [`Read`].
    Read,
    /// The action changes data that the caller owns and can redo. See [`Write`].
    Write,
    /// The action removes something that is shared or cannot be recovered. See [`Destructive`].
    Destructive,
    /// The action acts outside the app. See [`External`].
    External,
}

impl EffectKind {
    pub(crate) const ALL: [Self; 4] = [Self::Read, Self::Write, Self::Destructive, Self::External];

    /// Returns the effect's name in lower case, such as `read`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Destructive => "destructive",
            Self::External => "external",
        }
    }

    /// Returns the ability that a token must list to run actions with this effect, such as
    /// `actions:read`.
    #[doc(alias = "scope")]
    #[doc(alias = "permission")]
    pub fn ability(self) -> &'static str {
        match self {
            Self::Read => "actions:read",
            Self::Write => "actions:write",
            Self::Destructive => "actions:destructive",
            Self::External => "actions:external",
        }
    }

    /// Returns whether a model may run an action with this effect without the user's confirmation.
    pub(crate) fn needs_no_confirmation(self) -> bool {
        matches!(self, Self::Read | Self::Write)
    }
}

impl fmt::Display for EffectKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
