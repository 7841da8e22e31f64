//! The table `tickets`.

use sea_orm::entity::prelude::*;

/// A customer's request for help. `FromRow` is for `cx.load`.
#[derive(
    Clone,
    Debug,
    PartialEq,
    DeriveEntityModel,
    serde::Serialize,
    schemars::JsonSchema,
    sqlx::FromRow,
)]
#[sea_orm(table_name = "tickets")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: Uuid,
    pub subject: String,
    pub requester: String,
    pub closed: bool,
    pub opened_at: DateTimeUtc,
}

#[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
