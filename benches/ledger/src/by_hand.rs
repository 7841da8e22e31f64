//! The `post` action as a plain axum handler, for comparison. It makes the same look-ups, and runs
//! the same statements in one transaction.

use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use axum::{Json, Router};
use chrono::Utc;
use enact::uuid::Uuid;
use enact::{Error, Result, allow_if};
use sha2::{Digest, Sha256};
use sqlx::pool::PoolOptions;
use sqlx::{Database as _, Pool, query, query_scalar};

use super::Engine;
use super::app::{ROLE, TEAM, USER};
use super::entries::{ADD_LEG, Post, Posted};

#[derive(Clone)]
struct Pools {
    reads: Pool<Engine>,
    writes: Pool<Engine>,
}

pub fn router(pool: &Pool<Engine>) -> Router {
    // Use a pool without Enact's hooks, which would add a ping to each of these queries.
    let plain = PoolOptions::<Engine>::new().test_before_acquire(false);
    let pool = &plain.connect_lazy_with((*pool.connect_options()).clone());
    // On SQLite, writers are fastest when they queue for a single connection.
    let writes = match Engine::NAME {
        "SQLite" => (pool.options().clone().max_connections(1))
            .connect_lazy_with((*pool.connect_options()).clone()),
        _ => pool.clone(),
    };
    let handler = async |State(pools), Path(team), headers, Json(entry)| {
        let posted = post_once(&pools, team, &headers, entry).await;
        posted.map(Json).map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))
    };
    let pools = Pools { reads: pool.clone(), writes };
    Router::new().route("/by-hand/{team}/post", post(handler)).with_state(pools)
}

async fn post_once(pools: &Pools, team: i64, headers: &HeaderMap, entry: Post) -> Result<Posted> {
    let header = |name| headers.get(name).and_then(|it| it.to_str().ok()).ok_or_else(Error::denied);
    let digest = |text: &str| hex::encode(Sha256::digest(text));
    let secret = header("authorization")?.trim_start_matches("Bearer ");
    let token = query_scalar("select user_key from enact_tokens where hash = $1");
    let user: String = token.bind(digest(secret)).fetch_one(&pools.reads).await?;
    let user: i64 = query_scalar(USER).bind(user.parse::<i64>()?).fetch_one(&pools.reads).await?;
    let team: i64 = query_scalar(TEAM).bind(team).fetch_one(&pools.reads).await?;
    let role: String = query_scalar(ROLE).bind(team).bind(user).fetch_one(&pools.reads).await?;
    allow_if(role == "clerk")?;

    let posted = Posted { request_id: Uuid::now_v7().to_string() };
    let mut transaction = pools.writes.begin().await?;
    let claim: i64 = query_scalar(
        "insert into enact_journal (at, status, action, effect, surface, model_driven, user_key,
             tenant_key, request_id, records, touches, key_hash)
         values ($1, 'completed', 'post', 'write', 'http', 0, $2, $3, $4, '{}', '[]', $5) returning id",
    )
    .bind(Utc::now().timestamp_millis())
    .bind(user.to_string())
    .bind(team.to_string())
    .bind(&posted.request_id)
    .bind(digest(&format!("{user} {team} {}", header("idempotency-key")?)))
    .fetch_one(&mut *transaction)
    .await?;
    for sign in [1, -1] {
        let leg = query(ADD_LEG).bind(team).bind(&entry.memo).bind(sign * i64::from(entry.amount));
        leg.bind(&posted.request_id).execute(&mut *transaction).await?;
    }
    let reply = query("update enact_journal set sealed = $1 where id = $2");
    reply.bind(serde_json::to_string(&posted)?).bind(claim).execute(&mut *transaction).await?;
    transaction.commit().await?;
    Ok(posted)
}
