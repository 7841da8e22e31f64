//! The `send-reply` action: an External action that stores a reply and mails it.

use enact::prelude::*;

use super::staff;
use crate::app::Helpdesk;
use crate::entities::{Message, Ticket};
use crate::services;

/// Reply to a ticket, by mail to its requester.
#[enact::action(expose_web, toolset = "ticket", authorize = staff, touches = ["tickets"])]
pub async fn send_reply(
    cx: &Cx<Helpdesk, External>,
    /// The ticket's id.
    ticket: Id<Ticket>,
    /// The mail, as plain text.
    #[schemars(length(min = 1, max = 10_000))]
    body: String,
) -> Result<Message> {
    // Enact opens no transaction for an External action. This handler opens its own, so that the
    // stored reply is rolled back if the mail cannot be sent.
    cx.transaction(async |cx| {
        let mailer = &cx.app().mailer;
        Ok(services::reply(cx.db(), mailer, cx.user()?, ticket.into_key(), &body).await?)
    })
    .await
}

impl Confirm<Helpdesk> for SendReply {
    async fn card(&self, cx: &Cx<Helpdesk>) -> Result<Card> {
        let ticket = cx.load(&self.ticket).await?;
        let card = Card::new("Send this reply?").row("To", ticket.requester);
        Ok(card.row("Ticket", ticket.subject).text(&self.body).button("Send"))
    }
}
