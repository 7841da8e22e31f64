//! Tells Enact how to find the helpdesk's users, its tenants (organisations) and its tickets.

use axum::http::request::Parts;
use enact::prelude::*;
use enact::{Caller, EffectKind};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter};
use sqlx::{PgConnection, Postgres};
use uuid::Uuid;

use crate::entities::{Organisation, Ticket, User, organisation, user};
use crate::mailer::Mailer;
use crate::{sessions, tenancy};

/// The app's shared state, which a handler gets from `cx.app()`.
#[derive(Debug)]
pub struct Helpdesk {
    /// The service that mails replies.
    pub mailer: Mailer,
}

impl App for Helpdesk {
    type Db = Postgres;
    type User = User;
    type UserKey = Uuid;
    type Tenant = Organisation;

    fn user_key(user: &User) -> Uuid {
        user.id
    }

    async fn find_user(&self, db: &Db<Postgres>, id: Uuid) -> Result<Option<User>> {
        Ok(user::Entity::find_by_id(id).one(db).await?)
    }

    async fn find_user_named(&self, db: &Db<Postgres>, email: &str) -> Result<Option<User>> {
        Ok(user::Entity::find().filter(user::Column::Email.eq(email)).one(db).await?)
    }

    async fn session(&self, db: &Db<Postgres>, request: &Parts) -> Result<Option<User>> {
        Ok(sessions::user(db, &request.headers).await?)
    }

    async fn begin(
        &self,
        connection: &mut PgConnection,
        _: &Caller<Self>,
        organisation: Option<&Organisation>,
    ) -> Result<()> {
        let id = organisation.map(|organisation| organisation.id.to_string()).unwrap_or_default();
        sqlx::query(tenancy::SET_ORGANISATION).bind(id).execute(connection).await?;
        Ok(())
    }
}

impl Tenant<Helpdesk> for Organisation {
    type Key = Uuid;
    type Membership = ();
    const NAME: &'static str = "organisation";

    fn key(&self) -> Uuid {
        self.id
    }

    fn label(&self) -> Option<String> {
        Some(self.name.clone())
    }

    fn route_key_of(_: &Helpdesk, request: &Parts) -> Option<String> {
        tenancy::subdomain(&request.headers).map(str::to_owned)
    }

    async fn find(_: &Helpdesk, db: &Db<Postgres>, id: Uuid) -> Result<Option<Self>> {
        Ok(organisation::Entity::find_by_id(id).one(db).await?)
    }

    async fn find_by_route_key(
        _: &Helpdesk,
        db: &Db<Postgres>,
        slug: &str,
    ) -> Result<Option<Self>> {
        Ok(tenancy::find(db, slug).await?)
    }

    async fn membership(
        &self,
        _: &Helpdesk,
        _: &Db<Postgres>,
        user: &User,
        _: EffectKind,
    ) -> Result<Option<()>> {
        Ok((user.organisation_id == self.id).then_some(()))
    }

    async fn admits_guests(&self, _: &Helpdesk, _: &Db<Postgres>, _: EffectKind) -> Result<bool> {
        Ok(true)
    }
}

impl Record for Ticket {
    type Key = Uuid;

    fn source() -> Source {
        Source::per_tenant("tickets", "organisation_id").open_to_members()
    }
}
