//! Creates the helpdesk's own tables, and fills them with sample data.

use anyhow::Result;
use sqlx::PgPool;

/// Runs the helpdesk's migrations.
pub async fn migrate(pool: &PgPool) -> Result<()> {
    Ok(sqlx::migrate!().run(pool).await?)
}

/// Adds the organisations Acme and Globex, each with a support agent and a help article.
pub async fn seed(pool: &PgPool) -> Result<()> {
    sqlx::raw_sql(include_str!("seed.sql")).execute(pool).await?;
    Ok(())
}
