//! Makes each of Enact's routes also match its path with a trailing slash.
//!
//! People paste URLs that end in a slash, and some clients add one. A redirect would not help,
//! because many clients drop the body or the `Authorization` header when they follow it. Adding
//! more routes would not work either, because axum panics if they clash with the app's routes.

use std::sync::Arc;

use axum::extract::{MatchedPath, Request};
use axum::middleware::{Next, from_fn};
use axum::response::IntoResponse;
use axum::{Extension, Router};
use http::Uri;
use tower::{ServiceExt, service_fn};

/// Decides whether a request's trailing slash should be removed.
struct Matcher {
    /// A copy of the app's router in which each route responds only with its own pattern. None of
    /// the app's layers or handlers runs.
    probe: Router,
    enact_paths: Vec<String>,
}

/// Wraps `app`, in which Enact's routes have the patterns `enact_paths`.
pub(super) fn accept(app: Router, enact_paths: Vec<String>) -> Router {
    let report_pattern = from_fn(async |request: Request, _: Next| {
        let pattern = request.extensions().get::<MatchedPath>().cloned();
        (pattern.map(Extension), ()).into_response()
    });
    let matcher = Arc::new(Matcher { probe: app.clone().layer(report_pattern), enact_paths });

    Router::new().fallback_service(service_fn(move |mut request: Request| {
        let (app, matcher) = (app.clone(), matcher.clone());
        async move {
            if let Some(uri) = matcher.without_slash(request.uri()).await {
                *request.uri_mut() = uri;
            }
            app.oneshot(request).await
        }
    }))
}

impl Matcher {
    /// Returns `uri` without its trailing slash, if no route matches the path with the slash and
    /// one of Enact's routes matches the path without it.
    async fn without_slash(&self, uri: &Uri) -> Option<Uri> {
        let stripped = strip_trailing_slash(uri)?;
        if self.pattern_of(uri).await.is_some() {
            return None;
        }

        // The app may have nested Enact's routes under a prefix.
        let pattern = self.pattern_of(&stripped).await?;
        let is_enact_route = self.enact_paths.iter().any(|path| pattern.as_str().ends_with(path));
        is_enact_route.then_some(stripped)
    }

    /// Returns the pattern of the route that matches `uri`, if there is one.
    async fn pattern_of(&self, uri: &Uri) -> Option<MatchedPath> {
        let mut request = Request::default();
        *request.uri_mut() = uri.clone();

        let Ok(mut response) = ServiceExt::<Request>::oneshot(self.probe.clone(), request).await;
        response.extensions_mut().remove()
    }
}

fn strip_trailing_slash(uri: &Uri) -> Option<Uri> {
    let path = uri.path().strip_suffix('/').filter(|path| !path.is_empty())?;
    let path_and_query = match uri.query() {
        Some(query) => format!("{path}?{query}"),
        None => path.to_owned(),
    };

    let mut parts = uri.clone().into_parts();
    parts.path_and_query = Some(path_and_query.parse().ok()?);
    Uri::from_parts(parts).ok()
}
