//! The `send-reply` action: an External action that stores a reply and mails it.

use enact::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::app::Helpdesk;
use crate::entities::{Message, Ticket};
use crate::services;

/// Reply to a ticket, by mail to its requester.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct SendReply {
    ticket: Id<Ticket>,
    /// The mail, as plain text.
    #[schemars(length(min = 1, max = 10_000))]
    body: String,
}

impl Action<Helpdesk> for SendReply {
    type Effect = External;
    type Output = Message;

    fn declare(action: Declare<Helpdesk, Self>) -> Declare<Helpdesk, Self> {
        action.expose_web().toolset("ticket").touches(["tickets"])
    }

    async fn authorize(cx: &Cx<Helpdesk>) -> Result<()> {
        cx.membership().copied()
    }

    async fn handle(self, cx: &Cx<Helpdesk, External>) -> Result<Message> {
        // Enact opens no transaction for an External action. This handler opens its own, so that
        // the stored reply is rolled back if the mail cannot be sent.
        cx.transaction(async |cx| {
            let (mailer, ticket) = (&cx.app().mailer, self.ticket.into_key());
            Ok(services::reply(cx.db(), mailer, cx.user()?, ticket, &self.body).await?)
        })
        .await
    }
}

impl Confirm<Helpdesk> for SendReply {
    async fn card(&self, cx: &Cx<Helpdesk>) -> Result<Card> {
        let ticket = cx.load(&self.ticket).await?;
        let card = Card::new("Send this reply?").row("To", ticket.requester);
        Ok(card.row("Ticket", ticket.subject).text(&self.body).button("Send"))
    }
}
