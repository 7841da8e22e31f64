//! The HTTP routes of an app's copilots.

use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::response::Response;
use axum::routing::{MethodFilter, on, post};
use http::{Method, StatusCode};

use super::handler::CopilotHandler;
use super::{Copilot, views};
use crate::base::error::Error;
use crate::core::actions::Actions;
use crate::core::app::App;
use crate::core::checked_app::CheckedApp;
use crate::surfaces::agent::Agents;
use crate::web::authentication::RequiredAuth;
use crate::web::exchange::HttpExchange;
use crate::web::routes::{Owner, Placement, ServedPath};
use crate::web::{Web, response};

/// How these routes are described when their paths are checked against the app's other routes.
const OWNER: Owner = Owner::new("a copilot", Placement::SharedRouter);

/// The name of the path parameter that identifies the table to refresh.
const REFERENCE: &str = "enact_view";
/// The names of the path parameters that identify a conversation and an attached file.
pub(super) const CONVERSATION_ID: &str = "enact_conversation";
pub(super) const FILE_ID: &str = "enact_file";

/// What a request to a copilot asks for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Endpoint {
    Turn,
    Transcript,
    Delete,
    Resume,
    Stop,
    List,
    Create,
    Rename,
    Download,
}

/// Returns each path of a copilot, with the endpoint for each method of that path.
fn endpoints<A: App>(copilot: &Copilot<A>) -> Vec<(String, Vec<(Method, Endpoint)>)> {
    use Endpoint::*;
    let below = |rest: &str| format!("{}/{rest}", copilot.path.trim_end_matches('/'));

    let main = vec![(Method::GET, Transcript), (Method::POST, Turn), (Method::DELETE, Delete)];
    let mut paths = vec![
        (copilot.path.clone(), main),
        // `useChat` puts its chat id in the first segment, which is ignored.
        (below("{enact_chat}/stream"), vec![(Method::GET, Resume)]),
        (below("stop"), vec![(Method::POST, Stop)]),
    ];

    if copilot.has_list {
        let one = below(&format!("conversations/{{{CONVERSATION_ID}}}"));
        paths.push((below("conversations"), vec![(Method::GET, List), (Method::POST, Create)]));
        paths.push((one, vec![(Method::PATCH, Rename), (Method::DELETE, Delete)]));
    }
    if copilot.accepts_attachments {
        paths.push((below(&format!("attachments/{{{FILE_ID}}}")), vec![(Method::GET, Download)]));
    }
    paths
}

/// Returns the routes of every copilot, and the routes that refresh tables if the app has any
/// copilot.
pub(crate) fn router<A: App>(actions: &Actions<A>) -> Router {
    let agents = actions.agents();
    let web = actions.web();

    let mut router = Router::new();
    for copilot in &agents.copilots {
        let handler = Arc::new(CopilotHandler {
            web: web.clone(),
            actions: actions.clone(),
            copilot: copilot.clone(),
        });

        for (path, methods) in endpoints(copilot) {
            for (method, endpoint) in methods {
                let Ok(method) = MethodFilter::try_from(method) else { continue };
                let handler = handler.clone();
                let serve =
                    move |request: Request| async move { handler.serve(endpoint, request).await };
                router = router.route(&path, on(method, serve));
            }
        }
    }

    let prefixes = web.settings.distinct_prefixes::<A>();
    let tenant_prefix = prefixes.last().cloned();
    for prefix in prefixes.into_iter().filter(|_| !agents.copilots.is_empty()) {
        let web = web.clone();
        let in_a_tenant = Some(&prefix) == tenant_prefix.as_ref();
        let refresh =
            move |request: Request| async move { refresh(&web, in_a_tenant, request).await };
        router = router.route(&refresh_path(&prefix), post(refresh));
    }
    router
}

/// Returns the paths and methods that [`router`] serves.
pub(crate) fn paths<A: App>(app: &CheckedApp<A>) -> Vec<ServedPath> {
    let agents = app.extensions.get::<Agents<A>>();
    let settings = app.http_settings();
    let served = |path, methods: &[Method]| ServedPath::new(OWNER, path, methods);

    let mut paths = Vec::new();
    for (path, endpoints) in agents.copilots.iter().flat_map(|copilot| endpoints(copilot)) {
        let methods: Vec<Method> = endpoints.into_iter().map(|(method, _)| method).collect();
        paths.push(served(path, &methods));
    }

    let prefixes = settings.distinct_prefixes::<A>();
    for prefix in prefixes.iter().filter(|_| !agents.copilots.is_empty()) {
        paths.push(served(refresh_path(prefix), &[Method::POST]));
    }
    paths
}

fn refresh_path(prefix: &str) -> String {
    format!("{prefix}/actions/_views/{{{REFERENCE}}}")
}

/// Handles a request to refresh a table that a conversation has shown.
async fn refresh<A: App>(web: &Web<A>, in_a_tenant: bool, request: Request) -> Response {
    let (request, body) = request.into_parts();
    let mut exchange = HttpExchange::new(web, request).await;
    let refreshed = async {
        let mut unread = exchange.authenticate(RequiredAuth::User, body).await?;
        exchange.require_membership(&mut unread, in_a_tenant).await?;
        let caller = exchange.read(unread).await?.authenticated.caller;
        let caller = exchange.enter_tenant(caller, in_a_tenant).await?;

        let reference = exchange.incoming.parameter(REFERENCE).ok_or_else(Error::not_found)?;
        let done = views::refresh(&web.runtime, caller, reference).await?;
        Ok(response::json(StatusCode::OK, String::from(done.json)))
    };

    let refreshed = refreshed.await;
    exchange.respond(refreshed).await
}
