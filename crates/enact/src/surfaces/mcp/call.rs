//! Runs the action behind a tool or a prompt. If the call needs a form or an approval, the user is
//! asked for that first.

use std::sync::Arc;

use rmcp::model::ErrorData;
use serde_json::Value;
use uuid::Uuid;

use super::approval::WaitingCall;
use super::elicitation::{ElicitationOutcome, FirstTry, binding_hash};
use super::methods::{MessageContext, Request};
use super::{Server, idempotency, tasks};
use crate::base::error::call_error::CallError;
use crate::base::error::pending_approval::PendingApproval;
use crate::core::app::App;
use crate::core::catalog::CatalogEntry;
use crate::core::pipeline::{self, Call, CompletedCall};
use crate::core::surface::EntryPoint;
use crate::features::forms::{self, ModelCall};
use crate::features::jobs::declare::{Background, JobSettings};
use crate::features::jobs::status::submit;
use crate::schema::json;

/// How a request to run an action ended.
pub(super) enum CallEnd {
    /// The call went through the pipeline.
    Ran {
        outcome: Result<CompletedCall, CallError>,
        /// The names of the fields that the user filled in, if the user submitted a form.
        filled: Option<Vec<String>>,
    },
    /// The call is stored in an approval request, and this is the request's outcome so far.
    FromApprovalRequest { outcome: Result<CompletedCall, CallError>, filled: Option<Vec<String>> },
    /// The client gets this input-required result, and then retries the call.
    InputRequired(Value),
    /// The call has become the job with this id, which the client follows as a task.
    Queued(Uuid),
    /// The user declined the form. The text says so.
    Declined(String),
}

impl<A: App> Server<A> {
    /// Returns the action that the request's `name` parameter names, if the endpoint serves it.
    pub(super) fn named_action(
        &self,
        request: &Request<'_, A>,
    ) -> Result<Option<&Arc<CatalogEntry<A>>>, ErrorData> {
        let missing = || ErrorData::invalid_params("`name` is missing.", None);
        let entry = self.runtime.catalog.named(request.params.name.as_deref().ok_or_else(missing)?);

        Ok(entry.filter(|entry| request.context.includes(entry)))
    }

    /// Like [`call`](Self::call), for a tool whose calls may have to wait for approval.
    pub(super) async fn call_and_await_approval(
        &self,
        entry: &Arc<CatalogEntry<A>>,
        request: Request<'_, A>,
    ) -> Result<CallEnd, ErrorData> {
        let runtime = &self.runtime;
        let params = request.params.clone();
        let can_open_urls = request.can_open_urls();
        let (caller, bearer) = (request.context.caller.clone(), request.context.bearer);

        let localizer = runtime.translations.localizer(&caller.locales());
        let binding = || {
            let arguments = json::arguments(params.arguments().as_bytes(), &runtime.limits);
            binding_hash(&caller, entry, &arguments.unwrap_or_default(), bearer)
        };

        if let Some(waiting) = self.retried_call(&params).filter(|it| it.binding == binding()) {
            // The retry may wait for a while, so it gives up its connection and its memory.
            drop(request);
            let checked =
                pipeline::authorize(runtime, Some(entry), EntryPoint::Mcp, caller.clone(), true);
            return Ok(match checked.await {
                Ok(()) => self.keep_waiting(waiting, &params, &localizer).await,
                Err(error) => CallEnd::Ran { outcome: Err(error), filled: None },
            });
        }

        match self.call(EntryPoint::Mcp, Some(entry), request).await? {
            CallEnd::Ran { outcome: Err(error), filled } if error.approval().is_some() => {
                let request = error.approval().map(PendingApproval::id).unwrap_or_default();
                let waiting =
                    WaitingCall { request, binding: binding(), filled, waits_until: None };
                Ok(self.start_waiting(waiting, can_open_urls, &localizer).await)
            }
            end => Ok(end),
        }
    }

    /// Runs `entry` with the request's arguments. If the action has a form and the client supports
    /// forms, the call may ask for input instead of running.
    pub(super) async fn call(
        &self,
        entry_point: EntryPoint,
        entry: Option<&Arc<CatalogEntry<A>>>,
        request: Request<'_, A>,
    ) -> Result<CallEnd, ErrorData> {
        let supports_forms = request.supports_forms();
        let tool = entry.filter(|_| entry_point == EntryPoint::Mcp);
        let background = tool.map_or(Background::Never, |tool| JobSettings::of(tool).background);
        let as_task = tool.filter(|_| background != Background::Never && request.supports_tasks());

        let Request { params, context, .. } = request;
        let MessageContext { caller, bearer, auth_transaction, memory, .. } = context;
        let runtime = &self.runtime;

        let ran = |outcome| Ok(CallEnd::Ran { outcome, filled: None });

        // A caller who may not use the tool must not learn from this error that it exists.
        if background == Background::Always && as_task.is_none() {
            drop(auth_transaction);
            return match pipeline::authorize(runtime, entry, entry_point, caller, true).await {
                Ok(()) => Err(tasks::missing_capability_error()),
                Err(error) => ran(Err(error)),
            };
        }

        let text = params.arguments();
        let key = entry.and_then(|entry| idempotency::key_of(entry, &params));
        let fixed = entry.map(|entry| idempotency::fixed_fields(entry)).unwrap_or_default();

        let Some(entry) = entry.filter(|entry| supports_forms && forms::form_of(entry).is_some())
        else {
            let call = Call {
                key,
                fixed,
                auth_transaction,
                memory,
                ..Call::from_json(entry_point, caller, text.to_owned())
            };
            return match as_task {
                Some(tool) => Ok(Box::pin(self.queue(tool, call, None)).await),
                None => ran(pipeline::run(runtime, entry, call).await),
            };
        };

        drop(auth_transaction);
        if let Err(error) =
            pipeline::authorize(runtime, Some(entry), entry_point.clone(), caller.clone(), true)
                .await
        {
            return ran(Err(error));
        }

        let arguments = match json::arguments(text.as_bytes(), &runtime.limits) {
            Ok(arguments) => arguments,
            Err(unreadable) => {
                let call = Call { key, ..Call::new(entry_point, caller, Err(unreadable)) };
                return ran(pipeline::run(runtime, Some(entry), call).await);
            }
        };

        let attempt =
            ModelCall { runtime, entry, entry_point, caller: &caller, fixed: &fixed, files: &[] };
        let first_try = match as_task {
            Some(_) => FirstTry::Queue(key.as_deref()),
            None => FirstTry::Run(key.as_deref()),
        };

        match self.elicit(&attempt, arguments, first_try, &params, bearer).await? {
            ElicitationOutcome::Queued(job) => Ok(CallEnd::Queued(job)),
            ElicitationOutcome::InputRequired(result) => Ok(CallEnd::InputRequired(result)),
            ElicitationOutcome::Declined => {
                let localizer = runtime.translations.localizer(&caller.locales());
                Ok(CallEnd::Declined(localizer.message("enact-model-declined")))
            }
            ElicitationOutcome::Completed(completed) => ran(Ok(*completed)),
            ElicitationOutcome::Failed(error) => ran(Err(error)),
            ElicitationOutcome::Run(arguments, filled) => {
                let call = Call { key, memory, ..attempt.call(arguments) };
                if as_task.is_some() {
                    return Ok(Box::pin(self.queue(entry, call, filled)).await);
                }
                let outcome = pipeline::run(runtime, Some(entry), call).await;

                let outcome = if filled.is_some() { forms::redact(outcome) } else { outcome };
                Ok(CallEnd::Ran { outcome, filled })
            }
        }
    }

    /// Takes a tool call through every check, and queues it as a job.
    async fn queue(
        &self,
        entry: &Arc<CatalogEntry<A>>,
        call: Call<A>,
        filled: Option<Vec<String>>,
    ) -> CallEnd {
        match submit(&self.runtime, entry, call, filled.clone()).await {
            Ok(job) => CallEnd::Queued(job),
            Err(error) => {
                let error = if filled.is_some() { forms::redact_error(error) } else { error };
                CallEnd::Ran { outcome: Err(error), filled }
            }
        }
    }
}
