//! Serves the React page that was built from `web/`.

use std::path::Path;

use axum::Router;
use axum::http::header;
use axum::response::Html;
use axum::routing::get;
use enact::Actions;
use tower_http::services::ServeDir;

use super::session_user::SessionUser;
use super::{Board, Failure};

const POLICY: &str = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; frame-ancestors 'none'";

/// Returns the page's routes, or `None` if `directory` has no built page.
pub(super) fn routes(directory: &Path) -> Option<Router<Actions<Board>>> {
    let index = directory.join("index.html");
    if !index.is_file() {
        return None;
    }

    let page = get(async move |_: SessionUser| {
        let headers =
            [(header::CONTENT_SECURITY_POLICY, POLICY), (header::CACHE_CONTROL, "no-store")];
        Ok::<_, Failure>((headers, Html(tokio::fs::read(index).await?)))
    });
    let assets = ServeDir::new(directory.join("assets"));

    let mut pages = Router::new();
    for path in ["/", "/inbox", "/projects", "/settings"] {
        pages = pages.route(path, page.clone());
    }
    Some(pages.nest_service("/assets", assets))
}
