//! The ledger's users, teams and commands.

use std::io;
use std::process::ExitCode;
use std::time::Duration;

use axum::http::request::Parts;
use enact::http::Http;
use enact::mcp::Mcp;
use enact::prelude::*;
use enact::{EffectKind, Limits, RateLimit, Worker};
use sqlx::migrate::MigrateDatabase;
use sqlx::{AssertSqlSafe, Database as _, query_scalar};
use tokio::net::TcpListener;

use super::backlog::{self, Jot, QueueJobs, QueueJots, Wire};
use super::entries::{ListLegs, Post};
use super::orders::{self, Orders};
use super::store::{InvoiceLines, Invoices, Tracks};
use super::{Engine, accounts, by_hand, conformance, refunds, tasks, teller, workflows};
use crate::{Command, monitoring};

const TABLES: &str = "
    create table users (id bigint primary key);
    create table teams (id bigint primary key);
    create table memberships (team_id bigint, user_id bigint, role text, primary key (team_id, user_id));
    create table legs (team_id bigint, memo text, amount bigint, request_id text);
    create table effects (team_id bigint, name text, subject bigint, detail text, happened_at bigint);
    insert into users values (1);
    insert into teams values (1);
    insert into memberships values (1, 1, 'clerk');";

pub const USER: &str =
    sql("select id from users where id = $1", "select id from users where id = ?");
pub const TEAM: &str =
    sql("select id from teams where id = $1", "select id from teams where id = ?");
pub const ROLE: &str = sql(
    "select role from memberships where team_id = $1 and user_id = $2",
    "select role from memberships where team_id = ? and user_id = ?",
);

const ROLE_BY_JOIN: &str = sql(
    "select role from teams join memberships on team_id = teams.id join users on users.id = user_id
     where teams.id = $1 and users.id = $2",
    "select role from teams join memberships on team_id = teams.id join users on users.id = user_id
     where teams.id = ? and users.id = ?",
);

/// Returns whichever form of a statement has this engine's placeholder syntax.
pub const fn sql(numbered: &'static str, for_mysql: &'static str) -> &'static str {
    if matches!(Engine::NAME.as_bytes(), b"MySQL") { for_mysql } else { numbered }
}

pub struct Ledger;

pub struct Team(pub i64);

pub fn clerk(cx: &Cx<Ledger>) -> Result<()> {
    allow_if(cx.membership()? == "clerk")
}

impl App for Ledger {
    type Db = Engine;
    type User = i64;
    type UserKey = i64;
    type Tenant = Team;

    fn user_key(user: &i64) -> i64 {
        *user
    }

    async fn find_user(&self, db: &Db<Engine>, id: i64) -> Result<Option<i64>> {
        Ok(query_scalar(USER).bind(id).fetch_optional(db).await?)
    }

    /// Treats the cookie as the user's id. That is safe only because this app serves nothing but
    /// its own tests, on loopback.
    async fn session(&self, db: &Db<Engine>, request: &Parts) -> Result<Option<i64>> {
        match request.headers.get("cookie") {
            Some(cookie) => self.find_user(db, cookie.to_str()?.parse()?).await,
            None => Ok(None),
        }
    }
}

impl Tenant<Ledger> for Team {
    type Key = i64;
    type Membership = String;

    const NAME: &'static str = "team";

    fn key(&self) -> i64 {
        self.0
    }

    async fn find(_: &Ledger, db: &Db<Engine>, id: i64) -> Result<Option<Self>> {
        Ok(query_scalar(TEAM).bind(id).fetch_optional(db).await?.map(Self))
    }

    async fn membership(
        &self,
        _: &Ledger,
        db: &Db<Engine>,
        user: &i64,
        _: EffectKind,
    ) -> Result<Option<String>> {
        Ok(query_scalar(ROLE).bind(self.0).bind(user).fetch_optional(db).await?)
    }

    async fn find_with_member(
        _: &Ledger,
        db: &Db<Engine>,
        route_key: &str,
        user: i64,
    ) -> Result<Option<(Self, i64, String)>> {
        let Ok(team) = route_key.parse() else { return Ok(None) };

        let role = query_scalar(ROLE_BY_JOIN).bind(team).bind(user).fetch_optional(db).await?;
        Ok(role.map(|role| (Self(team), user, role)))
    }
}

pub async fn run(command: Command, url: &str) -> Result<ExitCode> {
    let mut database =
        Database::open(url)?.reserve_connections(2).group_commits().reuse_found_rows();
    let mut limits = Limits::default().dataset_time(Duration::from_mins(5));
    if let Ok(seconds) = std::env::var("LEDGER_CALL_SECONDS") {
        let call_time = Duration::from_secs(seconds.parse()?);
        database = database.wait_at_most(call_time / 2);
        limits = limits.call_time(call_time).shutdown_time(call_time / 2);
    }
    let builder = Actions::builder(Ledger, database.clone())
        .add::<Post>()
        .add::<ListLegs>()
        .add::<QueueJobs>()
        .add::<Wire>()
        .add::<QueueJots>()
        .add::<Jot>()
        .dataset::<Orders>()
        .dataset::<Invoices>()
        .dataset::<InvoiceLines>()
        .dataset::<Tracks>()
        .limits(limits);
    let builder = workflows::add(tasks::add(accounts::add(builder)));
    let builder = conformance::add(refunds::add(builder)).mcp(Mcp::new().budget(u32::MAX));
    let mut builder = teller::add(builder).http(Http::new().csrf_by_origin_alone());
    if let Ok(url) = std::env::var("LEDGER_APALIS") {
        builder = builder.redis(&url).worker(Worker::new().through_apalis(true));
    }
    if monitoring::is_on() {
        let second = Duration::from_secs(1);
        builder = builder.rate_limit::<Post>(RateLimit::per_user(1_000, second));
        builder = builder.rate_limit::<Jot>(RateLimit::per_tenant(1_000, second));
    }
    match command {
        Command::Enact(command) => return Ok(command.run(builder).await),
        Command::SetUp => {
            Engine::create_database(url).await?;
            sqlx::raw_sql(TABLES).execute(database.pool()).await?;
            builder.build()?.database().migrate().await?;
        }
        Command::Execute => {
            let statements = AssertSqlSafe(io::read_to_string(io::stdin())?);
            sqlx::raw_sql(statements).execute(database.pool()).await?;
        }
        Command::FillOrders { count } => orders::fill(database.pool(), count).await?,
        Command::TimeQuestions => orders::time(&builder.build()?).await?,
        Command::Jot { count } => backlog::jot(&builder.build()?, count).await?,
        Command::Serve => {
            let (actions, listener) = (builder.build()?, TcpListener::bind("127.0.0.1:0").await?);
            println!("Listening on http://{}", listener.local_addr()?);
            let app = actions.http().merge(actions.mcp()).merge(by_hand::router(database.pool()));
            let tasks =
                async || tokio::runtime::Handle::current().metrics().num_alive_tasks().to_string();
            let mut app = app.route("/alive-tasks", axum::routing::get(tasks));
            if monitoring::is_on() {
                app = app.merge(monitoring::start(&actions)?);
            }
            actions.serve(listener, app).await?;
        }
    }
    database.close().await;
    Ok(ExitCode::SUCCESS)
}
