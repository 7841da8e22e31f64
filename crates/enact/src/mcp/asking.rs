//! A form as an input-required result, and the retry that answers it.

use rmcp::model::{ErrorData, ResultType};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::Server;
use super::message::Params;
use crate::forms::{self, Attempt, Elicitation};
use crate::kernel::app::App;
use crate::kernel::caller::NamedTenant;
use crate::kernel::pipeline;
use crate::words::call_error::CallError;
use crate::words::key_pattern::as_a_label;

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
    pub(super) async fn ask(
        &self,
        attempt: &Attempt<'_, A>,
        arguments: Map<String, Value>,
        params: &Params<'_>,
        bearer: Option<&str>,
    ) -> Result<Asked, ErrorData> {
        // What is said of a state would tell a tool that is not listed from one that is unknown.
        if params.request_state.is_some()
            && let Err(error) = pipeline::rehearse(
                &self.runtime,
                Some(attempt.entry),
                attempt.call(arguments.clone()),
            )
            .await
            && error.is_unlisted()
        {
            return Ok(Asked::Stopped(error));
        }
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
                    Ok(form) => self.input_required(form, "", binding),
                    Err(error) => Ok(Asked::Stopped(error)),
                },
            };
        };
        let Some(values) = forms::accepted(answer) else { return Ok(Asked::Declined) };
        match attempt.fill(&form, arguments, values).await {
            Ok(arguments) => {
                let filled = form.filled_in(&arguments);
                Ok(Asked::Run(arguments, Some(filled)))
            }
            Err(invalid) => {
                let lines = invalid
                    .violations()
                    .into_iter()
                    .map(|it| format!("\n{}: {}", as_a_label(it.field()), it.message()));
                self.input_required(form, &lines.collect::<String>(), binding)
            }
        }
    }

    fn open(&self, sealed: &str) -> Result<State, ErrorData> {
        let state =
            self.states.open(sealed, PLACE).and_then(|bytes| serde_json::from_slice(&bytes).ok());
        state.ok_or_else(|| {
            ErrorData::invalid_params("`requestState` is not one of this server's.", None)
        })
    }

    /// The `messages` may quote what the person typed, so they stay out of the state.
    fn input_required(
        &self,
        form: Elicitation,
        messages: &str,
        binding: String,
    ) -> Result<Asked, ErrorData> {
        let mut params = form.params();
        params["message"] = format!("{}{messages}", form.message).into();
        let expires_at = self.runtime.limits.answer_by(self.runtime.clock.now());
        let state = serde_json::to_vec(&State { expires_at, binding, form }).ok();
        let state = state.and_then(|state| self.states.seal(&state, PLACE).ok());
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
