//! The helpdesk's own tables, and rows to try it with.

use anyhow::Result;
use sqlx::PgPool;

/// Brings the tables up to date.
pub async fn migrate(pool: &PgPool) -> Result<()> {
    Ok(sqlx::migrate!().run(pool).await?)
}

/// Adds Acme and Globex, each with an agent and an article.
pub async fn seed(pool: &PgPool) -> Result<()> {
    sqlx::raw_sql(include_str!("seed.sql")).execute(pool).await?;
    Ok(())
}
