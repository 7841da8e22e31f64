//! A model's call that waits for the user's confirmation.

use std::fmt;
use std::sync::Arc;

use chrono::{DateTime, Utc};

use super::{Dispatcher, FinishedCall, Request};
use crate::base::error::call_error::Rejection;
use crate::core::app::App;
use crate::core::caller::{Caller, NamedTenant};
use crate::core::card::RenderedCard;
use crate::core::confirmation_card::ConfirmationCard;
use crate::core::restrictions::Restrictions;
use crate::core::surface::EntryPoint;

/// A model's call that has passed its checks, and runs only if the user confirms it.
///
/// ```
/// # use example_notes::*;
/// # async fn ask_in_the_chat(_: &str) -> Option<User> { None }
/// use enact::Caller;
/// use enact::dispatch::PendingCall;
///
/// async fn ask_the_user(pending: PendingCall<Notes>) -> String {
///     match ask_in_the_chat(&pending.card().to_string()).await {
///         Some(user_who_pressed_yes) => {
///             let call = pending.confirm(Caller::session(user_who_pressed_yes)).await;
///             call.text_for_model().to_owned()
///         }
///         None => "The user declined.".to_owned(),
///     }
/// }
/// ```
///
/// To decline the call, drop this value. It cannot be cloned and [`confirm`](Self::confirm)
/// consumes it, so one confirmation runs at most one call. It exists only in this process's memory,
/// and holds no lock or connection while it waits.
#[must_use = "the call runs only if you confirm it"]
pub struct PendingCall<A: App>(Box<Waiting<A>>);

struct Waiting<A: App> {
    dispatcher: Dispatcher<A>,
    request: Request,
    card: ConfirmationCard,
    /// Who may confirm. This is `None` for an anonymous caller who cannot be told from others.
    owner: Option<Owner>,
    /// The grants and tenant binding of the original call. Confirming cannot widen them.
    restrictions: Restrictions,
    /// In milliseconds since the Unix epoch.
    expires_at: i64,
}

#[derive(PartialEq, Eq)]
enum Owner {
    User(String),
    Guest(Arc<str>),
}

impl Owner {
    fn of<A: App>(caller: &Caller<A>) -> Option<Self> {
        caller.actor().map(Self::User).or_else(|| caller.guest_id.clone().map(Self::Guest))
    }
}

impl<A: App> PendingCall<A> {
    pub(super) fn new(
        dispatcher: Dispatcher<A>,
        caller: &Caller<A>,
        request: Request,
        card: RenderedCard,
    ) -> Self {
        let runtime = &dispatcher.runtime;
        let expires_at = runtime.limits.answer_deadline(runtime.clock.now());

        // `EntryPoint::AppCode` adds nothing to the caller's own grants. The call adds the model's
        // restrictions when it runs.
        let restrictions =
            Restrictions::current().and(Restrictions::of(caller, &EntryPoint::AppCode));

        let (card, owner) = (ConfirmationCard(card), Owner::of(caller));
        Self(Box::new(Waiting { dispatcher, request, card, owner, restrictions, expires_at }))
    }

    /// Returns the card that tells the user what the call will do. Show all of it.
    pub fn card(&self) -> &ConfirmationCard {
        &self.0.card
    }

    /// Returns the time from which the call can no longer be confirmed.
    ///
    /// [`Limits::answer_time`](crate::Limits::answer_time) sets how long a call waits.
    pub fn expires_at(&self) -> DateTime<Utc> {
        DateTime::from_timestamp_millis(self.0.expires_at).unwrap_or(DateTime::<Utc>::MAX_UTC)
    }

    /// Returns whether `caller` is the user for whom the model made this call.
    ///
    /// [`confirm`](Self::confirm) checks this too, but it consumes the call even when it refuses.
    /// Where other users can press the button, ask this first, so that they cannot cancel the call.
    pub fn is_for(&self, caller: &Caller<A>) -> bool {
        self.0.owner.is_some() && self.0.owner == Owner::of(caller)
    }

    /// Runs the call, because `caller` has confirmed its card.
    ///
    /// Build `caller` anew from whoever pressed the button, and never from anything that a model
    /// wrote. The call always runs in the tenant in which the card was made, and with no more
    /// grants than both the original caller and this one have. Every check runs again.
    ///
    /// Nothing runs, and the [result](FinishedCall::result) is an error, in these cases:
    ///
    /// | Error code | Cause |
    /// |---|---|
    /// | `not-waiting` | `caller` is not the user for whom the call was made, the call has [expired](Self::expires_at), or this method was called from inside a model-driven call. An anonymous caller can confirm only with the same [guest id](Caller::with_guest_id). |
    /// | `card-changed` | The records have changed, so the card would now say something else. |
    /// | The failed check's own code | A check that passed earlier now fails, for example because the user has lost their role. |
    pub async fn confirm(self, mut caller: Caller<A>) -> FinishedCall {
        let is_the_owner = self.is_for(&caller);
        let Waiting {
            dispatcher,
            request,
            card: ConfirmationCard(card),
            restrictions,
            expires_at,
            ..
        } = *self.0;

        let is_in_time = dispatcher.runtime.clock.now().timestamp_millis() < expires_at;
        if !is_the_owner || !is_in_time || !dispatcher.entry_point().can_ask_user() {
            return dispatcher.reject(&caller, Rejection::NotWaiting);
        }

        // A route key could have passed to another tenant since then, so this uses the primary key.
        caller.tenant =
            card.tenant_key.map(|key| key.parse().map_or(NamedTenant::Unknown, NamedTenant::Key));

        let restrictions = Restrictions::current().and(restrictions);
        restrictions.scope(dispatcher.run(caller, &request, card.digest)).await
    }
}

impl<A: App> fmt::Debug for PendingCall<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PendingCall").field("action", &self.0.request.name).finish_non_exhaustive()
    }
}
