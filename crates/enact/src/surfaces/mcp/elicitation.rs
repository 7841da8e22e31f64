//! A form as an input-required result, and the retry that answers it.

use rmcp::model::{ErrorData, ResultType};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::Server;
use super::message::Params;
use crate::base::error::call_error::CallError;
use crate::base::text::key_pattern::as_a_label;
use crate::core::app::App;
use crate::core::caller::NamedTenant;
use crate::core::pipeline;
use crate::features::forms::{self, Attempt, Elicitation, Filled};

/// The key of the one request in `inputRequests`.
const FORM: &str = "form";
const PLACE: &str = "request state";

/// What the client holds, sealed, between the two requests.
#[derive(Deserialize, Serialize)]
struct State {
    expires_at: i64,
    /// Of the bearer token, the person, the tenant, the tool and the arguments.
    binding: String,
    form: Elicitation,
}

pub(super) enum Asked {
    /// With the names of any fields that the person has filled in.
    Run(Map<String, Value>, Option<Vec<String>>),
    InputRequired(Value),
    Declined,
    Stopped(CallError),
}

impl<A: App> Server<A> {
    /// What comes of a call to an action that asks, from a client that can show a form.
    ///
    /// The caller is known to be authorized. Otherwise, what is said of a state would tell a tool that
    /// is not listed from one that is unknown.
    pub(super) async fn ask(
        &self,
        attempt: &Attempt<'_, A>,
        arguments: Map<String, Value>,
        params: &Params<'_>,
        bearer: Option<&str>,
    ) -> Result<Asked, ErrorData> {
        let (binding, now) =
            (binding(attempt, &arguments, bearer), self.runtime.clock.now().timestamp_millis());
        let state = params.request_state.as_deref().map(|sealed| self.open(sealed)).transpose()?;
        let state = state.filter(|state| state.binding == binding && now < state.expires_at);
        let answer =
            params.input_responses.and_then(|all| serde_json::from_str::<Value>(all.get()).ok());
        let Some((State { form, .. }, answer)) =
            state.zip(answer.as_ref().and_then(|all| all.get(FORM)))
        else {
            return match pipeline::preview(
                &self.runtime,
                attempt.entry,
                attempt.call(arguments.clone()),
            )
            .await
            {
                Ok(_) => Ok(Asked::Run(arguments, None)),
                Err(error) => match attempt.form(&arguments, error).await {
                    Ok(form) => self.input_required(form.params(), form, binding),
                    Err(error) => Ok(Asked::Stopped(error)),
                },
            };
        };
        let Some(values) = forms::accepted(answer) else { return Ok(Asked::Declined) };
        match attempt.fill(&form, arguments, values.clone()).await {
            Ok(Filled::Complete(arguments)) => {
                let filled = form.filled_in(&arguments);
                Ok(Asked::Run(arguments, Some(filled)))
            }
            Ok(Filled::Invalid { error, form }) => {
                let mut message = form.message.clone();
                for violation in error.violations() {
                    message += &match violation.field() {
                        "" => format!("\n{}", violation.message()),
                        field => format!("\n{}: {}", as_a_label(field), violation.message()),
                    };
                }
                let mut params = form.holding(&values).params();
                params["message"] = message.into();
                self.input_required(params, form, binding)
            }
            Ok(Filled::Refused(error)) | Err(error) => {
                Ok(Asked::Stopped(forms::redact_error(error)))
            }
        }
    }

    fn open(&self, sealed: &str) -> Result<State, ErrorData> {
        let state = self
            .states
            .decrypt(sealed, PLACE)
            .and_then(|bytes| serde_json::from_slice(&bytes).ok());
        state.ok_or_else(|| {
            ErrorData::invalid_params("`requestState` is not one of this server's.", None)
        })
    }

    /// The `params` may hold what the person typed, so only `form` goes into the state.
    fn input_required(
        &self,
        params: Value,
        form: Elicitation,
        binding: String,
    ) -> Result<Asked, ErrorData> {
        let expires_at = self.runtime.limits.answer_by(self.runtime.clock.now());
        let state = serde_json::to_vec(&State { expires_at, binding, form }).ok();
        let state = state.and_then(|state| self.states.encrypt(&state, PLACE).ok());
        let state = state
            .ok_or_else(|| ErrorData::internal_error("The form could not be sealed.", None))?;
        Ok(Asked::InputRequired(json!({
            "resultType": ResultType::INPUT_REQUIRED,
            "inputRequests": { FORM: { "method": "elicitation/create", "params": params } },
            "requestState": state,
        })))
    }
}

fn binding<A: App>(
    attempt: &Attempt<'_, A>,
    arguments: &Map<String, Value>,
    bearer: Option<&str>,
) -> String {
    let person = attempt.caller.actor();
    let tenant = match &attempt.caller.tenant {
        Some(NamedTenant::RouteKey(route_key)) => Some(route_key.clone()),
        Some(NamedTenant::Key(key)) => Some(key.to_string()),
        _ => None,
    };
    let mut bound = json!([bearer, person, tenant, *attempt.entry.name, arguments]);
    bound.sort_all_objects();
    hex::encode(Sha256::digest(bound.to_string()))
}
