use std::collections::BTreeSet;
use std::fmt;
use std::marker::PhantomData;

use heck::ToKebabCase;

use super::action::{Action, FromModel};
use super::app::App;
use super::catalog::code::ModelInput;
use super::catalog::finding::Severity;
use super::effect::{InToolset, OnMcp, Write, Writes};
use super::id::short_name;

/// An action's settings, as [`Action::declare`] makes them.
///
/// Nothing is exposed unless it is said here. An action that exposes nothing is still reached
/// in-process, from the command line, and from a route that the app mounts itself.
///
/// | Declared | Generated route | Agents | MCP |
/// |---|---|---|---|
/// | [`expose_all`](Self::expose_all) | open | `default` toolset | open |
/// | [`expose_web`](Self::expose_web) | open | | |
/// | [`toolset`](Self::toolset) | | that toolset | |
/// | [`expose_mcp`](Self::expose_mcp) | | | open |
#[must_use]
pub struct Declare<A: App, T> {
    pub(crate) declared: Declared,
    model_input: Option<ModelInput<A>>,
    action: PhantomData<fn() -> T>,
}

#[derive(Debug, Default)]
pub(crate) struct Declared {
    pub(crate) name: String,
    pub(crate) everything: bool,
    pub(crate) web: bool,
    pub(crate) mcp: bool,
    pub(crate) toolsets: BTreeSet<String>,
    pub(crate) touches: Vec<String>,
    pub(crate) account_level: bool,
    pub(crate) admits_guests: bool,
    pub(crate) idempotent: bool,
    pub(crate) requires_a_key: bool,
    pub(crate) safe_to_retry: bool,
    pub(crate) authorizes_input: bool,
    pub(crate) required_from_models: Vec<String>,
    pub(crate) shares_messages: bool,
    pub(crate) without_transaction: bool,
    pub(crate) is_a_dataset: bool,
    /// What was found in the declaration that the action was made from.
    pub(crate) findings: Vec<(Severity, String)>,
}

impl<A: App, T: Action<A>> Declare<A, T> {
    pub(crate) fn collect() -> (Declared, Option<ModelInput<A>>) {
        let name = short_name::<T>();
        let name = name.strip_suffix("Action").unwrap_or(name).to_kebab_case();
        let declared = Declared { name, ..Declared::default() };
        let declare = T::declare(Self { declared, model_input: None, action: PhantomData });
        (declare.declared, declare.model_input)
    }

    /// The action's name: 1 to 64 of `a-z`, `0-9`, `-` and `_`, not starting with `_`.
    ///
    /// By default it is the type's name in kebab case, less a trailing `Action`.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.declared.name = name.into();
        self
    }

    /// Opens the generated route, the `default` toolset and MCP, and will never open more.
    ///
    /// It skips what the action cannot use: agents and MCP for a Destructive or External action,
    /// or one with no description or with a file field; MCP where a [key is
    /// required](Self::require_idempotency_key); the route where models have
    /// [their own input](Self::model_input).
    pub fn expose_all(mut self) -> Self {
        self.declared.everything = true;
        self
    }

    /// Opens the generated route.
    pub fn expose_web(mut self) -> Self {
        self.declared.web = true;
        self
    }

    /// Offers the action as an MCP tool.
    pub fn expose_mcp(mut self) -> Self
    where
        T::Effect: OnMcp,
    {
        self.declared.mcp = true;
        self
    }

    /// Offers the action to agents that have this toolset.
    pub fn toolset(mut self, name: impl Into<String>) -> Self
    where
        T::Effect: InToolset<A, T>,
    {
        self.declared.toolsets.insert(name.into());
        self
    }

    /// The keys that a success makes stale, such as `tasks`. They are in its
    /// [`Event`](crate::Event).
    pub fn touches(mut self, keys: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.declared.touches.extend(keys.into_iter().map(Into::into));
        self
    }

    /// The action belongs to a person's account, and not to a tenant.
    pub fn account_level(mut self) -> Self {
        self.declared.account_level = true;
        self
    }

    /// Lets a guest reach [`Action::authorize`], on a route that the app mounts itself.
    pub fn admit_guests(mut self) -> Self {
        self.declared.admits_guests = true;
        self
    }

    /// Tells MCP clients that a second call with the same input changes nothing more.
    pub fn idempotent(mut self) -> Self {
        self.declared.idempotent = true;
        self
    }

    /// Refuses a call that has no idempotency key, unless a call around it has one.
    ///
    /// MCP has no way to send a key, so the action is not offered there.
    pub fn require_idempotency_key(mut self) -> Self
    where
        T::Effect: Writes,
    {
        self.declared.requires_a_key = true;
        self
    }

    /// Lets a repeat of a key run the handler again when the earlier attempt's outcome is unknown.
    ///
    /// Say it for an External action whose service drops a second request with the same
    /// [operation id](crate::Cx::operation_id), or for a Write [without a
    /// transaction](Self::without_transaction) that can start over. A call that is one transaction
    /// never has an unknown outcome.
    pub fn safe_to_retry(mut self) -> Self
    where
        T::Effect: Writes,
    {
        self.declared.safe_to_retry = true;
        self
    }

    /// Says that [`Action::authorize_input`] checks the records that the input names, which `check`
    /// then accepts for an id offered to a model. If that method is not written, every call is
    /// denied.
    pub fn authorizes_input(mut self) -> Self {
        self.declared.authorizes_input = true;
        self
    }

    /// Offers models [`FromModel::Input`] in place of the action's own input.
    pub fn model_input(mut self) -> Self
    where
        T: FromModel<A>,
    {
        self.model_input = Some(ModelInput::of::<T>());
        self
    }

    /// Optional fields that a model must give all the same, such as a reason.
    pub fn require_from_models(
        mut self,
        fields: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        self.declared.required_from_models.extend(fields.into_iter().map(Into::into));
        self
    }

    /// Lets a model read the messages of invalid input, and not only the fields and rules.
    pub fn share_validation_messages(mut self) -> Self {
        self.declared.shares_messages = true;
        self
    }

    /// For a Write that does slow work: its handler holds no transaction, so it is no longer all
    /// or nothing, and cannot run inside another action's transaction.
    ///
    /// Each statement commits by itself, unless it is in [`Cx::transaction`](crate::Cx::transaction).
    pub fn without_transaction(mut self) -> Self
    where
        T: Action<A, Effect = Write>,
    {
        self.declared.without_transaction = true;
        self
    }
}

impl<A: App, T> fmt::Debug for Declare<A, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.declared.fmt(f)
    }
}
