//! Stores sessions in the database, so that they survive a restart.

use async_trait::async_trait;
use axum::http::header::SET_COOKIE;
use axum::http::request::Parts;
use axum::response::Response;
use chrono::Utc;
use sqlx::{Pool, query, query_scalar};
use tower_sessions::cookie::SameSite;
use tower_sessions::cookie::time::Duration;
use tower_sessions::session::{Id, Record};
use tower_sessions::session_store::{Error, Result};
use tower_sessions::{Expiry, Session, SessionManagerLayer, SessionStore};

use super::Engine;
use crate::public_url::PublicUrl;

pub(crate) const COOKIE: &str = "board_session";
pub(super) const USER_ID: &str = "user_id";

/// Marks the response to a sign-in or a sign-out, which may set or delete the session cookie.
#[derive(Clone, Copy)]
pub(super) struct ChangesCookie;

#[derive(Clone, Debug)]
pub(super) struct Store(Pool<Engine>);

pub(super) fn layer(pool: &Pool<Engine>, public_url: &PublicUrl) -> SessionManagerLayer<Store> {
    SessionManagerLayer::new(Store(pool.clone()))
        .with_name(COOKIE)
        .with_same_site(SameSite::Lax)
        .with_expiry(Expiry::OnInactivity(Duration::days(14)))
        .with_path(public_url.prefix().cookie_path().to_owned())
        .with_secure(public_url.is_https())
}

/// Removes the session cookie from every response that is not marked with [`ChangesCookie`].
///
/// The session layer deletes the cookie if a request names a session that has ended, and sets it again
/// if a request changes its session. A sign-in in another tab may have overtaken that request, and its
/// late response would then sign the new user out.
pub(super) async fn protect_cookie(mut response: Response) -> Response {
    if response.extensions().get::<ChangesCookie>().is_some() {
        return response;
    }

    let session_cookie = format!("{COOKIE}=");
    let headers = response.headers_mut();
    let cookies: Vec<_> = headers.get_all(SET_COOKIE).iter().cloned().collect();

    headers.remove(SET_COOKIE);
    for cookie in cookies {
        if !cookie.as_bytes().starts_with(session_cookie.as_bytes()) {
            headers.append(SET_COOKIE, cookie);
        }
    }
    response
}

/// Returns the id of the signed-in user, if the request has a session.
pub(crate) async fn user_id(request: &Parts) -> enact::Result<Option<i64>> {
    match request.extensions.get::<Session>() {
        Some(session) => Ok(session.get(USER_ID).await?),
        None => Ok(None),
    }
}

#[async_trait]
impl SessionStore for Store {
    async fn create(&self, record: &mut Record) -> Result<()> {
        let expired =
            query("delete from sessions where expires_at <= $1").bind(Utc::now().timestamp());
        expired.execute(&self.0).await.map_err(backend)?;
        self.write("insert into sessions (id, record, expires_at) values ($1, $2, $3)", record)
            .await
    }

    // This is deliberately not an upsert. With an upsert, a request that is still running could
    // recreate a session after the user has signed out.
    async fn save(&self, record: &Record) -> Result<()> {
        self.write("update sessions set record = $2, expires_at = $3 where id = $1", record).await
    }

    async fn load(&self, id: &Id) -> Result<Option<Record>> {
        let record: Option<String> =
            query_scalar("select record from sessions where id = $1 and expires_at > $2")
                .bind(id.to_string())
                .bind(Utc::now().timestamp())
                .fetch_optional(&self.0)
                .await
                .map_err(backend)?;
        record.map(|json| serde_json::from_str(&json).map_err(backend)).transpose()
    }

    async fn delete(&self, id: &Id) -> Result<()> {
        let delete = query("delete from sessions where id = $1").bind(id.to_string());
        delete.execute(&self.0).await.map(drop).map_err(backend)
    }
}

impl Store {
    async fn write(&self, sql: &'static str, record: &Record) -> Result<()> {
        let json = serde_json::to_string(record).map_err(backend)?;
        let write = query(sql)
            .bind(record.id.to_string())
            .bind(json)
            .bind(record.expiry_date.unix_timestamp());
        write.execute(&self.0).await.map(drop).map_err(backend)
    }
}

fn backend(error: impl ToString) -> Error {
    Error::Backend(error.to_string())
}
