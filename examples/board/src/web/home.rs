//! A plain HTML page that works without building the React app. It lists a team's tasks, and has a
//! form that posts to `create-task`.

use askama::Template;
use axum::Router;
use axum::extract::{Query, Request, State};
use axum::http::{HeaderMap, HeaderValue, Uri};
use axum::middleware::map_request;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use enact::http::{CsrfToken, FailedForm, OrGuest};
use enact::{Actions, CallerKind};
use serde::{Deserialize, Serialize};
use tower_sessions::Session;

use super::actions::ListTasks;
use super::{Board, Failure, Team, User, not_found, page, sign_in};
use crate::public_url::Prefix;
use crate::records::Task;

const FAILED_FORM: &str = "failed_form";
const ALREADY_ADDED: &str =
    "This form had already added a task with another title. Press Add task to add this one too.";

#[derive(Template)]
#[template(path = "home.html")]
struct HomePage<'a> {
    prefix: &'a Prefix,
    user: &'a User,
    teams: &'a [Team],
    team: &'a Team,
    tasks: Vec<Task>,
    draft: Draft,
    csrf_token: &'a CsrfToken,
    /// A new key for each rendering of the form, so that a double click adds only one task.
    idempotency_key: u128,
}

/// The values and errors of a rejected form, which are stored in the session until the page is
/// shown again.
#[derive(Default, Serialize, Deserialize)]
struct Draft {
    title: String,
    errors: Vec<String>,
}

#[derive(Deserialize)]
struct Choice {
    team: Option<String>,
}

/// Adds the page to a router that already has the route to which its form posts.
pub(super) fn add_to(router: Router<Actions<Board>>) -> Router<Actions<Board>> {
    router.layer(map_request(copy_key_to_header)).route("/", get(show))
}

/// Gives Enact the idempotency key that the form has in its URL, because an HTML form cannot send a
/// header.
async fn copy_key_to_header(mut request: Request) -> Request {
    let key = request.uri().query().and_then(|query| query.strip_prefix("_key="));
    if let Some(key) = key.and_then(|key| HeaderValue::from_str(key).ok()) {
        request.headers_mut().insert("idempotency-key", key);
    }
    request
}

async fn show(
    State(actions): State<Actions<Board>>,
    OrGuest(caller): OrGuest<Board>,
    session: Session,
    Query(choice): Query<Choice>,
    uri: Uri,
    headers: HeaderMap,
) -> Result<Response, Failure> {
    // Only a session may see this page. The page lists all of the user's teams, and a token that is
    // bound to one team must not learn about the others.
    let Some(user) = caller.user().filter(|_| caller.kind() == CallerKind::Session).cloned() else {
        return Ok(sign_in::redirect_from(&actions.app().prefix, &uri));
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
        return not_found::show(State(actions), headers).await;
    };

    let newest = ListTasks { limit: Some(50), ..ListTasks::default() };
    let tasks = actions.run(caller.in_tenant(team.id), newest).await?.tasks;
    let draft = match session.get_value(FAILED_FORM).await? {
        Some(_) => session.remove(FAILED_FORM).await?.unwrap_or_default(),
        None => Draft::default(),
    };
    let csrf_token = actions.csrf_token(&user)?;
    let page = page(&HomePage {
        prefix: &actions.app().prefix,
        user: &user,
        teams: &teams,
        team,
        tasks,
        draft,
        csrf_token: &csrf_token,
        idempotency_key: fastrand::u128(..),
    })?;
    Ok((csrf_token, page).into_response())
}

/// Redirects the browser back to its form, and stores the typed title and the errors in the session
/// so that the page can show them.
pub(crate) async fn show_errors(form: FailedForm, home_page: String) -> Result<Redirect, Failure> {
    let error = form.error();
    let violations = error.violations();
    let mut errors: Vec<_> =
        violations.iter().map(|it| format!("{}: {}", it.field(), it.message())).collect();
    if errors.is_empty() {
        errors.push(match error.code() {
            "key-reused" => ALREADY_ADDED.to_owned(),
            _ => error.message(),
        });
    }

    // A form that fails the CSRF check may be another user's, so its text must not be shown.
    let title = form.values().get("title").filter(|_| error.code() != "csrf");
    let title = title.and_then(|title| title.as_str()).unwrap_or("");
    if let Some(session) = form.request().extensions.get::<Session>() {
        session
            .insert(FAILED_FORM, Draft { title: title.chars().take(1000).collect(), errors })
            .await?;
    }

    // Without a `Referer`, `back` gives the root of the host, which may belong to another app.
    let back = form.back();
    Ok(Redirect::to(if back.starts_with(&home_page) { &back } else { &home_page }))
}
