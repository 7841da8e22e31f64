//! One-time sign-in links and cookie sessions. Each secret is a random UUID.

use axum::http::{HeaderMap, header};
use cookie::{Cookie, SameSite};
use sea_orm::entity::prelude::*;
use sea_orm::{DbBackend, Statement};

use crate::entities::{User, user};

/// Creates a sign-in link and returns its secret, or `None` if no user has this address.
pub async fn new_link(db: &impl ConnectionTrait, email: &str) -> Result<Option<Uuid>, DbErr> {
    let sql = "insert into sign_in_links (user_id) select id from users where email = $1 \
               returning id";
    returned_id(db, statement(sql, email)).await
}

/// Deletes a sign-in link so that it works only once, and returns the secret of a new session.
/// Returns `None` if the link is unknown or has expired.
pub async fn redeem(db: &impl ConnectionTrait, link: Uuid) -> Result<Option<Uuid>, DbErr> {
    let sql = "with link as (delete from sign_in_links where id = $1 returning *) \
               insert into sessions (user_id) select user_id from link where expires_at > now() \
               returning id";
    returned_id(db, statement(sql, link)).await
}

/// Returns the signed-in user, if the request has a valid session cookie.
pub async fn user(db: &impl ConnectionTrait, headers: &HeaderMap) -> Result<Option<User>, DbErr> {
    let Some(session) = read_cookie(headers, "session") else { return Ok(None) };
    let sql = "select users.* from users join sessions on user_id = users.id \
               where sessions.id = $1 and expires_at > now()";
    user::Entity::find().from_raw_sql(statement(sql, session)).one(db).await
}

/// Returns the secret in the request's cookie called `name`.
pub fn read_cookie(headers: &HeaderMap, name: &str) -> Option<Uuid> {
    let lines = headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok());
    let mut cookies = lines.flat_map(Cookie::split_parse).flatten();
    cookies.find(|cookie| cookie.name() == name)?.value().parse().ok()
}

/// Returns a `Set-Cookie` header that stores a secret. The browser sends the cookie only to this
/// host, and not to other organisations' subdomains.
pub fn set_cookie(name: &str, secret: Uuid) -> [(header::HeaderName, String); 1] {
    let cookie = Cookie::build((name, secret.to_string())).path("/").http_only(true);
    [(header::SET_COOKIE, cookie.same_site(SameSite::Lax).to_string())]
}

fn statement(sql: &str, value: impl Into<Value>) -> Statement {
    Statement::from_sql_and_values(DbBackend::Postgres, sql, [value.into()])
}

async fn returned_id(db: &impl ConnectionTrait, insert: Statement) -> Result<Option<Uuid>, DbErr> {
    db.query_one_raw(insert).await?.map(|row| row.try_get("", "id")).transpose()
}
