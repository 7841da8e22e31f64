//! The `close-tickets` action: a Write that shows a confirmation card only when a model closes more
//! than one ticket.

use enact::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::app::Helpdesk;
use crate::entities::Ticket;
use crate::services;

/// Close tickets. The person must confirm more than one, so name them all in one call.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct CloseTickets {
    #[schemars(length(min = 1, max = 200))]
    tickets: Vec<Id<Ticket>>,
}

impl Action<Helpdesk> for CloseTickets {
    type Effect = Write;
    type Output = u64;

    fn declare(action: Declare<Helpdesk, Self>) -> Declare<Helpdesk, Self> {
        action.expose_all().confirm().touches(["tickets"])
    }

    async fn authorize(cx: &Cx<Helpdesk>) -> Result<()> {
        cx.membership().copied()
    }

    async fn handle(self, cx: &Cx<Helpdesk, Write>) -> Result<u64> {
        let keys = self.tickets.into_iter().map(Id::into_key).collect();
        Ok(services::close_tickets(cx.db(), keys).await?)
    }

    fn sentence(closed: &u64, _: &Cx<Helpdesk>) -> Option<Sentence> {
        Some(format!("Tickets closed: {closed}.").into())
    }
}

impl Confirm<Helpdesk> for CloseTickets {
    async fn is_due(&self, _: &Cx<Helpdesk>) -> Result<bool> {
        Ok(self.tickets.len() > 1)
    }

    async fn card(&self, cx: &Cx<Helpdesk>) -> Result<Card> {
        let mut tickets = cx.load_all(&self.tickets).await?;
        tickets.sort_by(|one, other| one.subject.cmp(&other.subject));
        let card = Card::new("Close these tickets?").row("Tickets", tickets.len());
        Ok(card.list(tickets.iter().map(|ticket| &ticket.subject)).button("Close"))
    }
}
