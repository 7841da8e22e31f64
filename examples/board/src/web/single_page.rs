//! Serves the React page in `web/`, and the `/session` route from which the page loads the
//! signed-in user and their teams.

use axum::extract::State;
use axum::http::header;
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use enact::Actions;
use serde_json::json;
use sqlx::query_as;
use tower_http::services::ServeDir;

use super::session_user::SessionUser;
use super::{Board, Failure, Role, home};
use crate::settings::Settings;
use crate::tour::Tour;

const POLICY: &str = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; frame-ancestors 'none'";

pub(super) fn routes(settings: &Settings) -> Router<Actions<Board>> {
    let (index, has_a_model) = (settings.page.join("index.html"), settings.model() != [None, None]);
    let router = Router::new()
        .route("/session", get(move |actions, user| session(actions, user, has_a_model)));
    if !index.is_file() {
        return router.route("/", get(home::show));
    }
    let page = get(async move |_: SessionUser| {
        let headers =
            [(header::CONTENT_SECURITY_POLICY, POLICY), (header::CACHE_CONTROL, "no-store")];
        Ok::<_, Failure>((headers, Html(tokio::fs::read(index).await?)))
    });
    router
        .route("/", page.clone())
        .route("/settings", page)
        .nest_service("/assets", ServeDir::new(settings.page.join("assets")))
}

async fn session(
    State(actions): State<Actions<Board>>,
    SessionUser(user): SessionUser,
    has_a_model: bool,
) -> Result<Response, Failure> {
    let (pool, mut teams) = (actions.database().pool(), Vec::new());
    let memberships = "select id, slug, name, role from teams join memberships on team_id = id where user_id = $1 order by id";
    let memberships: Vec<(i64, String, String, Role)> =
        query_as(memberships).bind(user.id).fetch_all(pool).await?;
    for (id, slug, name, role) in memberships {
        let projects = query_as("select id, name from projects where team_id = $1 order by name");
        let projects: Vec<(i64, String)> = projects.bind(id).fetch_all(pool).await?;
        let projects: Vec<_> =
            projects.iter().map(|(id, name)| json!({ "id": id, "name": name })).collect();
        teams.push(json!({ "slug": slug, "name": name, "role": role, "projects": projects }));
    }
    let session = json!({ "user": { "name": user.name }, "teams": teams, "tour": (!has_a_model).then(Tour::prompts) });
    Ok((actions.csrf_token(&user)?, Json(session)).into_response())
}
