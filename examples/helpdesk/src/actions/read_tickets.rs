//! The `list-tickets` and `show-ticket` actions, which are Reads.

use enact::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::app::Helpdesk;
use crate::entities::{Message, Ticket};
use crate::services;

/// List up to 200 tickets, oldest first.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct ListTickets {
    /// List the closed ones in place of the open ones.
    #[serde(default)]
    closed: bool,
}

impl Action<Helpdesk> for ListTickets {
    type Effect = Read;
    type Output = Vec<Ticket>;

    fn declare(action: Declare<Helpdesk, Self>) -> Declare<Helpdesk, Self> {
        action.expose_all()
    }

    async fn authorize(cx: &Cx<Helpdesk>) -> Result<()> {
        cx.membership().copied()
    }

    async fn handle(self, cx: &Cx<Helpdesk>) -> Result<Vec<Ticket>> {
        Ok(services::list_tickets(cx.db(), self.closed).await?)
    }
}

/// Read a ticket and its messages.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct ShowTicket {
    ticket: Id<Ticket>,
}

/// A ticket and its messages, oldest first.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Thread {
    ticket: Ticket,
    messages: Vec<Message>,
}

impl Action<Helpdesk> for ShowTicket {
    type Effect = Read;
    type Output = Thread;

    fn declare(action: Declare<Helpdesk, Self>) -> Declare<Helpdesk, Self> {
        action.expose_all().toolset("ticket")
    }

    async fn authorize(cx: &Cx<Helpdesk>) -> Result<()> {
        cx.membership().copied()
    }

    async fn handle(self, cx: &Cx<Helpdesk>) -> Result<Thread> {
        let found = services::read_ticket(cx.db(), self.ticket.into_key()).await?;
        let (ticket, messages) = found.ok_or_else(Error::not_found)?;
        Ok(Thread { ticket, messages })
    }
}
