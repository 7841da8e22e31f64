//! The actions that the support bot can run for anonymous visitors.

use enact::prelude::*;

use crate::app::Helpdesk;
use crate::entities::{Article, Ticket};
use crate::services;

/// Allows every caller, including an anonymous one.
fn anyone(_: &Cx<Helpdesk>) -> Result<()> {
    Ok(())
}

/// Search the help articles.
#[enact::action(toolset = "support", admit_guests, authorize = anyone)]
pub async fn search_articles(
    cx: &Cx<Helpdesk>,
    /// A few words, all of which an article must have.
    #[schemars(length(min = 1, max = 200))]
    words: String,
) -> Result<Vec<Article>> {
    Ok(services::search_articles(cx.db(), &words).await?)
}

/// Open a ticket, which a person will answer by mail.
#[enact::action(toolset = "support", admit_guests, authorize = anyone)]
pub async fn open_ticket(
    cx: &Cx<Helpdesk, Write>,
    /// The customer's address.
    #[schemars(email, length(max = 200))]
    email: String,
    /// The problem, in a few words.
    #[schemars(length(min = 1, max = 120))]
    subject: String,
    /// The customer's message.
    #[schemars(length(min = 1, max = 10_000))]
    body: String,
) -> Result<Ticket> {
    Ok(services::open_ticket(cx.db(), &email, &subject, &body).await?)
}
