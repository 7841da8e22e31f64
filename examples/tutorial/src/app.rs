use enact::EffectKind;
use enact::prelude::*;
use sqlx::{FromRow, Sqlite};

pub struct Invoicing;

#[derive(FromRow)]
pub struct User {
    pub id: String,
}

#[derive(FromRow)]
pub struct Company {
    pub id: String,
}

#[derive(PartialEq, sqlx::Type)]
#[sqlx(rename_all = "lowercase")]
pub enum Role {
    Viewer,
    Owner,
}

impl App for Invoicing {
    type Db = Sqlite;
    type User = User;
    type UserKey = String;
    type Tenant = Company;

    async fn session(&self, db: &Db<Sqlite>, request: &enact::Parts) -> Result<Option<User>> {
        match crate::dev_sign_in::user_id(request) {
            Some(id) => self.find_user(db, id).await,
            None => Ok(None),
        }
    }

    fn user_key(user: &User) -> String {
        user.id.clone()
    }

    async fn find_user(&self, db: &Db<Sqlite>, id: String) -> Result<Option<User>> {
        let query = sqlx::query_as("select id from users where id = $1").bind(id);

        Ok(query.fetch_optional(db).await?)
    }
}

impl Tenant<Invoicing> for Company {
    type Key = String;
    type Membership = Role;

    // In a route, `{company}` selects the tenant.
    const NAME: &'static str = "company";

    fn key(&self) -> String {
        self.id.clone()
    }

    async fn find(_: &Invoicing, db: &Db<Sqlite>, id: String) -> Result<Option<Company>> {
        let query = sqlx::query_as("select id from companies where id = $1").bind(id);

        Ok(query.fetch_optional(db).await?)
    }

    // `None` means that the user is not a member, and Enact then runs none of the action's code.
    async fn membership(
        &self,
        _: &Invoicing,
        db: &Db<Sqlite>,
        user: &User,
        _: EffectKind,
    ) -> Result<Option<Role>> {
        let sql = "select role from memberships where company_id = $1 and user_id = $2";
        let query = sqlx::query_scalar(sql).bind(&self.id).bind(&user.id);

        Ok(query.fetch_optional(db).await?)
    }
}
