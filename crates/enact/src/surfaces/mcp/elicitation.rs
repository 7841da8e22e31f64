//! Elicitation, which asks the user to fill in a form when a tool call's input is missing or
//! invalid.
//!
//! The server returns the form in an input-required result, together with an encrypted
//! `requestState`. The client then retries the call with that state and the user's response.

use rmcp::model::{ErrorData, ResultType};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};
use uuid::Uuid;

use super::Server;
use super::message::Params;
use crate::base::error::call_error::CallError;
use crate::base::text::key_pattern::to_label;
use crate::core::app::App;
use crate::core::caller::{Caller, NamedTenant};
use crate::core::catalog::CatalogEntry;
use crate::core::pipeline::{self, Call, CompletedCall};
use crate::features::forms::{self, AnswerOutcome, Elicitation, ModelCall};
use crate::features::jobs::status::submit;

/// The key of the form, which is the only entry in `inputRequests` and `inputResponses`.
const FORM_KEY: &str = "form";
/// The associated data with which a request state is encrypted.
const CIPHER_CONTEXT: &str = "request state";

/// The contents of `requestState`, which the client stores in encrypted form between the call and
/// its retry.
#[derive(Deserialize, Serialize)]
struct RequestState {
    /// When the form expires, in milliseconds since the Unix epoch.
    expires_at: i64,
    /// A hash of the bearer token, the user, the tenant, the tool and the arguments. The state is
    /// valid only for a retry that has the same hash.
    binding: String,
    form: Elicitation,
}

/// What must happen to a call that turns out to need no form, with its idempotency key if it has one.
#[derive(Clone, Copy)]
pub(super) enum FirstTry<'a> {
    Run(Option<&'a str>),
    Queue(Option<&'a str>),
}

/// What the server does next with a call to an action that has a form.
pub(super) enum ElicitationOutcome {
    /// The action runs with these arguments. If the user submitted a form, the second value has the
    /// names of the fields that the user filled in.
    Run(Map<String, Value>, Option<Vec<String>>),
    /// The client gets this input-required result, which contains the form.
    InputRequired(Value),
    /// The user declined or cancelled the form.
    Declined,
    /// The call needed no form, and has already run.
    Completed(Box<CompletedCall>),
    /// The call needed no form, and has become the job with this id.
    Queued(Uuid),
    /// The call ends with this error.
    Failed(CallError),
}

impl<A: App> Server<A> {
    /// Decides whether a call runs or needs a form first, and applies the user's response if the
    /// call is a retry. The action must have a form, and the client must support forms.
    ///
    /// The caller must have passed the access checks already. Otherwise, an error about the request
    /// state would let the caller tell a tool that is hidden from them from a tool that does not
    /// exist.
    pub(super) async fn elicit(
        &self,
        attempt: &ModelCall<'_, A>,
        arguments: Map<String, Value>,
        first_try: FirstTry<'_>,
        params: &Params<'_>,
        bearer: Option<&str>,
    ) -> Result<ElicitationOutcome, ErrorData> {
        let binding = binding_hash(attempt.caller, attempt.entry, &arguments, bearer);
        let now = self.runtime.clock.now().timestamp_millis();

        let state = params
            .request_state
            .as_deref()
            .map(|encrypted| self.decrypt_state(encrypted))
            .transpose()?;
        let state = state.filter(|state| state.binding == binding && now < state.expires_at);
        let response = params
            .input_responses
            .and_then(|responses| serde_json::from_str::<Value>(responses.get()).ok());

        let Some((RequestState { form, .. }, response)) =
            state.zip(response.as_ref().and_then(|responses| responses.get(FORM_KEY)))
        else {
            return self.first_attempt(attempt, arguments, first_try, binding).await;
        };

        let Some(values) = forms::accepted(response) else {
            return Ok(ElicitationOutcome::Declined);
        };
        match attempt.check_answer(&form, arguments, values.clone()).await {
            Ok(AnswerOutcome::Complete(arguments)) => {
                let filled = form.filled_in(&arguments);
                Ok(ElicitationOutcome::Run(arguments, Some(filled)))
            }
            Ok(AnswerOutcome::Invalid { error, form }) => {
                let mut message = form.message.clone();
                for violation in error.violations() {
                    message += &match violation.field() {
                        "" => format!("\n{}", violation.message()),
                        field => format!("\n{}: {}", to_label(field), violation.message()),
                    };
                }

                let mut params = form.with_user_values(&values).params();
                params["message"] = message.into();
                self.input_required(params, form, binding)
            }
            Ok(AnswerOutcome::Refused(error)) | Err(error) => {
                Ok(ElicitationOutcome::Failed(forms::redact_error(error)))
            }
        }
    }

    /// Finds out whether a call that has no response to a valid form needs a form.
    ///
    /// This normally takes a dry run. A call that has an idempotency key or may wait for approval is
    /// run for real instead, because a dry run would not recognize a retry, and could reject input
    /// that the first call has used up.
    async fn first_attempt(
        &self,
        attempt: &ModelCall<'_, A>,
        arguments: Map<String, Value>,
        first_try: FirstTry<'_>,
        binding: String,
    ) -> Result<ElicitationOutcome, ErrorData> {
        let (FirstTry::Run(idempotency_key) | FirstTry::Queue(idempotency_key)) = first_try;
        let call =
            Call { key: idempotency_key.map(str::to_owned), ..attempt.call(arguments.clone()) };

        let error = match idempotency_key.is_some() || self.runtime.may_park_mcp_call(attempt.entry)
        {
            _ if let FirstTry::Queue(_) = first_try => {
                match Box::pin(submit(&self.runtime, attempt.entry, call, None)).await {
                    Ok(job) => return Ok(ElicitationOutcome::Queued(job)),
                    Err(error) => error,
                }
            }
            true => match pipeline::run(&self.runtime, Some(attempt.entry), call).await {
                Ok(completed) => return Ok(ElicitationOutcome::Completed(Box::new(completed))),
                Err(error) if error.outcome_is_unknown() || error.approval().is_some() => {
                    return Ok(ElicitationOutcome::Failed(error));
                }
                Err(error) => error,
            },
            false => match pipeline::preview(&self.runtime, attempt.entry, call).await {
                Ok(_) => return Ok(ElicitationOutcome::Run(arguments, None)),
                Err(error) => error,
            },
        };

        match attempt.form(&arguments, error).await {
            Ok(form) => self.input_required(form.params(), form, binding),
            Err(error) => Ok(ElicitationOutcome::Failed(error)),
        }
    }

    fn decrypt_state(&self, encrypted: &str) -> Result<RequestState, ErrorData> {
        let state = self
            .request_state_cipher
            .decrypt(encrypted, CIPHER_CONTEXT)
            .and_then(|bytes| serde_json::from_slice(&bytes).ok());
        state.ok_or_else(|| {
            ErrorData::invalid_params("`requestState` is not one of this server's.", None)
        })
    }

    /// Builds the input-required result that shows a form. `params` may contain values that the
    /// user typed, so only `form` is stored in the request state.
    fn input_required(
        &self,
        params: Value,
        form: Elicitation,
        binding: String,
    ) -> Result<ElicitationOutcome, ErrorData> {
        let expires_at = self.runtime.limits.answer_deadline(self.runtime.clock.now());
        let state = serde_json::to_vec(&RequestState { expires_at, binding, form }).ok();
        let state =
            state.and_then(|state| self.request_state_cipher.encrypt(&state, CIPHER_CONTEXT).ok());
        let state = state
            .ok_or_else(|| ErrorData::internal_error("The form could not be encrypted.", None))?;

        Ok(ElicitationOutcome::InputRequired(json!({
            "resultType": ResultType::INPUT_REQUIRED,
            "inputRequests": { FORM_KEY: { "method": "elicitation/create", "params": params } },
            "requestState": state,
        })))
    }
}

/// Hashes everything that must stay the same between a call and its retry.
pub(super) fn binding_hash<A: App>(
    caller: &Caller<A>,
    entry: &CatalogEntry<A>,
    arguments: &Map<String, Value>,
    bearer: Option<&str>,
) -> String {
    let user_key = caller.actor();
    let tenant = match &caller.tenant {
        Some(NamedTenant::RouteKey(route_key)) => Some(route_key.clone()),
        Some(NamedTenant::Key(key)) => Some(key.to_string()),
        _ => None,
    };

    let mut bound = json!([bearer, user_key, tenant, *entry.name, arguments]);
    bound.sort_all_objects();
    hex::encode(Sha256::digest(bound.to_string()))
}
