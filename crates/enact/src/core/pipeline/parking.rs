//! Parks a call that needs a person's approval, which means storing it so that it can run later.
//!
//! The pipeline decides whether a call must wait, and checks the approvals that a stored call
//! brings back. The approvals feature stores the calls, by implementing [`CallStore`].

use futures_util::future::BoxFuture;
use serde_json::{Map, Value};
use uuid::Uuid;

use super::hooks::TransactionHook;
use super::input_checks::{Unapproved, Valid};
use super::runner::CallRunner;
use crate::base::error::call_error::ErrorCause;
use crate::base::error::pending_approval::{Awaits, PendingApproval};
use crate::base::error::refusal::Refusal;
use crate::base::error::{Error, Result};
use crate::core::app::App;
use crate::core::caller::CallerKind;
use crate::core::card::RenderedCard;
use crate::core::catalog::CatalogEntry;
use crate::core::cx::Cx;
use crate::core::follow_up::InheritedRights;
use crate::core::runtime::Runtime;
use crate::core::surface::EntryPoint;
use crate::db::Access;
use crate::schema::InputOrigin;
use crate::schema::input::Input;
use crate::schema::upload::Upload;

/// What happens to a model's call whose card the user has not confirmed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum OnCard {
    /// A real run is refused, and a dry run returns the card.
    #[default]
    Refuse,
    /// A real run is parked, and the user answers on the request's page.
    Park,
    /// The call returns the card for a conversation to show, even in a real run.
    Show,
    /// The call is parked, and also returns the card for a conversation to show.
    ParkAndShow,
}

/// The approvals that a parked call has been given, with which it goes through the pipeline again.
#[derive(Clone)]
pub(crate) struct Approved {
    /// The id of the approval request.
    pub(crate) request: Uuid,
    /// The digest of the action's own input when the call was parked.
    pub(crate) input_digest: String,
    /// The digest of the card that a second person has approved, if one has.
    pub(crate) second_card: Option<String>,
    /// The primary key of the user who gave the last approval.
    pub(crate) approver: Option<String>,
}

/// A copy of a call's validated input.
pub(crate) struct InputCopy {
    pub(crate) fields: Map<String, Value>,
    pub(crate) uploads: Vec<Upload>,
    pub(crate) digest: String,
}

impl InputCopy {
    /// Returns the copy as an input that can go through input parsing again.
    pub(crate) fn to_input(&self) -> Input {
        let mut input = Input::new(self.fields.clone(), InputOrigin::Code);
        input.is_normalized = true;
        input.with_uploads(self.uploads.clone())
    }
}

/// What tells one call from another when Enact looks for an earlier request.
pub(crate) struct CallIdentity<'a, A: App> {
    pub(crate) cx: &'a Cx<A>,
    pub(crate) entry: &'a CatalogEntry<A>,
    pub(crate) entry_point: &'a EntryPoint,
    /// The input as the caller sent it.
    pub(crate) input: &'a InputCopy,
    pub(crate) key: Option<&'a str>,
    pub(crate) hook: Option<&'a dyn TransactionHook<A>>,
}

/// A call that has passed every check, and that must wait for a person.
pub(crate) struct ParkedCall<'a, A: App> {
    pub(crate) identity: CallIdentity<'a, A>,
    /// The action's own input, if the caller sent the separate input type for models.
    pub(crate) converted_input: Option<&'a InputCopy>,
    pub(crate) awaits: Awaits,
    pub(crate) card: &'a RenderedCard,
    /// The digest of the card that the requester has already confirmed, if any.
    pub(crate) confirmed_card: Option<&'a str>,
    /// Whether a conversation shows the card.
    pub(crate) is_in_conversation: bool,
    /// The request in which the requester confirmed the call. It now waits for a second person.
    pub(crate) continues: Option<Uuid>,
    pub(crate) inherited: Option<InheritedRights>,
}

/// The place in which calls wait for approval.
pub(crate) trait CallStore<A: App>: Send + Sync {
    /// Returns the request for the same call, if it has been answered and the caller has not yet
    /// been given its outcome.
    fn find_answered<'a>(
        &'a self,
        call: CallIdentity<'a, A>,
    ) -> BoxFuture<'a, Result<Option<PendingApproval>>>;

    /// Stores the call in a transaction of its own, unless the same call is already waiting.
    fn park<'a>(&'a self, call: ParkedCall<'a, A>) -> BoxFuture<'a, Result<PendingApproval>>;
}

/// The app's [`CallStore`]. It is in [`Runtime::state`] only if the app uses approval requests.
pub(crate) struct Parking<A: App>(pub(crate) Box<dyn CallStore<A>>);

impl<A: App> Parking<A> {
    pub(super) fn exists(runtime: &Runtime<A>) -> bool {
        runtime.state.get::<Self>().is_some()
    }

    fn of(runtime: &Runtime<A>) -> Result<&dyn CallStore<A>> {
        let parking = runtime.state.get::<Self>();
        Ok(&*parking.ok_or_else(|| Error::other("the app has no store of approval requests"))?.0)
    }
}

impl<A: App> CallRunner<A> {
    /// Returns what happens if this call has a card that the user has not confirmed.
    pub(super) fn on_card(&self, entry: &CatalogEntry<A>, requested: OnCard) -> OnCard {
        match requested {
            _ if !self.is_outermost() => OnCard::Refuse,
            _ if self.state.is_mcp_tool_with_approval(entry) => OnCard::Park,
            requested => requested,
        }
    }

    /// Ends an MCP client's repeat of a call whose request has been answered. The client then gets
    /// that request's outcome.
    ///
    /// This comes before the id look-up, because the approved call may have deleted the records.
    pub(super) async fn stop_if_answered(
        &self,
        entry: &CatalogEntry<A>,
        valid: &mut Valid<'_, A>,
        key: Option<&str>,
    ) -> Result<()> {
        let (cx, input) = valid.cx_and_input();
        let input = input.ok_or_else(input_was_not_kept)?;
        let entry_point = &self.state.entry_point;
        let identity = CallIdentity { cx, entry, entry_point, input, key, hook: None };

        match Parking::of(&self.state.runtime)?.find_answered(identity).await? {
            Some(request) => Err(awaiting(request)),
            None => Ok(()),
        }
    }

    /// Ends a call that lacks an approval, after rolling back all that it has done. The call either
    /// returns its card, or fails with the approval request in which it now waits.
    pub(super) async fn ask(
        &mut self,
        unapproved: &Unapproved<'_, A>,
        key: Option<&str>,
        hook: Option<&dyn TransactionHook<A>>,
        on_card: OnCard,
    ) -> Result<Box<RenderedCard>> {
        match (unapproved.awaits, on_card) {
            (Awaits::Requester, OnCard::Show) => {
                self.take_transaction(Access::Read).roll_back().await;
                Ok(Box::new(unapproved.card.clone()))
            }
            (Awaits::Requester, OnCard::ParkAndShow) => {
                let request = self.park(unapproved, key, hook, on_card).await?;
                Ok(Box::new(RenderedCard { request: Some(request.id), ..unapproved.card.clone() }))
            }
            _ => Err(awaiting(self.park(unapproved, key, hook, OnCard::Park).await?)),
        }
    }

    /// Rolls back what the call has done, and stores the call in an approval request.
    async fn park(
        &mut self,
        unapproved: &Unapproved<'_, A>,
        key: Option<&str>,
        hook: Option<&dyn TransactionHook<A>>,
        on_card: OnCard,
    ) -> Result<PendingApproval> {
        // The handler around a nested call cannot wait, and an anonymous caller could fill the
        // approvers' inbox without limit.
        let is_anonymous = self.state.caller.kind == CallerKind::Guest;
        if !self.is_outermost() || (is_anonymous && unapproved.awaits == Awaits::Other) {
            let text = self.state.localizer.message("enact-needs-approval");
            return Err(Refusal::new("enact-needs-approval", text).into());
        }

        self.state.check_no_refused_statement()?;
        self.take_transaction(Access::Read).roll_back().await;
        self.permits.clear();

        let entry = unapproved.entry();
        let (input, converted_input) = unapproved.inputs();
        let input = input.ok_or_else(input_was_not_kept)?;
        let entry_point = &self.state.entry_point;
        let call = ParkedCall {
            identity: CallIdentity { cx: unapproved.cx(), entry, entry_point, input, key, hook },
            converted_input,
            awaits: unapproved.awaits,
            card: &unapproved.card,
            confirmed_card: unapproved.confirmed_card.as_deref(),
            is_in_conversation: on_card == OnCard::ParkAndShow,
            continues: unapproved.request(),
            inherited: self.state.inherited_rights(entry),
        };
        Parking::of(&self.state.runtime)?.park(call).await
    }

    /// Returns `true` if no other call is around this one.
    pub(super) fn is_outermost(&self) -> bool {
        self.state.restrictions.depth == 1 && !self.is_nested()
    }
}

pub(super) fn input_was_not_kept() -> Error {
    Error::other("the call's input is needed again, but it was not kept")
}

/// Returns the error that tells the caller that their call is waiting in `request`.
fn awaiting(request: PendingApproval) -> Error {
    ErrorCause::AwaitingApproval(Box::new(request)).into()
}
