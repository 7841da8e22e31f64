//! The board's `list-tasks` as a plain axum handler, for comparison. It runs the same five queries
//! on a default sqlx pool, makes no other checks and issues no cursor.

use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use axum::{Json, Router};
use board::actions::{ListTasks, Tasks};
use board::app::{Role, Team, User};
use enact::Result;
use sha2::{Digest, Sha256};
use sqlx::{Pool, query_as, query_scalar};

const TASKS: &str = "select id, title, status, points, due_on, project_id from tasks
    where team_id in ($1)
      and ($2 is null or status = $2)
      and ($3 is null or lower(title) like '%' || lower($3) || '%' escape '!')
    order by created_at desc, id desc
    limit cast($4 as bigint)";

macro_rules! router {
    ($name:ident, $engine:ty) => {
        pub fn $name(url: &str) -> Result<Router> {
            async fn list(
                pool: &Pool<$engine>,
                slug: &str,
                secret: &str,
                input: ListTasks,
            ) -> Result<Tasks> {
                let token = query_scalar("select user_key from enact_tokens where hash = $1");
                let user: String =
                    token.bind(hex::encode(Sha256::digest(secret))).fetch_one(pool).await?;
                let user: User = query_as("select id, name from users where id = $1")
                    .bind(user.parse::<i64>()?)
                    .fetch_one(pool)
                    .await?;
                let team: Team =
                    query_as("select id, slug, name, timezone from teams where slug = $1")
                        .bind(slug)
                        .fetch_one(pool)
                        .await?;
                let role = query_scalar(
                    "select role from memberships where team_id = $1 and user_id = $2",
                );
                let _: Role = role.bind(team.id).bind(user.id).fetch_one(pool).await?;
                let tasks = query_as(TASKS).bind(team.id).bind(input.status).bind(input.search);
                let tasks =
                    tasks.bind(i64::from(input.limit.unwrap_or(20))).fetch_all(pool).await?;
                Ok(Tasks { tasks, next_cursor: None })
            }
            let handler = async |State(pool),
                                 Path::<String>(slug),
                                 headers: HeaderMap,
                                 Json(input)| {
                let bearer = headers.get("authorization").and_then(|it| it.to_str().ok());
                let secret = bearer.unwrap_or_default().trim_start_matches("Bearer ");
                list(&pool, &slug, secret, input).await.map(Json).map_err(|_| StatusCode::NOT_FOUND)
            };
            let router = Router::new().route("/teams/{team}/actions/list-tasks", post(handler));
            Ok(router.with_state(Pool::<$engine>::connect_lazy(url)?))
        }
    };
}

router!(on_sqlite, sqlx::Sqlite);
router!(on_postgres, sqlx::Postgres);
