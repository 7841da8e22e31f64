//! Starts a seeded helpdesk with a separate database for each test.

use std::fs;

use enact::testing::{ScriptedModel, TestApp};
use helpdesk::app::Helpdesk;
use helpdesk::entities::Ticket;
use helpdesk::mailer::Mailer;
use helpdesk::{schema, services, sessions, setup, tenancy, web};
use sea_orm::{DatabaseConnection, DatabaseTransaction};
use sqlx::{Connection, PgConnection};
use tempfile::TempDir;
use test_servers::POSTGRES;
use tokio::sync::OnceCell;
use uuid::Uuid;

use crate::browser::Browser;

pub struct Desk {
    pub app: TestApp<Helpdesk>,
    pub model: ScriptedModel,
    pub outbox: TempDir,
    db: DatabaseConnection,
}

impl Desk {
    pub async fn start() -> Self {
        let (model, outbox) = (ScriptedModel::new(), tempfile::tempdir().unwrap());
        let (script, mailer) = (model.clone(), Mailer::new(&outbox));
        let describe = move |database| setup::builder(database, mailer.clone(), script.clone());
        let app = TestApp::start_on(url_of_a_plain_role().await, describe).await;
        schema::migrate(app.pool()).await.unwrap();
        schema::seed(app.pool()).await.unwrap();
        app.assert_row_security(enact::Caller::system()).await;
        Self { db: app.pool().clone().into(), app, model, outbox }
    }

    /// Returns a browser on an organisation's subdomain, with no cookies.
    pub fn guest(&self, slug: &str) -> Browser {
        Browser::new(web::router(self.app.actions()), slug)
    }

    /// Returns a browser in which the organisation's support agent has signed in.
    pub async fn agent(&self, slug: &str) -> Browser {
        let link = sessions::new_link(&self.db, &format!("agent@{slug}.test")).await.unwrap();
        let mut browser = self.guest(slug);
        let redeemed = browser.get(&format!("/sign-in?link={}", link.unwrap())).await;
        assert_eq!(browser.get(redeemed.location()).await.body, "You are signed in.");
        browser
    }

    pub async fn inside(&self, slug: &str) -> DatabaseTransaction {
        let organisation = tenancy::find(&self.db, slug).await.unwrap().unwrap();
        tenancy::begin(&self.db, organisation.id).await.unwrap()
    }

    pub async fn open_ticket(&self, slug: &str, subject: &str) -> Uuid {
        let db = self.inside(slug).await;
        let ticket = services::open_ticket(&db, "customer@shop.test", subject, "Help.").await;
        db.commit().await.unwrap();
        ticket.unwrap().id
    }

    pub async fn still_open(&self, slug: &str) -> Vec<Ticket> {
        services::list_tickets(&self.inside(slug).await, false).await.unwrap()
    }

    pub async fn count_messages(&self, slug: &str, ticket: Uuid) -> usize {
        services::read_ticket(&self.inside(slug).await, ticket).await.unwrap().unwrap().1.len()
    }

    pub fn mails(&self) -> Vec<String> {
        let files = fs::read_dir(&self.outbox).unwrap();
        files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect()
    }
}

/// Returns the URL for a role that is not a superuser, because superusers bypass row-level
/// security.
async fn url_of_a_plain_role() -> &'static str {
    static URL: OnceCell<String> = OnceCell::const_new();
    let create = async || {
        let url = POSTGRES.url("postgres");
        let mut superuser = PgConnection::connect(&url).await.unwrap();
        sqlx::query("create role helpdesk login createdb").execute(&mut superuser).await.unwrap();
        url.replace("postgres@", "helpdesk@")
    };
    URL.get_or_init(create).await
}
