//! The `/session` route, from which the React page loads the signed-in user and their teams.

use axum::extract::State;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use enact::Actions;
use serde::Serialize;
use serde_json::json;
use sqlx::{FromRow, query_as};

use super::session_user::SessionUser;
use super::tour::Tour;
use super::{Board, Failure, Role};
use crate::settings::Settings;

/// One of the user's teams, as the page needs it.
#[derive(FromRow, Serialize)]
struct TeamInfo {
    id: i64,
    slug: String,
    name: String,
    timezone: String,
    role: Role,
    #[sqlx(skip)]
    projects: Vec<ProjectInfo>,
    /// The scripted tour's prompts that this role can carry out, or `None` if a model is set.
    #[sqlx(skip)]
    tour: Option<Vec<&'static str>>,
}

#[derive(FromRow, Serialize)]
struct ProjectInfo {
    id: i64,
    name: String,
    archived: bool,
}

pub(super) fn routes(settings: &Settings) -> Router<Actions<Board>> {
    let is_scripted = settings.model() == [None, None];
    Router::new().route("/session", get(move |actions, user| show(actions, user, is_scripted)))
}

async fn show(
    State(actions): State<Actions<Board>>,
    SessionUser(user): SessionUser,
    is_scripted: bool,
) -> Result<Response, Failure> {
    let pool = actions.database().pool();
    let tour_for = |role| is_scripted.then(|| Tour::prompts(role));

    let teams = query_as(
        "select id, slug, name, timezone, role from teams join memberships on team_id = id
         where user_id = $1 order by id",
    );
    let mut teams: Vec<TeamInfo> = teams.bind(user.id).fetch_all(pool).await?;
    for team in &mut teams {
        let projects = query_as(
            "select id, name, archived_at is not null as archived from projects
             where team_id = $1 order by name",
        );
        team.projects = projects.bind(team.id).fetch_all(pool).await?;
        team.tour = tour_for(team.role);
    }

    let session = json!({
        "user": { "id": user.id, "name": user.name },
        "teams": teams,
        "tour": tour_for(Role::Owner),
    });
    Ok((actions.csrf_token(&user)?, Json(session)).into_response())
}
