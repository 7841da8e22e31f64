//! The actions that the support bot can run for anonymous visitors.

use enact::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::app::Helpdesk;
use crate::entities::{Article, Ticket};
use crate::services;

/// Search the help articles.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct SearchArticles {
    /// A few words, all of which an article must have.
    #[schemars(length(min = 1, max = 200))]
    words: String,
}

impl Action<Helpdesk> for SearchArticles {
    type Effect = Read;
    type Output = Vec<Article>;

    fn declare(action: Declare<Helpdesk, Self>) -> Declare<Helpdesk, Self> {
        action.admit_guests().toolset("support")
    }

    async fn authorize(_: &Cx<Helpdesk>) -> Result<()> {
        Ok(())
    }

    async fn handle(self, cx: &Cx<Helpdesk>) -> Result<Vec<Article>> {
        Ok(services::search_articles(cx.db(), &self.words).await?)
    }
}

/// Open a ticket, which a person will answer by mail.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct OpenTicket {
    /// The customer's address.
    #[schemars(email, length(max = 200))]
    email: String,
    #[schemars(length(min = 1, max = 120))]
    subject: String,
    #[schemars(length(min = 1, max = 10_000))]
    body: String,
}

impl Action<Helpdesk> for OpenTicket {
    type Effect = Write;
    type Output = Ticket;

    fn declare(action: Declare<Helpdesk, Self>) -> Declare<Helpdesk, Self> {
        action.admit_guests().toolset("support")
    }

    async fn authorize(_: &Cx<Helpdesk>) -> Result<()> {
        Ok(())
    }

    async fn handle(self, cx: &Cx<Helpdesk, Write>) -> Result<Ticket> {
        Ok(services::open_ticket(cx.db(), &self.email, &self.subject, &self.body).await?)
    }
}
