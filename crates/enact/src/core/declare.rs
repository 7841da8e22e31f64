use std::any::TypeId;
use std::collections::BTreeSet;
use std::fmt;
use std::marker::PhantomData;
use std::time::Duration;

use heck::ToKebabCase;

use super::action::{Action, FromModel};
use super::app::App;
use super::card::{CardMaker, Confirm};
use super::catalog::type_erased::ModelInput;
use super::effect::{InToolset, Offers, OnMcp, Write, Writes};
use super::finding::Severity;
use super::id::short_name;
use super::pipeline::ConcurrencyLimit;
use crate::base::limits::LONGEST_TIME;
use crate::base::limits::Limits;
use crate::base::translations::sentence::Sentence;
use crate::base::type_map::TypeMap;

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
    pub(crate) declaration: Declaration,
    model_input: Option<ModelInput<A>>,
    pub(crate) hooks: ActionHooks<A>,
    action: PhantomData<fn() -> T>,
}

/// The optional traits that an action has said it has.
pub(crate) struct ActionHooks<A: App> {
    pub(crate) card: Option<CardMaker<A>>,
    pub(crate) concurrency_limit: Option<ConcurrencyLimit<A>>,
    /// What features have attached to the action, such as the function that builds its form.
    pub(crate) of_features: TypeMap,
}

#[derive(Debug, Default)]
pub(crate) struct Declaration {
    pub(crate) name: String,
    pub(crate) expose_all: bool,
    pub(crate) web: bool,
    pub(crate) mcp: bool,
    pub(crate) toolsets: BTreeSet<String>,
    pub(crate) touches: Vec<String>,
    pub(crate) account_level: bool,
    pub(crate) admits_guests: bool,
    pub(crate) idempotent: bool,
    pub(crate) additive: bool,
    pub(crate) requires_a_key: bool,
    pub(crate) safe_to_retry: bool,
    pub(crate) authorizes_input: bool,
    pub(crate) required_from_models: Vec<String>,
    pub(crate) shares_messages: bool,
    pub(crate) without_transaction: bool,
    pub(crate) time_limit: Option<Duration>,
    pub(crate) locks_the_tenant: bool,
    /// The type of each, and that type's name.
    pub(crate) follow_ups: Vec<(TypeId, &'static str)>,
    /// The handler runs in the pool for analytical queries, if the app has provided one.
    pub(crate) is_analytical: bool,
    /// Returns the time that a call gets on top of the default time limit.
    pub(crate) extra_time: Option<fn(&Limits) -> Duration>,
    /// In production, an error in this action's definition disables the action and lets the app start.
    pub(crate) errors_only_disable: bool,
    /// While it runs, and once it is done.
    pub(crate) labels: Option<[Sentence; 2]>,
    pub(crate) follows_its_link: bool,
    pub(crate) without_refresh: bool,
    /// What was found in the declaration that the action was made from.
    pub(crate) findings: Vec<(Severity, String)>,
}

impl<A: App, T: Action<A>> Declare<A, T> {
    pub(crate) fn collect() -> (Declaration, Option<ModelInput<A>>, ActionHooks<A>) {
        let name = short_name::<T>();
        let name = name.strip_suffix("Action").unwrap_or(name).to_kebab_case();
        let declared = Declaration { name, ..Declaration::default() };
        let abilities =
            ActionHooks { card: None, concurrency_limit: None, of_features: TypeMap::default() };
        let declare = T::declare(Self {
            declaration: declared,
            model_input: None,
            hooks: abilities,
            action: PhantomData,
        });
        (declare.declaration, declare.model_input, declare.hooks)
    }

    /// The action's name: 1 to 64 of `a-z`, `0-9`, `-` and `_`, not starting with `_`.
    ///
    /// By default it is the type's name in kebab case, less a trailing `Action`.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.declaration.name = name.into();
        self
    }

    /// Opens the generated route, the `default` toolset and MCP, and will never open more.
    ///
    /// It skips what the action cannot use: agents and MCP for a Destructive or External action,
    /// or one with no description or with a file field; MCP where a [key is
    /// required](Self::require_idempotency_key); the route where models have
    /// [their own input](Self::model_input).
    pub fn expose_all(mut self) -> Self {
        self.declaration.expose_all = true;
        self
    }

    /// Opens the generated route.
    pub fn expose_web(mut self) -> Self {
        self.declaration.web = true;
        self
    }

    /// Offers the action as an MCP tool.
    pub fn expose_mcp(mut self) -> Self
    where
        T::Effect: OnMcp,
    {
        self.declaration.mcp = true;
        self
    }

    /// Offers the action to agents that have this toolset. A Destructive or External one must be
    /// [`Confirm`], and then runs for an agent only after its card.
    pub fn toolset(mut self, name: impl Into<String>) -> Self
    where
        T::Effect: InToolset<A, T>,
    {
        self.declaration.toolsets.insert(name.into());
        self.hooks.card = self.hooks.card.or(<T::Effect as Offers<A, T>>::CARD);
        self
    }

    /// For a Write: a model's call needs a card whenever [`Confirm::is_due`] says so. Where no
    /// card can be shown, as over MCP, such a call is refused.
    pub fn confirm(mut self) -> Self
    where
        T: Confirm<A, Effect = Write>,
    {
        self.hooks.card = Some(CardMaker::of::<T>());
        self
    }

    /// What a copilot's row says while the action runs, and once it is done. By default both are
    /// the action's name, as words.
    pub fn labels(mut self, running: impl Into<Sentence>, done: impl Into<Sentence>) -> Self {
        self.declaration.labels = Some([running.into(), done.into()]);
        self
    }

    /// Asks a copilot's page to go to the action's [link](Action::link), and not only to offer it.
    pub fn follow_link(mut self) -> Self {
        self.declaration.follows_its_link = true;
        self
    }

    /// Its table cannot be refreshed from a conversation. Say it if the action's route has layers
    /// of its own, which a refresh would not pass through.
    pub fn without_refresh(mut self) -> Self {
        self.declaration.without_refresh = true;
        self
    }

    /// The keys that a success makes stale, such as `tasks`. They are in its
    /// [`Event`](crate::Event).
    pub fn touches(mut self, keys: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.declaration.touches.extend(keys.into_iter().map(Into::into));
        self
    }

    /// The action belongs to a person's account, and not to a tenant.
    pub fn account_level(mut self) -> Self {
        self.declaration.account_level = true;
        self
    }

    /// Lets a guest reach [`Action::authorize`], on a route that the app mounts itself.
    pub fn admit_guests(mut self) -> Self {
        self.declaration.admits_guests = true;
        self
    }

    /// Tells MCP clients that a second call with the same input changes nothing more.
    pub fn hint_idempotent(mut self) -> Self {
        self.declaration.idempotent = true;
        self
    }

    /// Tells MCP clients that this Write only adds data, and never overwrites or removes any.
    ///
    /// Its tool then has `destructiveHint: false`, which lets a client ask for less confirmation. Every
    /// other Write has `destructiveHint: true`.
    pub fn hint_additive(mut self) -> Self {
        self.declaration.additive = true;
        self
    }

    /// Refuses a call that has no idempotency key, unless a call around it has one.
    ///
    /// MCP has no way to send a key, so the action is not offered there.
    pub fn require_idempotency_key(mut self) -> Self
    where
        T::Effect: Writes,
    {
        self.declaration.requires_a_key = true;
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
        self.declaration.safe_to_retry = true;
        self
    }

    /// Says that [`Action::authorize_input`] checks the records that the input names, which `check`
    /// then accepts for an id offered to a model. If that method is not written, every call is
    /// denied.
    pub fn authorizes_input(mut self) -> Self {
        self.declaration.authorizes_input = true;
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
        self.declaration.required_from_models.extend(fields.into_iter().map(Into::into));
        self
    }

    /// Lets a model read the messages of invalid input, and not only the fields and rules.
    pub fn share_validation_messages(mut self) -> Self {
        self.declaration.shares_messages = true;
        self
    }

    /// How long a call of this action may take, up to a week. It replaces
    /// [`Limits::call_time`](crate::Limits::call_time) and [`job_time`](crate::Limits::job_time).
    ///
    /// A nested call must also end within the limit of the call around it.
    #[doc(alias = "timeout")]
    pub fn time_limit(mut self, time: Duration) -> Self {
        self.declaration.time_limit = Some(time.min(LONGEST_TIME));
        self
    }

    /// Runs the action while it holds its tenant's lock, and repeats its checks under that lock.
    ///
    /// By default, a call is authorized before its write transaction begins. Two owners who remove
    /// each other at the same moment can then both succeed, and `cx.tenant()` can be out of date. All
    /// actions that say this take turns within a tenant, on every node. Once it is a call's turn, its
    /// person, tenant and membership are loaded again, and `available` and `authorize` run again.
    ///
    /// An account-level action locks its person instead, and in an app without tenants the lock is
    /// the whole app's. A call that cannot have the lock [in time](crate::Database::wait_at_most) gets
    /// 503.
    ///
    /// The action must be one transaction, which on PostgreSQL runs at `READ COMMITTED`. It can be
    /// nested in another action's transaction only if that action holds the same lock.
    #[doc(alias = "serialize")]
    #[doc(alias = "mutex")]
    pub fn lock_tenant(mut self) -> Self
    where
        T::Effect: Writes,
    {
        self.declaration.locks_the_tenant = true;
        self
    }

    /// Says that the handler goes on to [queue](crate::Cx::queue) or [run](crate::Cx::run) the action
    /// `F`, and that whoever may run this action may cause that too.
    ///
    /// A token then needs no grant for the effect of `F`. A model's call may queue `F` [as the
    /// system](crate::Queueing::as_system). If the person has confirmed this call, `F` needs no
    /// confirmation of its own, even if it is Destructive or External, so make the card say what `F`
    /// will do. Without a confirmation, a model still reaches Reads and Writes only.
    ///
    /// `F` takes every other check, and its own `authorize` runs as always. Follow-ups are recorded in
    /// the exposure snapshot.
    pub fn follow_up<F: Action<A>>(mut self) -> Self
    where
        T::Effect: Writes,
    {
        self.declaration.follow_ups.push((TypeId::of::<F>(), short_name::<F>()));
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
        self.declaration.without_transaction = true;
        self
    }
}

impl<A: App, T> fmt::Debug for Declare<A, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.declaration.fmt(f)
    }
}
