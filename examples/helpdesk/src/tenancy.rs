//! Finds the organisation that a request is for, and passes it to PostgreSQL's row-level security.

use axum::http::{HeaderMap, header};
use sea_orm::entity::prelude::*;
use sea_orm::{DatabaseTransaction, DbBackend, Statement, TransactionTrait};

use crate::entities::{Organisation, organisation};

/// Sets the organisation that the row-level security policies filter by. The setting lasts until
/// the transaction ends.
pub const SET_ORGANISATION: &str = "select set_config('app.organisation', $1, true)";

/// Returns the first label of the request's host, such as `acme` in `acme.localhost:3000`.
pub fn subdomain(headers: &HeaderMap) -> Option<&str> {
    Some(headers.get(header::HOST)?.to_str().ok()?.split_once('.')?.0)
}

/// Returns the organisation that has this slug.
pub async fn find(db: &impl ConnectionTrait, slug: &str) -> Result<Option<Organisation>, DbErr> {
    organisation::Entity::find().filter(organisation::Column::Slug.eq(slug)).one(db).await
}

/// Begins a transaction that sees only one organisation's rows.
pub async fn begin(db: &DatabaseConnection, id: Uuid) -> Result<DatabaseTransaction, DbErr> {
    let transaction = db.begin().await?;
    let values = [id.to_string().into()];
    let set = Statement::from_sql_and_values(DbBackend::Postgres, SET_ORGANISATION, values);
    transaction.execute_raw(set).await?;
    Ok(transaction)
}
