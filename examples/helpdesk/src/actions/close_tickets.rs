//! The `close-tickets` action: a Write that shows a confirmation card only when a model closes more
//! than one ticket.

use enact::prelude::*;

use super::staff;
use crate::app::Helpdesk;
use crate::entities::Ticket;
use crate::services;

/// Close tickets. The person must confirm more than one, so name them all in one call.
#[enact::action(expose_all, authorize = staff, confirm, touches = ["tickets"])]
#[enact::action(sentence = |closed, _| Some(format!("Tickets closed: {closed}.").into()))]
pub async fn close_tickets(
    cx: &Cx<Helpdesk, Write>,
    /// The tickets' ids.
    #[schemars(length(min = 1, max = 200))]
    tickets: Vec<Id<Ticket>>,
) -> Result<u64> {
    let keys = tickets.into_iter().map(Id::into_key).collect();

    Ok(services::close_tickets(cx.db(), keys).await?)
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
