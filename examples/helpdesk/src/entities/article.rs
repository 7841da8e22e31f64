//! The table `articles`.

use sea_orm::entity::prelude::*;

/// A public help article.
#[derive(Clone, Debug, PartialEq, DeriveEntityModel, serde::Serialize, schemars::JsonSchema)]
#[sea_orm(table_name = "articles")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: Uuid,
    pub title: String,
    pub body: String,
}

#[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
