//! The settings with which an action makes its calls wait in an approval request.

use std::any::Any;

use futures_util::future::BoxFuture;

use super::action::Action;
use super::app::App;
use super::card::{Card, CardBuilder, Confirm};
use super::cx::Cx;
use super::declare::Declare;
use super::effect::Writes;
use crate::base::error::{Error, Result};

/// An action whose calls run only after a second person has approved them.
///
/// Implement this trait and [`Confirm`], whose card the approver reads, and then declare
/// [`second_approval`](Declare::second_approval). The [`approval`](crate::approval) module has an
/// example.
///
/// The rule holds for every caller on every surface, including your own code and jobs. Enact never
/// lets the requester approve their own request. A nested call cannot wait, so if it needs a second
/// person, it ends with the refusal `enact-needs-approval`. Queue such an action instead.
#[doc(alias = "four eyes", alias = "maker checker", alias = "dual control")]
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not say who may approve its calls",
    note = "implement `SecondApproval<{A}>` for it"
)]
#[allow(unused_variables, reason = "the names document the hooks")]
pub trait SecondApproval<A: App>: Confirm<A> {
    /// Returns whether a call with this input needs a second person. By default, every call does.
    ///
    /// `cx` is the requester's context.
    ///
    /// # Errors
    ///
    /// An error [ends the call](Action#how-enact-treats-errors), and the handler does not run.
    fn is_required(&self, cx: &Cx<A>) -> impl Future<Output = Result<bool>> + Send {
        async { Ok(true) }
    }

    /// Returns whether the user of the context `approver` may answer a request with this input.
    ///
    /// Enact has already checked that they have a session, are a member of the tenant and are not
    /// the requester. It does not call the action's `authorize` for them. Whoever may answer a
    /// request also reads its card.
    ///
    /// An [account-level](Declare::account_level) action has no tenant, so Enact asks this method
    /// about any user of the app. Accept only your own staff, or people who are related to the
    /// requester.
    ///
    /// `requester` is the user who made the call, or who queued it to run as the system caller. It is
    /// `None` if there is no such user.
    ///
    /// # Errors
    ///
    /// A denial, a refusal or a "not found" error counts as `false`. After any other error, the
    /// request cannot be opened or answered, and Enact logs the cause.
    fn may_approve(
        &self,
        approver: &Cx<A>,
        requester: Option<&A::User>,
    ) -> impl Future<Output = Result<bool>> + Send;
}

impl<A: App, T: Action<A>> Declare<A, T> {
    /// Makes a call wait for a second person whenever [`SecondApproval::is_required`] returns
    /// `true`. The [`approval`](crate::approval) module has an example.
    ///
    /// The action cannot have a [file field](crate::Upload), because the call is stored while it
    /// waits.
    #[doc(alias = "require_approval", alias = "four eyes")]
    pub fn second_approval(mut self) -> Self
    where
        T: SecondApproval<A>,
        T::Effect: Writes,
    {
        self.hooks.second_approval = Some(ApprovalRule::of::<T>());
        self
    }

    /// Exposes the action as an MCP tool whose calls wait until the user has approved the action's
    /// [card](Confirm) in their browser. This is the only way to offer a Destructive or External
    /// action over MCP.
    ///
    /// The tool exists only for a token that names the action or one of its
    /// [scopes](Self::scope). An ability for a whole effect, such as `actions:destructive`, is not
    /// enough.
    ///
    /// For a Write, this implies [`confirm`](Self::confirm), so a call waits only if
    /// [`Confirm::is_due`] returns `true`.
    pub fn expose_mcp_with_approval(mut self) -> Self
    where
        T: Confirm<A>,
        T::Effect: Writes,
    {
        self.declaration.mcp = true;
        self.declaration.mcp_with_approval = true;
        self.hooks.card = Some(CardBuilder::of::<T>());
        self
    }
}

/// The input of an action whose type is not known.
type ErasedInput = dyn Any + Send + Sync;

type BuildCard<A> = for<'a> fn(&'a ErasedInput, &'a Cx<A>) -> BoxFuture<'a, Result<Option<Card>>>;

type MayApprove<A> = for<'a> fn(
    &'a ErasedInput,
    &'a Cx<A>,
    Option<&'a <A as App>::User>,
) -> BoxFuture<'a, Result<bool>>;

/// An action's implementation of [`SecondApproval`], with the action's type erased.
pub(crate) struct ApprovalRule<A: App> {
    card: BuildCard<A>,
    may_approve: MayApprove<A>,
}

impl<A: App> ApprovalRule<A> {
    fn of<T: SecondApproval<A>>() -> Self {
        Self {
            card: |input, cx| {
                Box::pin(async move {
                    let input = downcast::<T>(input)?;
                    if input.is_required(cx).await? {
                        input.card(cx).await.map(Some)
                    } else {
                        Ok(None)
                    }
                })
            },
            may_approve: |input, cx, requester| {
                Box::pin(async move { downcast::<T>(input)?.may_approve(cx, requester).await })
            },
        }
    }

    /// Builds the card for the second person, or returns `None` if `input` needs no such person.
    pub(crate) async fn card(&self, input: &ErasedInput, cx: &Cx<A>) -> Result<Option<Card>> {
        cx.scope(async { (self.card)(input, cx).await }).await
    }

    pub(crate) async fn may_approve(
        &self,
        input: &ErasedInput,
        approver: &Cx<A>,
        requester: Option<&A::User>,
    ) -> Result<bool> {
        approver.scope(async { (self.may_approve)(input, approver, requester).await }).await
    }
}

fn downcast<T: Any>(input: &ErasedInput) -> Result<&T> {
    input.downcast_ref().ok_or_else(|| Error::other("not this action's input"))
}
