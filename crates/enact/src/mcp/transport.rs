//! Streamable HTTP, with no sessions and no streams: one POST, one JSON answer.
//!
//! The SDK's transport starts a service and several tasks for every request. That costs more than
//! the call itself, and loses the task-locals that carry a call's limits.

use std::convert::Infallible;
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use http::{HeaderValue, Method, StatusCode, header};
use rmcp::model::{ErrorCode, ErrorData};
use serde::de::IgnoredAny;
use serde_json::json;
use serde_json::value::RawValue;

use super::Server;
use super::message::{Generation, Message};
use super::methods::Request;
use crate::http::answer;
use crate::http::body::{self, Format};
use crate::http::sign_in::{self, Arrival, Needs, SignedIn};
use crate::kernel::app::App;
use crate::kernel::caller::Caller;
use crate::kernel::tenant::{self, Tenant};
use crate::schema::json;
use crate::words::call_error::{CallError, Rejection, Stop};
use crate::words::unreadable::Unreadable;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Serves {
    Account,
    Tenant,
    /// One path, for the tenant that the app reads from the request, or else for the account.
    Either,
}

pub(super) fn router<A: App>(server: &Arc<Server<A>>) -> Router {
    let [account, tenant] = &server.settings.paths;
    let routes = match tenant::parameter::<A>() {
        None => vec![(account, Serves::Account)],
        Some(_) if account == tenant => vec![(account, Serves::Either)],
        Some(_) => vec![(account, Serves::Account), (tenant, Serves::Tenant)],
    };
    routes.into_iter().fold(Router::new(), |router, (path, serves)| {
        let server = server.clone();
        // A service claims its whole path, where a method router would share it with the app's.
        router.route_service(
            path,
            tower::service_fn(move |request| serve(server.clone(), serves, request)),
        )
    })
}

async fn serve<A: App>(
    server: Arc<Server<A>>,
    serves: Serves,
    request: axum::extract::Request,
) -> Result<Response, Infallible> {
    let (request, body) = request.into_parts();
    let mut arrival = Arrival::new(&server.runtime, request).await;
    let response = exchange(&server, &mut arrival, serves, body).await;
    Ok(answer::stamp(response.unwrap_or_else(|error| turned_away(&arrival, &error)), arrival.id))
}

async fn exchange<A: App>(
    server: &Server<A>,
    arrival: &mut Arrival<'_, A>,
    serves: Serves,
    body: Body,
) -> Result<Response, CallError> {
    if !server.hosts.admit(&arrival.request) {
        return Err(arrival.rejection(Rejection::ForeignHost));
    }
    let receiving = body::receive(body, &Format::Json, &server.runtime.limits);
    let (SignedIn { caller, begun }, bytes) = arrival.sign_in_then(Needs::Token, receiving).await?;
    let person = caller.user().map(|user| A::user_key(user).to_string()).unwrap_or_default();
    arrival.hook(server.budget.spend(&server.runtime, format!("mcp {person}"))).await?;
    if arrival.request.method != Method::POST {
        return Err(arrival.rejection(Rejection::Method));
    }

    let unreadable = |cause| arrival.error(Stop::Unreadable(cause));
    if Format::of(&arrival.request.headers) != Format::Json {
        return Err(unreadable(Unreadable::MediaType));
    }
    let bytes = bytes.map_err(unreadable)?;
    let text = json::text(&bytes).map_err(unreadable)?;
    let message = match Message::read(text) {
        Ok(message) => message,
        Err(not_a_message) => {
            serde_json::from_str::<IgnoredAny>(text)
                .map_err(|error| unreadable(json::malformed(&error)))?;
            return Ok(reply(StatusCode::BAD_REQUEST, None, Err(not_a_message)));
        }
    };
    // A notification, or a response to a request that this server never makes.
    let (Some(id), Some(method)) = (message.id, &message.method) else {
        return Ok(StatusCode::ACCEPTED.into_response());
    };
    let understood = message.params().and_then(|params| {
        Ok((Generation::of(method, &params, &arrival.request.headers)?, params))
    });
    let (generation, params) = match understood {
        Ok(understood) => understood,
        Err(error) => return Ok(reply(StatusCode::BAD_REQUEST, Some(id), Err(error))),
    };

    let caller = enter_tenant(arrival, caller, serves).await?;
    let bearer = sign_in::bearer(&arrival.request);
    let answer = server
        .answer(Request { method, params, generation, caller, bearer, begun: Some(begun) })
        .await;
    let is_unknown = answer.as_ref().is_err_and(|error| error.code == ErrorCode::METHOD_NOT_FOUND);
    let status = if is_unknown && generation == Generation::Stateless {
        StatusCode::NOT_FOUND
    } else {
        StatusCode::OK
    };
    Ok(reply(status, Some(id), answer))
}

async fn enter_tenant<A: App>(
    arrival: &Arrival<'_, A>,
    caller: Caller<A>,
    serves: Serves,
) -> Result<Caller<A>, CallError> {
    let route_key = match (serves, arrival.parameter("tenant")) {
        (Serves::Account, _) => return Ok(caller),
        (_, Some(in_path)) => Some(in_path.to_owned()),
        (_, None) => arrival.hook(async { Ok(A::Tenant::route_key_of(&arrival.request)) }).await?,
    };
    Ok(match route_key {
        Some(route_key) => caller.in_tenant_named(route_key),
        None if serves == Serves::Either => caller,
        None => caller.in_no_known_tenant(),
    })
}

fn reply(
    status: StatusCode,
    id: Option<&RawValue>,
    answer: Result<Box<RawValue>, ErrorData>,
) -> Response {
    let body = match answer {
        Ok(result) => [
            r#"{"jsonrpc":"2.0","id":"#,
            id.map_or("null", RawValue::get),
            r#","result":"#,
            result.get(),
            "}",
        ]
        .concat(),
        Err(error) => format!(
            r#"{{"jsonrpc":"2.0","id":{},"error":{}}}"#,
            id.map_or("null", RawValue::get),
            json!(error)
        ),
    };
    answer::json(status, body)
}

/// The answer to a request that never became a message.
fn turned_away<A: App>(arrival: &Arrival<'_, A>, error: &CallError) -> Response {
    let code = match error.stop() {
        Stop::Unreadable(Unreadable::Json { .. } | Unreadable::NotUtf8) => ErrorCode::PARSE_ERROR,
        Stop::Failed(_) => ErrorCode::INTERNAL_ERROR,
        _ => ErrorCode::INVALID_REQUEST,
    };
    let data = ErrorData::new(code, error.message(), Some(json!({ "code": error.code() })));
    let mut response = answer::error_with(
        error,
        json!({ "jsonrpc": "2.0", "id": null, "error": data }).to_string(),
    );
    if response.status() == StatusCode::UNAUTHORIZED && sign_in::bearer(&arrival.request).is_some()
    {
        let challenge = HeaderValue::from_static(r#"Bearer error="invalid_token""#);
        response.headers_mut().insert(header::WWW_AUTHENTICATE, challenge);
    }
    response
}
