//! A plain HTML page that works without building the React app. It lists a team's tasks, and has a
//! form that posts to `create-task`.

use askama::Template;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use enact::http::{CsrfToken, FailedForm, OrGuest};
use enact::{Actions, CallerKind};
use serde::{Deserialize, Serialize};
use tower_sessions::Session;

use super::actions::ListTasks;
use super::{Board, Failure, Team, User, page};
use crate::records::Task;

const FAILED_FORM: &str = "failed_form";

#[derive(Template)]
#[template(path = "home.html")]
struct HomePage<'a> {
    user: &'a User,
    teams: &'a [Team],
    team: &'a Team,
    tasks: Vec<Task>,
    draft: Draft,
    csrf_token: &'a CsrfToken,
}

/// The values and errors of a rejected form, which are stored in the session until the page is
/// shown again.
#[derive(Default, Serialize, Deserialize)]
struct Draft {
    title: String,
    errors: Vec<String>,
}

#[derive(Deserialize)]
pub(super) struct Choice {
    team: Option<String>,
}

pub(super) async fn show(
    State(actions): State<Actions<Board>>,
    OrGuest(caller): OrGuest<Board>,
    session: Session,
    Query(choice): Query<Choice>,
) -> Result<Response, Failure> {
    // Only a session may see this page. The page lists all of the user's teams, and a token that is
    // bound to one team must not learn about the others.
    let Some(user) = caller.user().filter(|_| caller.kind() == CallerKind::Session).cloned() else {
        return Ok(Redirect::to("/login").into_response());
    };
    let teams: Vec<Team> = sqlx::query_as(
        "select id, slug, name, timezone from teams join memberships on team_id = id
         where user_id = $1 order by id",
    )
    .bind(user.id)
    .fetch_all(actions.database().pool())
    .await?;
    let Some(team) =
        teams.iter().find(|team| choice.team.as_ref().is_none_or(|slug| *slug == team.slug))
    else {
        return Ok((StatusCode::NOT_FOUND, "Not found.").into_response());
    };

    let newest = ListTasks { limit: Some(50), ..ListTasks::default() };
    let tasks = actions.run(caller.in_tenant(team.id), newest).await?.tasks;
    let draft = match session.get_value(FAILED_FORM).await? {
        Some(_) => session.remove(FAILED_FORM).await?.unwrap_or_default(),
        None => Draft::default(),
    };
    let csrf_token = actions.csrf_token(&user)?;
    let page = page(&HomePage {
        user: &user,
        teams: &teams,
        team,
        tasks,
        draft,
        csrf_token: &csrf_token,
    })?;
    Ok((csrf_token, page).into_response())
}

/// Redirects the browser back to its form, and stores the typed title and the errors in the session
/// so that the page can show them.
pub(crate) async fn show_errors(form: FailedForm) -> Result<Redirect, Failure> {
    let violations = form.error().violations();
    let mut errors: Vec<_> =
        violations.iter().map(|it| format!("{}: {}", it.field(), it.message())).collect();
    if errors.is_empty() {
        errors.push(form.error().message());
    }
    let title = form.values().get("title").and_then(|title| title.as_str()).unwrap_or("");
    if let Some(session) = form.request().extensions.get::<Session>() {
        session
            .insert(FAILED_FORM, Draft { title: title.chars().take(1000).collect(), errors })
            .await?;
    }
    Ok(Redirect::to(&form.back()))
}
