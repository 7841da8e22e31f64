//! The `list-tickets` and `show-ticket` actions, which are Reads.
//!
//! Customers write the subjects and the messages, so both outputs are untrusted. Once a model has read
//! either, it needs the support agent's confirmation for every change.

use enact::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use super::staff;
use crate::app::Helpdesk;
use crate::entities::{Message, Ticket};
use crate::services;

/// List up to 200 tickets, oldest first.
#[enact::action(expose_all, authorize = staff, untrusted_output)]
pub async fn list_tickets(
    cx: &Cx<Helpdesk>,
    /// List the closed ones in place of the open ones.
    #[serde(default)]
    closed: bool,
) -> Result<Vec<Ticket>> {
    Ok(services::list_tickets(cx.db(), closed).await?)
}

/// A ticket and its messages, oldest first.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Thread {
    ticket: Ticket,
    messages: Vec<Message>,
}

/// Read a ticket and its messages.
#[enact::action(expose_all, toolset = "ticket", authorize = staff, untrusted_output)]
pub async fn show_ticket(
    cx: &Cx<Helpdesk>,
    /// The ticket's id.
    ticket: Id<Ticket>,
) -> Result<Thread> {
    let found = services::read_ticket(cx.db(), ticket.into_key()).await?;
    let (ticket, messages) = found.ok_or_else(Error::not_found)?;

    Ok(Thread { ticket, messages })
}
