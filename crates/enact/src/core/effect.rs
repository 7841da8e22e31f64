//! The four effects, and what the compiler knows of each.

use std::fmt;

use super::app::App;
use super::card::{CardMaker, Confirm};

/// The effect of an action that leaves everything as it was.
#[derive(Debug)]
pub enum Read {}

/// The effect of an action that edits what is the caller's own and easy to redo.
#[derive(Debug)]
pub enum Write {}

/// The effect of an action that deletes something shared or irreplaceable.
#[derive(Debug)]
pub enum Destructive {}

/// The effect of an action that acts on the outside world: mail, payments, webhooks.
///
/// Its handler runs outside any transaction.
#[derive(Debug)]
pub enum External {}

/// One of [`Read`], [`Write`], [`Destructive`] and [`External`]. This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an effect",
    label = "not an effect",
    note = "an action's effect is `Read`, `Write`, `Destructive` or `External`"
)]
pub trait Effect: Sealed + Send + Sync + 'static {
    /// This effect as a value.
    const KIND: EffectKind;
}

/// Any effect but [`Read`]. A function that writes takes `&Cx<MyApp, impl Writes>`.
#[diagnostic::on_unimplemented(
    message = "a `{Self}` cannot write",
    label = "this needs the context of an action that writes",
    note = "if the action changes something, its effect is `Write`, `Destructive` or `External`"
)]
pub trait Writes: Effect {}

/// An effect that may run inside an action whose effect is `Outer`.
#[diagnostic::on_unimplemented(
    message = "a `{Outer}` cannot run a `{Self}` action",
    label = "this action's effect is `{Self}`",
    note = "a Read runs only Reads",
    note = "an External action cannot be rolled back, so it never runs inside a transaction"
)]
pub trait RunsIn<Outer: Effect>: Effect {}

/// An effect that an MCP tool may have.
#[diagnostic::on_unimplemented(
    message = "a `{Self}` action is never an MCP tool",
    label = "not for this effect",
    note = "over MCP no person confirms a call, so it offers only Read and Write"
)]
pub trait OnMcp: Effect {}

/// An effect with which the action `T` of the app `A` may be offered to agents.
#[diagnostic::on_unimplemented(
    message = "`{T}` is `{Self}`, so an agent cannot be offered it without a confirmation",
    label = "not for this effect",
    note = "implement `Confirm<{A}>` for it, to say what its card shows"
)]
#[allow(private_bounds, reason = "it seals the trait")]
pub trait InToolset<A: App, T>: Effect + Offers<A, T> {}

#[diagnostic::do_not_recommend]
impl<A: App, T, E: Effect + Offers<A, T>> InToolset<A, T> for E {}

pub(crate) trait Offers<A: App, T> {
    const CARD: Option<CardMaker<A>> = None;
}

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
    const CARD: Option<CardMaker<A>> = Some(CardMaker::of::<T>());
}

#[diagnostic::do_not_recommend]
impl<A: App, T: Confirm<A>> Offers<A, T> for External {
    const CARD: Option<CardMaker<A>> = Some(CardMaker::of::<T>());
}

/// An [`Effect`] as a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum EffectKind {
    /// See [`Read`].
    Read,
    /// See [`Write`].
    Write,
    /// See [`Destructive`].
    Destructive,
    /// See [`External`].
    External,
}

impl EffectKind {
    pub(crate) const ALL: [Self; 4] = [Self::Read, Self::Write, Self::Destructive, Self::External];

    /// The effect's name in lower case.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Destructive => "destructive",
            Self::External => "external",
        }
    }

    /// The ability that a token needs for this effect, such as `actions:read`.
    pub fn ability(self) -> &'static str {
        match self {
            Self::Read => "actions:read",
            Self::Write => "actions:write",
            Self::Destructive => "actions:destructive",
            Self::External => "actions:external",
        }
    }

    /// Whether a model may cause this effect with no person's confirmation.
    pub(crate) fn is_for_models(self) -> bool {
        matches!(self, Self::Read | Self::Write)
    }
}

impl fmt::Display for EffectKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
