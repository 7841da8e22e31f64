//! The handler of the generated routes, the REST routes and the custom routes. It turns a request
//! into a call.

use std::any::TypeId;
use std::fmt;
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::handler::Handler;
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, any, on};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::request::Parts;
use http::{Method, StatusCode, header};
use tower::ServiceExt;

use super::etag::Precondition;
use super::jobs::StatusPath;
use super::rest::Rest;
use super::{HttpExtension, Mount, spreadsheet, success};
use crate::base::error::Error;
use crate::base::error::call_error::{CallError, Rejection};
use crate::core::actions::Actions;
use crate::core::app::App;
use crate::core::catalog::Catalog;
use crate::core::checked_app::CheckedApp;
use crate::core::pipeline::{self, BoxedHook, Call};
use crate::core::surface::EntryPoint;
use crate::features::jobs::status::submit;
use crate::features::table::csv_request::CsvRequest;
use crate::web::authentication::{Authenticated, RequiredAuth};
use crate::web::exchange::{HttpExchange, ReceivedRequest};
use crate::web::routes::{Owner, Placement, ServedPath};
use crate::web::settings::path_error;
use crate::web::{Web, body, precognition, response};

const GENERATED_ROUTES: Owner = Owner::new("the generated routes", Placement::SharedRouter);
const REST_ROUTE: Owner = Owner::new("a REST route", Placement::SharedRouter);
const CUSTOM_ROUTE: Owner = Owner::new("a mounted action", Placement::SharedRouter);

/// The path parameter that has the action's name on a generated route. It is not called `name`,
/// because every other path parameter fills an input field, and `name` is a common field.
const ACTION_PARAMETER: &str = "enact_action";

/// An axum handler that runs an action.
///
/// [`Builder::mount`](crate::Builder::mount) passes one to your `methods` function, such as
/// `axum::routing::get`, and its documentation has an example.
#[doc(alias = "handler")]
#[derive(Clone)]
pub struct Endpoint(Arc<dyn Fn(Request) -> BoxFuture<'static, Response> + Send + Sync>);

/// The kind of route that an [`Endpoint`] serves.
#[derive(Clone, Copy)]
enum Route {
    /// A generated route, which serves tenant-scoped actions, account-level actions, or both. It
    /// serves both if the tenant prefix and the account prefix are the same.
    Generated { for_tenants: bool, for_accounts: bool },
    /// A REST route of the action of this type.
    Rest(TypeId),
    /// A custom route for the action of this type.
    Mounted(TypeId),
}

/// Builds the generated routes, the REST routes and the app's custom routes.
pub(super) fn router<A: App>(actions: &Actions<A>) -> Router {
    let web = actions.web();
    let [account, tenant] = web.settings.prefixes::<A>();
    let shared = account == tenant;

    let for_accounts = Route::Generated { for_tenants: shared, for_accounts: true };
    let mut router =
        Router::new().route(&generated_path(&account), any(Endpoint::new(web, for_accounts)));
    if !shared {
        let for_tenants = Route::Generated { for_tenants: true, for_accounts: false };
        router = router.route(&generated_path(&tenant), any(Endpoint::new(web, for_tenants)));
    }

    for (action, method, path) in rest_routes(&actions.runtime.catalog) {
        // axum has a filter for every method that an action can declare.
        if let Ok(method) = MethodFilter::try_from(method.clone()) {
            router = router.route(path, on(method, Endpoint::new(web, Route::Rest(action))));
        }
    }

    for mount in &actions.extensions.get::<HttpExtension>().mounts {
        let endpoint = Endpoint::new(web, Route::Mounted(mount.action));
        router = router.route(&mount.path, (mount.methods)(endpoint));
    }
    router
}

/// Returns the action's type, the method and the path of each REST route.
fn rest_routes<A: App>(catalog: &Catalog<A>) -> impl Iterator<Item = (TypeId, &Method, &str)> {
    catalog.entries().flat_map(|entry| {
        let routes = entry.declaration.rest_routes.iter();
        routes.map(|(method, path)| (entry.type_id, method, path.as_str()))
    })
}

/// Returns the path pattern of the generated route under `prefix`.
fn generated_path(prefix: &str) -> String {
    format!("{prefix}/actions/{{{ACTION_PARAMETER}}}")
}

/// Lists the paths of [`router`]. An invalid path is left out, because `check` reports it
/// separately.
pub(super) fn paths<A: App>(app: &CheckedApp<A>) -> Vec<ServedPath> {
    let prefixes = app.http_settings().distinct_prefixes::<A>();
    let generated = prefixes
        .iter()
        .map(|prefix| ServedPath::new(GENERATED_ROUTES, generated_path(prefix), &[]));

    let mounts = app.extensions.get::<HttpExtension>().mounts.iter();
    let mounted = mounts.filter(|mount| path_error(&mount.path).is_none()).map(|mount| {
        // axum lists HEAD for every GET route, but still lets another route on the same path handle
        // HEAD, so HEAD is not a clash.
        let methods: Vec<_> = mount.methods().into_iter().filter(|it| it != Method::HEAD).collect();
        ServedPath::new(CUSTOM_ROUTE, mount.path.clone(), &methods)
    });

    let rest = rest_routes(&app.runtime.catalog)
        .filter(|(_, _, path)| path_error(path).is_none())
        .map(|(_, method, path)| {
            ServedPath::new(REST_ROUTE, path.to_owned(), std::slice::from_ref(method))
        });
    generated.chain(rest).chain(mounted).collect()
}

impl Mount {
    /// Returns the methods that the app chose for this route, or an empty list if it accepts every
    /// method.
    ///
    /// axum reveals a route's methods only in the `Allow` header of a 405 response, so this sends
    /// the route a request with a made-up method.
    pub(crate) fn methods(&self) -> Vec<Method> {
        let not_allowed = || async { StatusCode::METHOD_NOT_ALLOWED.into_response() };
        // A fallback that is added last is outside the app's layers, so none of the app's code
        // runs.
        let router = (self.methods)(Endpoint(Arc::new(move |_| not_allowed().boxed())))
            .fallback(not_allowed);

        let probe = Request::builder().method("PROBE").body(Body::empty()).ok();
        let response = probe.and_then(|probe| router.oneshot(probe).now_or_never()?.ok());

        let allowed = response
            .as_ref()
            .and_then(|response| response.headers().get(header::ALLOW)?.to_str().ok());
        allowed
            .into_iter()
            .flat_map(|list| list.split(','))
            .filter_map(|method| method.trim().parse().ok())
            .collect()
    }
}

impl Endpoint {
    fn new<A: App>(web: &Arc<Web<A>>, route: Route) -> Self {
        let web = web.clone();
        Self(Arc::new(move |request| serve(web.clone(), route, request).boxed()))
    }
}

impl<S> Handler<Endpoint, S> for Endpoint {
    type Future = BoxFuture<'static, Response>;

    fn call(self, request: Request, _: S) -> Self::Future {
        (self.0)(request)
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Endpoint").finish_non_exhaustive()
    }
}

/// Handles one request, and adds the headers that every response has.
async fn serve<A: App>(web: Arc<Web<A>>, route: Route, request: Request) -> Response {
    let (request, body) = request.into_parts();
    let is_dry_run = precognition::is_requested(&request);
    let mut exchange = HttpExchange::new(&web, request).await;
    let id = exchange.incoming.id;

    let response = match call(&mut exchange, route, body, is_dry_run).await {
        Ok(response) => response,
        Err(error) => exchange.failure(error).await,
    };
    response::add_standard_headers(precognition::add_headers(response, is_dry_run), id)
}

/// Finds the action, authenticates the caller, reads the input and runs the call or its dry run.
async fn call<A: App>(
    exchange: &mut HttpExchange<'_, A>,
    route: Route,
    body: Body,
    is_dry_run: bool,
) -> Result<Response, CallError> {
    let web = exchange.web;
    let runtime = &web.runtime;
    let (entry_point, entry) = match route {
        Route::Rest(action) => (EntryPoint::RestRoute, runtime.catalog.of_type(action)),
        Route::Mounted(action) => (EntryPoint::AppCode, runtime.catalog.of_type(action)),
        Route::Generated { .. } if exchange.incoming.request.method != Method::POST => {
            return Err(exchange.incoming.rejection(Rejection::Method));
        }
        Route::Generated { for_tenants, for_accounts } => {
            let named = exchange
                .incoming
                .parameter(ACTION_PARAMETER)
                .and_then(|name| runtime.catalog.named(name));
            (
                EntryPoint::GeneratedRoute,
                named.filter(|entry| if entry.tenant_scoped { for_tenants } else { for_accounts }),
            )
        }
    };

    exchange.incoming.action = entry.map(|entry| &*entry.name);

    let is_rest_route = entry_point == EntryPoint::RestRoute;
    let is_public = entry_point != EntryPoint::GeneratedRoute
        && entry.is_some_and(|entry| entry.declaration.admits_guests);
    let needs = if is_public { RequiredAuth::Optional } else { RequiredAuth::User };
    let in_a_tenant = entry.is_some_and(|entry| entry.tenant_scoped);

    // If the body may be large, run the access checks before reading it.
    let mut unread = exchange.authenticate(needs, body).await?;
    if let Some(caller) = unread.caller_to_authorize() {
        let caller = exchange.enter_tenant(caller, in_a_tenant).await?;
        pipeline::authorize(runtime, entry, entry_point.clone(), caller, !is_dry_run).await?;
    }

    let ReceivedRequest {
        authenticated: Authenticated { caller, auth_transaction },
        input,
        memory,
        ..
    } = exchange.read(unread).await?;
    let input = body::with_query(input, &exchange.incoming.request);

    let caller = exchange.enter_tenant(caller, in_a_tenant).await?;
    let mut fixed = exchange.incoming.parameters.clone().ok_or_else(|| {
        exchange.incoming.to_call_error(Error::not_found_because("the path is not UTF-8"))
    })?;
    fixed.retain(|(name, _)| name != ACTION_PARAMETER);

    let request = &exchange.incoming.request;
    let precondition =
        entry.and_then(|entry| Precondition::of(runtime, entry, is_rest_route, request));
    let etag = precondition.as_ref().map(Precondition::etag_slot);

    // A precondition is about the record as it is now, so such a request runs at once.
    let deferred = entry.filter(|_| precondition.is_none()).and_then(|entry| {
        Some((entry, StatusPath::if_deferred(exchange, entry, &caller)?, caller.clone()))
    });

    let csv_request =
        entry.and_then(|it| CsvRequest::to(it)).filter(|_| spreadsheet::is_preferred(request));
    let hook: Option<BoxedHook<A>> = match precondition {
        Some(precondition) => Some(Box::new(precondition)),
        None => csv_request.clone().map(|hook| Box::new(hook) as _),
    };

    let key = idempotency_key(request);
    let call = Call {
        fixed,
        key,
        memory,
        hook,
        auth_transaction: Some(auth_transaction),
        ..Call::unparsed(entry_point, caller, input)
    };

    if is_dry_run {
        pipeline::dry_run(runtime, entry, call).await?;
        return Ok(precognition::success_response());
    }

    if let Some((entry, status_path, caller)) = deferred {
        let job = Box::pin(submit(runtime, entry, call, None)).await?;
        let accepted = Box::pin(status_path.accepted(exchange, entry, caller, job)).await;

        // The job has been queued and counted, so an error must not say that nothing was done.
        let after_queueing = |error: CallError| error.with_outage(None).with_counted(true);
        return accepted.map_err(|error| after_queueing(exchange.incoming.to_call_error(error)));
    }

    let completed = pipeline::run(runtime, entry, call).await?;

    let entry = entry.ok_or_else(|| exchange.incoming.to_call_error(Error::not_found()))?;

    let rest = Rest::of(entry).filter(|_| is_rest_route);
    let version = etag.as_ref().and_then(|slot| slot.get());
    let response = match version {
        Some(version) if version.client_has_it => StatusCode::NOT_MODIFIED.into_response(),
        _ => {
            let export = csv_request.and_then(CsvRequest::into_file);
            success::response(exchange, entry, rest, completed, export)?
        }
    };
    Ok((version.map(|version| [(header::ETAG, version.etag.clone())]), response).into_response())
}

/// Returns the value of the `Idempotency-Key` header, without any quotes around it.
///
/// A header that is not UTF-8, or that is sent twice, is returned as the empty key, which the
/// pipeline rejects.
fn idempotency_key(request: &Parts) -> Option<String> {
    let mut values = request.headers.get_all("idempotency-key").iter();
    let key = str::from_utf8(values.next()?.as_bytes()).ok().filter(|_| values.next().is_none());
    let key = key.unwrap_or("").trim();
    Some(key.strip_prefix('"').and_then(|key| key.strip_suffix('"')).unwrap_or(key).to_owned())
}
