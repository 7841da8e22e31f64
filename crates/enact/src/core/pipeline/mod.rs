//! The one way to run an action.
//!
//! Each step takes the proof that the step before it gave, and only its own module can make such a
//! proof. A step that is left out therefore does not compile.

mod access_checks;
mod context;
#[cfg(feature = "testing")]
pub(crate) mod fake;
mod hooks;
mod idempotency;
mod input_checks;
mod journaling;
mod list;
mod runner;
mod tenant_lock;

use std::any::{Any, TypeId};
use std::sync::Arc;

use serde::Serialize;

pub(crate) use self::hooks::{ConcurrencyLimit, TransactionHook};
pub(crate) use self::runner::reject;
use self::runner::{CallRunner, Visibility};
#[allow(unused_imports, reason = "not every surface needs each of them")]
pub(crate) use self::{context::could_run, context::enter, context::when_authorized, list::list};
use super::action::Action;
use super::app::App;
use super::caller::Caller;
use super::card::ShownCard;
use super::catalog::CatalogEntry;
use super::catalog::type_erased::{HandlerOutput, input_from};
use super::effect::{EffectKind, Write};
use super::fair_semaphore::Permit;
use super::id::short_name;
use super::runtime::Runtime;
use super::surface::EntryPoint;
use crate::base::error::call_error::CallError;
use crate::base::error::unreadable::Unreadable;
use crate::base::error::{Error, Result};
use crate::base::limits::Limits;
use crate::base::text::json_text::JsonText;
use crate::base::text::link::SameHostLink;
use crate::base::translations::localizer::Localizer;
use crate::base::translations::sentence::Sentence;
use crate::db::transaction::Transaction;
use crate::schema::input::Input;
use crate::schema::output::OutputForm;

/// Steps 1 to 10. Step 11, the event, is the passage's.
async fn steps<A: App>(
    call: &mut CallRunner<A>,
    entry: &CatalogEntry<A>,
    sent: Box<Submission<A>>,
) -> Result<Passed<HandlerOutput>> {
    let opened = call.state.check_exposure(entry)?; // 1
    let db = call.join_or_begin(entry).await?;
    let granted = call.state.grants_and_binding(opened, &db).await?; // 2
    let member = call.state.membership(granted, db).await?; // 3
    call.state.step = "available";
    let available = member.available().await?; // 4
    (call.visibility, call.state.step) = (Visibility::Seen, "authorize");
    let authorized = available.authorize().await?; // 5
    (call.visibility, call.state.step) = (Visibility::Listed, "validation");

    let Submission { input, fixed, key, confirmation, hook, purpose } = *sent;
    if let Purpose::Authorize { .. } = purpose {
        return Ok(Passed::Checked(None));
    }
    let is_dry_run = purpose != Purpose::Run;
    let key = idempotency::accept(&call.state, entry, key, is_dry_run)?;
    let input = input(&call.state.runtime.limits);
    let (valid, digest) =
        input_checks::parse_and_validate(authorized, &call.state, input, fixed, key.is_some())?; // 6, 7

    call.state.step = "transaction";
    call.begin_the_work(entry, is_dry_run).await?;
    call.begin_the_job().await?;
    if let Some(hook) = &hook {
        // The handle is the call's own, because the app's `begin` hook may choose the isolation level.
        hook.after_begin(valid.cx().with_db::<Write>(call.db()).db()).await?;
    }
    let first = match call.first_or_repeat(entry, key.zip(digest)).await? {
        Ok(first) => first,
        Err(first_reply) => return Ok(Passed::Ran(first_reply)),
    };
    let valid = call.authorize_under_the_lock(entry, valid).await?;

    call.state.step = "id look-up";
    let found = valid.look_up_ids(call.db(), confirmation.is_some()).await?; // 8
    call.state.step = "rules";
    let within_rules = found.rules().await?; // 9
    call.state.step = "authorize_input";
    let allowed = within_rules.authorize_input().await?;
    call.state.step = "confirmation";
    if is_dry_run {
        return Ok(Passed::Checked(allowed.card().await?));
    }
    let confirmed = allowed.confirm(confirmation).await?; // 10
    call.state.step = "handler";
    let handled = call.handle(entry, confirmed, first).await?;
    if let Some(hook) = &hook {
        hook.before_commit(&call.db()).await?;
    }
    Ok(Passed::Ran(handled))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    Run,
    /// Steps 1 to 9 only, with no event.
    Check,
    /// The same, ahead of a run. If it fails, that is the call's end, and has an event.
    Preview,
    /// Only the steps that need no input, before a large input is read. If they fail ahead of a run,
    /// that is the call's end, and has an event.
    Authorize {
        ahead_of_a_run: bool,
    },
}

/// Parses a call's input. It runs only once the caller is authorized, because parsed input can take
/// far more memory than its bytes, and an unreadable one must reveal nothing before then.
pub(crate) type ParseInput = Box<dyn FnOnce(&Limits) -> Result<Input, Unreadable> + Send>;

enum Passed<T> {
    /// With the card that a person would have to confirm.
    Checked(Option<ShownCard>),
    Ran(T),
}

/// What a door makes of its protocol.
pub(crate) struct Call<A: App> {
    pub(crate) entry_point: EntryPoint,
    pub(crate) caller: Caller<A>,
    pub(crate) input: ParseInput,
    /// The memory that was set aside for the input, which the call keeps until it ends.
    pub(crate) memory: Vec<Permit>,
    /// Input that overwrites the caller's.
    pub(crate) fixed: Vec<(String, String)>,
    /// The idempotency key, as it was sent.
    pub(crate) key: Option<String>,
    /// The digest of the card that the person has confirmed.
    pub(crate) confirmation: Option<String>,
    /// Work of a feature's that shares this call's transaction.
    pub(crate) hook: Option<Box<dyn TransactionHook<A>>>,
    /// The read transaction that signed the caller in, whose connection the call goes on with.
    pub(crate) begun: Option<Transaction<A::Db>>,
}

struct Submission<A: App> {
    input: ParseInput,
    fixed: Vec<(String, String)>,
    key: Option<String>,
    confirmation: Option<String>,
    hook: Option<Box<dyn TransactionHook<A>>>,
    purpose: Purpose,
}

/// A call that completed.
pub(crate) struct CompletedCall {
    pub(crate) effect: EffectKind,
    output: Option<Box<dyn Any + Send>>,
    pub(crate) json: JsonText,
    pub(crate) sentence: Option<Sentence>,
    pub(crate) link: Option<SameHostLink>,
    pub(crate) localizer: Localizer,
    pub(crate) resolved_input: Vec<(&'static str, String)>,
}

impl<A: App> Call<A> {
    pub(crate) fn new(
        entry_point: EntryPoint,
        caller: Caller<A>,
        input: Result<Input, Unreadable>,
    ) -> Self {
        Self::unparsed(entry_point, caller, Box::new(move |_| input))
    }

    pub(crate) fn unparsed(entry_point: EntryPoint, caller: Caller<A>, input: ParseInput) -> Self {
        Self {
            entry_point,
            caller,
            input,
            memory: Vec::new(),
            fixed: Vec::new(),
            key: None,
            confirmation: None,
            hook: None,
            begun: None,
        }
    }
}

impl CompletedCall {
    /// Whether nothing ran, and this is the reply of an earlier call with the same key.
    pub(crate) fn is_a_replay(&self) -> bool {
        self.output.is_none()
    }
}

/// Runs a call to its end, even if this future is dropped. With no `entry`, it is not found.
pub(crate) async fn run<A: App>(
    runtime: &Arc<Runtime<A>>,
    entry: Option<&Arc<CatalogEntry<A>>>,
    call: Call<A>,
) -> Result<CompletedCall, CallError> {
    CallRunner::execute(runtime, entry, call, Purpose::Run, Passed::done).await
}

/// Takes steps 1 to 9 only, and gives the card that is due, if any. There is no event.
pub(crate) async fn dry_run<A: App>(
    runtime: &Arc<Runtime<A>>,
    entry: Option<&Arc<CatalogEntry<A>>>,
    call: Call<A>,
) -> Result<Option<ShownCard>, CallError> {
    CallRunner::execute(runtime, entry, call, Purpose::Check, Passed::card).await
}

/// Checks that the caller may run the action at all, so that nothing large is read for one who may not.
/// The call itself then takes every step again.
pub(crate) async fn authorize<A: App>(
    runtime: &Arc<Runtime<A>>,
    entry: Option<&Arc<CatalogEntry<A>>>,
    entry_point: EntryPoint,
    caller: Caller<A>,
    ahead_of_a_run: bool,
) -> Result<(), CallError> {
    let call = Call::new(entry_point, caller, Err(Unreadable::Interrupted));
    CallRunner::execute(runtime, entry, call, Purpose::Authorize { ahead_of_a_run }, |_| Ok(()))
        .await
}

/// Rehearses a model's call, to see whether it must wait for the person. An error ends the call.
pub(crate) async fn preview<A: App>(
    runtime: &Arc<Runtime<A>>,
    entry: &Arc<CatalogEntry<A>>,
    call: Call<A>,
) -> Result<Option<ShownCard>, CallError> {
    CallRunner::execute(runtime, Some(entry), call, Purpose::Preview, Passed::card).await
}

impl Passed<CompletedCall> {
    fn done(self) -> Result<CompletedCall> {
        match self {
            Self::Ran(done) => Ok(done),
            Self::Checked(_) => Err(Error::other("the call did not run")),
        }
    }

    fn card(self) -> Result<Option<ShownCard>> {
        match self {
            Self::Checked(card) => Ok(card),
            Self::Ran(_) => Err(Error::other("a rehearsal ran")),
        }
    }
}

/// An idempotency key, and how to read the output `T` from the JSON of a replay.
pub(crate) type Keyed<T> = (String, fn(&str) -> serde_json::Result<T>);

/// Where the app has an action that its own code has built, and that action as input.
pub(crate) fn entry_and_input<'r, A: App, T: Action<A> + Serialize>(
    runtime: &'r Runtime<A>,
    action: &T,
) -> Result<(&'r Arc<CatalogEntry<A>>, Input)> {
    let entry = runtime.catalog.of_type(TypeId::of::<T>()).ok_or_else(|| {
        let name = short_name::<T>();
        Error::other(format!("`{name}` is not in the app. Add it with `.add::<{name}>()`"))
    })?;
    Ok((entry, input_from(action)?))
}

/// Runs an action that the app's own code has built.
pub(crate) async fn run_typed<A: App, T: Action<A> + Serialize>(
    runtime: &Arc<Runtime<A>>,
    caller: Caller<A>,
    action: T,
    keyed: Option<Keyed<T::Output>>,
) -> Result<T::Output, CallError> {
    let (entry, input) =
        entry_and_input(runtime, &action).map_err(|error| reject(runtime, &caller, error))?;
    let (key, read) = keyed.unzip();
    let untyped = || Error::other("the call gave no output of its type");
    let typed = |passed: Passed<CompletedCall>| match (passed.done()?, read) {
        (CompletedCall { output: Some(output), .. }, _) => {
            output.downcast().map(|output| *output).map_err(|_| untyped())
        }
        (CompletedCall { output: None, json, .. }, Some(read)) => match entry.output.form {
            OutputForm::Nothing => Ok(read("null")?),
            _ => Ok(read(json.get())?),
        },
        _ => Err(untyped()),
    };
    let call = Call { key, ..Call::new(EntryPoint::AppCode, caller, Ok(input)) };
    CallRunner::execute(runtime, Some(entry), call, Purpose::Run, typed).await
}

fn not_found<T>(reason: &'static str) -> Result<T> {
    Err(Error::not_found_because(reason))
}
