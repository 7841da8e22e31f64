//! Answers approval requests in a test, as a person would on a request's page.

use uuid::Uuid;

use super::TestApp;
use crate::base::error::call_error::CallError;
use crate::core::app::App;
use crate::core::caller::Caller;
use crate::core::pipeline;
use crate::features::approvals::{ApprovalRequest, answer_as};

impl<A: App> TestApp<A> {
    /// Approves the [approval request](crate::approval) `id` with the session of `user`, waits for its
    /// call, and returns the request as that user then sees it.
    ///
    /// # Errors
    ///
    /// Fails as the request's route does: if the user may not answer the request, or if it is no
    /// longer pending. A call that does not complete is not an error, and shows in the request's state.
    pub async fn approve(&self, user: A::User, id: Uuid) -> Result<ApprovalRequest, CallError> {
        self.answer(user, id, true).await
    }

    /// Declines the [approval request](crate::approval) `id` with the session of `user`, and returns
    /// the request as that user then sees it.
    ///
    /// # Errors
    ///
    /// Fails in the same cases as [`approve`](Self::approve).
    pub async fn decline(&self, user: A::User, id: Uuid) -> Result<ApprovalRequest, CallError> {
        self.answer(user, id, false).await
    }

    async fn answer(
        &self,
        user: A::User,
        id: Uuid,
        approved: bool,
    ) -> Result<ApprovalRequest, CallError> {
        let runtime = &self.actions().runtime;
        let caller = Caller::session(user);

        let answered = answer_as(runtime, caller.clone(), id, approved).await;
        answered.map_err(|error| pipeline::reject(runtime, &caller, error))
    }
}
