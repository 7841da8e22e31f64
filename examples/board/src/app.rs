//! Tells Enact how to find the board's users and teams, and which role a user has in a team.

use axum::http::request::Parts;
use enact::prelude::*;
use enact::{CallerKind, EffectKind, ListTenants};
use sqlx::{FromRow, query_as, query_scalar};

use super::Engine;
use super::web::sessions;
use crate::mail::Outbox;
use crate::public_url::Prefix;

/// The app's shared state, which a handler gets from `cx.app()`.
#[derive(Clone, Default)]
pub struct Board {
    /// The service that sends mail.
    pub outbox: Outbox,
    /// The path under which the board is served, which its links and redirects must include.
    pub prefix: Prefix,
}

/// A user of the board.
#[derive(Clone, Debug, FromRow)]
pub struct User {
    /// The primary key.
    pub id: i64,
    /// The display name that other users see.
    pub name: String,
}

/// A team, which is the board's tenant. Every task and project belongs to one team.
#[derive(Clone, Debug, FromRow)]
pub struct Team {
    /// The primary key.
    pub id: i64,
    /// The name that identifies the team in URLs, such as `acme`.
    pub slug: String,
    /// The team's display name.
    pub name: String,
    /// The IANA name of the time zone in which the team's reports count days, and its reminder is sent.
    pub timezone: String,
}

/// A user's role in a team. Each role has all the permissions of the roles listed before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, sqlx::Type)]
#[serde(rename_all = "lowercase")]
#[sqlx(type_name = "text", rename_all = "lowercase")]
pub enum Role {
    /// Can read.
    Viewer,
    /// Can read and write.
    Member,
    /// Can read, write, delete and send mail.
    Owner,
}

/// Denies the call if the caller's role in the team is lower than `role`.
pub fn at_least(role: Role, cx: &Cx<Board>) -> Result<()> {
    allow_if(*cx.membership()? >= role)
}

/// Allows any member of the team.
pub fn viewer(cx: &Cx<Board>) -> Result<()> {
    at_least(Role::Viewer, cx)
}

/// Allows the members of the team who may change its tasks.
pub fn member(cx: &Cx<Board>) -> Result<()> {
    at_least(Role::Member, cx)
}

/// Allows only the team's owners.
pub fn owner(cx: &Cx<Board>) -> Result<()> {
    at_least(Role::Owner, cx)
}

/// Allows any user. This is for actions that do not run in a team.
pub fn signed_in(cx: &Cx<Board>) -> Result<()> {
    allow_if(cx.caller().user().is_some())
}

/// Allows only the app itself, such as one of its schedules, and no user.
pub fn system(cx: &Cx<Board>) -> Result<()> {
    allow_if(cx.caller().kind() == CallerKind::System)
}

impl App for Board {
    type Db = Engine;
    type User = User;
    type UserKey = i64;
    type Tenant = Team;

    fn user_key(user: &User) -> i64 {
        user.id
    }

    async fn find_user(&self, db: &Db<Engine>, id: i64) -> Result<Option<User>> {
        Ok(query_as("select id, name from users where id = $1").bind(id).fetch_optional(db).await?)
    }

    async fn find_user_named(&self, db: &Db<Engine>, email: &str) -> Result<Option<User>> {
        let user = query_as("select id, name from users where lower(email) = lower($1)");
        Ok(user.bind(email).fetch_optional(db).await?)
    }

    async fn user_label(&self, db: &Db<Engine>, user: &User) -> Result<Option<String>> {
        let email = query_scalar("select email from users where id = $1").bind(user.id);
        let email: String = email.fetch_one(db).await?;

        Ok(Some(format!("{} ({email})", user.name)))
    }

    async fn session(&self, db: &Db<Engine>, request: &Parts) -> Result<Option<User>> {
        match sessions::user_id(request).await? {
            Some(id) => self.find_user(db, id).await,
            None => Ok(None),
        }
    }
}

impl Tenant<Board> for Team {
    type Key = i64;
    type Membership = Role;

    const NAME: &'static str = "team";

    fn key(&self) -> i64 {
        self.id
    }

    fn label(&self) -> Option<String> {
        Some(self.name.clone())
    }

    async fn find(_: &Board, db: &Db<Engine>, id: i64) -> Result<Option<Team>> {
        let team = query_as("select id, slug, name, timezone from teams where id = $1");
        Ok(team.bind(id).fetch_optional(db).await?)
    }

    async fn find_by_route_key(_: &Board, db: &Db<Engine>, slug: &str) -> Result<Option<Team>> {
        let team = query_as("select id, slug, name, timezone from teams where slug = $1");
        Ok(team.bind(slug).fetch_optional(db).await?)
    }

    async fn route_keys_for_user(_: &Board, db: &Db<Engine>, user: &User) -> Result<Vec<String>> {
        let slugs = query_scalar(
            "select slug from teams join memberships on team_id = id where user_id = $1 order by name",
        );
        Ok(slugs.bind(user.id).fetch_all(db).await?)
    }

    async fn membership(
        &self,
        _: &Board,
        db: &Db<Engine>,
        user: &User,
        _: EffectKind,
    ) -> Result<Option<Role>> {
        let role = query_scalar("select role from memberships where team_id = $1 and user_id = $2");
        Ok(role.bind(self.id).bind(user.id).fetch_optional(db).await?)
    }

    /// Does the work of `find_user`, `find_by_route_key` and `membership` in one query.
    async fn find_with_member(
        _: &Board,
        db: &Db<Engine>,
        slug: &str,
        user_id: i64,
    ) -> Result<Option<(Team, User, Role)>> {
        #[derive(FromRow)]
        struct Member {
            #[sqlx(flatten)]
            team: Team,
            user_name: String,
            role: Role,
        }

        let member = query_as(
            "select teams.id, slug, teams.name, timezone, users.name as user_name, role
             from teams join memberships on team_id = teams.id join users on users.id = user_id
             where slug in ($1) and user_id in ($2)",
        );
        let member: Option<Member> = member.bind(slug).bind(user_id).fetch_optional(db).await?;

        Ok(member.map(|it| (it.team, User { id: user_id, name: it.user_name }, it.role)))
    }
}

impl ListTenants<Board> for Team {
    async fn keys_and_zones(_: &Board, db: &Db<Engine>) -> Result<Vec<(i64, String)>> {
        Ok(query_as("select id, timezone from teams").fetch_all(db).await?)
    }
}
